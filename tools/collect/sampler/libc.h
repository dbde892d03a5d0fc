/* The C library's own versions of the functions that the sampler stands in front of.
 *
 * The program's calls reach ours, which are marked INTERPOSED. Calls from the sampler and its
 * copy of the library are diverted by the linker's --wrap to those marked WRAPPER. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <threads.h>
#include <unistd.h>

#define INTERPOSED __attribute__((visibility("default")))
#define WRAPPER(name, type, parameters)                                                                      \
    type __wrap_##name parameters;                                                                           \
    type __wrap_##name parameters

/* The default model can call malloc on access. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* clang-format off */
#define LIBC_FUNCTIONS(X)                                                                                    \
    X(sigaction) X(signal) X(sysv_signal) X(sigprocmask) X(pthread_sigmask)                                  \
    X(sigwait) X(sigtimedwait) X(signalfd)                                                                   \
    X(close) X(dup2) X(dup3) X(dlclose) X(pthread_create) X(thrd_create)                                     \
    X(execve) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen)
/* clang-format on */

struct libc {
#define X(name) __typeof__(name) *(name);
    LIBC_FUNCTIONS(X)
#undef X
};

/* The first call looks them up, and may come before the sampler's constructor. */
const struct libc *libc(void);
