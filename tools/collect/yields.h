/* Placing the time that a thread spends ready because it keeps yielding, as an MPI rank does while it waits
 * on a crowded host.
 *
 * Time spent ready usually goes to the thread's next sample. But such a thread runs for microseconds at a
 * time, so that sample is most likely of the work after the wait. Its stack is searched for the yield
 * instead. */
#pragma once

#include "collect/tasks.h"

/* For a running thread that is preempted or blocks. A yield is recorded as a preemption. */
void yields_see_switch(struct task_set *tasks, struct traced_thread *thread, const struct observation *seen);
/* Before the thread's time spent ready is charged to a sample, or at its end. */
void yields_settle(struct task_set *tasks, struct traced_thread *thread);
void yields_look(struct task_set *tasks, struct traced_thread *thread, int64_t now);
/* In place of those, where there are no records of switches. The thread has newly spent this long ready. */
void yields_poll(struct task_set *tasks, struct traced_thread *thread, int64_t ready, int64_t now);

static inline bool thread_is_yielding(const struct traced_thread *thread)
{
    return thread->brief_runs >= 2;
}
