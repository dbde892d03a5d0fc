/* The numbers that a model holds for a context, once its threads and ranks have been merged. */
#pragma once

#include "common/spread.h"

#include <math.h>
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
    long double total;   /* the sum over threads and ranks, as its scope allows, or else the mean */
    double below, above; /* how far its 95% interval reaches; 0 if it is exact, and infinite if not known */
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

void measure_add(struct measure *into, const struct measure *more);
/* The sum as it would be had it been counted in all of `calls`, which took `time`. */
long double measure_scaled(const struct measure *measure, double calls, double time);

/* Gives a figure that has its total the interval of its measures. `lacks_thread` says that some thread had
 * calls and no count. */
void figure_bound(struct figure *figure, bool is_sum, bool lacks_thread);
/* Takes `more` as one more run. */
void figure_repeat(struct figure *figure, const struct figure *more);

/* The 95% interval of an estimate. An end that is not known is infinite. Both are NaN for an exact value, and
 * where there is none. */
struct estimate_range {
    double low, high;
};

#define RANGE_NONE ((struct estimate_range){NAN, NAN})

static inline struct estimate_range figure_range(const struct figure *figure)
{
    const double total = (double)figure->total;
    return figure->below > 0 || figure->above > 0
               ? (struct estimate_range){total - figure->below, total + figure->above}
               : RANGE_NONE;
}
