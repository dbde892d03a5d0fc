/* The components in their public order, each started on first use. */
#pragma once

#include "components/component.h"

enum {
    COMPONENTS_MAX = 16,
    SET_EVENTS_MAX = 512,
    OVERFLOW_SIGNAL_OFFSET = 2, /* from SIGRTMIN */
};

int component_count(void);
/* NULL if there is none at `index`. */
const struct component *component_at(int index);
int component_index(const struct component *component);
/* By name or short name; -1 if there is none. */
int component_find(const char *name);

/* Starts the component if need be. Fails, with its reason, if it cannot work here. */
int component_ready(const struct component *component);
/* Also fails if it starts but can count nothing, as for want of permission. */
int component_query(int index);
void component_disable(int index);

/* The component's record. The caller holds LOCK_CATALOG, and fills in the numbers of events. */
PAPI_component_info_t *component_info(int index);

/* The component's default domain and granularity. The caller fills in the thread. */
struct target component_default_target(int index);
void component_set_default_domain(int index, int domain);
void component_set_default_granularity(int index, int granularity);

/* Asks the kernel whether these events can be counted together, in a new set. */
int component_probe(const struct native *const *natives, int count);

/* For a component whose counts the program itself raises: has the calling thread's
 * overflow thresholds checked now, rather than at the next tick. */
void component_count_changed(void);
void component_on_count_change(void (*check)(void));

/* Fails if the component is unsafe in signal handlers, and the caller is in an overflow's. */
int component_check_handler(const struct component *component);
void component_on_handler_check(bool (*is_in_handler)(void));

void components_shutdown(void);
