#include "cost.h"

#include "classic.h"

static int call_once(int set, enum cost_call call, long long *values)
{
    long long timestamp;
    switch (call) {
    case COST_START_STOP: {
        int result = PAPI_start(set);
        return result == PAPI_OK ? PAPI_stop(set, values) : result;
    }
    case COST_READ:
        return PAPI_read(set, values);
    case COST_READ_TS:
        return PAPI_read_ts(set, values, &timestamp);
    case COST_ACCUM:
        return PAPI_accum(set, values);
    case COST_RESET:
        return PAPI_reset(set);
    default:
        return PAPI_OK;
    }
}

/* In so short a time, some events of a multiplexed set get no turn. The call's work is the same. */
static void require_done(int set, int result)
{
    if (result != PAPI_OK && (result != PAPI_ECNFLCT || PAPI_get_multiplex(set) != 1))
        classic_require(result);
}

struct spread cost_measure(int set, enum cost_call call, long long *cycles, long long iterations)
{
    long long *values = xcalloc(PAPI_num_events(set), sizeof *values);
    struct spread spread = {0};
    if (call != COST_START_STOP)
        classic_require(PAPI_start(set));
    require_done(set, call_once(set, call, values));
    for (long long i = 0; i < iterations; i++) {
        long long before = PAPI_get_real_cyc();
        int result = call_once(set, call, values);
        cycles[i] = PAPI_get_real_cyc() - before;
        require_done(set, result);
        spread_add(&spread, (double)cycles[i], (struct track){0});
    }
    if (call != COST_START_STOP)
        require_done(set, PAPI_stop(set, values));
    free(values);
    return spread;
}
