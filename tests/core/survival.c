/* Sampling never kills or livelocks the program. Each case runs in a child, which must exit. */
#include "support/work.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static volatile long calls;
static long long handler_ns;
static int flags, overflow_signal;

static void handler(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    calls++;
    if (handler_ns)
        cpu_spin(handler_ns);
    errno = EDOM;
}

static int sampling_start(const char *name, int threshold)
{
    const int set = set_of(name);
    assert_ok(PAPI_overflow(set, code_of(name), threshold, flags, handler));
    assert_ok(PAPI_start(set));
    return set;
}

/* Leaves a signal in flight. */
static int signal_hold(void)
{
    const int set = sampling_start("page-faults", 10);
    signal_mask(SIG_BLOCK, overflow_signal);
    pages_touch(PAGES);
    if (flags)
        cpu_spin(25 * MS);
    return set;
}

static void stop_and_destroy(void)
{
    const int set = signal_hold();
    assert_ok(PAPI_stop(set, NULL));
    set_free(set);
    const long before = calls;
    /* This set gets the same descriptors, and must not get the old one's samples. */
    sampling_start("major-faults", 1000000);
    signal_mask(SIG_UNBLOCK, overflow_signal);
    assert_int_equal(calls, before);
}

static void shutdown_first(void)
{
    sigset_t none;
    sigemptyset(&none);
    signal_hold();
    PAPI_shutdown();
    const long before = calls;
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    pages_touch(PAGES);
    cpu_spin(25 * MS);
    assert_int_equal(calls, before);
}

static void *thread_sample(void *blocked)
{
    if (blocked)
        signal_hold();
    else
        sampling_start("task-clock", 20000);
    cpu_spin(2 * MS);
    return NULL;
}

static void thread_exit(void)
{
    for (intptr_t i = 0; i < 10; i++)
        in_thread(thread_sample, (void *)(intptr_t)(i == 0));
    assert_int_equal(perf_descriptors_open(), 0);
}

static void child_go_on(void *unused)
{
    (void)unused;
    calls = 0;
    signal_mask(SIG_UNBLOCK, overflow_signal);
    pages_touch(PAGES);
    assert_int_equal(calls, 0);
    sampling_start("page-faults", PAGES / 2);
    pages_touch(PAGES);
    cpu_spin(25 * MS);
    assert_between(calls, 1, 3);
}

static void fork_first(void)
{
    signal_hold();
    in_child(child_go_on, NULL);
    signal_mask(SIG_UNBLOCK, overflow_signal);
    calls = 0;
    pages_touch(PAGES);
    cpu_spin(25 * MS);
    assert_true(calls > 0);
}

/* exec puts a signal's action back to the default, which for most is to die. */
static void exec_and_unblock(void)
{
    execl("/proc/self/exe", "survival", "after exec", NULL);
    abort();
}

static void exec_while_sampling(void)
{
    sampling_start("task-clock", 10000);
    sampling_start("page-faults", 1);
    cpu_spin(MS);
    exec_and_unblock();
}

static void exec_with_a_signal_held(void)
{
    signal_hold();
    exec_and_unblock();
}

static void exec_with_every_signal_held(void)
{
    sigset_t all;
    sigfillset(&all);
    sampling_start("page-faults", 10);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pages_touch(PAGES);
    cpu_spin(25 * MS);
    exec_and_unblock();
}

static void stop_and_exec_with_a_signal_held(void)
{
    assert_ok(PAPI_stop(signal_hold(), NULL));
    exec_and_unblock();
}

/* When the queue of real-time signals is full the kernel sends SIGIO, which kills. */
static void blocked_for_long(void)
{
    setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){1024, 1024});
    const int set = sampling_start("page-faults", 2);
    signal_mask(SIG_BLOCK, overflow_signal);
    pages_touch(20 * PAGES);
    signal_mask(SIG_UNBLOCK, overflow_signal);
    const long before = calls;
    pages_touch(PAGES);
    cpu_spin(25 * MS);
    const long long faults = set_stop(set);
    assert_faults(faults, 21 * PAGES);
    assert_true(calls > before);
    long long lost;
    assert_ok(tally_overflow_losses(set, &lost, NULL));
    assert_near(calls + lost, faults / 2.0, STRAY_FAULTS);
}

static void tiny_threshold(void)
{
    const int set = sampling_start("task-clock", 1);
    instructions_run(20000);
    cpu_spin(25 * MS);
    assert_ok(PAPI_stop(set, NULL));
    long long lost, throttled;
    assert_ok(tally_overflow_losses(set, &lost, &throttled));
    assert_true(calls > 0 && lost + throttled > 0);
}

static void slow_handler(void)
{
    handler_ns = 3 * MS;
    const int set = sampling_start("task-clock", MS / 2);
    while (calls < 5)
        instructions_run(1000);
    instructions_run(100000);
    assert_ok(PAPI_stop(set, NULL));
}

static void errno_is_kept(void)
{
    sampling_start("page-faults", 10);
    errno = 0;
    pages_touch(PAGES);
    cpu_spin(25 * MS);
    assert_true(calls > 0 && *(volatile int *)&errno == 0);
}

static void case_run(void *function)
{
    alarm(120);
    assert_int_equal(library_up(NULL), 0);
    overflow_signal = PAPI_get_component_info(0)->hardware_intr_sig;
    ((void (*)(void))function)();
}

static void by_interrupt_and_by_timer(void **function)
{
    flags = 0;
    in_child(case_run, *function);
    flags = PAPI_OVERFLOW_FORCE_SW;
    in_child(case_run, *function);
}

// clang-format off
#define survives(function) {#function, by_interrupt_and_by_timer, NULL, NULL, (void *)(function)}
// clang-format on

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1) { /* the program after an exec */
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        pages_touch(PAGES);
        cpu_spin(25 * MS);
        return 0;
    }
    const struct CMUnitTest tests[] = {
        survives(stop_and_destroy),
        survives(shutdown_first),
        survives(thread_exit),
        survives(fork_first),
        survives(exec_while_sampling),
        survives(exec_with_a_signal_held),
        survives(exec_with_every_signal_held),
        survives(blocked_for_long),
        survives(tiny_threshold),
        survives(slow_handler),
        survives(errno_is_kept),
        survives(stop_and_exec_with_a_signal_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
