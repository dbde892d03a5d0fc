#include "plan.h"

#include "common/alloc.h"
#include "common/catalog.h"
#include "common/causes.h"
#include "common/definition.h"
#include "common/message.h"
#include "common/postfix.h"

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
    bool quiet;
};

static bool name_has(const char *name, const char *const *parts)
{
    while (*parts && !strcasestr(name, *parts))
        parts++;
    return *parts != NULL;
}
#define NAME_HAS(name, ...) name_has(name, (const char *const[]){__VA_ARGS__, NULL})

static bool is_clock(const char *name)
{
    return NAME_HAS(name, "task-clock", "task_clock", "cpu-clock", "cpu_clock");
}

/* A signal from inside the scheduler would cut the program's sleeps short. */
static bool is_scheduling(const char *name)
{
    const char *colon = strrchr(name, ':');
    return NAME_HAS(name, "switches", "migrations", "sched:") ||
           strcasecmp(colon ? colon + 1 : name, "cs") == 0;
}

static int usual_threshold(const char *name)
{
    if (is_clock(name))
        return CLOCK_THRESHOLD;
    if (NAME_HAS(name, "faults"))
        return FAULT_THRESHOLD;
    if (NAME_HAS(name, "_CYC", "cycles", "CLK_UNHALTED")) {
        const PAPI_hw_info_t *machine = PAPI_get_hardware_info();
        const int mhz = machine ? machine->cpu_max_mhz : 0;
        return (mhz >= 500 && mhz <= 10000 ? mhz : USUAL_MHZ) * 1000 + 3;
    }
    return NAME_HAS(name, "_INS", "instructions", "INST_RETIRED", "_OPS", "branches") ? COMMON_THRESHOLD
                                                                                      : RARE_THRESHOLD;
}

static const char *component_of(int code)
{
    const PAPI_component_info_t *component = PAPI_get_component_info(PAPI_get_event_component(code));
    return component ? component->name : "";
}

static enum event_scope scope_of(int code)
{
    const char *component = component_of(code);
    return strcmp(component, "perf_event") == 0 || strcmp(component, "io") == 0 ? SCOPE_THREAD
                                                                                : SCOPE_MACHINE;
}

/* NULL if changes in the event can be added up along call paths, or why not. */
static const char *why_unfit(int code, const PAPI_event_info_t *info)
{
    if (strcmp(component_of(code), "topdown") == 0 || (*info->postfix && !postfix_is_additive(info->postfix)))
        return "is not a sum of counts, so it cannot be shared out among call paths; record the events that "
               "it is "
               "made of";
    if (info->value_type != PAPI_VALUETYPE_RUNNING_SUM)
        return "is a level rather than a count, so it cannot be shared out among call paths";
    for (unsigned i = 1; i < info->count && i < PAPI_MAX_INFO_TERMS; i++)
        if (scope_of((int)info->code[i]) != scope_of((int)info->code[0]))
            return "mixes a thread's counts with the whole machine's; record them as separate events";
    return NULL;
}

static void on_trial_overflow(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
}

static bool can_interrupt(int code)
{
    if (strcmp(component_of(code), "perf_event") != 0)
        return false;
    const int set = trial_set_new();
    const bool can = PAPI_add_event(set, code) == PAPI_OK &&
                     PAPI_overflow(set, code, INT_MAX, PAPI_OVERFLOW_HARDWARE, on_trial_overflow) == PAPI_OK;
    trial_set_free(set);
    return can;
}

static void unit_choose(struct recording_event *event, int code, const PAPI_event_info_t *info)
{
    /* pprof holds whole numbers, and knows these two names. */
    const bool fractional = IS_NATIVE(code) && info->data_type == PAPI_DATATYPE_FP64;
    const char *unit = strcmp(info->units, "ns") == 0 || (IS_NATIVE(code) && is_clock(event->name))
                           ? "nanoseconds"
                       : *info->units ? info->units
                                      : "count";
    event->scale = fractional ? 1e6 : 1;
    snprintf(event->unit, sizeof event->unit, "%s%s", fractional ? "u" : "",
             strcmp(unit, "Joules") ? unit : "J");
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
    if (PAPI_event_name_to_code(name, &code) != PAPI_OK || PAPI_query_event(code) != PAPI_OK)
        return message_error("cannot record %s: %s", name, cause_of_last_failure());
    const PAPI_event_info_t *info = catalog_describe(code);
    const char *unfit = why_unfit(code, info);
    if (unfit)
        return message_error("%s %s", name, unfit);

    snprintf(event->name, sizeof event->name, "%s", name);
    event->scope = scope_of(info->count ? (int)info->code[0] : code);
    unit_choose(event, code, info);
    if (threshold != 0 &&
        (IS_USER_DEFINED(code) || catalog_is_derived(info) || is_scheduling(name) || !can_interrupt(code))) {
        if (threshold != NOT_GIVEN && !planner->quiet)
            message_note("%s cannot interrupt the program, so it is sampled by proxy, with no threshold",
                         name);
        threshold = 0;
    }
    if (is_clock(name) && threshold > 0 && threshold < CLOCK_THRESHOLD_MIN)
        return usage_error("a clock's threshold is in nanoseconds, and must be at least %d",
                           CLOCK_THRESHOLD_MIN);
    event->threshold = threshold == NOT_GIVEN ? usual_threshold(name) : threshold;
    if (event->scope == SCOPE_MACHINE && !planner->quiet)
        message_note("%s counts the whole package or machine, other programs included", name);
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
        if (NAME_HAS(settings->events[i].name, "task-clock", "task_clock"))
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

int plan_events(struct recording_settings *settings, const struct event_list *words, bool quiet)
{
    struct planner planner = {.settings = settings, .quiet = quiet};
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
