/* Choosing how densely to sample CPU time, as the program's behaviour changes.
 *
 * On a busy machine, a short thread tends to start just after a tick, and so to miss them all. While such
 * threads do much of the work, a fine clock samples their first few periods. Long stretches of pure computing
 * need fewer samples, so there a coarse clock takes the main one's place. So it does in a storm of context
 * switches: each of those reprograms the CPU's timer if a sample is due before the next tick, which is dear
 * under a hypervisor. And while some thread's kernel time has to be inferred, page faults are sampled, since
 * they show their own part of it. */
#pragma once

#include "collect/rings.h"
#include "collect/ticks.h"
#include "collect/tracker.h"

/* Whether threads that switched this often in this much CPU time are much slowed by being recorded. */
bool pace_is_storm(int64_t switches, int64_t cpu_time);

/* For a recording that has a clock and samples. Call it after each round. */
void pace_choose(struct tracker *tracker, struct rings *rings, struct ticks *ticks, int64_t now);
