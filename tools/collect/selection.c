#include "collect/selection.h"

#include "collect/groups.h"
#include "collect/spelling.h"
#include "common/alloc.h"
#include "common/catalog.h"
#include "common/causes.h"
#include "common/definition.h"
#include "common/message.h"

#include <fnmatch.h>
#include <stdio.h>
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

static bool choice_add(struct stat_selection *selection, const struct metric *metric, struct choice choice)
{
    if (model_add_metric(&selection->model, metric) == NONE)
        return !message_error("at most %d events can be counted at once", METRICS_MAX - TIMES);
    selection->choices = array_grow(selection->choices, selection->count, sizeof choice);
    selection->choices[selection->count++] = choice;
    return true;
}

/* `if_unknown` is the reason for a name that the library does not know, or NULL for the library's own. */
static bool event_add_as(struct stat_selection *selection, const char *name, const char *label,
                         const char *group, bool is_optional, const char *if_unknown)
{
    static const char *const times[TIMES] = {"duration_time", "user_time", "system_time"};
    if (model_find_metric(&selection->model, label) != NONE)
        return true;
    struct choice choice = {.code = PAPI_NULL, .is_optional = is_optional, .time = NONE};
    struct metric metric = metric_plain(label, "");
    struct tally_event_facts facts = {.size = sizeof facts};
    for (uint32_t i = 0; i < TIMES; i++)
        if (spelling_is_event(name, times[i]))
            choice.time = i;
    if (choice.time != NONE) {
        metric.unit = "ns";
        metric.scope = TALLY_SCOPE_PROCESS;
    } else if (PAPI_event_name_to_code(name, &choice.code) != PAPI_OK) {
        if (!is_optional)
            return !message_error("%s", tally_last_error());
        metric.why_missing =
            if_unknown && last_failure_is(TALLY_FAILURE_UNKNOWN_EVENT) ? if_unknown : cause_of_last_failure();
    } else if (tally_event_facts(PAPI_NULL, choice.code, &facts) == PAPI_OK) {
        metric = metric_from_facts(label, &facts);
    }
    if (choice.code != PAPI_NULL && IS_USER_DEFINED(choice.code))
        metric.description = catalog_describe(choice.code)->short_descr;
    metric.group = group;
    return choice_add(selection, &metric, choice);
}

static bool event_add(struct stat_selection *selection, const char *name, const char *group, bool is_optional,
                      const char *if_unknown)
{
    return event_add_as(selection, name, name, group, is_optional, if_unknown);
}

/* Defining it again would change what the earlier row counts. Two groups may share a member. */
static bool name_is_free(const struct stat_selection *selection, const char *name, bool is_for_group)
{
    for (uint32_t i = 0; i < selection->count; i++) {
        const struct metric *const earlier = selection_metric(selection, i);
        if (strcasecmp(earlier->name, name) == 0 && !(is_for_group && *earlier->group))
            return !message_error("'%s' is already the name of an event being counted; choose another", name);
    }
    return true;
}

static bool labelled_add(struct stat_selection *selection, const char *text)
{
    char *label, *const bare = spelling_take_label(text, &label), *const name = spelling_complete_cache(bare);
    const bool ok = (!label || name_is_free(selection, label, false)) &&
                    event_add_as(selection, name, label ? label : text, NULL, false, NULL);
    free(label);
    free(bare);
    free(name);
    return ok;
}

/* Such as "syscalls:sys_enter_*". */
static bool tracepoints_add(struct stat_selection *selection, const char *pattern)
{
    bool ok = true, has_match = false;
    for (struct walk walk = walk_natives(0, true); ok && walk_next(&walk);) {
        char name[PAPI_HUGE_STR_LEN];
        struct tally_event_facts facts = {.size = sizeof facts};
        snprintf(name, sizeof name, "%s", catalog_describe(walk.code)->symbol);
        if (fnmatch(pattern, name, 0) != 0 || tally_event_facts(PAPI_NULL, walk.code, &facts) != PAPI_OK ||
            facts.kind != TALLY_EVENT_TRACEPOINT)
            continue;
        has_match = true;
        ok = event_add(selection, name, NULL, false, NULL);
    }
    return has_match
               ? ok
               : !message_error("no tracepoint matches '%s'; `tally list tracepoint` shows those that this "
                                "user can see in /sys/kernel/tracing",
                                pattern);
}

static bool named_add(struct stat_selection *selection, const char *text)
{
    char *const name = definition_name(text);
    if (!name && strncmp(text, "mem:", 4) == 0)
        return !message_error(
            "Tally lacks perf's breakpoint events, such as %s, and has no other way to count them", text);
    if (!name)
        return (strchr(text, ':') && strpbrk(text, "*?[") && !strchr(text, '/')
                    ? tracepoints_add
                    : labelled_add)(selection, text);
    char *const line = name_is_free(selection, name, false) ? definition_load(text) : NULL;
    const bool ok = line && event_add(selection, name, NULL, false, NULL);
    free(line);
    free(name);
    return ok;
}

bool selection_add_named(struct stat_selection *selection, const char *text)
{
    struct event_list members = {0};
    const uint32_t first = selection->count;
    bool is_weak, ok = spelling_split_group(text, &members, &is_weak);
    for (size_t i = 0; ok && i < members.count; i++)
        ok = named_add(selection, members.names[i]);
    for (uint32_t i = first + 1; i < selection->count; i++) {
        selection->choices[i].follows = true;
        selection->choices[i].is_weak = is_weak;
    }
    event_list_free(&members);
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

void selection_add_details(struct stat_selection *selection, int detail)
{
    static const char *const levels[][7] = {
        {"L1-dcache-loads", "L1-dcache-load-misses", "LLC-loads", "LLC-load-misses"},
        {"L1-icache-loads", "L1-icache-load-misses", "dTLB-loads", "dTLB-load-misses", "iTLB-loads",
         "iTLB-load-misses"},
        {"L1-dcache-prefetches", "L1-dcache-prefetch-misses"}};
    for (int level = 0; level < detail && level < (int)COUNT_OF(levels); level++)
        for (const char *const *name = levels[level]; *name; name++)
            event_add(selection, *name, NULL, true, NULL);
}
