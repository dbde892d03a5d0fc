#include "collect/region_paths.h"

#include "common/alloc.h"
#include "regions/timeline_layout.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/shm.h>

#define NAME_UNKNOWN_REGION "[unknown region]"

/* In nanoseconds: how far the recorder can be behind the program. */
#define LAG_MAX 600000000000

enum { OVERWRITTEN = -1 };

struct region_paths {
    struct model *model;
    struct region_timeline *timeline;
    uint32_t *contexts[TIMELINE_LANES]; /* for each path of a lane, 1 more than its context */
};

struct region_paths *region_paths_open(struct model *model)
{
    const int id = shmget(IPC_PRIVATE, sizeof(struct region_timeline), SHM_NORESERVE | 0600);
    if (id < 0)
        return NULL;
    struct region_timeline *const timeline = shmat(id, NULL, 0);
    /* Linux lets others attach it all the same, and frees it when the last has gone. */
    shmctl(id, IPC_RMID, NULL);
    if ((intptr_t)timeline == -1)
        return NULL;
    timeline->magic = TIMELINE_MAGIC;
    struct region_paths *const paths = xcalloc(1, sizeof *paths);
    paths->model = model;
    paths->timeline = timeline;
    return paths;
}

void region_paths_close(struct region_paths *paths)
{
    if (!paths)
        return;
    for (size_t i = 0; i < TIMELINE_LANES; i++)
        free(paths->contexts[i]);
    shmdt(paths->timeline);
    free(paths);
}

static uint32_t lane_count(const struct region_paths *paths)
{
    const uint32_t count = paths ? paths->timeline->lane_count : 0;
    return MIN(count, TIMELINE_LANES);
}

/* The thread's own, or else one whose regions count its whole process. */
static uint32_t lane_find(const struct region_paths *paths, int32_t pid, int32_t tid, int64_t time)
{
    uint32_t own = NONE, shared = NONE;
    int64_t latest = 0;
    for (uint32_t i = 0, count = lane_count(paths); i < count; i++) {
        const struct timeline_owner *const owner = &paths->timeline->owners[i];
        const int64_t started = owner->started;
        if (!started || started > time)
            continue;
        if (owner->tid == tid && started > latest)
            own = i, latest = started;
        else if (owner->whole_process == pid && shared == NONE)
            shared = i;
    }
    return own != NONE ? own : shared;
}

/* The path of the last step up to `time`. The thread may be adding more meanwhile. */
static int path_at(const struct timeline_lane *lane, int64_t time)
{
    const uint64_t limit = (uint64_t)time << TIMELINE_PATH_BITS | ((1 << TIMELINE_PATH_BITS) - 1);
    uint64_t later = lane->step_count, low = later > TIMELINE_STEPS ? later - TIMELINE_STEPS : 0;
    /* A step that has just been overwritten looks later than it was, which leads to a still older one. */
    while (low < later) {
        const uint64_t middle = low + (later - low) / 2;
        /* Times wrap around every 78 hours, so a step is later only if it is a little later. */
        if (lane->steps[middle % TIMELINE_STEPS] - limit - 1 < (uint64_t)LAG_MAX << TIMELINE_PATH_BITS)
            later = middle;
        else
            low = middle + 1;
    }
    if (later == 0)
        return 0;
    const uint64_t step = lane->steps[(later - 1) % TIMELINE_STEPS];
    return lane->step_count - (later - 1) >= TIMELINE_STEPS ? OVERWRITTEN : (int)(step % TIMELINE_PATHS);
}

static uint32_t path_context(struct region_paths *paths, uint32_t lane, uint32_t number)
{
    uint32_t *const known = &paths->contexts[lane][number];
    if (number == 0 || *known)
        return *known - 1;
    const struct timeline_path path = paths->timeline->lanes[lane].paths[number];
    char name[sizeof path.name + 16];
    snprintf(name, sizeof name, "[region %.*s]", (int)sizeof path.name, path.name);
    const uint32_t parent = path.parent < number ? path_context(paths, lane, path.parent) : NONE;
    *known = model_named_context(paths->model, parent, name) + 1;
    return *known - 1;
}

uint32_t region_paths_find(struct region_paths *paths, int32_t pid, int32_t tid, int64_t time)
{
    const uint32_t lane = lane_find(paths, pid, tid, time);
    if (lane == NONE)
        return NONE;
    if (paths->timeline->refusals)
        model_note(paths->model,
                   "Call paths show up to %d paths of regions in each of %d threads, and there were more.",
                   TIMELINE_PATHS - 1, TIMELINE_LANES);
    const int path = path_at(&paths->timeline->lanes[lane], time);
    if (path == OVERWRITTEN)
        return model_named_context(paths->model, NONE, NAME_UNKNOWN_REGION);
    if (!paths->contexts[lane])
        paths->contexts[lane] = xcalloc(TIMELINE_PATHS, sizeof(uint32_t));
    return path_context(paths, lane, (uint32_t)path);
}

void region_paths_forget(struct region_paths *paths, int32_t tid, int64_t time)
{
    for (uint32_t i = 0, count = lane_count(paths); i < count; i++) {
        struct timeline_owner *const owner = &paths->timeline->owners[i];
        const int64_t started = owner->started;
        if (owner->tid == tid && started && started <= time) {
            free(paths->contexts[i]);
            paths->contexts[i] = NULL;
            owner->started = 0;
            owner->tid = 0;
        }
    }
}
