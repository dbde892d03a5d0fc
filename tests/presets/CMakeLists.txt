tally_test(every_model SIM SOURCES pose.c)
tally_test(resolution SIM SOURCES pose.c)
tally_test(describe)
tally_test(reported LABELS pmu)

if(CMAKE_CROSSCOMPILING)
  # One emulated CPU has the MIDR of a known model, and the other lists more events.
  foreach(cpu neoverse-n1 max,pauth=off)
    string(REGEX REPLACE ",.*" "" name presets_reported_${cpu})
    add_test(NAME ${name} COMMAND presets_reported)
    set_tests_properties(${name} PROPERTIES LABELS pmu TIMEOUT 300 ENVIRONMENT "PMU_VM_OPTIONS=--cpu ${cpu}")
  endforeach()
  return()
endif()

find_program(PYTHON3 python3)
if(NOT PYTHON3)
  message(STATUS "The checks of the preset tables are left out: python3 was not found")
  return()
endif()
# The checks get the rules from the library's own reader, through this program.
add_executable(presets_dump dump.c)
target_link_libraries(presets_dump PRIVATE tally_core tally_kernel)
foreach(check format caches intel linux libpfm papi docs)
  add_test(NAME presets_check_${check}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.py $<TARGET_FILE:presets_dump> ${check})
  set_tests_properties(presets_check_${check} PROPERTIES
    SKIP_RETURN_CODE 77 TIMEOUT 300 ENVIRONMENT PYTHONDONTWRITEBYTECODE=1)
endforeach()
