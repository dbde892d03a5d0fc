/* A CUDA program with regions: an outer one around three calls of an inner one, one in another thread, and
 * one at exit. */
#include "work.h"

#include <papi.h>
#include <pthread.h>
#include <stdlib.h>

static struct gpu gpu;

/* By now CUPTI has destroyed its tables. */
static void last_region(void)
{
    PAPI_hl_region_begin("last");
    PAPI_hl_region_end("last");
}

static void *helper_run(void *unused)
{
    gpu_use(&gpu);
    PAPI_hl_region_begin("helper");
    gpu_fma32(&gpu, 20);
    PAPI_hl_region_end("helper");
    return unused;
}

int main(void)
{
    atexit(last_region);
    PAPI_hl_region_begin("outer");
    gpu = gpu_primary(0);
    gpu_fma32(&gpu, 100);
    for (unsigned blocks = 1; blocks <= 3; blocks++) {
        PAPI_hl_region_begin("inner");
        gpu_fma32(&gpu, blocks);
        PAPI_hl_region_end("inner");
    }
    PAPI_hl_region_end("outer");
    pthread_t thread;
    return pthread_create(&thread, NULL, helper_run, NULL) || pthread_join(thread, NULL);
}
