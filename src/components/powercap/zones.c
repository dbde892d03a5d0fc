#include "components/powercap/zones.h"

#include "os/failure.h"
#include "os/file.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* More than any one zone draws. It sets how soon a counter could come full circle. */
enum { WATTS_MAX = 1000 };

#define MILLISECOND INT64_C(1000000)
#define SECOND      INT64_C(1000000000)

/* A zone while they are being put in order. */
struct found_zone {
    struct zone zone;
    int top;     /* the kernel's number for its top zone, which follows the order of probing */
    int id, die; /* of its package; INT_MAX outside one */
};

static int found_compare(const void *left, const void *right)
{
    const struct found_zone *const a = left, *const b = right;
    if (a->id != b->id)
        return a->id < b->id ? -1 : 1;
    if (a->die != b->die)
        return a->die < b->die ? -1 : 1;
    return a->top != b->top ? a->top - b->top : a->zone.subzone - b->zone.subzone;
}

/* Returns 0 for a zone, and otherwise a negative errno value. */
static int found_read(struct found_zone *found, const char *folder)
{
    /* The kernel numbers zones in hexadecimal. */
    unsigned top, subzone;
    const int fields = sscanf(folder, "intel-rapl:%4x:%4x", &top, &subzone);
    if (fields < 1 || strlen(folder) >= ZONE_NAME_SIZE)
        return -ENOENT;
    *found = (struct found_zone){.top = (int)top, .id = INT_MAX};
    struct zone *const zone = &found->zone;
    snprintf(zone->folder, sizeof zone->folder, "%s", folder);
    zone->subzone = fields == 2 ? (int)subzone : NO_SUBZONE;

    char top_name[ZONE_NAME_SIZE];
    ssize_t length = file_read(top_name, sizeof top_name, POWERCAP_FOLDER "/intel-rapl:%x/name", top);
    if (length >= 0)
        length = file_read(zone->name, sizeof zone->name, POWERCAP_FOLDER "/%s/name", folder);
    sscanf(top_name, "package-%6d-die-%6d", &found->id, &found->die);
    return length < 0 ? (int)length : 0;
}

static void zones_number(struct zones *zones, struct found_zone *found)
{
    qsort(found, zones->count, sizeof *found, found_compare);
    int number = -1, package = -1;
    for (int i = 0; i < zones->count; i++) {
        number += i == 0 || found[i].top != found[i - 1].top;
        package += i == 0 || found[i].id != found[i - 1].id;
        zones->zones[i] = found[i].zone;
        zones->zones[i].number = number;
        zones->zones[i].package = found[i].id == INT_MAX ? NO_PACKAGE : package;
    }
}

int zones_find(struct zones *zones)
{
    struct file_names folders;
    int error = file_list(&folders, POWERCAP_FOLDER);
    struct found_zone *const found = calloc(folders.count + 1, sizeof *found);
    *zones = (struct zones){.zones = calloc(folders.count + 1, sizeof *zones->zones)};
    if (!found || !zones->zones)
        error = -ENOMEM;
    for (int i = 0; i < folders.count && !error; i++) {
        error = found_read(&found[zones->count], folders.names[i]);
        zones->count += !error;
        if (error == -ENOENT)
            error = 0;
    }
    if (!error)
        zones_number(zones, found);
    free(found);
    file_names_free(&folders);
    if (!error && zones->count)
        return PAPI_OK;

    free(zones->zones);
    *zones = (struct zones){0};
    if (error && error != -ENOENT)
        return fail_system(-error, "cannot list the zones in " POWERCAP_FOLDER);
    return fail(PAPI_ENOSUPP, POWERCAP_FOLDER
                " has no RAPL zones" REMEDY "on an Intel or AMD machine run `sudo modprobe intel_rapl_msr`, "
                "but most virtual machines and containers have none");
}

/* It is "psys-N" if package N is the one that is wired to the platform's meter. */
bool zone_is_platform(const struct zone *zone)
{
    return strcmp(zone->name, "psys") == 0 || strncmp(zone->name, "psys-", 5) == 0;
}

static int64_t clamp(double value, int64_t low, int64_t high)
{
    return value < (double)low ? low : value > (double)high ? high : (int64_t)value;
}

int zone_energy(const struct zone *zone, struct meter_source *source)
{
    *source = source_of_file(POWERCAP_FOLDER "/%s/energy_uj", zone->folder);
    long long range = 0;
    const int error = file_read_number(&range, POWERCAP_FOLDER "/%s/max_energy_range_uj", zone->folder);
    if (error && error != -EINVAL && error != -ENOENT)
        return fail_system(-error, "cannot read the range of %s", source->place);
    if (range <= 0)
        return fail(PAPI_ENOEVNT,
                    POWERCAP_FOLDER "/%s/max_energy_range_uj gives no range, so wraps cannot be counted",
                    zone->folder);

    const double lap_ns = (double)range * 1000 / WATTS_MAX;
    source->cleared_by_suspend = true;
    source->wrap = (struct wrap_rule){
        .range = range,
        .poll_ns = clamp(lap_ns / 4, 10 * MILLISECOND, 10 * SECOND),
        .patience_ns = clamp(lap_ns, 60 * SECOND, 1000000 * SECOND),
    };
    const int result = source_try(source);
    if (result != PAPI_EPERM)
        return result;
    return fail(PAPI_EPERM,
                "only root may read %s" REMEDY "run as root, or ask for `sudo chmod a+r " POWERCAP_FOLDER
                "/intel-rapl:*/energy_uj`",
                source->place);
}
