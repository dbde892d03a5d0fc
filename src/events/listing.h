/* The native events that each component lists, kept in its order. The caller holds LOCK_CATALOG. */
#pragma once

#include "components/component.h"

/* A component's natives. native_place() holds each one's position, plus 1. */
struct listing {
    int component;
    int *codes;
    int count;
    int probed_count; /* the rest are for TALLY_ENUM_KNOWN only */
    bool has_probed, has_unprobed;
    bool has_countable; /* `countable` is known */
    int countable;
};

/* Empty until it is filled. */
struct listing *listing_of(int component);
/* Starts the component and lists its names, if that is not done yet. `afresh` does it again for a
 * component whose events change. */
int listing_fill(int component, bool afresh, bool with_unprobed);
/* Visits all its names, with their prefix, and without asking the kernel about them. */
int listing_visit(int component, name_visitor *visit, void *context);
void listings_forget(void);
