/* Known work for a GPU, through the driver's own library, so that no CUDA toolkit is needed to build it. Any
 * failure ends the program with a message. */
#pragma once

#include <stddef.h>

enum { FMAS_PER_THREAD = 16, BLOCK_THREADS = 256, FMAS_PER_BLOCK = FMAS_PER_THREAD * BLOCK_THREADS };
enum { COPY_MAX = 1 << 20 };

struct gpu {
    int device;
    void *context, *fma32, *fma64;
    unsigned long long buffer;
};

/* These make the context current on the calling thread. The second makes a new one, and not the primary one.
 */
struct gpu gpu_primary(int ordinal);
struct gpu gpu_create(int ordinal);
void gpu_use(const struct gpu *gpu);

/* They return before the kernel has finished. */
void gpu_fma32(const struct gpu *gpu, unsigned blocks);
void gpu_fma64(const struct gpu *gpu, unsigned blocks);
void gpu_copy_in(const struct gpu *gpu, size_t bytes);
void gpu_copy_out(const struct gpu *gpu, size_t bytes);

/* As cudaDeviceReset and cuCtxDestroy. */
void gpu_reset(const struct gpu *gpu);
void gpu_destroy(const struct gpu *gpu);

/* Captures the default stream's work into a graph, in place of running it. */
void gpu_capture_begin(void);
void gpu_capture_end(void);
