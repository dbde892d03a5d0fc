/* Events by name and by code. Natives, presets and user events all come down to a
 * definition. Every function here takes LOCK_CATALOG itself. */
#pragma once

#include "components/component.h"
#include "events/formula.h"

enum { EVENT_TERMS_MAX = FORMULA_TERMS_MAX };

/* Constant once returned, and lasts until events_shutdown(). */
struct definition {
    int code;
    const char *name;
    const struct native *terms[EVENT_TERMS_MAX]; /* distinct, and each has an encoding */
    int term_count;                              /* at least 1 */
    const struct formula *formula;               /* NULL if the value is the only term */
    int data_type;                               /* PAPI_DATATYPE_* of what PAPI_read gives */
    const char *description, *units;             /* either may be NULL */
    enum tally_role role;                        /* if it has one that its terms do not show */

    /* The formula in words, and the codes of the terms in it: facts.c fills these on first need. */
    char *infix;
    int *infix_terms;
    int infix_term_count;
};

/* Succeeds for any known event, countable here or not. A native's code holds for the life
 * of the process, through fork and shutdown. */
int event_find(const char *name, int *code);
/* Writes at most PAPI_MAX_STR_LEN bytes. */
int event_name(int code, char *name);
/* Does not ask the kernel about a native event: opening it does that. */
int event_define(int code, const struct definition **definition);
/* PAPI_OK if it can be counted here. */
int event_query(int code);
int event_describe(int code, PAPI_event_info_t *info);
/* The index of its component. */
int event_component(int code);
/* One step of PAPI_enum_cmp_event. `component` is -1 for that of *code. */
int event_next(int *code, int modifier, int component);

/* The role that a preset has by its meaning, however it is counted. */
enum tally_role preset_role(int code);

/* How many can be counted here. */
int events_count_natives(int component);
int events_count_presets(void);

void events_shutdown(void);
