/* Which rule for a preset suits each type of core in this machine. Callers hold LOCK_CATALOG. */
#pragma once

#include "events/preset_table.h"

enum preset_source {
    SOURCE_MODEL,        /* the table for exactly this model */
    SOURCE_ARCHITECTURE, /* events that the CPU says it has */
    SOURCE_KERNEL,       /* a generic event: the term has no fields */
};

/* How one type of core counts a preset. */
struct preset_part {
    struct preset_core core;
    enum preset_source source;
    struct preset_rule rule;
};

/* Fills one part for each core PMU and returns how many, or fails with the reason. */
int preset_machine_parts(int index, struct preset_part parts[PRESET_CORES_MAX]);

/* The same for a table, taking all its events to be present. */
int preset_model_parts(const struct preset_table *table, int index,
                       struct preset_part parts[PRESET_CORES_MAX]);

/* Whether a `CPU` line with this name applies to this machine. */
bool preset_cpu_matches(const char *name);

void presets_shutdown(void);
