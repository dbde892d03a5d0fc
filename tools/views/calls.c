#include "views/calls.h"

#include "common/alloc.h"
#include "common/escape.h"
#include "common/json.h"
#include "common/text.h"
#include "model/units.h"
#include "views/label.h"
#include "views/rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct calls_printer {
    const struct report *report;
    FILE *out;
    struct table *table;
    bool has_rows;
    bool *is_open; /* for each name, whether a region of that name had a call that never ended */
};

/* The table */

static struct table *heading_make(const struct report *report)
{
    const struct model *const model = report->model;
    size_t numbers = report->derived.named;
    for (uint32_t i = 0; i < model->metric_count; i++)
        numbers += rows_weigh(report, i) ? 4 : 0;
    char *const layout = xcalloc(numbers + 2, 1);
    memset(layout, 'r', numbers);
    layout[numbers] = 'l';
    struct table *const table = table_new(layout);
    free(layout);
    table_heading(table);
    for (uint32_t i = 0; i < model->metric_count; i++) {
        if (!rows_weigh(report, i))
            continue;
        table_cell(table, "%s", model->metrics[i].name);
        table_cell(table, "total");
        table_skip(table);
        table_cell(table, "self");
    }
    for (size_t i = 0; i < report->derived.named; i++)
        table_cell_owned(table, label_derived(&report->derived.items[i]));
    table_cell(table, "module");
    table_cell(table, "%s%s", model->kind == MODEL_REGIONS ? "region" : "function",
               report->view == VIEW_BOTTOM_UP ? ", then its callers" : "");
    return table;
}

static void value_cells(struct table *table, const struct report *report, uint32_t metric, double value)
{
    const double whole = total_of(report->calls, 0)[metric];
    if (value == 0) {
        /* An empty column would go, and the event's name with it. */
        table_cell(table, "%s", whole == 0 ? "-" : "");
        table_style(table, STYLE_DIM);
        table_cell(table, "-");
        table_style(table, STYLE_DIM);
        return;
    }
    table_cell(table, "%s", unit_amount(value, report->model->metrics[metric].unit).text);
    table_cell(table, "%s%%", number_fixed(whole != 0 ? 100 * value / whole : NAN, 1).text);
}

static void row_add(const struct call_row *row, void *context)
{
    const struct calls_printer *const printer = context;
    const struct report *const report = printer->report;
    struct table *const table = printer->table;
    table_row(table);
    for (uint32_t i = 0; i < report->model->metric_count; i++) {
        if (rows_weigh(report, i)) {
            value_cells(table, report, i, row->total[i]);
            value_cells(table, report, i, row->self[i]);
        }
    }
    for (size_t i = 0; i < report->derived.named; i++)
        table_cell(table, "%s", number_real(derived_value(&report->derived.items[i], row->total)).text);
    table_cell(table, "%s", text_of(report->model, site_at(report->calls, row->site)->module));
    table_style(table, STYLE_DIM);
    char *const text = site_text(report->calls, row->site);
    const char *const open = printer->is_open[site_at(report->calls, row->site)->function] ? " (open)" : "";
    if (row->repeats)
        table_cell(table, "%s%s (recursive, %u deep)", text, open, row->repeats + 1);
    else
        table_cell(table, "%s%s%s", text, open, row->inlined ? " (inlined)" : "");
    table_branch(table, row->depth, 1);
    free(text);
}

static bool *open_names_find(const struct model *model)
{
    bool *const is_open = xcalloc(model->strings.count, sizeof *is_open);
    for (uint32_t i = 0; i < model->summary_count; i++) {
        if (model->summaries[i].left_open) {
            const char *const name = context_name(model, i);
            is_open[hashset_find(&model->strings, &name)] = true;
        }
    }
    return is_open;
}

void calls_document(const struct report *report, struct document *document)
{
    if (report->model->sample_count == 0) {
        document_sentence(document,
                          xstrdup(report->model->kind == MODEL_PROFILE ? "No sample was taken."
                                                                       : "No region was measured."));
        return;
    }
    struct calls_printer printer = {report, .table = heading_make(report),
                                    .is_open = open_names_find(report->model)};
    const bool has_hidden = rows_visit(report, row_add, &printer);
    free(printer.is_open);
    document_table(document, printer.table, 2);
    if (has_hidden)
        document_sentence(
            document, xasprintf("Rows under %g%% are left out; --min 0 shows them.", report->least_percent));
}

/* CSV */

static void row_put(const struct call_row *row, void *context)
{
    const struct calls_printer *const printer = context;
    const struct report *const report = printer->report;
    const struct site *const site = site_at(report->calls, row->site);
    FILE *const out = printer->out;
    fprintf(out, "%d", row->depth);
    csv_text(out, text_of(report->model, site->function));
    csv_text(out, text_of(report->model, site->file));
    csv_number(out, site->line ? site->line : NAN);
    csv_text(out, text_of(report->model, site->module));
    for (uint32_t i = 0; i < report->model->metric_count; i++) {
        if (calls_have(report->calls, i)) {
            csv_number(out, row->total[i]);
            csv_number(out, row->self[i]);
        }
    }
    for (size_t i = 0; i < report->derived.named; i++)
        csv_number(out, derived_value(&report->derived.items[i], row->total));
    fputc('\n', out);
}

void calls_csv(const struct report *report, FILE *out)
{
    fputs("depth,function,file,line,module", out);
    for (uint32_t i = 0; i < 2 * report->model->metric_count; i++) {
        char *const text = xasprintf("%s %s", report->model->metrics[i / 2].name, i % 2 ? "self" : "total");
        if (calls_have(report->calls, i / 2))
            csv_text(out, text);
        free(text);
    }
    for (size_t i = 0; i < report->derived.named; i++)
        csv_text(out, report->derived.items[i].name);
    fputc('\n', out);
    rows_visit(report, row_put, &(struct calls_printer){report, .out = out});
}

/* JSON */

static void row_write(const struct call_row *row, void *context)
{
    struct calls_printer *const printer = context;
    const struct report *const report = printer->report;
    const struct model *const model = report->model;
    const struct site *const site = site_at(report->calls, row->site);
    json_t *const events = json_object(), *const derived = json_object();
    for (uint32_t i = 0; i < model->metric_count; i++)
        if (calls_have(report->calls, i))
            json_set(
                events, model->metrics[i].name,
                json_pack("{so so}", "total", json_exact(row->total[i]), "self", json_exact(row->self[i])));
    for (size_t i = 0; i < report->derived.named; i++)
        json_set(derived, report->derived.items[i].name,
                 json_double(derived_value(&report->derived.items[i], row->total)));
    json_list_add(json_pack("{si so so so so so so}", "depth", row->depth, "function",
                            json_text(text_of(model, site->function)), "file",
                            json_text(text_of(model, site->file)), "line",
                            site->line ? json_integer(site->line) : json_null(), "module",
                            json_text(text_of(model, site->module)), "events", events, "derived", derived),
                  !printer->has_rows, printer->out);
    printer->has_rows = true;
}

void calls_json(const struct report *report, json_t *head, FILE *out)
{
    const struct model *const model = report->model;
    json_t *const totals = json_object();
    for (uint32_t i = 0; i < model->metric_count; i++)
        if (calls_have(report->calls, i))
            json_set(totals, model->metrics[i].name, json_exact(total_of(report->calls, 0)[i]));
    json_set(head, "totals", totals);
    json_set(head, "view",
             json_string(report->view == VIEW_TOP_DOWN    ? "top-down"
                         : report->view == VIEW_BOTTOM_UP ? "bottom-up"
                                                          : "flat"));
    json_list_begin(head, "functions", out);
    rows_visit(report, row_write, &(struct calls_printer){report, .out = out});
    json_list_end(out);
}

/* Folded */

struct folding {
    const struct report *report;
    FILE *out;
    char *line;
    size_t length, room;
    size_t *length_before; /* for each call */
    int depth;
};

static bool is_folded_away(const struct folding *folding, uint32_t call, int depth)
{
    const struct report *const report = folding->report;
    const uint32_t metric = report->model->main_metric;
    return depth >= report->depth ||
           fabs(total_of(report->calls, call)[metric]) <
               report->least_percent / 100 * fabs(total_of(report->calls, 0)[metric]);
}

static bool folding_enter(const struct call_tree *calls, uint32_t call, void *context)
{
    struct folding *folding = context;
    if (is_folded_away(folding, call, folding->depth))
        return false;
    folding->depth++;
    char *raw = site_text(calls, call_at(calls, call)->site), *text = text_printable(raw);
    for (char *separator = text; (separator = strchr(separator, ';'));)
        *separator = ':';
    folding->length_before[call] = folding->length;
    const size_t needed = folding->length + strlen(text) + 2;
    if (needed > folding->room)
        folding->line = xreallocarray(folding->line, folding->room = 2 * needed, 1);
    folding->length += sprintf(folding->line + folding->length, ";%s", text);
    free(text);
    free(raw);
    /* What --min and --depth leave out stays with its caller. */
    double value = self_of(calls, call)[calls->model->main_metric];
    for (uint32_t i = calls->first_child[call]; i < calls->first_child[call + 1]; i++)
        if (is_folded_away(folding, calls->children[i], folding->depth))
            value += total_of(calls, calls->children[i])[calls->model->main_metric];
    if (round(value) != 0)
        fprintf(folding->out, "%s %.0f\n", folding->line + 1, round(value));
    return true;
}

static bool folding_leave(const struct call_tree *calls, uint32_t call, void *context)
{
    (void)calls;
    struct folding *folding = context;
    folding->length = folding->length_before[call];
    folding->depth--;
    return true;
}

void calls_folded(const struct report *report, FILE *out)
{
    struct folding folding = {report, out,
                              .length_before = xcalloc(report->calls->nodes.count, sizeof(size_t))};
    calls_walk(report->calls, folding_enter, folding_leave, &folding);
    free(folding.line);
    free(folding.length_before);
}
