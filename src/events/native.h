/* The codes of native events. Each spelling of a name gets the next code, and keeps it for the
 * life of the process; what the name means is worked out again after a shutdown.
 * The caller holds LOCK_CATALOG. */
#pragma once

#include "events/definition.h"

enum { EVENT_NAME_MAX = PAPI_HUGE_STR_LEN - 1 };

/* The first gives NAME_UNKNOWN for a name that no component knows, and the second fails. */
int native_look_up(const char *name, int *code);
int native_find(const char *name, int *code);
/* Finds the component that `name` starts with, as in "io:::rchar", or -1; and the rest of the name. */
int native_split_prefix(const char *name, int *component, const char **rest);
/* For a name that has just failed with `result`. If it cannot be checked here, because its component
 * or PMU is missing or closed to this user, it gets a code all the same, whose every use fails with
 * that reason. Otherwise the failure stands. */
int native_excuse(const char *name, int result, int *code);
/* Gives a code to a name that a component lists, without resolving it. */
int native_enrol(int component, const char *name, int *code);

/* NULL, with the failure recorded, if no native has this code. */
const char *native_name(int code);
/* The index of its component, without starting that; -1 if only resolving the name would tell. */
int native_owner(int code);
int native_resolve(int code, const struct native **native);
int native_define(int code, const struct definition **definition);
/* Fills all but the code and name of `definition`, from an infix formula over native events. */
int native_compose(struct definition *definition, const char *text);

/* A number that enumeration keeps with each valid code; it starts as 0. */
int *native_place(int code);

void natives_shutdown(void);
