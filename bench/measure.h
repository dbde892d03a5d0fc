/* Timing for the benchmarks. Each prints "NAME NANOSECONDS" lines, the median of several batches.
 * Under the emulated PMU a nanosecond is one instruction, the kernel's included. */
#pragma once

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Many short batches, so that few of them meet a preemption. */
enum { BATCHES = 31 };

#define MUST(call) must(call, #call)

static inline void must(long status, const char *call)
{
    if (__builtin_expect(status != 0, 0)) {
        fprintf(stderr, "%s gave %ld\n", call, status);
        exit(1);
    }
}

static inline double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static inline int ascending(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static inline double median(double *values)
{
    qsort(values, BATCHES, sizeof *values, ascending);
    return values[BATCHES / 2];
}

/* Not inlined, so that every step pays for the same loop and call. */
__attribute__((noinline, unused)) static void measure(const char *name, void (*volatile step)(void),
                                                      int calls)
{
    double batches[BATCHES];
    step();
    for (int batch = 0; batch < BATCHES; batch++) {
        const double start = now();
        for (int i = 0; i < calls; i++)
            step();
        batches[batch] = (now() - start) / calls;
    }
    printf("%s %.0f\n", name, median(batches));
}

/* With long pauses, as in a program that measures long kernels. A first call warms the caches again. */
__attribute__((unused)) static void measure_rare(const char *name, void (*volatile step)(void))
{
    double calls[BATCHES];
    for (int i = 0; i < BATCHES; i++) {
        step();
        const double start = now();
        step();
        calls[i] = now() - start;
        while (now() < start + 1000000)
            continue;
    }
    printf("%s %.0f\n", name, median(calls));
}

static inline void spawn_and_wait(const char *program, char *const *argv)
{
    pid_t pid;
    int ended;
    MUST(posix_spawnp(&pid, program, NULL, NULL, argv, environ));
    MUST(waitpid(pid, &ended, 0) == pid ? ended : -1);
}
