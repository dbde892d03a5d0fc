/* Events by name and by code: the way into this layer. Every function here takes LOCK_CATALOG itself,
 * and sees the events of $PAPI_USER_EVENTS_FILE. */
#pragma once

#include "events/definition.h"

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

/* How many can be counted here. */
int events_count_natives(int component);
int events_count_presets(int component);

void events_shutdown(void);
