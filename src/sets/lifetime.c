/* Creates, closes and destroys sets: one at a time, with their thread, and all at once. */
#include "os/failure.h"
#include "os/lock.h"
#include "sets/gate.h"
#include "sets/parts.h"
#include "sets/threads.h"
#include "sets/values.h"

static void state_replace(struct eventset *set, unsigned flags)
{
    while (!eventset_commit(set, set->state, flags, 0))
        continue;
}

static void sets_close_with_thread(struct thread_record *thread)
{
    for (;;) {
        lock_take(LOCK_SETS);
        struct eventset *set = thread->sets;
        lock_release(LOCK_SETS);
        if (!set)
            return;
        if (eventset_lock(set->handle, &set) != PAPI_OK) {
            /* Destroyed meanwhile, or this thread is exiting from inside a call on it. */
            lock_take(LOCK_SETS);
            if (thread->sets == set)
                thread_disown(set);
            lock_release(LOCK_SETS);
            continue;
        }
        if (set->thread == thread) {
            const bool was_running = eventset_is_running(set);
            eventset_halt(set);
            parts_close(set, false);
            set->awaits_stop = was_running;
        }
        eventset_unlock(set);
    }
}

void eventsets_trim(void)
{
    struct eventset *set;
    for (int handle;
         (handle = thread_surplus_set()) != PAPI_NULL && eventset_lock_stopped(handle, &set) == PAPI_OK;) {
        if (set->thread == thread_current() && set->dispensable)
            parts_close(set, false);
        eventset_unlock(set);
    }
}

bool eventset_drop_counters(int handle)
{
    struct eventset *set;
    if (eventset_lock_stopped(handle, &set) != PAPI_OK)
        return false;
    const bool harmless = !set->target.inherit;
    parts_close(set, false);
    eventset_unlock(set);
    return harmless;
}

int eventset_create(int *handle, bool is_private)
{
    if (table_is_wiped())
        eventsets_forked();
    threads_on_retire(sets_close_with_thread);
    struct eventset *set;
    const int status = table_claim(&set, is_private);
    if (status != PAPI_OK)
        return status;
    state_replace(set, STATE_IN_USE);
    *handle = set->handle;
    return PAPI_OK;
}

static void set_retire(struct eventset *set)
{
    eventset_halt(set);
    eventset_clear(set);
    state_replace(set, 0);
    eventset_unlock(set);
    table_release(set);
}

int eventset_destroy(int handle)
{
    struct eventset *set;
    const int status = eventset_lock_stopped(handle, &set);
    if (status != PAPI_OK)
        return status;
    if (set->member_count > 0) {
        eventset_unlock(set);
        return fail_as(WRONG_STATE, PAPI_EINVAL,
                       "set %d still has events" REMEDY "call PAPI_cleanup_eventset first", handle);
    }
    set_retire(set);
    return PAPI_OK;
}

bool eventsets_shutdown(void)
{
    if (table_is_wiped())
        eventsets_forked();
    bool all = true;
    struct eventset *set;
    for (int handle = 0; (set = table_find(handle)); handle++) {
        if (!(set->state & STATE_IN_USE))
            continue;
        const int status = eventset_lock(handle, &set);
        if (status == PAPI_OK)
            set_retire(set);
        else if (status != PAPI_ENOEVST)
            all = false;
    }
    table_reset();
    threads_shutdown();
    return all;
}

/* The descriptors still control the parent's counters, so they are closed and never used. */
static void set_forked(struct eventset *set)
{
    const bool changing = atomic_exchange(&set->gate, 0) & GATE_LOCKED;
    const unsigned state = set->state;
    set->thread = NULL;
    if (changing) {
        /* A fork that bypassed pthread_atfork caught it half changed, so nothing in it can be trusted. */
        *set = (struct eventset){.handle = set->handle, .next_free = set->next_free};
    } else if (state & STATE_IN_USE) {
        parts_close(set, true);
        state_replace(set, STATE_IN_USE);
        if (state & STATE_RUNNING)
            values_forget(set, PAPI_ENOTRUN);
    }
}

void eventsets_forked(void)
{
    table_revive();
    threads_forked();
    struct eventset *set;
    for (int handle = 0; (set = table_find(handle)); handle++)
        set_forked(set);
}
