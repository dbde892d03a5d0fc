/* Init, shutdown and fork. */
#include "api/api.h"
#include "os/lock.h"
#include "sampling/signals.h"
#include "sets/threads.h"

#include <errno.h>
#include <pthread.h>

static atomic_int levels;
static struct shutdown_hook *hooks;

int api_ready(void)
{
    if (atomic_load_explicit(&levels, memory_order_acquire))
        return PAPI_OK;
    return fail(PAPI_ENOINIT,
                "the library is not initialized" REMEDY "call PAPI_library_init(PAPI_VER_CURRENT) first");
}

void api_mark_level(int level)
{
    lock_take(LOCK_LIBRARY);
    if (levels)
        levels |= level;
    lock_release(LOCK_LIBRARY);
}

void api_on_shutdown(struct shutdown_hook *hook)
{
    lock_take(LOCK_LIBRARY);
    struct shutdown_hook **link = &hooks;
    while (*link && *link != hook)
        link = &(*link)->next;
    *link = hook;
    lock_release(LOCK_LIBRARY);
}

static void fork_child(void)
{
    const int saved = errno;
    lock_release_all();
    eventsets_forked();
    errno = saved;
}

static int fork_error;

/* At load, so that it comes before the program's handlers, which may call us in the child. */
__attribute__((constructor(102))) static void fork_watch(void)
{
    fork_error = pthread_atfork(lock_take_all, lock_release_all, fork_child);
}

int PAPI_library_init(int version)
{
    if (version != (int)PAPI_VER_CURRENT)
        return api_result(fail(PAPI_EINVAL,
                               "the program was built for PAPI %d.%d, but this library is %d.%d" REMEDY
                               "pass PAPI_VER_CURRENT, and link the libpapi of the same version",
                               PAPI_VERSION_MAJOR(version), PAPI_VERSION_MINOR(version),
                               PAPI_VERSION_MAJOR(PAPI_VERSION), PAPI_VERSION_MINOR(PAPI_VERSION)));
    if (fork_error)
        return api_result(fail_system(fork_error, "cannot install a fork handler"));
    struct thread_record *thread;
    lock_take(LOCK_LIBRARY);
    const int status = thread_enlist(&thread);
    if (status == PAPI_OK)
        levels |= PAPI_LOW_LEVEL_INITED;
    lock_release(LOCK_LIBRARY);
    return status == PAPI_OK ? version : api_result(status);
}

int PAPI_is_initialized(void)
{
    return levels;
}

void PAPI_shutdown(void)
{
    lock_take(LOCK_LIBRARY);
    for (const struct shutdown_hook *hook = hooks; levels && hook; hook = hook->next)
        hook->run();
    /* A set that could not be destroyed still points at its events. */
    if (atomic_exchange(&levels, 0) && eventsets_shutdown()) {
        signals_shutdown();
        events_shutdown();
        components_shutdown();
    }
    lock_release(LOCK_LIBRARY);
}
