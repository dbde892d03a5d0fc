file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.c)
foreach(example IN LISTS examples)
  get_filename_component(name ${example} NAME_WE)
  add_executable(examples_${name} ${example})
  target_link_libraries(examples_${name} PRIVATE papi Threads::Threads)
  if(CMAKE_CROSSCOMPILING)
    add_test(NAME examples_${name} COMMAND examples_${name})
  else()
    add_test(NAME examples_${name} COMMAND without_huge_pages $<TARGET_FILE:examples_${name}>)
  endif()
  set_tests_properties(examples_${name} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

if(TALLY_SANITIZE)
  set(sanitize -fsanitize=${TALLY_SANITIZE})
endif()
if(NOT CMAKE_CROSSCOMPILING)
  add_test(NAME examples_docs
    COMMAND without_huge_pages ${CMAKE_CURRENT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR} $<TARGET_FILE_DIR:papi>
            ${CMAKE_C_COMPILER} -O2 ${sanitize})
  set_tests_properties(examples_docs PROPERTIES
    ENVIRONMENT SIMULATED=$<TARGET_FILE_DIR:papi_sim> SKIP_RETURN_CODE 77 TIMEOUT 120)
endif()

# A sanitizer's start-up would swamp the demo's own counts.
if(TARGET tally AND NOT CMAKE_CROSSCOMPILING AND NOT TALLY_SANITIZE)
  add_test(NAME examples_agree COMMAND without_huge_pages ${CMAKE_CURRENT_SOURCE_DIR}/agree $<TARGET_FILE:tally>
           $<TARGET_FILE:examples_matrix_walk> ${CMAKE_C_COMPILER} ${PROJECT_SOURCE_DIR})
  add_test(NAME examples_scripts COMMAND without_huge_pages ${CMAKE_CURRENT_SOURCE_DIR}/scripts ${PROJECT_SOURCE_DIR}
           $<TARGET_FILE:tally> $<TARGET_FILE:examples_matrix_walk> $<TARGET_FILE:examples_regions>)
  set_tests_properties(examples_agree examples_scripts PROPERTIES SKIP_RETURN_CODE 77)
endif()
