#include "list/view.h"

#include "common/alloc.h"
#include "common/message.h"
#include "common/text.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum { JSON_FORMAT_VERSION = 1, NAME_COLUMN_MAX = 44 };

bool list_entry_matches(const struct list_entry *entry, const char *pattern)
{
    if (!pattern)
        return true;
    if (!strpbrk(pattern, "*?["))
        return strcasestr(entry->name, pattern) || strcasestr(entry->description, pattern) ||
               strcasecmp(entry->kind, pattern) == 0 || strcasecmp(entry->component, pattern) == 0;
    const char *prefix_end = strstr(entry->name, "::");
    return fnmatch(pattern, entry->name, FNM_CASEFOLD) == 0 ||
           (prefix_end && fnmatch(pattern, prefix_end + strspn(prefix_end, ":"), FNM_CASEFOLD) == 0);
}

char *list_formula_text(const char *formula)
{
    char *text = xstrdup(formula), *end = text;
    for (const char *c = text; *c; c++)
        if (*c != '{' && *c != '}')
            *end++ = *c;
    *end = '\0';
    return text;
}

static void field_add(json_t *object, const char *key, const char *text)
{
    if (text && *text)
        json_object_set_new(object, key, json_text(text));
}

static json_t *entry_to_json(const struct list_entry *entry, bool is_available)
{
    json_t *object = json_pack("{so ss sb}", "name", json_text(entry->name), "kind", entry->kind, "available",
                               is_available && !entry->refusal && entry->passes <= 1);
    if (IS_PRESET(entry->code))
        json_object_set_new(object, "code", json_integer((unsigned)entry->code));
    field_add(object, "component", entry->component);
    field_add(object, "description", entry->description);
    const struct tally_event_facts *facts = entry->facts;
    if (facts) {
        field_add(object, "unit", facts->unit);
        field_add(object, "scope", tally_scope_name(facts->scope));
        field_add(object, "aggregation", tally_aggregation_name(facts->aggregation));
        field_add(object, "basis", tally_basis_name(facts->basis));
        field_add(object, "role", facts->role ? tally_role_name(facts->role) : NULL);
    }
    field_add(object, "unit", entry->unit);
    if (entry->passes > 0)
        json_object_set_new(object, "passes", json_integer(entry->passes));
    field_add(object, "reason", entry->refusal);
    field_add(object, "formula", entry->formula);
    field_add(object, "origin", entry->origin);
    struct tally_failure failure = {.size = sizeof failure};
    if (!is_available && tally_last_failure(&failure) == PAPI_OK) {
        field_add(object, "reason", failure.sentence);
        field_add(object, "failure", tally_failure_kind_name(failure.kind));
        field_add(object, "remedy", failure.remedy);
    }
    return object;
}

static void detail_row(struct table *table, const char *label, const char *text)
{
    if (!text || !*text)
        return;
    table_row(table);
    table_skip(table);
    table_cell(table, "%s%s", label, text);
    table_style(table, STYLE_DIM);
}

/* What stands in brackets after a description. A modelled event has no unit. */
static const char *label_of(const struct tally_event_facts *facts)
{
    return facts->basis == TALLY_BASIS_MODELLED ? "modelled" : facts->unit;
}

static void main_row(struct table *table, const char *name, const char *description, const char *units)
{
    table_row(table);
    table_cell(table, "%s", name);
    table_style(table, STYLE_BOLD);
    if (strlen(name) > NAME_COLUMN_MAX) {
        table_span(table);
        table_row(table);
        table_skip(table);
    }
    if (units && *units)
        table_cell(table, "%s [%s]", description, units);
    else
        table_cell(table, "%s", description);
}

static void generic_finish(struct list_view *view)
{
    if (!view->spellings)
        return;
    main_row(view->table, view->generic.generic_name, view->generic.description, label_of(&view->generic));
    detail_row(view->table, "also ", view->spellings);
    free(view->spellings);
    view->spellings = NULL;
}

static void entry_to_table(struct list_view *view, const struct list_entry *entry)
{
    const char *generic_name = entry->facts ? entry->facts->generic_name : NULL;
    if (view->spellings && (!generic_name || strcmp(generic_name, view->generic.generic_name) != 0))
        generic_finish(view);
    if (generic_name) {
        view->generic = *entry->facts;
        text_append(&view->spellings, ", ", entry->name);
        return;
    }
    const char *const unit = entry->facts ? label_of(entry->facts) : entry->unit;
    char *const with_passes = entry->passes <= 0
                                  ? NULL
                                  : xasprintf("%s%s%d pass%s", unit ? unit : "", unit && *unit ? "; " : "",
                                              entry->passes, entry->passes == 1 ? "" : "es");
    main_row(view->table, entry->name, entry->description, with_passes ? with_passes : unit);
    free(with_passes);
    detail_row(view->table, "Not counted: ", entry->refusal);
    detail_row(view->table, "= ", entry->formula);
    detail_row(view->table, "", entry->origin);
}

void list_view_begin(struct list_view *view)
{
    view->table = table_new("lw");
    view->entries = view->as_json ? json_array() : NULL;
}

void list_view_add(struct list_view *view, const struct list_entry *entry, bool is_available)
{
    if (!is_available && !view->with_all) {
        view->hidden++;
        return;
    }
    view->shown++;
    if (view->as_json)
        json_array_append_new(view->entries, entry_to_json(entry, is_available));
    else if (is_available)
        entry_to_table(view, entry);
    else
        causes_add(&view->causes, entry->name, cause_of_last_failure());
}

void list_view_end_section(struct list_view *view, const char *title)
{
    generic_finish(view);
    if (table_is_empty(view->table) && view->causes.count == 0)
        return;
    text_heading(stdout, title);
    if (!table_is_empty(view->table))
        table_row(view->table);
    table_finish(view->table, stdout, 2);
    view->table = table_new("lw");
    if (view->causes.count > 0) {
        causes_print(&view->causes, stdout, "Unavailable");
        putchar('\n');
    }
}

void list_view_end(struct list_view *view, const char *pattern)
{
    table_finish(view->table, stdout, 0);
    if (view->as_json)
        json_finish(json_pack("{si so so so}", "version", JSON_FORMAT_VERSION, "cpu", json_text(view->model),
                              "gpu", json_text(view->chip), "events", view->entries),
                    stdout, false);
    else if (view->shown == 0 && view->hidden == 0)
        message_note("no event matches '%s'", pattern ? pattern : "");
    else if (view->hidden > 0)
        printf("%s cannot be counted %s: add --all to see why.\n", view->shown ? "Others" : "What matches",
               view->model ? "on that CPU" : "here");
}

void list_view_discard(struct list_view *view)
{
    table_free(view->table);
    json_decref(view->entries);
}
