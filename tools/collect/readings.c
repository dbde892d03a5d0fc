#include "collect/readings.h"

#include "common/alloc.h"
#include "common/threads.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool counters_end_with_process(const struct counted_sets *counters)
{
    bool uses_rusage = false;
    for (uint32_t i = 0; i < counters->selection->count; i++)
        uses_rusage |= counters->sources[i].count && counters->selection->choices[i].uses_rusage;
    return uses_rusage && !counters->subject.is_held && !counters->subject.cpus;
}

bool counters_are_gone(const struct counted_sets *counters)
{
    return counters->is_gone;
}

bool counters_are_multiplexed(const struct counted_sets *counters)
{
    return counters->is_multiplexed;
}

/* A failure that lasts is reported by the next counters_read. */
void counters_sample(const struct counted_sets *counters)
{
    for (size_t i = 0; i < counters->set_count; i++)
        tally_read(counters->sets[i], NULL, NULL, NULL);
}

struct set_readings {
    long long *counts, *lap_counts;
    double *values, *shares, *lows, *highs;
};

/* A read and then a reset would lose what happens between the two. An accum loses nothing, but
 * gives no ratios or shares, and fails if an event lost its counter. Says which of them it did. */
static int set_lap(int set, const struct set_readings *raw, size_t size, bool *accumulated)
{
    memset(raw->lap_counts, 0, size * sizeof *raw->lap_counts);
    int result = PAPI_accum(set, raw->lap_counts);
    *accumulated = result == PAPI_OK;
    return result == PAPI_ECNFLCT || result == PAPI_ECLOST ? PAPI_reset(set) : result;
}

static void total_add(struct channel_total *total, struct reading part)
{
    struct reading *sum = &total->reading;
    if (part.share == 0) {
        total->has_gap = true;
        return;
    }
    total->observed += fabs((double)part.value) * part.share;
    if (!total->has_value) {
        *sum = part;
        total->has_value = true;
        return;
    }
    sum->value += part.value;
    sum->below += part.below;
    sum->above += part.above;
    if (part.share < 1 || sum->share < 1)
        sum->share =
            sum->value > 0 ? fmin(1, total->observed / (double)sum->value) : fmin(sum->share, part.share);
}

static struct reading total_finish(const struct channel_total *total)
{
    /* The zeros of idle threads say nothing of a thread that ran but had no turn. */
    if (!total->has_value || (total->has_gap && total->reading.value == 0))
        return (struct reading){.value = NAN};
    struct reading reading = total->reading;
    if (total->has_gap)
        reading.above = INFINITY;
    return reading;
}

static bool set_read(struct counted_sets *counters, size_t index, const struct set_readings *raw,
                     struct channel_total *totals, bool lap)
{
    int set = counters->sets[index];
    bool accumulated = false;
    if (tally_read_intervals(set, raw->counts, raw->values, raw->shares, raw->lows, raw->highs) != PAPI_OK ||
        (lap && set_lap(set, raw, counters->channel_count, &accumulated) != PAPI_OK)) {
        counters->is_gone = counters_end_with_process(counters) && !process_is_alive(counters->subject.pid);
        return counters->is_gone || library_failed();
    }
    for (size_t i = 0; i < counters->channel_count; i++) {
        const struct channel *channel = &counters->channels[i];
        int slot = index == 0 ? (int)i : channel->thread_slot;
        if (slot < 0)
            continue;
        struct reading part = {raw->values[slot], raw->shares[slot], raw->values[slot] - raw->lows[slot],
                               raw->highs[slot] - raw->values[slot]};
        /* A whole count keeps the digits that a double would lose. */
        if (channel->data_type != PAPI_DATATYPE_FP64 && (double)raw->counts[slot] == raw->values[slot])
            part.value = accumulated ? raw->lap_counts[slot] : raw->counts[slot];
        total_add(&totals[i], part);
    }
    return true;
}

static struct reading source_read(const struct metric_channels *source, const struct channel_total *totals)
{
    struct reading reading = total_finish(&totals[source->channels[0]]);
    if (!source->formula)
        return reading;
    double terms[source->count], lows[source->count], highs[source->count], low, high;
    for (int i = 0; i < source->count; i++) {
        const struct reading term = total_finish(&totals[source->channels[i]]);
        terms[i] = (double)term.value;
        lows[i] = terms[i] - term.below;
        highs[i] = terms[i] + term.above;
        reading.share = fmin(reading.share, term.share);
    }
    const double value = tally_formula_interval(source->formula, terms, lows, highs, &low, &high);
    return (struct reading){value, reading.share, value - low, high - value};
}

/* Each channel's count since the last lap, without the pauses. NULL after a message. */
static struct channel_total *totals_read(struct counted_sets *counters, bool lap)
{
    const size_t size = counters->channel_count;
    struct channel_total *totals = xcalloc(size, sizeof *totals);
    struct set_readings raw = {xcalloc(size, sizeof(long long)), xcalloc(size, sizeof(long long)),
                               xcalloc(size, sizeof(double)),    xcalloc(size, sizeof(double)),
                               xcalloc(size, sizeof(double)),    xcalloc(size, sizeof(double))};
    bool ok = true;
    for (size_t i = 0; ok && size > 0 && i < counters->set_count; i++)
        ok = set_read(counters, i, &raw, totals, lap);
    if (counters->clock.count)
        counters->clock_read = counters->clock_lapped + (double)source_read(&counters->clock, totals).value;
    if (lap)
        counters->clock_lapped = counters->clock_read;
    for (size_t i = 0; i < size; i++) {
        const struct channel_total *const kept = &counters->kept[i];
        const struct reading none = {.value = counters->channels[i].adds_up ? 0 : NAN, .share = 1};
        if (counters->is_paused)
            totals[i] =
                kept->has_value || kept->has_gap ? *kept : (struct channel_total){none, .has_value = true};
        else if (kept->has_value && counters->channels[i].adds_up)
            total_add(&totals[i], kept->reading);
        if (lap)
            counters->kept[i] = (struct channel_total){0};
    }
    free(raw.counts);
    free(raw.lap_counts);
    free(raw.values);
    free(raw.shares);
    free(raw.lows);
    free(raw.highs);
    if (!ok)
        free(totals);
    return ok ? totals : NULL;
}

bool counters_read(struct counted_sets *counters, struct reading *readings, bool lap)
{
    struct channel_total *const totals = totals_read(counters, lap);
    if (!totals)
        return false;
    for (size_t i = 0; i < counters->selection->count; i++)
        if (counters->sources[i].count && (lap || !counters->is_gone))
            readings[i] = source_read(&counters->sources[i], totals);
    free(totals);
    return true;
}

/* The counters run on, since stopping and starting would lose the threads that inherited them. */
bool counters_pause(struct counted_sets *counters, bool is_paused)
{
    struct channel_total *const totals = totals_read(counters, true);
    if (!totals)
        return false;
    free(counters->kept);
    counters->kept = totals;
    counters->is_paused = is_paused;
    return true;
}

double counters_cpu_time(const struct counted_sets *counters)
{
    return counters->clock.count ? counters->clock_read : NAN;
}
