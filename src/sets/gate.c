#include "sets/gate.h"

#include "os/clock.h"
#include "os/failure.h"
#include "os/local.h"
#include "os/lock.h"

#include <sched.h>

/* Whoever is inside leaves within microseconds, unless it is the code that our signal handler
 * interrupted. Then waiting would never end. */
enum { PATIENCE_SECONDS = 3, YIELDS = 100 };

static THREAD_LOCAL const struct eventset *locked_here;

struct wait {
    int turns;
    int64_t deadline;
};

static int wait_turn(struct wait *wait, const struct eventset *set)
{
    if (wait->turns++ == 0)
        wait->deadline = clock_real_ns() + PATIENCE_SECONDS * 1000000000LL;
    if (locked_here == set || clock_real_ns() > wait->deadline)
        return fail(
            PAPI_EISRUN,
            "another call is in the middle of using this set" REMEDY
            "a signal handler must not change a set, nor use one that the interrupted code is changing");
    if (wait->turns < YIELDS)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    return PAPI_OK;
}

static int fail_handle(int handle)
{
    return fail(PAPI_ENOEVST,
                "%d is not the handle of an event set; it was never created, or has been destroyed", handle);
}

static struct eventset *set_find(int handle)
{
    struct eventset *const set = table_find(handle);
    if (set || !table_is_wiped())
        return set;
    eventsets_forked();
    return table_find(handle);
}

static bool set_in_use(const struct eventset *set)
{
    return atomic_load_explicit(&set->state, memory_order_acquire) & STATE_IN_USE;
}

/* Returns the bits now held, or 0 if the caller must wait. */
static unsigned reader_try(struct eventset *set)
{
    if (!(atomic_fetch_add_explicit(&set->gate, GATE_READER, memory_order_acquire) & GATE_LOCKED))
        return GATE_READER;
    atomic_fetch_sub_explicit(&set->gate, GATE_READER, memory_order_relaxed);
    return 0;
}

static unsigned writer_try(struct eventset *set)
{
    for (unsigned bit = GATE_WRITER; bit <= GATE_SECOND_WRITER; bit <<= 1) {
        const unsigned before = atomic_fetch_or_explicit(&set->gate, bit, memory_order_acquire);
        if (before & bit)
            continue;
        if (!(before & GATE_LOCKED))
            return bit;
        atomic_fetch_sub_explicit(&set->gate, bit, memory_order_relaxed);
        break;
    }
    return 0;
}

static unsigned locker_try(struct eventset *set)
{
    return atomic_fetch_or_explicit(&set->gate, GATE_LOCKED, memory_order_acquire) & GATE_LOCKED
               ? 0
               : GATE_LOCKED;
}

static inline int gate_pass(int handle, struct pass *pass, unsigned (*attempt)(struct eventset *))
{
    pass->set = set_find(handle);
    if (!pass->set)
        return fail_handle(handle);
    struct wait wait = {0};
    while (!(pass->bits = attempt(pass->set))) {
        const int status = wait_turn(&wait, pass->set);
        if (status != PAPI_OK)
            return status;
    }
    if (set_in_use(pass->set))
        return PAPI_OK;
    eventset_leave(pass);
    return fail_handle(handle);
}

int eventset_enter(int handle, struct pass *pass)
{
    return gate_pass(handle, pass, reader_try);
}

int eventset_enter_writer(int handle, struct pass *pass)
{
    return gate_pass(handle, pass, writer_try);
}

/* It does not wait: the other call may be the one that our signal handler interrupted. */
int eventset_enter_transition(int handle, struct pass *pass)
{
    const int status = eventset_enter_writer(handle, pass);
    if (status != PAPI_OK)
        return status;
    if (atomic_fetch_or_explicit(&pass->set->gate, GATE_TRANSITION, memory_order_acquire) & GATE_TRANSITION) {
        eventset_leave(pass);
        return fail(PAPI_EISRUN,
                    "another call is in the middle of starting or stopping set %d; it is on "
                    "another thread, or this signal handler interrupted it",
                    handle);
    }
    pass->bits |= GATE_TRANSITION;
    return PAPI_OK;
}

bool eventset_try_enter(int handle, struct pass *pass)
{
    pass->set = table_find(handle);
    return pass->set && (pass->bits = reader_try(pass->set));
}

static int gate_lock(int handle, struct eventset **set)
{
    struct pass pass;
    int status = gate_pass(handle, &pass, locker_try);
    if (status != PAPI_OK)
        return status;
    struct wait wait = {0};
    while (status == PAPI_OK && atomic_load_explicit(&pass.set->gate, memory_order_acquire) != GATE_LOCKED)
        status = wait_turn(&wait, pass.set);
    if (status != PAPI_OK) {
        eventset_leave(&pass);
        return status;
    }
    locked_here = *set = pass.set;
    return PAPI_OK;
}

int eventset_lock(int handle, struct eventset **set)
{
    lock_defer_forks();
    const int status = gate_lock(handle, set);
    if (status != PAPI_OK)
        lock_allow_forks();
    return status;
}

int eventset_lock_stopped(int handle, struct eventset **set)
{
    /* Look before locking, so as not to hold up those who are reading it. */
    const struct eventset *const peek = set_find(handle);
    if (!peek || !eventset_is_running(peek)) {
        const int status = eventset_lock(handle, set);
        if (status != PAPI_OK || !eventset_is_running(*set))
            return status;
        eventset_unlock(*set);
    }
    return fail(PAPI_EISRUN, "set %d is running" REMEDY "call PAPI_stop before changing it", handle);
}

void eventset_unlock(struct eventset *set)
{
    locked_here = NULL;
    atomic_fetch_sub_explicit(&set->gate, GATE_LOCKED, memory_order_release);
    lock_allow_forks();
}
