/* Result codes in words, and what PAPI_set_debug does with them. */
#include "api/api.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <tally.h>

static const char phrases[PAPI_NUM_ERRORS][56] = {
    [-PAPI_OK] = "No error",
    [-PAPI_EINVAL] = "Invalid argument",
    [-PAPI_ENOMEM] = "Out of memory",
    [-PAPI_ESYS] = "A system call failed",
    [-PAPI_ECMP] = "The component cannot do this",
    [-PAPI_ECLOST] = "The counters were taken away",
    [-PAPI_EBUG] = "A fault in the library",
    [-PAPI_ENOEVNT] = "No such event on this machine",
    [-PAPI_ECNFLCT] = "No free counter for the event",
    [-PAPI_ENOTRUN] = "The event set is not running",
    [-PAPI_EISRUN] = "The event set is running",
    [-PAPI_ENOEVST] = "No such event set",
    [-PAPI_ENOTPRESET] = "Not a preset event",
    [-PAPI_ENOCNTR] = "This machine has no performance counters",
    [-PAPI_EMISC] = "Unclassified error",
    [-PAPI_EPERM] = "Permission denied",
    [-PAPI_ENOINIT] = "The library is not initialized",
    [-PAPI_ENOCMP] = "No such component",
    [-PAPI_ENOSUPP] = "Not supported",
    [-PAPI_ENOIMPL] = "Not implemented",
    [-PAPI_EBUF] = "The result does not fit its buffer",
    [-PAPI_EINVAL_DOM] = "The domain does not suit the request",
    [-PAPI_EATTR] = "A modifier or unit mask is wrong or missing",
    [-PAPI_ECOUNT] = "Too many events or sets",
    [-PAPI_ECOMBO] = "These features cannot be combined",
    [-PAPI_ECMP_DISABLED] = "The event's component is disabled",
    [-PAPI_EDELAY_INIT] = "The component starts on first use",
    [-PAPI_EMULPASS] = "The event needs several runs",
    [-PAPI_PARTIAL] = "Only part of the component works",
};

static atomic_int debug_level;

/* PAPI_VERB_ESTOP does not exit: PAPI's packaged builds never do, and programs rely on that. */
static int report_by_default(int code)
{
    if (code >= 0 || debug_level == PAPI_QUIET)
        return code;
    fprintf(stderr, "PAPI error %d: %s\n", code, failure_text());
    return code;
}

static _Atomic PAPI_debug_handler_t debug_handler = report_by_default;

int api_report(int code)
{
    const PAPI_debug_handler_t handler = debug_handler;
    if (debug_level == PAPI_QUIET || !handler)
        return code;
    const int saved = errno;
    handler(code);
    errno = saved;
    return code;
}

PAPI_debug_option_t api_debug(void)
{
    return (PAPI_debug_option_t){debug_level, debug_handler};
}

int api_set_debug(PAPI_debug_option_t debug)
{
    if (debug.level != PAPI_QUIET && debug.level != PAPI_VERB_ECONT && debug.level != PAPI_VERB_ESTOP)
        return fail(PAPI_EINVAL, "the debug level must be PAPI_QUIET, PAPI_VERB_ECONT or PAPI_VERB_ESTOP");
    debug_level = debug.level;
    debug_handler = debug.handler;
    return PAPI_OK;
}

int PAPI_set_debug(int level)
{
    return api_result(api_set_debug((PAPI_debug_option_t){level, debug_handler}));
}

char *PAPI_strerror(int code)
{
    return code <= 0 && code > -PAPI_NUM_ERRORS ? (char *)phrases[-code] : NULL;
}

void(PAPI_perror)(const char *prefix)
{
    const int saved = errno;
    const bool prefixed = prefix && *prefix;
    fprintf(stderr, "%s%s%s\n", prefixed ? prefix : "", prefixed ? ": " : "", failure_text());
    errno = saved;
}

const char *tally_last_error(void)
{
    return failure_text();
}

int tally_last_failure(struct tally_failure *failure)
{
    struct tally_failure whole;
    failure_describe(&whole);
    return failure && api_fill_sized(failure, &whole, sizeof whole) ? PAPI_OK : PAPI_EINVAL;
}

bool api_fill_sized(void *given, const void *whole, size_t size)
{
    const size_t room = *(const size_t *)given;
    if (room <= sizeof room)
        return false;
    memcpy((char *)given + sizeof room, (const char *)whole + sizeof room,
           (room < size ? room : size) - sizeof room);
    return true;
}
