#include "views/label.h"

#include "common/alloc.h"
#include "common/escape.h"
#include "common/json.h"
#include "formats/facts.h"
#include "model/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Times and profiles are rounded, and carry their units. Other counts keep every digit. */
static bool is_amount(const struct model *model, uint32_t metric)
{
    return model->metrics[metric].is_time || model->kind == MODEL_PROFILE;
}

struct number label_value(const struct model *model, uint32_t metric, long double value)
{
    if (is_amount(model, metric))
        return unit_amount((double)value, model->metrics[metric].unit);
    return number_is_whole(value) ? number_integer((long long)value) : number_real((double)value);
}

struct number label_total(const struct model *model, uint32_t context, uint32_t metric)
{
    const struct figure *const figure = figure_at(model, context, metric);
    struct number number;
    snprintf(number.text, sizeof number.text, "%s%.46s", figure->all.is_scaled ? "~" : "",
             label_value(model, metric, figure->total).text);
    return number;
}

struct number label_range(double value, struct estimate_range range)
{
    /* The ends are rounded outwards. */
    const double below = ceil(100 * (value - range.low) / fabs(value)),
                 above = ceil(100 * (range.high - value) / fabs(value));
    struct number number = {""};
    if (below < 1e6 && above < 1e6)
        snprintf(number.text, sizeof number.text, "-%d%% to +%d%%", (int)fmax(0, below), (int)fmax(0, above));
    else if (!isnan(range.low) && !isnan(value))
        strcpy(number.text, "error unknown");
    return number;
}

const char *label_process_kind(const struct model *model, bool plural)
{
    for (uint32_t i = 0; i < model->process_count; i++)
        if (model->processes[i].rank < 0)
            return plural ? "processes" : "process";
    return plural ? "ranks" : "rank";
}

char *label_metric(const struct model *model, uint32_t index)
{
    const struct metric *const metric = &model->metrics[index];
    const char *const unit = is_amount(model, index) ? "" : metric->unit;
    if (!*unit && metric_is_sum(metric))
        return xstrdup(metric->name);
    const char *const kind = metric_is_sum(metric) || metric->ratio ? "" : "mean";
    return *unit || *kind ? xasprintf("%s (%s%s%s)", metric->name, unit, *unit && *kind ? ", " : "", kind)
                          : xstrdup(metric->name);
}

char *label_derived(const struct derived *derived)
{
    return *derived->unit ? xasprintf("%s (%s)", derived->name, derived->unit) : xstrdup(derived->name);
}

char *label_track(const struct model *model, struct track track)
{
    const struct process *const process = &model->processes[track.process];
    char thread[32] = "";
    if (track.thread >= 0)
        snprintf(thread, sizeof thread, " thread %d", track.thread);
    if (track.thread >= 0 && model->process_count == 1)
        return xstrdup(thread + 1);
    const char *const host = model->hosts.count > 1 ? text_of(model, process->host) : "";
    return xasprintf("%s %d%s%s%s",
                     process->rank >= 0  ? "rank"
                     : process->pid >= 0 ? "process"
                                         : "file",
                     process->rank >= 0  ? process->rank
                     : process->pid >= 0 ? process->pid
                                         : (int32_t)track.process + 1,
                     thread, *host ? " on " : "", host);
}

char *label_count(long long count, const char *one, const char *several)
{
    return xasprintf("%s %s", number_integer(count).text, count == 1 ? one : several);
}

json_t *model_json(const struct model *model, const struct derived_list *derived)
{
    json_t *const events = json_object(), *const formulas = json_object();
    for (const struct metric *metric = model->metrics; metric < model->metrics + model->metric_count;
         metric++)
        if (metric_is_shown(metric) && !metric->is_time)
            json_set(events, metric->name,
                     facts_json(json_pack("{so ss}", "units", json_text(metric->unit), "kind",
                                          metric_is_sum(metric) ? "total" : "mean"),
                                metric));
    for (size_t i = 0; i < derived->named; i++)
        json_set(formulas, derived->items[i].name, json_pack("{ss}", "units", derived->items[i].unit));
    return json_pack("{si so so so}", "format", 1, "events", events, "derived", formulas, "notes",
                     notes_json(model));
}

json_t *spread_json(const struct model *model, const struct spread *spread)
{
    if (spread->count == 0)
        return json_null();
    const struct process *const process = &model->processes[spread->most_at.process];
    json_t *const place = json_object();
    if (process->rank >= 0 || process->pid >= 0)
        json_set(place, process->rank >= 0 ? "rank" : "pid",
                 json_integer(process->rank >= 0 ? process->rank : process->pid));
    if (spread->most_at.thread >= 0)
        json_set(place, "thread", json_integer(spread->most_at.thread));
    if (process->host)
        json_set(place, "host", json_text(text_of(model, process->host)));
    return json_pack("{sI so so so so so}", "count", (json_int_t)spread->count, "min",
                     json_exact(spread->least), "mean", json_exact(spread->mean), "max",
                     json_exact(spread->most), "imbalance_percent", json_exact(spread_imbalance(spread)),
                     "max_at", place);
}

void range_csv(FILE *out, struct estimate_range range)
{
    csv_number(out, isfinite(range.low) ? range.low : NAN);
    csv_number(out, isfinite(range.high) ? range.high : NAN);
}
