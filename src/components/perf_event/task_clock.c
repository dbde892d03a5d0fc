#include "components/perf_event/task_clock.h"

/* The scheduler's clock and the raw clock may drift apart by some hundreds of parts in a million. */
enum { ORIGIN_LIFE_NS = 1000000 };

/* The kernel took its count at some unknown moment of the read, so one that was interrupted, or ran
 * from cold caches, makes a poor origin. */
static bool read_was_quick(struct task_clock *clock, int64_t taken)
{
    const int64_t usual = clock->usual_ns;
    clock->usual_ns = usual == 0 || taken < usual ? taken : usual + usual / 16 + 1;
    return taken <= 2 * usual;
}

void task_clock_synchronize(struct task_clock *clock, struct task_clock_stamp before, uint64_t count)
{
    const int64_t taken = kernel_raw_ns() - before.ns;
    if (clock->page->lock == before.lock && read_was_quick(clock, taken)) {
        /* In this order, a signal handler never finds the new lock with the old offset. */
        clock->offset = (int64_t)count - (before.ns + taken / 2);
        clock->lock = before.lock;
        clock->expiry = before.ns + ORIGIN_LIFE_NS;
    }
}
