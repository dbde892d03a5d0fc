/* The rapl component: the energy that each processor package and its memory use. */
#include "components/powercap/zones.h"
#include "components/rapl/energy.h"
#include "os/cpu.h"
#include "os/failure.h"
#include "os/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

EVENT_TABLE_DEFINE(events);

static const struct {
    char name[16], meaning[64];
} domains[ENERGY_DOMAINS] = {
    [ENERGY_PACKAGE] = {"PACKAGE_ENERGY", "the whole of package"},
    [ENERGY_DRAM] = {"DRAM_ENERGY", "all the memory attached to package"},
    [ENERGY_CORES] = {"PP0_ENERGY", "all the cores of package"},
    [ENERGY_GPU] = {"PP1_ENERGY", "the integrated GPU of package"},
    [ENERGY_PLATFORM] = {"PSYS_ENERGY", "the whole platform, as seen from package"},
};

/* `sources` has room for the whole list. */
static void energy_offer(const struct energy_counters *list, enum energy_domain domain, int package,
                         struct meter_source *sources)
{
    int count = 0;
    for (int i = 0; i < list->count; i++) {
        const struct energy_counter *const counter = &list->counters[i];
        if (counter->domain != domain || counter->package != package)
            continue;
        if (!counter->source.type)
            return;
        sources[count++] = counter->source;
    }
    if (!count)
        return;
    struct event_spec spec = {.units = "nJ",
                              .role = TALLY_ROLE_ENERGY,
                              .data_type = PAPI_DATATYPE_UINT64,
                              .location = PAPI_LOCATION_PACKAGE};
    snprintf(spec.name, sizeof spec.name, "%s:PACKAGE%d", domains[domain].name, package);
    snprintf(spec.description, sizeof spec.description,
             "Energy used by %s %d, for every program and not only this one", domains[domain].meaning,
             package);
    meter_offer(&events, &spec, sources, count);
}

static int energies_offer(const struct energy_counters *list)
{
    struct meter_source *const sources = calloc(list->count, sizeof *sources);
    if (!sources)
        return fail_memory();
    int last_package = 0;
    for (int i = 0; i < list->count; i++)
        if (list->counters[i].package > last_package)
            last_package = list->counters[i].package;
    for (enum energy_domain domain = 0; domain < ENERGY_DOMAINS; domain++)
        for (int package = 0; package <= last_package; package++)
            energy_offer(list, domain, package, sources);
    free(sources);
    return PAPI_OK;
}

static void rating_offer(const struct zone *zone, int constraint, const char *name, const char *meaning)
{
    const struct meter_source source =
        source_of_file(POWERCAP_FOLDER "/%s/constraint_%d_max_power_uw", zone->folder, constraint);
    long long microwatts;
    if (file_read_number(&microwatts, "%s", source.place) != 0 || microwatts <= 0)
        return;
    struct event_spec spec = {
        .units = "W", .data_type = PAPI_DATATYPE_FP64, .location = PAPI_LOCATION_PACKAGE, .gauge = true};
    snprintf(spec.name, sizeof spec.name, "%s:PACKAGE%d", name, zone->package);
    snprintf(spec.description, sizeof spec.description, "%s of package %d", meaning, zone->package);
    meter_offer(&events, &spec, &source, 1);
}

/* Only powercap has these, and only a package that is one zone has them whole. */
static void ratings_offer(void)
{
    struct zones zones;
    zones_find(&zones);
    for (int i = 0; i < zones.count; i++) {
        const struct zone *const zone = &zones.zones[i];
        if (zone->package == NO_PACKAGE || zone->subzone != NO_SUBZONE || strstr(zone->name, "-die-"))
            continue;
        rating_offer(zone, 0, "THERMAL_SPEC", "Thermal design power");
        rating_offer(zone, 1, "MAXIMUM_POWER", "Highest rated power");
    }
    free(zones.zones);
}

/* The PMU comes first: the kernel counts its wraps, and no thread is needed. */
static int energy_find(struct energy_counters *list)
{
    struct cpu_identity cpu;
    const bool amd = cpu_identify(-1, &cpu) && cpu_is_amd(&cpu);
    const int from_pmu = energy_from_pmu(list, amd);
    if (from_pmu == PAPI_OK || from_pmu == PAPI_ENOMEM)
        return from_pmu;
    struct failure pmu_failure;
    failure_save(&pmu_failure);

    list->count = 0;
    const int from_powercap = energy_from_powercap(list, amd);
    if (from_powercap == PAPI_OK || from_powercap == PAPI_ENOMEM)
        return from_powercap;
    if (from_pmu == PAPI_ENOSUPP)
        return fail_within(from_powercap, CAUSE "%s, and ", pmu_failure.sentence);
    /* The PMU is there, so its remedy is the one to give. */
    char powercap_reason[FAILURE_SIZE / 2];
    snprintf(powercap_reason, sizeof powercap_reason, "%s", failure_text());
    failure_restore(&pmu_failure);
    return fail_with_remedy(from_pmu, "powercap is no way round, since %s", powercap_reason);
}

static int rapl_init(void)
{
    struct energy_counters list = {0};
    int result = energy_find(&list);
    if (result == PAPI_OK)
        result = energies_offer(&list);
    if (result == PAPI_OK)
        ratings_offer();
    free(list.counters);
    return event_table_finish(&events, result);
}

static bool rapl_claims(const char *name)
{
    const char *const mask = strcasestr(name, ":PACKAGE");
    return mask && mask[strlen(":PACKAGE")] >= '0' && mask[strlen(":PACKAGE")] <= '9';
}

const struct component rapl_component = {
    .name = "rapl",
    .short_name = "rapl",
    .description = "Energy used by each processor package, its cores and its memory",
    .init = rapl_init,
    .claims = rapl_claims,
    EVENT_TABLE_OPERATIONS(events),
    METER_OPERATIONS,
};
