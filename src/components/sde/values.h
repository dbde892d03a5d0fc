/* What a software-defined event is worth to one event set: its origins, and its group's sum.
 * Nothing here but origins_begin allocates, and nothing takes a lock. */
#pragma once

#include "sde/view.h"

/* Where each counter stood when the set was started, and when it was last reset. */
struct origins {
    const struct sde_view *view;
    struct sde_origin *of_serial;
    uint32_t room;
    uint64_t run;   /* origins of other runs are void */
    uint64_t began; /* by the view's clock */
};

struct sde_value {
    enum sde_shape shape;
    bool real;
    bool narrow; /* it is one int, whose changes are taken modulo 2^32 */
    /* It is a sum of changes, so the set can take a baseline off it. If not, as for the larger of
     * two changes, it is already measured from the last reset. */
    bool additive;
    union sde_number since_start, since_reset;
};

enum value_access {
    VALUE_INSPECT, /* all but the numbers */
    VALUE_READ,
    VALUE_START, /* these two move origins */
    VALUE_RESET,
};

/* Results are PAPI_OK or a code from fail(). */

/* Begins a run, in which every origin is zero until VALUE_START or VALUE_RESET moves it. */
int origins_begin(struct origins *origins);
void origins_free(struct origins *origins);

/* `event` is NULL if it has never been registered. A bare PAPI_ECLOST says that it, or a member of its
 * group, was unregistered in this run. */
int value_get(struct origins *origins, struct sde_event *event, enum value_access access,
              struct sde_value *value);

union sde_number number_subtract(union sde_number left, union sde_number right, bool real);
