/* Sharing a thread's kernel time fairly among its ticks.
 *
 * The time that has gathered when a tick comes was spent before it, and often elsewhere. If each tick took
 * its own, code that follows other work in the kernel would be blamed for that work too. So a few ticks put
 * theirs together, and divide it by their lengths. */
#pragma once

#include "model/model.h"

enum { BATCH_TICKS_MAX = 16 };

struct batched_tick {
    uint32_t context;
    int64_t time, length;
};

/* Start one with zeros. */
struct tick_batch {
    struct batched_tick ticks[BATCH_TICKS_MAX];
    int count;
    int64_t amount, length; /* of them all */
};

/* Whether it should be emptied before `time`, so that little time can move from one phase to another. */
static inline bool tick_batch_is_due(const struct tick_batch *batch, int64_t time)
{
    enum { AMOUNT_MAX = 48000000, AGE_MAX = 150000000 };
    return batch->count == BATCH_TICKS_MAX || batch->amount >= AMOUNT_MAX ||
           (batch->count > 0 && time - batch->ticks->time > AGE_MAX);
}

static inline void tick_batch_add(struct tick_batch *batch, struct batched_tick tick, int64_t amount)
{
    batch->ticks[batch->count++] = tick;
    batch->length += tick.length;
    batch->amount += amount;
}

/* Takes out one tick, with its share in the place of its length. There must be one. */
static inline struct batched_tick tick_batch_take(struct tick_batch *batch)
{
    struct batched_tick tick = batch->ticks[--batch->count];
    const double share = (double)tick.length / (double)batch->length;
    batch->length -= tick.length;
    tick.length = (int64_t)((double)batch->amount * share);
    batch->amount -= tick.length;
    return tick;
}
