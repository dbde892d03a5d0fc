/* The perf_event_uncore component: PMUs that serve a whole package, such as memory controllers.
 * An event is counted on each CPU of its PMU's cpumask and summed, unless one CPU is chosen. */
#include "components/perf_event/counters.h"
#include "components/perf_event/names.h"
#include "components/perf_event_uncore/memory.h"
#include "os/failure.h"

#include <stdio.h>

static const struct pmu *first_pmu(void)
{
    for (int i = 0; i < pmu_count(); i++)
        if (pmu_at(i)->system_wide)
            return pmu_at(i);
    return NULL;
}

static int uncore_init(void)
{
    const int status = pmus_ready();
    if (status != PAPI_OK || first_pmu())
        return status;
    return fail(PAPI_ENOCNTR,
                "the kernel lists no system-wide PMU, as in most virtual machines" REMEDY
                "on bare metal, load the driver with `sudo modprobe intel_uncore` or `amd_uncore`");
}

/* A lack of permission shows here rather than in `init`, so that names still resolve, and
 * adding one gives the remedy. */
static void uncore_describe(PAPI_component_info_t *info)
{
    const struct target cpu = {
        .granularity = PAPI_GRN_SYS, .cpu = first_pmu()->cpus[0], .domain = PAPI_DOM_USER};
    info->disabled = perf_target_check(&cpu);
    if (info->disabled)
        snprintf(info->disabled_reason, sizeof info->disabled_reason, "%s", failure_text());
    info->default_domain = info->available_domains = PAPI_DOM_ALL;
    info->default_granularity = PAPI_GRN_SYS_CPU;
    info->available_granularities = PAPI_GRN_SYS | PAPI_GRN_SYS_CPU;
    info->kernel_multiplex = info->cpu = info->cntr_umasks = 1;
    for (int i = 0, named = 0; i < pmu_count() && named < PAPI_PMU_MAX - 1; i++)
        if (pmu_at(i)->system_wide)
            info->pmu_names[named++] = (char *)pmu_at(i)->name;
}

/* Also called when `init` has failed, to say which PMU a name lacks. */
static int uncore_resolve(struct native *native)
{
    native->location = PAPI_LOCATION_UNCORE;
    const int status = memory_resolve(native);
    return status == NAME_UNKNOWN ? sysfs_event_resolve(native, true) : status;
}

static int uncore_list(name_visitor *visit, void *context)
{
    const int status = memory_list(visit, context);
    return status == PAPI_OK ? sysfs_events_list(true, visit, context) : status;
}

const struct component perf_event_uncore_component = {
    .name = "perf_event_uncore",
    .short_name = "peu",
    .description = "Memory controllers, shared caches and other system-wide PMUs",
    .init = uncore_init,
    .shutdown = perf_names_shutdown,
    .describe = uncore_describe,
    .resolve = uncore_resolve,
    .list = uncore_list,
    .list_masks = perf_names_list_masks,
    PERF_COUNTER_OPERATIONS,
};
