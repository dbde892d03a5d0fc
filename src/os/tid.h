/* What newer versions of glibc tell of threads. */
#pragma once

#include "os/arch/arch.h"

#include <sys/syscall.h>
#include <sys/types.h>

/* The kernel's id for the calling thread. glibc has gettid() only from 2.30. */
static inline pid_t current_tid(void)
{
    return (pid_t)arch_syscall(SYS_gettid, 0, 0, 0);
}

/* Points to a flag that is set until the program makes a thread. Before glibc 2.32 it is never set. */
static inline const char *single_threaded_flag(void)
{
    extern char __libc_single_threaded __attribute__((weak));
    return &__libc_single_threaded ? &__libc_single_threaded : "";
}
