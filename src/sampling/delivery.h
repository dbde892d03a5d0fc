/* The signal handler. It pauses every set that samples its thread, runs a round of calls for each,
 * and resumes them, so that no handler's work is counted by any of them or causes another call. */
#pragma once

#include "sets/eventset.h"

/* Installs the handler for the published signal. */
int delivery_install(void);

/* The rest concern the calling thread. */

/* Has signals look at this set. */
int delivery_watch(int handle);
/* For a set that is about to stop: makes the calls that are overdue. */
void delivery_settle(const struct eventset *set);
/* Once no set samples the thread, discards the signals that it has blocked. */
void delivery_flush(void);

/* False once the signal handler has returned, or one of the program's handlers has jumped out of it. */
bool delivery_is_under_way(void);
