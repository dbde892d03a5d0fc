#include "collect/selection.h"

#include "collect/groups.h"
#include "common/alloc.h"
#include "common/catalog.h"
#include "common/causes.h"
#include "common/definition.h"
#include "common/message.h"

#include <stdlib.h>
#include <string.h>

void selection_init(struct stat_selection *selection)
{
    *selection = (struct stat_selection){0};
    model_init(&selection->model, MODEL_EMPTY);
    counts_init(&selection->model);
}

void selection_free(struct stat_selection *selection)
{
    model_free(&selection->model);
    free(selection->choices);
}

void selection_skip(struct stat_selection *selection, uint32_t choice, const char *reason)
{
    selection_metric(selection, choice)->why_missing = model_text(&selection->model, reason);
}

static bool last_failure_is(enum tally_failure_kind kind)
{
    struct tally_failure failure = {.size = sizeof failure};
    return tally_last_failure(&failure) == PAPI_OK && failure.kind == kind;
}

/* `if_unknown` is the reason for a name that the library does not know, or NULL for the library's own. */
static bool event_add(struct stat_selection *selection, const char *name, const char *group, bool is_optional,
                      const char *if_unknown)
{
    if (model_find_metric(&selection->model, name) != NONE)
        return true;
    struct choice choice = {.code = PAPI_NULL, .is_optional = is_optional};
    struct metric metric = metric_plain(name, "");
    struct tally_event_facts facts = {.size = sizeof facts};
    if (PAPI_event_name_to_code(name, &choice.code) != PAPI_OK) {
        if (!is_optional)
            return !message_error("%s", tally_last_error());
        metric.why_missing =
            if_unknown && last_failure_is(TALLY_FAILURE_UNKNOWN_EVENT) ? if_unknown : cause_of_last_failure();
    } else if (tally_event_facts(PAPI_NULL, choice.code, &facts) == PAPI_OK) {
        metric = metric_from_facts(name, &facts);
    }
    if (choice.code != PAPI_NULL && IS_USER_DEFINED(choice.code))
        metric.description = catalog_describe(choice.code)->short_descr;
    metric.group = group;
    if (model_add_metric(&selection->model, &metric) == NONE)
        return !message_error("at most %d events can be counted at once", METRICS_MAX - TIMES);
    selection->choices = array_grow(selection->choices, selection->count, sizeof choice);
    selection->choices[selection->count++] = choice;
    return true;
}

/* Defining it again would change what the earlier row counts. Two groups may share a member. */
static bool name_is_free(const struct stat_selection *selection, const char *name, bool is_for_group)
{
    for (uint32_t i = 0; i < selection->count; i++) {
        const struct metric *const earlier = selection_metric(selection, i);
        if (strcasecmp(earlier->name, name) == 0 && !(is_for_group && *earlier->group))
            return !message_error(
                "'%s' is already the name of an event being counted; give the formula another", name);
    }
    return true;
}

bool selection_add_named(struct stat_selection *selection, const char *text)
{
    char *const name = definition_name(text);
    if (!name)
        return event_add(selection, text, NULL, false, NULL);
    char *const line = name_is_free(selection, name, false) ? definition_load(text) : NULL;
    const bool ok = line && event_add(selection, name, NULL, false, NULL);
    free(line);
    free(name);
    return ok;
}

bool selection_add_group(struct stat_selection *selection, const char *name)
{
    const struct metric_group *const group = metric_group_find(name);
    struct event_list members = {0};
    group_list_members(group, &members);
    const bool has_formulas = group_define(group);
    bool ok = true;
    for (size_t i = 0; ok && i < members.count; i++)
        ok = (!has_formulas || name_is_free(selection, members.names[i], true)) &&
             event_add(selection, members.names[i], group->name, true,
                       has_formulas ? NULL : "this machine has no PMU that is known to count it");
    event_list_free(&members);
    return ok;
}

void selection_add_defaults(struct stat_selection *selection, bool is_instrumented)
{
    static const char *const names[] = {"task-clock", "context-switches", "cpu-migrations", "page-faults",
                                        "cycles",     "instructions",     "branches",       "branch-misses"};
    /* Those that are exact, and cost little. */
    static const char *const instrumented[] = {"instructions", "branches", "PAPI_LD_INS", "PAPI_SR_INS",
                                               "PAPI_FP_OPS"};
    for (size_t i = 0; is_instrumented && i < COUNT_OF(instrumented); i++)
        event_add(selection, instrumented[i], NULL, true, NULL);
    for (size_t i = 0; !is_instrumented && i < COUNT_OF(names); i++)
        event_add(selection, names[i], NULL, true, NULL);
}
