/* Permission for a set's groups to stay enabled while it is stopped, so that the next start and stop need
 * no system call.
 *
 * A lease ends, and the groups of a stopped set are disabled, as soon as another group needs the
 * counters, and within two ticks (os/ticker.h) once its set is no longer stopped often. A thread has to see
 * to that. The kernel's own limit, PERF_EVENT_IOC_REFRESH, cannot tell a stopped set from one in the middle
 * of a long run, since they differ only in our memory.
 *
 * Ending a lease is always safe: its holder goes back to system calls. A forked child has none. All of
 * this is safe in a signal handler. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Disables the groups of a stopped holder. It may run on the ticker, and so may not use libc. */
typedef void lease_disabler(const void *holder);

/* The low bits of lease.state. The rest is the holder's address, and 0 is a free lease. */
enum { LEASE_RUNNING = 1, LEASE_STOPPED = 2, LEASE_CHANGING = 3, LEASE_PHASE = 3 };

struct lease {
    _Alignas(64) atomic_uintptr_t state;
    atomic_uint stops; /* since the last tick */
    lease_disabler *disable;
};

/* For a set that is about to start. NULL if there is none to be had. */
struct lease *lease_take(const void *holder, lease_disabler *disable);
/* Afterwards nobody else will touch the holder's descriptors. */
void lease_end(struct lease *lease, const void *holder);

/* Notes that this lease holds hardware counters of the calling thread. Each thread has one such at most. */
void lease_mark_hardware(struct lease *lease);
/* Before a group goes on the hardware counters: those of the calling thread, or of any. */
void leases_end_here(void);
void leases_end_everywhere(void);

static inline bool lease_move(struct lease *lease, const void *holder, unsigned from, unsigned to)
{
    uintptr_t expected = (uintptr_t)holder | from;
    return atomic_compare_exchange_strong(&lease->state, &expected, (uintptr_t)holder | to);
}

static inline bool lease_is_stopped(const struct lease *lease, const void *holder)
{
    return lease && lease->state == ((uintptr_t)holder | LEASE_STOPPED);
}

/* These two return false if the lease has ended, or is about to. */

static inline bool lease_resume(struct lease *lease, const void *holder)
{
    return lease_move(lease, holder, LEASE_STOPPED, LEASE_RUNNING);
}

static inline bool lease_stop(struct lease *lease, const void *holder)
{
    if (!lease_move(lease, holder, LEASE_RUNNING, LEASE_STOPPED))
        return false;
    const unsigned stops = atomic_load_explicit(&lease->stops, memory_order_relaxed);
    atomic_store_explicit(&lease->stops, stops + 1, memory_order_relaxed);
    return true;
}
