/* Reads a small file of the real kernel's with no help from libc, for signal handlers and the ticker. */
#pragma once

#include "os/arch/arch.h"
#include "os/own_io.h"

#include <fcntl.h>
#include <sys/syscall.h>

/* Takes what one read gives, and ends it with a null. Returns its length, or a negative errno value. */
static inline ssize_t plain_read(char *text, size_t size, const char *path)
{
    const long fd = arch_syscall(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fd;
    const ssize_t length = arch_syscall(SYS_read, fd, (long)text, (long)size - 1);
    own_io_note(length);
    arch_syscall(SYS_close, fd, 0, 0);
    text[length > 0 ? length : 0] = '\0';
    return length;
}
