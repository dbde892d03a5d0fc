/* Tables with aligned columns, for a terminal or a text file. */
#ifndef TOOL_TABLE_H
#define TOOL_TABLE_H

#include <stdbool.h>
#include <stdio.h>

struct table;

enum table_style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_GOOD, STYLE_WARNING, STYLE_BAD };

/* `layout` has a letter for each column: 'l' or 'r' for its alignment, 'u' for a unit that sits
 * close to the number on its left, or, last, 'w' for prose that wraps. The final letter stands
 * for any further columns. A column with nothing in it takes no room. */
struct table *table_new(const char *layout);
/* The same, with a row of headings, which end in NULL. */
struct table *table_headed(const char *layout, const char *const *headings);

/* Start a row. A heading is bold, and does not keep an otherwise empty column in view. */
void table_row(struct table *table);
void table_heading(struct table *table);

/* Adds a cell to the row. Any bytes may be given: they are made printable. */
void table_cell(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
void table_cell_owned(struct table *table, char *text); /* frees it */
void table_skip(struct table *table);

/* Makes the last cell a branch of a tree, indented by `step` for each level. On a page, its row can be
 * folded. */
void table_branch(struct table *table, int depth, int step);

/* Lets the last cell, which must end its row, run on past its column rather than widen it. */
void table_span(struct table *table);

/* Styles the last cell, where the output is a terminal. */
void table_style(struct table *table, enum table_style style);

/* Whether it has no row, headings aside. */
bool table_is_empty(const struct table *table);
void table_free(struct table *table);

/* Prints each row after `indent` spaces, and frees the table. */
void table_finish(struct table *table, FILE *out, int indent);

/* The same, as part of a page. */
void table_finish_html(struct table *table, FILE *out);

#endif
