#include "os/kernel.h"

#include "os/arch/arch.h"
#include "os/clock.h"
#include "os/descriptor.h"
#include "os/linked_calls.h"
#include "os/own_io.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Any other kind of file refuses perf's requests. So only a program with events of its own needs the check.
 */
static bool requests_need_check(void)
{
    return linked_calls_by_name() & (LINKS_PERF_EVENTS | LINKS_UNKNOWN);
}

static int event_open(const struct perf_event_attr *attr, int target, int cpu, int leader,
                      unsigned long flags)
{
    if (leader >= 0 && requests_need_check() && !descriptor_is_intact(leader))
        return -EBADF;
    /* The kernel writes its own size back when it finds ours too large. */
    struct perf_event_attr copy = *attr;
    const long arguments[6] = {(long)&copy, target, cpu, leader, (long)(flags | PERF_FLAG_FD_CLOEXEC)};
    return descriptor_keep((int)arch_syscall6(SYS_perf_event_open, arguments));
}

int kernel_perf_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int leader)
{
    return event_open(attr, pid, cpu, leader, 0);
}

int kernel_perf_open_cgroup(const struct perf_event_attr *attr, int cgroup, int cpu, int leader)
{
    return event_open(attr, cgroup, cpu, leader, PERF_FLAG_PID_CGROUP);
}

/* An event on no thread and no CPU is invalid, which the kernel finds only after its checks of permission.
 * gVisor, which has no perf_event, says ENODEV. */
bool kernel_perf_is_refused(bool kernel_mode)
{
    struct perf_event_attr attr = {
        .size = sizeof attr, .type = PERF_TYPE_SOFTWARE, .exclude_kernel = !kernel_mode, .exclude_hv = 1};
    const int saved = errno;
    const int error = syscall(SYS_perf_event_open, &attr, -1, -1, -1, 0L) < 0 ? errno : 0;
    errno = saved;
    return error == EPERM || error == EACCES || error == ENOSYS || error == ENODEV;
}

/* The next four bypass libc: they leave errno alone for signal handlers, are not
 * cancellation points, and do not pass through a tool's own I/O wrappers. */

/* Also runs on the ticker's thread, which has no thread-local variables. */
int kernel_perf_ioctl(int fd, unsigned long request, unsigned long argument)
{
    if (requests_need_check() && !descriptor_is_intact(fd))
        return -EBADF;
    const int result = (int)arch_syscall(SYS_ioctl, fd, (long)request, (long)argument);
    return result >= 0 || descriptor_is_intact(fd) ? result : -EBADF;
}

static ssize_t event_read(int fd, void *buffer, size_t size)
{
    const ssize_t got = arch_syscall(SYS_read, fd, (long)buffer, (long)size);
    own_io_note(got);
    return got;
}

ssize_t kernel_perf_read(int fd, void *buffer, size_t size)
{
    return descriptor_is_intact(fd) ? event_read(fd, buffer, size) : -EBADF;
}

ssize_t kernel_perf_read_after_ioctl(int fd, void *buffer, size_t size)
{
    return (requests_need_check() ? event_read : kernel_perf_read)(fd, buffer, size);
}

void kernel_perf_close(int fd)
{
    descriptor_release(fd);
}

static size_t mapping_size(size_t data_pages)
{
    return (1 + data_pages) * (size_t)getpagesize();
}

/* It is filled in at once, or the first look at it would be a page fault that some set counts. */
static int event_map(int fd, size_t data_pages, int protection, struct perf_event_mmap_page **page)
{
    if (!descriptor_is_intact(fd))
        return -EBADF;
    void *const address = mmap(NULL, mapping_size(data_pages), protection, MAP_SHARED | MAP_POPULATE, fd, 0);
    if (address == MAP_FAILED)
        return -errno;
    *page = address;
    return 0;
}

int kernel_perf_map(int fd, size_t data_pages, struct perf_event_mmap_page **page)
{
    return event_map(fd, data_pages, data_pages ? PROT_READ | PROT_WRITE : PROT_READ, page);
}

int kernel_perf_map_overwriting(int fd, struct perf_event_mmap_page **page)
{
    return event_map(fd, 1, PROT_READ, page);
}

void kernel_perf_unmap(struct perf_event_mmap_page *page, size_t data_pages)
{
    munmap(page, mapping_size(data_pages));
}

void kernel_perf_blank(struct perf_event_mmap_page *page)
{
    arch_syscall6(SYS_mmap, (const long[6]){(long)page, sizeof *page, PROT_READ,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0});
}

int kernel_perf_signal(int fd, pid_t tid, int signal)
{
    return descriptor_route_signal(fd, tid, signal);
}

int64_t kernel_raw_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC_RAW);
}

void kernel_spin(unsigned rounds)
{
    for (volatile unsigned round = 0; round < rounds; round++)
        continue;
}

bool kernel_ticker_start(tick_function *tick)
{
    return ticker_start(tick);
}

int kernel_open(const char *path, int flags)
{
    const int fd = open(path, flags | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

bool kernel_cpuid(uint32_t leaf, uint32_t subleaf, uint32_t registers[4])
{
    return arch_cpuid(leaf, subleaf, registers);
}
