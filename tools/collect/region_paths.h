/* Puts the regions that a thread was in at the root of its call paths. The library tells of them through
 * shared memory (src/regions/timeline_layout.h). */
#pragma once

#include "model/model.h"

struct region_paths;

/* To be called before the command runs. NULL if there is no shared memory; the rest accept that. */
struct region_paths *region_paths_open(struct model *model);
void region_paths_close(struct region_paths *paths);

/* The context of the thread's innermost region at that time, or NONE. */
uint32_t region_paths_find(struct region_paths *paths, int32_t pid, int32_t tid, int64_t time);

/* For a thread that has exited, or become another program, at that time. */
void region_paths_forget(struct region_paths *paths, int32_t tid, int64_t time);
