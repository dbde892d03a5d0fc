#include "sde/events.h"

#include "sde/counting_set.h"
#include "sde/recorder.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 4096 };

static pthread_mutex_t table_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct sde_library *libraries;
static hash_bucket buckets[BUCKETS];
static struct hash_table by_name = {.buckets = buckets, .bucket_count = BUCKETS};
static struct sde_event *_Atomic first, *last;
static _Atomic uint32_t event_count;
static _Atomic uint64_t ticks;

atomic_int watchers_of_all;
void (*_Atomic watchers_notify)(void);

void events_lock(void)
{
    pthread_mutex_lock(&table_mutex);
}

void events_unlock(void)
{
    pthread_mutex_unlock(&table_mutex);
}

static void fork_before(void)
{
    events_lock();
    for (struct sde_event *event = first; event; event = event->next)
        pthread_mutex_lock(&event->mutex);
}

static void fork_after(void)
{
    for (struct sde_event *event = first; event; event = event->next)
        pthread_mutex_unlock(&event->mutex);
    events_unlock();
}

static void fork_after_in_child(void)
{
    for (struct sde_event *event = first; event; event = event->next)
        event->visitors = 0;
    fork_after();
}

__attribute__((constructor)) static void fork_watch(void)
{
    pthread_atfork(fork_before, fork_after, fork_after_in_child);
}

static uint64_t name_hash(const char *name)
{
    return hash_add_bytes(0, name, strlen(name));
}

static struct sde_event *event_of(const struct hash_link *entry)
{
    return (struct sde_event *)((const char *)entry - offsetof(struct sde_event, link));
}

static bool event_matches(const struct hash_link *entry, const void *name)
{
    return strcmp(event_of(entry)->name, name) == 0;
}

struct sde_event *event_lookup(const char *full_name)
{
    const struct hash_link *const entry =
        hash_table_find(&by_name, name_hash(full_name), event_matches, full_name);
    return entry ? event_of(entry) : NULL;
}

struct sde_event *event_after(const struct sde_event *event)
{
    return event ? event->next : first;
}

uint32_t events_count(void)
{
    return event_count;
}

uint64_t events_now(void)
{
    return ticks;
}

enum sde_kind event_enter(struct sde_event *event)
{
    event->visitors++;
    return event->kind;
}

void event_leave(struct sde_event *event)
{
    event->visitors--;
}

static void visitors_await(struct sde_event *event)
{
    while (event->visitors > 0)
        sched_yield();
}

struct sde_library *library_obtain(const char *name)
{
    for (struct sde_library *library = libraries; library; library = library->next)
        if (strcmp(library->name, name) == 0)
            return library;
    const size_t size = strlen(name) + 1;
    struct sde_library *const library = malloc(sizeof *library + size);
    if (!library)
        return NULL;
    memcpy(library->name, name, size);
    library->next = libraries;
    return libraries = library;
}

int event_obtain(struct sde_library *library, const char *full_name, struct sde_event **event)
{
    *event = event_lookup(full_name);
    if (*event)
        return SDE_OK;
    const size_t size = strlen(full_name) + 1;
    void *memory;
    if (posix_memalign(&memory, _Alignof(struct sde_event), sizeof **event + size))
        return refuse(SDE_ENOMEM, "no memory for %s", full_name);
    struct sde_event *const made = *event = memset(memory, 0, sizeof *made);
    pthread_mutex_init(&made->mutex, NULL);
    memcpy(made->name, full_name, size);
    made->library = library;
    made->serial = event_count++;

    hash_table_insert(&by_name, &made->link, name_hash(full_name));
    *(last ? &last->next : &first) = made;
    last = made;
    return SDE_OK;
}

void event_begin(struct sde_event *event, enum sde_kind kind, const struct sde_meaning *meaning)
{
    pthread_mutex_lock(&event->mutex);
    event->meaning = *meaning;
    event->value = 0;
    event->kind = kind;
    pthread_mutex_unlock(&event->mutex);
}

void event_end(struct sde_event *event)
{
    event->ended = ++ticks;
    event->kind = KIND_ABSENT;
    event_relabel(event, NULL);

    pthread_mutex_lock(&event->mutex);
    recorder_free(event->meaning.recorder);
    counting_set_free(event->meaning.set);
    event->meaning = (struct sde_meaning){0};
    pthread_mutex_unlock(&event->mutex);
}

void event_relabel(struct sde_event *event, char *description)
{
    char *const old = atomic_exchange(&event->description, description);
    visitors_await(event);
    free(old);
}

/* Whether `event` is `group`, or holds it at any depth. */
static bool event_reaches(const struct sde_event *event, const struct sde_event *group, int depth)
{
    if (event == group)
        return true;
    for (const struct sde_member *member = event->members; member; member = member->next)
        if (member->joined > event->ended && member->joined > member->event->ended &&
            (depth == SDE_GROUP_DEPTH_MAX || event_reaches(member->event, group, depth + 1)))
            return true;
    return false;
}

int group_join(struct sde_event *group, struct sde_event *event)
{
    if (event_reaches(event, group, 1))
        return refuse(SDE_EINVAL, "%s would contain itself, or groups more than %d deep", group->name,
                      SDE_GROUP_DEPTH_MAX);
    for (struct sde_member *member = group->members; member; member = member->next)
        if (member->event == event) {
            member->joined = ++ticks;
            return SDE_OK;
        }
    struct sde_member *const member = malloc(sizeof *member);
    if (!member)
        return refuse(SDE_ENOMEM, "no memory for a member of %s", group->name);
    member->event = event;
    member->joined = ++ticks;
    member->next = group->members;
    group->members = member;
    return SDE_OK;
}
