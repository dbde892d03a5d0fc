/* The kernel's two ways to RAPL's energy counters, brought to one form. */
#pragma once

#include "components/meter/meters.h"

enum energy_domain { ENERGY_PACKAGE, ENERGY_DRAM, ENERGY_CORES, ENERGY_GPU, ENERGY_PLATFORM, ENERGY_DOMAINS };

/* One counter, in nanojoules. A package has several of a domain if it counts by die or by core. */
struct energy_counter {
    enum energy_domain domain;
    int package;                /* from 0, without gaps */
    struct meter_source source; /* with no type if it exists but cannot be used */
};

struct energy_counters {
    struct energy_counter *counters; /* released with free() */
    int count;
};

int energy_append(struct energy_counters *list, const struct energy_counter *counter);
bool energy_has(const struct energy_counters *list, enum energy_domain domain, int package);

/* Each appends the counters that it finds, and fails with the remedy if it finds none that this
 * user can read. `amd` says that the package has one counter, whatever its dies, and that the
 * core domain is a single core. */
int energy_from_pmu(struct energy_counters *list, bool amd);
int energy_from_powercap(struct energy_counters *list, bool amd);
