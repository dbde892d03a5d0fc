/* The cuda component: the counters of NVIDIA GPUs, and their kernels and copies, through CUPTI.
 *
 * A set counts its own process. In `tally stat`, a set that is attached to the command hands its events to
 * the injected library instead, and reads what that has added up. */
#include "components/cuda/collection.h"
#include "components/cuda/devices.h"
#include "components/cuda/libraries.h"
#include "components/cuda/mutex.h"
#include "components/cuda/passes.h"
#include "components/cuda/presets.h"
#include "components/cuda/session.h"
#include "os/failure.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct cuda_counters {
    struct gpu_session *session; /* if it counts a command */
    struct gpu_run *run;         /* or while it counts this process */
    /* The set takes its baseline straight after a start. That is zero, with no need to wait for the GPU. */
    bool awaits_baseline;
    uint64_t stopped_totals[GPU_TERMS_MAX];
    struct pass_plan plan;
};

/* Starting the driver takes up to seconds, and leaves CUDA unusable in any child that is forked later. */
static bool cuda_starts_late(void)
{
    return libcuda_load() == PAPI_OK;
}

static int cuda_init(void)
{
    return LOCKED(devices_open());
}

static int counters_probe(void)
{
    const struct chip_identity *chip;
    int result = PAPI_ENOSUPP;
    for (int device = 0; device < devices_count() && result != PAPI_OK; device++)
        result = device_probe(device, NULL, &chip);
    return result;
}

static void cuda_describe(PAPI_component_info_t *info)
{
    info->num_cntrs = info->num_mpx_cntrs = GPU_TERMS_MAX;
    snprintf(info->support_version, sizeof info->support_version, "CUPTI %d", libcupti_release() / 100);
    if ((info->partially_disabled = LOCKED(counters_probe()) != PAPI_OK))
        snprintf(info->partially_disabled_reason, sizeof info->partially_disabled_reason,
                 "only kernels and copies can be counted: %s", failure_text());
}

static int cuda_resolve(struct native *native)
{
    return LOCKED(cuda_events_resolve(native));
}

static int cuda_list(name_visitor *visit, void *context)
{
    return LOCKED(cuda_events_list(visit, context));
}

static int cuda_formula(int preset, const char **formula)
{
    return LOCKED(cuda_events_preset(preset, formula));
}

/* Two processes cannot count on a GPU at once, so their counts add up even where they take in other work. */
static void cuda_facts(const struct native *native, const struct target *target,
                       struct tally_event_facts *facts)
{
    (void)target;
    facts->scope = TALLY_SCOPE_PROCESS;
    if (((const struct cuda_event *)native->encoding)->refusal)
        facts->aggregation = TALLY_AGGREGATION_RATIO;
}

static int target_check(const struct target *target, struct gpu_session **session)
{
    const bool is_here = !target->attached || syscall(SYS_tgkill, getpid(), target->tid, 0) == 0;
    if (target->granularity == PAPI_GRN_THR && is_here && (!target->inherit || target->threads_only))
        return PAPI_OK;
    if (target->granularity == PAPI_GRN_THR && !is_here && (*session = gpu_session_map()) &&
        (*session)->tool_pid == getpid())
        return PAPI_OK;
    gpu_session_unmap(*session);
    return fail(PAPI_ENOSUPP,
                "cuda events count only the process that asks for them, with all its threads" REMEDY
                "count another with `tally stat -- COMMAND`");
}

static int cuda_create(const struct target *target, counters_t **made)
{
    struct gpu_session *session = NULL;
    const int result = target_check(target, &session);
    if (result != PAPI_OK)
        return result;
    struct cuda_counters *const counters = *made = calloc(1, sizeof *counters);
    if (!counters) {
        gpu_session_unmap(session);
        return fail_memory();
    }
    counters->session = session;
    return PAPI_OK;
}

static int cuda_add(counters_t *opaque, const struct counter_request *request)
{
    struct cuda_counters *const counters = opaque;
    const bool allows_passes = counters->session && counters->session->allows_passes;
    const int result = LOCKED(plan_add(&counters->plan, request->native, allows_passes));
    return result == PAPI_OK ? 1 : result;
}

static int counters_start(struct cuda_counters *counters)
{
    const int count = counters->plan.count;
    struct gpu_term *const terms = calloc(count, sizeof *terms);
    if (!terms)
        return fail_memory();
    for (int i = 0; i < count; i++)
        terms[i] = *plan_term(&counters->plan, i);
    if (counters->session)
        plan_publish(&counters->plan, counters->session);
    const int result = counters->session ? PAPI_OK : collection_start(terms, count, &counters->run);
    free(terms);
    counters->awaits_baseline = true;
    return result;
}

static int totals_take(struct cuda_counters *counters, uint64_t *totals, bool stops)
{
    long double values[GPU_TERMS_MAX];
    const int result = (stops ? collection_stop : collection_read)(counters->run, values);
    for (int i = 0; result == PAPI_OK && i < counters->plan.count; i++)
        totals[i] = gpu_total_add(plan_term(&counters->plan, i), 0, values[i]);
    if (stops)
        counters->run = NULL;
    return result;
}

static int counters_read(struct cuda_counters *counters, uint64_t *totals)
{
    if (counters->run && !counters->awaits_baseline)
        return totals_take(counters, totals, false);
    for (int i = 0; i < counters->plan.count; i++)
        totals[i] = counters->awaits_baseline ? 0
                    : counters->session       ? counters->session->totals[i]
                                              : counters->stopped_totals[i];
    counters->awaits_baseline = false;
    return PAPI_OK;
}

static int cuda_start(counters_t *counters)
{
    return LOCKED(counters_start(counters));
}

static int cuda_read(counters_t *counters, uint64_t *totals, struct coverage *coverage)
{
    (void)coverage;
    return LOCKED(counters_read(counters, totals));
}

static int cuda_stop(counters_t *opaque)
{
    struct cuda_counters *const counters = opaque;
    return LOCKED(counters->run ? totals_take(counters, counters->stopped_totals, true) : PAPI_OK);
}

static void cuda_destroy(counters_t *opaque, bool forked)
{
    struct cuda_counters *const counters = opaque;
    if (counters->run && !forked)
        cuda_stop(counters);
    gpu_session_unmap(counters->session);
    free(counters);
}

const struct component cuda_component = {
    .name = "cuda",
    .short_name = "cuda",
    .description = "Counters, kernels and copies of NVIDIA GPUs",
    .starts_late = cuda_starts_late,
    .init = cuda_init,
    .describe = cuda_describe,
    .claims = cuda_events_claim,
    .resolve = cuda_resolve,
    .list = cuda_list,
    .list_masks = cuda_events_list_masks,
    .lists_untried = true,
    .facts = cuda_facts,
    .presets = cuda_presets,
    .preset_count = CUDA_PRESETS,
    .preset_formula = cuda_formula,
    .create = cuda_create,
    .add = cuda_add,
    .start = cuda_start,
    .stop = cuda_stop,
    .read = cuda_read,
    .destroy = cuda_destroy,
    .unsafe_in_handlers = true,
    .refuses_accum_of_ratios = true,
};
