#include "views/document.h"

#include "common/alloc.h"
#include "common/escape.h"
#include "common/text.h"
#include "views/page.h"

#include <stdlib.h>
#include <unistd.h>

void document_begin(struct document *document, FILE *out, bool is_page)
{
    *document = (struct document){.out = out, .is_page = is_page, .page = out};
    if (is_page)
        document->out = must_have(open_memstream(&document->body, &document->body_size));
}

static void element_write(FILE *out, const char *tag, char *text)
{
    fprintf(out, "<%s>", tag);
    escape_html(out, text);
    fprintf(out, "</%s>\n", tag);
    free(text);
}

void document_title(struct document *document, char *text)
{
    if (!document->is_page)
        text_heading(document->out, text);
    free(document->title);
    document->title = text;
}

void document_heading(struct document *document, char *text)
{
    if (document->is_page) {
        element_write(document->out, "h2", text);
        return;
    }
    fputc('\n', document->out);
    text_heading(document->out, text);
    free(text);
    document->is_after_heading = true;
}

/* A file or a pipe gets whole lines, so that they can be searched. */
static void line_write(FILE *out, char *text)
{
    char *const printable = text_printable(text);
    if (isatty(fileno(out)))
        text_wrap(out, 0, printable);
    else
        fprintf(out, "%s\n", printable);
    free(printable);
    free(text);
}

void document_sentence(struct document *document, char *text)
{
    if (document->is_page) {
        element_write(document->out, "p", text);
        return;
    }
    fputc('\n', document->out);
    line_write(document->out, text);
}

void document_table(struct document *document, struct table *table, int indent)
{
    if (table_is_empty(table)) {
        table_free(table);
        return;
    }
    if (document->is_page) {
        table_finish_html(table, document->out);
        return;
    }
    if (!document->is_after_heading)
        fputc('\n', document->out);
    document->is_after_heading = false;
    table_finish(table, document->out, indent);
}

void document_note(struct document *document, const char *text)
{
    if (!document->is_page) {
        fputs(document->note_count++ ? "" : "\n", document->out);
        line_write(document->out, xasprintf("Note: %s", text));
        return;
    }
    document->notes = array_grow(document->notes, document->note_count, sizeof text);
    document->notes[document->note_count++] = text;
}

void document_notes(struct document *document, const struct model *model)
{
    for (uint32_t i = 0; i < model->notes.count; i++)
        document_note(document, note_at(model, i));
}

void document_end(struct document *document, const struct graph *graph)
{
    if (document->is_page) {
        if (fclose(document->out) != 0)
            must_have(NULL);
        page_write(
            &(struct page){document->title, document->notes, document->note_count, document->body, graph},
            document->page);
    }
    free(document->title);
    free(document->body);
    free(document->notes);
}
