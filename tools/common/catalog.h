/* What libpapi offers, in the forms that tools want: walks over events, trial sets, and reasons. */
#ifndef TOOL_CATALOG_H
#define TOOL_CATALOG_H

#include <stdbool.h>
#include <stddef.h>
#include <tally.h>

/* Initialises the library, or ends the tool with a message. */
void catalog_open(void);

/* for (struct walk walk = walk_presets(); walk_next(&walk);) use(walk.code); */
struct walk {
    int code;
    int component, modifier, next_modifier;
    bool ends_with_cpu;
};

/* The CPU's; those and then every component's; and those of one component that works. */
struct walk walk_presets(void);
struct walk walk_all_presets(void);
struct walk walk_component_presets(int component);
struct walk walk_user_events(void);
struct walk walk_natives(int component, bool with_uncountable);
struct walk walk_unit_masks(int code);
bool walk_next(struct walk *walk);

/* An event's description, which lasts until the next call. Never NULL: after a failure, it
 * holds only what is known. */
const PAPI_event_info_t *catalog_describe(int code);

bool catalog_is_derived(const PAPI_event_info_t *info);

/* What follows the base event's name in a unit mask's, from the colon on. */
const char *catalog_mask_suffix(const char *name);

/* PAPI_get_component_info, once a component that starts only on first use has been started. */
const PAPI_component_info_t *catalog_component(int index);

/* The PMUs that a component counts with, as "a, b". Free the result. */
char *catalog_pmu_names(const PAPI_component_info_t *component);

/* The CPU's counters. The library's own figure counts software events where there is no PMU. */
int catalog_hardware_counters(void);

/* Whether `model` has a preset table. If not, a message lists those that do. */
bool catalog_knows_model(const char *model);

/* A value from PAPI_read as a number, whatever the event's data type. */
double catalog_number(long long value, int data_type);

/* A new, empty set, and the end of one in any state. */
int trial_set_new(void);
void trial_set_free(int set);

/* A set of the named events, or the end of the tool with a message. */
int trial_set_of(char *const *names, size_t count);

/* Whether the event can be counted beside those in the set, which is left as it was. */
bool trial_set_takes(int set, int code);

#endif
