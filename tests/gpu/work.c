#include "work.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

/* KERNELS is the path of kernels.ptx. */
__asm__(".section .rodata\n"
        "kernels_text: .incbin \"" KERNELS "\"\n"
        ".byte 0\n"
        ".text");
extern const char kernels_text[] __attribute__((visibility("hidden")));

static char host_buffer[COPY_MAX];

static void *driver_function(const char *name)
{
    void *const library = dlopen("libcuda.so.1", RTLD_NOW), *const function =
                                                                library ? dlsym(library, name) : NULL;
    if (!function) {
        fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return function;
}

static void result_check(const char *name, int result)
{
    if (result) {
        fprintf(stderr, "%s gave CUDA error %d\n", name, result);
        exit(EXIT_FAILURE);
    }
}

/* `types` are the parameters' in parentheses. */
#define CALL(name, types, ...) result_check(#name, ((int(*) types)driver_function(#name))(__VA_ARGS__))

static struct gpu device_open(int ordinal)
{
    struct gpu gpu = {0};
    CALL(cuInit, (unsigned), 0);
    CALL(cuDeviceGet, (int *, int), &gpu.device, ordinal);
    return gpu;
}

static struct gpu kernels_load(struct gpu gpu)
{
    void *module;
    gpu_use(&gpu);
    CALL(cuModuleLoadData, (void **, const void *), &module, kernels_text);
    CALL(cuModuleGetFunction, (void **, void *, const char *), &gpu.fma32, module, "fma32");
    CALL(cuModuleGetFunction, (void **, void *, const char *), &gpu.fma64, module, "fma64");
    CALL(cuMemAlloc_v2, (unsigned long long *, size_t), &gpu.buffer, COPY_MAX);
    return gpu;
}

struct gpu gpu_primary(int ordinal)
{
    struct gpu gpu = device_open(ordinal);
    CALL(cuDevicePrimaryCtxRetain, (void **, int), &gpu.context, gpu.device);
    return kernels_load(gpu);
}

struct gpu gpu_create(int ordinal)
{
    struct gpu gpu = device_open(ordinal);
    CALL(cuCtxCreate_v2, (void **, unsigned, int), &gpu.context, 0, gpu.device);
    return kernels_load(gpu);
}

void gpu_use(const struct gpu *gpu)
{
    CALL(cuCtxSetCurrent, (void *), gpu->context);
}

static void launch(const struct gpu *gpu, void *kernel, unsigned blocks)
{
    void *arguments[] = {(void *)&gpu->buffer};
    CALL(cuLaunchKernel,
         (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **,
          void **),
         kernel, blocks, 1, 1, BLOCK_THREADS, 1, 1, 0, NULL, arguments, NULL);
}

void gpu_fma32(const struct gpu *gpu, unsigned blocks)
{
    launch(gpu, gpu->fma32, blocks);
}

void gpu_fma64(const struct gpu *gpu, unsigned blocks)
{
    launch(gpu, gpu->fma64, blocks);
}

void gpu_copy_in(const struct gpu *gpu, size_t bytes)
{
    CALL(cuMemcpyHtoD_v2, (unsigned long long, const void *, size_t), gpu->buffer, host_buffer, bytes);
}

void gpu_copy_out(const struct gpu *gpu, size_t bytes)
{
    CALL(cuMemcpyDtoH_v2, (void *, unsigned long long, size_t), host_buffer, gpu->buffer, bytes);
}

void gpu_reset(const struct gpu *gpu)
{
    CALL(cuDevicePrimaryCtxReset_v2, (int), gpu->device);
}

void gpu_destroy(const struct gpu *gpu)
{
    CALL(cuCtxDestroy_v2, (void *), gpu->context);
}

/* The handle of the calling thread's own default stream. */
#define STREAM_PER_THREAD ((void *)2)

void gpu_capture_begin(void)
{
    CALL(cuStreamBeginCapture_v2, (void *, int), STREAM_PER_THREAD, 0);
}

void gpu_capture_end(void)
{
    void *graph;
    CALL(cuStreamEndCapture, (void *, void **), STREAM_PER_THREAD, &graph);
}
