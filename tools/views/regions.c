#include "views/regions.h"

#include "common/alloc.h"
#include "common/escape.h"
#include "common/json.h"
#include "formats/facts.h"
#include "views/label.h"
#include "views/spreads.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { COLUMN_WIDTH = 16, COLUMNS_WIDTH = 90, NAME_BYTES = 100 };

/* The contexts that --min and --depth leave, in the tree's order. */
struct shown {
    const struct report *report;
    uint32_t *contexts, count;
};

static struct shown shown_find(const struct report *report)
{
    const struct model *const model = report->model;
    struct shown shown = {report, xcalloc(model->summary_count, sizeof(uint32_t)), 0};
    const double least = report->least_percent > 0 ? report->least_percent / 100 *
                                                         fabs(total_of(report->calls, 0)[model->main_metric])
                                                   : 0;
    int cut_depth = report->depth;
    for (uint32_t i = 0; i < model->summary_count; i++) {
        const uint32_t context = model->tree_order[i];
        const struct summary *const summary = &model->summaries[context];
        if (summary->depth >= cut_depth)
            continue;
        const bool is_small =
            !summary->left_open && fabsl(figure_at(model, context, model->main_metric)->total) < least;
        cut_depth = is_small ? summary->depth + 1 : report->depth;
        if (!is_small)
            shown.contexts[shown.count++] = context;
    }
    return shown;
}

char *regions_title(const struct report *report)
{
    const struct model *const model = report->model;
    char *const parts[] = {
        label_count(model->rank_count, label_process_kind(model, false), label_process_kind(model, true)),
        model->hosts.count > 1 ? xasprintf(" on %u hosts", model->hosts.count) : xstrdup(""),
        label_count(model->thread_count, "thread", "threads"),
        label_count(model->summary_count, "region", "regions")};
    char *const title =
        xasprintf("%s: %s%s, %s, %s%s", report->source, parts[0], parts[1], parts[2], parts[3],
                  model->thread_count > 1 ? "; calls, time and counts are summed over threads" : "");
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        free(parts[i]);
    return title;
}

/* Tables */

static void row_begin(struct table *table, const struct model *model, uint32_t context,
                      const struct document *document)
{
    const char *const name = context_name(model, context);
    size_t length = document->is_page ? strlen(name) : strnlen(name, NAME_BYTES);
    while (length > 0 && (name[length] & 0xc0) == 0x80)
        length--;
    table_row(table);
    table_cell(table, "%.*s%s%s", (int)length, name, name[length] ? "..." : "",
               model->summaries[context].left_open ? " (open)" : "");
    table_branch(table, model->summaries[context].depth, 2);
}

static void times_show(const struct shown *shown, struct document *document)
{
    const struct model *const model = shown->report->model;
    struct table *const table = table_headed(
        "lr", (const char *[]){"Region", "Calls", "Time", "Self", "Min/call", "Mean/call", "Max/call", NULL});
    for (const uint32_t *context = shown->contexts; context < shown->contexts + shown->count; context++) {
        const struct summary *const summary = &model->summaries[*context];
        const struct figure *const time = figure_at(model, *context, model->elapsed);
        const long double times[] = {time->total, summary->self, time->all.least,
                                     time->total / summary->calls, time->all.most};
        row_begin(table, model, *context, document);
        table_cell(table, "%s", number_fixed(summary->calls, 0).text);
        for (size_t i = 0; i < COUNT_OF(times); i++)
            table_cell(table, "%s", label_value(model, model->elapsed, times[i]).text);
    }
    document_table(document, table, 0);
}

/* Columns are numbered through the metrics, and then the derived ones. NULL for one that is not shown. */
static char *column_heading(const struct report *report, size_t column)
{
    const struct model *const model = report->model;
    if (column >= model->metric_count)
        return label_derived(&report->derived.items[column - model->metric_count]);
    return metric_is_shown(&model->metrics[column]) && column != model->elapsed ? label_metric(model, column)
                                                                                : NULL;
}

/* A value, and the interval of an estimate. */
static void column_cells(struct table *table, const struct report *report, uint32_t context, size_t column)
{
    const struct model *const model = report->model;
    if (column < model->metric_count) {
        const struct figure *const figure = figure_at(model, context, column);
        table_cell(table, "%s", label_total(model, context, column).text);
        table_cell(table, "%s", label_range((double)figure->total, figure_range(figure)).text);
    } else {
        const struct derived *const derived = &report->derived.items[column - model->metric_count];
        const double value = derived_at(derived, model, context);
        table_cell(table, "%s", number_real(value).text);
        table_cell(table, "%s", label_range(value, derived_range(derived, model, context)).text);
    }
    table_style(table, STYLE_DIM);
}

static bool column_is_estimated(const struct report *report, size_t column)
{
    const struct model *const model = report->model;
    const uint32_t metric =
        column < model->metric_count ? column : report->derived.items[column - model->metric_count].terms[0];
    return model->metrics[metric].basis == TALLY_BASIS_ESTIMATED;
}

/* Shows as many columns from `first` as fit beside each other, and returns the next. */
static size_t columns_show(const struct shown *shown, size_t first, size_t end, struct document *document)
{
    const struct model *const model = shown->report->model;
    size_t *const columns = xcalloc(end - first, sizeof *columns), count = 0;
    struct table *const table = table_headed("lr", (const char *[]){"Region", NULL});
    for (size_t width = 0; first < end; first++) {
        char *const heading = column_heading(shown->report, first);
        if (!heading)
            continue;
        width += 2 + (strlen(heading) > COLUMN_WIDTH ? strlen(heading) : COLUMN_WIDTH) +
                 (column_is_estimated(shown->report, first) ? COLUMN_WIDTH : 0);
        if (width > COLUMNS_WIDTH && count > 0 && !document->is_page) {
            free(heading);
            break;
        }
        table_cell_owned(table, heading);
        table_cell(table, "95%%");
        columns[count++] = first;
    }
    for (const uint32_t *context = shown->contexts; count > 0 && context < shown->contexts + shown->count;
         context++) {
        row_begin(table, model, *context, document);
        for (const size_t *column = columns; column < columns + count; column++)
            column_cells(table, shown->report, *context, *column);
    }
    document_table(document, table, 0);
    free(columns);
    return first;
}

static void spreads_show(const struct shown *shown, bool by_rank, struct document *document)
{
    const struct model *const model = shown->report->model;
    const uint32_t metric = model->main_metric;
    document_heading(document, xasprintf("%s in each %s",
                                         metric == model->elapsed ? "Time" : model->metrics[metric].name,
                                         by_rank ? label_process_kind(model, false) : "thread"));
    struct table *const table = spread_table(model, "Region", by_rank, metric == model->elapsed);
    for (const uint32_t *context = shown->contexts; context < shown->contexts + shown->count; context++) {
        const struct figure *const figure = figure_at(model, *context, metric);
        row_begin(table, model, *context, document);
        const struct spread spread = by_rank ? spread_over_ranks(model, *context, metric) : figure->threads;
        spread_cells(table, model, metric, &spread, by_rank ? figure->ranks.count : spread.count);
    }
    document_table(document, table, 0);
}

/* Whether any region ran in more than one thread of a rank. */
static bool has_threads(const struct model *model)
{
    for (uint32_t i = 0; i < model->summary_count; i++)
        if (figure_at(model, i, model->elapsed)->threads.count >
            figure_at(model, i, model->elapsed)->ranks.count)
            return true;
    return false;
}

void regions_document(const struct report *report, struct document *document)
{
    const struct model *const model = report->model;
    const struct shown shown = shown_find(report);
    if (shown.count > 0) {
        times_show(&shown, document);
        const size_t ends[] = {model->metric_count, model->metric_count + report->derived.named};
        for (size_t column = 0, part = 0; part < COUNT_OF(ends); part++)
            while (column < ends[part])
                column = columns_show(&shown, column, ends[part], document);
        if (model->rank_count > 1) {
            spreads_show(&shown, true, document);
            spread_charts(model, document);
        }
        if (has_threads(model))
            spreads_show(&shown, false, document);
    }
    if (shown.count < model->summary_count)
        document_sentence(document, xasprintf("--min or --depth leaves out %u of the regions.",
                                              model->summary_count - shown.count));
    if (document->is_page && model->cpu && *model->cpu)
        document_sentence(document, xasprintf("Measured on %s.", model->cpu));
    free(shown.contexts);
}

/* CSV */

static void spread_put(FILE *out, const struct model *model, const struct spread *spread)
{
    csv_number(out, spread->count);
    if (spread->count == 0) {
        fputs(",,,,,", out);
        return;
    }
    csv_number(out, spread->least);
    csv_number(out, spread->mean);
    csv_number(out, spread->most);
    csv_number(out, spread_imbalance(spread));
    char *const place = label_track(model, spread->most_at);
    csv_text(out, place);
    free(place);
}

static void context_put(FILE *out, const struct report *report, uint32_t context)
{
    const struct model *const model = report->model;
    const struct summary *const summary = &model->summaries[context];
    char *const path = context_path(model, context);
    /* The metrics, the self time, and the derived ones. */
    for (size_t row = 0; row <= model->metric_count + report->derived.named; row++) {
        const struct metric *const metric = row < model->metric_count ? &model->metrics[row] : NULL;
        const struct derived *const derived =
            row > model->metric_count ? &report->derived.items[row - model->metric_count - 1] : NULL;
        if (metric && !metric_is_shown(metric))
            continue;
        escape_csv(out, path);
        csv_text(out, context_name(model, context));
        csv_number(out, summary->depth);
        csv_number(out, summary->calls);
        csv_text(out, metric ? metric->name : derived ? derived->name : "self time");
        csv_text(out, metric ? metric->unit : derived ? derived->unit : "ns");
        if (!metric) {
            csv_text(out, "derived");
            csv_number(out, derived ? derived_at(derived, model, context) : summary->self);
            fputs(",,,,,,,,,,,,,,", out);
            range_csv(out, derived ? derived_range(derived, model, context) : RANGE_NONE);
            fputc('\n', out);
            continue;
        }
        const struct figure *const figure = figure_at(model, context, row);
        csv_text(out, !metric_is_sum(metric)               ? "mean"
                      : figure_is_estimate(figure, metric) ? "estimate"
                                                           : "total");
        csv_number(out, figure->total);
        csv_number(out, figure->all.least);
        csv_number(out, figure->all.most);
        spread_put(out, model, &figure->threads);
        spread_put(out, model, &figure->ranks);
        range_csv(out, figure_range(figure));
        fputc('\n', out);
    }
    free(path);
}

void regions_csv(const struct report *report, FILE *out)
{
    const struct shown shown = shown_find(report);
    fputs("path,region,depth,calls,metric,units,kind,value,call_min,call_max,"
          "threads,thread_min,thread_mean,thread_max,thread_imbalance_percent,thread_max_at,"
          "ranks,rank_min,rank_mean,rank_max,rank_imbalance_percent,rank_max_at,low,high\n",
          out);
    for (uint32_t i = 0; i < shown.count; i++)
        context_put(out, report, shown.contexts[i]);
    free(shown.contexts);
}

/* JSON */

static json_t *figure_json(const struct model *model, uint32_t context, uint32_t metric)
{
    const struct figure *const figure = figure_at(model, context, metric);
    json_t *const object = json_pack(
        "{so sb so so so so so}", "value", json_exact(figure->total), "estimated",
        figure_is_estimate(figure, &model->metrics[metric]), "counted_calls", json_exact(figure->all.calls),
        "call_min", json_exact(figure->all.least), "call_max", json_exact(figure->all.most), "threads",
        spread_json(model, &figure->threads), "ranks", spread_json(model, &figure->ranks));
    return range_json(object, figure_range(figure));
}

static json_t *context_json(const struct report *report, uint32_t context)
{
    const struct model *const model = report->model;
    const struct summary *const summary = &model->summaries[context];
    const uint32_t parent = context_at(model, context)->parent;
    json_t *const events = json_object(), *const derived = json_object(), *const ranges = json_object();
    for (uint32_t i = 0; i < model->metric_count; i++)
        if (i != model->elapsed && metric_is_shown(&model->metrics[i]))
            json_set(events, model->metrics[i].name, figure_json(model, context, i));
    for (const struct derived *item = report->derived.items;
         item < report->derived.items + report->derived.named; item++) {
        const struct estimate_range range = derived_range(item, model, context);
        json_set(derived, item->name, json_double(derived_at(item, model, context)));
        if (!isnan(range.low))
            json_set(ranges, item->name, range_json(json_object(), range));
    }
    return json_pack("{sI so so so so sI so so so so so}", "id", (json_int_t)summary->place, "parent",
                     parent != NONE ? json_integer(model->summaries[parent].place) : json_null(), "name",
                     json_text(context_name(model, context)), "path",
                     json_text_owned(context_path(model, context)), "calls", json_exact(summary->calls),
                     "left_open", (json_int_t)summary->left_open, "time_ns",
                     figure_json(model, context, model->elapsed), "self_ns", json_exact(summary->self),
                     "events", events, "derived", derived, "derived_intervals", ranges);
}

void regions_json(const struct report *report, FILE *out)
{
    const struct model *const model = report->model;
    const struct shown shown = shown_find(report);
    json_t *const head = model_json(model, &report->derived);
    json_set(head, "cpu", json_text(model->cpu));
    json_set(head, "ranks", json_integer(model->rank_count));
    json_set(head, "threads", json_integer(model->thread_count));
    json_list_begin(head, "regions", out);
    for (uint32_t i = 0; i < shown.count; i++)
        json_list_add(context_json(report, shown.contexts[i]), i == 0, out);
    json_list_end(out);
    free(shown.contexts);
}
