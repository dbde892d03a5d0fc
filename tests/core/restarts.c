/* Quick restarts on the real kernel: the counts are right, and the counters are let go without another call.
 * leases.c has the cases that need exact timing, and ticker.c those on the thread that lets them go. */
#include "core/lingering.h"

#include <linux/perf_event.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

static void one_stop_disables_the_counters_and_starts_no_thread(void **state)
{
    (void)state;
    const int threads = threads_alive();
    assert_ok(PAPI_start(set = set_of("perf::PAGE-FAULTS")));
    assert_true(any_group_is_enabled());
    assert_ok(PAPI_stop(set, NULL));
    assert_false(any_group_is_enabled());
    assert_int_equal(threads_alive(), threads);
}

static void the_counters_are_let_go_while_the_program_sleeps_or_runs(void **state)
{
    (void)state;
    lingering_begin("perf::PAGE-FAULTS");
    assert_let_go(millisecond_sleep);
    linger();
    assert_let_go(millisecond_spin);
}

/* As another program would: pins copies of `instructions` on this thread, and says whether all run. */
static bool stranger_gets(int counters)
{
    int fds[DESCRIPTORS_MAX];
    bool all = true;
    for (int i = 0; i < counters; i++) {
        struct perf_event_attr attr = {
            .size = sizeof attr, .config = PERF_COUNT_HW_INSTRUCTIONS, .pinned = 1, .exclude_kernel = 1};
        assert_true((fds[i] = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0)) >= 0);
    }
    for (int i = 0; i < counters; i++) {
        uint64_t count;
        all &= read(fds[i], &count, sizeof count) == sizeof count;
    }
    for (int i = 0; i < counters; i++)
        close(fds[i]);
    return all;
}

static void hardware_counters_go_to_sets_at_once_and_to_strangers_soon(void **state)
{
    (void)state;
    if (!pmu_present() || pmu_hybrid())
        skip_because("this machine has no PMU, or more than one");
    const int counters = pmu_counters();
    skip_on(pmu_counting_flaw(counters));
    lingering_begin("instructions");
    const int full = set_new();
    for (int i = 0; i < counters; i++) {
        linger();
        set_add(full, instructions_spelt(i));
    }
    linger();
    assert_ok(PAPI_start(full));
    instructions_run(10000);
    long long values[DESCRIPTORS_MAX];
    assert_ok(PAPI_stop(full, values));
    assert_near(values[counters - 1], 1000000, 50000);

    linger();
    assert_let_go(millisecond_spin);
    assert_true(stranger_gets(counters));
}

static void only_the_work_between_start_and_stop_is_counted(void **state)
{
    (void)state;
    lingering_begin("perf::PAGE-FAULTS");
    long long strays = 0;
    /* Some rounds stop or run for long enough that the lease ends meanwhile. */
    for (int round = 0; round < 3000; round++) {
        const useconds_t stopped = round % 1000 == 400 ? 30000 : 0, running = round % 1000 == 900 ? 30000 : 0;
        pages_touch(2);
        if (stopped)
            usleep(stopped);
        assert_ok(PAPI_start(set));
        if (running)
            usleep(running);
        pages_touch(3);
        const long long faults = set_stop(set);
        assert_true(faults >= 3);
        strays += faults - 3;
    }
    assert_faults(strays, 0);
}

static void close_everything_amid_restarts(void *unused)
{
    (void)unused;
    /* On a busy machine the lease may end before the descriptors are closed. */
    for (int tries = 0;; tries++) {
        assert_true(tries < 10);
        lingering_begin(pmu_present() ? "instructions" : "perf::TASK-CLOCK");
        for (int fd = STDERR_FILENO + 1; fd < DESCRIPTORS_MAX; fd++)
            close(fd);
        assert_let_go(millisecond_sleep);
        if (perf_mappings() == 0)
            break;
        set_free(set);
    }
    assert_ok(PAPI_start(set));
    instructions_run(100);
    assert_true(set_stop(set) > 0);
}

/* An event lives, and counts, for as long as it is mapped. */
static void the_counters_are_let_go_after_the_program_closed_their_descriptors(void **state)
{
    (void)state;
    require_leases();
    in_child(close_everything_amid_restarts, NULL);
}

static void child_restart(void *unused)
{
    (void)unused;
    linger();
    assert_let_go(millisecond_sleep);
}

static void a_child_has_leases_of_its_own(void **state)
{
    (void)state;
    lingering_begin(pmu_present() ? "instructions" : "perf::PAGE-FAULTS");
    const pid_t child = child_start(child_restart, NULL);
    assert_ok(PAPI_start(set));
    child_join(child);
    assert_true(any_group_is_enabled());
    assert_ok(PAPI_stop(set, NULL));
}

static int handlers_set;
static volatile int handled, handler_failures;

static void restart_in_handler(int signal)
{
    (void)signal;
    for (int i = 0; i < RESTARTS / 2; i++)
        handler_failures += PAPI_start(handlers_set) != PAPI_OK || PAPI_stop(handlers_set, NULL) != PAPI_OK;
    handled++;
}

static void a_signal_handler_may_restart_a_set_of_its_own(void **state)
{
    (void)state;
    const char *const event = pmu_present() ? "instructions" : "perf::TASK-CLOCK";
    lingering_begin(event);
    handlers_set = set_of(event);
    restart_in_handler(0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = restart_in_handler}, NULL);
    for (int calls = 1; calls < 50; calls = handled) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 20 * calls}}, NULL);
        while (handled == calls)
            restart_often(set);
    }
    assert_int_equal(handler_failures, 0);
    assert_let_go(millisecond_sleep);
}

static void *restart_and_exit(void *unused)
{
    const int own = set_of("perf::TASK-CLOCK");
    for (int i = 0; i < 20; i++)
        restart_often(own);
    return unused;
}

static void the_thread_that_started_the_ticker_may_exit(void **state)
{
    (void)state;
    lingering_begin("perf::PAGE-FAULTS");
    assert_let_go(millisecond_sleep);
    in_thread(restart_and_exit, NULL);
    linger();
    assert_let_go(millisecond_sleep);
}

int main(void)
{
    require_counting();
    const struct CMUnitTest tests[] = {
        library_test(one_stop_disables_the_counters_and_starts_no_thread),
        library_test(the_counters_are_let_go_while_the_program_sleeps_or_runs),
        library_test(hardware_counters_go_to_sets_at_once_and_to_strangers_soon),
        library_test(only_the_work_between_start_and_stop_is_counted),
        library_test(the_counters_are_let_go_after_the_program_closed_their_descriptors),
        library_test(a_child_has_leases_of_its_own),
        library_test(a_signal_handler_may_restart_a_set_of_its_own),
        library_test(the_thread_that_started_the_ticker_may_exit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
