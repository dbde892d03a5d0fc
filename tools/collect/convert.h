/* The end of a recording: from the samplers' journals to one pprof file for each process. */
#pragma once

#include "formats/recording.h"

#include <stdbool.h>
#include <stddef.h>

/* What `tally record` itself has to add. The first two go in the first process's profile. */
struct remainder {
    double unclaimed[RECORDING_EVENTS_MAX];
    char *problem;
    char *formulas[RECORDING_EVENTS_MAX]; /* the journals have no room for these */
    int ranks;                            /* in the job, or 0 */
};

struct conversion {
    size_t processes;
    double samples;
    bool failed;
};

/* Writes the profiles into `folder` and removes `recording`, but for any journal that could not
 * be written out. Says what went wrong on the way. */
struct conversion journals_convert(const char *recording, const char *folder,
                                   const struct remainder *remainder);
