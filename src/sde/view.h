/* How libpapi's sde component sees the events in libsde. This is private between the two.
 *
 * libsde says what each event is now; baselines and the arithmetic of groups are the reader's.
 * Events and memberships are never freed, so their addresses hold for the life of the process.
 * Except for `write` and `collect`, nothing here takes a lock or allocates. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The number in the name changes with anything in this file. */
#define SDE_VIEW      tally_sde_view_1
#define SDE_VIEW_NAME "tally_sde_view_1"

enum { SDE_NAME_MAX = 1024, SDE_GROUP_DEPTH_MAX = 16 };

enum sde_shape {
    SDE_ABSENT,    /* it has been unregistered */
    SDE_NUMBER,    /* a variable, a callback or a created counter */
    SDE_GROUP,     /* a number made from its members */
    SDE_COLLECTION /* a recorder, one of its quantiles, or a counting set */
};

union sde_number {
    int64_t whole;
    double real;
};

struct sde_state {
    enum sde_shape shape;
    uint32_t serial; /* events are numbered from 0 */
    uint64_t ended;  /* when it was last unregistered, or 0 */
    bool real, narrow /* an int */, instant, writable;
    int rule; /* of a group: PAPI_SDE_SUM, _MAX or _MIN */
    const struct sde_member *members;
};

/* It counts only if it joined after both the member and the group last ended. */
struct sde_member {
    struct sde_event *event;
    _Atomic uint64_t joined;
    struct sde_member *next;
};

struct sde_view {
    /* By "LIBRARY::EVENT"; NULL if that has never been registered. */
    struct sde_event *(*find)(const char *name);
    /* In order of first registration, starting from NULL. */
    struct sde_event *(*next)(const struct sde_event *event);
    const char *(*name)(const struct sde_event *event);
    void (*describe)(struct sde_event *event, char *text, size_t size);

    /* With `number`, also reads an SDE_NUMBER. */
    void (*inspect)(struct sde_event *event, struct sde_state *state, union sde_number *number);
    /* These two return SDE_OK or an SDE_E* code. `collect` makes a copy, which `dispose` frees. */
    int (*write)(struct sde_event *event, union sde_number number);
    int (*collect)(struct sde_event *event, void **copy, void (**dispose)(void *));

    uint32_t (*count)(void);
    /* A clock that ticks at each joining and ending. */
    uint64_t (*now)(void);
    /* While the sum of `change` is positive, `notify` follows each increment of `event`, or with
     * NULL of any created counter. */
    void (*watch)(struct sde_event *event, void (*notify)(void), int change);
};
