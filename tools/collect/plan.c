#include "collect/plan.h"

#include "common/alloc.h"
#include "common/catalog.h"
#include "common/causes.h"
#include "common/definition.h"
#include "common/message.h"
#include "common/text.h"
#include "model/units.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define CLOCK       "task-clock"
#define OTHER_CLOCK "cpu-clock"

enum {
    NOT_GIVEN = -1,
    CLOCK_THRESHOLD = 1000000,
    CLOCK_THRESHOLD_MIN = 10000, /* the kernel raises a shorter period to this, and does not say */
    USUAL_MHZ = 2500,
    DEFAULT_CYCLES_SPARSENESS = 5, /* beside the clock, cycles are sampled this much less often */
    /* Primes, so that samples do not fall in step with a loop. */
    FAULT_THRESHOLD = 101,
    COMMON_THRESHOLD = 2000003,
    RARE_THRESHOLD = 100003,
};

struct planner {
    struct event_plan *plan;
    struct model *model;
    int codes[PLAN_EVENTS_MAX];
    bool quiet;
};

static int usual_threshold(enum tally_role role)
{
    switch (role) {
    case TALLY_ROLE_CLOCK:
        return CLOCK_THRESHOLD;
    case TALLY_ROLE_PAGE_FAULTS:
    case TALLY_ROLE_MINOR_FAULTS:
    case TALLY_ROLE_MAJOR_FAULTS:
        return FAULT_THRESHOLD;
    case TALLY_ROLE_CYCLES:
    case TALLY_ROLE_REFERENCE_CYCLES: {
        const PAPI_hw_info_t *machine = PAPI_get_hardware_info();
        const int mhz = machine ? machine->cpu_max_mhz : 0;
        return (mhz >= 500 && mhz <= 10000 ? mhz : USUAL_MHZ) * 1000 + 3;
    }
    case TALLY_ROLE_INSTRUCTIONS:
    case TALLY_ROLE_BRANCHES:
    case TALLY_ROLE_FP_OPERATIONS:
    case TALLY_ROLE_FP_INSTRUCTIONS:
        return COMMON_THRESHOLD;
    default:
        return RARE_THRESHOLD;
    }
}

/* NULL if changes in the event can be added up along call paths, or why not. */
static const char *why_unfit(const struct tally_event_facts *facts)
{
    if (facts->aggregation == TALLY_AGGREGATION_RATIO)
        return "is not a sum of counts of one scope, so it cannot be shared out among call paths; record the "
               "events that it is made of";
    if (facts->aggregation == TALLY_AGGREGATION_LEVEL)
        return "is a level rather than a count, so it cannot be shared out among call paths";
    if (facts->scope == TALLY_SCOPE_PROCESS)
        return "can be read only inside the program, so it cannot be recorded; use regions or `tally stat`";
    return NULL;
}

static void on_trial_overflow(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
}

/* The scheduler's events come too fast to be sampled. A PMU with no interrupt shows only in a trial. */
static bool can_interrupt(int code)
{
    struct tally_event_facts facts = {.size = sizeof facts};
    if (tally_event_facts(PAPI_NULL, code, &facts) != PAPI_OK || IS_USER_DEFINED(code) ||
        facts.term_count > 1)
        return false;
    /* Without perf_event, a timer on the same clock does it. */
    if (!facts.can_interrupt || facts.in_scheduler)
        return facts.from_rusage && facts.role == TALLY_ROLE_CLOCK;
    const int set = trial_set_new();
    const bool can = PAPI_add_event(set, code) == PAPI_OK &&
                     PAPI_overflow(set, code, INT_MAX, PAPI_OVERFLOW_HARDWARE, on_trial_overflow) == PAPI_OK;
    trial_set_free(set);
    return can;
}

static void metric_add(struct planner *planner, struct planned_event *event,
                       const struct tally_event_facts *facts)
{
    /* pprof holds whole numbers, and knows "nanoseconds" and "count". */
    const struct unit *known = unit_find(facts->unit);
    const bool fractional = facts->data_type == PAPI_DATATYPE_FP64 && *facts->unit;
    const char *unit = strcmp(facts->unit, "ns") == 0 ? "nanoseconds" : !*facts->unit ? "count" : facts->unit;
    event->scale = !fractional ? 1 : !known ? 1e6 : (*known->base == 'B' ? 1 : 1e6) / known->per_base;
    if (fractional && known)
        unit = *known->base == 'B' ? "bytes" : known->base;
    char *whole_unit = xasprintf("%s%s", fractional && (!known || *known->base != 'B') ? "u" : "", unit);
    struct metric metric = metric_plain(event->name, whole_unit);
    metric.formula = facts->formula;
    metric.period = event->threshold;
    metric.scope = facts->scope;
    metric.role = facts->role;
    metric.basis = facts->basis;
    metric.modes = facts->modes;
    model_add_metric(planner->model, &metric);
    free(whole_unit);
}

static enum counting_method proxy_method(const struct tally_event_facts *facts)
{
    if (facts->scope != TALLY_SCOPE_THREAD)
        return METHOD_POOL;
    return facts->role == TALLY_ROLE_CONTEXT_SWITCHES ? METHOD_SWITCHES
           : facts->role == TALLY_ROLE_MIGRATIONS     ? METHOD_MIGRATIONS
                                                      : METHOD_PROXY;
}

static int attrs_fetch(struct planned_event *event, int code)
{
    for (; event->attr_count < PLAN_PMUS_MAX; event->attr_count++) {
        struct perf_event_attr *attr = &event->attrs[event->attr_count];
        attr->size = sizeof *attr;
        if (tally_event_attr(code, event->attr_count, attr) != PAPI_OK)
            break;
    }
    return event->attr_count ? 0
                             : message_error("cannot sample with %s: %s", event->name, tally_last_error());
}

static int event_refuse(const char *name)
{
    struct tally_failure failure = {.size = sizeof failure};
    const bool lacks_pmu = tally_last_failure(&failure) == PAPI_OK && failure.kind == TALLY_FAILURE_NO_PMU;
    const int status = message_error("cannot record %s: %s", name, cause_of_last_failure());
    if (lacks_pmu)
        message_note("`tally record --instrument -e %s` needs no PMU", name);
    return status;
}

/* The recorder has its own ways to sample CPU time, so it needs nothing of the library for that. */
static const struct tally_event_facts clock_facts = {.unit = "ns",
                                                     .scope = TALLY_SCOPE_THREAD,
                                                     .role = TALLY_ROLE_CLOCK,
                                                     .kind = TALLY_EVENT_SOFTWARE,
                                                     .modes = PAPI_DOM_USER | PAPI_DOM_KERNEL};

static int facts_find(const struct event_plan *plan, const char *name, int threshold, int *code,
                      struct tally_event_facts *facts)
{
    *code = PAPI_NULL;
    if (plan->clock == NONE && threshold != 0 &&
        (strcmp(name, CLOCK) == 0 || strcmp(name, OTHER_CLOCK) == 0)) {
        *facts = clock_facts;
        return 0;
    }
    /* Context switches need no counter, so it is no matter that an ordinary user may not open one. */
    if (PAPI_event_name_to_code(name, code) != PAPI_OK ||
        tally_event_facts(PAPI_NULL, *code, facts) != PAPI_OK ||
        (proxy_method(facts) != METHOD_SWITCHES && proxy_method(facts) != METHOD_MIGRATIONS &&
         PAPI_query_event(*code) != PAPI_OK))
        return event_refuse(name);
    const char *unfit = why_unfit(facts);
    return unfit ? message_error("%s %s", name, unfit) : 0;
}

static int event_add(struct planner *planner, const char *name, int threshold)
{
    struct event_plan *plan = planner->plan;
    if (plan->count == PLAN_EVENTS_MAX)
        return usage_error("at most %d events can be recorded, any added clock included", PLAN_EVENTS_MAX);
    if (model_find_metric(planner->model, name) != NONE)
        return message_error("cannot record %s beside the events before it: the name is taken", name);
    int code;
    struct tally_event_facts facts = {.size = sizeof facts};
    const int status = facts_find(plan, name, threshold, &code, &facts);
    if (status != 0)
        return status;

    const bool is_clock = plan->clock == NONE && threshold != 0 && facts.role == TALLY_ROLE_CLOCK &&
                          facts.scope == TALLY_SCOPE_THREAD && !facts.formula;
    if (threshold != 0 && !is_clock && !can_interrupt(code)) {
        if (threshold != NOT_GIVEN && !planner->quiet)
            message_note("%s cannot interrupt the program, so it is sampled by proxy, with no threshold",
                         name);
        threshold = 0;
    }
    if (facts.role == TALLY_ROLE_CLOCK && threshold > 0 && threshold < CLOCK_THRESHOLD_MIN)
        return usage_error("a clock's threshold is in nanoseconds, and must be at least %d",
                           CLOCK_THRESHOLD_MIN);
    if (facts.scope != TALLY_SCOPE_THREAD && !planner->quiet)
        message_note("%s counts the whole %s, other programs included", name, tally_scope_name(facts.scope));

    plan->clock = is_clock ? plan->count : plan->clock;
    planner->codes[plan->count] = is_clock ? PAPI_NULL : code;
    struct planned_event *event = &plan->events[plan->count++];
    *event = (struct planned_event){
        .name = xstrdup(name),
        .method = threshold != 0 ? METHOD_SAMPLED : proxy_method(&facts),
        .threshold = threshold == NOT_GIVEN ? usual_threshold(facts.role) : threshold,
        .counters =
            facts.kind == TALLY_EVENT_HARDWARE || facts.kind == TALLY_EVENT_MIXED ? facts.term_count : 0,
    };
    metric_add(planner, event, &facts);
    if (is_clock)
        event->attrs[event->attr_count++] =
            (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK};
    return event->method == METHOD_SAMPLED && !is_clock ? attrs_fetch(event, code) : 0;
}

static int formula_define(struct event_plan *plan, const char *word)
{
    char *line = definition_load(word);
    if (!line)
        return EXIT_FAILURE;
    text_append(&plan->formulas, "", line);
    free(line);
    return 0;
}

static int word_add(struct planner *planner, char *word)
{
    static const char prefix[] = "papi::";
    double threshold = NOT_GIVEN;
    char *at = strrchr(word, '@');
    if (at) {
        char *end;
        threshold = strtod(at + 1, &end);
        if (!isdigit((unsigned char)at[1]) || *end || threshold > INT_MAX || threshold != floor(threshold))
            return usage_error("the threshold in '%s' must be a whole number from 0 to %d", word, INT_MAX);
        *at = '\0';
    }
    if (strncasecmp(word, prefix, strlen(prefix)) == 0)
        word += strlen(prefix);
    char *defined = definition_name(word);
    int status = defined ? formula_define(planner->plan, word) : 0;
    status = status ? status : event_add(planner, defined ? defined : word, (int)threshold);
    free(defined);
    return status;
}

static int clock_add(struct planner *planner)
{
    const bool is_taken = model_find_metric(planner->model, CLOCK) != NONE;
    return event_add(planner, is_taken ? OTHER_CLOCK : CLOCK, NOT_GIVEN);
}

static int words_add(struct planner *planner, const struct event_list *words)
{
    const struct event_plan *plan = planner->plan;
    bool wants_wall = false;
    int status = 0;
    for (size_t i = 0; status == 0 && i < words->count; i++) {
        if (strcmp(words->names[i], NAME_WALL) == 0)
            wants_wall = true;
        else
            status = word_add(planner, words->names[i]);
    }
    if (status != 0 || plan->clock != NONE || (!wants_wall && plan_uses(plan, METHOD_SAMPLED)))
        return status;
    status = clock_add(planner);
    if (status == 0 && !wants_wall && !planner->quiet)
        message_note("no event interrupts the program, so the clock %s is added to take the samples",
                     plan->events[plan->clock].name);
    return status;
}

static int defaults_add(struct planner *planner)
{
    const int status = clock_add(planner);
    planner->plan->has_coarse_clock = true;
    if (status != 0 || PAPI_query_event(PAPI_TOT_CYC) != PAPI_OK || !can_interrupt(PAPI_TOT_CYC))
        return status;
    return event_add(planner, "PAPI_TOT_CYC", usual_threshold(TALLY_ROLE_CYCLES) * DEFAULT_CYCLES_SPARSENESS);
}

static int set_try(const struct planner *planner, bool of_machine)
{
    const struct event_plan *plan = planner->plan;
    const int set = trial_set_new();
    int status = 0;
    for (uint32_t i = 0; status == 0 && i < plan->count; i++) {
        const enum counting_method method = plan->events[i].method;
        const bool belongs =
            of_machine ? method == METHOD_POOL : method == METHOD_SAMPLED || method == METHOD_PROXY;
        if (belongs && i != plan->clock && PAPI_add_event(set, planner->codes[i]) != PAPI_OK)
            status = message_error("cannot record %s beside the events before it: %s", plan->events[i].name,
                                   tally_last_error());
    }
    trial_set_free(set);
    return status;
}

int plan_events(struct event_plan *plan, struct model *model, const struct event_list *words, bool quiet)
{
    *plan = (struct event_plan){.clock = NONE, .wall = NONE};
    struct planner planner = {.plan = plan, .model = model, .quiet = quiet};
    struct metric samples = metric_plain(NAME_SAMPLES, "count"),
                  wall = metric_plain(NAME_WALL, "nanoseconds");
    samples.is_sample_count = true;
    model->main_metric = model_add_metric(model, &samples) + 1;

    catalog_open();
    int status = words->count ? words_add(&planner, words) : defaults_add(&planner);
    status = status ? status : set_try(&planner, false);
    status = status ? status : set_try(&planner, true);
    /* Gives back the signals that the trials took, so that the command inherits what we did. */
    PAPI_shutdown();
    if (plan->clock != NONE)
        plan->wall = model_add_metric(model, &wall);
    return status;
}

void plan_free(struct event_plan *plan)
{
    for (uint32_t i = 0; i < plan->count; i++)
        free(plan->events[i].name);
    free(plan->formulas);
}

int64_t plan_clock_period(const struct event_plan *plan, enum clock_pace pace)
{
    const int64_t period = plan->events[plan->clock].threshold;
    /* Not 4 ms, which would keep step with the kernel's tick. */
    return pace == PACE_COARSE ? period * 41 / 10 : pace == PACE_FINE ? period / 4 : period;
}

bool plan_uses(const struct event_plan *plan, enum counting_method method)
{
    for (uint32_t i = 0; i < plan->count; i++)
        if (plan->events[i].method == method)
            return true;
    return false;
}

void plan_library_open(const struct event_plan *plan)
{
    static bool is_open;
    if (is_open)
        return;
    is_open = true;
    catalog_open();
    if (plan->formulas)
        tally_define_events(plan->formulas, "-e");
}
