/* Counts perf_event's clocks, page faults and context switches from the kernel's own accounts, where the
 * kernel refuses the events themselves. It has no names and no index: the events remain perf_event's. */
#pragma once

#include "components/component.h"

/* The perf_event component's `fallback`. */
const struct component *rusage_fallback(const struct native *native, const struct target *target);
