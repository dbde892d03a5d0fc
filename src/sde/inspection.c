/* libsde's side of view.h: what libpapi may ask about the events. */
#include "sde/counting_set.h"
#include "sde/events.h"
#include "sde/recorder.h"

#include <stdlib.h>
#include <string.h>

static const char *view_name(const struct sde_event *event)
{
    return event->name;
}

static void view_describe(struct sde_event *event, char *text, size_t size)
{
    event_enter(event);
    const char *const description = event->description;
    snprintf(text, size, "%s", description ? description : event->name);
    event_leave(event);
}

static bool int_is_unsigned(const struct sde_meaning *meaning)
{
    return meaning->mode & TALLY_SDE_UNSIGNED;
}

static union sde_number int_widen(int bits, const struct sde_meaning *meaning)
{
    return (union sde_number){.whole = int_is_unsigned(meaning) ? (int64_t)(unsigned)bits : bits};
}

/* The variable's owner may be writing it, so it is loaded once and whole. */
static union sde_number variable_load(const void *address, const struct sde_meaning *meaning)
{
    switch (meaning->type) {
    case PAPI_SDE_int:
        return int_widen(*(const volatile int *)address, meaning);
    case PAPI_SDE_double:
        return (union sde_number){.real = *(const volatile double *)address};
    case PAPI_SDE_float:
        return (union sde_number){.real = *(const volatile float *)address};
    default:
        return (union sde_number){.whole = __atomic_load_n((const long long *)address, __ATOMIC_RELAXED)};
    }
}

static union sde_number callback_run(const struct sde_meaning *meaning)
{
    const union {
        long long bits;
        int narrow;
        double real;
        float single;
    } result = {.bits = meaning->callback(meaning->address)};
    if (meaning->type == PAPI_SDE_float)
        return (union sde_number){.real = result.single};
    return meaning->type == PAPI_SDE_int ? int_widen(result.narrow, meaning)
                                         : (union sde_number){.whole = result.bits};
}

static void view_inspect(struct sde_event *event, struct sde_state *state, union sde_number *number)
{
    const enum sde_kind kind = event_enter(event);
    const struct sde_meaning *const meaning = &event->meaning;
    *state = (struct sde_state){.serial = event->serial, .ended = event->ended};
    if (kind == KIND_GROUP) {
        state->shape = SDE_GROUP;
        state->rule = meaning->rule;
        state->members = event->members;
    } else if (kind >= KIND_RECORDER) {
        state->shape = SDE_COLLECTION;
    } else if (kind != KIND_ABSENT) {
        state->shape = SDE_NUMBER;
        state->real = meaning->type == PAPI_SDE_double || meaning->type == PAPI_SDE_float;
        state->narrow = meaning->type == PAPI_SDE_int;
        state->instant = meaning->mode & PAPI_SDE_INSTANT;
        state->writable = meaning->mode & PAPI_SDE_RW && kind != KIND_CALLBACK;
        if (number && kind == KIND_CALLBACK)
            *number = callback_run(meaning);
        else if (number)
            *number = variable_load(kind == KIND_CREATED ? &event->value : meaning->address, meaning);
    }
    event_leave(event);
}

static int view_write(struct sde_event *event, union sde_number number)
{
    const enum sde_kind kind = event_enter(event);
    const struct sde_meaning *const meaning = &event->meaning;
    int result = SDE_OK;
    if ((kind != KIND_VARIABLE && kind != KIND_CREATED) || !(meaning->mode & PAPI_SDE_RW))
        result = SDE_ECMP;
    else if (kind == KIND_CREATED)
        event->value = number.whole;
    else if (meaning->type == PAPI_SDE_long_long)
        *(volatile long long *)meaning->address = number.whole;
    else if (meaning->type == PAPI_SDE_double)
        *(volatile double *)meaning->address = number.real;
    else if (meaning->type == PAPI_SDE_float)
        *(volatile float *)meaning->address = (float)number.real;
    else if (number.whole == int_widen((int)number.whole, meaning).whole)
        *(volatile int *)meaning->address = (int)number.whole;
    else
        result = SDE_EINVAL;
    event_leave(event);
    return result;
}

static int view_collect(struct sde_event *event, void **copy, void (**dispose)(void *))
{
    const enum sde_kind kind = event_enter(event);
    struct sde_event *const owner = kind == KIND_QUANTILE ? event->meaning.owner : event;
    int result = SDE_ENOEVNT;
    pthread_mutex_lock(&owner->mutex);
    *dispose = owner->kind == KIND_COUNTING_SET ? counting_set_free_copy : free;
    if (owner->kind == KIND_RECORDER && kind == KIND_QUANTILE) {
        result = recorder_quantile(owner->meaning.recorder, event->meaning.percent, copy);
    } else if (owner->kind == KIND_RECORDER) {
        result = recorder_copy(owner->meaning.recorder, copy);
    } else if (owner->kind == KIND_COUNTING_SET) {
        cset_list_object_t *list;
        result = counting_set_copy(owner->meaning.set, &list);
        *copy = list;
    }
    pthread_mutex_unlock(&owner->mutex);
    event_leave(event);
    return result;
}

static void view_watch(struct sde_event *event, void (*notify)(void), int change)
{
    watchers_notify = notify;
    *(event ? &event->watchers : &watchers_of_all) += change;
}

const struct sde_view SDE_VIEW = {
    .find = event_lookup,
    .next = event_after,
    .name = view_name,
    .describe = view_describe,
    .inspect = view_inspect,
    .write = view_write,
    .collect = view_collect,
    .count = events_count,
    .now = events_now,
    .watch = view_watch,
};
