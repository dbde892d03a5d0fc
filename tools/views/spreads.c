#include "views/spreads.h"

#include "common/alloc.h"
#include "common/escape.h"
#include "views/label.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CHARTS = 6, CHART_BARS = 256, LABELLED_BARS = 16 };

struct table *spread_table(const struct model *model, const char *heading, bool by_rank, bool is_of_time)
{
    const char *const members = !by_rank                                                ? "Threads"
                                : strcmp(label_process_kind(model, false), "rank") == 0 ? "Ranks"
                                                                                        : "Processes";
    return table_headed("lrrrrrl", (const char *[]){heading, members, "Min", "Mean", "Max", "Imbalance",
                                                    is_of_time ? "Slowest" : "Largest", NULL});
}

void spread_cells(struct table *table, const struct model *model, uint32_t metric,
                  const struct spread *spread, long long present)
{
    if (present > 0 && present < spread->count)
        table_cell(table, "%s of %s", number_integer(present).text, number_integer(spread->count).text);
    else
        table_cell(table, "%s", number_integer(present).text);
    if (present == 0)
        return;
    table_cell(table, "%s", label_value(model, metric, spread->least).text);
    table_cell(table, "%s", label_value(model, metric, spread->mean).text);
    table_cell(table, "%s", label_value(model, metric, spread->most).text);
    table_cell(table, "%s%%", number_fixed(spread_imbalance(spread), 1).text);
    if (spread_imbalance(spread) > IMBALANCE_WARNING)
        table_style(table, STYLE_WARNING);
    table_cell_owned(table, spread_imbalance(spread) < IMBALANCE_NOTICEABLE
                                ? xstrdup("-")
                                : label_track(model, spread->most_at));
}

struct spread spread_over_ranks(const struct model *model, uint32_t context, uint32_t metric)
{
    struct spread spread = figure_at(model, context, metric)->ranks;
    const struct summary *const summary = &model->summaries[context];
    /* A rank that ran the region but could not count it, or never ended it, did not have none. */
    if (metric_is_sum(&model->metrics[metric]) &&
        spread.count == figure_at(model, context, model->elapsed)->ranks.count && !summary->left_open)
        spread_pad(&spread, model->rank_count);
    return spread;
}

static double percent(double part, double whole)
{
    return whole > 0 && part > 0 ? fmin(100 * part / whole, 100) : 0;
}

static void text_put(FILE *out, char *text)
{
    escape_html(out, text);
    free(text);
}

/* With many ranks, a bar stands for the slowest of several neighbours. */
static void chart_put(const struct model *model, uint32_t context, FILE *out)
{
    const struct summary *const summary = &model->summaries[context];
    const struct spread padded = spread_over_ranks(model, context, model->elapsed), *const spread = &padded;
    const uint32_t each = (model->process_count + CHART_BARS - 1) / CHART_BARS;
    const uint32_t bars = (model->process_count + each - 1) / each;
    fputs("<figure><figcaption>", out);
    text_put(out, context_path(model, context));
    fprintf(out,
            " <span class=dim>up to %s</span></figcaption><svg role=img aria-label=\"Time in each %s\" "
            "viewBox=\"0 0 %u 100\" preserveAspectRatio=none>",
            label_value(model, model->elapsed, spread->most).text, label_process_kind(model, false), bars);
    for (uint32_t first = 0; first < summary->rank_time_count; first += each) {
        uint32_t slowest = first;
        for (uint32_t i = first; i < first + each && i < summary->rank_time_count; i++)
            if (isnan(summary->rank_times[slowest]) || summary->rank_times[i] > summary->rank_times[slowest])
                slowest = i;
        const double time = summary->rank_times[slowest], height = percent(time, spread->most);
        fprintf(out, "<rect%s x=\"%u\" y=\"%.1f\" width=\"%s\" height=\"%.1f\"><title>",
                spread->most_at.process / each == first / each &&
                        spread_imbalance(spread) >= IMBALANCE_NOTICEABLE
                    ? " class=warning"
                    : "",
                first / each, 100 - height, bars > 64 ? "1" : ".85", height);
        text_put(out, label_track(model, (struct track){slowest, -1}));
        fprintf(out, ": %s</title></rect>", label_value(model, model->elapsed, time).text);
    }
    const double mean = 100 - percent(spread->mean, spread->most);
    fprintf(out, "<line x1=\"0\" x2=\"%u\" y1=\"%.1f\" y2=\"%.1f\"/></svg>", bars, mean, mean);
    /* Few bars each get a number, and many only the two ends a name. */
    const bool are_few = model->process_count <= LABELLED_BARS;
    fprintf(out, "<div class=\"ends dim%s\">", are_few ? " each" : "");
    for (uint32_t i = 0; i < model->process_count; i += are_few ? 1 : model->process_count - 1) {
        fputs("<span>", out);
        text_put(out, are_few && model->processes[i].rank >= 0 ? xasprintf("%d", model->processes[i].rank)
                                                               : label_track(model, (struct track){i, -1}));
        fputs("</span>", out);
    }
    fputs("</div></figure>\n", out);
}

static int by_excess(const void *one, const void *other, void *context)
{
    const struct model *const model = context;
    const struct spread first = spread_over_ranks(model, *(const uint32_t *)one, model->elapsed);
    const struct spread second = spread_over_ranks(model, *(const uint32_t *)other, model->elapsed);
    const double a = spread_excess(&first), b = spread_excess(&second);
    return (a < b) - (a > b);
}

void spread_charts(const struct model *model, struct document *document)
{
    uint32_t *const contexts = xcalloc(model->summary_count, sizeof *contexts), count = 0;
    for (uint32_t i = 0; document->is_page && i < model->summary_count; i++)
        if (model->summaries[i].rank_times && spread_over_ranks(model, i, model->elapsed).count > 1)
            contexts[count++] = i;
    if (count > 0) {
        qsort_r(contexts, count, sizeof *contexts, by_excess, (void *)model);
        document_heading(document, xstrdup("Where time is most uneven"));
        document_sentence(document, xasprintf("The %s run from left to right; the dashed line is the mean.",
                                              label_process_kind(model, true)));
        fputs("<div class=charts>", document->out);
        for (uint32_t i = 0; i < CHARTS && i < count; i++)
            chart_put(model, contexts[i], document->out);
        fputs("</div>\n", document->out);
    }
    free(contexts);
}
