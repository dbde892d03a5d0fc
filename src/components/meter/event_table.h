/* The named events that a component finds when it starts. */
#pragma once

#include "components/component.h"
#include "os/name_table.h"

#include <stddef.h>

/* What `resolve` tells about an event; see struct native. */
struct event_spec {
    char name[PAPI_MAX_STR_LEN];
    char description[2 * PAPI_MAX_STR_LEN];
    const char *units; /* constant, or NULL */
    int data_type, location;
    enum tally_role role;
    bool gauge, writable;
    bool unlisted; /* another spelling of an event that is listed */
};

struct event_table {
    struct name_table entries;
    bool short_of_memory;
};

/* Copies its arguments. A failure is kept for event_table_finish to report. */
void event_table_add(struct event_table *table, const struct event_spec *spec, const void *encoding,
                     size_t size);
/* Ends an `init` whose own result is `result`, and empties the event table if either failed. */
int event_table_finish(struct event_table *table, int result);

/* Letter case matters only between names that differ in nothing else. */
int event_table_resolve(const struct event_table *table, struct native *native);
int event_table_list(const struct event_table *table, name_visitor *visit, void *context);
void event_table_free(struct event_table *table);

/* Defines a component's event table, and the operations that EVENT_TABLE_OPERATIONS(name) then names. */
#define EVENT_TABLE_DEFINE(name)                                                                             \
    static struct event_table name;                                                                          \
    static int name##_resolve(struct native *native)                                                         \
    {                                                                                                        \
        return event_table_resolve(&(name), native);                                                         \
    }                                                                                                        \
    static int name##_list(name_visitor *visit, void *context)                                               \
    {                                                                                                        \
        return event_table_list(&(name), visit, context);                                                    \
    }                                                                                                        \
    static void name##_free(void)                                                                            \
    {                                                                                                        \
        event_table_free(&(name));                                                                           \
    }                                                                                                        \
    _Static_assert(1, "takes the semicolon")

#define EVENT_TABLE_OPERATIONS(name) .resolve = name##_resolve, .list = name##_list, .shutdown = name##_free
