/* Page faults are read with no system call while none comes, and not one is ever missed. */
#include "support/work.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

/* Enough reads without a fault for the library to stop asking the kernel. */
enum { QUIET = 100, EVENTS = 3 };

static int set;
static volatile char *page;

static void counting_begin(void)
{
    page = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(page != MAP_FAILED);
    set = set_of("perf::PAGE-FAULTS", "perf::TASK-CLOCK", "perf::MINOR-FAULTS");
}

static void fault_take(void)
{
    madvise((void *)page, 1, MADV_DONTNEED);
    *page = 1;
}

static long long faults_read(int reads)
{
    long long values[EVENTS] = {0};
    for (int i = 0; i < reads; i++)
        assert_ok(PAPI_read(set, values));
    return values[0];
}

static void most_reads_make_no_system_call(void **state)
{
    (void)state;
    require_user_reads();
    enum { MANY = 10000 };
    counting_begin();
    assert_ok(PAPI_start(set));
    const long long before = read_calls();
    faults_read(MANY);
    assert_between(read_calls() - before, 0, MANY / 20.0);
}

static void each_fault_shows_in_the_next_read(void **state)
{
    (void)state;
    counting_begin();
    assert_ok(PAPI_start(set));
    fault_take();
    uint64_t seed = 1;
    /* More rounds than the ring has room for records. */
    for (int round = 0; round < 1500; round++) {
        if (round % 100 == 0) {
            assert_ok(PAPI_stop(set, NULL));
            assert_ok(PAPI_start(set));
        }
        if (round % 100 == 50)
            usleep(100);
        faults_read((int)(random_next(&seed) % QUIET));
        long long before[EVENTS], after[EVENTS];
        assert_ok(PAPI_read(set, before));
        fault_take();
        assert_ok(PAPI_read(set, after));
        assert_faults(after[0] - before[0], 1);
        assert_faults(after[2] - before[2], 1);
    }
}

static void watching_adds_no_fault_of_its_own(void **state)
{
    (void)state;
    if (sanitized())
        skip_because("a sanitizer adds memory and page faults of its own");
    /* The first set takes the faults on the library's code. */
    for (int round = 0; round < 2; round++) {
        counting_begin();
        assert_ok(PAPI_start(set));
        const long long before = faults_read(1), after = faults_read(QUIET);
        assert_true(round == 0 || after == before);
    }
}

static void faults_count_only_between_quick_starts_and_stops(void **state)
{
    (void)state;
    counting_begin();
    long long strays = 0;
    for (int round = 1; round <= 20000; round++) {
        if (round % 300 == 100)
            pages_touch(PAGES / 10);
        if (round % 5000 == 0)
            usleep(25000);
        assert_ok(PAPI_start(set));
        if (round % 300 == 0)
            fault_take();
        long long values[EVENTS];
        assert_ok(PAPI_stop(set, values));
        assert_true(values[0] >= (round % 300 == 0));
        strays += values[0] - (round % 300 == 0);
    }
    assert_faults(strays, 0);
}

static void page_unprotect(int signal)
{
    (void)signal;
    mprotect((void *)page, 1, PROT_READ | PROT_WRITE);
}

static void a_fault_that_ends_in_a_signal_is_seen(void **state)
{
    (void)state;
    counting_begin();
    fault_take();
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = page_unprotect}, NULL);
    assert_ok(PAPI_start(set));
    for (int round = 0; round < 3; round++) {
        mprotect((void *)page, 1, PROT_NONE);
        const long long before = faults_read(QUIET);
        *page = 1;
        assert_faults(faults_read(1) - before, 1);
    }
}

static void a_fault_in_kernel_mode_is_seen(void **state)
{
    (void)state;
    counting_begin();
    if (set_domain(set, PAPI_DOM_USER | PAPI_DOM_KERNEL) != PAPI_OK)
        skip_because("kernel.perf_event_paranoid forbids counting in kernel mode");
    assert_ok(PAPI_start(set));
    for (int round = 0; round < 3; round++) {
        madvise((void *)page, 1, MADV_DONTNEED);
        const long long before = faults_read(QUIET);
        getrusage(RUSAGE_SELF, (struct rusage *)page);
        assert_faults(faults_read(1) - before, 1);
    }
}

static volatile long long faults_taken;
static volatile int misses;

static void fault_in_handler(int signal)
{
    (void)signal;
    long long values[EVENTS];
    fault_take();
    faults_taken++;
    for (int i = 0; i < faults_taken % QUIET; i++)
        misses += PAPI_read(set, values) != PAPI_OK || values[0] < faults_taken;
}

static void a_handler_may_fault_and_read_in_the_middle_of_a_read(void **state)
{
    (void)state;
    counting_begin();
    assert_ok(PAPI_start(set));
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = fault_in_handler}, NULL);
    for (long long taken = 0, last = 0; taken < 1000; taken++) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 1 + taken % 97}}, NULL);
        while (faults_taken == taken)
            faults_read(1);
        const long long now = faults_read(1);
        assert_true(now > last);
        last = now;
    }
    assert_int_equal(misses, 0);
}

static void without_a_spare_descriptor_reads_are_still_right(void **state)
{
    (void)state;
    counting_begin();
    assert_ok(PAPI_start(set));
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    errno = 0;
    const long long before = faults_read(QUIET);
    const int error = errno;
    setrlimit(RLIMIT_NOFILE, &limit);
    assert_int_equal(error, 0);
    fault_take();
    assert_faults(faults_read(1) - before, 1);
}

static void child_count(void *unused)
{
    (void)unused;
    assert_code(PAPI_read(set, (long long[EVENTS]){0}), PAPI_ENOTRUN);
    assert_int_equal(perf_descriptors_open(), 0);
}

static void nothing_is_left_open_in_a_child_or_after_the_set(void **state)
{
    (void)state;
    require_user_reads();
    counting_begin();
    assert_ok(PAPI_start(set));
    faults_read(10 * QUIET);
    assert_int_equal(perf_descriptors_open(), EVENTS + 1);
    in_child(child_count, NULL);
    assert_ok(PAPI_stop(set, NULL));
    set_free(set);
    assert_int_equal(perf_descriptors_open() + perf_mappings(), 0);
}

int main(void)
{
    require_counting();
    const struct CMUnitTest tests[] = {
        library_test(most_reads_make_no_system_call),
        library_test(each_fault_shows_in_the_next_read),
        library_test(watching_adds_no_fault_of_its_own),
        library_test(faults_count_only_between_quick_starts_and_stops),
        library_test(a_fault_that_ends_in_a_signal_is_seen),
        library_test(a_fault_in_kernel_mode_is_seen),
        library_test(a_handler_may_fault_and_read_in_the_middle_of_a_read),
        library_test(without_a_spare_descriptor_reads_are_still_right),
        library_test(nothing_is_left_open_in_a_child_or_after_the_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
