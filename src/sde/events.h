/* libsde's table of libraries and events.
 *
 * Changes are made under one lock. Readers take none, since they may be signal handlers: an event
 * keeps its address for ever, and is only ever switched between absent and present. */
#pragma once

#include "sde/hash_table.h"
#include "sde/view.h"

#include <pthread.h>
#include <sde_lib.h>
#include <stdatomic.h>

#define refuse(code, ...) (SDE_ERROR(__VA_ARGS__), (code))

enum sde_kind {
    KIND_ABSENT,
    KIND_VARIABLE,
    KIND_CALLBACK,
    KIND_CREATED,
    KIND_GROUP,
    KIND_RECORDER,
    KIND_QUANTILE,
    KIND_COUNTING_SET,
};

/* What an event is. Constant while it is present. */
struct sde_meaning {
    int mode, type;
    void *address; /* a variable, or a callback's argument */
    papi_sde_fptr_t callback;
    int rule;                /* of a group */
    struct sde_event *owner; /* the recorder that this is a part of */
    int percent;             /* of a quantile */
    /* Under the event's mutex. */
    struct sde_recorder *recorder;
    struct counting_set *set;
};

struct sde_library {
    struct sde_library *next;
    char name[];
};

struct sde_event {
    /* A created counter's value, or a recorder's count. It has a cache line to itself. */
    _Alignas(64) _Atomic long long value;
    _Alignas(64) _Atomic enum sde_kind kind;
    atomic_int watchers;
    atomic_int visitors; /* readers of `meaning` and `description` */
    _Atomic uint64_t ended;
    struct sde_meaning meaning;
    char *_Atomic description;
    struct sde_member *_Atomic members;
    pthread_mutex_t mutex;

    struct sde_library *library;
    uint32_t serial;
    struct hash_link link;
    struct sde_event *_Atomic next;
    char name[];
};

extern const struct sde_view SDE_VIEW __attribute__((visibility("default")));

struct sde_event *event_lookup(const char *full_name);
struct sde_event *event_after(const struct sde_event *event);
uint32_t events_count(void);
uint64_t events_now(void);

/* Between these two, the event's meaning and description are not taken away. */
enum sde_kind event_enter(struct sde_event *event);
void event_leave(struct sde_event *event);

/* The rest need the lock. */
void events_lock(void);
void events_unlock(void);

struct sde_library *library_obtain(const char *name);
/* Finds or makes an event, present or not. */
int event_obtain(struct sde_library *library, const char *full_name, struct sde_event **event);
/* Makes an absent event present. It takes over the meaning's recorder or set. */
void event_begin(struct sde_event *event, enum sde_kind kind, const struct sde_meaning *meaning);
/* Makes it absent, and waits for its readers to leave. */
void event_end(struct sde_event *event);
/* Takes over `description`. */
void event_relabel(struct sde_event *event, char *description);
int group_join(struct sde_event *group, struct sde_event *event);

/* Tells libpapi of an increment, if an overflow may depend on it. */
extern atomic_int watchers_of_all;
extern void (*_Atomic watchers_notify)(void);
