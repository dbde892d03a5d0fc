/* What the environment asks of regions. It is read once, at a process's first region. */
#pragma once

#include "regions/selection.h"

struct settings {
    bool off;        /* PAPI_EVENTS=NONE */
    bool verbose;    /* PAPI_HL_VERBOSE */
    bool print;      /* PAPI_REPORT */
    bool one_thread; /* PAPI_HL_THREAD_MULTIPLE=0 */
    bool totals;     /* TALLY_REGIONS=totals */

    struct region_counting counting;
    struct selection events;

    char cpu[PAPI_MAX_STR_LEN];
    int max_mhz, min_mhz;
    double cycles_per_ns;
};

extern struct settings region_settings;

/* The library must be initialised. */
int settings_load(void);
