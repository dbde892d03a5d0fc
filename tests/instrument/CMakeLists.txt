if(NOT TARGET tally_valgrind)
  return()
endif()

file(GLOB loops ${PROJECT_SOURCE_DIR}/tools/tally/check/loops_*.c)
add_executable(instrument_subject subject.c ${loops})
target_include_directories(instrument_subject PRIVATE ${PROJECT_SOURCE_DIR}/tools/tally)
target_link_libraries(instrument_subject PRIVATE Threads::Threads)
# Valgrind cannot run a program that has a sanitizer. The emulated machine is given lib/.
target_compile_options(instrument_subject PRIVATE -O2 -g -fno-sanitize=all)
target_link_options(instrument_subject PRIVATE -fno-sanitize=all)
set_target_properties(instrument_subject PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

tally_test(command LIBRARIES command_runner)
tally_test(hardware LIBRARIES command_runner LABELS pmu)
set_tests_properties(instrument_hardware PROPERTIES ENVIRONMENT "PMU_VM_OPTIONS=--cpus 1")
foreach(test instrument_command instrument_hardware)
  target_compile_definitions(${test} PRIVATE WORK="$<TARGET_FILE:instrument_subject>")
  add_dependencies(${test} instrument_subject)
endforeach()

add_executable(instrument_in_region in_region.c ${loops})
target_include_directories(instrument_in_region PRIVATE ${PROJECT_SOURCE_DIR}/tools/tally)
target_link_libraries(instrument_in_region PRIVATE papi)
target_compile_definitions(instrument_command PRIVATE
  WITHOUT_PERF_EVENT="$<TARGET_FILE:without_perf_event>" IN_REGION="$<TARGET_FILE:instrument_in_region>")
add_dependencies(instrument_command instrument_in_region without_perf_event)

if(NOT TALLY_SANITIZE)
  add_executable(instrument_library library.c ${loops} ${PROJECT_SOURCE_DIR}/tools/tally/check/answers.c)
  target_include_directories(instrument_library PRIVATE ${PROJECT_SOURCE_DIR}/tools/tally)
  target_link_libraries(instrument_library PRIVATE test_support tool_common papi)
  set_target_properties(instrument_library PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  add_dependencies(instrument_library tally)
  add_dependencies(pmu_tests instrument_library)
  add_test(NAME instrument_library COMMAND
    ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:tally> instrument -- $<TARGET_FILE:instrument_library>)
  # The label has it run on arm64 too. That CPU has half precision.
  set_tests_properties(instrument_library PROPERTIES
    TIMEOUT 300 LABELS pmu ENVIRONMENT "PMU_VM_OPTIONS=--cpus 1 --cpu neoverse-n1")
endif()
