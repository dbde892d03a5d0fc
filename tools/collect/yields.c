#include "collect/yields.h"

enum {
    BRIEF_RUN = 200000, /* nanoseconds */
    SEARCHES_MAX = 2,   /* in one series of brief runs, which need not end in yields at all */
};

void yields_settle(struct task_set *tasks, struct traced_thread *thread)
{
    struct backlog *const yielding = &thread->yielding;
    if (yielding->amount <= 0)
        return;
    if (thread->yield_context != NONE)
        backlog_charge(tasks, thread, yielding, INT64_MAX,
                       sighting_named(tasks, thread->yield_context, NAME_READY, STATE_READY, thread->clock));
    else
        backlog_add(&thread->ready, yielding->amount, yielding->since);
    yielding->amount = 0;
}

void yields_see_switch(struct task_set *tasks, struct traced_thread *thread, const struct observation *seen)
{
    if (seen->kind == OBSERVED_PREEMPTION && seen->time - thread->state_since < BRIEF_RUN) {
        thread->brief_runs += !thread_is_yielding(thread);
        return;
    }
    yields_settle(tasks, thread);
    thread->brief_runs = thread->yield_searches = 0;
}

void yields_look(struct task_set *tasks, struct traced_thread *thread, int64_t now)
{
    if (thread->state != STATE_READY || !thread_is_yielding(thread))
        return;
    if (thread->yield_searches < SEARCHES_MAX) {
        thread->yield_context = thread_find_system_call(tasks, thread, CALL_YIELD, now);
        thread->yield_searches = thread->yield_context == NONE ? thread->yield_searches + 1 : SEARCHES_MAX;
    }
    if (thread->yield_context != NONE)
        yields_settle(tasks, thread);
}

/* A poll finds the thread in a yield as often as its time is spent there. */
void yields_poll(struct task_set *tasks, struct traced_thread *thread, int64_t ready, int64_t now)
{
    const uint32_t context =
        ready < BRIEF_RUN ? NONE : thread_find_system_call(tasks, thread, CALL_MARKED_YIELD, now);
    if (context != NONE)
        backlog_charge(tasks, thread, &thread->ready, ready,
                       sighting_named(tasks, context, NAME_READY, STATE_READY, now));
}
