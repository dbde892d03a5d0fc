#include "doctor/gpus.h"

#include "common/alloc.h"
#include "common/catalog.h"
#include "common/causes.h"

#include <stdlib.h>

/* Busy counters show only at a start, and those that MIG withholds may show only at a read. */
static bool gpu_try(struct findings *findings, const char *subject, const char *event, const char *benefit)
{
    long long count;
    int set = trial_set_new(), result = PAPI_add_named_event(set, event);
    if (result == PAPI_OK && (result = PAPI_start(set)) == PAPI_OK)
        result = PAPI_stop(set, &count);
    const bool works = findings_add(findings, COUNTING, subject, result == PAPI_OK,
                                    xstrdup(result == PAPI_OK ? benefit : cause_of_last_failure()));
    trial_set_free(set);
    return works;
}

static bool unit_try(struct findings *findings, int device, const char *unit, const char *metric,
                     const char *benefit)
{
    char *const subject = xasprintf("GPU %d %s", device, unit);
    char *const event = xasprintf("cuda:::%s:device=%d", metric, device);
    const bool works = gpu_try(findings, subject, event, benefit);
    free(subject);
    free(event);
    return works;
}

static bool device_exists(int device)
{
    int code;
    char *const event = xasprintf("cuda:::kernel_launches:device=%d", device);
    const bool exists = PAPI_event_name_to_code(event, &code) == PAPI_OK;
    free(event);
    return exists;
}

void gpus_examine(struct findings *findings)
{
    if (device_exists(0))
        gpu_try(findings, "GPU tracing", "cuda:::kernel_launches",
                "kernels and copies, for `tally stat -g gpu`");
    for (int device = 0; device_exists(device); device++)
        if (unit_try(findings, device, "counters", "sm__cycles_elapsed.sum",
                     "cuda::: metrics and PAPI_CUDA_* presets"))
            unit_try(findings, device, "memory", "lts__t_sectors.sum",
                     "the counters of its L2 cache and DRAM");
}
