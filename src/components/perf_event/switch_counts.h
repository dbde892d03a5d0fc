/* Reads context switches and migrations with no system call.
 *
 * The kernel changes the `lock` word of an event's page whenever it puts the thread back on a CPU. While
 * that word stands still, these counts are those of the last read through the kernel. */
#pragma once

#include "components/perf_event/fault_watch.h"

/* The word is even whenever the thread can see it. */
enum { LOCK_NEVER_SEEN = 1 };

/* Only the counted thread and its signal handlers use it. */
struct switch_counts {
    uint32_t channels; /* as bits; 0 if the set has no such event */
    const volatile struct perf_event_mmap_page *page;
    volatile uint32_t lock;
    volatile uint64_t counts[WATCHED_CHANNELS_MAX];
};

/* Fills their channels. False if the kernel must be asked. */
static inline bool switch_counts_read(const struct switch_counts *switches, uint64_t *totals)
{
    const uint32_t lock = switches->lock;
    for (uint32_t rest = switches->channels; rest; rest &= rest - 1)
        totals[__builtin_ctz(rest)] = switches->counts[__builtin_ctz(rest)];
    return switches->page->lock == lock;
}

/* Takes what the kernel has just given. `lock` is the word from before that read. */
static inline void switch_counts_update(struct switch_counts *switches, uint32_t lock, const uint64_t *totals)
{
    for (uint32_t rest = switches->channels; rest; rest &= rest - 1)
        switches->counts[__builtin_ctz(rest)] = totals[__builtin_ctz(rest)];
    switches->lock = lock;
}
