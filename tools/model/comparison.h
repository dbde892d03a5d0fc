/* Two merged models side by side. Contexts are matched by their paths of names, and metrics by name. */
#pragma once

#include "model/model.h"

struct change {
    uint32_t before, after; /* contexts; one is NONE if only the other model has it */
    uint32_t before_metric, after_metric;
    long double from, to; /* NaN where it is missing */
    double percent;       /* infinite for a rise from 0; NaN if either side is missing */
    double low, high;     /* its 95% interval, in percent; NaN where the noise is not known */
    double runs_needed;   /* on each side, to tell what cannot be told now; or NaN */
    const char
        *verdict; /* "better", "worse", "higher", "lower", "same" or "cannot tell"; empty with no interval */
    bool gated;   /* it is held to the limit */
    bool fails;
};

struct comparison {
    const struct model *before, *after;
    struct change *changes; /* those of one context are together */
    size_t count;
    double limit; /* in percent; NaN for none */
    size_t compared, failures;
    size_t uncounted; /* held to the limit, but counted in only one of the two */
    size_t unmatched; /* regions that would be held to it, but are in only one */
    char **notes;     /* those of both sides, and the comparison's own */
    size_t note_count;
};

struct comparison_rules {
    const char *before_name, *after_name;
    char *const *metrics, *const *contexts; /* to compare; all of them where there are none */
    size_t metric_count, context_count;
    double limit;
    bool in_turns;     /* the runs of the two sides were taken in pairs */
    double least_time; /* nanoseconds; a context shorter than this on both sides is not held to the limit */
};

/* Returns NULL, or, to free, why the rules cannot be met. Free the comparison in either case. */
char *comparison_make(struct comparison *comparison, const struct model *before, const struct model *after,
                      const struct comparison_rules *rules);
void comparison_free(struct comparison *comparison);

/* The path of a change's context, to free. */
char *change_path(const struct comparison *comparison, const struct change *change);
