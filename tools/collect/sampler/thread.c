#include "thread.h"

#include "journal.h"
#include "libc.h"
#include "sampler.h"
#include "signals.h"
#include "unwind.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <tally.h>
#include <time.h>

enum { HANDLER_STACK_SIZE = 96 << 10, TRUSTED_STACK_MAX = 1 << 30 };

/* Under this, as for page faults, taking a sample may itself cause the next. */
enum { SMALL_THRESHOLD = 1000 };

/* A thread that is still running when its process ends has no last chance to note its losses. */
enum { LOSSES_INTERVAL_MS = 32 };

/* Mapped, so that only the pages in use take memory. */
struct thread {
    char handler_stack[HANDLER_STACK_SIZE];
    int set;
    int count;                             /* of events in the set */
    int events[RECORDING_EVENTS_MAX];      /* the place of each among the settings' */
    bool reads;                            /* the set, before and after each sample */
    double own[RECORDING_EVENTS_MAX];      /* counted during samples, and not yet written off */
    double readings[RECORDING_EVENTS_MAX]; /* as the last sample ended */
    long long lost, throttled;             /* as last put in the journal */
    int64_t losses_due;                    /* in milliseconds */
    uint32_t tree;
    struct stack stack;
    struct frame frames[UNWIND_DEPTH_MAX + 1];
};

static pthread_key_t exit_key;
static THREAD_LOCAL struct thread *current;

static bool counts_read(const struct thread *thread, double *readings)
{
    if (tally_read(thread->set, NULL, readings, NULL) == PAPI_OK)
        return true;
    journal_problem("counts by proxy are missing", tally_last_error());
    return false;
}

/* Fills in the change of each event that this thread counts by proxy. False if there is none. */
static bool proxies_take(struct thread *thread, double *values)
{
    double readings[RECORDING_EVENTS_MAX];
    if (!thread->reads || !counts_read(thread, readings))
        return false;
    bool changed = false;
    for (int i = 0; i < thread->count; i++) {
        const struct recording_event *event = &sampler.settings.events[thread->events[i]];
        const double change = readings[i] - thread->readings[i];
        thread->readings[i] = readings[i];
        if (event->threshold == 0 && isfinite(change) && change != 0) {
            values[thread->events[i]] = change * event->scale;
            changed = true;
        }
    }
    return changed;
}

static void pool_take(struct machine_pool *pool, double *values)
{
    pool->samples++;
    for (uint32_t i = 0; i < sampler.settings.event_count; i++) {
        if (sampler.settings.events[i].scope != SCOPE_MACHINE)
            continue;
        int64_t there = pool->events[i].unclaimed, taken;
        do {
            const int64_t share = pool->events[i].share;
            taken = there < share ? there : share;
        } while (!atomic_compare_exchange_weak(&pool->events[i].unclaimed, &there, there - taken));
        values[i] = (double)taken;
    }
}

static void charge(struct thread *thread, size_t depth, const double *values)
{
    if (!thread->tree)
        thread->tree = journal_tree((int)syscall(SYS_gettid));
    journal_charge(thread->tree, thread->frames, depth, values);
}

static void losses_note(struct thread *thread)
{
    long long lost, throttled;
    if (tally_overflow_losses(thread->set, &lost, &throttled) != PAPI_OK ||
        (lost == thread->lost && throttled == thread->throttled))
        return;
    journal_add_losses(lost - thread->lost, throttled - thread->throttled);
    thread->lost = lost;
    thread->throttled = throttled;
}

static void losses_note_if_due(struct thread *thread)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    const int64_t milliseconds = now.tv_sec * 1000LL + now.tv_nsec / 1000000;
    if (milliseconds < thread->losses_due)
        return;
    thread->losses_due = milliseconds + LOSSES_INTERVAL_MS;
    losses_note(thread);
}

/* Fills in the thresholds that were reached. False if our own work reached them all. */
static bool overflows_take(struct thread *thread, long long vector, double *values)
{
    int positions[RECORDING_EVENTS_MAX], count = RECORDING_EVENTS_MAX;
    if (PAPI_get_overflow_event_index(thread->set, vector, positions, &count) != PAPI_OK)
        return false;
    bool any = false;
    for (int i = 0; i < count; i++) {
        const int event = thread->events[positions[i]], threshold = sampler.settings.events[event].threshold;
        if (threshold < SMALL_THRESHOLD && thread->own[positions[i]] >= threshold) {
            thread->own[positions[i]] -= threshold;
        } else {
            values[event] = threshold;
            any = true;
        }
    }
    return any;
}

/* What was counted since proxies_take is our own work. */
static void own_work_skip(struct thread *thread)
{
    double readings[RECORDING_EVENTS_MAX];
    if (!thread->reads || !counts_read(thread, readings))
        return;
    for (int i = 0; i < thread->count; i++) {
        thread->own[i] += readings[i] - thread->readings[i];
        thread->readings[i] = readings[i];
    }
}

static void on_overflow(int set, void *address, long long vector, void *context)
{
    (void)address;
    struct thread *thread = current;
    double sample[1 + RECORDING_EVENTS_MAX] = {1}, *const values = sample + 1;
    if (!thread || set != thread->set || !overflows_take(thread, vector, values))
        return;
    proxies_take(thread, values);
    if (sampler.pool)
        pool_take(sampler.pool, values);
    charge(thread, unwind(context, thread->stack, thread->frames), sample);
    losses_note_if_due(thread);
    own_work_skip(thread);
}

void thread_settle(void)
{
    struct thread *thread = current;
    if (!thread || !sampler_in_own_process())
        return;
    const int error = errno;
    sigset_t mask;
    signals_block(&mask);
    double sample[1 + RECORDING_EVENTS_MAX] = {0};
    if (proxies_take(thread, sample + 1)) {
        thread->frames[0] = (struct frame){.offset = MARK_UNSAMPLED};
        charge(thread, 1, sample);
    }
    losses_note(thread);
    signals_restore(&mask);
    errno = error;
}

static bool set_start(struct thread *thread)
{
    if (PAPI_create_eventset(&thread->set) != PAPI_OK)
        return false;
    for (uint32_t i = 0; i < sampler.settings.event_count; i++) {
        if (sampler.settings.events[i].scope != SCOPE_THREAD)
            continue;
        if (PAPI_add_event(thread->set, sampler.codes[i]) != PAPI_OK)
            return false;
        thread->events[thread->count++] = (int)i;
    }
    for (int i = 0; i < thread->count; i++) {
        const int event = thread->events[i], threshold = sampler.settings.events[event].threshold;
        thread->reads |= threshold < SMALL_THRESHOLD;
        if (threshold &&
            PAPI_overflow(thread->set, sampler.codes[event], threshold, 0, on_overflow) != PAPI_OK)
            return false;
    }
    return PAPI_start(thread->set) == PAPI_OK;
}

static void thread_release(struct thread *thread)
{
    signals_use_stack(NULL);
    current = NULL;
    pthread_setspecific(exit_key, NULL);
    if (thread->set != PAPI_NULL) {
        PAPI_stop(thread->set, NULL);
        PAPI_cleanup_eventset(thread->set);
        PAPI_destroy_eventset(&thread->set);
    }
    munmap(thread, sizeof *thread);
}

static struct stack stack_of_thread(void)
{
    pthread_attr_t attributes;
    void *low = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &low, &size);
        pthread_attr_destroy(&attributes);
    }
    /* With no limit, the first thread's stack is said to reach down to whatever lies below it now. */
    const uintptr_t high = (uintptr_t)low + size;
    return (struct stack){high - (size < TRUSTED_STACK_MAX ? size : TRUSTED_STACK_MAX), high};
}

void thread_begin(void)
{
    struct thread *thread =
        mmap(NULL, sizeof *thread, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (thread == MAP_FAILED) {
        journal_problem("a thread was not profiled", "out of memory");
        return;
    }
    thread->set = PAPI_NULL;
    thread->stack = stack_of_thread();
    /* Touched now, so that the first sample's page faults are not samples themselves. */
    memset(thread->handler_stack + HANDLER_STACK_SIZE - 8192, 0, 8192);
    current = thread;
    pthread_setspecific(exit_key, thread);
    signals_use_stack(thread->handler_stack + HANDLER_STACK_SIZE);
    if (!set_start(thread)) {
        journal_problem("a thread was not profiled", tally_last_error());
        thread_release(thread);
    }
}

void thread_forget(void)
{
    if (current)
        thread_release(current);
}

static void thread_end(void *state)
{
    struct thread *thread = state;
    if (!sampler_in_own_process())
        return;
    sigset_t mask;
    signals_block(&mask);
    thread_settle();
    journal_retire(thread->tree);
    thread_release(thread);
    signals_restore(&mask);
}

bool threads_init(void)
{
    return pthread_key_create(&exit_key, thread_end) == 0;
}

/* What a new thread was asked to run: one of the two functions. */
struct errand {
    void *(*posix)(void *);
    thrd_start_t iso;
    void *argument;
};

static struct errand errand_accept(void *given)
{
    const struct errand errand = *(struct errand *)given;
    free(given);
    /* Setting up passes points at which the thread could be cancelled, before its own first line. */
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    thread_begin();
    signals_hold_samples(false);
    pthread_setcancelstate(state, NULL);
    return errand;
}

static void *run_posix_thread(void *given)
{
    const struct errand errand = errand_accept(given);
    return errand.posix(errand.argument);
}

static int run_iso_thread(void *given)
{
    const struct errand errand = errand_accept(given);
    return errand.iso(errand.argument);
}

/* NULL if the thread is to run unsampled. */
static struct errand *errand_new(struct errand errand)
{
    struct errand *copy = sampler_start() ? malloc(sizeof *copy) : NULL;
    if (copy)
        *copy = errand;
    return copy;
}

INTERPOSED int pthread_create(pthread_t *newthread, const pthread_attr_t *attr,
                              void *(*start_routine)(void *), void *arg)
{
    struct errand *errand = errand_new((struct errand){.posix = start_routine, .argument = arg});
    if (!errand)
        return libc()->pthread_create(newthread, attr, start_routine, arg);
    const int result = libc()->pthread_create(newthread, attr, run_posix_thread, errand);
    if (result != 0)
        free(errand);
    return result;
}

INTERPOSED int thrd_create(thrd_t *thr, thrd_start_t func, void *arg)
{
    struct errand *errand = errand_new((struct errand){.iso = func, .argument = arg});
    if (!errand)
        return libc()->thrd_create(thr, func, arg);
    const int result = libc()->thrd_create(thr, run_iso_thread, errand);
    if (result != thrd_success)
        free(errand);
    return result;
}

WRAPPER(pthread_create, int,
        (pthread_t * id, const pthread_attr_t *attributes, void *(*run)(void *), void *argument))
{
    return libc()->pthread_create(id, attributes, run, argument);
}
