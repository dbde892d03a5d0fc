#include "regions/estimate.h"

#include <math.h>

struct estimate estimate_of_spans(const struct span_summary *spans, struct progress progress)
{
    const double share = (double)progress.running / (double)progress.enabled,
                 value = (double)progress.count / share;
    if (progress.running >= progress.enabled)
        return (struct estimate){1, (double)progress.count, (double)progress.count};
    /* Turns in which nothing happened give no hint of the size of what they missed. */
    if (progress.count == 0)
        return (struct estimate){share, 0, INFINITY};
    const struct margins margins = spans_margins(spans, progress);
    return (struct estimate){share, value - margins.below, value + margins.above};
}

static bool is_count(double value, uint64_t so_far)
{
    return value >= 0 && value + (double)so_far < 0x1p62 && value == (double)(uint64_t)value;
}

void estimate_sum_add(struct estimate_sum *sum, double value, double nanoseconds, struct estimate call)
{
    struct progress *const progress = &sum->progress;
    value = call.share > 0 ? value : 0;
    sum->time += nanoseconds;
    sum->time_counted += nanoseconds * call.share;
    sum->low += call.low;
    sum->high += call.high;
    sum->is_unfit |= !is_count(value, progress->count) || !is_count(nanoseconds, progress->enabled);
    if (sum->is_unfit)
        return;
    progress->count += (uint64_t)(value * call.share + 0.5);
    progress->enabled += (uint64_t)nanoseconds;
    progress->running += (uint64_t)(nanoseconds * call.share);
    spans_extend(&sum->spans, *progress);
}

struct estimate estimate_of_sum(const struct estimate_sum *sum)
{
    const struct estimate of_calls = {sum->time > 0 ? sum->time_counted / sum->time : 1, sum->low, sum->high};
    if (sum->is_unfit || sum->progress.running == 0 || sum->progress.running >= sum->progress.enabled)
        return of_calls;
    const struct estimate of_spans = estimate_of_spans(&sum->spans, sum->progress);
    return of_spans.high - of_spans.low < of_calls.high - of_calls.low ? of_spans : of_calls;
}
