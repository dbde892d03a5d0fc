/* The events that users have defined. The caller holds LOCK_CATALOG. */
#pragma once

#include "events/definition.h"

enum { USER_EVENTS_MAX = 16384, USER_NESTING_MAX = 64 };

/* What a definition says besides its formula. Any may be NULL. */
struct user_notes {
    const char *short_description, *description, *note, *units;
};

struct user_event {
    struct definition definition; /* has no terms if an operand cannot be had here */
    struct failure *failure;      /* then, why; otherwise NULL */
    struct user_notes notes;
    int nesting;                 /* 1, plus that of its deepest operand */
    const char *source;          /* its line, to know the same one again */
    struct user_event *replaced; /* the name's last definition, which sets may still hold */
};

struct user_request {
    const char *name;
    const char *source;
    bool as_preset; /* it may take a preset's name */
    const struct formula *formula;
    int operands[EVENT_TERMS_MAX]; /* the codes of N0, N1... */
    int operand_count;
    struct user_notes notes;
};

int user_event_add(const struct user_request *request);

int user_event_count(void);
/* In any letter case. False if there is none. */
bool user_event_find(const char *name, int *code);
/* The user's definition of a user event or a preset, or NULL. */
const struct user_event *user_event_of(int code);
/* The definition of any event: the user's if there is one, and otherwise the library's. */
int user_or_library_define(int code, const struct definition **definition);

void user_events_shutdown(void);
