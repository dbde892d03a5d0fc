/* Keeps the events of overflow handlers out of a set's counts.
 *
 * To stop the counters around each handler would cost more than the signal does. So they run on:
 * the set's totals are frozen when handlers begin, and what the counters gain until the thaw is
 * taken off every later reading. */
#pragma once

#include "sets/eventset.h"

struct exclusion;

/* For the part of a set that counts its thread. NULL without memory; released with free(). */
struct exclusion *exclusion_create(const struct eventset *set, const struct part *part);

/* In place of the component's `read`, and as safe. Totals never fall. */
int exclusion_read(struct exclusion *exclusion, uint64_t *totals, struct coverage *coverage);

/* These three are for the thread that is counted. */
void exclusion_freeze(struct exclusion *exclusion);
void exclusion_thaw(struct exclusion *exclusion);
/* Thaws, and lets the events since the freeze count after all. */
void exclusion_cancel(struct exclusion *exclusion);

bool exclusion_is_frozen(const struct exclusion *exclusion);
/* A channel's total at the last reading, and how much has been taken off it. */
uint64_t exclusion_latest(const struct exclusion *exclusion, int channel);
uint64_t exclusion_amount(const struct exclusion *exclusion, int channel);
