#include "list/search.h"

#include "collect/groups.h"

#include "common/alloc.h"
#include "common/catalog.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

enum { GPU_EVENTS_SHOWN = 6 }; /* the kernels and copies, which come first */

struct event_search {
    struct list_view *view;
    const char *pattern;
    bool tracepoints_work;
};

/* The entry lasts until the next call. */
static struct list_entry entry_of(const char *kind, int code, const char *component)
{
    static struct tally_event_facts facts = {.size = sizeof facts};
    const bool has_facts = tally_event_facts(PAPI_NULL, code, &facts) == PAPI_OK;
    if (has_facts && IS_NATIVE(code))
        return (struct list_entry){kind, facts.name, facts.description, component, code, .facts = &facts};
    const PAPI_event_info_t *info = catalog_describe(code);
    return (struct list_entry){kind,      info->symbol, info->long_descr,
                               component, code,         .facts = has_facts ? &facts : NULL};
}

/* The formula without its braces, or the event that it is another name for. Free the result. */
static char *formula_readable(const struct tally_event_facts *facts)
{
    struct tally_event_facts term = {.size = sizeof term};
    if (!facts || (!facts->formula && tally_event_facts(PAPI_NULL, facts->terms[0], &term) != PAPI_OK))
        return NULL;
    return list_formula_text(facts->formula ? facts->formula : term.name);
}

static void derived_add(struct list_view *view, struct list_entry *entry)
{
    char *formula = formula_readable(entry->facts);
    entry->formula = formula;
    list_view_add(view, entry, PAPI_query_event(entry->code) == PAPI_OK);
    free(formula);
}

static void cpu_preset_add(struct list_view *view, struct list_entry entry)
{
    char formula[PAPI_HUGE_STR_LEN], origin[PAPI_HUGE_STR_LEN];
    const bool is_available = view->model || PAPI_query_event(entry.code) == PAPI_OK;
    if (view->model)
        entry.facts = NULL;
    if (is_available && tally_describe_preset(view->model, entry.code, formula, origin) == PAPI_OK) {
        entry.formula = formula;
        entry.origin = origin;
    }
    list_view_add(view, &entry, view->model ? entry.formula != NULL : is_available);
}

static void presets_search(const struct event_search *search)
{
    const char *model = search->view->model;
    for (struct walk walk = walk_all_presets(); walk_next(&walk);) {
        struct list_entry entry = entry_of("preset", walk.code, "");
        if (!list_entry_matches(&entry, search->pattern))
            continue;
        if (walk.code < PAPI_PRESET_MASK + PAPI_MAX_PRESET_EVENTS)
            cpu_preset_add(search->view, entry);
        else if (!model)
            derived_add(search->view, &entry);
    }
    char *title =
        model ? xasprintf("Presets of %s, which need not be this machine's CPU", model) : xstrdup("Presets");
    list_view_end_section(search->view, title);
    free(title);
}

static void user_events_search(const struct event_search *search)
{
    for (struct walk walk = walk_user_events(); walk_next(&walk);) {
        struct list_entry entry = entry_of("user", walk.code, "");
        if (list_entry_matches(&entry, search->pattern))
            derived_add(search->view, &entry);
    }
    list_view_end_section(search->view, "User-defined events");
}

/* Returns whether it matched the pattern. */
static bool native_try(struct event_search *search, int code, const char *component, bool is_wanted_anyway)
{
    struct list_entry entry = entry_of("native", code, component);
    const bool is_tracepoint = entry.facts && entry.facts->kind == TALLY_EVENT_TRACEPOINT;
    if (is_tracepoint) {
        entry.kind = "tracepoint";
        entry.description = "Tracepoint";
    }
    if (!is_wanted_anyway && !list_entry_matches(&entry, search->pattern))
        return false;
    /* Trying a tracepoint takes tens of milliseconds, and there are thousands. All work or none does. */
    const bool is_available =
        (is_tracepoint && search->tracepoints_work) || PAPI_query_event(code) == PAPI_OK;
    search->tracepoints_work |= is_tracepoint && is_available;
    list_view_add(search->view, &entry, is_available);
    return true;
}

static void component_search(struct event_search *search, int index)
{
    const PAPI_component_info_t *component = PAPI_get_component_info(index);
    if (!component)
        return;
    /* A GPU has thousands of metrics, and each takes milliseconds to try. */
    size_t room = index == PAPI_get_component_index("cuda") && !search->pattern ? GPU_EVENTS_SHOWN : SIZE_MAX;
    const struct list_entry whole = {"component", component->name, component->description,
                                     .component = component->name};
    if (list_entry_matches(&whole, search->pattern) && tally_query_component(index) != PAPI_OK)
        list_view_add(search->view, &whole, false);
    for (struct walk walk = walk_natives(index, search->view->with_all || search->pattern);
         walk_next(&walk);) {
        if (room-- == 0) {
            list_view_add(
                search->view,
                &(struct list_entry){"component", component->name,
                                     "Its thousands of metrics are listed by a pattern, such as dram__bytes",
                                     .component = component->name},
                true);
            break;
        }
        const bool matched = native_try(search, walk.code, component->name, false);
        for (struct walk masks = walk_unit_masks(walk.code); search->pattern && walk_next(&masks);)
            native_try(search, masks.code, component->name, matched);
    }
    char *title = xasprintf("%s: %s", component->name, component->description);
    list_view_end_section(search->view, title);
    free(title);
}

/* Defines the groups' events, so it comes after the user's own are listed. */
static void groups_search(const struct event_search *search)
{
    const struct metric_group *group;
    for (size_t i = 0; (group = metric_group_at(i)); i++) {
        struct list_entry entry = {"group", group->name, group->advice, .component = ""};
        if (!list_entry_matches(&entry, search->pattern))
            continue;
        struct event_list members = {0};
        char *countable = NULL;
        group_list_members(group, &members);
        group_define(group);
        for (size_t m = 0; m < members.count; m++)
            if (PAPI_query_named_event(members.names[m]) == PAPI_OK)
                text_append(&countable, ", ", members.names[m]);
        entry.formula = countable;
        list_view_add(search->view, &entry, countable != NULL);
        free(countable);
        event_list_free(&members);
    }
    list_view_end_section(search->view, "Groups, for tally stat -g");
}

void list_search(struct list_view *view, const char *pattern)
{
    struct event_search search = {view, pattern, false};
    presets_search(&search);
    if (view->model)
        return;
    user_events_search(&search);
    for (int i = 0; i < PAPI_num_components(); i++)
        component_search(&search, i);
    groups_search(&search);
}
