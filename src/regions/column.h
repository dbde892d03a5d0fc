/* The figures kept for each region: the time, then one column for each event, and for each term of
 * an event that is worked out from the region's own counts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <tally.h>

enum { EVENTS_MAX = 255, TERMS_MAX = 1024, COLUMNS_MAX = EVENTS_MAX + TERMS_MAX };

enum column_type {
    COLUMN_DELTA,   /* the change from begin to end */
    COLUMN_INSTANT, /* the value at the end */
    COLUMN_AVERAGE, /* the mean of the values at begin and end */
    COLUMN_RATIO,   /* a formula that is no sum */
};

/* It owns all that it points to but `component`, since it outlasts PAPI_shutdown. */
struct column {
    char *name;        /* in the report */
    const char *event; /* the end of `name`; for a term, the rest is a prefix */
    enum column_type type;
    bool real;          /* its cells hold doubles */
    bool gauge;         /* its event is a level */
    bool may_be_absent; /* the program registers its event */
    bool hidden;        /* a term that the report has no use for */

    /* For a column that takes no counter: its formula, and the earlier columns that are its terms. */
    struct tally_formula *computed;
    int *terms;
    int term_count;

    const char *component;
    char *unit, *formula;
    enum tally_scope scope;
    enum tally_role role;
    enum tally_basis basis;
    int modes;
};

/* Starts a column for an event as `set` counts it, with the type that suits it. Its name is `prefix`
 * and then `event`. The caller fills in `terms`. */
int column_create(struct column *column, int set, const char *prefix, const char *event);
void column_destroy(struct column *column);

/* An event in a set. */
struct counter_slot {
    int code;
    bool real, gauge;
};

struct region_counting {
    bool multiplex;     /* PAPI_MULTIPLEX */
    bool whole_process; /* TALLY_REGION_SCOPE=process */
};

union cell {
    int64_t whole;
    double real;
};

static inline double cell_value(union cell cell, bool real)
{
    return real ? cell.real : (double)cell.whole;
}

/* In `whole`, for a count that could not be taken. As a double it is -0, which is never stored. */
#define NOT_COUNTED INT64_MIN
