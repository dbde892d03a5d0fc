/* sde_lib.h's functions that name events: each takes the table's lock. */
#include "sde/counting_set.h"
#include "sde/events.h"
#include "sde/recorder.h"

#include <stdlib.h>
#include <string.h>

int _sde_be_verbose, _sde_debug;

/* libpapi refers to the view weakly, which alone would not draw it out of libsde.a. */
__attribute__((used)) static const struct sde_view *const view_anchor = &SDE_VIEW;

/* The events that come with a recorder. */
static const struct {
    char suffix[5];
    int percent; /* negative for the count */
} recorder_parts[] = {{":CNT", -1}, {":MIN", 0}, {":Q1", 25}, {":MED", 50}, {":Q3", 75}, {":MAX", 100}};

enum { RECORDER_PARTS = sizeof recorder_parts / sizeof *recorder_parts };

__attribute__((constructor)) static void environment_read(void)
{
    const char *const debug = secure_getenv("PAPI_DEBUG");
    _sde_be_verbose = secure_getenv("PAPI_VERBOSE") != NULL;
    _sde_debug = debug && strstr(debug, "SDE");
}

static int name_join(char full[SDE_NAME_MAX], const struct sde_library *library, const char *name,
                     const char *suffix)
{
    if (!name || !*name)
        return refuse(SDE_EINVAL, "an event of %s has no name", library->name);
    if (strlen(library->name) + 2 + strnlen(name, SDE_NAME_MAX) + strlen(suffix) >= SDE_NAME_MAX)
        return refuse(SDE_EINVAL, "%.80s::%.80s... is longer than %d bytes", library->name, name,
                      SDE_NAME_MAX - 1);
    stpcpy(stpcpy(stpcpy(stpcpy(full, library->name), "::"), name), suffix);
    return SDE_OK;
}

/* NULL unless it is present. */
static struct sde_event *event_named(const struct sde_library *library, const char *name, const char *suffix)
{
    char full[SDE_NAME_MAX];
    struct sde_event *const event =
        name_join(full, library, name, suffix) == SDE_OK ? event_lookup(full) : NULL;
    return event && event->kind != KIND_ABSENT ? event : NULL;
}

static int event_claim(struct sde_library *library, const char *name, const char *suffix,
                       struct sde_event **event)
{
    char full[SDE_NAME_MAX];
    const int result = name_join(full, library, name, suffix);
    return result == SDE_OK ? event_obtain(library, full, event) : result;
}

static int refuse_unknown(const struct sde_library *library, const char *name)
{
    return refuse(SDE_EINVAL, "%s has no event called %.80s", library->name, name ? name : "NULL");
}

static int refuse_taken(const struct sde_event *event)
{
    return refuse(SDE_EINVAL, "%s is already an event of another kind", event->name);
}

papi_handle_t papi_sde_init(const char *name_of_library)
{
    if (!name_of_library || !*name_of_library || strnlen(name_of_library, SDE_NAME_MAX) == SDE_NAME_MAX)
        return refuse(NULL, "a library needs a name of 1 to %d bytes", SDE_NAME_MAX - 1);
    events_lock();
    struct sde_library *const library = library_obtain(name_of_library);
    events_unlock();
    return library;
}

int papi_sde_shutdown(papi_handle_t handle)
{
    events_lock();
    for (struct sde_event *event = NULL; (event = event_after(event));)
        if (event->library == handle && event->kind != KIND_ABSENT)
            event_end(event);
    events_unlock();
    return SDE_OK;
}

static int counter_define(struct sde_library *library, const char *name, enum sde_kind kind,
                          const struct sde_meaning *meaning, void **handle)
{
    if (handle)
        *handle = NULL;
    if (!library)
        return SDE_OK;
    if (meaning->mode & ~(PAPI_SDE_RW | PAPI_SDE_INSTANT | TALLY_SDE_UNSIGNED))
        return refuse(SDE_EINVAL, "0x%x is not a mode", (unsigned)meaning->mode);
    if (meaning->type < PAPI_SDE_long_long || meaning->type > PAPI_SDE_float)
        return refuse(SDE_EINVAL, "%d is not a type", meaning->type);
    events_lock();
    struct sde_event *event;
    int result = event_claim(library, name, "", &event);
    if (result == SDE_OK && event->kind == KIND_ABSENT)
        event_begin(event, kind, meaning);
    if (result == SDE_OK && kind == KIND_CREATED && event->kind != kind)
        result = refuse_taken(event);
    if (result == SDE_OK && handle)
        *handle = event;
    events_unlock();
    return result;
}

int papi_sde_register_counter(papi_handle_t handle, const char *event_name, int mode, int type, void *counter)
{
    if (handle && !counter)
        return refuse(SDE_EINVAL, "a counter's address is NULL");
    const struct sde_meaning meaning = {.mode = mode, .type = type, .address = counter};
    return counter_define(handle, event_name, KIND_VARIABLE, &meaning, NULL);
}

int papi_sde_register_counter_cb(papi_handle_t handle, const char *event_name, int mode, int type,
                                 papi_sde_fptr_t callback, void *param)
{
    if (handle && !callback)
        return refuse(SDE_EINVAL, "a counter's callback is NULL");
    const struct sde_meaning meaning = {.mode = mode, .type = type, .address = param, .callback = callback};
    return counter_define(handle, event_name, KIND_CALLBACK, &meaning, NULL);
}

int papi_sde_create_counter(papi_handle_t handle, const char *event_name, int mode, void **counter_handle)
{
    const struct sde_meaning meaning = {.mode = mode, .type = PAPI_SDE_long_long};
    return counter_define(handle, event_name, KIND_CREATED, &meaning, counter_handle);
}

/* Every step that can fail comes before the first change. */
static int recorder_define(struct sde_event *event, const char *name, size_t size, value_order *compare)
{
    struct sde_event *parts[RECORDER_PARTS];
    const int count = compare ? RECORDER_PARTS : 1;
    for (int i = 0; i < count; i++) {
        const int result = event_claim(event->library, name, recorder_parts[i].suffix, &parts[i]);
        if (result != SDE_OK)
            return result;
        if (parts[i]->kind != KIND_ABSENT)
            return refuse_taken(parts[i]);
    }
    const struct sde_meaning meaning = {.recorder = recorder_create(size, compare)};
    if (!meaning.recorder)
        return refuse(SDE_ENOMEM, "no memory for %s", event->name);
    event_begin(event, KIND_RECORDER, &meaning);
    for (int i = 0; i < count; i++) {
        const struct sde_meaning part = {.mode = PAPI_SDE_INSTANT,
                                         .address = &event->value,
                                         .owner = event,
                                         .percent = recorder_parts[i].percent};
        event_begin(parts[i], part.percent < 0 ? KIND_VARIABLE : KIND_QUANTILE, &part);
    }
    return SDE_OK;
}

static int counting_set_define(struct sde_event *event)
{
    const struct sde_meaning meaning = {.set = counting_set_create()};
    if (!meaning.set)
        return refuse(SDE_ENOMEM, "no memory for %s", event->name);
    event_begin(event, KIND_COUNTING_SET, &meaning);
    return SDE_OK;
}

static int collection_define(struct sde_library *library, const char *name, enum sde_kind kind, size_t size,
                             value_order *compare, void **handle)
{
    if (handle)
        *handle = NULL;
    if (!library)
        return SDE_OK;
    events_lock();
    struct sde_event *event;
    int result = event_claim(library, name, "", &event);
    if (result == SDE_OK && event->kind == KIND_ABSENT)
        result =
            kind == KIND_RECORDER ? recorder_define(event, name, size, compare) : counting_set_define(event);
    if (result == SDE_OK && event->kind != kind)
        result = refuse_taken(event);
    if (result == SDE_OK && handle)
        *handle = event;
    events_unlock();
    return result;
}

int papi_sde_create_recorder(papi_handle_t handle, const char *event_name, size_t typesize,
                             int (*compare)(const void *, const void *), void **recorder_handle)
{
    if (handle && !typesize)
        return refuse(SDE_EINVAL, "a recorder's values have no size");
    return collection_define(handle, event_name, KIND_RECORDER, typesize, compare, recorder_handle);
}

int papi_sde_create_counting_set(papi_handle_t handle, const char *set_name, void **set_handle)
{
    return collection_define(handle, set_name, KIND_COUNTING_SET, 0, NULL, set_handle);
}

int papi_sde_unregister_counter(papi_handle_t handle, const char *event_name)
{
    if (!handle)
        return SDE_OK;
    events_lock();
    struct sde_event *const event = event_named(handle, event_name, "");
    for (int i = 0; event && event->kind == KIND_RECORDER && i < RECORDER_PARTS; i++) {
        struct sde_event *const part = event_named(handle, event_name, recorder_parts[i].suffix);
        if (part && part->meaning.owner == event)
            event_end(part);
    }
    if (event)
        event_end(event);
    events_unlock();
    return event ? SDE_OK : refuse_unknown(handle, event_name);
}

int papi_sde_describe_counter(papi_handle_t handle, const char *event_name, const char *description)
{
    if (!handle)
        return SDE_OK;
    if (!description)
        return refuse(SDE_EINVAL, "a description is NULL");
    char *const copy = strdup(description);
    if (!copy)
        return refuse(SDE_ENOMEM, "no memory for a description");
    events_lock();
    struct sde_event *const event = event_named(handle, event_name, "");
    if (event)
        event_relabel(event, copy);
    else
        free(copy);
    events_unlock();
    return event ? SDE_OK : refuse_unknown(handle, event_name);
}

static int group_extend(struct sde_library *library, const char *name, const char *group_name, int rule)
{
    struct sde_event *group, *const event = event_named(library, name, "");
    if (!event)
        return refuse_unknown(library, name);
    if (event->kind >= KIND_RECORDER)
        return refuse(SDE_EINVAL, "%s is not a number, so it cannot join a group", event->name);
    int result = event_claim(library, group_name, "", &group);
    if (result != SDE_OK)
        return result;
    if (group->kind != KIND_ABSENT && (group->kind != KIND_GROUP || group->meaning.rule != rule))
        return refuse_taken(group);
    result = group_join(group, event);
    if (result == SDE_OK && group->kind == KIND_ABSENT)
        event_begin(group, KIND_GROUP, &(struct sde_meaning){.rule = rule});
    return result;
}

int papi_sde_add_counter_to_group(papi_handle_t handle, const char *event_name, const char *group_name,
                                  uint32_t group_flags)
{
    if (!handle)
        return SDE_OK;
    if (group_flags > PAPI_SDE_MIN)
        return refuse(SDE_EINVAL, "a group is PAPI_SDE_SUM, PAPI_SDE_MAX or PAPI_SDE_MIN");
    events_lock();
    const int result = group_extend(handle, event_name, group_name, (int)group_flags);
    events_unlock();
    return result;
}

/* The one that takes no lock: programs call it beside each increment. */
void *papi_sde_get_counter_handle(papi_handle_t handle, const char *event_name)
{
    return handle ? event_named(handle, event_name, "") : NULL;
}
