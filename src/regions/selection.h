/* Which events regions count: those of PAPI_EVENTS that can be counted together, or the defaults. */
#pragma once

#include "regions/column.h"

struct selection {
    struct column *columns;
    int column_count;
    int slot_count; /* the events in a set that they come to */
};

/* `list` is as in PAPI_EVENTS, or NULL. An event that is left out gets a note. */
int selection_make(struct selection *selection, const char *list, struct region_counting counting,
                   bool verbose);
