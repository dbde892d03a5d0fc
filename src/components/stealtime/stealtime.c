/* The stealtime component: time that the hypervisor gave to others while this machine had work. */
#include "components/meter/meters.h"
#include "components/meter/rows.h"
#include "os/failure.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STAT_FILE "/proc/stat"

/* After user, nice, system, idle, iowait, irq and softirq. */
enum { STEAL_COLUMN = 7 };

EVENT_TABLE_DEFINE(events);

static bool cpu_offer(const char *label, const char *rest, const char *end, void *context)
{
    (void)context;
    uint64_t ticks;
    if (strncmp(label, "cpu", 3) != 0 || !row_column(rest, end, STEAL_COLUMN, &ticks))
        return false;
    struct row_cell cell = {.column = STEAL_COLUMN, .multiplier = 1000000 / sysconf(_SC_CLK_TCK)};
    snprintf(cell.label, sizeof cell.label, "%s", label);
    if (label[3])
        snprintf(cell.witness, sizeof cell.witness, "/sys/devices/system/cpu/%.16s/topology/core_id", label);

    /* PAPI numbers these from 1. */
    struct event_spec spec = {.name = "TOTAL", .units = "us", .data_type = PAPI_DATATYPE_UINT64};
    if (label[3])
        snprintf(spec.name, sizeof spec.name, "CPU%lu", strtoul(label + 3, NULL, 10) + 1);
    snprintf(spec.description, sizeof spec.description,
             "Time that %s had work but the hypervisor ran something else",
             label[3] ? label : "each CPU, summed,");
    event_table_add(&events, &spec, &cell, sizeof cell);
    return true;
}

static int stealtime_init(void)
{
    int result = rows_walk(STAT_FILE, cpu_offer, NULL);
    if (result == PAPI_ENOEVNT || (result == PAPI_OK && !events.entries.count))
        result = fail(PAPI_ENOSUPP, STAT_FILE " gives no steal time" REMEDY "check that /proc is mounted");
    return event_table_finish(&events, result);
}

static bool stealtime_claims(const char *name)
{
    return strcasecmp(name, "TOTAL") == 0 ||
           (strncasecmp(name, "CPU", 3) == 0 && name[3] && !name[3 + strspn(name + 3, "0123456789")]);
}

static int stealtime_create(const struct target *target, counters_t **counters)
{
    (void)target;
    return rows_create(STAT_FILE, counters);
}

const struct component stealtime_component = {
    .name = "stealtime",
    .short_name = "stealtime",
    .description = "Time that a hypervisor took from each virtual CPU",
    .init = stealtime_init,
    .claims = stealtime_claims,
    .describe = meters_describe,
    EVENT_TABLE_OPERATIONS(events),
    .create = stealtime_create,
    ROW_OPERATIONS,
};
