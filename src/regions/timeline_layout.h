/* The shared memory in which programs tell `tally record` which regions each thread was in, and when.
 *
 * The recorder makes it, as a System V segment. A program finds it by its size among the mappings of an
 * ancestor, so it needs nothing in the environment. Pages that no thread uses cost nothing. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define TIMELINE_MAGIC UINT64_C(0x314e4c54594c4154) /* "TALYTLN1" */

enum {
    TIMELINE_LANES = 1024,
    TIMELINE_STEPS = 1 << 16,
    TIMELINE_PATHS = 1 << 11,
    TIMELINE_PATH_BITS = 16,
};

/* A region under its parent. Path 0 is outside all regions, and a parent has a lower number. */
struct timeline_path {
    uint16_t parent;
    char name[126]; /* cut short if need be */
};

/* One thread's latest steps. Each is the time on the monotonic clock, shifted up by TIMELINE_PATH_BITS, plus
 * the path that the thread was in from then on. */
struct timeline_lane {
    _Atomic uint64_t step_count;
    _Atomic uint64_t steps[TIMELINE_STEPS];
    struct timeline_path paths[TIMELINE_PATHS];
};

struct timeline_owner {
    atomic_int tid;          /* 0 while the lane is free. The thread takes it, and the recorder frees it */
    int32_t whole_process;   /* the process, if the thread's regions count all of it */
    _Atomic int64_t started; /* 0 until the lane is ready */
};

struct region_timeline {
    uint64_t magic;
    atomic_uint lane_count; /* that have ever been taken */
    atomic_uint refusals;   /* threads that found no lane, or had too many paths */
    struct timeline_owner owners[TIMELINE_LANES];
    struct timeline_lane lanes[TIMELINE_LANES];
};
