/* The perf_event component: events that follow a thread, from the CPU and from the kernel. */
#include "components/perf_event/counters.h"
#include "components/perf_event/encoding.h"
#include "components/perf_event/names.h"
#include "components/perf_event/refusal.h"
#include "components/registry.h"
#include "components/rusage/rusage.h"
#include "os/failure.h"
#include "os/lock.h"

#include <stdio.h>
#include <sys/utsname.h>

enum {
    COUNTERS_MAX = 64,
    /* Without a PMU. Clients take 0 counters to mean that nothing can be counted. */
    SOFTWARE_COUNTERS = 16,
};

static const struct target caller = {.granularity = PAPI_GRN_THR, .domain = PAPI_DOM_USER, .cpu = -1};

/* Adds one event to a scratch set until it is refused, or `limit` times. Returns how often
 * it was taken, or the failure if never. */
static int event_repeat(struct perf_lane lane, const struct target *target, int limit, bool *user_reads)
{
    struct perf_encoding encoding = {.lanes = {lane}, .lane_count = 1, .cpu = -1};
    const struct native native = {
        .name = lane.type == PERF_TYPE_SOFTWARE ? "any event" : "an event of the CPU", .encoding = &encoding};
    counters_t *counters;
    int status = perf_counters_create(target, &counters);
    if (status != PAPI_OK)
        return status;
    int count = 0;
    while (count < limit &&
           (status = perf_counters_add(counters, &(struct counter_request){.native = &native})) > 0)
        if (count++ == 0 && user_reads) {
            perf_counters_map(counters, false);
            *user_reads = perf_counters_read_freely(counters);
        }
    perf_counters_destroy(counters, false);
    return count ? count : status;
}

static void counters_describe(PAPI_component_info_t *info)
{
    bool user_reads = false;
    info->num_cntrs = event_repeat(pmu_instructions(pmu_core_at(0)), &caller, COUNTERS_MAX, &user_reads);
    info->fast_counter_read = user_reads;
    if (info->num_cntrs > 0)
        return;
    info->num_cntrs = SOFTWARE_COUNTERS;
    info->partially_disabled = 1;
    snprintf(info->partially_disabled_reason, sizeof info->partially_disabled_reason, "%s", failure_text());
}

static void perf_describe(PAPI_component_info_t *info)
{
    struct utsname system;
    if (uname(&system) == 0)
        snprintf(info->kernel_version, sizeof info->kernel_version, "%s", system.release);
    info->available_granularities = PAPI_GRN_THR | PAPI_GRN_SYS | PAPI_GRN_SYS_CPU;
    info->hardware_intr = info->kernel_multiplex = info->attach = info->cpu = info->inherit =
        info->cntr_umasks = 1;
    /* The kernel does not need it, but clients resume a stopped child only if this is set. */
    info->attach_must_ptrace = 1;

    const int opened = perf_target_check(&caller);
    if (opened < 0 && kernel_perf_is_refused(false)) {
        info->num_cntrs = SOFTWARE_COUNTERS;
        info->available_granularities = PAPI_GRN_THR;
        info->hardware_intr = info->cpu = 0;
        info->pmu_names[0] = "perf";
        info->partially_disabled = 1;
        snprintf(info->partially_disabled_reason, sizeof info->partially_disabled_reason, "%s",
                 failure_text());
        return;
    }
    if (opened < 0) {
        info->disabled = opened;
        info->num_cntrs = info->num_mpx_cntrs = 0;
        snprintf(info->disabled_reason, sizeof info->disabled_reason, "%s", failure_text());
        return;
    }
    if (perf_kernel_mode_check() != PAPI_OK)
        info->available_domains = PAPI_DOM_USER;
    counters_describe(info);

    int named = 0;
    info->pmu_names[named++] = "perf";
    for (const struct pmu *pmu; named < PAPI_PMU_MAX - 1 && (pmu = pmu_core_at(named - 1));)
        info->pmu_names[named++] = (char *)pmu->name;
}

int perf_kernel_mode_check(void)
{
    struct target target = caller;
    target.domain = PAPI_DOM_ALL;
    return perf_target_check(&target);
}

int perf_target_check(const struct target *target)
{
    const struct perf_lane clock = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK};
    lock_take(LOCK_CATALOG); /* keeps a fork from copying the descriptor */
    const int opened = event_repeat(clock, target, 1, NULL);
    lock_release(LOCK_CATALOG);
    return opened < 0 ? opened : PAPI_OK;
}

static void perf_shutdown(void)
{
    ticker_suspend();
    ticker_resume();
    perf_names_shutdown();
}

const struct component perf_event_component = {
    .name = "perf_event",
    .short_name = "perf",
    .description = "CPU and kernel events, through Linux perf_event",
    .init = pmu_cores_ready,
    .shutdown = perf_shutdown,
    .describe = perf_describe,
    .resolve = perf_names_resolve,
    .list = perf_names_list,
    .list_masks = perf_names_list_masks,
    .fallback = rusage_fallback,
    PERF_COUNTER_OPERATIONS,
    .prepare = perf_counters_prepare,
    .stop_and_read = perf_counters_stop_and_read,
    .linger = perf_counters_linger,
    .reads_freely = perf_counters_read_freely,
    .interrupts = perf_counters_interrupts,
    .sampling_attr = perf_sampling_attr,
};
