add_library(tally_sim STATIC calls.c cpu.c events.c files.c machines.c pages.c run.c schedule.c)
target_link_libraries(tally_sim PUBLIC tally_internal)

# The whole library on the simulated kernel; see standalone.c. Tests put
# $<TARGET_FILE_DIR:papi_sim> in LD_LIBRARY_PATH.
add_library(papi_sim SHARED standalone.c)
target_link_libraries(papi_sim PRIVATE tally_sim)
tally_shared_library(papi_sim)
set_target_properties(papi_sim PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/lib)
if(TALLY_TOOLS)
  tally_link_own_name(${CMAKE_CURRENT_BINARY_DIR}/lib)
endif()

tally_test(faithful SIM)
