/* A thread's clock where there are no records of switches: from the scheduler's totals of time spent running
 * and ready. */
#pragma once

#include "collect/tasks.h"

/* A tick of the sampler's brings the total of time spent running. */
void scheduler_totals_see_tick(struct traced_thread *thread, const struct observation *seen);

/* Reads both totals from /proc. Returns the time that the thread has spent ready since the last poll. */
int64_t scheduler_totals_poll(struct traced_thread *thread, int64_t now, bool is_alive);
