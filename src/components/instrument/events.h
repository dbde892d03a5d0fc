/* The instrument component's events, each a sum of the tool's counts. */
#pragma once

#include "components/component.h"
#include "components/instrument/protocol.h"

/* A native's `encoding`. */
struct instrument_encoding {
    struct instrument_sum sum;
    int domain; /* from a modifier such as :u; 0 follows the set */
};

int instrument_resolve(struct native *native);
int instrument_list(name_visitor *visit, void *context);
