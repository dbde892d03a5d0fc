/* Everything that the library asks of the kernel and the CPU about counters.
 *
 * This is the seam for tests, which link a simulated kernel in place of
 * kernel.c. Failures come back as negative errno values. */
#pragma once

#include "os/ticker.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* The descriptor is closed on exec. Once the program has closed it, every call on it gives EBADF and
 * leaves alone whatever file has its number by then; see os/descriptor.h. */
int kernel_perf_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int leader);
/* The same for what a control group runs on `cpu`. `cgroup` is a descriptor of its folder. */
int kernel_perf_open_cgroup(const struct perf_event_attr *attr, int cgroup, int cpu, int leader);
int kernel_perf_ioctl(int fd, unsigned long request, unsigned long argument);
ssize_t kernel_perf_read(int fd, void *buffer, size_t size);
/* For a descriptor on which kernel_perf_ioctl has just succeeded, with none of the program's code run since.
 */
ssize_t kernel_perf_read_after_ioctl(int fd, void *buffer, size_t size);
void kernel_perf_close(int fd);
/* Whether this process may open no event at all, or with `kernel_mode` none that counts the kernel.
 * It opens nothing, and leaves errno alone. */
bool kernel_perf_is_refused(bool kernel_mode);

/* Maps the control page and `data_pages` of ring after it. A forked child has neither. */
int kernel_perf_map(int fd, size_t data_pages, struct perf_event_mmap_page **page);
/* The same with one page of ring, which the kernel overwrites instead of waiting for a reader. */
int kernel_perf_map_overwriting(int fd, struct perf_event_mmap_page **page);
void kernel_perf_unmap(struct perf_event_mmap_page *page, size_t data_pages);
/* Puts zeros in the place of a control page, which would otherwise keep its event alive. Uses no libc. */
void kernel_perf_blank(struct perf_event_mmap_page *page);

/* Sends `signal` to thread `tid` at each overflow, with si_fd set. 0 sends none. */
int kernel_perf_signal(int fd, pid_t tid, int signal);

/* CLOCK_MONOTONIC_RAW, which keeps step with the kernel's clock events. */
int64_t kernel_raw_ns(void);

/* Runs a loop in user mode. Each round takes at least an instruction and most of a cycle. */
void kernel_spin(unsigned rounds);

/* ticker_start, which the simulated kernel runs on its own time. */
bool kernel_ticker_start(tick_function *tick);

/* open(2) with O_CLOEXEC, for anything under /proc, /sys and /dev. */
int kernel_open(const char *path, int flags);

/* EAX to EDX of an x86 CPUID leaf. False on other CPUs, or past the last leaf. */
bool kernel_cpuid(uint32_t leaf, uint32_t subleaf, uint32_t registers[4]);
