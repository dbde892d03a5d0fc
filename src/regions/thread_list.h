/* The threads that have regions, kept right through a shutdown, a fork, their own exit and
 * the end of the process.
 *
 * A region call shares nothing with other threads but `thread_list_changes`, which it only reads. It
 * marks its thread busy and then checks that number. Whoever needs the threads to stand aside
 * changes the number and then waits for each that is busy. */
#pragma once

#include "os/local.h"
#include "regions/recorder.h"

enum activity { IDLE, BUSY, WAITING };

struct region_thread {
    _Alignas(64) _Atomic(enum activity) activity;
    unsigned changes_seen;
    struct region_recorder recorder;
    unsigned shutdowns_seen, forks_seen;
    struct region_thread *next; /* the one that joined before */
};

extern THREAD_LOCAL struct region_thread *region_thread_self;
/* It lies in memory that a fork wipes, so that a child never stores into a journal that it does not have. */
extern __attribute__((visibility("hidden"))) atomic_uint *thread_list_changes;

/* From region_thread_enter: the call is to succeed and do nothing. */
enum { REGION_CALL_IGNORED = 1 };
bool region_thread_is_ignored(void);

__attribute__((cold)) int region_thread_enter_slowly(bool beginning);

/* After PAPI_OK the caller may use region_thread_self->recorder until region_thread_leave. Only when
 * `beginning` does a thread join the list, or the library get initialised. */
static inline int region_thread_enter(bool beginning)
{
    struct region_thread *const self = region_thread_self;
    if (self && atomic_load_explicit(&self->activity, memory_order_relaxed) == IDLE) {
        self->activity = BUSY;
        if (self->changes_seen == *thread_list_changes)
            return PAPI_OK;
        self->activity = IDLE;
    }
    return region_thread_enter_slowly(beginning);
}

static inline void region_thread_leave(void)
{
    atomic_store_explicit(&region_thread_self->activity, IDLE, memory_order_release);
}
