/* Counting by proxy: charging an event's change to the samples that another event took meanwhile.
 *
 * The library counts each thread from outside. It also counts the whole command, so that what a thread did
 * before we heard of it, or after its last sample, is still in the total. */
#pragma once

#include "collect/pool.h"
#include "collect/tasks.h"

struct proxies;

/* NULL if the plan has no event by proxy, which the other calls accept. `pool` may be NULL. */
struct proxies *proxies_open(struct task_set *tasks, struct pool *pool);

/* Counts a thread, and all that it starts, towards the total: from now, or from its next exec. */
void proxies_count_tree(struct proxies *proxies, int32_t pid, int32_t tid, bool from_exec);
void proxies_begin_thread(struct proxies *proxies, struct traced_thread *thread, bool from_exec);

void proxies_note_sample(struct proxies *proxies, struct traced_thread *thread, struct sighting sighting);
/* Shares each thread's change among the samples that have been noted since the last call. */
void proxies_charge(struct proxies *proxies);

void proxies_end_thread(struct proxies *proxies, struct traced_thread *thread, int64_t time);

/* Fills in each event's total, and frees them. */
void proxies_close(struct proxies *proxies, double totals[PLAN_EVENTS_MAX]);
