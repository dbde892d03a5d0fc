/* sde_lib.h's functions that change an event through its handle: the ones on a library's hot path. */
#include "sde/counting_set.h"
#include "sde/events.h"
#include "sde/recorder.h"

static int refuse_kind(const struct sde_event *event, const char *kind)
{
    return refuse(SDE_EINVAL, "%s is not %s, or has been unregistered", event->name, kind);
}

int papi_sde_inc_counter(void *counter_handle, long long increment)
{
    struct sde_event *const event = counter_handle;
    if (!event)
        return SDE_OK;
    if (event->kind != KIND_CREATED)
        return refuse_kind(event, "a created counter");
    atomic_fetch_add_explicit(&event->value, increment, memory_order_relaxed);
    if (event->watchers || watchers_of_all)
        watchers_notify();
    return SDE_OK;
}

int papi_sde_reset_counter(void *counter_handle)
{
    struct sde_event *const event = counter_handle;
    if (!event)
        return SDE_OK;
    if (event->kind != KIND_CREATED)
        return refuse_kind(event, "a created counter");
    event->value = 0;
    return SDE_OK;
}

/* Takes the event's mutex if it is of this kind. */
static bool event_hold(struct sde_event *event, enum sde_kind kind)
{
    pthread_mutex_lock(&event->mutex);
    if (event->kind == kind)
        return true;
    pthread_mutex_unlock(&event->mutex);
    return false;
}

int papi_sde_record(void *recorder_handle, size_t typesize, const void *value)
{
    struct sde_event *const event = recorder_handle;
    if (!event)
        return SDE_OK;
    if (!value)
        return refuse(SDE_EINVAL, "a value for %s is NULL", event->name);
    if (!event_hold(event, KIND_RECORDER))
        return refuse_kind(event, "a recorder");
    const int result = recorder_append(event->meaning.recorder, value, typesize);
    if (result == SDE_OK)
        atomic_store_explicit(&event->value, event->value + 1, memory_order_relaxed);
    pthread_mutex_unlock(&event->mutex);
    if (result == SDE_EINVAL)
        return refuse(result, "a value of %zu bytes is too large for %s", typesize, event->name);
    return result == SDE_OK ? result : refuse(result, "no memory for another value in %s", event->name);
}

int papi_sde_reset_recorder(void *recorder_handle)
{
    struct sde_event *const event = recorder_handle;
    if (!event)
        return SDE_OK;
    if (!event_hold(event, KIND_RECORDER))
        return refuse_kind(event, "a recorder");
    recorder_clear(event->meaning.recorder);
    event->value = 0;
    pthread_mutex_unlock(&event->mutex);
    return SDE_OK;
}

int papi_sde_counting_set_insert(void *set_handle, size_t element_size, size_t hashable_size,
                                 const void *element, uint32_t type_id)
{
    struct sde_event *const event = set_handle;
    if (!event)
        return SDE_OK;
    if (!element || hashable_size > element_size)
        return refuse(SDE_EINVAL, "an element for %s is NULL, or shorter than its hashable part",
                      event->name);
    if (!event_hold(event, KIND_COUNTING_SET))
        return refuse_kind(event, "a counting set");
    const struct set_key key = {element, hashable_size, type_id};
    const int result = counting_set_insert(event->meaning.set, &key, element_size);
    pthread_mutex_unlock(&event->mutex);
    if (result == SDE_EINVAL)
        return refuse(result, "an element of %s has reached the largest count", event->name);
    return result == SDE_OK ? result : refuse(result, "no memory for another element in %s", event->name);
}

int papi_sde_counting_set_remove(void *set_handle, size_t hashable_size, const void *element,
                                 uint32_t type_id)
{
    struct sde_event *const event = set_handle;
    if (!event)
        return SDE_OK;
    if (!element)
        return refuse(SDE_EINVAL, "an element for %s is NULL", event->name);
    if (!event_hold(event, KIND_COUNTING_SET))
        return refuse_kind(event, "a counting set");
    counting_set_remove(event->meaning.set, &(struct set_key){element, hashable_size, type_id});
    pthread_mutex_unlock(&event->mutex);
    return SDE_OK;
}

#define COMPARISON(name, type)                                                                               \
    int name(const void *left, const void *right)                                                            \
    {                                                                                                        \
        return (*(const type *)left > *(const type *)right) - (*(const type *)left < *(const type *)right);  \
    }

COMPARISON(papi_sde_compare_long_long, long long)
COMPARISON(papi_sde_compare_int, int)
COMPARISON(papi_sde_compare_double, double)
COMPARISON(papi_sde_compare_float, float)
