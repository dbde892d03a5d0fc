/* The RAPL zones in /sys/class/powercap. The kernel calls them intel-rapl on AMD too. */
#pragma once

#include "components/meter/meters.h"

#define POWERCAP_FOLDER "/sys/class/powercap"

enum { ZONE_NAME_SIZE = 32, NO_SUBZONE = -1, NO_PACKAGE = -1 };

struct zone {
    char folder[ZONE_NAME_SIZE]; /* "intel-rapl:0:1" */
    char name[ZONE_NAME_SIZE];   /* "package-0", "package-0-die-1", "core", "uncore", "dram", "psys" */
    int number;                  /* of its top zone: packages in order from 0, then the rest */
    int subzone;
    int package; /* of its top zone, from 0 and without gaps */
};

struct zones {
    struct zone *zones; /* each top zone, followed by its subzones; released with free() */
    int count;
};

/* Fails, with the remedy, if there are none. */
int zones_find(struct zones *zones);

/* Whether it is the whole platform's. */
bool zone_is_platform(const struct zone *zone);

/* The zone's energy counter, in microjoules. Fails, with the remedy, if this user cannot read it. */
int zone_energy(const struct zone *zone, struct meter_source *source);
