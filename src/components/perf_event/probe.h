/* Finds faults of the core PMU that the kernel does not report, by trying it. Each function gives
 * PAPI_OK unless it has seen the fault. What proved sound is not tried again until shutdown. */
#pragma once

#include "components/perf_event/encoding.h"

/* The counters that a set needs. Cycles, instructions and reference cycles may have their own. */
struct counter_demand {
    unsigned dedicated; /* those three, as bits */
    int general;
};

void demand_add(struct counter_demand *demand, const struct perf_lane *lane);

/* A virtual machine is not told when its host keeps some of the counters, or all. They then open
 * and run, but count nothing. The set's own events cannot show that, since they may be rare, so this
 * runs a short loop under events that must move. It needs the counters to itself for that instant. */
int probe_counters_move(const struct pmu *pmu, struct counter_demand demand, const char *name);

/* Fails if the event needs a pair of AMD's counters, and this kernel would give it one. */
int probe_counter_pair(const struct perf_lane *lane, const char *name);
