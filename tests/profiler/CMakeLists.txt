if(NOT TALLY_SAMPLER)
  return()
endif()

# The emulated machine is given lib/, and install copies nothing from there by itself.
set(programs ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/profiler)
add_library(profiler_folded STATIC folded.c)
target_link_libraries(profiler_folded PUBLIC command_runner PRIVATE tool_collect)
target_compile_definitions(profiler_folded PRIVATE PROGRAMS="${programs}" PUBLIC SOURCES="${CMAKE_CURRENT_SOURCE_DIR}/programs")

# Built as users build theirs, whatever this build's own flags.
function(profiler_program target)
  target_compile_options(${target} PRIVATE -O2 -g -fomit-frame-pointer -fno-sanitize=all)
  # Lazy binding would take much of the small stacks that some scenes run on.
  target_link_options(${target} PRIVATE -fno-sanitize=all LINKER:-z,now)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS} ${ARGN})
  set_target_properties(${target} PROPERTIES
    PREFIX "" RUNTIME_OUTPUT_DIRECTORY ${programs} LIBRARY_OUTPUT_DIRECTORY ${programs})
  add_dependencies(profiler_folded ${target})
endfunction()

foreach(name split subject spender fragile)
  add_executable(profiler_${name} programs/${name}.c)
  profiler_program(profiler_${name})
endforeach()

file(GLOB_RECURSE namesake_sources CONFIGURE_DEPENDS programs/namesakes/*.c)
foreach(name namesakes namesakes_no_debug)
  add_executable(profiler_${name} ${namesake_sources})
  profiler_program(profiler_${name})
endforeach()
target_compile_options(profiler_namesakes_no_debug PRIVATE -g0)

foreach(name sandbox sandbox_unoptimised sandbox_by_dlsym)
  add_executable(profiler_${name} programs/sandbox.c)
  profiler_program(profiler_${name})
endforeach()
target_compile_options(profiler_sandbox_unoptimised PRIVATE -O0 -U_FORTIFY_SOURCE)
target_compile_definitions(profiler_sandbox_by_dlsym PRIVATE BY_DLSYM)
add_library(profiler_sandbox_library MODULE programs/sandbox.c)
profiler_program(profiler_sandbox_library)

foreach(name plugin_a plugin_b no_id)
  add_library(profiler_${name} MODULE programs/plugin.c)
  profiler_program(profiler_${name})
endforeach()
target_compile_definitions(profiler_plugin_b PRIVATE WORK=work_b)
target_link_options(profiler_plugin_a PRIVATE LINKER:--build-id)
target_link_options(profiler_no_id PRIVATE LINKER:--build-id=none)

# It links libpapi, so it needs the same sanitizers.
add_executable(profiler_counter programs/counter.c)
target_link_libraries(profiler_counter PRIVATE papi)
set_target_properties(profiler_counter PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${programs})
add_dependencies(profiler_folded profiler_counter)

if(NOT CMAKE_CROSSCOMPILING)
  # The project is C alone, so these go to their own compilers.
  find_program(CXX_COMPILER NAMES g++ c++)
  find_program(OPENMP_COMPILER gcc)
  function(profiler_foreign_program compiler source)
    get_filename_component(name ${source} NAME_WE)
    if(compiler)
      add_custom_command(OUTPUT ${programs}/profiler_${name}
        COMMAND ${CMAKE_COMMAND} -E make_directory ${programs}
        COMMAND ${compiler} -O2 -g -pthread ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${programs}/profiler_${name}
        DEPENDS ${source} programs/burn.h programs/recorder.h
        VERBATIM)
      target_sources(profiler_folded PRIVATE ${programs}/profiler_${name})
    endif()
  endfunction()
  profiler_foreign_program(${CXX_COMPILER} programs/thrower.cpp)
  profiler_foreign_program(${OPENMP_COMPILER} programs/openmp.c -fopenmp)
  find_package(MPI QUIET COMPONENTS C)
  if(MPI_C_FOUND)
    add_executable(profiler_ranks programs/ranks.c)
    profiler_program(profiler_ranks MPI::MPI_C)
  endif()
endif()

tally_test(record LIBRARIES profiler_folded)
tally_test(time LIBRARIES profiler_folded)
target_compile_definitions(profiler_time PRIVATE WITHOUT_PERF_EVENT="$<TARGET_FILE:without_perf_event>")
add_dependencies(profiler_time without_perf_event)
tally_test(harm LIBRARIES profiler_folded)
tally_test(table LIBRARIES command_runner tool_collect)
tally_test(ledger LIBRARIES command_runner tool_collect)
tally_test(report LIBRARIES profiler_folded tool_formats)
tally_test(real LIBRARIES profiler_folded)
tally_test(hardware LIBRARIES profiler_folded LABELS pmu)
set_tests_properties(profiler_hardware PROPERTIES ENVIRONMENT "PMU_VM_OPTIONS=--user nobody --cpus 1")

