/* Writes what `tally list` finds, as sections of a table or as JSON. */
#ifndef LIST_VIEW_H
#define LIST_VIEW_H

#include "common/causes.h"
#include "common/json.h"

#include <tally.h>

/* An event, a metric group, or a whole component that cannot work. */
struct list_entry {
    const char *kind, *name, *description, *component;
    int code;
    const struct tally_event_facts *facts; /* NULL if it has none here */
    const char *formula, *origin;          /* NULL if it has none */

    /* For a chip's metric, in place of the facts. */
    const char *unit, *refusal;
    int passes;
};

/* `pattern` is as the help describes it, or NULL for all. */
bool list_entry_matches(const struct list_entry *entry, const char *pattern);
/* A formula without its braces. Free the result. */
char *list_formula_text(const char *formula);

struct list_view {
    /* The options. */
    bool with_all, as_json;
    const char *model, *chip;

    size_t shown, hidden;
    json_t *entries;
    /* The section being written. */
    struct table *table;
    struct causes causes;
    /* The spellings of one generic event come one after another, and share a row. */
    struct tally_event_facts generic;
    char *spellings;
};

void list_view_begin(struct list_view *view);
/* The reason that an entry is not available is the library's last failure. */
void list_view_add(struct list_view *view, const struct list_entry *entry, bool is_available);
/* Writes the entries since the last section under `title`, if there are any. */
void list_view_end_section(struct list_view *view, const char *title);
void list_view_end(struct list_view *view, const char *pattern);
/* In place of that, after a failure. */
void list_view_discard(struct list_view *view);

#endif
