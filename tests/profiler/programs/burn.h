/* Work of a known length for the programs that the tests profile. */
#pragma once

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

/* Uses this much of the thread's own time, however loaded the machine is. Reading the CPU clock lets the
 * scheduler preempt a thread between ticks, where a CPU-time timer never sees it, so the wall clock paces. */
__attribute__((always_inline)) static inline void burn(int milliseconds)
{
    const long long end = thread_ns() + milliseconds * 1000000LL;
    for (long long left = milliseconds * 1000000LL; left > 0; left = end - thread_ns())
        for (const long long until = clock_ns(CLOCK_MONOTONIC) + left; clock_ns(CLOCK_MONOTONIC) < until;)
            for (int i = 0; i < 100000; i++)
                __asm__ volatile("");
}

#define BURNER(name)                                                                                         \
    KEPT static void name(int milliseconds)                                                                  \
    {                                                                                                        \
        burn(milliseconds);                                                                                  \
    }
