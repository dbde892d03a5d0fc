/* The numbers that a model holds for a context, once its threads and ranks have been merged. */
#pragma once

#include "common/spread.h"

#include <stdbool.h>

/* One metric, over one call or several. */
struct measure {
    long double sum;     /* exact for any 64-bit count */
    double least, most;  /* of one call; NaN where that is not known */
    double calls, time;  /* of the calls in which it was counted; 0 calls if there were none */
    double idle;         /* the part of `time` that says nothing of the calls that were missed */
    double share;        /* of that time, in which it was on a counter; under 1 if it was multiplexed */
    double below, above; /* how far its 95% interval then reaches from `sum`; infinite if not known */
    bool is_scaled;      /* it was counted in only some calls, and is scaled up by their time */
};

struct figure {
    long double total; /* the sum over threads and ranks, as its scope allows, or else the mean */
    struct measure all;
    struct spread threads, ranks, runs;
    double *run_values; /* each of `runs`, where they are known */
};

struct summary {
    double calls;
    double self;    /* the time outside its children; NaN if that is not known */
    long left_open; /* the threads that ended inside it */
    int depth;      /* 0 at the top */
    uint32_t place; /* in the tree's order */
    struct figure *figures;
    uint32_t figure_count;
    uint32_t rank_time_count;
    float *rank_times; /* for the first few contexts: each rank's time, at its first process, or NaN */
};

/* A value that was seen once. NaN gives a measure with no calls. */
static inline struct measure measure_of(long double value, double time)
{
    return (struct measure){value, (double)value, (double)value, value == value, time, 0, 1, 0, 0, false};
}
