/* The named events that a component finds when it starts. */
#pragma once

#include "components/component.h"
#include "os/table.h"

#include <stddef.h>

/* What `resolve` tells about an event; see struct native. */
struct event_facts {
    char name[PAPI_MAX_STR_LEN];
    char description[2 * PAPI_MAX_STR_LEN];
    const char *units; /* constant, or NULL */
    int data_type, location;
    enum tally_role role;
    bool gauge, writable;
    bool unlisted; /* another spelling of an event that is listed */
};

struct roster {
    struct table entries;
    bool short_of_memory;
};

/* Copies its arguments. A failure is kept for roster_finish to report. */
void roster_add(struct roster *roster, const struct event_facts *facts, const void *encoding, size_t size);
/* Ends an `init` whose own result is `result`, and empties the roster if either failed. */
int roster_finish(struct roster *roster, int result);

/* Letter case matters only between names that differ in nothing else. */
int roster_resolve(const struct roster *roster, struct native *native);
int roster_list(const struct roster *roster, name_visitor *visit, void *context);
void roster_free(struct roster *roster);

/* Defines a component's roster, and the operations that ROSTER_OPERATIONS(name) then names. */
#define ROSTER_DEFINE(name)                                                                                  \
    static struct roster name;                                                                               \
    static int name##_resolve(struct native *native)                                                         \
    {                                                                                                        \
        return roster_resolve(&(name), native);                                                              \
    }                                                                                                        \
    static int name##_list(name_visitor *visit, void *context)                                               \
    {                                                                                                        \
        return roster_list(&(name), visit, context);                                                         \
    }                                                                                                        \
    static void name##_free(void)                                                                            \
    {                                                                                                        \
        roster_free(&(name));                                                                                \
    }                                                                                                        \
    _Static_assert(1, "takes the semicolon")

#define ROSTER_OPERATIONS(name) .resolve = name##_resolve, .list = name##_list, .shutdown = name##_free
