/* A sampled set's timer, which runs on its thread's CPU time and raises the published signal.
 *
 * It ticks quickly while it is the only way to learn of an overflow. Otherwise it is a watchdog: its
 * slow ticks find out that the program has taken over or blocked the counters' signal, or has jumped
 * out of a handler. */
#pragma once

#include "sampling/trigger.h"

/* Makes the timer, unless the set has one for the present signal. Returns 0 or an errno value. */
int timer_open(const struct eventset *set);
void timer_close(struct sampling *sampling, bool forked);

bool timer_polls(const struct sampling *sampling);
/* Sets it going. One that polls needs this again after each tick. */
void timer_wind(const struct sampling *sampling);
void timer_halt(const struct sampling *sampling);
