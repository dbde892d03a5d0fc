#include "regions/settings.h"

#include "events/event.h"
#include "os/clock.h"
#include "os/failure.h"
#include "regions/counters.h"
#include "regions/sink.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { SLOTS_MAX = 1024 };

struct settings region_settings;

static bool switch_read(const char *name, bool otherwise)
{
    const char *const text = secure_getenv(name);
    if (!text || !*text)
        return otherwise;
    return strcmp(text, "0") != 0 && strcasecmp(text, "no") != 0 && strcasecmp(text, "off") != 0 &&
           strcasecmp(text, "false") != 0;
}

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t end = strlen(text); end > 0 && isspace((unsigned char)text[end - 1]);)
        text[--end] = '\0';
    return text;
}

static bool suffix_cut(char *text, const char *suffix)
{
    const size_t length = strlen(text), tail = strlen(suffix);
    if (length < tail || strcasecmp(text + length - tail, suffix) != 0)
        return false;
    text[length - tail] = '\0';
    return true;
}

/* Cuts the first item off a list. A comma inside pmu/a=1,b=2/ is part of the name. */
static char *item_cut(char **list)
{
    char *const item = *list;
    char *end = item + strcspn(item, ",/");
    if (*end == '/') {
        char *const closing = strchr(end + 1, '/');
        if (closing && strchr(",:= \t\r\n", closing[1 + strspn(closing + 1, "ukhpeGHDUK")]))
            end = closing;
        end += strcspn(end, ",");
    }
    *list = *end ? end + 1 : NULL;
    *end = '\0';
    return trim(item);
}

static int column_describe(struct column *column, bool instant, bool delta)
{
    int code;
    const struct definition *definition;
    int result = PAPI_event_name_to_code(column->name, &code);
    if (result != PAPI_OK || (result = event_define(code, &definition)) != PAPI_OK)
        return result;

    int gauges = 0;
    bool real = definition->data_type == PAPI_DATATYPE_FP64;
    for (int i = 0; i < definition->term_count; i++) {
        gauges += definition->terms[i]->gauge;
        real |= definition->terms[i]->data_type == PAPI_DATATYPE_FP64;
    }
    const bool level = gauges == definition->term_count;
    const bool ratio = definition->formula && (!formula_is_linear(definition->formula) || (gauges && !level));
    column->real = real || ratio;
    column->type = instant || (level && !delta) ? COLUMN_INSTANT : ratio ? COLUMN_RATIO : COLUMN_DELTA;
    snprintf(column->component, sizeof column->component, "%s", definition->terms[0]->component->name);

    PAPI_event_info_t *const info = calloc(1, sizeof *info);
    if (!info)
        return fail_memory();
    if (event_describe(code, info) == PAPI_OK)
        memcpy(column->units, info->units, sizeof column->units);
    free(info);
    return PAPI_OK;
}

/* Makes a column of "NAME", "NAME=instant" or "NAME=delta", if it fits in `trial`. */
static int column_choose(struct counters *trial, const char *item)
{
    struct settings *const settings = &region_settings;
    if (settings->column_count == EVENTS_MAX)
        return fail(PAPI_ECOUNT, "regions count at most %d events", EVENTS_MAX);
    char *const name = strdup(item);
    if (!name)
        return fail_memory();
    const bool instant = suffix_cut(name, "=instant");
    const bool delta = !instant && suffix_cut(name, "=delta");
    trim(name);

    int result = PAPI_OK;
    for (int i = 0; i < settings->column_count; i++)
        if (strcmp(settings->columns[i].name, name) == 0)
            result = fail_as(BAD_INPUT, PAPI_ECNFLCT, "it is in the list already");
    struct column *const column = &settings->columns[settings->column_count];
    *column = (struct column){.name = name};
    if (result != PAPI_OK || (result = column_describe(column, instant, delta)) != PAPI_OK ||
        (result = counters_add(trial, settings->column_count)) != PAPI_OK) {
        free(name);
        column->name = NULL;
        return result;
    }
    settings->column_count++;
    return PAPI_OK;
}

static int columns_choose_listed(struct counters *trial, const char *text)
{
    char *const copy = strdup(text);
    if (!copy)
        return fail_memory();
    for (char *list = copy; list;) {
        const char *const item = item_cut(&list);
        if (*item && column_choose(trial, item) != PAPI_OK)
            say("regions go on without %.200s from PAPI_EVENTS: %s", item, failure_text());
    }
    free(copy);
    return PAPI_OK;
}

static bool default_choose(struct counters *trial, const char *name)
{
    if (column_choose(trial, name) == PAPI_OK)
        return true;
    if (region_settings.verbose)
        say("regions go on without the default event %s: %s", name, failure_text());
    return false;
}

static void columns_choose_default(struct counters *trial)
{
    if (column_choose(trial, "perf::TASK-CLOCK") != PAPI_OK)
        say("regions go on without perf::TASK-CLOCK: %s", failure_text());
    default_choose(trial, "PAPI_TOT_INS");
    if (!default_choose(trial, "PAPI_TOT_CYC"))
        default_choose(trial, "perf::PAGE-FAULTS");
    if (!default_choose(trial, "PAPI_FP_INS")) {
        default_choose(trial, "PAPI_VEC_SP");
        default_choose(trial, "PAPI_VEC_DP");
    }
    if (!default_choose(trial, "PAPI_FP_OPS")) {
        default_choose(trial, "PAPI_SP_OPS");
        default_choose(trial, "PAPI_DP_OPS");
    }
}

static int columns_choose(const char *list)
{
    struct settings *const settings = &region_settings;
    settings->columns = calloc(EVENTS_MAX, sizeof *settings->columns);
    if (!settings->columns)
        return fail_memory();
    struct counters trial;
    int result = counters_create(&trial, settings->columns, EVENTS_MAX, SLOTS_MAX, settings->multiplex);
    if (result == PAPI_OK)
        result = counters_open(&trial);
    if (result == PAPI_OK && list && *list) {
        result = columns_choose_listed(&trial, list);
        if (result == PAPI_OK && settings->column_count == 0)
            say("nothing in PAPI_EVENTS can be counted, so regions use the default events");
    }
    if (result == PAPI_OK && settings->column_count == 0)
        columns_choose_default(&trial);
    settings->slot_count = trial.slot_count;
    counters_destroy(&trial);
    if (result != PAPI_OK) {
        free(settings->columns);
        settings->columns = NULL;
    }
    return result;
}

static bool totals_wanted(void)
{
    const char *const mode = secure_getenv("TALLY_REGIONS");
    if (!mode || !*mode || strcasecmp(mode, "instances") == 0)
        return false;
    if (strcasecmp(mode, "totals") == 0)
        return true;
    say("TALLY_REGIONS is '%.80s', which is neither 'instances' nor 'totals'; keeping every instance", mode);
    return false;
}

int settings_load(void)
{
    const char *const list = secure_getenv("PAPI_EVENTS");
    struct settings *const settings = &region_settings;
    *settings = (struct settings){
        .off = list && strcasecmp(list, "NONE") == 0,
        .verbose = switch_read("PAPI_HL_VERBOSE", false),
        .print = switch_read("PAPI_REPORT", false),
        .multiplex = switch_read("PAPI_MULTIPLEX", false),
        .one_thread = !switch_read("PAPI_HL_THREAD_MULTIPLE", true),
        .totals = totals_wanted(),
    };
    if (settings->off)
        return PAPI_OK;
    const int result = columns_choose(list);
    if (result != PAPI_OK)
        return result;
    for (int i = 0; settings->verbose && i < settings->column_count; i++)
        say("regions count %s", settings->columns[i].name);

    /* Taken now, since the report may be written in a signal handler. */
    const PAPI_hw_info_t *const hardware = PAPI_get_hardware_info();
    if (hardware) {
        memcpy(settings->cpu, hardware->model_string, sizeof settings->cpu);
        settings->max_mhz = hardware->cpu_max_mhz;
        settings->min_mhz = hardware->cpu_min_mhz;
    }
    settings->cycles_per_ns = clock_mhz() / 1000;
    return PAPI_OK;
}
