/* Feeding machine-wide events, such as energy, to the samplers.
 *
 * If each thread read them itself, each would be charged the whole. So the `tally record`s that
 * write to one folder from one host share a machine_pool, and one at a time reads for them all. */
#pragma once

#include "formats/recording.h"

#include <stdbool.h>

struct pool;

/* Joins the pool for these events, and names it in `settings`. `*pool` is NULL if no event
 * needs one. False after a message. */
bool pool_join(struct pool **pool, const char *folder, struct recording_settings *settings);

/* Adds what has been counted, if it is our turn. Returns the launch_clock time for the next call. */
long long pool_feed(struct pool *pool);

/* The last to leave gets, in `unclaimed`, what no sample took. Returns why counts are missing, to
 * free, or NULL. */
char *pool_leave(struct pool *pool, double unclaimed[RECORDING_EVENTS_MAX]);
