/* The call-path sampler that `tally record` preloads: its life in one process. */
#pragma once

#include "formats/recording.h"

#include <stdbool.h>

struct sampler {
    const char *variable; /* RECORDING_VARIABLE=folder, or NULL outside a recording */
    const char *folder;
    const char *library; /* this one's path */
    struct recording_settings settings;
    int codes[RECORDING_EVENTS_MAX]; /* of the events that threads count */
    struct machine_pool *pool;
};

/* Constant once sampler_start has returned. */
extern struct sampler sampler;

/* Sets up on the first call, which another library's constructor may make before ours runs.
 * Returns sampler_in_own_process(). */
bool sampler_start(void);

/* Whether this process is being sampled. False in a child of vfork or clone, which has its
 * parent's journal but none of its own. */
bool sampler_in_own_process(void);
