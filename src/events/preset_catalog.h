/* Every preset, by code: the CPU's, and then those that components supply, from index
 * PAPI_MAX_PRESET_EVENTS on. The caller holds LOCK_CATALOG. */
#pragma once

#include "events/definition.h"

/* The indexes of a component's presets run from `first` to before `end`. */
struct preset_range {
    int first, end;
};

/* With -1 for `component`, of all that components supply. */
struct preset_range preset_catalog_range(int component);
/* The index of the component that supplies a preset, or -1 if no preset has that code. */
int preset_catalog_owner(int code);
/* In any letter case. False if there is none. */
bool preset_catalog_find(const char *name, int *code);

/* These take the code of a preset that exists. */
struct component_preset preset_catalog_label(int code);
int preset_catalog_define(int code, const struct definition **definition);
/* Where this machine's definition comes from; empty until it has been defined. */
const char *preset_catalog_note(int code);

/* The role that a preset has by its meaning, however it is counted. */
enum tally_role preset_catalog_role(int code);

void preset_catalog_shutdown(void);
