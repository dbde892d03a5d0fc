#include "descriptors.h"

#include "arch.h"
#include "libc.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

enum { DESCRIPTORS_MAX = 1 << 20, LOWEST_WANTED = 512 };

static _Atomic uint64_t ours[DESCRIPTORS_MAX / 64];
static atomic_int highest = -1;

static bool descriptor_is_ours(int fd)
{
    return fd >= 0 && fd <= highest && ours[fd / 64] >> fd % 64 & 1;
}

static long kernel_call(long number, long a, long b, long c, long d, long e, long f)
{
    enum { ERROR_MAX = 4095 };
    const long result = arch_system_call(number, a, b, c, d, e, f);
    if (result >= 0 || result < -ERROR_MAX)
        return result;
    errno = (int)-result;
    return -1;
}

static int kernel_call_close(int fd)
{
    return (int)kernel_call(SYS_close, fd, 0, 0, 0, 0, 0);
}

/* The low numbers are the program's, however many threads it has. When the high ones run out, we
 * make more. */
static int descriptor_copy_high(int fd)
{
    for (struct rlimit limit; getrlimit(RLIMIT_NOFILE, &limit) == 0;) {
        const int lowest = limit.rlim_cur < 2 * LOWEST_WANTED ? (int)limit.rlim_cur / 2 : LOWEST_WANTED;
        const int copy = fcntl(fd, F_DUPFD_CLOEXEC, lowest);
        if (copy >= 0 || errno != EMFILE || limit.rlim_cur >= limit.rlim_max)
            return copy;
        const rlim_t wanted = 2 * (limit.rlim_cur + LOWEST_WANTED);
        limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
        if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
            break;
    }
    return -1;
}

int descriptor_adopt(int given)
{
    if (given < 0)
        return given;
    const int fd = descriptor_copy_high(given);
    kernel_call_close(given);
    if (fd < 0) {
        errno = EMFILE;
        return -EMFILE;
    }
    if (fd < DESCRIPTORS_MAX) {
        ours[fd / 64] |= (uint64_t)1 << fd % 64;
        for (int known = highest; known < fd && !atomic_compare_exchange_weak(&highest, &known, fd);)
            continue;
    }
    return fd;
}

static void descriptor_forget(int fd)
{
    if (descriptor_is_ours(fd))
        ours[fd / 64] &= ~((uint64_t)1 << fd % 64);
}

static int descriptor_close(int fd)
{
    descriptor_forget(fd);
    return kernel_call_close(fd);
}

WRAPPER(close, int, (int fd))
{
    return descriptor_close(fd);
}

WRAPPER(syscall, long, (long number, long a, long b, long c, long d, long e, long f))
{
    return number == SYS_close ? descriptor_close((int)a) : kernel_call(number, a, b, c, d, e, f);
}

/* The library has no public way to name its descriptors, so they are caught as it keeps them. */
int __real_descriptor_keep(int fd);
void __real_descriptor_release(int fd);

WRAPPER(descriptor_keep, int, (int fd))
{
    return __real_descriptor_keep(descriptor_adopt(fd));
}

WRAPPER(descriptor_release, void, (int fd))
{
    descriptor_forget(fd);
    __real_descriptor_release(fd);
}

static int refuse(void)
{
    errno = EBADF;
    return -1;
}

INTERPOSED int close(int fd)
{
    return descriptor_is_ours(fd) ? refuse() : libc()->close(fd);
}

INTERPOSED int dup2(int fd, int fd2)
{
    return descriptor_is_ours(fd2) ? refuse() : libc()->dup2(fd, fd2);
}

INTERPOSED int dup3(int fd, int fd2, int flags)
{
    return descriptor_is_ours(fd2) ? refuse() : libc()->dup3(fd, fd2, flags);
}

static int range_close(unsigned first, unsigned last, int flags)
{
    for (unsigned next = first; next <= last && (long)next <= highest; next++) {
        if (!descriptor_is_ours((int)next))
            continue;
        if (first < next && kernel_call(SYS_close_range, first, next - 1, flags, 0, 0, 0) != 0)
            return -1;
        if (next == last)
            return 0;
        first = next + 1;
    }
    return (int)kernel_call(SYS_close_range, first, last, flags, 0, 0, 0);
}

/* Programs close ranges this way so as to run on older C libraries. It is not passed on to the next
 * definition, because allocators call it, and looking that up may allocate. */
INTERPOSED long syscall(long sysno, ...)
{
    long words[6];
    va_list rest;
    va_start(rest, sysno);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = va_arg(rest, long);
    va_end(rest);
    if (sysno == SYS_close_range)
        return range_close((unsigned)words[0], (unsigned)words[1], (int)words[2]);
    if ((sysno == SYS_close && descriptor_is_ours((int)words[0])) ||
        (sysno == SYS_dup3 && descriptor_is_ours((int)words[1])))
        return refuse();
    return kernel_call(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
}

#if __GLIBC_PREREQ(2, 34)

INTERPOSED int close_range(unsigned fd, unsigned max_fd, int flags)
{
    return range_close(fd, max_fd, flags);
}

INTERPOSED void closefrom(int lowfd)
{
    if (close_range(lowfd < 0 ? 0 : lowfd, UINT_MAX, 0) == 0)
        return;
    /* Kernels before 5.9 lack the call. */
    for (long fd = lowfd, end = sysconf(_SC_OPEN_MAX); fd < end; fd++)
        if (!descriptor_is_ours((int)fd))
            kernel_call_close((int)fd);
}

#endif
