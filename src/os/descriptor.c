/* The mark is the file's F_SETSIG signal, which is never sent unless O_ASYNC is set. Nothing else
 * is as cheap to ask for, and fstat() would not do: all perf events share one inode. */
#include "os/descriptor.h"

#include "os/arch/arch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NUMBERS_MAX = 1 << 20 }; /* the kernel's own default, fs.nr_open */

static _Atomic uint32_t kept_numbers[NUMBERS_MAX / 32];
static _Atomic uint64_t routed_signals;

static int file_control(int fd, int command, long argument)
{
    return (int)arch_syscall(SYS_fcntl, fd, command, argument);
}

static void file_close(int fd)
{
    arch_syscall(SYS_close, fd, 0, 0);
}

/* Signals that no program asks for on input. Neighbours differ, so that a copy of one kept
 * descriptor is not taken for the next. */
static int mark_of(int fd)
{
    static const unsigned char marks[] = {SIGILL, SIGBUS, SIGFPE, SIGSEGV, SIGSYS, SIGTTIN, SIGTTOU};
    return marks[(unsigned)fd % sizeof marks];
}

static uint64_t signal_bit(int signal)
{
    return UINT64_C(1) << (signal - 1) % 64;
}

/* A program that has closed a standard stream may still print to its number, or expect to get it back. */
static bool number_is_reserved(int fd)
{
    return fd <= STDERR_FILENO || (fd < NUMBERS_MAX && kept_numbers[fd / 32] >> fd % 32 & 1);
}

static int descriptor_move_up(int fd)
{
    int lowest = fd + 1;
    while (number_is_reserved(lowest))
        lowest++;
    const int moved = file_control(fd, F_DUPFD_CLOEXEC, lowest);
    file_close(fd);
    return moved == -EINVAL ? -EMFILE : moved;
}

int descriptor_keep(int fd)
{
    while (fd >= 0 && number_is_reserved(fd))
        fd = descriptor_move_up(fd);
    if (fd < 0)
        return fd;
    const int error = fd < NUMBERS_MAX ? file_control(fd, F_SETSIG, mark_of(fd)) : -EMFILE;
    if (error) {
        file_close(fd);
        return error;
    }
    kept_numbers[fd / 32] |= UINT32_C(1) << fd % 32;
    return fd;
}

bool descriptor_is_intact(int fd)
{
    const int signal = file_control(fd, F_GETSIG, 0);
    if (signal == mark_of(fd))
        return true;
    /* The program may route a file of its own to the same signal, so ours also have O_APPEND. */
    if (signal <= 0 || !(routed_signals & signal_bit(signal)))
        return false;
    const int flags = file_control(fd, F_GETFL, 0);
    return flags >= 0 && (flags & ~O_ASYNC) == (O_RDWR | O_APPEND);
}

void descriptor_release(int fd)
{
    const bool intact = descriptor_is_intact(fd);
    kept_numbers[fd / 32] &= ~(UINT32_C(1) << fd % 32);
    if (intact)
        file_close(fd);
}

int descriptor_route_signal(int fd, pid_t tid, int signal)
{
    if (!descriptor_is_intact(fd))
        return -EBADF;
    if (signal == 0)
        return file_control(fd, F_SETFL, O_APPEND);
    /* In this order the file has one mark or the other throughout, and the first is never sent. */
    routed_signals |= signal_bit(signal);
    const struct f_owner_ex owner = {.type = F_OWNER_TID, .pid = tid};
    int error = file_control(fd, F_SETOWN_EX, (long)&owner);
    if (!error && file_control(fd, F_GETSIG, 0) == mark_of(fd))
        error = file_control(fd, F_SETFL, O_APPEND);
    if (!error)
        error = file_control(fd, F_SETSIG, signal);
    return error ? error : file_control(fd, F_SETFL, O_APPEND | O_ASYNC);
}
