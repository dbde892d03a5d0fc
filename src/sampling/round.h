/* One round of calls: collects a set's overflows, and passes them to its handlers and histograms.
 *
 * Handlers run while we are outside the set, so they may stop it, destroy it or never return. */
#pragma once

#include "sampling/trigger.h"
#include "sets/gate.h"

struct round {
    ucontext_t *context;
    bool ticks;   /* the timer brought it, or a component whose count has moved */
    bool prompt;  /* a counter's signal brought it */
    bool dropped; /* the overflows can be neither delivered nor postponed */
    int64_t begin;
    volatile bool *in_handler; /* is set while one of the program's handlers runs */
};

/* Enters the set if it is sampling the calling thread. */
bool sampled_enter(int handle, struct pass *pass);

/* The set is paused. */
void round_run(const struct round *round, int handle);
