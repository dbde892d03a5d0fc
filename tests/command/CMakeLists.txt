tally_test(shared_code LIBRARIES tool_model)

add_executable(command_subject subject.c ${PROJECT_SOURCE_DIR}/tools/tally/check/loops_arm64.c
  ${PROJECT_SOURCE_DIR}/tools/tally/check/loops_x86_64.c)
target_include_directories(command_subject PRIVATE ${PROJECT_SOURCE_DIR}/tools/tally)
target_link_libraries(command_subject PRIVATE tool_common Threads::Threads)
# The emulated machine is given lib/, and install copies nothing from there by itself.
set_target_properties(command_subject PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

add_library(command_sde_producer MODULE sde_producer.c)
target_include_directories(command_sde_producer PRIVATE ${PROJECT_SOURCE_DIR}/include)

add_library(command_runner STATIC run.c)
target_link_libraries(command_runner PUBLIC test_support tool_common)
target_compile_definitions(command_runner PUBLIC
  BIN_DIR="$<TARGET_FILE_DIR:tally>" SIM_DIR="$<TARGET_FILE_DIR:papi_sim>"
  SUBJECT="$<TARGET_FILE:command_subject>" SDE_PRODUCER="$<TARGET_FILE:command_sde_producer>"
  SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(command_runner tally papi_sim command_subject)

tally_test(stat LIBRARIES command_runner)
tally_test(stat_rusage LIBRARIES command_runner)
tally_test(stat_simulated LIBRARIES command_runner LABELS sim)
tally_test(causes LIBRARIES command_runner LABELS sim)
tally_test(discovery LIBRARIES command_runner)
add_library(command_settings_stand_in MODULE settings_stand_in.c)
target_link_libraries(command_settings_stand_in PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(command_discovery PRIVATE SETTINGS="$<TARGET_FILE:command_settings_stand_in>")
add_dependencies(command_discovery command_settings_stand_in)
tally_test(gate LIBRARIES command_runner)
tally_test(manual LIBRARIES command_runner)
tally_test(classic LIBRARIES command_runner)
add_dependencies(command_classic classic_tools command_sde_producer)
tally_test(hardware LIBRARIES command_runner LABELS pmu)
# Emulated CPUs share one instruction count, so a long count is exact only on one.
set_tests_properties(command_hardware PROPERTIES ENVIRONMENT "PMU_VM_OPTIONS=--cpus 1")
