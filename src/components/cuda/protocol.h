/* The memory through which `tally stat` counts the GPU work of a command. The tool makes it, the cuda
 * component in the tool writes what to count, and the library that the driver injects into each of the
 * command's processes adds their counts. */
#pragma once

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* It names the file to map. */
#define GPU_SESSION_VARIABLE "TALLY_CUDA_SESSION"

enum {
    GPU_SESSION_VERSION = 1,
    GPU_TERMS_MAX = 256,
    GPU_METRIC_SIZE = 192,
    GPU_UUID_SIZE = 16,
    GPU_FAILURE_SIZE = 1024,
    GPU_ALL = -1,
};

/* What tracing gives. A metric of the counters has ACTIVITY_NONE. */
enum gpu_activity {
    ACTIVITY_NONE,
    ACTIVITY_KERNELS,
    ACTIVITY_KERNEL_TIME,
    ACTIVITY_BYTES,
    ACTIVITY_BYTES_TO_DEVICE,
    ACTIVITY_BYTES_TO_HOST,
    ACTIVITY_COPY_TIME,
    ACTIVITIES
};

/* One quantity that adds up over time. */
struct gpu_term {
    int device; /* GPU_ALL only for an activity */
    enum gpu_activity activity;
    char metric[GPU_METRIC_SIZE]; /* CUPTI's full name, or the activity's */
    bool is_real;                 /* its totals are the bits of a double */
};

struct gpu_session {
    /* From the tool. */
    uint32_t version;
    int32_t tool_pid;
    bool allows_passes;
    int pass; /* the one to count now */

    /* From the component, at each start. */
    int pass_count, channel_count;
    char cupti_path[PATH_MAX];
    struct gpu_channel {
        struct gpu_term term;
        unsigned char uuid[GPU_UUID_SIZE]; /* the command may number the GPUs in another way */
        int pass;
    } channels[GPU_TERMS_MAX];

    /* From the command's processes. */
    _Atomic uint64_t totals[GPU_TERMS_MAX];
    atomic_int processes; /* that have started CUDA */
    atomic_int unsettled; /* that have given a GPU work, and have yet to add their counts */
    atomic_bool used_other_gpu;
    atomic_bool has_failed;
    char failure[GPU_FAILURE_SIZE]; /* the first */
};
