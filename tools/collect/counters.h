/* Counts the metrics on another process, with one event set for each thread that it has now, or on CPUs,
 * with one for each.
 * Functions that return false or NULL have printed why. */
#pragma once

#include "collect/cpus.h"
#include "collect/selection.h"

#include <sys/types.h>

struct counted_sets;

struct reading {
    long double value;   /* NaN if it never had a counter, or divided by zero */
    double share;        /* of the time that it was counted */
    double below, above; /* how far its 95% interval reaches from the value */
};

struct subject {
    pid_t pid;
    const struct counted_cpus *cpus; /* NULL unless those are counted instead */
    bool starts_paused;
    bool has_pauses;           /* it may be paused after it has run */
    bool is_held;              /* a command before its exec, where counting begins */
    bool has_intervals;        /* it will be read while it runs */
    const char *why_uncounted; /* NULL, or why the kernel will not count its threads */
};

/* Skips the optional metrics that cannot be counted, and multiplexes if the rest do not fit.
 * The metrics get the facts of these sets. */
struct counted_sets *counters_open(struct stat_selection *selection, const struct subject *subject);
bool counters_start(struct counted_sets *counters);

/* Fills a reading for each metric in the sets, since the start or the last lap. With `lap`,
 * counting starts again from zero. */
bool counters_read(struct counted_sets *counters, struct reading *readings, bool lap);
/* Whether they take turns. The intervals of their estimates then need counters_sample every few turns. */
bool counters_are_multiplexed(const struct counted_sets *counters);
void counters_sample(const struct counted_sets *counters);
/* What happens during a pause is left out of the readings. */
bool counters_pause(struct counted_sets *counters, bool is_paused);
/* The nanoseconds on a CPU that the kernel counted for a held command up to the last read, or NaN. */
double counters_cpu_time(const struct counted_sets *counters);
/* Whether the counts may go with a process that ends, and whether a read has found them gone. That read
 * leaves `readings` as they were, or with `lap` marks them as not counted. */
bool counters_end_with_process(const struct counted_sets *counters);
bool counters_are_gone(const struct counted_sets *counters);
void counters_close(struct counted_sets *counters);

/* Whether the kernel lets this user count user mode alone. */
bool counters_are_user_only(void);
