/* The infiniband component: the counters of each port of each RDMA adapter. */
#include "components/meter/folder.h"
#include "components/meter/meters.h"
#include "os/failure.h"
#include "os/text.h"

#include <stdio.h>
#include <string.h>

#define INFINIBAND_FOLDER "/sys/class/infiniband"

EVENT_TABLE_DEFINE(events);

/* The standard counters, which stop when full rather than wrap. Those for data and packets have 32
 * bits or 64, depending on the port; a 64-bit one is unlikely ever to be read at exactly 2^32 - 1. */
static const struct standard {
    char file[32];
    unsigned char bits;
    char units[16], meaning[72];
} standards[] = {
    {"port_xmit_data", 32, "4-byte words", "Data sent"},
    {"port_rcv_data", 32, "4-byte words", "Data received"},
    {"port_xmit_packets", 32, "", "Packets sent"},
    {"port_rcv_packets", 32, "", "Packets received"},
    {"unicast_xmit_packets", 64, "", "Unicast packets sent"},
    {"unicast_rcv_packets", 64, "", "Unicast packets received"},
    {"multicast_xmit_packets", 64, "", "Multicast packets sent"},
    {"multicast_rcv_packets", 64, "", "Multicast packets received"},
    {"port_xmit_wait", 32, "", "Ticks spent with data to send and no way to send it"},
    {"port_xmit_discards", 16, "", "Outgoing packets dropped for congestion or a dead link"},
    {"port_xmit_constraint_errors", 8, "", "Outgoing packets refused by a partition or raw-packet filter"},
    {"port_rcv_errors", 16, "", "Bad packets received"},
    {"port_rcv_constraint_errors", 8, "", "Incoming packets refused by a partition or raw-packet filter"},
    {"port_rcv_remote_physical_errors", 16, "", "Packets that arrived already marked as bad"},
    {"port_rcv_switch_relay_errors", 16, "", "Packets that could not be forwarded"},
    {"symbol_error", 16, "", "Garbled symbols on the wire"},
    {"link_error_recovery", 8, "", "Times that the link retrained and recovered"},
    {"link_downed", 8, "", "Times that the link failed to recover and went down"},
    {"local_link_integrity_errors", 4, "", "Times that physical errors passed their threshold"},
    {"excessive_buffer_overrun_errors", 4, "", "Runs of receive buffer overruns"},
    {"VL15_dropped", 16, "", "Management packets dropped for lack of buffers"},
};

struct port {
    const char *device, *number;
};

static const struct standard *standard_find(const char *file)
{
    for (size_t i = 0; i < sizeof standards / sizeof *standards; i++)
        if (strcmp(standards[i].file, file) == 0)
            return &standards[i];
    return NULL;
}

/* Broadcom's driver keeps its present and highest numbers of objects among its counters. */
static bool file_is_level(const char *file)
{
    return text_after(file, "active_") || text_after(file, "watermark_");
}

static void counter_offer(const struct port *port, const char *file, const struct meter_source *source,
                          bool extended, bool unlisted)
{
    const struct standard *const standard = standard_find(file);
    struct event_spec spec = {
        .units = standard ? standard->units : NULL,
        .data_type = PAPI_DATATYPE_UINT64,
        .gauge = file_is_level(file),
        .unlisted = unlisted,
    };
    snprintf(spec.name, sizeof spec.name, "%s_%s%s:%s", port->device, port->number, extended ? "_ext" : "",
             file);
    snprintf(spec.description, sizeof spec.description, "%s%s on port %s of %s, by every program",
             standard ? "" : "The driver's count of ", standard ? standard->meaning : file, port->number,
             port->device);
    meter_offer(&events, &spec, source, 1);
}

static int standard_offer(const char *folder, const char *file, void *port)
{
    const struct standard *const standard = standard_find(file);
    struct meter_source source = source_of_file("%s/%s", folder, file);
    if (standard)
        source.wrap.ceiling = UINT64_MAX >> (64 - standard->bits);
    counter_offer(port, file, &source, false, false);

    /* Some releases of PAPI put "_ext" in the names of the traffic counters. A real one of that
     * name is already in the event table, and so comes first. */
    if (strstr(file, "_data") || strstr(file, "_packets"))
        counter_offer(port, file, &source, true, true);
    return PAPI_OK;
}

static int extended_offer(const char *folder, const char *file, void *port)
{
    /* This one is a setting: how long the kernel keeps the others before it asks the adapter again. */
    if (strcmp(file, "lifespan") == 0)
        return PAPI_OK;
    struct meter_source source = source_of_file("%s/%s", folder, file);
    if (!file_is_level(file))
        source.wrap = (struct wrap_rule){.maybe_32_bits = true, .poll_ns = 1000000000};
    counter_offer(port, file, &source, true, false);
    return PAPI_OK;
}

static int port_offer(const char *folder, const char *number, void *device)
{
    struct port port = {.device = device, .number = number};
    int result = folder_walk(extended_offer, &port, "%s/%s/hw_counters", folder, number);
    /* Older vendor drivers have this folder instead. */
    if (result == PAPI_OK)
        result = folder_walk(extended_offer, &port, "%s/%s/counters_ext", folder, number);
    if (result == PAPI_OK)
        result = folder_walk(standard_offer, &port, "%s/%s/counters", folder, number);
    return result;
}

static int device_offer(const char *folder, const char *device, void *context)
{
    (void)context;
    return folder_walk(port_offer, (void *)device, "%s/%s/ports", folder, device);
}

static int infiniband_init(void)
{
    int result = folder_walk(device_offer, NULL, INFINIBAND_FOLDER);
    if (result == PAPI_OK && !events.entries.count)
        result = fail(PAPI_ENOSUPP, INFINIBAND_FOLDER
                      " has no port with counters" REMEDY
                      "if the machine has an adapter, load its driver, as with `sudo modprobe mlx5_ib`");
    return event_table_finish(&events, result);
}

/* DEVICE_PORT:COUNTER or DEVICE_PORT_ext:COUNTER; but not Intel's OFFCORE_RESPONSE_0:ANY_REQUEST. */
static bool infiniband_claims(const char *name)
{
    const char *const colon = strchr(name, ':');
    if (!colon || !strchr(colon, '_') || strchr(colon + 1, ':') || text_after(name, "OFFCORE_RESPONSE"))
        return false;
    const char *const end = colon - name > 4 && strncasecmp(colon - 4, "_ext", 4) == 0 ? colon - 4 : colon;
    const char *port = end;
    while (port > name && port[-1] >= '0' && port[-1] <= '9')
        port--;
    return port < end && port > name && port[-1] == '_';
}

const struct component infiniband_component = {
    .name = "infiniband",
    .short_name = "infiniband",
    .description = "Traffic and errors on each InfiniBand or RoCE port",
    .init = infiniband_init,
    .claims = infiniband_claims,
    EVENT_TABLE_OPERATIONS(events),
    METER_OPERATIONS,
};
