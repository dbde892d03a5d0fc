#include "common/table.h"

#include "common/alloc.h"
#include "common/escape.h"
#include "common/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

struct table_cell {
    char *text;
    enum table_style style;
};

struct row {
    struct table_cell *cells;
    size_t count;
    bool is_heading, last_cell_spans;
    int depth;     /* in a tree */
    size_t branch; /* one more than the place of the cell that names it there, or 0 */
};

struct table {
    char *layout;
    struct row *rows;
    size_t count, columns;
};

struct table *table_new(const char *layout)
{
    struct table *table = xcalloc(1, sizeof *table);
    table->layout = xstrdup(*layout ? layout : "l");
    return table;
}

void table_row(struct table *table)
{
    table->rows = array_grow(table->rows, table->count++, sizeof *table->rows);
}

void table_heading(struct table *table)
{
    table_row(table);
    table->rows[table->count - 1].is_heading = true;
}

void table_cell(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *raw = xvasprintf(format, arguments);
    va_end(arguments);

    struct row *row = &table->rows[table->count - 1];
    row->cells = array_grow(row->cells, row->count, sizeof *row->cells);
    row->cells[row->count++] =
        (struct table_cell){text_printable(raw), row->is_heading ? STYLE_BOLD : STYLE_PLAIN};
    if (row->count > table->columns)
        table->columns = row->count;
    free(raw);
}

struct table *table_headed(const char *layout, const char *const *headings)
{
    struct table *table = table_new(layout);
    table_heading(table);
    for (; *headings; headings++)
        table_cell(table, "%s", *headings);
    return table;
}

void table_cell_owned(struct table *table, char *text)
{
    table_cell(table, "%s", text);
    free(text);
}

void table_branch(struct table *table, int depth, int step)
{
    /* Past this, the depth is written out. */
    const int deepest = step > 1 ? 16 : 100;
    struct row *row = &table->rows[table->count - 1];
    char **text = &row->cells[row->count - 1].text, *name = *text;
    *text = depth > deepest ? xasprintf("%*s[%d] %s", step * deepest, "", depth, name)
                            : xasprintf("%*s%s", step * depth, "", name);
    free(name);
    row->depth = depth;
    row->branch = row->count;
}

void table_skip(struct table *table)
{
    table_cell(table, "%s", "");
}

void table_span(struct table *table)
{
    table->rows[table->count - 1].last_cell_spans = true;
}

void table_style(struct table *table, enum table_style style)
{
    struct row *row = &table->rows[table->count - 1];
    row->cells[row->count - 1].style = style;
}

bool table_is_empty(const struct table *table)
{
    return table->count == 0 || (table->count == 1 && table->rows->is_heading);
}

static size_t column_width(const struct table *table, size_t column)
{
    size_t widest = 0;
    bool is_used = false;
    for (size_t i = 0; i < table->count; i++) {
        const struct row *row = &table->rows[i];
        size_t width = column < row->count ? text_width(row->cells[column].text) : 0;
        if (width > 0 && row->last_cell_spans && column == row->count - 1)
            width = 1;
        is_used |= width > 0 && !row->is_heading;
        if (width > widest)
            widest = width;
    }
    return is_used ? widest : 0;
}

static char column_kind(const char *layout, size_t column)
{
    return layout[column < strlen(layout) ? column : strlen(layout) - 1];
}

static void row_print(const struct row *row, const char *layout, const size_t *widths, FILE *out, int indent,
                      bool has_style)
{
    static const char *const escapes[] = {"", "\033[1m", "\033[2m", "\033[32m", "\033[33m", "\033[31m"};
    size_t cursor = 0, edge = indent;
    for (size_t i = 0; i < row->count; i++) {
        if (widths[i] == 0)
            continue;
        const struct table_cell *cell = &row->cells[i];
        char kind = column_kind(layout, i);
        if (edge > (size_t)indent)
            edge += kind == 'u' ? 1 : 2;
        size_t width = text_width(cell->text);
        size_t start = kind == 'r' && width < widths[i] ? edge + widths[i] - width : edge;
        edge += widths[i];
        if (width == 0)
            continue;
        fprintf(out, "%*s", (int)(start - cursor), "");
        bool is_styled = has_style && cell->style != STYLE_PLAIN;
        if (is_styled)
            fputs(escapes[cell->style], out);
        if (kind == 'w')
            text_wrap_open(out, start, cell->text);
        else
            fputs(cell->text, out);
        if (is_styled)
            fputs("\033[0m", out);
        cursor = start + width;
    }
    fputc('\n', out);
}

static void row_print_html(const struct row *row, const char *layout, const size_t *widths, size_t columns,
                           FILE *out)
{
    static const char *const classes[] = {"", " bold", " dim", " good", " warning", " bad"};
    fprintf(out, row->branch ? "<tr data-depth=%d>" : "<tr>", row->depth);
    for (size_t i = 0; row->count > 0 && i < columns; i++) {
        if (widths[i] == 0)
            continue;
        const struct table_cell cell = i < row->count ? row->cells[i] : (struct table_cell){"", STYLE_PLAIN};
        const int indent = i + 1 == row->branch ? (int)strspn(cell.text, " ") : 0;
        fprintf(out, "<%s class=\"%c%s\">%*s%s", row->is_heading ? "th" : "td", column_kind(layout, i),
                classes[cell.style], indent, "", i + 1 == row->branch ? "<span class=branch></span>" : "");
        escape_html(out, cell.text + indent);
    }
    fputc('\n', out);
}

void table_free(struct table *table)
{
    for (struct row *row = table->rows; row < table->rows + table->count; row++) {
        for (size_t i = 0; i < row->count; i++)
            free(row->cells[i].text);
        free(row->cells);
    }
    free(table->rows);
    free(table->layout);
    free(table);
}

/* `indent` is negative for HTML. */
static void table_write(struct table *table, FILE *out, int indent)
{
    size_t *widths = xcalloc(table->columns, sizeof *widths);
    for (size_t i = 0; i < table->columns; i++)
        widths[i] = column_width(table, i);
    bool has_style = text_has_style(out);
    for (size_t number = 0; number < table->count; number++) {
        struct row *row = &table->rows[number];
        if (indent < 0)
            row_print_html(row, table->layout, widths, table->columns, out);
        else
            row_print(row, table->layout, widths, out, indent, has_style);
    }
    free(widths);
    table_free(table);
}

void table_finish(struct table *table, FILE *out, int indent)
{
    table_write(table, out, indent);
}

void table_finish_html(struct table *table, FILE *out)
{
    fputs("<div class=scroll><table>\n", out);
    table_write(table, out, -1);
    fputs("</table></div>\n", out);
}
