#include "views/source.h"

#include "common/alloc.h"
#include "common/escape.h"
#include "common/json.h"
#include "common/message.h"
#include "common/output.h"
#include "model/units.h"
#include "views/document.h"
#include "views/label.h"
#include "views/show.h"
#include "views/source_instructions.h"
#include "views/source_lines.h"
#include "views/source_match.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Longer code is shown only near its samples. */
enum { WHOLE_BLOCK_MAX = 150, CONTEXT_INSTRUCTIONS = 8 };

/* A line with this share of its function stands out. */
#define HOT_SHARE 0.1

struct annotated_function {
    struct source_listing source;
    struct instruction_listing code;
};

struct open_source {
    name_t name;
    struct source_file file;
};

struct source_view {
    const struct report *report;
    const struct source_request *request;
    struct annotated_function *functions;
    size_t count;
    double whole, least;  /* of the main metric */
    struct hashset files; /* those that instructions come from */
};

/* Tables */

static struct number share_of(const struct source_view *view, double value)
{
    return number_fixed(view->whole != 0 ? 100 * value / view->whole : NAN, 1);
}

static void row_begin(struct table *table, const struct source_view *view,
                      const struct source_listing *function, const double *self, const double *total)
{
    const uint32_t metric = view->report->model->main_metric;
    const double values[] = {total ? total[metric] : 0, self ? self[metric] : 0};
    table_row(table);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        if (values[i] == 0) {
            table_cell(table, "%s", values[0] == 0 ? "" : "-");
            table_style(table, STYLE_DIM);
        } else {
            table_cell(table, "%s%%", share_of(view, values[i]).text);
            table_style(table,
                        values[i] >= HOT_SHARE * function->total[metric] ? STYLE_WARNING : STYLE_PLAIN);
        }
    }
}

static void gap_add(struct table *table)
{
    table_row(table);
    table_skip(table);
    table_skip(table);
    table_cell(table, "...");
    table_style(table, STYLE_DIM);
}

static void section_write(const struct source_view *view, const struct source_listing *function,
                          const struct source_section *section, struct document *document)
{
    const char *const name = text_of(view->report->model, section->function);
    if (!*section->path) {
        document_sentence(
            document,
            xasprintf("%s%% is in code of %s that has no source line.",
                      share_of(view, section->lines->total[view->report->model->main_metric]).text, name));
        return;
    }
    const char *const caution = section->state == SOURCE_CHANGED ? " (changed since the build)"
                                : section->state == SOURCE_NEWER ? " (newer than the program)"
                                                                 : "";
    document_sentence(document, section->is_inlined
                                    ? xasprintf("%s, inlined from %s%s:", name, section->path, caution)
                                    : xasprintf("%s%s:", section->path, caution));
    struct table *const table = table_headed("rrrl", (const char *[]){"total", "self", "line", "", NULL});
    for (const struct source_line *line = section->lines; line < section->lines + section->line_count;
         line++) {
        if (line > section->lines && line->number != line[-1].number + 1 && section->state != SOURCE_MISSING)
            gap_add(table);
        row_begin(table, view, function, line->self, line->total);
        table_cell(table, "%u", line->number);
        table_style(table, STYLE_DIM);
        table_cell(table, "%s", line->text);
    }
    document_table(document, table, 2);
}

static const char *line_text(struct source_view *view, const struct frame *frame)
{
    const uint32_t next = view->files.count,
                   number = hashset_add(&view->files, &(struct open_source){.name = frame->file});
    struct source_file *const file = &((struct open_source *)view->files.items)[number].file;
    if (number == next) {
        *file = source_read(view->report->model, frame->function, frame->file, &view->request->paths);
        char *const warning = source_warning(file);
        if (warning)
            model_note(view->report->model, "%s", warning);
        free(warning);
    }
    const char *const text = source_file_line(file, frame->line);
    return text + strspn(text, " ");
}

static bool is_shown(const struct source_view *view, const struct instruction_block *block, size_t place)
{
    if (block->count <= WHOLE_BLOCK_MAX)
        return true;
    for (size_t i = place > CONTEXT_INSTRUCTIONS ? place - CONTEXT_INSTRUCTIONS : 0;
         i <= place + CONTEXT_INSTRUCTIONS && i < block->count; i++) {
        const double value =
            block->items[i].total ? fabs(block->items[i].total[view->report->model->main_metric]) : 0;
        if (value > 0 && value >= view->least)
            return true;
    }
    return false;
}

static void block_write(struct source_view *view, const struct source_listing *function,
                        const struct instruction_block *block, struct document *document)
{
    struct model *const model = view->report->model;
    if (block->host)
        document_sentence(document, xasprintf("Where it is inlined into %s:", text_of(model, block->host)));
    struct table *const table =
        table_headed("rrrll", (const char *[]){"total", "self", "address", "instruction", "line", NULL});
    struct frame last = {0};
    bool is_in_gap = false;
    for (size_t i = 0; i < block->count; i++) {
        const struct annotated_instruction *const instruction = &block->items[i];
        if (!is_shown(view, block, i)) {
            if (!is_in_gap)
                gap_add(table);
            is_in_gap = true;
            continue;
        }
        const struct frame frame =
            instruction->frame == NONE ? (struct frame){0} : *frame_at(model, instruction->frame);
        row_begin(table, view, function, instruction->self, instruction->total);
        table_cell(table, "%llx", (unsigned long long)instruction->address);
        table_style(table, STYLE_DIM);
        table_cell(table, "%s", instruction->text);
        /* A call's target can be too long a name for a column. */
        if (strlen(instruction->text) > 48) {
            table_span(table);
            last = (struct frame){0};
            continue;
        }
        if (is_in_gap || frame.file != last.file || frame.line != last.line) {
            if (frame.line)
                table_cell(table, "%s:%u  %s", basename(text_of(model, frame.file)), frame.line,
                           line_text(view, &frame));
            else
                table_cell(table, "%s", last.line ? "no line" : "");
        }
        last = frame;
        is_in_gap = false;
    }
    document_table(document, table, 2);
}

static void document_write(struct source_view *view, bool is_page, FILE *out)
{
    const struct model *const model = view->report->model;
    const struct metric *const metric = &model->metrics[model->main_metric];
    struct document document;
    document_begin(&document, out, is_page);
    document_title(&document, xasprintf("%s: shares of %s, %s in all", view->report->source, metric->name,
                                        unit_amount(view->whole, metric->unit).text));
    for (size_t i = 0; i < view->count; i++) {
        const struct source_listing *const source = &view->functions[i].source;
        const struct instruction_listing *const code = &view->functions[i].code;
        document_heading(&document, xasprintf("%s%s%s: %s%% in total, %s%% in its own and inlined code",
                                              text_of(model, source->function), source->module ? " in " : "",
                                              text_of(model, source->module),
                                              share_of(view, source->total[model->main_metric]).text,
                                              share_of(view, source->self[model->main_metric]).text));
        document.is_after_heading = false;
        for (size_t block = 0; block < code->count; block++)
            block_write(view, source, &code->blocks[block], &document);
        for (size_t section = 0; !view->request->wants_instructions && section < source->section_count;
             section++)
            section_write(view, source, &source->sections[section], &document);
    }
    document_notes(&document, model);
    document_end(&document, NULL);
}

/* CSV and JSON have the same rows, one for each line or instruction. */

struct source_row {
    const struct source_listing *function;
    name_t within; /* the function whose line it is, which differs for inlined code */
    const char *file, *text;
    uint32_t line;
    uint64_t address;
    const double *self, *total;
};

static void row_put(const struct source_view *view, const struct source_row *row, FILE *out)
{
    const struct model *const model = view->report->model;
    escape_csv(out, text_of(model, row->function->function));
    csv_text(out, text_of(model, row->function->module));
    csv_text(out, row->within == row->function->function ? "" : text_of(model, row->within));
    csv_text(out, row->file);
    csv_number(out, row->line ? row->line : (long double)NAN);
    if (view->request->wants_instructions)
        fprintf(out, ",0x%llx", (unsigned long long)row->address);
    for (uint32_t i = 0; i < model->metric_count; i++) {
        if (calls_have(view->report->calls, i)) {
            csv_number(out, row->total ? row->total[i] : 0);
            csv_number(out, row->self ? row->self[i] : 0);
        }
    }
    csv_text(out, row->text);
    fputc('\n', out);
}

static json_t *row_json(const struct source_view *view, const struct source_row *row)
{
    const struct model *const model = view->report->model;
    json_t *const events = json_object();
    for (uint32_t i = 0; i < model->metric_count; i++)
        if (calls_have(view->report->calls, i))
            json_set(events, model->metrics[i].name,
                     json_pack("{so so}", "total", json_exact(row->total ? row->total[i] : 0), "self",
                               json_exact(row->self ? row->self[i] : 0)));
    json_t *const item =
        json_pack("{so so so so so so so}", "function", json_text(text_of(model, row->function->function)),
                  "module", json_text(text_of(model, row->function->module)), "inlined",
                  json_text(row->within == row->function->function ? NULL : text_of(model, row->within)),
                  "file", json_text(row->file), "line", row->line ? json_integer(row->line) : json_null(),
                  "text", json_text(row->text), "events", events);
    if (view->request->wants_instructions)
        json_set(item, "address", json_text_owned(xasprintf("0x%llx", (unsigned long long)row->address)));
    return item;
}

static void row_write(const struct source_view *view, const struct source_row *row, enum form form,
                      size_t *count, FILE *out)
{
    if (form == FORM_CSV)
        row_put(view, row, out);
    else
        json_list_add(row_json(view, row), (*count)++ == 0, out);
}

static void rows_write(const struct source_view *view, const struct annotated_function *function,
                       enum form form, size_t *count, FILE *out)
{
    const struct model *const model = view->report->model;
    const struct source_listing *const source = &function->source;
    for (size_t i = 0; !view->request->wants_instructions && i < source->section_count; i++) {
        const struct source_section *const section = &source->sections[i];
        for (const struct source_line *line = section->lines; line < section->lines + section->line_count;
             line++)
            row_write(view,
                      &(struct source_row){source, section->function, section->path, line->text, line->number,
                                           0, line->self, line->total},
                      form, count, out);
    }
    for (size_t i = 0; i < function->code.count; i++) {
        const struct instruction_block *const block = &function->code.blocks[i];
        for (const struct annotated_instruction *item = block->items; item < block->items + block->count;
             item++) {
            const struct frame frame =
                item->frame == NONE ? (struct frame){.outer = NONE} : *frame_at(model, item->frame);
            row_write(view,
                      &(struct source_row){source, frame.outer == NONE ? source->function : frame.function,
                                           text_of(model, frame.file), item->text, frame.line, item->address,
                                           item->self, item->total},
                      form, count, out);
        }
    }
}

static void data_write(const struct source_view *view, enum form form, FILE *out)
{
    const struct model *const model = view->report->model;
    const bool is_code = view->request->wants_instructions;
    if (form == FORM_CSV) {
        fprintf(out, "function,module,inlined,file,line%s", is_code ? ",address" : "");
        for (uint32_t i = 0; i < 2 * model->metric_count; i++) {
            char *const text = xasprintf("%s %s", model->metrics[i / 2].name, i % 2 ? "self" : "total");
            if (calls_have(view->report->calls, i / 2))
                csv_text(out, text);
            free(text);
        }
        fputs(",text\n", out);
    } else {
        json_t *const head = model_json(model, &(struct derived_list){0}), *const totals = json_object();
        for (uint32_t i = 0; i < model->metric_count; i++)
            if (calls_have(view->report->calls, i))
                json_set(totals, model->metrics[i].name, json_exact(total_of(view->report->calls, 0)[i]));
        json_set(head, "totals", totals);
        json_set(head, "view", json_string(is_code ? "asm" : "source"));
        json_list_begin(head, is_code ? "instructions" : "lines", out);
    }
    size_t count = 0;
    for (size_t i = 0; i < view->count; i++)
        rows_write(view, &view->functions[i], form, &count, out);
    if (form == FORM_JSON)
        json_list_end(out);
}

/* Returns whether the function has anything to show. */
static bool function_annotate(const struct source_view *view, const struct function_match *match,
                              struct annotated_function *function)
{
    struct model *const model = view->report->model;
    function->source = source_listing_make(view->report->calls, match->function, match->module,
                                           &view->request->paths, view->least);
    if (view->request->wants_instructions) {
        function->code = instruction_listing_make(model, match->function, match->module);
        return function->code.count > 0;
    }
    bool has_lines = function->source.section_count == 0;
    for (size_t i = 0; i < function->source.section_count; i++) {
        const struct source_section *const section = &function->source.sections[i];
        has_lines |= *section->path != '\0';
        if (section->warning)
            model_note(model, "%s", section->warning);
    }
    if (!has_lines)
        model_note(model, "%s has no source lines. They come from compiling with -g, or from a jitdump.",
                   text_of(model, match->function));
    return has_lines;
}

static bool view_show(struct source_view *view, const struct function_match *matches,
                      const struct destination *destination)
{
    bool has_any = false;
    for (size_t i = 0; i < view->count; i++)
        has_any |= function_annotate(view, &matches[i], &view->functions[i]);
    if (!has_any) {
        notes_tell(view->report->model);
        message_error("cannot show the %s of %s",
                      view->request->wants_instructions ? "instructions" : "source", view->request->function);
        return false;
    }
    struct output output;
    if (!destination_open(destination, &output))
        return false;
    if (destination_is_for_people(destination))
        document_write(view, destination->form == FORM_HTML, output.file);
    else
        data_write(view, destination->form, output.file);
    if (!notes_are_seen(&output, destination->form))
        notes_tell(view->report->model);
    return output_commit(&output);
}

bool source_show(struct report *report, const struct source_request *request,
                 const struct destination *destination)
{
    struct call_tree calls;
    calls_build(&calls, report->model, true, SPLIT_NONE);
    report->calls = &calls;
    struct source_view view = {
        report, request, .whole = total_of(&calls, 0)[report->model->main_metric],
        .files = {.item_size = sizeof(struct open_source), .key_size = sizeof(name_t)}};
    view.least = report->least_percent / 100 * fabs(view.whole);
    struct function_match *const matches = functions_match(&calls, request->function, &view.count);
    view.functions = xcalloc(view.count + 1, sizeof *view.functions);
    const bool ok = matches && view_show(&view, matches, destination);
    for (size_t i = 0; i < view.count; i++) {
        source_listing_free(&view.functions[i].source);
        instruction_listing_free(&view.functions[i].code);
    }
    for (uint32_t i = 0; i < view.files.count; i++)
        source_file_free(&((struct open_source *)view.files.items)[i].file);
    hashset_free(&view.files);
    free(view.functions);
    free(matches);
    calls_free(&calls);
    report->calls = NULL;
    return ok;
}
