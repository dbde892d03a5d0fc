#include "components/meter/sysfile.h"

#include "os/descriptor.h"
#include "os/failure.h"
#include "os/kernel.h"
#include "os/own_io.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

/* System calls are made by number: libc's wrappers are cancellation points, and tools
 * that trace a program's I/O replace them. */

static bool error_means_gone(int error)
{
    return error == ENOENT || error == ENODEV || error == ENXIO || error == ESRCH;
}

static int fail_refused(const char *path, bool writing)
{
    return fail(PAPI_EPERM, "this user may not %s %s" REMEDY "run as root, or ask for `sudo chmod a+%c %s`",
                writing ? "write" : "read", path, writing ? 'w' : 'r', path);
}

int sysfile_open(const char *path, int flags)
{
    const int saved = errno;
    const int fd = descriptor_keep(kernel_open(path, flags));
    errno = saved;
    if (fd >= 0)
        return fd;
    if (error_means_gone(-fd))
        return fail(PAPI_ENOEVNT, "%s has gone", path);
    if (fd == -EACCES || fd == -EPERM)
        return fail_refused(path, (flags & O_ACCMODE) != O_RDONLY);
    return fail_system(-fd, "cannot open %s", path);
}

void sysfile_close(int fd)
{
    descriptor_release(fd);
}

ssize_t sysfile_read(int fd, const char *path, char *text, size_t size, off_t offset)
{
    if (!descriptor_is_intact(fd))
        return fail_system(EBADF, "cannot read %s, whose descriptor the program closed", path);
    const int saved = errno;
    ssize_t length;
    do {
        length = syscall(SYS_pread64, fd, text, size, offset);
        own_io_note(length);
    } while (length < 0 && errno == EINTR);
    const int error = errno;
    errno = saved;
    if (length >= 0)
        return length;
    if (error_means_gone(error))
        return fail(PAPI_ECLOST, "%s has gone", path);
    return fail_system(error, "cannot read %s", path);
}

bool sysfile_is_sysfs(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 && system.f_type == SYSFS_MAGIC;
}

int sysfile_check_present(int fd, const char *path)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_nlink ? PAPI_OK : fail(PAPI_ECLOST, "%s has gone", path);
}

static bool is_blank(char character)
{
    return character == ' ' || character == '\t' || character == '\n';
}

bool sysfile_take_number(const char **cursor, const char *end, uint64_t *number)
{
    const char *at = *cursor;
    while (at < end && is_blank(*at))
        at++;
    const char *const first = at;
    uint64_t value = 0;
    for (; at < end && *at >= '0' && *at <= '9'; at++)
        if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, *at - '0', &value))
            return false;
    if (at == first || (at < end && !is_blank(*at)))
        return false;
    *cursor = at;
    *number = value;
    return true;
}

int sysfile_read_number(int fd, const char *path, bool may_be_negative, uint64_t *number)
{
    char text[32] = "";
    const ssize_t length = sysfile_read(fd, path, text, sizeof text, 0);
    if (length < 0)
        return (int)length;
    if (length == 0)
        return fail(PAPI_ECLOST, "%s is empty", path);

    const bool negative = may_be_negative && text[0] == '-';
    const char *cursor = text + negative;
    const char *const end = text + length - (text[length - 1] == '\n');
    if ((size_t)length == sizeof text || !sysfile_take_number(&cursor, end, number) || cursor != end)
        return fail(PAPI_ECLOST, "%s does not hold a number", path);
    if (negative)
        *number = -*number;
    return PAPI_OK;
}

int sysfile_write_number(const char *path, uint64_t number)
{
    const int fd = sysfile_open(path, O_WRONLY | O_TRUNC);
    if (fd < 0)
        return fd;
    char text[32];
    const int length = snprintf(text, sizeof text, "%llu\n", (unsigned long long)number);
    const long written = syscall(SYS_write, fd, text, length);
    sysfile_close(fd);
    if (written == length)
        return PAPI_OK;
    return fail_system(written < 0 ? errno : EIO,
                       "%s did not take %llu, which may be out of range or locked by the firmware", path,
                       (unsigned long long)number);
}
