/* Watching threads, and all that they start, through perf_event's ring buffers.
 *
 * Each CPU has two rings: one for samples, and one for the history of context switches, forks and mappings,
 * so that a burst of samples cannot crowd that out. Nothing in the watched program changes. */
#pragma once

#include "collect/observation.h"
#include "collect/plan.h"

struct rings;

/* What could be had on this machine. */
struct ring_abilities {
    bool has_samples; /* if not, too little memory may be locked for anything but the history */
    bool has_fine_clock, has_coarse_clock, has_fault_samples;
    bool has_kernel; /* the clock is sampled in kernel mode too */
};

/* NULL, with errno, if the kernel offers no perf_event or no memory for it. With `is_prompt`, each sample
 * wakes the reader. `threads` is how many will be given to rings_watch. */
struct rings *rings_open(const struct event_plan *plan, bool is_prompt, size_t threads);
void rings_close(struct rings *rings);

/* None for NULL. */
struct ring_abilities rings_abilities(const struct rings *rings);

/* Starts to watch a thread: now, or from its next exec. Returns 0 or errno, and then the event that failed.
 */
int rings_watch(struct rings *rings, int32_t tid, bool from_exec, const char **event);

/* Only the main clock is on at first. */
void rings_switch_clock(struct rings *rings, enum clock_pace pace, bool is_on);

/* Becomes readable when a ring is filling up. */
int rings_descriptor(const struct rings *rings);

/* Lines up the records from before `time`, which must have passed. */
void rings_gather(struct rings *rings, int64_t time);
/* The next of those in order of time, unless it is later than `time`. */
bool rings_next(struct rings *rings, int64_t time, struct observation *observation);

/* Stops the events, and adds up how much each counted, and for how many nanoseconds it had a counter. Returns
 * the CPU time of all the threads. */
double rings_stop(struct rings *rings, double counts[PLAN_EVENTS_MAX], double times[PLAN_EVENTS_MAX]);
