#include "formats/importer.h"

#include "common/alloc.h"

#include <string.h>

static const struct {
    enum tally_role role;
    const char *names[6];
} roles[] = {
    {TALLY_ROLE_CLOCK,
     {"task-clock", "cpu-clock", "PERF_COUNT_SW_TASK_CLOCK", "PERF_COUNT_SW_CPU_CLOCK", "cpu"}},
    {TALLY_ROLE_CONTEXT_SWITCHES, {"context-switches", "cs", "PERF_COUNT_SW_CONTEXT_SWITCHES"}},
    {TALLY_ROLE_PAGE_FAULTS, {"page-faults", "faults", "PERF_COUNT_SW_PAGE_FAULTS"}},
    {TALLY_ROLE_CYCLES, {"cycles", "cpu-cycles", "PAPI_TOT_CYC", "PERF_COUNT_HW_CPU_CYCLES"}},
    {TALLY_ROLE_INSTRUCTIONS, {"instructions", "PAPI_TOT_INS", "PERF_COUNT_HW_INSTRUCTIONS"}},
    {TALLY_ROLE_BRANCHES,
     {"branches", "branch-instructions", "PAPI_BR_INS", "PERF_COUNT_HW_BRANCH_INSTRUCTIONS"}},
    {TALLY_ROLE_BRANCH_MISSES, {"branch-misses", "PAPI_BR_MSP", "PERF_COUNT_HW_BRANCH_MISSES"}},
    {TALLY_ROLE_CACHE_REFERENCES, {"cache-references", "PERF_COUNT_HW_CACHE_REFERENCES"}},
    {TALLY_ROLE_CACHE_MISSES, {"cache-misses", "PERF_COUNT_HW_CACHE_MISSES"}},
};

static const struct {
    const char *component;
    enum tally_scope scope;
} scopes[] = {
    {"rapl", TALLY_SCOPE_MACHINE},
    {"powercap", TALLY_SCOPE_MACHINE},
    {"perf_event_uncore", TALLY_SCOPE_MACHINE},
    {"net", TALLY_SCOPE_MACHINE},
    {"stealtime", TALLY_SCOPE_MACHINE},
    {"coretemp", TALLY_SCOPE_MACHINE},
    {"infiniband", TALLY_SCOPE_MACHINE},
    {"nvml", TALLY_SCOPE_MACHINE},
    {"io", TALLY_SCOPE_PROCESS},
    {"sde", TALLY_SCOPE_PROCESS},
};

static const char *after_prefix(const char *name, const char *prefix)
{
    return strncasecmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : name;
}

/* A modifier other than a mode may make it a part of the quantity, which has no role. */
static void role_guess(struct metric *metric)
{
    const char *const name = after_prefix(after_prefix(metric->name, "perf_event:::"), "perf::");
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        for (const char *const *known = roles[i].names; *known; known++) {
            const char *const rest = after_prefix(name, *known);
            if (rest == name || (*rest && (*rest != ':' || rest[strspn(rest, ":ukhp=1")])))
                continue;
            metric->role = roles[i].role;
            if (strpbrk(rest, "uk") && metric->role != TALLY_ROLE_CLOCK)
                metric->modes =
                    (strchr(rest, 'u') ? PAPI_DOM_USER : 0) | (strchr(rest, 'k') ? PAPI_DOM_KERNEL : 0);
        }
}

static enum tally_scope scope_guess(const char *event, const char *component, bool is_from_tally)
{
    for (size_t i = 0; i < COUNT_OF(scopes); i++) {
        const size_t length = strlen(scopes[i].component);
        if (component ? strcmp(component, scopes[i].component) != 0
                      : strncmp(event, scopes[i].component, length) != 0 || event[length] != ':')
            continue;
        /* PAPI reads the process's accounts of I/O, and Tally the thread's. */
        return is_from_tally && strcmp(scopes[i].component, "io") == 0 ? TALLY_SCOPE_THREAD : scopes[i].scope;
    }
    return TALLY_SCOPE_THREAD;
}

static const char *unit_guess(const char *event)
{
    if (strstr(event, "RAPL_ENERGY_"))
        return "2^-32 Joules";
    return strstr(event, "ENERGY_UJ:") ? "uJ" : strstr(event, "_ENERGY:PACKAGE") ? "nJ" : "";
}

void importer_guess(struct metric *metric, const char *component, bool is_from_tally)
{
    role_guess(metric);
    if (metric->scope == TALLY_SCOPE_THREAD)
        metric->scope = scope_guess(metric->name, component, is_from_tally);
    if (!metric->unit || !*metric->unit)
        metric->unit = unit_guess(metric->name);
}
