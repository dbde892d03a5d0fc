/* The powercap component: each RAPL zone's energy and power limits, as sysfs has them. */
#include "components/meter/meters.h"
#include "components/powercap/zones.h"
#include "os/failure.h"
#include "os/file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

EVENT_TABLE_DEFINE(events);

static const struct setting {
    char name[20], file[28], units[3];
    bool writable, unlisted;
    char meaning[56];
} settings[] = {
    {"MAX_ENERGY_RANGE_UJ", "max_energy_range_uj", "uJ", false, false, "Energy at which the counter wraps"},
    {"MAX_POWER_A_UW", "constraint_0_max_power_uw", "uW", false, false, "Rated power for the first limit"},
    {"POWER_LIMIT_A_UW", "constraint_0_power_limit_uw", "uW", true, false, "First (long-term) power limit"},
    {"TIME_WINDOW_A_US", "constraint_0_time_window_us", "us", true, false,
     "Averaging time of the first limit"},
    {"MAX_POWER_B_UW", "constraint_1_max_power_uw", "uW", false, false, "Rated power for the second limit"},
    {"POWER_LIMIT_B_UW", "constraint_1_power_limit_uw", "uW", true, false, "Second (short-term) power limit"},
    {"TIME_WINDOW_B", "constraint_1_time_window_us", "us", true, false, "Averaging time of the second limit"},
    {"TIME_WINDOW_B_US", "constraint_1_time_window_us", "us", true, true,
     "Averaging time of the second limit"},
    {"ENABLED", "enabled", "", true, false, "1 if the power limits are in force"},
};

static struct event_spec zone_spec(const struct zone *zone, const char *name, const char *meaning)
{
    struct event_spec spec = {.data_type = PAPI_DATATYPE_UINT64, .location = PAPI_LOCATION_PACKAGE};
    if (zone->subzone == NO_SUBZONE)
        snprintf(spec.name, sizeof spec.name, "%s:ZONE%d", name, zone->number);
    else
        snprintf(spec.name, sizeof spec.name, "%s:ZONE%d_SUBZONE%d", name, zone->number, zone->subzone);
    snprintf(spec.description, sizeof spec.description, "%s, for the whole %s zone", meaning, zone->name);
    return spec;
}

static void zone_offer(const struct zone *zone)
{
    /* Energy that only root may read keeps its name, so that adding it gives the remedy. */
    struct meter_source source;
    zone_energy(zone, &source);
    if (source.wrap.range) {
        struct event_spec spec = zone_spec(zone, "ENERGY_UJ", "Energy used");
        spec.units = "uJ";
        spec.role = TALLY_ROLE_ENERGY;
        meter_offer(&events, &spec, &source, 1);
    }

    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        const struct setting *const setting = &settings[i];
        source = source_of_file(POWERCAP_FOLDER "/%s/%s", zone->folder, setting->file);
        long long number;
        if (file_read_number(&number, "%s", source.place) == -ENOENT)
            continue;
        struct event_spec spec = zone_spec(zone, setting->name, setting->meaning);
        spec.units = setting->units;
        spec.gauge = true;
        spec.writable = setting->writable;
        spec.unlisted = setting->unlisted;
        meter_offer(&events, &spec, &source, 1);
    }
}

static int powercap_init(void)
{
    struct zones zones;
    const int result = zones_find(&zones);
    for (int i = 0; i < zones.count; i++)
        zone_offer(&zones.zones[i]);
    free(zones.zones);
    return event_table_finish(&events, result);
}

static bool powercap_claims(const char *name)
{
    return strcasestr(name, ":ZONE") != NULL;
}

const struct component powercap_component = {
    .name = "powercap",
    .short_name = "powercap",
    .description = "Energy and power limits of each RAPL zone, from /sys/class/powercap",
    .init = powercap_init,
    .claims = powercap_claims,
    EVENT_TABLE_OPERATIONS(events),
    METER_OPERATIONS,
};
