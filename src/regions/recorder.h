/* One thread's regions: those that are open, their counters, and the journal of them all.
 * The functions return PAPI_OK or a code from fail(). */
#pragma once

#include "regions/counters.h"
#include "regions/journal.h"
#include "regions/totals.h"

struct region_recorder {
    struct region_counters counters;
    struct region_journal journal;
    struct hash_index index;
    union cell *reading, *figures;

    /* The open regions' frames, of differing sizes, with the innermost at `top`. */
    char *stack;
    size_t stack_used, stack_capacity, top;
    size_t discounted; /* frames below this were open at a pause, and have had counters_discount */

    int64_t lost;     /* regions that ended and could not be kept */
    int64_t retry_at; /* the disk is tried again once that many are */

    struct region_recorder *next; /* in the report */
};

int recorder_create(struct region_recorder *recorder);
/* Releases all but the journal's records. */
void recorder_retire(struct region_recorder *recorder);
/* In a forked child: drops the parent's records. Its open regions may still be ended. */
int recorder_disown(struct region_recorder *recorder);

/* `recorder_begin` starts the counters if they are not running. */
int recorder_begin(struct region_recorder *recorder, const char *name);
int recorder_read(struct region_recorder *recorder, const char *name);
int recorder_end(struct region_recorder *recorder, const char *name);
