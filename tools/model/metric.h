/* What a column of figures means. The facts come from the library, or from the file that holds the figures.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <tally.h>

/* In a model, its strings belong to the model, and an unknown one is empty. Elsewhere that one may be NULL.
 */
struct metric {
    const char *name, *unit, *description, *formula;
    const char *group; /* of `tally stat -g` */
    const char *note;  /* what sets it apart from the others, such as "user mode only" */
    const char *term;  /* if it is here only for a ratio's sake, its name in the formula; it is not shown */
    const char *why_missing; /* empty if it was counted */

    enum tally_scope scope;
    enum tally_aggregation aggregation;
    enum tally_role role;
    enum tally_basis basis;
    int modes; /* PAPI_DOM_*; 0 where they mean nothing, or are not known */

    int64_t period;      /* in a profile: the events between samples, 0 by proxy, or -1 */
    bool is_apportioned; /* a wide count that was shared out among the threads, so that their parts add up */
    bool is_time;        /* a time that was taken beside the events */
    bool is_sample_count;
    bool divides_by_zero; /* in counts: it lacks a value for that reason, and not for want of a counter */

    /* A ratio whose terms are in the model is worked out from their sums. */
    struct tally_formula *ratio;
    uint32_t *terms;
};

/* A count on one thread, with nothing else known of it. */
struct metric metric_plain(const char *name, const char *unit);

/* The library's facts, under the name that the user gave. */
struct metric metric_from_facts(const char *name, const struct tally_event_facts *facts);

static inline bool metric_is_sum(const struct metric *metric)
{
    return metric->aggregation == TALLY_AGGREGATION_SUM;
}

static inline bool metric_is_shown(const struct metric *metric)
{
    return !*metric->term && !*metric->why_missing;
}

/* Whether it counts more than one process, so that the processes of a host all see the same. */
static inline bool metric_is_of_host(const struct metric *metric)
{
    return metric->scope != TALLY_SCOPE_THREAD && metric->scope != TALLY_SCOPE_PROCESS;
}

/* Whether it is known to leave out the kernel. */
static inline bool metric_lacks_kernel(const struct metric *metric)
{
    return metric->modes && !(metric->modes & PAPI_DOM_KERNEL);
}

/* Why two metrics of one name cannot be added or compared, as "has another unit"; or NULL. */
const char *metric_mismatch(const struct metric *one, const struct metric *other);
