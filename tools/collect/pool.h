/* Sharing machine-wide events, such as energy, among the samples.
 *
 * If each recorder read them itself, each would be charged the whole. So those that write to one folder
 * from one host share a pool of counts: one at a time adds to it, and the samples of all take from it. */
#pragma once

#include "collect/plan.h"

struct pool;

/* Joins the pool for these events. `*pool` is NULL if no event needs one, which the other calls accept.
 * False after a message. */
bool pool_join(struct pool **pool, const char *folder, const struct event_plan *plan);

/* Adds what has been counted, if it is our turn. Returns the launch_clock time for the next call. */
long long pool_feed(struct pool *pool);

/* Fills in one sample's share of each machine-wide event. */
void pool_take(struct pool *pool, double values[PLAN_EVENTS_MAX]);

/* The last to leave has what no sample took added to `unclaimed`. Returns why counts are missing, to free, or
 * NULL. */
char *pool_leave(struct pool *pool, double unclaimed[PLAN_EVENTS_MAX]);
