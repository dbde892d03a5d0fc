/* Holds the cuda and nvml components to known answers on GPU 0, and times a read. tests/gpu/run builds it,
 * with nothing but libpapi. It exits with 77 if there is no GPU. */
#include "work.h"

#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tally.h>
#include <unistd.h>

#define FFMA "cuda:::sm__sass_thread_inst_executed_op_ffma_pred_on:stat=sum"
#define CTAS "cuda:::sm__ctas_launched.sum"

enum { SKIPPED = 77, LAUNCHES = 200, TIMED_READS = 50, EVENTS_MAX = 4 };

static struct gpu gpu;
static int passed, failed;

static bool report(const char *what, bool holds, const char *detail)
{
    printf("%-6s %s%s%s\n", holds ? "ok" : "FAILED", what, *detail ? ": " : "", detail);
    ++*(holds ? &passed : &failed);
    return holds;
}

static void expect_between(const char *what, double value, double least, double most)
{
    char detail[128];
    if (least == most)
        snprintf(detail, sizeof detail, value == least ? "%.0f" : "%.0f, and not %.0f", value, least);
    else
        snprintf(detail, sizeof detail, "%.6g, of %.6g to %.6g", value, least, most);
    report(what, value >= least && value <= most, detail);
}

static void expect_count(const char *what, long long value, long long expected)
{
    expect_between(what, (double)value, (double)expected, (double)expected);
}

static void expect_refusal(const char *what, int result, int expected)
{
    report(what, result == expected, result < 0 ? tally_last_error() : "it was not refused");
}

/* A failure is reported, and the checks that follow it then fail too. */
#define must(call) ((call) == PAPI_OK || report(#call, false, tally_last_error()))

static int set_of(const char *const *names)
{
    int set = PAPI_NULL;
    must(PAPI_create_eventset(&set));
    for (; *names; names++)
        must(PAPI_add_named_event(set, *names));
    return set;
}

#define SET_OF(...) set_of((const char *[]){__VA_ARGS__, NULL})

static void fmas_check(void)
{
    long long values[EVENTS_MAX] = {0}, sums[EVENTS_MAX] = {0};
    const int set = SET_OF(FFMA, "PAPI_CUDA_FP64_FMA", "PAPI_CUDA_FP_FMA");
    gpu_fma32(&gpu, 9);
    must(PAPI_start(set));
    must(PAPI_read(set, values));
    expect_count("a read with no kernel since the start", values[0], 0);
    for (int round = 1; round <= 3; round++) {
        gpu_fma32(&gpu, 100);
        gpu_fma32(&gpu, 1);
        gpu_fma64(&gpu, 7);
        must(PAPI_read(set, values));
        expect_count("FP32 FMAs so far", values[0], 101LL * FMAS_PER_BLOCK * round);
        expect_count("FP64 FMAs so far", values[1], 7LL * FMAS_PER_BLOCK * round);
    }
    expect_count("FMAs of every precision", values[2], 324LL * FMAS_PER_BLOCK);
    gpu_fma32(&gpu, 5);
    must(PAPI_reset(set));
    for (int round = 0; round < 2; round++) {
        gpu_fma32(&gpu, 2);
        must(PAPI_accum(set, sums));
    }
    expect_count("two accums after a reset", sums[0], 4LL * FMAS_PER_BLOCK);
    gpu_fma32(&gpu, 3);
    must(PAPI_stop(set, values));
    expect_count("the stop", values[0], 3LL * FMAS_PER_BLOCK);
    must(PAPI_start(set));
    gpu_fma32(&gpu, 1);
    must(PAPI_stop(set, values));
    expect_count("a second run", values[0], FMAS_PER_BLOCK);
}

static void rates_check(void)
{
    double values[EVENTS_MAX] = {0};
    const int set = SET_OF(CTAS, "cuda:::gpu__time_duration.sum", (CTAS ".per_second"),
                           "cuda:::sm__cycles_active.avg.pct_of_peak_sustained_elapsed");
    must(PAPI_start(set));
    for (int round = 0; round < 3; round++) {
        gpu_fma32(&gpu, 1000);
        must(tally_read(set, NULL, values, NULL));
    }
    must(PAPI_stop(set, NULL));
    const double rate = 1e9 * values[0] / values[1];
    expect_count("blocks, from a hardware counter", (long long)values[0], 3000);
    expect_between("blocks per second", values[2], rate * 0.999999, rate * 1.000001);
    expect_between("% of cycles active", values[3], 1e-6, 100);
}

static void copies_check(void)
{
    long long values[EVENTS_MAX] = {0};
    const int set = SET_OF("cuda:::bytes_to_device", "cuda:::bytes_copied", "cuda:::kernel_launches",
                           "cuda:::kernel_time");
    const long long before = PAPI_get_real_nsec();
    must(PAPI_start(set));
    gpu_copy_in(&gpu, COPY_MAX);
    gpu_fma32(&gpu, 1000);
    must(PAPI_read(set, values));
    expect_count("bytes copied to the GPU", values[0], COPY_MAX);
    gpu_fma64(&gpu, 1000);
    gpu_copy_out(&gpu, 12345);
    must(PAPI_stop(set, values));
    expect_count("bytes copied both ways", values[1], COPY_MAX + 12345);
    expect_count("kernel launches", values[2], 2);
    expect_between("kernel time in ns", (double)values[3], 1, (double)(PAPI_get_real_nsec() - before));
}

static atomic_int launched;

static void *launch_many(void *unused)
{
    gpu_use(&gpu);
    for (; launched < LAUNCHES; launched++) {
        gpu_fma32(&gpu, 1);
        usleep(50);
    }
    return unused;
}

static void threads_check(void)
{
    long long value = 0, own = 0;
    const int set = SET_OF(FFMA);
    pthread_t thread;
    must(PAPI_start(set));
    if (pthread_create(&thread, NULL, launch_many, NULL) != 0)
        exit(EXIT_FAILURE);
    for (; launched < LAUNCHES && must(PAPI_read(set, &value)); own++)
        gpu_fma32(&gpu, 1);
    pthread_join(thread, NULL);
    must(PAPI_stop(set, &value));
    expect_count("two threads' FMAs, while one of them reads", value, (LAUNCHES + own) * FMAS_PER_BLOCK);
}

static void contexts_check(void)
{
    long long value = 0;
    const int set = SET_OF(FFMA);
    must(PAPI_start(set));
    gpu_fma32(&gpu, 1);
    const struct gpu other = gpu_create(0);
    gpu_fma32(&other, 2);
    gpu_destroy(&other);
    gpu_use(&gpu);
    gpu_fma32(&gpu, 4);
    must(PAPI_stop(set, &value));
    expect_count("FMAs in two contexts, one of them destroyed", value, 7LL * FMAS_PER_BLOCK);
}

static void on_overflow(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
}

/* The exit status is the result of the start, negated. */
static int rival_status(char *self)
{
    pid_t rival;
    int status = 0;
    if (posix_spawn(&rival, self, NULL, NULL, (char *[]){self, "rival", NULL}, environ) != 0 ||
        waitpid(rival, &status, 0) < 0)
        exit(EXIT_FAILURE);
    return status;
}

static void refusals_check(char *self)
{
    const int set = SET_OF(FFMA), other = SET_OF(CTAS);
    int code = 0, status = 0;
    expect_refusal("two passes", PAPI_add_named_event(set, CTAS), PAPI_EMULPASS);
    expect_refusal("a maximum", PAPI_add_named_event(other, "cuda:::sm__ctas_launched.max"), PAPI_ENOSUPP);
    must(PAPI_event_name_to_code(FFMA, &code));
    expect_refusal("overflow", PAPI_overflow(set, code, 1000, 0, on_overflow), PAPI_ENOSUPP);
    must(PAPI_start(set));
    expect_refusal("a second set", PAPI_start(other), PAPI_ECNFLCT);
    expect_count("a second process is told that the counters are busy", rival_status(self),
                 -PAPI_ECNFLCT << 8);
    if (fork() == 0)
        _exit(-PAPI_start(other));
    wait(&status);
    expect_count("a forked child is refused", status, -PAPI_ENOSUPP << 8);
    must(PAPI_stop(set, NULL));
}

static void nvml_check(void)
{
    long long values[EVENTS_MAX] = {0};
    const int set = SET_OF("nvml:::device_0:power", "nvml:::device_0:temperature");
    must(PAPI_start(set));
    must(PAPI_stop(set, values));
    expect_between("nvml's power in mW", (double)values[0], 1000, 2000000);
    expect_between("nvml's temperature in degrees C", (double)values[1], 1, 120);
}

static void read_time(const char *event)
{
    long long value, total = 0;
    const int set = SET_OF(event);
    must(PAPI_start(set));
    for (int i = 0; i < TIMED_READS; i++) {
        gpu_fma32(&gpu, 1);
        total -= PAPI_get_real_nsec();
        must(PAPI_read(set, &value));
        total += PAPI_get_real_nsec();
    }
    must(PAPI_stop(set, NULL));
    printf("       a read of %s after one small kernel takes %.0f us\n", event,
           (double)total / TIMED_READS / 1e3);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        return EXIT_FAILURE;
    if (PAPI_query_named_event("cuda:::kernel_launches") != PAPI_OK) {
        printf("skipped: no GPU can be used: %s\n", tally_last_error());
        return SKIPPED;
    }
    gpu = gpu_primary(0);
    if (argc > 1) {
        const int set = SET_OF(CTAS), result = PAPI_start(set);
        printf("       the second process: %s\n", result == PAPI_OK ? "it started" : tally_last_error());
        return -result;
    }
    copies_check();
    read_time("cuda:::kernel_launches");
    nvml_check();
    if (must(PAPI_query_named_event(CTAS))) {
        fmas_check();
        rates_check();
        threads_check();
        contexts_check();
        refusals_check(argv[0]);
        read_time(FFMA);
        read_time(CTAS);
    }
    PAPI_shutdown();
    printf("%d passed, %d failed\n", passed, failed);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
