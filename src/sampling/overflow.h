/* Calls a handler, or fills a histogram, each time an event passes a threshold.
 *
 * This module sets thresholds. trigger.h says where overflows come from, signals.h how they reach the
 * thread, delivery.h what happens then, and exclusion.h how handlers stay out of the counts. */
#pragma once

#include "sets/eventset.h"

struct overflow_request {
    int code, threshold;
    bool by_timer, by_interrupt; /* insist on one */
    PAPI_overflow_handler_t handler;
    struct histogram *histogram; /* in place of a handler; it now belongs to the set */
};

/* The set is locked and stopped. Threshold 0 disarms. */
int overflow_set(struct eventset *set, const struct overflow_request *request);

/* The caller has entered the set. */
int overflow_state(const struct eventset *set);
int overflow_losses(const struct eventset *set, long long *lost, long long *throttled);
