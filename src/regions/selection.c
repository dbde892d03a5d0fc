#include "regions/selection.h"

#include "components/instrument/instrument.h"
#include "components/instrument/protocol.h"
#include "os/failure.h"
#include "regions/counters.h"
#include "regions/notes.h"
#include "regions/sink.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Without it, a term called "cycles" would take the key that PAPI has for the time. */
#define TERM_PREFIX "term:"

enum { USUAL_TYPE = -1 };

/* The columns so far, and a set that holds their events, to show that they fit together. */
struct trial {
    struct column *columns;
    int column_count, event_count;
    struct region_counters counters;
    bool verbose;
};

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

/* Cuts "=instant" or "=delta" off an item. Returns the type that it asked for, or USUAL_TYPE. */
static int type_cut(char *item)
{
    const int type = suffix_cut(item, "=instant") ? COLUMN_INSTANT
                     : suffix_cut(item, "=delta") ? COLUMN_DELTA
                                                  : USUAL_TYPE;
    trim(item);
    return type;
}

/* Takes the column over, and returns its index. */
static int column_append(struct trial *trial, struct column *column)
{
    if (trial->column_count == COLUMNS_MAX) {
        column_destroy(column);
        return fail(PAPI_ECOUNT, "the events of regions may have %d terms in all", TERMS_MAX);
    }
    const int index = trial->column_count++;
    trial->columns[index] = *column;
    const int result = counters_add(&trial->counters, index);
    return result == PAPI_OK ? index : result;
}

/* Returns the index of the column for one term of `whole`. Formulas share their terms. */
static int term_obtain(struct trial *trial, const struct column *whole, const char *event)
{
    struct column term;
    const int result = column_create(&term, trial->counters.set, TERM_PREFIX, event);
    if (result != PAPI_OK)
        return result;
    term.hidden = whole->type != COLUMN_RATIO;
    if (term.hidden)
        term.type = whole->type;
    for (int i = 0; i < trial->column_count; i++) {
        const struct column *const other = &trial->columns[i];
        if (other->type == term.type && other->hidden == term.hidden && strcmp(other->name, term.name) == 0) {
            column_destroy(&term);
            return i;
        }
    }
    return column_append(trial, &term);
}

static int event_append(struct trial *trial, const char *event, int type)
{
    struct column column;
    const int result = column_create(&column, trial->counters.set, "", event);
    if (result != PAPI_OK)
        return result;
    if (type == COLUMN_INSTANT || (type == COLUMN_DELTA && column.type != COLUMN_RATIO))
        column.type = type;
    for (int i = 0; i < column.term_count; i++) {
        const int index = term_obtain(trial, &column, tally_formula_term(column.computed, i));
        if (index < 0) {
            column_destroy(&column);
            return index;
        }
        column.terms[i] = index;
    }
    return column_append(trial, &column);
}

/* Adds an event if it fits. */
static int event_select(struct trial *trial, const char *event, int type)
{
    if (trial->event_count == EVENTS_MAX)
        return fail(PAPI_ECOUNT, "regions count at most %d events", EVENTS_MAX);
    for (int i = 0; i < trial->column_count; i++)
        if (strcmp(trial->columns[i].name, event) == 0)
            return fail_as(BAD_INPUT, PAPI_ECNFLCT, "it is in the list already");

    const int column_count = trial->column_count, slot_count = trial->counters.slot_count;
    const int result = event_append(trial, event, type);
    if (result >= 0) {
        trial->event_count++;
        return PAPI_OK;
    }
    counters_truncate(&trial->counters, slot_count);
    while (trial->column_count > column_count)
        column_destroy(&trial->columns[--trial->column_count]);
    return result;
}

static int listed_select(struct trial *trial, const char *text)
{
    char *const copy = strdup(text);
    if (!copy)
        return fail_memory();
    for (char *list = copy; list;) {
        char *const event = item_cut(&list);
        const int type = type_cut(event);
        if (*event && event_select(trial, event, type) != PAPI_OK)
            note_say("regions go on without %.200s from PAPI_EVENTS: %s", event, failure_text());
    }
    free(copy);
    return PAPI_OK;
}

/* Default events that were left out for one reason, and share a note. */
struct dropped {
    char names[200];
    char reason[FAILURE_SIZE];
};

static void dropped_note(struct dropped *dropped)
{
    if (*dropped->names)
        note_keep("regions go on without the default event%s %s: %s", strchr(dropped->names, ',') ? "s" : "",
                  dropped->names, dropped->reason);
    *dropped->names = '\0';
}

/* An event that this machine does not have is no loss, and gets no note. */
static void dropped_add(struct dropped *dropped, const char *name)
{
    struct tally_failure failure;
    failure_describe(&failure);
    char reason[sizeof dropped->reason];
    switch (failure.kind) {
    case TALLY_FAILURE_NO_PMU:
    case TALLY_FAILURE_UNSUPPORTED:
    case TALLY_FAILURE_UNKNOWN_EVENT:
    case TALLY_FAILURE_COMPONENT_DISABLED:
        return;
    case TALLY_FAILURE_NO_COUNTER:
        strcpy(reason, "too few counters are free; choose events with PAPI_EVENTS, or set PAPI_MULTIPLEX=1");
        break;
    default:
        snprintf(reason, sizeof reason, "%s%s%s", failure.cause, *failure.remedy ? "; " : "", failure.remedy);
    }
    if (strcmp(reason, dropped->reason) != 0)
        dropped_note(dropped);
    memcpy(dropped->reason, reason, strlen(reason) + 1);
    const size_t used = strlen(dropped->names);
    snprintf(dropped->names + used, sizeof dropped->names - used, "%s%s", used ? ", " : "", name);
}

static bool default_select(struct trial *trial, const char *event, struct dropped *dropped)
{
    if (event_select(trial, event, USUAL_TYPE) == PAPI_OK)
        return true;
    if (trial->verbose)
        say("regions go on without the default event %s: %s", event, failure_text());
    dropped_add(dropped, event);
    return false;
}

/* The first get the counters. Operations say more than instructions, whose width is unknown, and most
 * numerical programs work in double precision. */
static void defaults_select(struct trial *trial)
{
    struct dropped dropped = {.names = ""};
    if (event_select(trial, "perf::TASK-CLOCK", USUAL_TYPE) != PAPI_OK)
        note_say("regions go on without perf::TASK-CLOCK: %s", failure_text());
    default_select(trial, "PAPI_TOT_INS", &dropped);
    if (!default_select(trial, "PAPI_TOT_CYC", &dropped))
        default_select(trial, "perf::PAGE-FAULTS", &dropped);
    if (!default_select(trial, "PAPI_FP_OPS", &dropped)) {
        default_select(trial, "PAPI_DP_OPS", &dropped);
        default_select(trial, "PAPI_SP_OPS", &dropped);
    }
    if (!default_select(trial, "PAPI_FP_INS", &dropped)) {
        default_select(trial, "PAPI_VEC_DP", &dropped);
        default_select(trial, "PAPI_VEC_SP", &dropped);
    }
    dropped_note(&dropped);
}

int selection_make(struct selection *selection, const char *list, struct region_counting counting,
                   bool verbose)
{
    /* Pages of this that are never touched cost nothing. */
    static struct column columns[COLUMNS_MAX];
    struct trial trial = {.columns = columns, .verbose = verbose};
    int result = counters_create(&trial.counters, columns, COLUMNS_MAX, TERMS_MAX, counting);
    if (result == PAPI_OK)
        result = counters_open(&trial.counters);
    if (result == PAPI_OK && list && *list) {
        result = listed_select(&trial, list);
        if (result == PAPI_OK && trial.event_count == 0)
            note_say("nothing in PAPI_EVENTS can be counted, so regions use the default events");
    }
    if (result == PAPI_OK && trial.event_count == 0)
        defaults_select(&trial);
    if (result == PAPI_OK && instrument_is_active())
        note_keep(NOTE_INSTRUMENTED_TIMES);
    selection->slot_count = trial.counters.slot_count;
    counters_destroy(&trial.counters);
    while (result != PAPI_OK && trial.column_count > 0)
        column_destroy(&columns[--trial.column_count]);
    selection->columns = columns;
    selection->column_count = trial.column_count;
    return result;
}
