/* The net component: the traffic of each network interface in this process's namespace. */
#include "components/meter/meters.h"
#include "components/meter/rows.h"
#include "os/failure.h"

#include <stdio.h>
#include <string.h>

#define NET_FILE "/proc/net/dev"

EVENT_TABLE_DEFINE(events);

/* In the file's order. */
static const struct {
    char name[16], units[8], meaning[64];
} columns[] = {
    {"rx:bytes", "bytes", "Bytes received"},
    {"rx:packets", "", "Packets received"},
    {"rx:errors", "", "Bad packets received"},
    {"rx:dropped", "", "Incoming packets dropped or missed"},
    {"rx:fifo", "", "Overruns of the receive queue"},
    {"rx:frame", "", "Packets received with a bad length, checksum or alignment"},
    {"rx:compressed", "", "Compressed packets received"},
    {"rx:multicast", "", "Multicast packets received"},
    {"tx:bytes", "bytes", "Bytes sent"},
    {"tx:packets", "", "Packets sent"},
    {"tx:errors", "", "Packets that could not be sent"},
    {"tx:dropped", "", "Outgoing packets dropped"},
    {"tx:fifo", "", "Underruns of the transmit queue"},
    {"tx:colls", "", "Collisions while sending"},
    {"tx:carrier", "", "Sends that lost the carrier or were abandoned"},
    {"tx:compressed", "", "Compressed packets sent"},
};

static bool interface_offer(const char *label, const char *rest, const char *end, void *context)
{
    (void)context;
    uint64_t number;
    for (int i = 0; i < (int)(sizeof columns / sizeof *columns) && row_column(rest, end, i, &number); i++) {
        struct event_spec spec = {.units = columns[i].units, .data_type = PAPI_DATATYPE_UINT64};
        struct row_cell cell = {.column = i, .multiplier = 1};
        snprintf(cell.label, sizeof cell.label, "%s", label);
        snprintf(cell.witness, sizeof cell.witness, "/proc/sys/net/ipv4/conf/%s/forwarding", cell.label);
        snprintf(spec.name, sizeof spec.name, "%s:%s", label, columns[i].name);
        snprintf(spec.description, sizeof spec.description, "%s on %s, by every program", columns[i].meaning,
                 label);
        event_table_add(&events, &spec, &cell, sizeof cell);
    }
    return true;
}

static int net_init(void)
{
    int result = rows_walk(NET_FILE, interface_offer, NULL);
    if (result == PAPI_ENOEVNT || (result == PAPI_OK && !events.entries.count))
        result =
            fail(PAPI_ENOSUPP, NET_FILE " lists no network interface" REMEDY "check that /proc is mounted");
    return event_table_finish(&events, result);
}

static bool net_claims(const char *name)
{
    return strcasestr(name, ":rx:") || strcasestr(name, ":tx:");
}

static int net_create(const struct target *target, counters_t **counters)
{
    (void)target;
    return rows_create(NET_FILE, counters);
}

const struct component net_component = {
    .name = "net",
    .short_name = "net",
    .description = "Bytes, packets and errors on each network interface",
    .init = net_init,
    .claims = net_claims,
    .describe = meters_describe,
    EVENT_TABLE_OPERATIONS(events),
    .create = net_create,
    ROW_OPERATIONS,
};
