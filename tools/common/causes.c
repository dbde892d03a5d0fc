#include "common/causes.h"

#include "common/alloc.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>
#include <tally.h>

const char *cause_of_last_failure(void)
{
    static char *text;
    struct tally_failure failure = {.size = sizeof failure};
    tally_last_failure(&failure);
    free(text);
    return text = xasprintf("%s%s%s", failure.cause, *failure.remedy ? "; " : "", failure.remedy);
}

void causes_add(struct causes *causes, const char *name, const char *text)
{
    size_t i = 0;
    while (i < causes->count && strcmp(causes->items[i].text, text) != 0)
        i++;
    if (i == causes->count) {
        causes->items = array_grow(causes->items, causes->count++, sizeof *causes->items);
        causes->items[i].text = xstrdup(text);
    }
    if (++causes->items[i].count <= causes->names_shown || causes->names_shown == 0)
        text_append(&causes->items[i].names, ", ", name);
}

void causes_rows(struct causes *causes, struct table *table, const char *label)
{
    for (size_t i = 0; i < causes->count; i++) {
        table_row(table);
        table_cell(table, "%s", label);
        table_style(table, STYLE_WARNING);
        if (causes->names_shown && causes->items[i].count > causes->names_shown)
            table_cell(table, "%s and %zu more", causes->items[i].names,
                       causes->items[i].count - causes->names_shown);
        else
            table_cell(table, "%s", causes->items[i].names);
        table_row(table);
        table_cell(table, "%*s", (int)strlen(label), "because");
        table_style(table, STYLE_DIM);
        table_cell(table, "%s", causes->items[i].text);
    }
    causes_free(causes);
}

void causes_free(struct causes *causes)
{
    for (size_t i = 0; i < causes->count; i++) {
        free(causes->items[i].names);
        free(causes->items[i].text);
    }
    free(causes->items);
    *causes = (struct causes){0};
}

void causes_print(struct causes *causes, FILE *out, const char *label)
{
    struct table *table = table_new("lw");
    causes_rows(causes, table, label);
    table_finish(table, out, 2);
}
