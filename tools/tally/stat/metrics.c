#include "stat/metrics.h"

#include "stat/groups.h"

#include "common/alloc.h"
#include "common/catalog.h"
#include "common/causes.h"
#include "common/definition.h"
#include "common/event_list.h"
#include "common/message.h"
#include "common/postfix.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    enum role role;
    const char *names[5];
} roles[] = {
    {ROLE_CLOCK, {"task-clock", "cpu-clock", "PERF_COUNT_SW_TASK_CLOCK", "PERF_COUNT_SW_CPU_CLOCK"}},
    {ROLE_SWITCHES, {"context-switches", "cs", "PERF_COUNT_SW_CONTEXT_SWITCHES"}},
    {ROLE_CYCLES, {"cycles", "cpu-cycles", "PAPI_TOT_CYC", "PERF_COUNT_HW_CPU_CYCLES"}},
    {ROLE_INSTRUCTIONS, {"instructions", "PAPI_TOT_INS", "PERF_COUNT_HW_INSTRUCTIONS"}},
    {ROLE_BRANCHES, {"branches", "branch-instructions", "PAPI_BR_INS", "PERF_COUNT_HW_BRANCH_INSTRUCTIONS"}},
    {ROLE_BRANCH_MISSES, {"branch-misses", "PAPI_BR_MSP", "PERF_COUNT_HW_BRANCH_MISSES"}},
    {ROLE_CACHE_REFERENCES, {"cache-references", "PERF_COUNT_HW_CACHE_REFERENCES"}},
    {ROLE_CACHE_MISSES, {"cache-misses", "PERF_COUNT_HW_CACHE_MISSES"}},
};

static const char *after_prefix(const char *name, const char *prefix)
{
    return strncasecmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : name;
}

static void role_assign(struct metric *metric)
{
    const char *name = after_prefix(after_prefix(metric->name, "perf_event:::"), "perf::");
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        for (const char *const *known = roles[i].names; *known; known++) {
            const char *rest = after_prefix(name, *known);
            if (rest != name && (*rest == '\0' || *rest == ':')) {
                metric->role = roles[i].role;
                metric->modifiers = rest;
            }
        }
}

/* A component's event may be a formula itself, whose terms show only through a derived event. */
static const PAPI_event_info_t *native_unfold(const char *name)
{
    static int serial;
    char alias[32];
    snprintf(alias, sizeof alias, "tally_stat_terms_%d", serial++);
    char *definition = xasprintf("EVENT,%s,FORMULA,\"{%s}\"", alias, name);
    int code, result = tally_define_events(definition, name);
    free(definition);
    return result == PAPI_OK && PAPI_event_name_to_code(alias, &code) == PAPI_OK ? catalog_describe(code)
                                                                                 : NULL;
}

static void metric_describe(struct metric *metric)
{
    const PAPI_event_info_t *info = catalog_describe(metric->code);
    metric->data_type = info->data_type;
    metric->is_sum = info->value_type == PAPI_VALUETYPE_RUNNING_SUM;
    snprintf(metric->units, sizeof metric->units, "%s", info->units);
    if (IS_USER_DEFINED(metric->code))
        snprintf(metric->description, sizeof metric->description, "%s", info->short_descr);
    else
        role_assign(metric);

    if (IS_NATIVE(metric->code) && info->component_index != 0)
        info = native_unfold(metric->name);
    if (!info || !catalog_is_derived(info)) {
        snprintf(metric->postfix, sizeof metric->postfix, "%s", "N0|");
        metric->terms[metric->term_count++] = metric->code;
        return;
    }
    snprintf(metric->postfix, sizeof metric->postfix, "%s", info->postfix);
    metric->is_sum &= postfix_is_additive(info->postfix);
    if (postfix_is_whole(info->postfix, info->count))
        for (; metric->term_count < info->count; metric->term_count++)
            metric->terms[metric->term_count] = (int)info->code[metric->term_count];
}

static struct metric *metric_find(const struct metrics *metrics, const char *name)
{
    for (size_t i = 0; i < metrics->count; i++)
        if (strcasecmp(metrics->items[i].name, name) == 0)
            return &metrics->items[i];
    return NULL;
}

static bool metrics_add(struct metrics *metrics, const char *name, const struct group *group,
                        bool is_optional)
{
    for (size_t i = 0; i < metrics->count; i++)
        if (strcmp(metrics->items[i].name, name) == 0)
            return true;
    int code = PAPI_NULL;
    bool is_known = PAPI_event_name_to_code(name, &code) == PAPI_OK;
    if (!is_known && !is_optional) {
        message_error("%s", tally_last_error());
        return false;
    }
    metrics->items = array_grow(metrics->items, metrics->count, sizeof *metrics->items);
    struct metric *metric = &metrics->items[metrics->count++];
    *metric =
        (struct metric){.name = xstrdup(name), .group = group, .is_optional = is_optional, .code = code};
    if (is_known)
        metric_describe(metric);
    else if (group && group->discover && strstr(tally_last_error(), "unknown event"))
        metric_skip(metric, "this machine has no PMU that is known to count it");
    else
        metric_skip(metric, cause_of_last_failure());
    return true;
}

/* Defining it again would change what the earlier row counts. */
static bool name_is_free(const struct metrics *metrics, const char *name)
{
    if (!metric_find(metrics, name))
        return true;
    message_error("'%s' is already the name of an event being counted; give the formula another", name);
    return false;
}

bool metrics_add_named(struct metrics *metrics, const char *text)
{
    char *name = definition_name(text);
    if (!name)
        return metrics_add(metrics, text, NULL, false);
    char *line = name_is_free(metrics, name) ? definition_load(text) : NULL;
    bool ok = line && metrics_add(metrics, name, NULL, false);
    free(line);
    free(name);
    return ok;
}

bool metrics_add_group(struct metrics *metrics, const char *name)
{
    const struct group *group = group_find(name);
    if (!group)
        return false;
    struct event_list members = {0};
    group_list_members(group, &members);
    bool ok = true;
    for (size_t i = 0; ok && group->definitions && i < members.count; i++) {
        const struct metric *earlier = metric_find(metrics, members.names[i]);
        ok = (earlier && earlier->group) || name_is_free(metrics, members.names[i]);
    }
    /* A line that names an event unknown here fails alone, and its metric is skipped. */
    if (ok && group->definitions)
        tally_define_events(group->definitions, group->name);
    for (size_t i = 0; ok && i < members.count; i++)
        metrics_add(metrics, members.names[i], group, true);
    event_list_free(&members);
    return ok;
}

void metrics_add_defaults(struct metrics *metrics)
{
    static const char *const names[] = {"task-clock", "context-switches", "cpu-migrations", "page-faults",
                                        "cycles",     "instructions",     "branches",       "branch-misses"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        metrics_add(metrics, names[i], NULL, true);
}

void metrics_free(struct metrics *metrics)
{
    for (size_t i = 0; i < metrics->count; i++) {
        free(metrics->items[i].name);
        free(metrics->items[i].why_skipped);
    }
    free(metrics->items);
    *metrics = (struct metrics){0};
}

void metric_skip(struct metric *metric, const char *reason)
{
    metric->why_skipped = xstrdup(reason);
}

bool metric_depends_on_mode(const struct metric *metric)
{
    return metric->role != ROLE_CLOCK && !metric->uses_rusage && event_counts_one_thread(metric->code);
}

bool event_counts_one_thread(int code)
{
    int component = PAPI_get_event_component(code);
    return component == 0 || component == PAPI_get_component_index("topdown");
}
