/* Putting the time for which threads were blocked on call paths.
 *
 * Now and then the recorder looks at each thread that has blocked since the last look, through /proc, which
 * the thread does not notice. The path that it finds gets that wait. If the wait is short, it stands for the
 * other short ones just before it. */
#pragma once

#include "collect/tasks.h"

struct wait_ledger {
    struct task_set *tasks;
    int64_t interval;           /* between looks, as it is meant to be */
    int64_t last_look, spacing; /* that, or more if the last look came late */
    struct wake_delays delays;  /* of all threads */
    int64_t doubtful;           /* in the last waits of threads, and perhaps spent ready */
    int64_t refused;            /* time in waits that this user was not allowed to look at */
};

/* Brings the thread's backlogs up to `time`, by the state that it has been in. */
void thread_advance(struct traced_thread *thread, int64_t time);
void thread_change_state(struct wait_ledger *ledger, struct traced_thread *thread, enum thread_state state,
                         int64_t time);

/* Begins a round of looks. */
void waits_begin_looks(struct wait_ledger *ledger, int64_t now);

/* Charges the waits that the last look placed, and looks again if need be. The thread's records must have
 * been taken in up to `now`. */
void waits_look(struct wait_ledger *ledger, struct traced_thread *thread, int64_t now);

/* Charges all that the thread has left, at its end. */
void waits_close(struct wait_ledger *ledger, struct traced_thread *thread, int64_t time);
