/* What this machine's PMU does when the kernel is asked directly, without the library.
 *
 * A hypervisor can offer a counter that never moves, or whose interrupt never comes, and the guest's
 * kernel is not told. So the library is held to a known answer only where the kernel gives it. */
#pragma once

#include "support/check.h"

#include <stdbool.h>
#include <sys/types.h>

enum { EXIT_SKIPPED = 77 };

/* Runs 100 instructions `hundreds` times, one of them a branch. */
void instructions_run(unsigned long hundreds);

/* Asks the kernel, without the library, whether it counts an event: 0, or an errno. */
int kernel_refusal(unsigned type, unsigned long long config, bool kernel_mode, pid_t pid, int cpu);
/* Whether this user may open events at all. If not, the library counts from getrusage. */
bool perf_event_works(void);
/* Has perf_event_open fail with `error` from now on, in this thread and whatever it creates. */
bool perf_event_refuse(int error);
/* Exit with EXIT_SKIPPED and the reason, unless this user can open software or hardware events. */
void require_counting(void);
void require_pmu(void);

/* Skips the case if it is about something that only perf_event does. */
void skip_without_perf_event(void);
/* Skips the case on an architecture where every read is a system call. */
void require_user_reads(void);

bool pmu_present(void);
bool pmu_emulated(void);
/* Whether there is more than one type of core. */
bool pmu_hybrid(void);
/* How many copies of `instructions` run at once; on a hybrid CPU, on its first type of core. */
int pmu_counters(void);

/* Each gives NULL, or what is wrong with the machine. The text lasts until the next call. */

/* That many copies of `instructions` run at once, and each counts a known loop rightly. */
const char *pmu_counting_flaw(int counters);
/* An overflow of `cycles` brings an interrupt. */
const char *pmu_interrupt_flaw(void);
/* The kernel lets an event, clocks included, overflow that often in a second. It lowers this limit for
 * good whenever the PMU's interrupts are slow, as a guest's are, so ask after the sampling. */
const char *sample_rate_flaw(long per_second);

/* The emulated machine is there so that nothing is skipped. */
#define skip_on(flaw)                                                                                        \
    do {                                                                                                     \
        const char *const found_flaw = pmu_emulated() ? NULL : (flaw);                                       \
        if (found_flaw)                                                                                      \
            skip_because(found_flaw);                                                                        \
    } while (0)

/* Each `way` is another name for `instructions`, so that a set can hold many copies. Lasts until the
 * next call. */
const char *instructions_spelt(unsigned way);

/* How often to try a multiplexed estimate. The kernel scales by time, which in a guest runs on while the
 * host has the CPU: a pause spoils one try, whereas a fault of ours would spoil them all. */
int estimate_tries(void);
