#include "regions/roster.h"

#include "api/api.h"
#include "os/clock.h"
#include "os/lock.h"
#include "regions/ending.h"
#include "regions/folder.h"
#include "regions/settings.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

/* A busy thread may be waiting for a lock that the caller, interrupted, holds. */
#define PATIENCE_NS 3000000000LL

THREAD_LOCAL struct member *roster_self;
atomic_uint roster_changes = 1;

static _Atomic(struct member *) members; /* the newest first */
static atomic_uint shutdowns, forks;
static atomic_bool closed;
static atomic_bool recording_none; /* threads that are not yet members will not be recorded */
static bool have_hooks, have_settings;
static pthread_key_t exit_key;

static void members_await(struct member *first)
{
    const int64_t deadline = clock_real_ns() + PATIENCE_NS;
    for (struct member *member = first; member; member = member->next)
        while (member != roster_self && member->activity == BUSY && clock_real_ns() < deadline)
            nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
}

struct member *roster_close(void)
{
    closed = true;
    roster_changes++;
    struct member *const newest = members;
    members_await(newest);
    struct member *oldest = NULL;
    for (struct member *member = newest; member; member = member->next) {
        /* A child that has made no call since the fork still holds its parent's records. */
        if (member->forks_seen == forks) {
            member->later = oldest;
            oldest = member;
        }
    }
    return oldest;
}

static void on_shutdown(void)
{
    shutdowns++;
    roster_changes++;
    members_await(members);
}

static void on_fork_child(void)
{
    forks++;
    roster_changes++;
    closed = false;
    /* The other threads are gone, and will never leave the calls that they were in. */
    for (struct member *member = members; member; member = member->next)
        if (member != roster_self)
            member->activity = IDLE;
    recording_none = have_settings && region_settings.off;
    spill_disown();
    ending_reset();
}

/* Brings a member up to date with shutdowns and forks. LOCK_LIBRARY keeps the first away. */
static int member_catch_up(struct member *member)
{
    if (member->shutdowns_seen != shutdowns)
        counters_forget(&member->recorder.counters);
    member->shutdowns_seen = shutdowns;
    if (member->forks_seen != forks) {
        const int result = recorder_disown(&member->recorder);
        if (result != PAPI_OK)
            return result;
        member->forks_seen = forks;
    }
    return PAPI_OK;
}

static void on_thread_exit(void *value)
{
    struct member *const member = value;
    member->activity = WAITING;
    lock_take(LOCK_LIBRARY);
    member->activity = BUSY;
    if (!closed && member_catch_up(member) == PAPI_OK)
        recorder_retire(&member->recorder);
    member->activity = IDLE;
    lock_release(LOCK_LIBRARY);
    roster_self = NULL;
}

static int library_raise(void)
{
    static struct shutdown_hook hook = {.run = on_shutdown};
    if (PAPI_is_initialized() == PAPI_NOT_INITED) {
        const int version = PAPI_library_init(PAPI_VER_CURRENT);
        if (version < 0)
            return version;
    }
    api_mark_level(PAPI_THREAD_LEVEL_INITED);
    api_on_shutdown(&hook);
    return PAPI_OK;
}

/* After a failure, the next call goes on from the step that failed. */
static int process_prepare(void)
{
    if (!have_hooks) {
        int error = pthread_key_create(&exit_key, on_thread_exit);
        if (!error && (error = pthread_atfork(NULL, NULL, on_fork_child)))
            pthread_key_delete(exit_key);
        if (error)
            return fail_system(error, "cannot watch for threads that exit and for forks");
        have_hooks = true;
    }
    int result = have_settings ? PAPI_OK : settings_load();
    if (result != PAPI_OK)
        return result;
    have_settings = true;
    if (region_settings.off)
        recording_none = true;
    else if (!folder_path() && (result = folder_prepare()) == PAPI_OK)
        ending_arrange();
    return result;
}

static int member_join(void)
{
    struct member *const member = aligned_alloc(_Alignof(struct member), sizeof *member);
    if (!member)
        return fail_memory();
    *member = (struct member){.shutdowns_seen = shutdowns, .forks_seen = forks, .next = members};
    int result = recorder_create(&member->recorder);
    if (result == PAPI_OK && pthread_setspecific(exit_key, member) != 0) {
        recorder_retire(&member->recorder);
        journal_destroy(&member->recorder.journal);
        result = fail_memory();
    }
    if (result != PAPI_OK) {
        free(member);
        return result;
    }
    roster_self = member;
    members = member;
    recording_none = region_settings.one_thread;
    return PAPI_OK;
}

static int roster_enter_locked(bool beginning)
{
    int result = beginning ? library_raise() : PAPI_OK;
    if (result == PAPI_OK && !roster_self) {
        result = process_prepare();
        if (result == PAPI_OK)
            result = recording_none ? ROSTER_IGNORED : member_join();
    }
    if (result != PAPI_OK)
        return result;

    struct member *const self = roster_self;
    self->activity = BUSY;
    const unsigned changes = roster_changes;
    result = closed ? ROSTER_IGNORED : member_catch_up(self);
    if (result != PAPI_OK)
        self->activity = IDLE;
    else if (beginning) /* until then, the library may be down */
        self->changes_seen = changes;
    return result;
}

bool roster_ignores_thread(void)
{
    return closed || (!roster_self && recording_none);
}

int roster_enter_slowly(bool beginning)
{
    static THREAD_LOCAL bool entering;
    if (roster_ignores_thread())
        return ROSTER_IGNORED;
    if (entering || (roster_self && roster_self->activity != IDLE))
        return fail(PAPI_EISRUN, "a signal handler made a region call in the middle of another");
    if (!roster_self && !beginning)
        return fail_as(WRONG_STATE, PAPI_EMISC, "no region has begun on this thread");

    const int saved = errno;
    int cancel_state;
    entering = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    lock_take(LOCK_REGIONS);
    lock_take(LOCK_LIBRARY);
    const int result = roster_enter_locked(beginning);
    lock_release(LOCK_LIBRARY);
    lock_release(LOCK_REGIONS);
    pthread_setcancelstate(cancel_state, NULL);
    entering = false;
    if (result >= 0)
        errno = saved;
    return result;
}
