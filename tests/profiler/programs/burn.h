/* Work of a known length for the programs that the tests profile. */
#pragma once

#include "recorder.h"

#include <sys/mman.h>
#include <time.h>

#ifdef __clang__
#define KEPT __attribute__((noinline, used))
#else
#define KEPT __attribute__((noipa))
#endif

/* After a call, keeps it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static inline long long clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static inline long long thread_ns(void)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* The thread's time in user mode, and in either mode, as the kernel's ticks have found it. */
enum { CLOCK_USER_TICKS = -3, CLOCK_ALL_TICKS = -4 };

/* A timer samples only at the kernel's ticks, which a thread on a busy machine may miss for long. So where
 * the test has made the file `overtime`, work goes on until a tick, and adds its extra nanoseconds there. */
__attribute__((noinline, unused)) static long long *overtime_map(void)
{
    const int fd = open("overtime", O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    void *const overtime = mmap(NULL, sizeof(long long), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return overtime == MAP_FAILED ? NULL : (long long *)overtime;
}

/* Repeats `step` for this much of the thread's own time, however loaded the machine is. Reading the CPU clock
 * lets the scheduler preempt a thread between ticks, so the wall clock paces. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define REPEAT_FOR(milliseconds, tick_clock, step)                                                           \
    do {                                                                                                     \
        enum { STRETCH = 5000000 };                                                                          \
        long long now = thread_ns(), pause = now + STRETCH;                                                  \
        const long long end = now + (milliseconds)*1000000LL;                                                \
        long long *const overtime = end > pause ? overtime_map() : NULL;                                     \
        for (; now < end; now = thread_ns()) {                                                               \
            const long long until = clock_ns(CLOCK_MONOTONIC) + (end - now < STRETCH ? end - now : STRETCH); \
            while (clock_ns(CLOCK_MONOTONIC) < until)                                                        \
                step;                                                                                        \
            if (now >= pause) {                                                                              \
                recorder_await(0);                                                                           \
                pause = now + STRETCH / 2;                                                                   \
            }                                                                                                \
        }                                                                                                    \
        if (overtime) {                                                                                      \
            for (const long long ticks = clock_ns(tick_clock); clock_ns(tick_clock) == ticks;)               \
                step;                                                                                        \
            __atomic_add_fetch(overtime, thread_ns() - end, __ATOMIC_RELAXED);                               \
            munmap(overtime, sizeof *overtime);                                                              \
            recorder_await(1);                                                                               \
        }                                                                                                    \
    } while (0)
/* NOLINTEND(bugprone-macro-parentheses) */

__attribute__((always_inline)) static inline void burn(int milliseconds)
{
    REPEAT_FOR(milliseconds, CLOCK_USER_TICKS, for (int i = 0; i < 100000; i++) __asm__ volatile(""));
}

#define BURNER(name)                                                                                         \
    KEPT static void name(int milliseconds)                                                                  \
    {                                                                                                        \
        burn(milliseconds);                                                                                  \
    }
