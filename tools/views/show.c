#include "views/show.h"

#include "common/alloc.h"
#include "common/message.h"
#include "common/output.h"
#include "formats/stat_json.h"
#include "views/calls.h"
#include "views/comparison.h"
#include "views/counts.h"
#include "views/label.h"
#include "views/profile.h"
#include "views/regions.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void document_write(const struct report *report, const struct graph *graph, bool is_page, FILE *out)
{
    struct document document;
    document_begin(&document, out, is_page);
    if (report->model->kind == MODEL_COUNTS) {
        counts_document(report->model, &document);
    } else {
        if (report->model->kind == MODEL_PROFILE)
            profile_document(report, &document);
        else
            document_title(&document, regions_title(report));
        /* A page has a table of calls of its own, so it gets this one only if that could not stand in for it.
         */
        if (report->view == VIEW_OWN)
            regions_document(report, &document);
        else if (!is_page || report->is_cut || report->view == VIEW_TOP_DOWN ||
                 report->model->sample_count == 0)
            calls_document(report, &document);
        document_notes(&document, report->model);
    }
    document_end(&document, report->model->kind == MODEL_COUNTS ? NULL : graph);
}

static void data_write(const struct report *report, enum form form, FILE *out)
{
    if (report->model->kind == MODEL_COUNTS && form == FORM_CSV) {
        counts_csv(report->model, NAN, true, out);
    } else if (report->model->kind == MODEL_COUNTS) {
        stat_json_write(report->model, NAN, out);
    } else if (report->view == VIEW_OWN) {
        (form == FORM_CSV ? regions_csv : regions_json)(report, out);
    } else if (form == FORM_CSV) {
        calls_csv(report, out);
    } else {
        json_t *const head = model_json(report->model, &report->derived);
        if (report->model->kind == MODEL_PROFILE)
            profile_json(report, head);
        calls_json(report, head, out);
    }
}

void report_write(struct report *report, bool by_line, enum split split, enum form form, FILE *out)
{
    struct call_tree calls;
    const bool has_calls =
        report->model->kind != MODEL_COUNTS && (report->view != VIEW_OWN || report->least_percent > 0);
    if (has_calls)
        calls_build(&calls, report->model, by_line, split);
    report->calls = has_calls ? &calls : NULL;
    report->derived = derived_find(report->model);
    if (report->view == VIEW_FOLDED)
        calls_folded(report, out);
    else if (form == FORM_TEXT || form == FORM_HTML)
        document_write(report,
                       &(struct graph){report->model, NULL, by_line, report->view == VIEW_BOTTOM_UP, split,
                                       report->source_paths},
                       form == FORM_HTML, out);
    else
        data_write(report, form, out);
    free(report->derived.items);
    if (has_calls)
        calls_free(&calls);
    report->calls = NULL;
}

void notes_tell(const struct model *model)
{
    for (uint32_t i = 0; i < model->notes.count; i++)
        message_note("%s", note_at(model, i));
}

bool notes_are_seen(const struct output *output, enum form form)
{
    struct stat report, messages;
    return (form == FORM_TEXT || form == FORM_JSON) && fstat(fileno(output->file), &report) == 0 &&
           fstat(STDERR_FILENO, &messages) == 0 && report.st_dev == messages.st_dev &&
           report.st_ino == messages.st_ino;
}

bool report_show(struct report *report, bool by_line, enum split split, const struct destination *destination)
{
    struct output output;
    if (!destination_open(destination, &output))
        return false;
    report_write(report, by_line, split, destination->form, output.file);
    if (report->view == VIEW_FOLDED || !notes_are_seen(&output, destination->form))
        notes_tell(report->model);
    return output_commit(&output);
}

bool comparison_show(const struct comparison *comparison, const char *title, const struct graph *graph,
                     const struct destination *destination)
{
    struct output output;
    if (!destination_open(destination, &output))
        return false;
    if (destination_is_for_people(destination)) {
        struct document document;
        document_begin(&document, output.file, destination->form == FORM_HTML);
        document_title(&document, xstrdup(title));
        comparison_document(comparison, &document);
        document_end(&document, graph);
    } else {
        (destination->form == FORM_CSV ? comparison_csv : comparison_json)(comparison, output.file);
    }
    for (size_t i = 0; !notes_are_seen(&output, destination->form) && i < comparison->note_count; i++)
        message_note("%s", comparison->notes[i]);
    return output_commit(&output);
}
