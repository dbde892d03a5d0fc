/* Wall and CPU time. These need no init, and are safe in a signal handler. */
#include "os/clock.h"
#include "os/cycles.h"

#include <papi.h>
#include <stdatomic.h>

static atomic_llong epoch_offset;

__attribute__((cold, noinline)) static long long offset_fix(void)
{
    long long fixed = 0;
    const long long offset = (clock_ns(CLOCK_REALTIME) - clock_real_ns()) | 1;
    return atomic_compare_exchange_strong(&epoch_offset, &fixed, offset) ? offset : fixed;
}

/* Clients compare these between processes, so they count from 1970; but they follow the
 * monotonic clock, so that setting the date cannot make an interval negative. */
long long PAPI_get_real_nsec(void)
{
    long long offset = atomic_load_explicit(&epoch_offset, memory_order_relaxed);
    if (!offset)
        offset = offset_fix();
    return clock_real_ns() + offset;
}

long long PAPI_get_real_usec(void)
{
    return PAPI_get_real_nsec() / 1000;
}

long long PAPI_get_real_cyc(void)
{
    return clock_cycles();
}

long long PAPI_get_virt_nsec(void)
{
    return clock_thread_ns();
}

long long PAPI_get_virt_usec(void)
{
    return clock_thread_ns() / 1000;
}

long long PAPI_get_virt_cyc(void)
{
    return clock_cycles_of(clock_thread_ns());
}
