/* Reads page-fault events with no system call, for as long as the thread takes no fault.
 *
 * Once a set's fault counts have stood still for many quick reads, one more event is armed to write a single
 * record at the thread's next fault, and then to disable itself. Until its ring moves, the counts are
 * those of the last read through the kernel. A thread that faults often never arms it. */
#pragma once

#include "os/kernel.h"

#include <stdatomic.h>

enum { WATCHED_CHANNELS_MAX = 16 };

/* Only the counted thread and its signal handlers use it, but for stopping and closing. */
struct fault_watch {
    uint32_t channels; /* as bits; 0 if the set has no such event */
    bool in_kernel;    /* one of them counts faults in kernel mode */

    struct perf_event_mmap_page *page; /* NULL until it is first armed */
    int fd;
    bool refused;
    int quiet_reads;
    int64_t halfway_ns;
    atomic_bool armed;
    volatile uint64_t head;  /* of the ring, when it was armed */
    volatile bool confirmed; /* `counts` were read since then */
    volatile uint64_t counts[WATCHED_CHANNELS_MAX];
};

static inline uint64_t fault_watch_head(const struct fault_watch *watch)
{
    return *(const volatile __u64 *)&watch->page->data_head;
}

/* Fills the watched channels. False if the kernel must be asked. */
static inline bool fault_watch_read(const struct fault_watch *watch, uint64_t *totals)
{
    const uint64_t head = watch->head;
    if (!watch->confirmed || !atomic_load_explicit(&watch->armed, memory_order_relaxed))
        return false;
    for (uint32_t rest = watch->channels; rest; rest &= rest - 1)
        totals[__builtin_ctz(rest)] = watch->counts[__builtin_ctz(rest)];
    return fault_watch_head(watch) == head;
}

/* Takes what the kernel has just given, and returns whether it is time to arm. No call on the watch may
 * have come between that read and this. */
bool fault_watch_update(struct fault_watch *watch, const uint64_t *totals);
void fault_watch_arm(struct fault_watch *watch);

/* Disables it, as its set stops. Uses no libc. */
static inline void fault_watch_stop(const struct fault_watch *watch)
{
    if (watch->armed)
        kernel_perf_ioctl(watch->fd, PERF_EVENT_IOC_DISABLE, 0);
}

/* As its set starts, after a stop that may have been someone else's doing. */
static inline void fault_watch_restart(struct fault_watch *watch)
{
    watch->confirmed = false;
    watch->quiet_reads = 0;
    atomic_store_explicit(&watch->armed, false, memory_order_relaxed);
}

/* Leaves it as new. */
void fault_watch_close(struct fault_watch *watch, bool forked);
