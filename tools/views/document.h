/* A report for people: a title, tables, sentences and notes. One view writes it either as text or as a page.
 */
#pragma once

#include "common/table.h"
#include "views/graph.h"

struct document {
    FILE *out; /* where the body goes */
    bool is_page, is_after_heading;

    /* A page is put together at the end. */
    FILE *page;
    char *title, *body;
    const char **notes;
    size_t body_size, note_count;
};

void document_begin(struct document *document, FILE *out, bool is_page);

/* Each takes a text to free. */
void document_title(struct document *document, char *text);
void document_heading(struct document *document, char *text);
void document_sentence(struct document *document, char *text);

/* Frees the table. Text has `indent` spaces before each row. */
void document_table(struct document *document, struct table *table, int indent);

/* Text has its notes where they are given, and a page has them at the top. */
void document_note(struct document *document, const char *text);
void document_notes(struct document *document, const struct model *model);

/* A page gets the graphs of `graph`, unless that is NULL. */
void document_end(struct document *document, const struct graph *graph);
