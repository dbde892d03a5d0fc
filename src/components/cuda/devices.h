/* The GPUs that this process sees, in CUDA's order, and whether each one's counters can be used. They last as
 * long as the process. Results are PAPI_OK or a code from fail(). */
#pragma once

#include "components/cuda/config.h"
#include "components/cuda/protocol.h"

enum { CUDA_DEVICES_MAX = 64 };

/* Starts the driver and opens CUPTI, in that order. */
int devices_open(void);
/* Only lists them, for a caller that has done the rest. */
int devices_list(void);
int devices_count(void);
const unsigned char *device_uuid(int device);

/* Starts CUPTI's profiler, once. Unlike tracing, it may need privilege. */
int devices_start_profiler(void);
/* The chip of a GPU that can be profiled. It makes no context. */
int device_chip(int index, const struct chip_identity **chip);
/* The same, once it has asked which counters this user may have. The first time, that needs `context`, and
 * if that is NULL it holds one for a moment. Counters that are only busy are no failure. */
int device_probe(int index, void *context, const struct chip_identity **chip);

/* A context, and proof that it is still the same one: CUDA uses the address again after a reset. */
struct gpu_context {
    void *handle;
    unsigned long long id;
    int device;
};

int context_describe(void *handle, struct gpu_context *context);
/* The calling thread's context if it is on `device`, and else the primary one. Then `*is_retained` is set,
 * and the caller must call context_release. */
int context_choose(int device, struct gpu_context *context, bool *is_retained);
void context_release(int device);
/* Makes it current until context_leave. Fails if it has been destroyed. */
int context_enter(const struct gpu_context *context);
void context_leave(void);
/* Waits for all the work that it has been given. */
int context_wait(const struct gpu_context *context);
