/* The rate calls. Each thread has one set for them, which the latest kind of call has filled. */
#include "api/api.h"
#include "os/clock.h"
#include "os/local.h"
#include "os/lock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { RATE_EVENTS = 3 };

/* What a call counts: an event, and perhaps cycles and reference cycles after it. */
struct rate {
    int code;
    int event_count;
};

struct rate_meter {
    struct rate rate; /* with no events while stopped */
    int set;
    int places[RATE_EVENTS]; /* in the set; -1 for reference cycles on a CPU that has none */
    unsigned shutdowns_seen;
    long long counts[RATE_EVENTS];
    int64_t real_ns, cpu_ns;
};

/* Since the last call. */
struct rate_interval {
    long long counts[RATE_EVENTS];
    double real_seconds, cpu_seconds;
};

static THREAD_LOCAL struct rate_meter *own_meter;
static atomic_uint shutdowns;
static pthread_key_t exit_key;
static bool have_key;

static void on_shutdown(void)
{
    shutdowns++;
}

/* A shutdown destroys the set, and a fork stops it. */
static bool meter_is_running(const struct rate_meter *meter)
{
    int state;
    return meter && meter->set != PAPI_NULL && meter->shutdowns_seen == shutdowns &&
           PAPI_state(meter->set, &state) == PAPI_OK && (state & PAPI_RUNNING);
}

static void meter_stop(struct rate_meter *meter)
{
    lock_take(LOCK_LIBRARY);
    if (meter_is_running(meter))
        PAPI_stop(meter->set, NULL);
    if (meter->set != PAPI_NULL && meter->shutdowns_seen == shutdowns) {
        PAPI_cleanup_eventset(meter->set);
        PAPI_destroy_eventset(&meter->set);
    }
    *meter = (struct rate_meter){.set = PAPI_NULL};
    lock_release(LOCK_LIBRARY);
}

static void on_thread_exit(void *meter)
{
    meter_stop(meter);
    free(meter);
    own_meter = NULL;
}

static int meter_create(void)
{
    lock_take(LOCK_LEAF);
    have_key = have_key || pthread_key_create(&exit_key, on_thread_exit) == 0;
    const bool keyed = have_key;
    lock_release(LOCK_LEAF);
    struct rate_meter *const meter = malloc(sizeof *meter);
    if (!meter || !keyed || pthread_setspecific(exit_key, meter) != 0) {
        free(meter);
        return fail_memory();
    }
    *meter = (struct rate_meter){.set = PAPI_NULL};
    own_meter = meter;
    return PAPI_OK;
}

static int meter_fill(struct rate_meter *meter, struct rate rate)
{
    const int codes[RATE_EVENTS] = {rate.code, PAPI_TOT_CYC, PAPI_REF_CYC};
    int result = api_create_private_set(&meter->set), added = 0;
    for (int i = 0; result == PAPI_OK && i < rate.event_count; i++) {
        if (i > 0 && codes[i] == rate.code)
            meter->places[i] = 0;
        else if (i > 0 && codes[i] == PAPI_REF_CYC && PAPI_query_event(PAPI_REF_CYC) != PAPI_OK)
            meter->places[i] = -1;
        else if ((result = PAPI_add_event(meter->set, codes[i])) == PAPI_OK)
            meter->places[i] = added++;
    }
    return result;
}

static int meter_start(struct rate rate)
{
    static struct shutdown_hook hook = {.run = on_shutdown};
    int result = PAPI_is_initialized() ? PAPI_OK : PAPI_library_init(PAPI_VER_CURRENT);
    if (result < 0 || (!own_meter && (result = meter_create()) != PAPI_OK))
        return result;
    api_on_shutdown(&hook);

    struct rate_meter *const meter = own_meter;
    meter_stop(meter);
    meter->shutdowns_seen = shutdowns;
    if ((result = meter_fill(meter, rate)) != PAPI_OK || (result = PAPI_start(meter->set)) != PAPI_OK) {
        meter_stop(meter);
        return result;
    }
    meter->rate = rate;
    meter->real_ns = clock_real_ns();
    meter->cpu_ns = clock_thread_ns();
    return PAPI_read(meter->set, meter->counts);
}

static int meter_read(struct rate_meter *meter, struct rate_interval *interval)
{
    long long counts[RATE_EVENTS] = {0};
    const int result = PAPI_read(meter->set, counts);
    if (result != PAPI_OK) {
        meter_stop(meter);
        return result;
    }
    const int64_t real_ns = clock_real_ns(), cpu_ns = clock_thread_ns();
    for (int i = 0; i < meter->rate.event_count; i++) {
        const int place = meter->places[i];
        interval->counts[i] = place < 0 ? 0 : counts[place] - meter->counts[place];
    }
    interval->real_seconds = (double)(real_ns - meter->real_ns) / 1e9;
    interval->cpu_seconds = (double)(cpu_ns - meter->cpu_ns) / 1e9;
    for (int i = 0; i < RATE_EVENTS; i++)
        meter->counts[i] = counts[i];
    meter->real_ns = real_ns;
    meter->cpu_ns = cpu_ns;
    return PAPI_OK;
}

/* A call that starts the counters gives zeros. */
static int rate_measure(struct rate rate, float *real_time, float *cpu_time, struct rate_interval *interval)
{
    *interval = (struct rate_interval){0};
    struct rate_meter *const meter = own_meter;
    const bool going = meter_is_running(meter) && meter->rate.code == rate.code &&
                       meter->rate.event_count == rate.event_count;
    const int result = going ? meter_read(meter, interval) : meter_start(rate);
    if (result == PAPI_OK) {
        *real_time = (float)interval->real_seconds;
        *cpu_time = (float)interval->cpu_seconds;
    }
    return result;
}

static int null_result(const char *function)
{
    return api_result(fail(PAPI_EINVAL, "%s was given NULL for one of its results", function));
}

static float per(long long count, double divisor)
{
    return divisor > 0 ? (float)((double)count / divisor) : 0;
}

int PAPI_ipc(float *real_time, float *cpu_time, long long *instructions, float *ipc)
{
    if (!real_time || !cpu_time || !instructions || !ipc)
        return null_result(__func__);
    struct rate_interval interval;
    const int result = rate_measure((struct rate){PAPI_TOT_INS, 2}, real_time, cpu_time, &interval);
    if (result == PAPI_OK) {
        *instructions = interval.counts[0];
        *ipc = per(interval.counts[0], (double)interval.counts[1]);
    }
    return api_result(result);
}

int PAPI_epc(int code, float *real_time, float *cpu_time, long long *reference_cycles, long long *cycles,
             long long *events, float *epc)
{
    if (!real_time || !cpu_time || !reference_cycles || !cycles || !events || !epc)
        return null_result(__func__);
    struct rate_interval interval;
    const int result =
        rate_measure((struct rate){code ? code : PAPI_TOT_INS, 3}, real_time, cpu_time, &interval);
    if (result == PAPI_OK) {
        *events = interval.counts[0];
        *cycles = interval.counts[1];
        *reference_cycles = interval.counts[2];
        *epc = per(interval.counts[0], (double)interval.counts[1]);
    }
    return api_result(result);
}

/* Millions for each second of CPU time. */
static int millions_measure(int code, float *real_time, float *cpu_time, long long *count, float *millions)
{
    struct rate_interval interval;
    const int result = rate_measure((struct rate){code, 1}, real_time, cpu_time, &interval);
    if (result == PAPI_OK) {
        *count = interval.counts[0];
        *millions = per(interval.counts[0], interval.cpu_seconds * 1e6);
    }
    return api_result(result);
}

int PAPI_flops_rate(int code, float *real_time, float *cpu_time, long long *operations, float *mflops)
{
    if (!real_time || !cpu_time || !operations || !mflops)
        return null_result(__func__);
    if (code != PAPI_FP_OPS && code != PAPI_SP_OPS && code != PAPI_DP_OPS)
        return api_result(fail_as(BAD_INPUT, PAPI_ENOEVNT,
                                  "PAPI_flops_rate takes PAPI_FP_OPS, PAPI_SP_OPS or PAPI_DP_OPS"));
    return millions_measure(code, real_time, cpu_time, operations, mflops);
}

int PAPI_flips_rate(int code, float *real_time, float *cpu_time, long long *instructions, float *mflips)
{
    if (!real_time || !cpu_time || !instructions || !mflips)
        return null_result(__func__);
    if (code != PAPI_FP_INS && code != PAPI_VEC_SP && code != PAPI_VEC_DP)
        return api_result(fail_as(BAD_INPUT, PAPI_ENOEVNT,
                                  "PAPI_flips_rate takes PAPI_FP_INS, PAPI_VEC_SP or PAPI_VEC_DP"));
    return millions_measure(code, real_time, cpu_time, instructions, mflips);
}

int PAPI_rate_stop(void)
{
    if (!meter_is_running(own_meter))
        return api_result(fail_as(WRONG_STATE, PAPI_ENOEVNT,
                                  "PAPI_rate_stop has nothing to stop: no rate call is counting"));
    meter_stop(own_meter);
    return PAPI_OK;
}
