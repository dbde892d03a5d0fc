#include "collect/sampler/stand_ins.h"

#include "collect/sampler/hidden.h"
#include "collect/sampler/sampler.h"
#include "collect/sampler/system_call.h"
#include "collect/sampler/timers.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* So that a profile has one frame for the call, as it would without us. */
#define INLINED __attribute__((always_inline)) static inline

/* `call` is the number and six arguments. `next`, if there is one, gets those from `call[first]` on. */
INLINED long call_make(const long call[8], hidden_function *next, int first)
{
    const bool is_paused = timers_before_call(call[0], call[1]);
    const long *const given = call + first;
    const long result = next ? next(given[0], given[1], given[2], given[3], given[4], given[5], given[6])
                             : CALL(call[0], call[1], call[2], call[3], call[4], call[5], call[6]);
    if (is_paused)
        timers_after_call();
    if (next || (unsigned long)result < -4095UL)
        return result;
    errno = (int)-result;
    return -1;
}

INTERPOSED int sigaltstack(const stack_t *ss, stack_t *oss)
{
    return (int)call_make((const long[8]){SYS_sigaltstack, (long)ss, (long)oss}, hidden.sigaltstack, 1);
}

INTERPOSED int mlockall(int flags)
{
    return (int)call_make((const long[8]){SYS_mlockall, flags}, hidden.mlockall, 1);
}

/* Fills `call` from `call[from]` on with `count` of the arguments after `last`. */
#define ARGUMENTS_TAKE(call, from, count, last)                                                              \
    do {                                                                                                     \
        va_list list;                                                                                        \
        va_start(list, last);                                                                                \
        for (int i = 0; i < (count); i++)                                                                    \
            (call)[(from) + i] = va_arg(list, long);                                                         \
        va_end(list);                                                                                        \
    } while (0)

INTERPOSED int prctl(int option, ...)
{
    long call[8] = {SYS_prctl, option};
    ARGUMENTS_TAKE(call, 2, 4, option);
    return (int)call_make(call, hidden.prctl, 1);
}

INTERPOSED long syscall(long sysno, ...)
{
    long call[8] = {sysno};
    ARGUMENTS_TAKE(call, 1, 6, sysno);
    return call_make(call, hidden.syscall, 0);
}

/* A hidden function may be what asked for these two, so they must not call it. */

static int libc_prctl(int option, ...)
{
    long call[8] = {SYS_prctl, option};
    ARGUMENTS_TAKE(call, 2, 4, option);
    return (int)call_make(call, NULL, 1);
}

static long libc_syscall(long sysno, ...)
{
    long call[8] = {sysno};
    ARGUMENTS_TAKE(call, 1, 6, sysno);
    return call_make(call, NULL, 0);
}

void *stand_in_named(const char *name)
{
    return strcmp(name, "prctl") == 0     ? (void *)libc_prctl
           : strcmp(name, "syscall") == 0 ? (void *)libc_syscall
                                          : NULL;
}
