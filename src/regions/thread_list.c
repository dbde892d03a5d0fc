#include "regions/thread_list.h"

#include "api/api.h"
#include "os/clock.h"
#include "os/lock.h"
#include "regions/ending.h"
#include "regions/folder.h"
#include "regions/log.h"
#include "regions/process_sets.h"
#include "regions/settings.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

/* A busy thread may be waiting for a lock that the caller, interrupted, holds. */
#define WAIT_LIMIT_NS 3000000000LL

THREAD_LOCAL struct region_thread *region_thread_self;
static atomic_uint change_count = 1;
atomic_uint *thread_list_changes = &change_count;

static _Atomic(struct region_thread *) threads; /* the newest first */
static atomic_uint shutdowns, forks;
static atomic_bool closed;
static atomic_bool recording_none; /* threads that are not yet in the list will not be recorded */
static bool have_hooks, have_settings;
static pthread_key_t exit_key;

static void threads_await(struct region_thread *first)
{
    const int64_t deadline = clock_real_ns() + WAIT_LIMIT_NS;
    for (struct region_thread *thread = first; thread; thread = thread->next)
        while (thread != region_thread_self && thread->activity == BUSY && clock_real_ns() < deadline)
            nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
}

static void changes_note(void)
{
    *thread_list_changes = ++change_count;
}

static void on_fork_child(void)
{
    forks++;
    changes_note();
    closed = false;
    /* The other threads are gone, and will never leave the calls that they were in. */
    for (struct region_thread *thread = threads; thread; thread = thread->next)
        if (thread != region_thread_self)
            thread->activity = IDLE;
    recording_none = have_settings && region_settings.off;
    log_disown();
    process_sets_disown();
    ending_reset();
}

/* For a child of _Fork or clone, which run no handlers. */
static void changes_catch_fork(void)
{
    if (*thread_list_changes == 0)
        on_fork_child();
}

/* If this fails, only such children go unnoticed. */
static void changes_protect(void)
{
    atomic_uint *const page =
        mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return;
    madvise(page, sizeof *page, MADV_WIPEONFORK);
    *page = change_count;
    thread_list_changes = page;
}

/* From now on region calls do nothing. */
static void thread_list_close(void)
{
    closed = true;
    changes_note();
    struct region_thread *const newest = threads;
    threads_await(newest);
    /* A child that has made no call since the fork still has its parent's writers. */
    for (const struct region_thread *thread = newest; thread; thread = thread->next)
        if (thread->forks_seen == forks && (thread == region_thread_self || thread->activity != BUSY))
            writer_flush(&thread->recorder.writer);
}

static void on_shutdown(void)
{
    changes_catch_fork();
    shutdowns++;
    changes_note();
    threads_await(threads);
    process_sets_forget();
}

/* Brings a thread up to date with shutdowns and forks. LOCK_LIBRARY keeps the first away. */
static void region_thread_catch_up(struct region_thread *thread)
{
    if (thread->shutdowns_seen != shutdowns)
        counters_forget(&thread->recorder.counters);
    thread->shutdowns_seen = shutdowns;
    if (thread->forks_seen != forks)
        recorder_disown(&thread->recorder);
    thread->forks_seen = forks;
}

static void on_thread_exit(void *value)
{
    struct region_thread *const thread = value;
    thread->activity = WAITING;
    lock_take(LOCK_LIBRARY);
    changes_catch_fork();
    thread->activity = BUSY;
    if (!closed) {
        region_thread_catch_up(thread);
        recorder_retire(&thread->recorder);
    }
    thread->activity = IDLE;
    lock_release(LOCK_LIBRARY);
    region_thread_self = NULL;
}

static int library_ensure(void)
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
        changes_protect();
        have_hooks = true;
    }
    int result = have_settings ? PAPI_OK : settings_load();
    if (result != PAPI_OK)
        return result;
    have_settings = true;
    if (region_settings.off)
        recording_none = true;
    else if (!folder_path() && (result = folder_prepare()) == PAPI_OK)
        ending_arrange(thread_list_close);
    return result;
}

static int region_thread_join(void)
{
    struct region_thread *const thread = aligned_alloc(_Alignof(struct region_thread), sizeof *thread);
    if (!thread)
        return fail_memory();
    *thread = (struct region_thread){
        .changes_seen = UINT_MAX, .shutdowns_seen = shutdowns, .forks_seen = forks, .next = threads};
    int result = recorder_create(&thread->recorder);
    if (result == PAPI_OK && pthread_setspecific(exit_key, thread) != 0) {
        recorder_retire(&thread->recorder);
        result = fail_memory();
    }
    if (result != PAPI_OK) {
        free(thread);
        return result;
    }
    region_thread_self = thread;
    threads = thread;
    recording_none = region_settings.one_thread;
    return PAPI_OK;
}

static int region_thread_enter_locked(bool beginning)
{
    changes_catch_fork();
    int result = beginning ? library_ensure() : PAPI_OK;
    if (result == PAPI_OK && !region_thread_self) {
        result = process_prepare();
        if (result == PAPI_OK)
            result = recording_none ? REGION_CALL_IGNORED : region_thread_join();
    }
    if (result != PAPI_OK)
        return result;

    struct region_thread *const self = region_thread_self;
    self->activity = BUSY;
    const unsigned changes = *thread_list_changes;
    if (closed) {
        self->activity = IDLE;
        return REGION_CALL_IGNORED;
    }
    region_thread_catch_up(self);
    if (beginning) /* until then, the library may be down */
        self->changes_seen = changes;
    return PAPI_OK;
}

bool region_thread_is_ignored(void)
{
    return closed || (!region_thread_self && recording_none);
}

int region_thread_enter_slowly(bool beginning)
{
    static THREAD_LOCAL bool entering;
    if (region_thread_is_ignored())
        return REGION_CALL_IGNORED;
    if (entering || (region_thread_self && region_thread_self->activity != IDLE))
        return fail(PAPI_EISRUN, "a signal handler made a region call in the middle of another");
    if (!region_thread_self && !beginning)
        return fail_as(WRONG_STATE, PAPI_EMISC, "no region has begun on this thread");

    const int saved = errno;
    int cancel_state;
    entering = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    lock_take(LOCK_REGIONS);
    lock_take(LOCK_LIBRARY);
    const int result = region_thread_enter_locked(beginning);
    lock_release(LOCK_LIBRARY);
    lock_release(LOCK_REGIONS);
    pthread_setcancelstate(cancel_state, NULL);
    entering = false;
    if (result >= 0)
        errno = saved;
    return result;
}
