/* Makes the simulated kernel into the CPU of a preset table. */
#pragma once

#include "events/preset_table.h"

struct pose {
    char vendor[16];
    unsigned family, model, stepping;
};

enum { POSES_MAX = 256 };

/* Every model that the table's `cpu` lines list. Returns how many. */
int poses_of(const struct preset_table *table, struct pose poses[POSES_MAX]);
bool pose_is_power(const struct pose *pose);
/* Changes only the identity. */
void pose_take(const struct pose *pose);
/* Boots that CPU, with its PMUs, the fewest counters that a thread gets, and the NMI watchdog. */
void pose_boot(const struct preset_table *table, const struct pose *pose);
/* The same for the first model of the table with this name, and initializes the library. */
void pose_start(const char *name);

/* A started set that holds the preset. */
int preset_start(int code);
/* Stops and destroys it. */
long long preset_finish(int set);
