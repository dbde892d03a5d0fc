/* The metrics that follow from others, such as instructions per cycle. Each is defined once, as a formula.
 * A report works out those whose terms it has, and `tally stat -g` counts those of a group. */
#pragma once

#include "model/model.h"

struct derived_formula {
    const char *formula; /* over presets and generic events; times are in nanoseconds */
    const char *unit;
    const char *name;   /* in reports; NULL if it is only for a group, or only has a phrase */
    const char *phrase; /* what follows its value on the row of its first term, in `tally stat`; or NULL */
    const char *group, *event, *description; /* NULL, or its group and what it is called there */
    bool needs_kernel; /* a clock runs in kernel mode too, so cycles of one mode would give a false rate */
};

/* From index 0; NULL past the last. */
const struct derived_formula *derived_formula_at(size_t index);

struct metric_group {
    const char *name;
    const char *advice; /* how to read it */
};

/* From index 0, or by name in any letter case; NULL if there is none. */
const struct metric_group *metric_group_at(size_t index);
const struct metric_group *metric_group_find(const char *name);

enum { DERIVED_TERMS_MAX = 2 };

/* A definition, with the metrics that are its terms. */
struct derived {
    const char *name; /* empty if it has only a phrase */
    const char *unit, *phrase;
    const struct tally_formula *formula;
    uint32_t terms[DERIVED_TERMS_MAX];
    double divisors[DERIVED_TERMS_MAX]; /* from a term's unit to the formula's */
    double divisor;                     /* from the formula's unit to `unit` */
};

/* Those with names come first. Free `items`. */
struct derived_list {
    struct derived *items;
    size_t count, named;
};

struct derived_list derived_find(struct model *model);

/* The one that goes on a metric's row, or NULL. */
const struct derived *derived_beside(const struct derived_list *list, const struct model *model,
                                     uint32_t metric);

/* From a value for each metric, or from a context's figures. NaN if a term is missing or it divides by zero.
 */
double derived_value(const struct derived *derived, const double *values);
double derived_at(const struct derived *derived, const struct model *model, uint32_t context);
struct estimate_range derived_range(const struct derived *derived, const struct model *model,
                                    uint32_t context);
