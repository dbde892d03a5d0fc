/* One thing that the recorder learnt about a thread, from the kernel or from the sampler. */
#pragma once

#include "collect/plan.h"
#include "symbols/registers.h"

#include <stdbool.h>
#include <stddef.h>

/* The top of a thread's stack, and its registers, as they were at one instant. */
struct stack_copy {
    struct registers registers; /* none are known if the thread has no user mode any more */
    const uint8_t *bytes;       /* from the stack pointer up */
    size_t size;
    const uint64_t *kernel_frames; /* the innermost first */
    size_t kernel_depth;
};

struct mapped_file {
    uint64_t start, size, offset, inode;
    const char *path;
};

enum observation_kind {
    OBSERVED_SAMPLE,
    OBSERVED_TICK, /* a sample that the sampler took */
    OBSERVED_SWITCH_IN,
    OBSERVED_PREEMPTION,
    OBSERVED_BLOCK,
    OBSERVED_FORK,
    OBSERVED_EXEC,
    OBSERVED_RENAME,
    OBSERVED_EXIT,
    OBSERVED_MAPPING,
    OBSERVED_LOST_SAMPLES,
    OBSERVED_LOST_HISTORY, /* of switches, mappings and the like */
    OBSERVED_THROTTLE,
};

/* What it points to lasts until the next one is fetched. */
struct observation {
    enum observation_kind kind;
    int64_t time; /* on the monotonic clock */
    int32_t pid, tid;
    int cpu;

    struct stack_copy stack; /* of a sample or a tick */
    uint32_t event;          /* of a sample */
    bool in_kernel;          /* likewise */
    enum clock_pace pace;    /* likewise: which clock it is from */
    bool is_ring_full;       /* likewise: later samples are being lost */
    struct {
        int64_t user, system; /* since the thread's last tick */
        int64_t total;        /* the thread's CPU time */
        int64_t program;      /* changes at an exec */
        int64_t unloads;      /* changes when a library is closed */
    } tick;
    int32_t parent_tid; /* of a fork */
    const char *name;   /* of an exec, a rename or a tick */
    struct mapped_file mapping;
    uint64_t lost;
};
