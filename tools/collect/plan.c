#include "collect/plan.h"

#include "common/alloc.h"
#include "common/catalog.h"
#include "common/causes.h"
#include "common/definition.h"
#include "common/message.h"
#include "model/units.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CLOCK "task-clock"

enum {
    NOT_GIVEN = -1,
    CLOCK_THRESHOLD = 1000000,
    CLOCK_THRESHOLD_MIN = 10000, /* the kernel raises a shorter period to this, and does not say */
    USUAL_MHZ = 2500,
    /* Primes, so that samples do not fall in step with a loop. */
    FAULT_THRESHOLD = 101,
    COMMON_THRESHOLD = 2000003,
    RARE_THRESHOLD = 100003,
};

struct planner {
    struct recording_settings *settings;
    int codes[RECORDING_EVENTS_MAX];
    char **formulas;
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
    return NULL;
}

static void on_trial_overflow(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
}

/* A signal from inside the scheduler would cut the program's sleeps short. A PMU with no interrupt shows only
 * in a trial. */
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

static void event_describe(struct recording_event *event, const struct tally_event_facts *facts)
{
    /* pprof holds whole numbers, and knows "nanoseconds" and "count". */
    const struct unit *known = unit_find(facts->unit);
    const bool fractional = facts->data_type == PAPI_DATATYPE_FP64 && *facts->unit;
    const char *unit = strcmp(facts->unit, "ns") == 0 ? "nanoseconds" : !*facts->unit ? "count" : facts->unit;
    event->scale = !fractional ? 1 : !known ? 1e6 : (*known->base == 'B' ? 1 : 1e6) / known->per_base;
    if (fractional && known)
        unit = *known->base == 'B' ? "bytes" : known->base;
    snprintf(event->unit, sizeof event->unit, "%s%s",
             fractional && (!known || *known->base != 'B') ? "u" : "", unit);
    event->scope = facts->scope == TALLY_SCOPE_THREAD ? SCOPE_THREAD : SCOPE_MACHINE;
    event->facts.are_known = true;
    event->facts.scope = facts->scope;
    event->facts.role = facts->role;
    event->facts.basis = facts->basis;
    event->facts.modes = facts->modes;
}

static int event_add(struct planner *planner, const char *name, int threshold)
{
    struct recording_settings *settings = planner->settings;
    int code;
    if (settings->event_count == RECORDING_EVENTS_MAX)
        return usage_error("at most %d events can be recorded, any added clock included",
                           RECORDING_EVENTS_MAX);
    struct recording_event *event = &settings->events[settings->event_count];
    if (strlen(name) >= sizeof event->name)
        return usage_error("an event's name is longer than %zu characters", sizeof event->name - 1);
    struct tally_event_facts facts = {.size = sizeof facts};
    if (PAPI_event_name_to_code(name, &code) != PAPI_OK || PAPI_query_event(code) != PAPI_OK ||
        tally_event_facts(PAPI_NULL, code, &facts) != PAPI_OK)
        return message_error("cannot record %s: %s", name, cause_of_last_failure());
    const char *unfit = why_unfit(&facts);
    if (unfit)
        return message_error("%s %s", name, unfit);

    snprintf(event->name, sizeof event->name, "%s", name);
    event_describe(event, &facts);
    planner->formulas[settings->event_count] = facts.formula ? xstrdup(facts.formula) : NULL;
    if (threshold != 0 && !can_interrupt(code)) {
        if (threshold != NOT_GIVEN && !planner->quiet)
            message_note("%s cannot interrupt the program, so it is sampled by proxy, with no threshold",
                         name);
        threshold = 0;
    }
    if (facts.role == TALLY_ROLE_CLOCK && threshold > 0 && threshold < CLOCK_THRESHOLD_MIN)
        return usage_error("a clock's threshold is in nanoseconds, and must be at least %d",
                           CLOCK_THRESHOLD_MIN);
    event->threshold = threshold == NOT_GIVEN ? usual_threshold(facts.role) : threshold;
    if (event->scope == SCOPE_MACHINE && !planner->quiet)
        message_note("%s counts the whole %s, other programs included", name, tally_scope_name(facts.scope));
    planner->codes[settings->event_count++] = code;
    return 0;
}

/* Defines NAME=FORMULA, here and for the sampler. */
static int formula_define(struct recording_settings *settings, const char *word)
{
    char *line = definition_load(word);
    if (!line)
        return EXIT_FAILURE;
    const size_t used = strlen(settings->formulas), room = sizeof settings->formulas - used;
    const bool fits = (size_t)snprintf(settings->formulas + used, room, "%s", line) < room;
    free(line);
    return fits
               ? 0
               : usage_error("the formulas are longer than %zu characters in all", sizeof settings->formulas);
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
    int status = defined ? formula_define(planner->settings, word) : 0;
    status = status ? status : event_add(planner, defined ? defined : word, (int)threshold);
    free(defined);
    return status;
}

static int clock_add(struct planner *planner)
{
    struct recording_settings *settings = planner->settings;
    const char *name = CLOCK;
    for (uint32_t i = 0; i < settings->event_count; i++) {
        if (settings->events[i].threshold > 0)
            return 0;
        struct tally_event_facts facts = {.size = sizeof facts};
        if (tally_event_facts(PAPI_NULL, planner->codes[i], &facts) == PAPI_OK && facts.generic_name &&
            strcmp(facts.generic_name, CLOCK) == 0)
            name = "cpu-clock";
    }
    if (settings->event_count && !planner->quiet)
        message_note("no event interrupts the program, so the clock %s is added to take the samples", name);
    const int status = event_add(planner, name, NOT_GIVEN);
    if (status == 0 && settings->events[settings->event_count - 1].threshold == 0)
        return message_error("cannot sample with %s: %s", name, tally_last_error());
    return status;
}

static int scope_try(const struct planner *planner, enum event_scope scope)
{
    const struct recording_settings *settings = planner->settings;
    const int set = trial_set_new();
    int status = 0;
    for (uint32_t i = 0; status == 0 && i < settings->event_count; i++)
        if (settings->events[i].scope == (int)scope && PAPI_add_event(set, planner->codes[i]) != PAPI_OK)
            status = message_error("cannot record %s beside the events before it: %s",
                                   settings->events[i].name, tally_last_error());
    for (uint32_t i = 0; status == 0 && scope == SCOPE_THREAD && i < settings->event_count; i++)
        if (settings->events[i].threshold > 0 &&
            PAPI_overflow(set, planner->codes[i], INT_MAX, 0, on_trial_overflow) != PAPI_OK)
            status = message_error("cannot sample with %s: %s", settings->events[i].name, tally_last_error());
    trial_set_free(set);
    return status;
}

int plan_events(struct recording_settings *settings, const struct event_list *words, char **formulas,
                bool quiet)
{
    struct planner planner = {.settings = settings, .formulas = formulas, .quiet = quiet};
    catalog_open();
    const char *definitions = getenv("PAPI_USER_EVENTS_FILE");
    if (!definitions || !realpath(definitions, settings->definitions))
        *settings->definitions = '\0';

    int status = 0;
    for (size_t i = 0; status == 0 && i < words->count; i++)
        status = word_add(&planner, words->names[i]);
    if (words->count == 0 && PAPI_query_event(PAPI_TOT_CYC) == PAPI_OK && can_interrupt(PAPI_TOT_CYC))
        status = event_add(&planner, "PAPI_TOT_CYC", NOT_GIVEN);
    status = status ? status : clock_add(&planner);
    status = status ? status : scope_try(&planner, SCOPE_THREAD);
    status = status ? status : scope_try(&planner, SCOPE_MACHINE);
    /* Gives back the signals that the trials took, so that the command inherits what we did. */
    PAPI_shutdown();
    return status;
}
