/* The 95% interval of a multiplexed count, over one call of a region and over many. The tools compile this in
 * too. */
#pragma once

#include "sets/spans.h"

#include <stdbool.h>

/* It is kept among a call's figures. */
struct __attribute__((may_alias)) estimate {
    double share;     /* of the time, in which the event was on a counter */
    double low, high; /* an end that is not known is infinite */
};

/* A call may be too short to show anything of its own error. But each call is also a span of the region as a
 * whole, so many calls show the error of their sum. Starts as zeros. */
struct __attribute__((may_alias)) estimate_sum {
    struct span_summary spans;
    struct progress progress;
    double time, time_counted;
    double low, high;  /* the sums of the calls' own */
    uint64_t is_unfit; /* some value was no count of events, so the spans do not apply */
};

/* From the spans of a count that had a turn. */
struct estimate estimate_of_spans(const struct span_summary *spans, struct progress progress);

/* A call that took `nanoseconds`. With a share of 0, `value` is ignored. */
void estimate_sum_add(struct estimate_sum *sum, double value, double nanoseconds, struct estimate call);
struct estimate estimate_of_sum(const struct estimate_sum *sum);
