#include "components/meter/meters.h"

#include "components/meter/poller.h"
#include "components/meter/sysfile.h"
#include "os/clock.h"
#include "os/failure.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A native's `encoding`. */
struct meter_encoding {
    int source_count;
    struct meter_source sources[];
};

/* An open source. */
struct meter_input {
    const struct meter_source *source;
    int fd;
    int channel;
    bool gauge;
    bool outside_sysfs;
    bool real; /* the last input of an FP64 event */
    struct wrap wrap;
};

struct meters {
    struct meter_input *inputs;
    int input_count, channel_count;
    struct poll poll;
    bool polled;
    bool fears_suspend;
    int64_t asleep_ns; /* at most this much of the machine's time had passed in suspend at the start */
};

static int file_open(const struct meter_source *source)
{
    return sysfile_open(source->place, O_RDONLY);
}

static int file_get(const struct meter_source *source, int fd, uint64_t *number)
{
    return sysfile_read_number(fd, source->place, source->may_be_negative, number);
}

static int file_put(const struct meter_source *source, uint64_t number)
{
    return sysfile_write_number(source->place, number);
}

const struct meter_source_type source_file = {
    .open = file_open, .close = sysfile_close, .read = file_get, .write = file_put};

struct meter_source source_of_file(const char *path, ...)
{
    struct meter_source source = {.type = &source_file};
    va_list arguments;
    va_start(arguments, path);
    vsnprintf(source.place, sizeof source.place, path, arguments);
    va_end(arguments);
    return source;
}

void meter_offer(struct event_table *table, const struct event_spec *spec, const struct meter_source *sources,
                 int count)
{
    const size_t size = sizeof(struct meter_encoding) + count * sizeof *sources;
    struct meter_encoding *const meter = calloc(1, size);
    if (!meter) {
        table->short_of_memory = true;
        return;
    }
    meter->source_count = count;
    memcpy(meter->sources, sources, count * sizeof *sources);
    event_table_add(table, spec, meter, size);
    free(meter);
}

static int64_t input_now(const struct meter_input *input)
{
    return input->source->wrap.patience_ns ? clock_real_ns() : 0;
}

static int input_sample(const struct meter_input *input, uint64_t *reading)
{
    const int result = input->source->type->read(input->source, input->fd, reading);
    return result == PAPI_OK && input->outside_sysfs ? sysfile_check_present(input->fd, input->source->place)
                                                     : result;
}

static int input_begin(struct meter_input *input)
{
    const struct meter_source *const source = input->source;
    uint64_t reading;
    const int result = input_sample(input, &reading);
    if (result != PAPI_OK || input->gauge)
        return result;
    return wrap_explain(wrap_begin(&input->wrap, &source->wrap, reading, input_now(input)), source->place);
}

static int input_read(struct meter_input *input, uint64_t *value)
{
    const struct meter_source *const source = input->source;
    enum wrap_verdict verdict;
    do {
        uint64_t reading;
        *value = input->wrap.total;
        const int result = input_sample(input, &reading);
        if (result != PAPI_OK)
            return result;
        if (input->gauge)
            *value = reading;
        verdict = input->gauge ? WRAP_OK
                               : wrap_advance(&input->wrap, &source->wrap, reading, input_now(input), value);
    } while (verdict == WRAP_RACED);
    if (source->multiplier)
        *value = (uint64_t)((unsigned __int128)*value * source->multiplier >> source->shift);
    return wrap_explain(verdict, source->place);
}

static void input_close(const struct meter_input *input)
{
    if (input->source->type->close)
        input->source->type->close(input->fd);
}

/* Opens its source and proves that it can be read. */
static int input_open(struct meter_input *input)
{
    if (input->source->type->open && (input->fd = input->source->type->open(input->source)) < 0)
        return input->fd;
    input->outside_sysfs = input->source->type == &source_file && !sysfile_is_sysfs(input->fd);
    const int result = input_begin(input);
    if (result == PAPI_OK)
        return result;
    input_close(input);
    /* Nothing has been lost yet: this is an event that the machine lacks. */
    const bool absent = result == PAPI_ECLOST || (result == PAPI_ESYS && !result_is_shortage(result));
    return absent ? fail_as(UNSUPPORTED, PAPI_ENOEVNT, "%s", failure_text()) : result;
}

int source_try(const struct meter_source *source)
{
    struct meter_input input = {.source = source};
    const int result = input_open(&input);
    if (result == PAPI_OK)
        input_close(&input);
    return result;
}

void meters_describe(PAPI_component_info_t *info)
{
    info->default_domain = info->available_domains = PAPI_DOM_ALL;
    info->default_granularity = info->available_granularities = PAPI_GRN_SYS;
}

/* Only the boot clock runs during a suspend. Each of these reads the clocks in the order that makes
 * a delay between the two look like less sleep since the start, never more. */
static void suspend_watch(struct meters *meters)
{
    const int64_t awake = clock_real_ns();
    meters->asleep_ns = clock_ns(CLOCK_BOOTTIME) - awake;
}

static int suspend_check(const struct meters *meters)
{
    const int64_t since_boot = clock_ns(CLOCK_BOOTTIME);
    if (since_boot - clock_real_ns() <= meters->asleep_ns)
        return PAPI_OK;
    return fail(PAPI_ECLOST, "the machine was suspended, which may clear its energy counters" REMEDY
                             "start the set again, or keep it awake with `systemd-inhibit`");
}

/* A failure here comes again in the owner's next read, if it matters. */
static void meters_poll(void *context)
{
    struct meters *const meters = context;
    uint64_t value;
    for (int i = 0; i < meters->input_count; i++)
        if (meters->inputs[i].source->wrap.poll_ns)
            input_read(&meters->inputs[i], &value);
}

int meters_create(const struct target *target, counters_t **counters)
{
    (void)target;
    struct meters *const meters = *counters = calloc(1, sizeof *meters);
    if (!meters)
        return fail_memory();
    meters->poll = (struct poll){.run = meters_poll, .context = meters};
    return PAPI_OK;
}

int meters_add(counters_t *counters, const struct counter_request *request)
{
    struct meters *const meters = counters;
    const struct native *const native = request->native;
    const struct meter_encoding *const meter = native->encoding;
    struct meter_input *inputs =
        reallocarray(meters->inputs, meters->input_count + meter->source_count, sizeof *inputs);
    if (!inputs)
        return fail_memory();
    meters->inputs = inputs;
    inputs += meters->input_count;

    for (int i = 0; i < meter->source_count; i++) {
        inputs[i] = (struct meter_input){
            .source = &meter->sources[i],
            .channel = meters->channel_count,
            .gauge = native->gauge,
            .real = native->data_type == PAPI_DATATYPE_FP64 && i == meter->source_count - 1,
        };
        const int result = input_open(&inputs[i]);
        if (result != PAPI_OK) {
            while (i--)
                input_close(&inputs[i]);
            return result;
        }
    }
    meters->input_count += meter->source_count;
    meters->fears_suspend |= meter->sources[0].cleared_by_suspend;
    suspend_watch(meters);
    meters->channel_count++;
    return 1;
}

int meters_start(counters_t *counters)
{
    struct meters *const meters = counters;
    int64_t interval = 0;
    if (meters->fears_suspend)
        suspend_watch(meters);
    for (int i = 0; i < meters->input_count; i++) {
        struct meter_input *const input = &meters->inputs[i];
        if (input->gauge)
            continue;
        const int result = input_begin(input);
        if (result != PAPI_OK)
            return result;
        const struct wrap_rule *const rule = &input->source->wrap;
        const bool may_wrap = rule->poll_ns && !(rule->maybe_32_bits && input->wrap.wide);
        if (may_wrap && (!interval || rule->poll_ns < interval))
            interval = rule->poll_ns;
    }
    if (!interval || meters->polled)
        return PAPI_OK;
    meters->poll.interval_ns = interval;
    const int result = poller_add(&meters->poll);
    meters->polled = result == PAPI_OK;
    return result;
}

int meters_stop(counters_t *counters)
{
    struct meters *const meters = counters;
    if (meters->polled)
        poller_remove(&meters->poll);
    meters->polled = false;
    return PAPI_OK;
}

int meters_read(counters_t *counters, uint64_t *totals, struct coverage *coverage)
{
    (void)coverage;
    struct meters *const meters = counters;
    memset(totals, 0, meters->channel_count * sizeof *totals);
    for (int i = 0; i < meters->input_count; i++) {
        struct meter_input *const input = &meters->inputs[i];
        uint64_t value;
        const int result = input_read(input, &value);
        if (result != PAPI_OK)
            return result;
        totals[input->channel] += value;
        if (input->real) {
            const double real = (double)totals[input->channel] / 1e6;
            memcpy(&totals[input->channel], &real, sizeof real);
        }
    }
    return meters->fears_suspend ? suspend_check(meters) : PAPI_OK;
}

int meters_write(counters_t *counters, int channel, long long value)
{
    const struct meters *const meters = counters;
    const struct meter_input *input = meters->inputs;
    while (input->channel != channel)
        input++;
    const struct meter_source *const source = input->source;
    if (value < 0)
        return fail(PAPI_EINVAL, "%s cannot be set to %lld, which is negative", source->place, value);

    /* PAPI_write gives a value for every event in the set, those that the caller means to leave too. */
    uint64_t current;
    if (source->type->read(source, input->fd, &current) == PAPI_OK && current == (uint64_t)value)
        return PAPI_OK;
    return source->type->write(source, value);
}

void meters_destroy(counters_t *counters, bool forked)
{
    (void)forked;
    struct meters *const meters = counters;
    meters_stop(meters);
    for (int i = 0; i < meters->input_count; i++)
        input_close(&meters->inputs[i]);
    free(meters->inputs);
    free(meters);
}
