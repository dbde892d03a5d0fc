/* Counters for machine-wide events, each the sum of numbers that are read one by one: from
 * sysfs files, as a rule. A component fills an event table with meters and takes METER_OPERATIONS. */
#pragma once

#include "components/meter/event_table.h"
#include "components/meter/wrap.h"

struct meter_source;

/* A way to get a number. Results are PAPI_OK or a code from fail(). */
struct meter_source_type {
    /* Both optional. `open` returns a descriptor for `read`, and runs again in a forked child. */
    int (*open)(const struct meter_source *source);
    void (*close)(int fd);
    int (*read)(const struct meter_source *source, int fd, uint64_t *number);
    int (*write)(const struct meter_source *source, uint64_t number);
};

/* The file at `place`, which holds one integer. */
extern const struct meter_source_type source_file;

struct meter_source {
    const struct meter_source_type *type;
    char place[200]; /* names it in messages */
    union {
        struct {
            uint64_t config;
            uint32_t type;
            int cpu;
        } perf;
        struct {
            int index, quantity;
        } gpu;
    };
    bool may_be_negative;
    bool cleared_by_suspend;
    struct wrap_rule wrap; /* not for gauges */
    /* The event's unit is `multiplier` / 2^`shift` of these; with no multiplier, the same. */
    uint64_t multiplier;
    int shift;
};

/* Adds an event that is the sum of `count` sources. An FP64 event's sources are in millionths. */
void meter_offer(struct event_table *table, const struct event_spec *spec, const struct meter_source *sources,
                 int count);

/* A source_file whose path is built with printf's rules. */
__attribute__((format(printf, 1, 2))) struct meter_source source_of_file(const char *path, ...);
/* Reads it once, to see whether this user can. */
int source_try(const struct meter_source *source);

void meters_describe(PAPI_component_info_t *info);
int meters_create(const struct target *target, counters_t **counters);
int meters_add(counters_t *counters, const struct counter_request *request);
int meters_start(counters_t *counters);
int meters_stop(counters_t *counters);
int meters_read(counters_t *counters, uint64_t *totals, struct coverage *coverage);
int meters_write(counters_t *counters, int channel, long long value);
void meters_destroy(counters_t *counters, bool forked);

#define METER_OPERATIONS                                                                                     \
    .describe = meters_describe, .create = meters_create, .add = meters_add, .start = meters_start,          \
    .stop = meters_stop, .read = meters_read, .write = meters_write, .destroy = meters_destroy
