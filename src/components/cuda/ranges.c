#include "components/cuda/ranges.h"

#include "components/cuda/exit.h"
#include "components/cuda/libraries.h"
#include "os/failure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct range_series {
    int count;
    char metrics[GPU_TERMS_MAX][GPU_METRIC_SIZE];
    const char *names[GPU_TERMS_MAX];
    long double totals[GPU_TERMS_MAX];
    struct failure failure; /* its code is PAPI_OK until there is one */

    struct gpu_config config;
    struct gpu_context context;
    void *profiler; /* NULL while paused */
    uint8_t *data;  /* CUPTI decodes a range into this */
    size_t data_size;
    bool is_started, is_pushed;
};

static atomic_bool has_begun[CUDA_DEVICES_MAX], has_evaluated[CUDA_DEVICES_MAX];

struct range_series *series_create(int device, const struct gpu_term *terms, int count)
{
    struct range_series *const series = calloc(1, sizeof *series);
    for (const struct gpu_term *term = terms; series && term < terms + count; term++) {
        if (term->activity || term->device != device || series_find(series, term->metric) >= 0)
            continue;
        series->names[series->count] = memcpy(series->metrics[series->count], term->metric, GPU_METRIC_SIZE);
        series->count++;
    }
    return series;
}

int series_find(const struct range_series *series, const char *metric)
{
    for (int i = 0; i < series->count; i++)
        if (strcmp(series->metrics[i], metric) == 0)
            return i;
    return -1;
}

bool series_has_failed(const struct range_series *series)
{
    return series->failure.code != PAPI_OK;
}

int series_status(const struct range_series *series)
{
    return series->failure.code ? failure_restore(&series->failure) : PAPI_OK;
}

void series_fail(struct range_series *series)
{
    if (!series->failure.code)
        failure_save(&series->failure);
}

long double series_total(const struct range_series *series, int position)
{
    return series->totals[position];
}

const struct gpu_context *series_context(const struct range_series *series)
{
    return series->profiler ? &series->context : NULL;
}

/* The rest run with the series' context current, and keep to the order of NVIDIA's range_profiling sample. */

static int data_clear(struct range_series *series)
{
    return libcupti.data_clear(&PARAMETERS(cupti_data_clear, data, .profiler = series->profiler,
                                           .data_size = series->data_size, .data = series->data));
}

static int range_begin(struct range_series *series)
{
    int result = libcupti.start(&PARAMETERS(cupti_object, object, .object = series->profiler));
    series->is_started = !result;
    if (!result)
        result = libcupti.push(&PARAMETERS(cupti_push, name, .profiler = series->profiler, .name = "tally"));
    series->is_pushed = !result;
    return libcupti_check(result, "begin a range on the GPU");
}

static int range_end(struct range_series *series)
{
    struct cupti_stop stop = PARAMETERS(cupti_stop, is_complete, .profiler = series->profiler);
    const int popped =
        series->is_pushed ? libcupti.pop(&PARAMETERS(cupti_object, object, .object = series->profiler)) : 0;
    const int stopped = series->is_started ? libcupti.stop(&stop) : 0;
    series->is_pushed = series->is_started = false;
    if (!popped && !stopped && !stop.is_complete)
        return fail(PAPI_ECLOST, "CUPTI wants the GPU's work run again, for another pass" REMEDY
                                 "count fewer events at once");
    return libcupti_check(popped ? popped : stopped, "end a range on the GPU");
}

static int config_ensure(struct range_series *series)
{
    const struct chip_identity *chip;
    int result =
        series->config.host ? PAPI_OK : device_probe(series->context.device, series->context.handle, &chip);
    if (result == PAPI_OK && !series->config.host)
        result = gpu_config_make(chip, series->names, series->count, &series->config);
    if (result == PAPI_OK && series->config.passes > 1)
        return fail(PAPI_EMULPASS, "these events need %d passes on this GPU" REMEDY "count fewer at once",
                    series->config.passes);
    return result;
}

static int profiler_enable(struct range_series *series)
{
    struct cupti_enable enable = PARAMETERS(cupti_enable, profiler, .context = series->context.handle);
    int result = libcupti.enable(&enable);
    if (result)
        return libcupti_check(result, "start the range profiler");
    series->profiler = enable.profiler;
    struct cupti_data_size size =
        PARAMETERS(cupti_data_size, data_size, .profiler = series->profiler, .names = series->names,
                   .count = series->count, .ranges = 1, .tree_nodes = 1);
    result = libcupti.data_size(&size);
    series->data_size = size.data_size;
    if (!result && !(series->data = calloc(1, series->data_size)))
        return fail_memory();
    if (!result && !(result = data_clear(series)))
        result = libcupti.set_config(&PARAMETERS(
            cupti_set_config, level, .profiler = series->profiler, .image_size = series->config.image_size,
            .image = series->config.image, .data_size = series->data_size, .data = series->data,
            .range_mode = RANGE_BY_USER, .replay_mode = REPLAY_BY_USER, .ranges = 1, .levels = 1,
            .least_level = 1, .pass = 0, .level = 1));
    return libcupti_check(result, "set up the range profiler");
}

static void profiler_forget(struct range_series *series)
{
    free(series->data);
    series->data = NULL;
    series->profiler = NULL;
    series->is_pushed = series->is_started = false;
}

static void profiler_disable(struct range_series *series)
{
    if (series->is_started)
        range_end(series);
    if (series->profiler)
        libcupti.disable(&PARAMETERS(cupti_object, object, .object = series->profiler));
    profiler_forget(series);
}

/* CUPTI gives success and NaN for a value that it does not have. */
static int values_add(struct range_series *series)
{
    double values[GPU_TERMS_MAX];
    const int result =
        libcupti.evaluate(&PARAMETERS(cupti_evaluate, values, .host = series->config.host,
                                      .data = series->data, .data_size = series->data_size, .range = 0,
                                      .names = series->names, .count = series->count, .values = values));
    for (int i = 0; !result && i < series->count; i++) {
        if (!isfinite(values[i]) || values[i] < 0)
            return fail(PAPI_ECLOST,
                        "CUPTI has no value for " THE_EVENT
                        " on GPU %d, as when MIG instances share its unit or the model withholds it" REMEDY
                        "leave it out, or use a whole GPU",
                        series->names[i], series->context.device);
        series->totals[i] += values[i];
    }
    return libcupti_check(result, "evaluate the GPU's counters");
}

static int range_collect(struct range_series *series, bool was_idle)
{
    struct cupti_decode decode = PARAMETERS(cupti_decode, dropped, .profiler = series->profiler);
    struct cupti_data_info info =
        PARAMETERS(cupti_data_info, ranges, .data = series->data, .data_size = series->data_size);
    if (libcuda_check(libcuda.synchronize(), "wait for the GPU") != PAPI_OK || range_end(series) != PAPI_OK ||
        libcupti_check(libcupti.decode(&decode), "decode the GPU's counters") != PAPI_OK ||
        libcupti_check(libcupti.data_info(&info), "decode the GPU's counters") != PAPI_OK)
        return fail_again(PAPI_ECLOST);
    if (decode.dropped == 0 && info.ranges == 0 && was_idle)
        return PAPI_OK;
    if (decode.dropped > 0 || info.ranges != 1)
        return fail(PAPI_ECLOST,
                    "CUPTI kept %zu ranges and dropped %zu, where there was one" REMEDY
                    "make sure that nothing else in the process profiles the GPU",
                    info.ranges, decode.dropped);
    return values_add(series);
}

static void series_advance(struct range_series *series, bool was_idle, bool goes_on)
{
    if (!series->profiler)
        return;
    if (cuda_exit_check() != PAPI_OK || context_enter(&series->context) != PAPI_OK) {
        /* The profiler has gone with its context, and a call on it could crash. */
        series_fail(series);
        profiler_forget(series);
        return;
    }
    int result = range_collect(series, was_idle);
    /* Without the clearing, the next range's values would be those of this one. */
    if (result == PAPI_OK && goes_on &&
        (result = libcupti_check(data_clear(series), "clear the GPU's counters")) == PAPI_OK)
        result = range_begin(series);
    if (result != PAPI_OK)
        series_fail(series);
    if (result != PAPI_OK || !goes_on)
        profiler_disable(series);
    context_leave();
    cuda_exit_arm(&has_evaluated[series->context.device]);
}

void series_lap(struct range_series *series, bool was_idle)
{
    series_advance(series, was_idle, true);
}

void series_pause(struct range_series *series, bool was_idle)
{
    series_advance(series, was_idle, false);
}

void series_follow(struct range_series *series, const struct gpu_context *context)
{
    if (series->failure.code)
        return;
    series->context = *context;
    if (context_enter(context) != PAPI_OK) {
        series_fail(series);
        return;
    }
    /* Work that was queued earlier is not to be counted. */
    if (libcuda_check(libcuda.synchronize(), "wait for the GPU") != PAPI_OK ||
        config_ensure(series) != PAPI_OK || profiler_enable(series) != PAPI_OK ||
        range_begin(series) != PAPI_OK) {
        series_fail(series);
        profiler_disable(series);
    }
    context_leave();
    cuda_exit_arm(&has_begun[context->device]);
}

void series_destroy(struct range_series *series)
{
    series_pause(series, true);
    gpu_config_free(&series->config);
    free(series);
}
