#include "views/comparison.h"

#include "common/alloc.h"
#include "common/escape.h"
#include "common/json.h"
#include "model/functions.h"
#include "views/label.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* With no interval, changes within this many percent are not coloured. */
enum { NOISE_PERCENT = 5, RUNS_WORTH_TRYING = 10000 };

/* A table leaves out the functions that changed by less than this share of the whole. */
#define LEAST_SHARE 0.005

static const char *change_status(const struct change *change)
{
    if (change->before == NONE || change->after == NONE)
        return change->after != NONE ? "added" : "removed";
    return change->fails ? "fail" : isnan(change->percent) ? "not counted" : "ok";
}

static const struct metric *change_metric(const struct comparison *comparison, const struct change *change)
{
    return &comparison->after->metrics[change->after_metric];
}

/* Only regions know their calls. */
static double calls_in(const struct model *model, uint32_t context)
{
    return model->kind == MODEL_REGIONS && context != NONE ? model->summaries[context].calls : NAN;
}

static bool is_same_context(const struct change *one, const struct change *other)
{
    return one->before == other->before && one->after == other->after;
}

static bool change_matters(const struct comparison *comparison, const struct change *change)
{
    return comparison->after->kind != MODEL_PROFILE || change->after == CONTEXT_WHOLE || change->gated ||
           fabsl(change->to - change->from) >=
               LEAST_SHARE * fmaxl(figure_at(comparison->before, CONTEXT_WHOLE, change->before_metric)->total,
                                   figure_at(comparison->after, CONTEXT_WHOLE, change->after_metric)->total);
}

/* A function that never waits has the same elapsed time as CPU time. */
static bool change_repeats(const struct comparison *comparison, const struct change *change)
{
    return comparison->after->kind == MODEL_PROFILE && change > comparison->changes && !change->gated &&
           change->after != CONTEXT_WHOLE && is_same_context(change, change - 1) &&
           change->from == change[-1].from && change->to == change[-1].to &&
           change_matters(comparison, change - 1) &&
           strcmp(change_metric(comparison, change)->name, NAME_WALL) == 0;
}

static void change_cells(struct table *table, const struct comparison *comparison,
                         const struct change *change)
{
    table_cell_owned(table, label_metric(comparison->after, change->after_metric));
    table_cell(table, "%s", label_total(comparison->before, change->before, change->before_metric).text);
    table_cell(table, "%s", label_total(comparison->after, change->after, change->after_metric).text);
    if (isnan(change->percent) || change->before == NONE || change->after == NONE)
        table_cell(table, "%s", change_status(change));
    else if (isinf(change->percent))
        table_cell(table, "from 0");
    else
        table_cell(table, "%s%s%%", change->percent > 0 ? "+" : "", number_fixed(change->percent, 1).text);
    const bool is_clear =
        !isnan(change->low) ? change->low > 0 || change->high < 0 : fabs(change->percent) > NOISE_PERCENT;
    if (is_clear && metric_is_sum(change_metric(comparison, change)))
        table_style(table, change->percent < 0 ? STYLE_GOOD : STYLE_WARNING);
    if (isfinite(change->low) && fabs(change->high + change->low - 2 * change->percent) < 0.1)
        table_cell(table, "±%s%%", number_fixed((change->high - change->low) / 2, 1).text);
    else if (isfinite(change->low))
        table_cell(table, "%+.1f%% to %+.1f%%", change->low, change->high);
    else
        table_skip(table);
    table_style(table, STYLE_DIM);
    if (change->runs_needed <= RUNS_WORTH_TRYING)
        table_cell(table, "%s; %s runs %s would", change->verdict, number_fixed(change->runs_needed, 0).text,
                   comparison->after->kind == MODEL_COUNTS ? "in turns" : "of each");
    else
        table_cell(table, "%s", change->verdict);
    table_cell(table, "%s", change->fails ? "FAIL" : "");
    table_style(table, STYLE_BAD);
}

void comparison_document(const struct comparison *comparison, struct document *document)
{
    const enum model_kind kind = comparison->after->kind;
    struct table *const table =
        table_headed("llrrrrl", (const char *[]){kind == MODEL_REGIONS ? "Region" : "", "Metric", "Before",
                                                 "After", "Change", "95%", "Verdict", "",
                                                 kind == MODEL_PROFILE ? "Own cost of" : "", NULL});
    bool is_hidden = false;
    for (const struct change *change = comparison->changes; change < comparison->changes + comparison->count;
         change++) {
        if (!change_matters(comparison, change)) {
            is_hidden = true;
            continue;
        }
        if (change_repeats(comparison, change))
            continue;
        char *const path = change_path(comparison, change);
        if (kind == MODEL_REGIONS &&
            (change == comparison->changes || !is_same_context(change, change - 1))) {
            table_row(table);
            table_cell(table, "%.200s", path);
            table_cell(table, "calls");
            table_cell(table, "%s", number_fixed(calls_in(comparison->before, change->before), 0).text);
            table_cell(table, "%s", number_fixed(calls_in(comparison->after, change->after), 0).text);
        }
        table_row(table);
        table_skip(table);
        change_cells(table, comparison, change);
        table_cell(table, "%s", kind == MODEL_PROFILE ? path : "");
        free(path);
    }
    document_table(document, table, 0);
    if (is_hidden)
        document_sentence(document,
                          xasprintf("Changes under %g%% of the whole are left out; --csv has them all.",
                                    100 * LEAST_SHARE));
    for (size_t i = 0; i < comparison->note_count; i++)
        document_note(document, comparison->notes[i]);
}

void comparison_csv(const struct comparison *comparison, FILE *out)
{
    fputs("path,metric,units,calls_before,calls_after,before,after,change_percent,status,low_percent,high_"
          "percent,verdict,runs_needed\n",
          out);
    for (const struct change *change = comparison->changes; change < comparison->changes + comparison->count;
         change++) {
        char *const path = change_path(comparison, change);
        const long double numbers[] = {calls_in(comparison->before, change->before),
                                       calls_in(comparison->after, change->after), change->from, change->to,
                                       change->percent};
        escape_csv(out, path);
        csv_text(out, change_metric(comparison, change)->name);
        csv_text(out, change_metric(comparison, change)->unit);
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            csv_number(out, numbers[i]);
        csv_text(out, change_status(change));
        csv_number(out, change->low);
        csv_number(out, change->high);
        csv_text(out, change->verdict);
        csv_number(out, change->runs_needed);
        fputc('\n', out);
        free(path);
    }
}

void comparison_json(const struct comparison *comparison, FILE *out)
{
    static const char *const lists[] = {
        [MODEL_COUNTS] = "counts", [MODEL_REGIONS] = "regions", [MODEL_PROFILE] = "functions"};
    json_t *const notes = json_array();
    for (size_t i = 0; i < comparison->note_count; i++)
        json_array_append_new(notes, json_text(comparison->notes[i]));
    json_list_begin(json_pack("{si so sI so}", "format", 1, "fail_above_percent",
                              json_double(comparison->limit), "failures", (json_int_t)comparison->failures,
                              "notes", notes),
                    lists[comparison->after->kind], out);
    for (const struct change *change = comparison->changes; change < comparison->changes + comparison->count;
         change++) {
        const struct metric *const metric = change_metric(comparison, change);
        json_list_add(json_pack("{so so so so so so so so ss so so so so}", "path",
                                json_text_owned(change_path(comparison, change)), "metric",
                                json_text(metric->name), "units", json_text(metric->unit), "calls_before",
                                json_exact(calls_in(comparison->before, change->before)), "calls_after",
                                json_exact(calls_in(comparison->after, change->after)), "before",
                                json_exact(change->from), "after", json_exact(change->to), "change_percent",
                                json_double(change->percent), "status", change_status(change), "low_percent",
                                json_double(change->low), "high_percent", json_double(change->high),
                                "verdict", json_text(*change->verdict ? change->verdict : NULL),
                                "runs_needed", json_exact(change->runs_needed)),
                      change == comparison->changes, out);
    }
    json_list_end(out);
}
