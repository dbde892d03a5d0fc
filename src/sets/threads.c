#include "sets/threads.h"

#include "os/failure.h"
#include "os/local.h"
#include "os/lock.h"
#include "os/tid.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Switching to a set that has run must stay cheap, whereas a first start is slow in any case. */
enum { IDLE_SETS_MAX = 128, UNUSED_SETS_MAX = 16 };

static THREAD_LOCAL struct thread_record *current;
static THREAD_LOCAL unsigned listed_in; /* the era in which this thread was last listed */

static struct thread_record *threads;
static unsigned long (*_Atomic id_function)(void);
static atomic_uint era = 1; /* advances at each shutdown, which unlists everyone */
static pthread_key_t exit_key;
static bool have_key;
static void (*_Atomic close_sets)(struct thread_record *thread);

struct thread_record *thread_current(void)
{
    return current;
}

const struct thread_record *threads_first(void)
{
    return threads;
}

unsigned long thread_id(void)
{
    unsigned long (*const function)(void) = id_function;
    return function ? function() : (unsigned long)current_tid();
}

void threads_name_by(unsigned long (*id)(void))
{
    id_function = id;
    listed_in = 0;
}

void thread_adopt(struct thread_record *thread, struct eventset *set)
{
    lock_take(LOCK_SETS);
    set->thread = thread;
    set->dispensable = !set->target.inherit && !set->sampler;
    set->has_run = false;
    set->thread_next = thread->sets;
    set->thread_link = &thread->sets;
    if (thread->sets)
        thread->sets->thread_link = &set->thread_next;
    thread->sets = set;
    thread->set_count++;
    lock_release(LOCK_SETS);
}

void thread_note_start(struct eventset *set)
{
    lock_take(LOCK_SETS);
    set->has_run = true;
    lock_release(LOCK_SETS);
}

void thread_disown(struct eventset *set)
{
    lock_take(LOCK_SETS);
    if (set->thread) {
        *set->thread_link = set->thread_next;
        if (set->thread_next)
            set->thread_next->thread_link = set->thread_link;
        set->thread->set_count--;
        set->thread = NULL;
    }
    lock_release(LOCK_SETS);
}

int thread_surplus_set(void)
{
    int idle = 0, unused = 0, handle = PAPI_NULL;
    if (!current || current->set_count <= UNUSED_SETS_MAX)
        return handle;
    lock_take(LOCK_SETS);
    for (const struct eventset *set = current->sets; set && handle == PAPI_NULL; set = set->thread_next)
        if (set->dispensable && !eventset_is_running(set) &&
            (set->has_run ? ++idle > IDLE_SETS_MAX : ++unused > UNUSED_SETS_MAX))
            handle = set->handle;
    lock_release(LOCK_SETS);
    return handle;
}

void threads_on_retire(void (*function)(struct thread_record *thread))
{
    close_sets = function;
}

void thread_retire(void)
{
    struct thread_record *const thread = current;
    if (!thread)
        return;
    /* In a call through an atomic pointer, GCC would use a plain load. */
    void (*const hook)(struct thread_record *) = close_sets;
    if (hook)
        hook(thread);
    lock_take(LOCK_SETS);
    *thread->link = thread->next;
    if (thread->next)
        thread->next->link = thread->link;
    lock_release(LOCK_SETS);
    pthread_setspecific(exit_key, NULL);
    current = NULL;
    listed_in = 0;
    free(thread);
}

/* Tools take their last reading in destructors of their own, so wait for the second round. */
static void thread_exiting(void *record)
{
    struct thread_record *const thread = record;
    if (thread->exit_rounds++ > 0 || pthread_setspecific(exit_key, thread) != 0)
        thread_retire();
}

static void thread_link(struct thread_record *thread)
{
    thread->tid = current_tid();
    thread->next = threads;
    thread->link = &threads;
    if (threads)
        threads->link = &thread->next;
    threads = thread;
}

/* The caller holds LOCK_SETS. */
static int thread_record_create(void)
{
    const int error = have_key ? 0 : pthread_key_create(&exit_key, thread_exiting);
    if (error)
        return fail_system(error, "cannot arrange to clean up after threads");
    have_key = true;
    struct thread_record *const thread = calloc(1, sizeof *thread);
    if (!thread || pthread_setspecific(exit_key, thread) != 0) {
        free(thread);
        return fail_memory();
    }
    thread_link(thread);
    current = thread;
    return PAPI_OK;
}

int thread_enlist(struct thread_record **thread)
{
    int status = PAPI_OK;
    if (listed_in != era) {
        /* The program's function runs outside our locks. */
        const unsigned long id = thread_id();
        lock_take(LOCK_SETS);
        if (!current)
            status = thread_record_create();
        if (current) {
            current->id = id;
            current->listed = true;
            listed_in = era;
        }
        lock_release(LOCK_SETS);
    }
    *thread = current;
    return status;
}

void threads_shutdown(void)
{
    thread_retire();
    lock_take(LOCK_SETS);
    for (struct thread_record *thread = threads; thread; thread = thread->next) {
        thread->listed = false;
        memset(thread->data, 0, sizeof thread->data);
    }
    id_function = NULL;
    era++;
    lock_release(LOCK_SETS);
}

void threads_forked(void)
{
    while (threads) {
        struct thread_record *const thread = threads;
        threads = thread->next;
        if (thread != current)
            free(thread);
    }
    if (!current)
        return;
    current->sets = NULL;
    current->set_count = 0;
    thread_link(current);
    if (!id_function)
        current->id = current->tid;
}
