/* Starting, reading and stopping event sets. */
#include "api/api.h"
#include "os/cycles.h"
#include "sets/direct.h"

#include <errno.h>
#include <tally.h>

__attribute__((noinline)) static int start_slowly(int set, int status, bool on_exec)
{
    if (status == DIRECT_DECLINED)
        status = eventset_start(set, on_exec);
    if (status == PAPI_ESYS && errno == EBADF && eventset_drop_counters(set))
        status = eventset_start(set, on_exec);
    return api_set_result(status);
}

int PAPI_start(int set)
{
    const int status = direct_start(set);
    return status == PAPI_OK ? status : start_slowly(set, status, false);
}

int tally_start_on_exec(int set)
{
    return start_slowly(set, DIRECT_DECLINED, true);
}

int PAPI_stop(int set, long long *values)
{
    const int status = direct_stop(set, values);
    return api_set_result(status == DIRECT_DECLINED ? eventset_stop(set, values) : status);
}

/* The slow halves stay out of line, so that the fast ones need few registers. */

__attribute__((noinline)) static int read_slowly(int set, long long *values, int status)
{
    if (!values)
        return api_result(fail(PAPI_EINVAL, "reading a set needs an array for its values, not NULL"));
    return api_set_result(status == DIRECT_DECLINED ? eventset_read_values(set, values, NULL, NULL, true)
                                                    : status);
}

__attribute__((noinline)) static int reset_slowly(int set, long long *sums, int status)
{
    return api_set_result(status == DIRECT_DECLINED ? eventset_reset(set, sums) : status);
}

int PAPI_read(int set, long long *values)
{
    const int status = values ? direct_read(set, values) : DIRECT_DECLINED;
    return __builtin_expect(status == PAPI_OK, 1) ? PAPI_OK : read_slowly(set, values, status);
}

int PAPI_read_ts(int set, long long *values, long long *cycles)
{
    if (!cycles)
        return api_result(fail_null(cycles));
    const int status = PAPI_read(set, values);
    *cycles = clock_cycles();
    return status;
}

int tally_read(int set, long long *counts, double *values, double *shares)
{
    return api_set_result(eventset_read_values(set, counts, values, shares, false));
}

int tally_read_intervals(int set, long long *counts, double *values, double *shares, double *lows,
                         double *highs)
{
    if (!lows || !highs)
        return api_result(lows ? fail_null(highs) : fail_null(lows));
    return api_set_result(eventset_read_intervals(set, counts, values, shares, lows, highs));
}

int PAPI_accum(int set, long long *values)
{
    if (!values)
        return read_slowly(set, values, DIRECT_DECLINED);
    const int status = direct_reset(set, values);
    return __builtin_expect(status == PAPI_OK, 1) ? PAPI_OK : reset_slowly(set, values, status);
}

int PAPI_reset(int set)
{
    const int status = direct_reset(set, NULL);
    return __builtin_expect(status == PAPI_OK, 1) ? PAPI_OK : reset_slowly(set, NULL, status);
}

int PAPI_write(int set, long long *values)
{
    return api_set_result(values ? eventset_write(set, values) : fail_null(values));
}
