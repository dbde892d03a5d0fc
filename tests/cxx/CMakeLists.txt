# The project is C alone, so a script compiles these.
if(CMAKE_CROSSCOMPILING)
  return()
endif()
if(TALLY_SANITIZE)
  set(sanitize -fsanitize=${TALLY_SANITIZE})
endif()
foreach(part header guide containers google_benchmark)
  add_test(NAME cxx_${part} COMMAND without_huge_pages ${CMAKE_CURRENT_SOURCE_DIR}/run ${part} ${PROJECT_SOURCE_DIR}
           $<TARGET_FILE_DIR:papi> $<TARGET_FILE:tally> ${sanitize})
  set_tests_properties(cxx_${part} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
