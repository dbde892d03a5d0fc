/* The units that events come in, and how an amount of each is written for people. */
#pragma once

#include "common/number.h"

struct unit {
    const char *name;
    const char *base; /* "s", "J" or "B" */
    double per_base;  /* how many make one of `base` */
};

/* NULL for a plain count, or a unit that cannot be converted. */
const struct unit *unit_find(const char *name);

/* An amount with the prefix that suits it, as "12.30 ms" or "1.50 GB"; "-" for NaN. A plain count keeps
 * all its digits. */
struct number unit_amount(double value, const char *unit);

/* For a column that keeps one unit whatever its values: that unit, and a value in it. */
const char *unit_of_column(const char *unit);
struct number unit_in_column(double value, const char *unit);
