tally_fuzzer(inputs LIBRARIES tool_views tool_symbols)
tally_fuzzer(region_journals LIBRARIES tool_formats)

find_package(Python3 COMPONENTS Interpreter)
foreach(name gate one_model released)
  add_test(NAME reports_${name} COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py $<TARGET_FILE:tally>)
endforeach()

foreach(group Spellings Layouts Ranks Pauses Machine SetUid)
  string(TOLOWER reports_perf_${group} name)
  add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/perf_habits.py $<TARGET_FILE:tally> ${group})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

# A sanitizer has nothing to say about a browser, and the fuzz target writes pages too.
if(NOT TALLY_SANITIZE)
  foreach(browser chromium firefox-esr)
    add_test(NAME reports_pages_${browser}
      COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/pages.py $<TARGET_FILE:tally> ${browser})
    set_tests_properties(reports_pages_${browser} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
endif()
