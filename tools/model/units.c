#include "model/units.h"

#include "common/alloc.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const struct unit units[] = {
    {"ns", "s", 1e9},
    {"nanoseconds", "s", 1e9}, /* as pprof spells it */
    {"us", "s", 1e6},
    {"microseconds", "s", 1e6},
    {"ms", "s", 1e3},
    {"milliseconds", "s", 1e3},
    {"s", "s", 1},
    {"seconds", "s", 1},
    {"2^-32 Joules", "J", 0x1p32},
    {"nJ", "J", 1e9},
    {"uJ", "J", 1e6},
    {"mJ", "J", 1e3},
    {"J", "J", 1},
    {"Joules", "J", 1},
    {"B", "B", 1},
    {"bytes", "B", 1},
    {"MiB", "B", 0x1p-20},
};

const struct unit *unit_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcmp(units[i].name, name) == 0)
            return &units[i];
    return NULL;
}

struct number unit_amount(double value, const char *unit)
{
    static const char *const small[] = {"", "m", "u", "n"};
    const struct unit *const known = unit_find(unit);
    struct number number = value == round(value) ? number_fixed(value, 0) : number_real(value);
    if (isnan(value) || value == 0 || !*unit || strcmp(unit, "count") == 0)
        return number;
    if (!known) {
        snprintf(number.text + strlen(number.text), sizeof number.text - strlen(number.text), " %s", unit);
        return number;
    }
    value /= known->per_base;
    /* Nobody reads kiloseconds, or millibytes. */
    if (*known->base == 'B' || (*known->base != 's' && fabs(value) >= 1))
        return number_scaled(value, known->base);
    size_t step = 0;
    for (; fabs(value) < 0.999995 && step + 1 < COUNT_OF(small); step++)
        value *= 1000;
    snprintf(number.text, sizeof number.text, "%.40s %s%s",
             number_fixed(value, step + 1 < COUNT_OF(small) ? 2 : 0).text, small[step], known->base);
    return number;
}

const char *unit_of_column(const char *unit)
{
    const struct unit *const known = unit_find(unit);
    return !known || known->per_base <= 1 ? unit : *known->base == 's' ? "ms" : known->base;
}

struct number unit_in_column(double value, const char *unit)
{
    const struct unit *const from = unit_find(unit), *const to = unit_find(unit_of_column(unit));
    if (!from || !to)
        return number_real(value);
    return number_fixed(value / from->per_base * to->per_base, to->per_base > 1 ? 2 : 3);
}
