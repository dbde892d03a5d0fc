#include "components/cuda/launches.h"

#include "components/cuda/exit.h"
#include "components/cuda/libraries.h"
#include "os/failure.h"
#include "os/local.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

/* A kernel that a reading waits for may itself wait for a launch that is held, so no launch waits for ever.
 */
enum { PATIENCE_SECONDS = 30 };

enum call_kind { CALL_OTHER, CALL_WORK, CALL_CAPTURE_BEGIN, CALL_CAPTURE_END, CALL_DESTROY };

/* By the start of the name, which takes in every version of a call, and those still to come. */
static const struct {
    char prefix[28];
    enum call_kind kind;
} calls[] = {
    {"cuLaunch", CALL_WORK},
    {"cuGraphLaunch", CALL_WORK},
    {"cuMemcpy", CALL_WORK},
    {"cuMemset", CALL_WORK},
    {"cuStreamBeginCapture", CALL_CAPTURE_BEGIN},
    {"cuStreamEndCapture", CALL_CAPTURE_END},
    {"cuCtxDestroy", CALL_DESTROY},
    {"cuGreenCtxDestroy", CALL_DESTROY},
    {"cuDevicePrimaryCtxRelease", CALL_DESTROY},
    {"cuDevicePrimaryCtxReset", CALL_DESTROY},
    {"cudaDeviceReset", CALL_DESTROY},
};

static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static const struct launch_observer *_Atomic observer;
static void *subscriber;
static atomic_int captures;
static _Atomic uint64_t escaped;
static atomic_bool is_impatient; /* one launch has escaped this hold, so the rest need not wait */

static THREAD_LOCAL bool is_ours;   /* this thread has the lock for Tally's own calls */
static THREAD_LOCAL int call_depth; /* or for so many nested calls of the program's */

void launches_hold(void)
{
    pthread_rwlock_wrlock(&lock);
    is_ours = true;
}

void launches_share(void)
{
    pthread_rwlock_rdlock(&lock);
    is_ours = true;
}

void launches_release(void)
{
    is_ours = false;
    is_impatient = false;
    pthread_rwlock_unlock(&lock);
}

static enum call_kind call_classify(const char *function)
{
    for (size_t i = 0; function && i < sizeof calls / sizeof *calls; i++)
        if (strncmp(function, calls[i].prefix, strlen(calls[i].prefix)) == 0)
            return calls[i].kind;
    return CALL_OTHER;
}

static bool turn_await(void)
{
    if (pthread_rwlock_tryrdlock(&lock) == 0)
        return true;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += is_impatient ? 0 : PATIENCE_SECONDS;
    if (pthread_rwlock_timedrdlock(&lock, &deadline) == 0)
        return true;
    is_impatient = true;
    escaped++;
    return false;
}

/* True with the lock shared, which it stays until the call returns. */
static bool work_admit(void *context)
{
    while (turn_await()) {
        const struct launch_observer *now = observer;
        if (now && (!context || now->admit(context)))
            return true;
        pthread_rwlock_unlock(&lock);
        /* Once the watch has ended, the call's return may never be seen. */
        if (!now)
            break;
        launches_hold();
        if ((now = observer))
            now->prepare(context);
        launches_release();
    }
    return false;
}

static void call_enter(enum call_kind kind, void *context)
{
    if (kind == CALL_DESTROY && call_depth == 0) {
        launches_hold();
        const struct launch_observer *const now = observer;
        if (now)
            now->before_destroy();
        launches_release();
    } else if (kind != CALL_DESTROY && (call_depth > 0 || work_admit(context))) {
        call_depth++;
    }
}

static void call_leave(enum call_kind kind, int result)
{
    if (kind == CALL_CAPTURE_BEGIN && result == 0)
        captures++;
    /* A capture that has failed ends all the same. One that began before the watch was never counted. */
    for (int open = captures; kind == CALL_CAPTURE_END && open > 0;)
        if (atomic_compare_exchange_weak(&captures, &open, open - 1))
            break;
    if (kind != CALL_DESTROY && call_depth > 0 && --call_depth == 0)
        pthread_rwlock_unlock(&lock);
}

static void on_callback(void *user, int domain, uint32_t id, const void *data)
{
    (void)user, (void)id;
    const struct cupti_api_call *const call = data;
    const enum call_kind kind =
        is_ours || domain == DOMAIN_RESOURCE ? CALL_OTHER : call_classify(call->function);
    const struct launch_observer *const now = observer;
    const int saved = errno;
    if (domain == DOMAIN_RESOURCE && now && now->after_create)
        now->after_create();
    else if (kind != CALL_OTHER && call->site == SITE_ENTER)
        call_enter(kind, call->context);
    else if (kind != CALL_OTHER)
        call_leave(kind, call->result ? *call->result : 0);
    errno = saved;
}

int launches_watch(const struct launch_observer *wanted)
{
    if (observer)
        return PAPI_OK;
    int result = libcupti.subscribe(&subscriber, on_callback, NULL);
    if (result)
        return libcupti_check(result, "watch the GPU's launches");
    captures = 0;
    observer = wanted;
    if ((result = libcupti.enable_domain(1, subscriber, DOMAIN_DRIVER)) ||
        (result = libcupti.enable_callback(1, subscriber, DOMAIN_RUNTIME, CALLBACK_DEVICE_RESET)) ||
        (result = libcupti.enable_callback(1, subscriber, DOMAIN_RESOURCE, CALLBACK_CONTEXT_CREATED)))
        launches_unwatch();
    return libcupti_check(result, "watch the GPU's launches");
}

void launches_unwatch(void)
{
    launches_hold();
    const bool was_watching = atomic_exchange(&observer, NULL);
    captures = 0;
    launches_release();
    /* This may wait for callbacks, which may be waiting for the lock. */
    if (was_watching && !cuda_has_exited())
        libcupti.unsubscribe(subscriber);
}

bool launches_are_watched(void)
{
    return observer;
}

bool launches_include_caller(void)
{
    return call_depth > 0 || is_ours;
}

bool launches_are_captured(void)
{
    return captures > 0;
}

uint64_t launches_escaped(void)
{
    return escaped;
}
