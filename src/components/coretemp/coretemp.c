/* The coretemp component: every sensor that the kernel's hwmon drivers expose. */
#include "components/meter/folder.h"
#include "components/meter/meters.h"
#include "os/failure.h"
#include "os/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define HWMON_FOLDER "/sys/class/hwmon"

EVENT_TABLE_DEFINE(events);

/* A sensor's file is its prefix, a number and its suffix. Values stay in the kernel's units. */
static const struct sensor_kind {
    char prefix[12], suffix[12], units[16], meaning[16];
    enum tally_role role;
} kinds[] = {
    {"temp", "_input", "millidegrees C", "Temperature", TALLY_ROLE_NONE},
    {"in", "_input", "mV", "Voltage", TALLY_ROLE_NONE},
    {"fan", "_input", "RPM", "Fan speed", TALLY_ROLE_NONE},
    {"curr", "_input", "mA", "Current", TALLY_ROLE_NONE},
    {"power", "_input", "uW", "Power", TALLY_ROLE_NONE},
    {"power", "_average", "uW", "Average power", TALLY_ROLE_NONE},
    {"energy", "_input", "uJ", "Energy used", TALLY_ROLE_ENERGY},
    {"humidity", "_input", "per cent mille", "Humidity", TALLY_ROLE_NONE},
    {"freq", "_input", "Hz", "Frequency", TALLY_ROLE_NONE},
};

static const struct sensor_kind *kind_of_file(const char *file)
{
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        const size_t length = strlen(kinds[i].prefix);
        if (strncmp(file, kinds[i].prefix, length) != 0)
            continue;
        const size_t digits = strspn(file + length, "0123456789");
        if (digits && strcmp(file + length + digits, kinds[i].suffix) == 0)
            return &kinds[i];
    }
    return NULL;
}

struct chip {
    const char *name;
    char driver[64];
};

static int sensor_offer(const char *folder, const char *file, void *context)
{
    const struct chip *const chip = context;
    const struct sensor_kind *const kind = kind_of_file(file);
    if (!kind)
        return PAPI_OK;
    const int stem = (int)strcspn(file, "_");
    char label[64];
    if (file_read(label, sizeof label, "%s/%.*s_label", folder, stem, file) <= 0)
        snprintf(label, sizeof label, "%.*s", stem, file);

    struct event_spec spec = {
        .units = kind->units, .gauge = kind->role != TALLY_ROLE_ENERGY, .role = kind->role};
    snprintf(spec.name, sizeof spec.name, "%s:%s", chip->name, file);
    snprintf(spec.description, sizeof spec.description, "%s at %s, from the %s driver", kind->meaning, label,
             chip->driver);
    struct meter_source source = source_of_file("%s/%s", folder, file);
    source.may_be_negative = spec.gauge;
    meter_offer(&events, &spec, &source, 1);
    return PAPI_OK;
}

static int chip_offer(const char *folder, const char *name, void *context)
{
    (void)context;
    struct chip chip = {.name = name};
    if (file_read(chip.driver, sizeof chip.driver, "%s/%s/name", folder, name) != -ENOENT)
        return folder_walk(sensor_offer, &chip, "%s/%s", folder, name);
    /* Older drivers keep their files with the device. */
    file_read(chip.driver, sizeof chip.driver, "%s/%s/device/name", folder, name);
    return folder_walk(sensor_offer, &chip, "%s/%s/device", folder, name);
}

static int coretemp_init(void)
{
    int result = folder_walk(chip_offer, NULL, HWMON_FOLDER);
    if (result == PAPI_OK && !events.entries.count)
        result = fail(PAPI_ENOSUPP, HWMON_FOLDER " has no sensors" REMEDY
                                                 "load a driver, as with `sudo modprobe coretemp` (Intel) or "
                                                 "`k10temp` (AMD), but virtual machines have none");
    return event_table_finish(&events, result);
}

static bool coretemp_claims(const char *name)
{
    return strncasecmp(name, "hwmon", 5) == 0;
}

const struct component coretemp_component = {
    .name = "coretemp",
    .short_name = "coretemp",
    .description = "Temperature, voltage, fan, current and power sensors, from hwmon",
    .init = coretemp_init,
    .claims = coretemp_claims,
    EVENT_TABLE_OPERATIONS(events),
    METER_OPERATIONS,
};
