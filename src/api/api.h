/* What every entry point shares: the check for init, and the reporting of errors. */
#pragma once

#include "os/failure.h"

#include <stdbool.h>

/* PAPI_OK, or PAPI_ENOINIT with its sentence. */
int api_ready(void);

/* Every entry point returns through api_result(), which acts on PAPI_set_debug. */
__attribute__((cold)) int api_report(int code);

static inline int api_result(int result)
{
    return __builtin_expect(result < 0, 0) ? api_report(result) : result;
}

/* PAPI_EINVAL for a NULL argument. */
#define fail_null(argument) fail(PAPI_EINVAL, "%s was given NULL for `" #argument "`", __func__)

/* Copies `whole`, of `size` bytes, into a caller's struct that starts with its own size, as far as both
 * reach. False if the caller has not set that. */
bool api_fill_sized(void *given, const void *whole, size_t size);

/* Work that the layers above need done at each PAPI_shutdown, under LOCK_LIBRARY and before the sets go. The
 * hook is static, and adding it again changes nothing. */
struct shutdown_hook {
    void (*run)(void);
    struct shutdown_hook *next;
};

void api_on_shutdown(struct shutdown_hook *hook);

/* PAPI_create_eventset for the layers above. No stale handle of the program's can reach such a set. */
int api_create_private_set(int *set);

/* Sets a PAPI_*_INITED bit until shutdown. */
void api_mark_level(int level);

/* For entry points that take a handle, and so need no check for init until they fail. */
static inline int api_set_result(int result)
{
    if (__builtin_expect(result >= 0, 1))
        return result;
    return api_report(result == PAPI_ENOEVST && api_ready() != PAPI_OK ? PAPI_ENOINIT : result);
}

/* The state behind PAPI_DEBUG. */
PAPI_debug_option_t api_debug(void);
int api_set_debug(PAPI_debug_option_t debug);
