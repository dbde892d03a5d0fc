/* task-clock, context switches and migrations are read from their pages, and must agree with the kernel. */
#include "support/work.h"

#include <limits.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

/* Each break is several times the margin, and shorter than the library trusts its own arithmetic. */
enum { MARGIN_NS = 50000, BREAK_US = 300, ROUNDS = 100, READS = 20 };

static int set, position;
static atomic_bool done;

static long long clock_read(void)
{
    long long values[3];
    assert_ok(PAPI_read(set, values));
    return values[position];
}

static void clock_start(void)
{
    position = 0;
    done = false;
    assert_ok(PAPI_start(set = set_of("perf::TASK-CLOCK")));
}

static long long kernel_read(int fd)
{
    long long count;
    assert_int_equal(read(fd, &count, sizeof count), sizeof count);
    return count;
}

/* An event of the test's own differs from the set's by a constant. Each read, between two of the
 * kernel's, bounds that constant, and the bounds must not contradict each other. */
static void assert_agrees_across(void (*disturbance)(int round))
{
    struct perf_event_attr attr = {.size = sizeof attr,
                                   .type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_TASK_CLOCK,
                                   .exclude_kernel = 1};
    const int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    assert_true(fd >= 0);
    long long least = LLONG_MIN, most = LLONG_MAX, last = 0;
    for (int i = 0; i < ROUNDS * READS; i++) {
        if (i % READS == 0)
            disturbance(i / READS);
        const long long before = kernel_read(fd), ours = clock_read(), after = kernel_read(fd);
        assert_true(ours >= last);
        last = ours;
        least = before - ours > least ? before - ours : least;
        most = after - ours < most ? after - ours : most;
        assert_between(least - most, LLONG_MIN, MARGIN_NS);
        /* Before Linux 6.2, a clock in a group of hardware events is switched a little apart from the others.
         */
        if (i % (2 * READS) == READS / 2) {
            least = before - ours;
            most = after - ours;
        }
    }
    close(fd);
}

static void nap(int round)
{
    (void)round;
    usleep(BREAK_US);
}

static void it_agrees_with_the_kernel_across_sleeps(void **state)
{
    (void)state;
    clock_start();
    assert_agrees_across(nap);
}

static void it_agrees_beside_hardware_events(void **state)
{
    (void)state;
    if (!pmu_present())
        skip_because("this machine has no PMU");
    position = 1;
    assert_ok(PAPI_start(set = set_of("instructions", "perf::TASK-CLOCK", "cycles")));
    assert_agrees_across(nap);
}

static cpu_set_t allowed;

static void move_to_next_cpu(int round)
{
    int cpu = -1;
    for (int skip = round % CPU_COUNT(&allowed); skip >= 0;)
        skip -= CPU_ISSET(++cpu, &allowed) != 0;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
}

static void it_agrees_with_the_kernel_across_migrations(void **state)
{
    (void)state;
    if (CPU_COUNT(&allowed) < 2)
        skip_because("there is only one CPU to run on");
    clock_start();
    assert_agrees_across(move_to_next_cpu);
    sched_setaffinity(0, sizeof allowed, &allowed);
}

static void *preempt_often(void *unused)
{
    while (!done) {
        usleep(BREAK_US);
        cpu_spin(BREAK_US * 1000);
    }
    return unused;
}

static void keep_busy(int round)
{
    (void)round;
    cpu_spin(BREAK_US * 1000);
}

static void it_agrees_with_the_kernel_across_preemption(void **state)
{
    (void)state;
    move_to_next_cpu(0);
    clock_start();
    pthread_t rival;
    assert_int_equal(pthread_create(&rival, NULL, preempt_often, NULL), 0);
    assert_agrees_across(keep_busy);
    done = true;
    pthread_join(rival, NULL);
    sched_setaffinity(0, sizeof allowed, &allowed);
}

static void most_reads_make_no_system_call(void **state)
{
    (void)state;
    require_user_reads();
    enum { MANY = 10000 };
    clock_start();
    const long long before = read_calls();
    for (int i = 0; i < MANY; i++)
        clock_read();
    assert_between(read_calls() - before, 0, MANY / 20.0);
}

static long long switches_so_far(void)
{
    struct rusage usage;
    assert_int_equal(getrusage(RUSAGE_THREAD, &usage), 0);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

static void switches_start(void)
{
    if (kernel_refusal(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, true, 0, -1))
        skip_because("this user may not count kernel mode");
    assert_ok(PAPI_start(set = set_of("perf::CONTEXT-SWITCHES", "perf::TASK-CLOCK", "perf::CPU-MIGRATIONS")));
}

static void no_switch_or_migration_is_missed(void **state)
{
    (void)state;
    switches_start();
    const int hop = CPU_COUNT(&allowed) > 1;
    move_to_next_cpu(0);
    /* The kernel may owe a migration from while an earlier set was being closed, and counts it at the next
     * switch. */
    nap(0);
    for (int round = 1; round <= ROUNDS; round++) {
        long long first[3], second[3];
        /* In the later rounds the restarts are quick enough to leave the counters enabled. */
        for (int i = 0; i < round; i++) {
            assert_ok(PAPI_stop(set, first));
            assert_ok(PAPI_start(set));
        }
        const long long outer = switches_so_far();
        assert_ok(PAPI_read(set, first));
        const long long inner = switches_so_far();
        nap(round);
        move_to_next_cpu(round);
        const long long least = switches_so_far() - inner;
        assert_ok(PAPI_read(set, second));
        assert_between(second[0] - first[0], least, switches_so_far() - outer);
        assert_int_equal(second[2] - first[2], hop);
    }
    sched_setaffinity(0, sizeof allowed, &allowed);
}

static void switches_too_are_mostly_read_with_no_system_call(void **state)
{
    (void)state;
    require_user_reads();
    enum { MANY = 10000 };
    switches_start();
    const long long before = read_calls();
    for (int i = 0; i < MANY; i++)
        assert_ok(PAPI_read(set, (long long[3]){0}));
    assert_between(read_calls() - before, 0, MANY / 20.0);
}

static atomic_llong latest;
static atomic_int steps_back;

static void read_in_order(int signal)
{
    (void)signal;
    long long before = latest, now = -1;
    PAPI_read(set, &now);
    steps_back += now < before;
    while (before < now && !atomic_compare_exchange_weak(&latest, &before, now))
        continue;
}

static void *read_until_done(void *unused)
{
    while (!done) {
        read_in_order(0);
        usleep(20);
    }
    return unused;
}

static void it_never_goes_back_between_threads_and_handlers(void **state)
{
    (void)state;
    clock_start();
    pthread_t reader;
    assert_int_equal(pthread_create(&reader, NULL, read_until_done, NULL), 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = read_in_order}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (latest < 50 * MS && !steps_back)
        read_in_order(0);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    done = true;
    pthread_join(reader, NULL);
    assert_int_equal(steps_back, 0);
    assert_true(set_stop(set) >= latest);
}

static void it_stands_still_while_the_set_is_stopped(void **state)
{
    (void)state;
    clock_start();
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < READS; i++)
            clock_read();
        const long long final = set_stop(set);
        keep_busy(round);
        assert_int_equal(clock_read(), final);
        const long long began = PAPI_get_real_nsec();
        assert_ok(PAPI_start(set));
        const long long count = clock_read();
        assert_between(count, 0, PAPI_get_real_nsec() - began + MARGIN_NS);
    }
}

int main(void)
{
    require_counting();
    sched_getaffinity(0, sizeof allowed, &allowed);
    const struct CMUnitTest tests[] = {
        library_test(it_agrees_with_the_kernel_across_sleeps),
        library_test(it_agrees_beside_hardware_events),
        library_test(it_agrees_with_the_kernel_across_migrations),
        library_test(it_agrees_with_the_kernel_across_preemption),
        library_test(most_reads_make_no_system_call),
        library_test(no_switch_or_migration_is_missed),
        library_test(switches_too_are_mostly_read_with_no_system_call),
        library_test(it_never_goes_back_between_threads_and_handlers),
        library_test(it_stands_still_while_the_set_is_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
