# On the real kernel, with software events.
tally_test(lifecycle)
tally_test(sets)
tally_test(names SOURCES offered.c)
tally_test(misuse)
tally_test(descriptors)
tally_test(targets)
tally_test(threads LABELS tsan)
tally_test(fork)
tally_test(rusage LABELS pmu) # for a second kernel
tally_test(overflow)
tally_test(handlers LABELS pmu)
tally_test(signals LABELS pmu)
tally_test(survival)
tally_test(fault_watch LABELS pmu) # for a second kernel
tally_test(restarts LABELS pmu LIBRARIES ${CMAKE_DL_LIBS})
tally_test(change_user)
tally_test(task_clock LABELS pmu)
tally_test(profil LABELS pmu) # for arm64's signal context

add_library(unshare_plugin MODULE unshare_plugin.c)
set_target_properties(unshare_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
tally_test(single_threaded LIBRARIES ${CMAKE_DL_LIBS})
target_compile_definitions(core_single_threaded PRIVATE PLUGIN="$<TARGET_FILE:unshare_plugin>")
add_dependencies(core_single_threaded unshare_plugin)

# On the simulated kernel.
tally_test(refusals SIM SOURCES offered.c)
tally_test(counters SIM)
tally_test(guests SIM)
tally_test(old_kernels SIM)
tally_test(rdpmc SIM)
tally_test(leases SIM)
tally_test(multiplex SIM)
tally_test(interrupts SIM)
