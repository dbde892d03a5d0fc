/* One thread's regions: those that are open, their counters, and its stream in the process's journal.
 * The functions return PAPI_OK or a code from fail(). */
#pragma once

#include "regions/counters.h"
#include "regions/others.h"
#include "regions/timeline.h"
#include "regions/writer.h"

struct region_recorder {
    struct region_counters counters;
    struct region_writer writer;
    union cell *reading, *figures;

    /* The open regions' frames, of differing sizes, with the innermost at `top`. */
    char *stack;
    size_t stack_used, stack_capacity, top;
    size_t discounted; /* frames below this were open at a pause, and have had counters_discount */
    size_t resting;    /* frames below this have records in blocks that the writer has left */

    struct others_watch others;
    struct timeline_writer timeline;
};

int recorder_create(struct region_recorder *recorder);
/* Releases all that it holds. Its open regions stay so in the journal. */
void recorder_retire(struct region_recorder *recorder);
/* In a forked child: forgets the parent's journal. The open regions may still be ended. */
void recorder_disown(struct region_recorder *recorder);

/* `recorder_begin` starts the counters if they are not running. */
int recorder_begin(struct region_recorder *recorder, const char *name);
int recorder_read(struct region_recorder *recorder, const char *name);
int recorder_end(struct region_recorder *recorder, const char *name);
