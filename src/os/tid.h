/* The kernel's id for the calling thread. glibc has gettid() only from 2.30. */
#pragma once

#include "os/arch/arch.h"

#include <sys/syscall.h>
#include <sys/types.h>

static inline pid_t current_tid(void)
{
    return (pid_t)arch_syscall(SYS_gettid, 0, 0, 0);
}
