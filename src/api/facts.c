/* The entry points for an event's facts, and the words for them. */
#include "events/facts.h"

#include "api/api.h"
#include "sets/gate.h"

#include <linux/perf_event.h>
#include <string.h>

#define WORD_AT(words, index) ((unsigned)(index) < sizeof(words) / sizeof *(words) ? (words)[index] : NULL)

/* The set's options, and its own definition of the event, which a user may since have replaced. */
static int set_consult(int handle, int code, struct target *target, const struct definition **definition)
{
    struct pass pass;
    const int result = eventset_enter(handle, &pass);
    if (result != PAPI_OK)
        return result;
    *target = pass.set->target;
    for (int i = 0; i < pass.set->member_count; i++)
        if (pass.set->members[i].definition->code == code)
            *definition = pass.set->members[i].definition;
    eventset_leave(&pass);
    return PAPI_OK;
}

int tally_event_facts(int set, int code, struct tally_event_facts *facts)
{
    if (!facts)
        return api_result(fail_null(facts));
    struct target target = {0};
    const struct definition *definition = NULL;
    struct tally_event_facts whole;
    int result = api_ready();
    if (result == PAPI_OK && set != PAPI_NULL)
        result = set_consult(set, code, &target, &definition);
    if (result == PAPI_OK && !definition)
        result = event_define(code, &definition);
    if (result == PAPI_OK)
        result = facts_gather(definition, target_complete(target, definition->terms[0]->component), &whole);
    if (result == PAPI_OK && !api_fill_sized(facts, &whole, sizeof whole))
        result = fail(PAPI_EINVAL, "the size of `facts` is not set" REMEDY "set facts.size to sizeof facts");
    return api_result(result);
}

int tally_event_attr(int code, int index, struct perf_event_attr *attr)
{
    if (!attr)
        return api_result(fail_null(attr));
    const struct definition *definition;
    int result = api_ready();
    if (result != PAPI_OK || (result = event_define(code, &definition)) != PAPI_OK)
        return api_result(result);
    const struct native *const native = definition->terms[0];
    const uint32_t size = attr->size;
    struct perf_event_attr whole;
    if (index < 0 || size < PERF_ATTR_SIZE_VER1)
        return api_result(fail(PAPI_EINVAL, "the index is negative, or attr->size is not set"));
    if (definition->formula || !native->component->sampling_attr)
        return api_result(fail(PAPI_ENOSUPP, "%s is not a single perf event", definition->name));
    const int domain = target_complete((struct target){0}, native->component).domain;
    if (!native->component->sampling_attr(native, domain, index, &whole))
        return api_result(fail(PAPI_ENOEVNT, "%s is on fewer than %d PMUs", definition->name, index + 1));
    memset(attr, 0, size);
    memcpy(attr, &whole, size < sizeof whole ? size : sizeof whole);
    attr->size = size;
    return PAPI_OK;
}

const char *tally_scope_name(enum tally_scope scope)
{
    static const char words[][8] = {"thread", "process", "package", "machine", "device", "cpu"};
    return WORD_AT(words, scope);
}

const char *tally_aggregation_name(enum tally_aggregation aggregation)
{
    static const char words[][8] = {"sum", "level", "ratio"};
    return WORD_AT(words, aggregation);
}

const char *tally_role_name(enum tally_role role)
{
    static const char words[][20] = {"none",         "clock",         "cycles",          "reference-cycles",
                                     "instructions", "branches",      "branch-misses",   "cache-references",
                                     "cache-misses", "fp-operations", "fp-instructions", "context-switches",
                                     "page-faults",  "energy",        "migrations",      "minor-faults",
                                     "major-faults", "power"};
    return WORD_AT(words, role);
}

const char *tally_basis_name(enum tally_basis basis)
{
    static const char words[][16] = {"counted", "estimated", "modelled", "instrumented"};
    return WORD_AT(words, basis);
}

const char *tally_event_kind_name(enum tally_event_kind kind)
{
    static const char words[][12] = {"hardware", "software", "tracepoint", "uncore",
                                     "system",   "program",  "mixed"};
    return WORD_AT(words, kind);
}

const char *tally_failure_kind_name(enum tally_failure_kind kind)
{
    static const char words[][20] = {
        "none",        "bad-input",  "wrong-state", "unknown-event",      "no-pmu",
        "unsupported", "permission", "no-counter",  "component-disabled", "stuck-counter",
        "counts-lost", "shortage",   "system"};
    return WORD_AT(words, kind);
}
