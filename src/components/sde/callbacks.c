/* The two functions that PAPI's libpapi exports for its own libsde, which looks them up by name.
 * Ours is told of overflow through sde_view.watch instead. */
#include "components/registry.h"

#pragma GCC visibility push(default)
void papi_sde_check_overflow_status(unsigned counter, long long latest);
int papi_sde_set_timer_for_overflow(void);
#pragma GCC visibility pop

void papi_sde_check_overflow_status(unsigned counter, long long latest)
{
    (void)counter, (void)latest;
    component_count_changed();
}

/* A set that overflows on such an event has its timer from the start. */
int papi_sde_set_timer_for_overflow(void)
{
    return PAPI_OK;
}
