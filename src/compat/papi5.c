/* The calls that later releases of PAPI removed, built on the low-level API. */
#include "api/api.h"

#include "os/clock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* Programs have since written their own, which must win over ours in a static link too. */
#define REPLACEABLE __attribute__((weak))

/* A thread's running counters. */
struct counters {
    int set;
    unsigned lifetime; /* of the library, when `set` was made */
    int rate_event;    /* what PAPI_flops or PAPI_flips counts; 0 after PAPI_start_counters */
    int64_t real_start, cpu_start, cpu_last;
    long long count_last;
    int count;
};

static atomic_uint lifetime;
static pthread_key_t key;
static int key_error;

static void lifetime_end(void)
{
    lifetime++;
}

static void counters_free(void *data)
{
    struct counters *const counters = data;
    int state;
    if (counters->set != PAPI_NULL && counters->lifetime == lifetime && !PAPI_state(counters->set, &state)) {
        if (state & PAPI_RUNNING)
            PAPI_stop(counters->set, NULL);
        PAPI_cleanup_eventset(counters->set);
        PAPI_destroy_eventset(&counters->set);
    }
    free(counters);
}

static void counters_end(struct counters *counters)
{
    pthread_setspecific(key, NULL);
    counters_free(counters);
}

static void key_create(void)
{
    key_error = pthread_key_create(&key, counters_free);
}

/* Starts the library if need be, and finds this thread's counters: NULL unless they are running. */
static int counters_find(struct counters **found)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static struct shutdown_hook hook = {.run = lifetime_end};
    *found = NULL;
    pthread_once(&once, key_create);
    if (key_error)
        return api_result(fail_system(key_error, "cannot keep counters for each thread"));
    if (!PAPI_is_initialized()) {
        const int version = PAPI_library_init(PAPI_VER_CURRENT);
        if (version < 0)
            return version;
        api_mark_level(PAPI_HIGH_LEVEL_INITED);
    }
    struct counters *const counters = pthread_getspecific(key);
    int state;
    if (!counters)
        api_on_shutdown(&hook);
    else if (counters->lifetime == lifetime && !PAPI_state(counters->set, &state) && state & PAPI_RUNNING)
        *found = counters;
    else /* a shutdown or a fork has ended them */
        counters_end(counters);
    return PAPI_OK;
}

static int counters_start(const int *codes, int count, int rate_event)
{
    struct counters *const counters = malloc(sizeof *counters);
    if (!counters || pthread_setspecific(key, counters)) {
        free(counters);
        return api_result(fail_memory());
    }
    *counters = (struct counters){PAPI_NULL, lifetime, rate_event, .count = count};
    int result = api_create_private_set(&counters->set);
    for (int i = 0; i < count && result == PAPI_OK; i++)
        result = PAPI_add_event(counters->set, codes[i]);
    if (result == PAPI_OK && rate_event) {
        counters->real_start = clock_real_ns();
        counters->cpu_start = counters->cpu_last = clock_thread_ns();
    }
    if (result == PAPI_OK)
        result = PAPI_start(counters->set);
    if (result)
        counters_end(counters);
    return result;
}

REPLACEABLE int PAPI_num_counters(void)
{
    struct counters *counters;
    const int result = counters_find(&counters);
    return result ? result : PAPI_num_hwctrs();
}

REPLACEABLE int PAPI_start_counters(int *codes, int number)
{
    if (!codes || number <= 0)
        return api_result(fail(PAPI_EINVAL, "PAPI_start_counters needs at least one event"));
    struct counters *counters;
    const int result = counters_find(&counters);
    if (counters)
        return api_result(fail_as(WRONG_STATE, PAPI_EINVAL,
                                  "this thread's counters are running" REMEDY "call PAPI_stop_counters"));
    return result ? result : counters_start(codes, number, 0);
}

static int room_check(const struct counters *counters, const long long *values, int room)
{
    if (values && room >= counters->count)
        return PAPI_OK;
    return api_result(fail(PAPI_EINVAL, "%d counters are running, but there is room for %d values",
                           counters->count, values ? room : 0));
}

/* One accum, so that nothing is lost between the reading and the reset. */
static int counters_collect(long long *values, int room, bool add)
{
    struct counters *counters;
    int result = counters_find(&counters);
    if (result)
        return result;
    if (!counters || counters->rate_event)
        return api_result(
            fail_as(WRONG_STATE, PAPI_EINVAL, "this thread has not called PAPI_start_counters"));
    if ((result = room_check(counters, values, room)))
        return result;
    for (int i = 0; i < counters->count && !add; i++)
        values[i] = 0;
    return PAPI_accum(counters->set, values);
}

REPLACEABLE int PAPI_read_counters(long long *values, int number)
{
    return counters_collect(values, number, false);
}

REPLACEABLE int PAPI_accum_counters(long long *values, int number)
{
    return counters_collect(values, number, true);
}

REPLACEABLE int PAPI_stop_counters(long long *values, int number)
{
    struct counters *counters;
    int result = counters_find(&counters);
    if (result)
        return result;
    if (!counters)
        return PAPI_rate_stop() ? fail_as(WRONG_STATE, PAPI_ENOTRUN, "this thread has no counters running")
                                : PAPI_OK;
    /* After PAPI_flops, callers pass any array that they have, with no room. */
    if (counters->rate_event && number < counters->count)
        values = NULL;
    if (values && (result = room_check(counters, values, number)))
        return result;
    result = PAPI_stop(counters->set, values);
    counters_end(counters);
    return result;
}

static int rate_measure(int event, float *real_time, float *cpu_time, long long *count, float *millions)
{
    if (!real_time || !cpu_time || !count || !millions)
        return api_result(fail(PAPI_EINVAL, "PAPI_flops and PAPI_flips need four places for their results"));
    struct counters *counters;
    int result = counters_find(&counters);
    if (result)
        return result;
    if (!counters) {
        *real_time = *cpu_time = *millions = 0;
        *count = 0;
        return counters_start(&event, 1, event);
    }
    if (counters->rate_event != event)
        return api_result(fail_as(WRONG_STATE, PAPI_EINVAL,
                                  "this thread counts other events" REMEDY "call PAPI_stop_counters"));
    if ((result = PAPI_read(counters->set, count)))
        return result;
    const int64_t cpu = clock_thread_ns();
    *real_time = (float)(clock_real_ns() - counters->real_start) / 1e9F;
    *cpu_time = (float)(cpu - counters->cpu_start) / 1e9F;
    *millions = cpu > counters->cpu_last
                    ? 1e3F * (float)(*count - counters->count_last) / (float)(cpu - counters->cpu_last)
                    : 0;
    counters->cpu_last = cpu;
    counters->count_last = *count;
    return PAPI_OK;
}

REPLACEABLE int PAPI_flops(float *real_time, float *cpu_time, long long *operations, float *mflops)
{
    return rate_measure(PAPI_FP_OPS, real_time, cpu_time, operations, mflops);
}

REPLACEABLE int PAPI_flips(float *real_time, float *cpu_time, long long *instructions, float *mflips)
{
    return rate_measure(PAPI_FP_INS, real_time, cpu_time, instructions, mflips);
}

int tally_perror_code(int code, char *text, int size)
{
    const char *const phrase = PAPI_strerror(code);
    /* Callers print `text` without looking at the result. */
    if (text && size > 0)
        snprintf(text, size, "%s", phrase ? phrase : "Unknown error code");
    else if (phrase)
        fprintf(stderr, "%s\n", phrase);
    return phrase ? PAPI_OK : api_result(fail(PAPI_EINVAL, "%d is not a PAPI result code", code));
}
