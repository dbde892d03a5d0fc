/* Watches the calls that give a GPU work, through CUPTI's callbacks, and can hold them back.
 *
 * Nothing is counted between the end of one range and the start of the next, so other threads must not launch
 * then. Watching also shows which contexts have work, and when one is about to be destroyed. A process has
 * only one subscriber to the callbacks, so another tool may rule all of this out. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct launch_observer {
    /* Before each launch or copy, on many threads at once. False if `prepare` must come first. */
    bool (*admit)(void *context);
    /* These two run with launches held. After the first, `admit` must agree. */
    void (*prepare)(void *context);
    void (*before_destroy)(void);
    /* A context has been made. Optional. */
    void (*after_create)(void);
};

/* Returns PAPI_OK or a code from fail(). Launches must not be held during either. */
int launches_watch(const struct launch_observer *wanted);
void launches_unwatch(void);
bool launches_are_watched(void);

/* Waits for the calls under way, and keeps out new ones until the release. This is also the lock on all that
 * the observer uses. */
void launches_hold(void);
/* Keeps out only those who would hold them. */
void launches_share(void);
void launches_release(void);

/* Whether the calling thread is inside a launch, as it may be in a signal handler. */
bool launches_include_caller(void);
/* Whether a stream is being captured into a graph. To wait for the GPU would then spoil the capture. */
bool launches_are_captured(void);
/* How many launches have tired of waiting and gone ahead, perhaps uncounted. */
uint64_t launches_escaped(void);
