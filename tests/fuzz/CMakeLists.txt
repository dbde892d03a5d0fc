# Fuzz targets for the parsers. An ordinary build only replays their seeds. To fuzz:
#
#   CC=clang cmake -S . -B build-fuzz -DTALLY_FUZZ=ON -DTALLY_SANITIZE=address,undefined
#   cmake --build build-fuzz --target fuzzers
#   mkdir corpus && build-fuzz/tests/bin/fuzz_formulas -max_total_time=60 corpus tests/fuzz/seeds/formulas
option(TALLY_FUZZ "Link the fuzz targets with libFuzzer" OFF)
if(TALLY_FUZZ)
  if(NOT CMAKE_C_COMPILER_ID STREQUAL Clang OR NOT TALLY_SANITIZE)
    message(FATAL_ERROR "TALLY_FUZZ needs Clang and -DTALLY_SANITIZE=address,undefined")
  endif()
  target_compile_options(tally_core PRIVATE -fsanitize=fuzzer-no-link)
endif()
add_custom_target(fuzzers)

# tally_fuzzer(NAME [SOURCES ...] [LIBRARIES ...])
#
# Builds NAME.c as fuzz_NAME, with the seeds in seeds/NAME. It links the library's objects on the
# simulated kernel, unless LIBRARIES are given. List a tool's parser in SOURCES, to instrument it.
function(tally_fuzzer name)
  cmake_parse_arguments(FUZZ "" "" "SOURCES;LIBRARIES" ${ARGN})
  if(NOT FUZZ_LIBRARIES)
    set(FUZZ_LIBRARIES tally_core tally_sim)
  endif()
  set(target fuzz_${name})
  add_executable(${target} ${name}.c ${FUZZ_SOURCES})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${target} PRIVATE ${FUZZ_LIBRARIES})
  if(TALLY_FUZZ)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer)
    target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/replay.c)
  endif()
  add_dependencies(fuzzers ${target})
  file(GLOB seeds CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name}/*)
  add_test(NAME ${target} COMMAND ${target} ${seeds})
endfunction()

foreach(name cuda_names definitions event_files event_names formulas sysfs_formats)
  tally_fuzzer(${name})
endforeach()

# It stands in for open(), of which fortification would call another form.
tally_fuzzer(launchers SOURCES ${PROJECT_SOURCE_DIR}/src/os/launcher.c LIBRARIES tally_internal)
target_compile_options(fuzz_launchers PRIVATE -U_FORTIFY_SOURCE)
target_link_options(fuzz_launchers PRIVATE LINKER:--wrap=open)
