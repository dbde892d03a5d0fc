#include "components/perf_event/pmu.h"
#include "components/perf_event/refusal.h"
#include "components/powercap/zones.h"
#include "components/rapl/energy.h"
#include "os/failure.h"
#include "os/file.h"
#include "os/kernel.h"
#include "os/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The kernel's count, in 2^-32 J, itself wraps after four months at 400 W. Dropping two bits,
 * which are less than a nanojoule, leaves room to count its laps. */
enum { DROPPED_BITS = 2, SCALE_SHIFT = 32 };

static const struct pmu_event {
    char pmu[12], name[16];
    enum energy_domain domain;
    bool per_core;
} pmu_events[] = {
    {"power", "energy-pkg", ENERGY_PACKAGE, false},   {"power", "energy-ram", ENERGY_DRAM, false},
    {"power", "energy-cores", ENERGY_CORES, false},   {"power", "energy-gpu", ENERGY_GPU, false},
    {"power", "energy-psys", ENERGY_PLATFORM, false}, {"power_core", "energy-core", ENERGY_CORES, true},
};

static int perf_open(const struct meter_source *source)
{
    /* This PMU takes no exclude bits and no task. */
    const struct perf_event_attr attr = {
        .size = sizeof attr, .type = source->perf.type, .config = source->perf.config};
    const int fd = kernel_perf_open(&attr, -1, source->perf.cpu, -1);
    return fd >= 0 ? fd : refusal_explain(-fd, source->place, &attr, -1, source->perf.cpu);
}

static int perf_read(const struct meter_source *source, int fd, uint64_t *number)
{
    const ssize_t length = kernel_perf_read(fd, number, sizeof *number);
    if (length < 0)
        return fail_system((int)-length, "cannot read %s", source->place);
    if (length != sizeof *number)
        return fail(PAPI_ECLOST, "the kernel has stopped counting %s", source->place);
    *number >>= DROPPED_BITS;
    return PAPI_OK;
}

static const struct meter_source_type source_perf = {
    .open = perf_open, .close = kernel_perf_close, .read = perf_read};

/* 0 if it is not a number. */
static double scale_parse(const char *text)
{
    struct decimal scale;
    const char *const end = text_to_decimal(text, &scale);
    return end && !*end ? decimal_value(&scale) : 0;
}

/* All of the source but its CPU. NAME_UNKNOWN if the PMU lacks the event. */
static int source_from_sysfs(struct meter_source *source, const struct pmu *pmu, const char *name)
{
    char terms[64], scale[64], *end = terms;
    ssize_t length = file_read(terms, sizeof terms, PMU_FOLDER "/%s/events/%s", pmu->name, name);
    if (length == -ENOENT)
        return NAME_UNKNOWN;
    if (length >= 0)
        length = file_read(scale, sizeof scale, PMU_FOLDER "/%s/events/%s.scale", pmu->name, name);
    if (length < 0)
        return fail_system((int)-length, "cannot read %s/%s in " PMU_FOLDER, pmu->name, name);

    const uint64_t config = strncmp(terms, "event=", 6) == 0 ? strtoull(terms + 6, &end, 0) : 0;
    const double multiplier =
        scale_parse(scale) * 1e9 * (double)(UINT64_C(1) << (DROPPED_BITS + SCALE_SHIFT));
    if (!config || *end || !(multiplier >= 1 && multiplier < 0x1p64))
        return fail(PAPI_ENOEVNT, "%s/%s in " PMU_FOLDER " has no event number or no scale", pmu->name, name);
    *source = (struct meter_source){
        .type = &source_perf,
        .perf = {.type = pmu->type, .config = config},
        .cleared_by_suspend = true,
        .wrap.range = UINT64_C(1) << (64 - DROPPED_BITS),
        .multiplier = (uint64_t)(multiplier + 0.5),
        .shift = SCALE_SHIFT,
    };
    snprintf(source->place, sizeof source->place, "%s/%s/", pmu->name, name);
    return PAPI_OK;
}

/* Finds the package of each of the PMU's CPUs. Their ids may have gaps, where clients stop looking. */
static int packages_number(const struct pmu *pmu, int *packages)
{
    long long *const ids = calloc(pmu->cpu_count, sizeof *ids);
    if (!ids)
        return fail_memory();
    for (int i = 0; i < pmu->cpu_count; i++) {
        const int error = file_read_number(
            &ids[i], "/sys/devices/system/cpu/cpu%d/topology/physical_package_id", pmu->cpus[i]);
        if (error) {
            free(ids);
            return fail_system(-error, "cannot tell from /sys which package CPU %d is in", pmu->cpus[i]);
        }
        packages[i] = -1;
    }
    for (int package = 0;; package++) {
        int lowest = -1;
        for (int i = 0; i < pmu->cpu_count; i++)
            if (packages[i] < 0 && (lowest < 0 || ids[i] < ids[lowest]))
                lowest = i;
        if (lowest < 0)
            break;
        for (int i = 0; i < pmu->cpu_count; i++)
            if (ids[i] == ids[lowest])
                packages[i] = package;
    }
    free(ids);
    return PAPI_OK;
}

static int event_append(struct energy_counters *list, const struct pmu_event *event, bool amd)
{
    const struct pmu *const pmu = pmu_find(event->pmu);
    if (!pmu || !pmu->cpu_count || energy_has(list, event->domain, 0))
        return PAPI_OK;
    struct energy_counter counter = {.domain = event->domain};
    int result = source_from_sysfs(&counter.source, pmu, event->name);
    if (result != PAPI_OK)
        return result == NAME_UNKNOWN ? PAPI_OK : result;
    int *const packages = calloc(pmu->cpu_count, sizeof *packages);
    result = packages ? packages_number(pmu, packages) : fail_memory();

    /* Some kernels list one CPU per die even where the dies share a counter. */
    const bool platform = event->domain == ENERGY_PLATFORM;
    const bool only_one = platform || (amd && !event->per_core);
    for (int i = 0; i < pmu->cpu_count && result == PAPI_OK; i++) {
        counter.package = platform ? 0 : packages[i];
        counter.source.perf.cpu = pmu->cpus[i];
        if (!only_one || !energy_has(list, counter.domain, counter.package))
            result = energy_append(list, &counter);
    }
    free(packages);
    return result;
}

/* From Sapphire Rapids on, the PMU lists a platform counter even where none is wired up. Powercap
 * looks first, so where it has zones it knows. */
static bool platform_is_unwired(void)
{
    struct zones zones;
    bool unwired = zones_find(&zones) == PAPI_OK;
    for (int i = 0; i < zones.count; i++)
        unwired &= !zone_is_platform(&zones.zones[i]);
    free(zones.zones);
    return unwired;
}

int energy_from_pmu(struct energy_counters *list, bool amd)
{
    for (size_t i = 0; i < sizeof pmu_events / sizeof *pmu_events; i++) {
        if (pmu_events[i].domain == ENERGY_PLATFORM && list->count && platform_is_unwired())
            continue;
        const int result = event_append(list, &pmu_events[i], amd);
        if (result != PAPI_OK)
            return result;
    }
    if (!list->count)
        return fail(PAPI_ENOSUPP, "the kernel has no `power` PMU");
    if (!energy_has(list, ENERGY_PACKAGE, 0))
        return fail_as(
            STUCK_COUNTER, PAPI_ENOSUPP,
            "the `power` PMU has no package counter, as in a virtual machine, where its others stay at 0");
    return source_try(&list->counters[0].source);
}
