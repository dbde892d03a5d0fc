#include "views/perf_rows.h"

#include "common/alloc.h"
#include "common/json.h"
#include "common/number.h"
#include "formats/facts.h"
#include "model/counts.h"
#include "model/derived.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* NaN stands for a field that is left empty. */
struct perf_row {
    char value[64];
    const char *unit, *event, *ratio_unit;
    double time, variance, runtime, percent, ratio;
    struct estimate_range range, ratio_range;
};

static bool metric_is_clock(const struct model *model, const struct metric *metric)
{
    return metric->role == TALLY_ROLE_CLOCK ||
           (model->target.cpus && metric->scope != TALLY_SCOPE_PROCESS && strcmp(metric->unit, "ns") == 0);
}

/* The nanoseconds for which a counter that never gave way would have run. */
static double time_enabled(const struct model *model)
{
    for (uint32_t i = TIMES; i < model->metric_count; i++)
        if (metric_is_clock(model, &model->metrics[i]) && !*model->metrics[i].why_missing)
            return (double)figure_at(model, 0, i)->total;
    return 1e9 * (double)(figure_at(model, 0, TIME_USER)->total + figure_at(model, 0, TIME_SYSTEM)->total);
}

static struct perf_row row_of(const struct model *model, const struct derived_list *derived, uint32_t index)
{
    const struct metric *const metric = &model->metrics[index];
    const struct figure *const figure = figure_at(model, 0, index);
    const struct derived *const ratio = derived_beside(derived, model, index);
    const bool is_clock = metric_is_clock(model, metric);
    const double share = *metric->why_missing ? 0 : counts_share(model, index);
    struct perf_row row = {.unit = is_clock ? "msec" : metric->unit,
                           .event = metric->name,
                           .variance = NAN,
                           .runtime = share > 0 ? round(share * time_enabled(model)) : 0,
                           .percent = *metric->why_missing ? 100 : 100 * share,
                           .ratio = ratio ? derived_at(ratio, model, 0) : NAN,
                           .ratio_unit = ratio ? ratio->phrase : "",
                           .range = figure_range(figure),
                           .ratio_range = ratio ? derived_range(ratio, model, 0) : RANGE_NONE};
    if (is_clock)
        row.range = (struct estimate_range){row.range.low / 1e6, row.range.high / 1e6};
    /* perf's "variance" is the standard error, as a percentage of the mean. */
    if (model->target.runs > 1)
        row.variance = figure->runs.count > 1 && figure->runs.mean != 0
                           ? 100 * spread_deviation(&figure->runs) / sqrt((double)figure->runs.count) /
                                 fabs(figure->runs.mean)
                           : 0;
    if (isnan(figure->total))
        snprintf(row.value, sizeof row.value, *metric->why_missing ? "<not supported>" : "<not counted>");
    else if (is_clock)
        snprintf(row.value, sizeof row.value, "%.2Lf", figure->total / 1e6L);
    else if (number_is_whole(figure->total) || (metric_is_sum(metric) && !*metric->unit))
        snprintf(row.value, sizeof row.value, "%.0Lf", figure->total);
    else
        snprintf(row.value, sizeof row.value, "%.9Lg", figure->total);
    return row;
}

static void number_field(const char *separator, int decimals, double value, FILE *out)
{
    fputs(separator, out);
    if (isfinite(value))
        fprintf(out, "%.*f", decimals, value);
}

/* The intervals come after all of perf's fields, and only if events take turns. */
static void fields_write(const struct perf_row *row, const char *separator, bool has_ranges, FILE *out)
{
    if (!isnan(row->time))
        fprintf(out, "%16.9f%s", row->time, separator);
    fprintf(out, "%s%s%s%s%s", row->value, separator, row->unit, separator, row->event);
    if (!isnan(row->variance))
        fprintf(out, "%s%.2f%%", separator, row->variance);
    number_field(separator, 0, row->runtime, out);
    number_field(separator, 2, row->percent, out);
    number_field(separator, 3, row->ratio, out);
    fprintf(out, "%s%s", separator, row->ratio_unit);
    const double ends[] = {row->range.low, row->range.high, row->ratio_range.low, row->ratio_range.high};
    for (size_t i = 0; has_ranges && i < COUNT_OF(ends); i++)
        number_field(separator, i >= 2 || strchr(row->value, '.') ? 3 : 0, ends[i], out);
    fputc('\n', out);
}

static void object_write(const struct perf_row *row, FILE *out)
{
    json_t *const object = json_object();
    if (!isnan(row->time))
        json_set(object, "interval", json_double(row->time));
    json_set(object, "counter-value", json_text(row->value));
    json_set(object, "unit", json_text(row->unit));
    json_set(object, "event", json_text(row->event));
    if (!isnan(row->variance))
        json_set(object, "variance", json_double(row->variance));
    json_set(object, "event-runtime", json_exact(row->runtime));
    json_set(object, "pcnt-running", json_double(row->percent));
    if (!isnan(row->ratio)) {
        json_set(object, "metric-value", json_double(row->ratio));
        json_set(object, "metric-unit", json_text(row->ratio_unit));
    }
    range_json(object, row->range);
    if (!isnan(row->ratio_range.low))
        json_set(object, "metric-interval", range_json(json_object(), row->ratio_range));
    json_finish(object, out, true);
}

void perf_rows_write(struct model *model, double time, const char *separator, FILE *out)
{
    struct derived_list derived = derived_find(model);
    bool has_ranges = false;
    for (uint32_t i = TIMES; i < model->metric_count; i++)
        has_ranges |= model->metrics[i].basis == TALLY_BASIS_ESTIMATED;
    for (uint32_t i = TIMES; i < model->metric_count; i++) {
        struct perf_row row = row_of(model, &derived, i);
        row.time = time;
        if (separator)
            fields_write(&row, separator, has_ranges, out);
        else
            object_write(&row, out);
    }
    free(derived.items);
}
