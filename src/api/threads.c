/* Threads, their data, and the two locks that are the program's to use. */
#include "sets/threads.h"
#include "api/api.h"
#include "os/local.h"
#include "os/lock.h"

#include <pthread.h>

static pthread_mutex_t user_locks[PAPI_NUM_LOCK] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static THREAD_LOCAL bool held[PAPI_NUM_LOCK];

static int enlist(struct thread_record **thread)
{
    const int status = api_ready();
    return status == PAPI_OK ? thread_enlist(thread) : status;
}

int PAPI_thread_init(unsigned long (*id)(void))
{
    struct thread_record *thread;
    const int status = api_ready();
    if (status != PAPI_OK || !id)
        return api_result(status != PAPI_OK ? status : fail_null(id));
    threads_name_by(id);
    api_mark_level(PAPI_THREAD_LEVEL_INITED);
    return api_result(thread_enlist(&thread));
}

int PAPI_register_thread(void)
{
    struct thread_record *thread;
    return api_result(enlist(&thread));
}

int PAPI_unregister_thread(void)
{
    const int status = api_ready();
    if (status == PAPI_OK)
        thread_retire();
    return api_result(status);
}

unsigned long PAPI_thread_id(void)
{
    return thread_id();
}

/* Fills up to spec->num entries of the arrays that are there. With neither, counts the threads. */
static int threads_list(PAPI_all_thr_spec_t *spec, int tag)
{
    const bool fills = spec->id || spec->data;
    if (fills && spec->num <= 0)
        return fail(PAPI_EINVAL, "the arrays for the threads must have room for at least one");
    int count = 0;
    lock_take(LOCK_SETS);
    for (const struct thread_record *thread = threads_first(); thread && (!fills || count < spec->num);
         thread = thread->next) {
        if (!thread->listed)
            continue;
        if (spec->id)
            spec->id[count] = thread->id;
        if (spec->data)
            spec->data[count] = thread->data[tag];
        count++;
    }
    lock_release(LOCK_SETS);
    spec->num = count;
    return PAPI_OK;
}

int PAPI_list_threads(unsigned long *ids, int *number)
{
    int status = api_ready();
    if (status != PAPI_OK || !number)
        return api_result(status != PAPI_OK ? status : fail_null(number));
    PAPI_all_thr_spec_t spec = {.num = *number, .id = ids};
    status = threads_list(&spec, 0);
    *number = spec.num;
    return api_result(status);
}

static int tag_check(int tag)
{
    return tag >= 0 && tag < PAPI_NUM_TLS
               ? PAPI_OK
               : fail(PAPI_EINVAL, "%d is not a tag" REMEDY "use PAPI_USR1_TLS or PAPI_USR2_TLS", tag);
}

int PAPI_get_thr_specific(int tag, void **data)
{
    struct thread_record *thread;
    const int index = tag & ~PAPI_TLS_ALL_THREADS;
    int status = data ? tag_check(index) : fail_null(data);
    if (status == PAPI_OK)
        status = enlist(&thread);
    if (status != PAPI_OK)
        return api_result(status);
    if (tag & PAPI_TLS_ALL_THREADS)
        return api_result(threads_list((PAPI_all_thr_spec_t *)data, index));
    *data = thread->data[index];
    return PAPI_OK;
}

int PAPI_set_thr_specific(int tag, void *data)
{
    struct thread_record *thread;
    int status = tag_check(tag);
    if (status == PAPI_OK)
        status = enlist(&thread);
    if (status != PAPI_OK)
        return api_result(status);
    lock_take(LOCK_SETS);
    thread->data[tag] = data;
    lock_release(LOCK_SETS);
    return PAPI_OK;
}

static int lock_check(int lock, bool should_hold)
{
    if (lock < 0 || lock >= PAPI_NUM_LOCK)
        return fail(PAPI_EINVAL, "%d is not a lock" REMEDY "use PAPI_USR1_LOCK or PAPI_USR2_LOCK", lock);
    if (held[lock] != should_hold)
        return fail(PAPI_EINVAL, "this thread %s lock %d", should_hold ? "does not hold" : "already holds",
                    lock);
    return PAPI_OK;
}

int PAPI_lock(int lock)
{
    const int status = lock_check(lock, false);
    if (status == PAPI_OK) {
        pthread_mutex_lock(&user_locks[lock]);
        held[lock] = true;
    }
    return api_result(status);
}

int PAPI_unlock(int lock)
{
    const int status = lock_check(lock, true);
    if (status == PAPI_OK) {
        held[lock] = false;
        pthread_mutex_unlock(&user_locks[lock]);
    }
    return api_result(status);
}

/* In a child, no thread is left to release a lock that another held. */
static void locks_forked(void)
{
    for (int lock = 0; lock < PAPI_NUM_LOCK; lock++)
        if (!held[lock])
            pthread_mutex_init(&user_locks[lock], NULL);
}

__attribute__((constructor(102))) static void locks_watch_forks(void)
{
    pthread_atfork(NULL, NULL, locks_forked);
}
