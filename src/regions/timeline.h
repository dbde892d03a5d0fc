/* Tells `tally record`, if that is an ancestor, which regions a thread is in (timeline_layout.h). */
#pragma once

#include "os/hash.h"
#include "regions/timeline_layout.h"

struct timeline_writer {
    struct timeline_lane *lane; /* NULL unless the thread is being recorded */
    struct hash_index index;
    uint16_t path, path_count;
    uint32_t unlisted; /* the innermost open regions, for which there were no more paths */
    uint64_t step_count;
};

/* Takes a lane for the calling thread, if there is a recorder. One thread at a time may call it. */
void timeline_start(struct timeline_writer *writer, bool whole_process);
void timeline_stop(struct timeline_writer *writer);

/* These need a lane. */
void timeline_enter(struct timeline_writer *writer, const char *name);
void timeline_leave(struct timeline_writer *writer);
