/* Follows the recorded threads from birth to exit, and sends what is seen of each to the right account. */
#pragma once

#include "collect/cpu_time.h"
#include "collect/proxies.h"
#include "collect/waits.h"

struct tracker {
    struct task_set tasks;
    struct cpu_ledger cpu;
    struct wait_ledger waits;
    struct proxies *proxies;
    struct track first_track; /* for what belongs to no thread; known once the command has ended */
    int32_t first_pid;
    bool has_lost_history;
    int64_t last_change;  /* when a thread last did anything but compute */
    int64_t steady_since; /* since then some thread has had work, and none has blocked or started */
    int64_t sampled_before_steady;
    /* Where there are no records of exits: the threads that ended between looks, and about how long they
     * lived after the last */
    int64_t ended_unseen, time_unseen;
};

void tracker_init(struct tracker *tracker, const struct event_plan *plan, struct sample_table *table,
                  struct pool *pool, int32_t rank);

/* Takes up a command that is held before its exec. */
void tracker_add_command(struct tracker *tracker, int32_t pid, const char *name);
/* Takes up a thread that is already running. */
struct traced_thread *tracker_add_running(struct tracker *tracker, int32_t pid, int32_t tid, int64_t time);

void tracker_observe(struct tracker *tracker, const struct observation *observation);

/* Looks at the blocked threads. Everything up to `now` must have been observed. Returns how many threads are
 * running. */
size_t tracker_look(struct tracker *tracker, int64_t now);

void tracker_end_thread(struct tracker *tracker, struct traced_thread *thread, int64_t time);
