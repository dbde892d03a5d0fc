/* A set's counters, across its components. */
#pragma once

#include "sets/eventset.h"
#include "sets/spans.h"

/* These need the set locked. */

/* Opens counters for the members from `first` on; those before it must have theirs. After a
 * failure, either the counters are as they were or all are closed. */
int parts_open(struct eventset *set, int first);
/* Opens them all afresh, under new options. A failure keeps the old options, and an inheriting set's
 * counters. */
int parts_replace(struct eventset *set, const struct target *target);
void parts_close(struct eventset *set, bool forked);
/* Whether the open counters are the ones that the calling thread would open now. */
bool parts_are_current(const struct eventset *set);
/* Makes a spoilt, inheriting set current again if it can, so that its threads stay counted. */
int parts_recover(struct eventset *set);
/* Sizes the rows for the open counters, and takes the reading that a start begins from. */
int parts_prepare(struct eventset *set);

/* These need it locked or in transition. Counters that pause are started last and stopped
 * first, so that they see as little of the library as can be. */
int parts_start(const struct eventset *set, bool pausing);
int parts_stop(const struct eventset *set, bool pausing);

/* Fills the totals and coverage of a row. With `moving_only`, skips parts that cannot have
 * moved since they stopped. */
int parts_read(const struct eventset *set, uint64_t *row, bool moving_only);

static inline void row_load(const struct eventset *set, unsigned row, uint64_t *copy)
{
    const _Atomic uint64_t *const words = eventset_row(set, row);
    for (size_t i = 0; i < set->width; i++)
        copy[i] = atomic_load_explicit(&words[i], memory_order_acquire);
}

static inline void row_store(const struct eventset *set, unsigned row, const uint64_t *copy)
{
    _Atomic uint64_t *const words = eventset_row(set, row);
    for (size_t i = 0; i < set->width; i++)
        atomic_store_explicit(&words[i], copy[i], memory_order_release);
}

static inline struct coverage *row_coverage(const struct eventset *set, const uint64_t *row)
{
    return set->has_coverage ? (struct coverage *)(row + set->channel_count) : NULL;
}

static inline uint64_t *row_floors(const struct eventset *set, const uint64_t *row)
{
    return (uint64_t *)row + 3 * set->channel_count;
}

static inline struct span_summary *row_spans(const struct eventset *set, const uint64_t *row)
{
    return (struct span_summary *)(row_floors(set, row) + set->member_count);
}

static inline int slot_channel(const struct eventset *set, const struct slot *slot)
{
    return set->parts[slot->part].first_channel + slot->channel;
}
