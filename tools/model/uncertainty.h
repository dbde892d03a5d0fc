/* How far a difference between two figures can be trusted. Intervals hold the true difference 95 times in
 * 100. */
#pragma once

#include "model/model.h"

/* In the metric's unit. All NaN where nothing is known of the noise. */
struct interval {
    double low, high;
    double runs_needed; /* on each side, taken in turns, to tell a difference of the size seen from none */
};

#define INTERVAL_UNKNOWN ((struct interval){NAN, NAN, NAN})

/* From two batches of runs. A machine's speed drifts from one batch to the next in a way that neither shows,
 * so the interval allows for that, unless the runs were taken in turns. */
struct interval interval_of_runs(const struct metric *metric, const struct figure *before,
                                 const struct figure *after, bool in_turns);

struct sampled_sum {
    double value;
    double weight; /* what each sample stands for */
    double chance; /* the part that is waiting which another run may not have */
};

struct interval interval_of_samples(const struct metric *metric, struct sampled_sum before,
                                    struct sampled_sum after);
