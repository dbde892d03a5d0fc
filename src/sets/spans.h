/* How far a multiplexed estimate may be from the true count.
 *
 * Reads cut a run into spans, each with a rate of its own. The more the rate changes from one span to the
 * next, the less is known of the time in which the event had no counter. The tools compile this in too. */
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

struct margins {
    double below, above;
};

/* How far the 95% interval of count * enabled / running reaches, which needs running > 0. If the spans are
 * too few to tell, that is from the count itself to infinity. */
struct margins spans_margins(const struct span_summary *spans, struct progress now);
