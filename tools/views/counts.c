#include "views/counts.h"

#include "common/alloc.h"
#include "common/causes.h"
#include "common/escape.h"
#include "common/text.h"
#include "model/counts.h"
#include "model/units.h"
#include "views/label.h"
#include "views/spreads.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { INDENT = 2, TIME_WIDTH = 9, VALUE_WIDTH = 13, ESTIMATE_WIDTH = 22 };

static bool is_listed(const struct model *model, const struct metric *metric)
{
    return metric_is_shown(metric) && (metric_is_sum(metric) || !model->target.has_intervals);
}

/* Within a group, the component goes without saying. */
static const char *name_of(const struct metric *metric)
{
    const char *const separator = *metric->group ? strstr(metric->name, ":::") : NULL;
    return separator ? separator + 3 : metric->name;
}

static const char *unit_of(const struct metric *metric)
{
    return metric_is_sum(metric) ? unit_of_column(metric->unit) : metric->unit;
}

static struct number value_of(const struct model *model, uint32_t index)
{
    const struct metric *const metric = &model->metrics[index];
    const struct figure *const figure = figure_at(model, 0, index);
    const double value = (double)figure->total;
    if (strcmp(unit_of(metric), metric->unit) != 0)
        return unit_in_column(value, metric->unit);
    if (strcmp(metric->unit, "%") == 0)
        return number_fixed(value, 2);
    if (metric->aggregation != TALLY_AGGREGATION_RATIO && figure->runs.least == figure->runs.most &&
        number_is_whole(figure->total))
        return number_integer((long long)figure->total);
    const bool is_mean_of_counts =
        metric_is_sum(metric) && figure->runs.count > 1 && number_is_whole(figure->runs.least);
    return is_mean_of_counts ? number_fixed(value, fabs(value) < 100 ? 1 : 0) : number_real(value);
}

/* The table */

static char *title_of(const struct model *model)
{
    const struct target_command *const target = &model->target;
    char *const subject = target->cpus   ? xstrdup(target->cpus)
                          : target->pid  ? xasprintf("process %d", target->pid)
                          : target->argv ? escape_command(target->argv)
                                         : xstrdup("a run");
    char *title;
    if (model->rank_count > 1)
        title = xasprintf("Counts for %s (sum of %ld %s)", subject, model->rank_count,
                          label_process_kind(model, true));
    else if (target->runs > 1)
        title = xasprintf("Counts for %s (mean of %lld runs)", subject, target->runs);
    else
        title = xasprintf("Counts for %s", subject);
    free(subject);
    return title;
}

/* A number and its unit, as two cells. */
static void amount_cells(struct table *table, struct number amount, enum table_style style)
{
    const int length = (int)strcspn(amount.text, " ");
    table_cell(table, "%.*s", length, amount.text);
    table_style(table, style);
    table_cell(table, "%s", amount.text + length + (amount.text[length] != '\0'));
}

static void deviation_cell(struct table *table, const struct spread *runs)
{
    if (runs->count < 2 || runs->mean == 0) {
        table_skip(table);
        return;
    }
    table_cell(table, "±%.1f%%", 100 * spread_deviation(runs) / fabs(runs->mean));
    table_style(table, STYLE_DIM);
}

static void ratio_cells(struct table *table, const struct model *model, const struct derived *ratio,
                        const char *description)
{
    if (!ratio) {
        table_skip(table);
        table_cell(table, "%s", description);
    } else {
        const double value = derived_at(ratio, model, 0);
        const struct number range = label_range(value, derived_range(ratio, model, 0)),
                            amount = strstr(ratio->phrase, "/s") ? number_scaled(value, ratio->phrase)
                                                                 : number_fixed(value, 2);
        const int length = (int)strcspn(amount.text, " ");
        table_cell(table, "%.*s", length, amount.text);
        /* A plain rate has the interval of its count, which is on the same row. */
        table_cell(table, *range.text && ratio->terms[1] != model->elapsed ? "%s (%s)" : "%s",
                   amount.text[length] ? amount.text + length + 1 : ratio->phrase, range.text);
    }
    table_style(table, STYLE_DIM);
}

static void estimate_cell(struct table *table, const struct model *model, uint32_t index)
{
    const struct figure *const figure = figure_at(model, 0, index);
    const struct number range = label_range((double)figure->total, figure_range(figure));
    table_cell(table, "counted %.0f%% of the time%s%s", fmin(99, fmax(1, 100 * counts_share(model, index))),
               *range.text ? "; " : "", range.text);
}

static void event_row(struct table *table, const struct model *model, const struct derived_list *derived,
                      uint32_t index)
{
    const struct metric *const metric = &model->metrics[index];
    const struct figure *const figure = figure_at(model, 0, index);
    const double share = counts_share(model, index);
    table_row(table);
    table_cell(table, "%s%s", figure->all.is_scaled && !isnan(figure->total) ? "~" : "",
               value_of(model, index).text);
    table_style(table, STYLE_BOLD);
    table_cell(table, "%s", unit_of(metric));
    deviation_cell(table, &figure->runs);
    table_cell(table, "%s", name_of(metric));
    ratio_cells(table, model, derived_beside(derived, model, index), metric->description);
    if (share == 0)
        table_cell(table, "never had a counter");
    else if (share < 1)
        estimate_cell(table, model, index);
    else
        table_cell(table, "%s", isnan(figure->total) ? "divides by zero" : "");
    table_style(table, STYLE_WARNING);
}

/* Those that are on no event's row, and say more than the rate that is. */
static void derived_rows(struct table *table, const struct model *model, const struct derived_list *derived)
{
    bool is_first = true;
    for (const struct derived *item = derived->items; item < derived->items + derived->named; item++) {
        if (item->phrase || item->terms[1] == model->elapsed)
            continue;
        if (is_first)
            table_row(table);
        is_first = false;
        table_row(table);
        table_cell(table, "%s", number_real(derived_at(item, model, 0)).text);
        table_style(table, STYLE_BOLD);
        table_cell(table, "%s", item->unit);
        table_skip(table);
        table_cell(table, "%s", item->name);
        table_skip(table);
        table_skip(table);
        table_cell(table, "%s", label_range(derived_at(item, model, 0), derived_range(item, model, 0)).text);
        table_style(table, STYLE_WARNING);
    }
}

static void figures_show(struct model *model, struct document *document)
{
    struct table *const table = table_new("rurlrul");
    struct derived_list derived = derived_find(model);
    const char *group = NULL;
    for (uint32_t i = TIMES; i < model->metric_count; i++) {
        if (!is_listed(model, &model->metrics[i]))
            continue;
        if (group && group != model->metrics[i].group)
            table_row(table);
        group = model->metrics[i].group;
        event_row(table, model, &derived, i);
    }
    derived_rows(table, model, &derived);
    free(derived.items);
    if (group)
        table_row(table);
    for (uint32_t i = 0; i < TIMES; i++) {
        const struct figure *const figure = figure_at(model, 0, i);
        if (isnan(figure->total))
            continue;
        table_row(table);
        amount_cells(table, label_value(model, i, figure->total), STYLE_BOLD);
        deviation_cell(table, &figure->runs);
        table_cell(table, "%s", model->metrics[i].name);
    }
    document_table(document, table, INDENT);
}

static void ranks_show(const struct model *model, struct document *document)
{
    document_heading(document, xasprintf("In each %s", label_process_kind(model, false)));
    struct table *const table = spread_table(model, "Event", true, false);
    for (uint32_t i = 0; i < model->metric_count; i++) {
        if (figure_at(model, 0, i)->ranks.count == 0)
            continue;
        table_row(table);
        table_cell_owned(table, label_metric(model, i));
        spread_cells(table, model, i, &figure_at(model, 0, i)->ranks, figure_at(model, 0, i)->ranks.count);
    }
    document_table(document, table, INDENT);
}

static void remark_row(struct table *table, const char *label, const char *text)
{
    table_row(table);
    table_cell(table, "%s", label);
    table_style(table, STYLE_DIM);
    table_cell(table, "%s", text);
}

/* How to read the figures, and what is missing from them. */
static void remarks_show(const struct model *model, struct document *document)
{
    struct table *const table = table_new("lw");
    struct causes causes = {0};
    const struct metric_group *last = NULL;
    for (const struct metric *metric = model->metrics; metric < model->metrics + model->metric_count;
         metric++) {
        const struct metric_group *const group = metric_group_find(metric->group);
        if (*metric->why_missing)
            causes_add(&causes, name_of(metric), metric->why_missing);
        else if (group && group != last)
            remark_row(table, (last = group)->name, group->advice);
    }
    bool has_range = false;
    for (uint32_t i = TIMES; i < model->metric_count; i++)
        has_range |=
            is_listed(model, &model->metrics[i]) && isfinite(figure_range(figure_at(model, 0, i)).high);
    if (has_range)
        remark_row(table, "Estimates", "The range beside an estimate is its 95% interval.");
    if (document->is_page)
        document_notes(document, model);
    for (uint32_t i = 0; !document->is_page && i < model->notes.count; i++)
        remark_row(table, "Note", note_at(model, i));
    causes_rows(&causes, table, "Not counted");
    document_table(document, table, INDENT);
}

void counts_document(struct model *model, struct document *document)
{
    /* Blank lines set it apart from the command's own output. */
    fputc('\n', document->out);
    document_title(document, title_of(model));
    figures_show(model, document);
    if (model->rank_count > 1)
        ranks_show(model, document);
    remarks_show(model, document);
    fputc('\n', document->out);
}

/* Intervals. Their lines appear as they are measured, so widths are fixed beforehand. */

static void line_print(const struct model *model, bool is_heading, FILE *out)
{
    for (uint32_t i = TIMES; i < model->metric_count; i++) {
        const struct metric *const metric = &model->metrics[i];
        if (!metric_is_shown(metric))
            continue;
        char *const raw = *unit_of(metric) ? xasprintf("%s (%s)", name_of(metric), unit_of(metric))
                                           : xstrdup(name_of(metric));
        char *const heading = text_printable(raw), cell[3 * sizeof(struct number)];
        const int width =
            (int)fmax(VALUE_WIDTH + (metric->basis == TALLY_BASIS_ESTIMATED ? ESTIMATE_WIDTH : 0),
                      (double)strlen(heading));
        const int length = snprintf(cell, sizeof cell, "%s", value_of(model, i).text);
        const struct figure *const figure = figure_at(model, 0, i);
        const struct number range = label_range((double)figure->total, figure_range(figure));
        if (counts_share(model, i) < 1)
            snprintf(cell + length, sizeof cell - length, " (%2.0f%%%s%s)",
                     fmin(99, ceil(100 * counts_share(model, i))), *range.text ? "; " : "", range.text);
        fprintf(out, "  %*s", width, is_heading ? heading : cell);
        free(heading);
        free(raw);
    }
    fputc('\n', out);
}

void counts_line(const struct model *model, double time, bool is_first, FILE *out)
{
    if (is_first) {
        fprintf(out, "%*s", TIME_WIDTH, "time (s)");
        line_print(model, true, out);
    }
    fprintf(out, "%*.3f", TIME_WIDTH, time);
    line_print(model, false, out);
}

/* CSV */

static void csv_row(const struct model *model, const struct derived_list *derived, uint32_t index,
                    double time, FILE *out)
{
    const struct metric *const metric = &model->metrics[index];
    const struct figure *const figure = figure_at(model, 0, index);
    const struct derived *const ratio = derived_beside(derived, model, index);
    if (!isnan(time))
        fprintf(out, "%.6f,", time);
    escape_csv(out, metric->name);
    csv_number(out, figure->total);
    csv_text(out, metric->unit);
    csv_number(out, metric->is_time || *metric->why_missing ? NAN : counts_share(model, index));
    csv_number(out, spread_deviation(&figure->runs));
    csv_number(out, figure->runs.count > 1 ? figure->runs.least : NAN);
    csv_number(out, figure->runs.count > 1 ? figure->runs.most : NAN);
    csv_number(out, ratio ? derived_at(ratio, model, 0) : NAN);
    csv_text(out, ratio ? ratio->phrase : "");
    const bool is_marked = metric->basis == TALLY_BASIS_MODELLED || metric->basis == TALLY_BASIS_INSTRUMENTED;
    char *const note = xasprintf("%s%s%s", is_marked ? tally_basis_name(metric->basis) : "",
                                 is_marked && *metric->note ? "; " : "", metric->note);
    csv_text(out, *metric->why_missing ? metric->why_missing : note);
    free(note);
    range_csv(out, figure_range(figure));
    range_csv(out, ratio ? derived_range(ratio, model, 0) : RANGE_NONE);
    fputc('\n', out);
}

void counts_csv(struct model *model, double time, bool with_heading, FILE *out)
{
    struct derived_list derived = derived_find(model);
    if (with_heading)
        fprintf(
            out,
            "%sevent,value,unit,share,stddev,min,max,ratio,ratio_unit,note,low,high,ratio_low,ratio_high\n",
            isnan(time) ? "" : "time,");
    for (uint32_t i = TIMES; i < model->metric_count; i++)
        if (*model->metrics[i].why_missing ? with_heading : is_listed(model, &model->metrics[i]))
            csv_row(model, &derived, i, time, out);
    for (uint32_t i = 0; isnan(time) && i < TIMES; i++)
        if (!isnan(figure_at(model, 0, i)->total))
            csv_row(model, &derived, i, time, out);
    free(derived.items);
}
