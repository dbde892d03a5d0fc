/* Reads task-clock with no system call.
 *
 * The kernel changes the `lock` word of the event's page whenever it puts the thread back on a CPU.
 * While that word stands still the thread has run without a break, so the clock is the kernel's
 * last reading, the origin, plus the real time since. */
#pragma once

#include "os/kernel.h"

#include <stdatomic.h>

struct task_clock {
    const volatile struct perf_event_mmap_page *page;
    _Atomic uint64_t highest;

    /* The origin. Only the counted thread and its signal handlers touch these. */
    volatile uint32_t lock;
    volatile int64_t offset; /* of the count from kernel_raw_ns() */
    volatile int64_t expiry;
    volatile int64_t usual_ns; /* what a read through the kernel takes */
};

/* The moment just before a read through the kernel. */
struct task_clock_stamp {
    uint32_t lock;
    int64_t ns;
};

/* The two ways of reading agree only to a microsecond or so, and the clock must never go back. */
static inline uint64_t task_clock_hold_up(struct task_clock *clock, uint64_t count)
{
    uint64_t highest = atomic_load_explicit(&clock->highest, memory_order_relaxed);
    while (highest < count &&
           !atomic_compare_exchange_weak_explicit(&clock->highest, &highest, count, memory_order_relaxed,
                                                  memory_order_relaxed))
        continue;
    return highest < count ? count : highest;
}

/* The rest are for the counted thread, while the event is enabled, which its page does not show. */

/* False if the kernel must be asked. The count has yet to be held up. */
static inline bool task_clock_read(const struct task_clock *clock, uint64_t *count)
{
    const uint32_t lock = clock->lock;
    const int64_t offset = clock->offset, now = kernel_raw_ns();
    if (__builtin_expect(clock->page->lock != lock || now >= clock->expiry, 0))
        return false;
    *count = (uint64_t)(now + offset);
    return true;
}

static inline struct task_clock_stamp task_clock_stamp(const struct task_clock *clock)
{
    const uint32_t lock = clock->page->lock;
    return (struct task_clock_stamp){lock, kernel_raw_ns()};
}

/* Offers the count that the kernel has just given as the new origin. It must not interrupt itself. */
void task_clock_synchronize(struct task_clock *clock, struct task_clock_stamp before, uint64_t count);
