/* How far a multiplexed estimate may be from the true count.
 *
 * Reads cut a run into spans, each with a rate of its own. The more the rate changes from one span to the
 * next, the less is known of the time in which the event had no counter. */
#pragma once

#include <stdint.h>

/* A counter's progress since the set's last start or reset. */
struct progress {
    uint64_t count, enabled, running;
};

/* What the spans so far have shown. All zero before the first. It is kept among a row's words. */
struct __attribute__((may_alias)) span_summary {
    struct progress end; /* of the last */
    uint64_t count;
    uint64_t most_missed; /* the longest time without a counter in one of them */
    double last_rate, peak_rate;
    double estimate; /* with each span scaled by its own times */
    double variance;
};

/* Ends a span at `now`, if enough has happened since the last. */
void spans_extend(struct span_summary *spans, struct progress now);

/* The margin of error, at 95%, of count * enabled / running, which needs running > 0. Infinite if
 * the spans are too few to tell. */
double spans_margin(struct span_summary spans, struct progress now);
