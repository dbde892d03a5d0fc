/* The event sets of one run, as counters.c opens them and readings.c reads them. */
#pragma once

#include "collect/cpus.h"
#include "collect/selection.h"
#include "common/message.h"

#include <sys/types.h>

struct subject {
    pid_t pid;
    const struct counted_cpus *cpus; /* NULL unless those are counted instead */
    bool starts_paused;
    bool has_pauses;           /* it may be paused after it has run */
    bool is_held;              /* a command before its exec, where counting begins */
    bool has_intervals;        /* it will be read while it runs */
    const char *why_uncounted; /* NULL, or why the kernel will not count its threads */
};

struct reading {
    long double value;   /* NaN if it never had a counter, or divided by zero */
    double share;        /* of the time that it was counted */
    double below, above; /* how far its 95% interval reaches from the value */
};

/* An event in the sets. Only the first set has those that count the whole process or machine, so
 * there are two orders: `thread_slot` is its place in the other sets, or -1. */
struct channel {
    int code, data_type, thread_slot;
    bool adds_up, follows;
};

/* A channel's sum over the sets. */
struct channel_total {
    struct reading reading;
    double observed; /* the part of the value that was counted rather than estimated */
    bool has_value, has_gap;
};

/* Where a metric's value comes from: one channel, or its formula over a channel for each term.
 * A ratio needs the second when there are several sets, because ratios cannot be added. */
struct metric_channels {
    size_t *channels;
    int count; /* 0 if the metric is not in the sets */
    struct tally_formula *formula;
};

struct counted_sets {
    struct stat_selection *selection;
    struct subject subject;
    struct metric_channels *sources;
    struct channel *channels;
    size_t channel_count;
    int thread_slots, thread_events;
    int *sets;
    size_t set_count;
    bool has_parts; /* counts are added up from threads, CPUs or spans of time */
    bool is_multiplexed, is_gone, is_paused;
    struct channel_total *kept; /* for each channel, from before the last pause */
    struct metric_channels clock;
    double clock_lapped, clock_read;
};

static inline bool library_failed(void)
{
    message_error("%s", tally_last_error());
    return false;
}
