# On the real kernel, with software events.
tally_test(lifecycle)
tally_test(sets)
tally_test(names SOURCES offered.c)
tally_test(misuse)
tally_test(descriptors)
tally_test(targets)
tally_test(threads LABELS tsan)
tally_test(fork)
tally_test(overflow)
tally_test(handlers LABELS pmu)
tally_test(signals LABELS pmu)
tally_test(survival)
tally_test(fault_watch LABELS pmu) # for a second kernel
tally_test(restarts LABELS pmu LIBRARIES ${CMAKE_DL_LIBS})
tally_test(single_threaded)
tally_test(task_clock LABELS pmu)
tally_test(profil LABELS pmu) # for arm64's signal context

# On the simulated kernel.
tally_test(refusals SIM SOURCES offered.c)
tally_test(counters SIM)
tally_test(guests SIM)
tally_test(old_kernels SIM)
tally_test(rdpmc SIM)
tally_test(leases SIM)
tally_test(multiplex SIM)
tally_test(interrupts SIM)
