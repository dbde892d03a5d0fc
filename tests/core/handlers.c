/* A handler's own work: it is neither counted nor sampled, and however slow it is, the program runs on. */
#include "support/work.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { THRESHOLD = 10, BY_TIMER = PAPI_OVERFLOW_FORCE_SW };

static volatile long calls;
static void (*work)(int set);

static void handler(int set, void *address, long long vector, void *context)
{
    (void)address, (void)vector, (void)context;
    calls++;
    work(set);
}

static int sampling_start(int set, const char *name, int threshold, int flags, void (*handler_work)(int set))
{
    calls = 0;
    work = handler_work;
    assert_ok(PAPI_overflow(set, code_of(name), threshold, flags, handler));
    assert_ok(PAPI_start(set));
    return set;
}

static void five_faults(int set)
{
    (void)set;
    pages_touch(5);
}

static void a_handlers_faults_are_neither_counted_nor_sampled(void **state)
{
    (void)state;
    for (int multiplexed = 0; multiplexed < 2; multiplexed++) {
        const int set = set_add(multiplexed ? set_multiplexed() : set_new(), "minor-faults", "page-faults");
        long long values[2];
        sampling_start(set, "page-faults", THRESHOLD, 0, five_faults);
        pages_touch(2 * PAGES);
        assert_ok(PAPI_stop(set, values));
        assert_faults(values[0], 2 * PAGES);
        assert_faults(values[1], 2 * PAGES);
        assert_between(calls, 2.0 * PAGES / THRESHOLD, (double)values[1] / THRESHOLD);
    }
}

static void many_faults(int set)
{
    (void)set;
    pages_touch(PAGES / 2);
}

static void nor_are_those_of_a_timers_handler(void **state)
{
    (void)state;
    const int set = sampling_start(set_of("page-faults"), "page-faults", PAGES, BY_TIMER, many_faults);
    for (int step = 1; step <= 3; step++) {
        pages_touch(PAGES);
        while (calls < step)
            cpu_spin(MS);
    }
    assert_faults(set_stop(set), 3 * PAGES);
    assert_int_equal(calls, 3);
}

static void faults_now_and_then(int set)
{
    if (calls % 25 == 0)
        pages_touch(3 * THRESHOLD + 3);
    (void)set;
}

/* The counter is left running around a handler that has caused none of its events for a while. */
static void a_handler_may_cause_events_only_now_and_then(void **state)
{
    (void)state;
    const int set = sampling_start(set_of("page-faults"), "page-faults", THRESHOLD, 0, faults_now_and_then);
    pages_touch(2 * PAGES);
    const long before_stop = calls;
    const long long faults = set_stop(set);
    assert_faults(faults, 2 * PAGES);
    assert_int_equal(before_stop, faults / THRESHOLD);
}

static void nothing(int set)
{
    (void)set;
}

static void what_the_program_does_before_a_late_call_is_its_own(void **state)
{
    (void)state;
    enum { ROUNDS = 60, PROMPT = 14 * THRESHOLD + 3, LATE = THRESHOLD };
    const int set = sampling_start(set_of("page-faults"), "page-faults", THRESHOLD, 0, nothing);
    for (int round = 0; round < ROUNDS; round++) {
        pages_touch(PROMPT);
        signal_mask(SIG_BLOCK, SIGURG);
        pages_touch(LATE);
        signal_mask(SIG_UNBLOCK, SIGURG);
    }
    const long long faults = set_stop(set);
    assert_faults(faults, ROUNDS * (PROMPT + LATE));
    assert_int_equal(calls, faults / THRESHOLD);
}

/* At a threshold of 1, the samples alone show whether a handler has caused events. */
static void a_handlers_rare_faults_are_left_out_when_every_fault_overflows(void **state)
{
    (void)state;
    const int set = sampling_start(set_of("page-faults"), "page-faults", 1, 0, faults_now_and_then);
    pages_touch(PAGES);
    assert_faults(set_stop(set), PAGES);
    assert_between(calls, PAGES, PAGES + STRAY_FAULTS);
}

static void slow_work(int set)
{
    (void)set;
    cpu_spin(4 * MS);
}

static void a_handlers_time_is_left_out_of_every_sampled_set_but_not_of_others(void **state)
{
    (void)state;
    const int plain = set_of("task-clock"), other = set_of("task-clock", "major-faults");
    assert_ok(PAPI_start(plain));
    sampling_start(other, "major-faults", INT_MAX, 0, slow_work);
    const int set =
        sampling_start(set_of("task-clock", "page-faults"), "page-faults", THRESHOLD, 0, slow_work);
    pages_touch(10 * THRESHOLD);
    const long long own = set_stop(set), others = set_stop(other), all = set_stop(plain);
    assert_true(calls >= 10);
    assert_between(all - own, 10 * 3.8 * MS, all);
    assert_between(all - others, 10 * 3.8 * MS, all);
}

static void outlast_the_watchdog(int set)
{
    cpu_spin(40 * MS);
    many_faults(set);
    many_faults(set);
}

/* HPCToolkit's libmonitor takes the published signal out of every handler's mask. */
static void a_tick_that_interrupts_a_handler_does_not_end_its_exclusion(void **state)
{
    (void)state;
    const int set = sampling_start(set_of("page-faults"), "page-faults", PAGES, 0, outlast_the_watchdog);
    struct sigaction action;
    sigaction(SIGURG, NULL, &action);
    sigemptyset(&action.sa_mask);
    sigaction(SIGURG, &action, NULL);
    pages_touch(PAGES + PAGES / 2);
    assert_faults(set_stop(set), 1.5 * PAGES);
    assert_int_equal(calls, 1);
}

static long long readings[2], taken;
static int wrong;

static void read_fault_read(int set)
{
    const long long last = readings[1];
    wrong += PAPI_read(set, &readings[0]) != PAPI_OK;
    pages_touch(5);
    wrong += PAPI_read(set, &readings[1]) != PAPI_OK;
    wrong += readings[0] != readings[1] || readings[0] != last + THRESHOLD;
}

static void in_a_handler_the_count_stands_at_the_threshold(void **state)
{
    (void)state;
    const int set = set_of("page-faults");
    /* The first run takes the faults of the code itself, some of them on the way into a handler. */
    for (int run = 0; run < 2; run++) {
        readings[1] = wrong = 0;
        sampling_start(set, "page-faults", THRESHOLD, 0, read_fault_read);
        pages_touch(PAGES);
        assert_ok(PAPI_stop(set, NULL));
    }
    assert_true(calls >= PAGES / THRESHOLD);
    assert_int_equal(wrong, 0);
}

static void fault_accum_fault(int set)
{
    pages_touch(2);
    wrong += PAPI_accum(set, &taken) != PAPI_OK;
    pages_touch(2);
}

static void a_handler_may_accumulate(void **state)
{
    (void)state;
    taken = wrong = 0;
    const int set = sampling_start(set_of("page-faults"), "page-faults", THRESHOLD, 0, fault_accum_fault);
    pages_touch(PAGES);
    const long long rest = set_stop(set);
    assert_between(rest, 0, THRESHOLD);
    assert_faults(taken + rest, PAGES);
    assert_int_equal(wrong, 0);
}

static void fault_and_stop(int set)
{
    many_faults(set);
    wrong += PAPI_stop(set, &taken) != PAPI_OK;
}

static void a_set_that_its_handler_stopped_starts_from_zero(void **state)
{
    (void)state;
    const int set = sampling_start(set_of("page-faults"), "page-faults", PAGES, 0, fault_and_stop);
    wrong = 0;
    pages_touch(2 * PAGES);
    assert_faults(taken, PAGES);
    assert_ok(PAPI_start(set));
    pages_touch(PAGES / 2);
    assert_faults(set_stop(set), 0.5 * PAGES);
    assert_true(calls == 1 && wrong == 0);
}

static sigjmp_buf landing;

static void jump_once(int set)
{
    (void)set;
    if (calls == 1)
        siglongjmp(landing, 1);
}

/* Returns a running set whose first overflow, at PAGES faults, has just jumped out of its handler. */
static int set_after_a_jump(void)
{
    static int set;
    set = set_of("page-faults");
    if (sigsetjmp(landing, true) == 0) {
        sampling_start(set, "page-faults", PAGES, 0, jump_once);
        pages_touch(2 * PAGES);
        fail_msg("the handler was not called");
    }
    return set;
}

static void counting_and_sampling_go_on_after_a_handler_jumps_out(void **state)
{
    (void)state;
    const int set = set_after_a_jump();
    pages_touch(PAGES / 2);
    assert_faults(set_read(set), 1.5 * PAGES);
    pages_touch(2 * PAGES);
    while (calls < 3)
        cpu_spin(MS);
    assert_faults(set_stop(set), 3.5 * PAGES);
    assert_int_equal(calls, 3);
}

/* A tick sets the sampling counter going again half way to a threshold, so its interrupts are late from then
 * on. */
static void after_a_jump_no_call_waits_for_further_events(void **state)
{
    (void)state;
    const int set = set_after_a_jump();
    pages_touch(PAGES / 2);
    cpu_spin(50 * MS);
    pages_touch(3 * PAGES / 4);
    for (int waited = 0; calls < 2; waited++) {
        assert_true(waited < 1000);
        cpu_spin(MS);
    }
    pages_touch(PAGES / 2);
    assert_faults(set_stop(set), 2.75 * PAGES);
    assert_int_equal(calls, 2);
}

static atomic_bool finished;

static void *falls_count(void *set)
{
    for (long long last = 0, now; !finished; last = now)
        wrong += PAPI_read(*(int *)set, &now) != PAPI_OK || now < last;
    return NULL;
}

static void another_thread_never_sees_a_count_fall(void **state)
{
    (void)state;
    int set = sampling_start(set_of("task-clock"), "task-clock", MS / 4, 0, five_faults);
    pthread_t reader;
    finished = false;
    wrong = 0;
    assert_int_equal(pthread_create(&reader, NULL, falls_count, &set), 0);
    while (calls < (pmu_emulated() ? 20 : 400))
        instructions_run(100);
    finished = true;
    pthread_join(reader, NULL);
    assert_ok(PAPI_stop(set, NULL));
    assert_int_equal(wrong, 0);
}

static volatile long progress, stalls;
static long long handler_ns;

/* Each event has its own record, since two that overflow together are called one after the other. */
static void slow_handler(int set, void *address, long long vector, void *context)
{
    static long seen[2][2];
    (void)address, (void)context;
    long *const last = &seen[set % 2][vector / 2];
    calls++;
    stalls += progress == *last;
    *last = progress;
    pages_touch(2 * THRESHOLD);
    cpu_spin(handler_ns);
}

static int slow_set_start(const char *name, int threshold, int flags)
{
    const int set = set_of(name);
    assert_ok(PAPI_overflow(set, code_of(name), threshold, flags, slow_handler));
    assert_ok(PAPI_start(set));
    return set;
}

static void program_makes_progress(int set, bool faults)
{
    progress++;
    for (calls = stalls = 0; calls < (pmu_emulated() ? 3 : 12); progress++)
        if (faults)
            pages_touch(1);
    assert_int_equal(stalls, 0);
    assert_ok(PAPI_stop(set, NULL));
}

static void the_program_runs_between_calls_of_a_slow_handler(void **state)
{
    (void)state;
    handler_ns = 2 * MS;
    for (int flags = 0; flags <= BY_TIMER; flags += BY_TIMER) {
        program_makes_progress(slow_set_start("task-clock", MS / 2, flags), false);
        program_makes_progress(slow_set_start("cpu-clock", MS / 2, flags), false);
        program_makes_progress(slow_set_start("page-faults", THRESHOLD, flags), true);
    }
}

static void and_of_one_that_outlasts_the_watchdogs_interval(void **state)
{
    (void)state;
    handler_ns = 30 * MS;
    program_makes_progress(slow_set_start("task-clock", 1, BY_TIMER), false);
}

static void and_when_two_sets_would_overflow_on_each_others_handlers(void **state)
{
    (void)state;
    handler_ns = 2 * MS;
    for (int flags = 0; flags <= BY_TIMER; flags += BY_TIMER) {
        const int other = slow_set_start("task-clock", MS / 2, flags);
        program_makes_progress(slow_set_start("cpu-clock", MS / 2, flags), false);
        assert_ok(PAPI_stop(other, NULL));
    }
}

static void the_program_runs_while_a_profile_has_the_smallest_threshold(void **state)
{
    (void)state;
    for (int flags = 0; flags <= PAPI_PROFIL_FORCE_SW; flags += PAPI_PROFIL_FORCE_SW) {
        const int set = set_of("task-clock");
        unsigned long long bin = 0;
        assert_ok(PAPI_profil(&bin, sizeof bin, NULL, 2, set, code_of("task-clock"), 1,
                              flags | PAPI_PROFIL_BUCKET_64));
        assert_ok(PAPI_start(set));
        instructions_run(pmu_emulated() ? 1000 : 50000);
        assert_ok(PAPI_stop(set, NULL));
        assert_true(bin > 0);
    }
}

enum { CYCLES = 1000000, STEPS = 2000 };

static void many_cycles(int set)
{
    static long seen = -1;
    (void)set;
    stalls += progress == seen;
    seen = progress;
    instructions_run(2 * CYCLES / 100);
}

static void a_handlers_instructions_are_neither_counted_nor_sampled(void **state)
{
    (void)state;
    if (!pmu_present())
        skip_because("this machine has no PMU");
    skip_on(pmu_counting_flaw(3));
    skip_on(pmu_interrupt_flaw());
    stalls = 0;
    const int set =
        sampling_start(set_of("PAPI_TOT_INS", "PAPI_TOT_CYC"), "PAPI_TOT_CYC", CYCLES, 0, many_cycles);
    for (int step = 0; step < STEPS; step++, progress++)
        instructions_run(100);
    assert_int_equal(stalls, 0);
    long long values[2];
    assert_ok(PAPI_stop(set, values));
    const double known = STEPS * 10000.0, due = (double)values[1] / CYCLES;
    assert_between(values[0], known, known * (sanitized() ? 1.05 : 1.005));
    assert_between(calls, due * 0.95 - 1, due + 1);
}

int main(void)
{
    require_counting();
    alarm(300);
    const struct CMUnitTest tests[] = {
        library_test(a_handlers_faults_are_neither_counted_nor_sampled),
        library_test(nor_are_those_of_a_timers_handler),
        library_test(a_handler_may_cause_events_only_now_and_then),
        library_test(a_handlers_rare_faults_are_left_out_when_every_fault_overflows),
        library_test(what_the_program_does_before_a_late_call_is_its_own),
        library_test(a_handlers_time_is_left_out_of_every_sampled_set_but_not_of_others),
        library_test(a_handlers_instructions_are_neither_counted_nor_sampled),
        library_test(a_tick_that_interrupts_a_handler_does_not_end_its_exclusion),
        library_test(in_a_handler_the_count_stands_at_the_threshold),
        library_test(a_handler_may_accumulate),
        library_test(a_set_that_its_handler_stopped_starts_from_zero),
        library_test(counting_and_sampling_go_on_after_a_handler_jumps_out),
        library_test(after_a_jump_no_call_waits_for_further_events),
        library_test(another_thread_never_sees_a_count_fall),
        library_test(the_program_runs_between_calls_of_a_slow_handler),
        library_test(and_of_one_that_outlasts_the_watchdogs_interval),
        library_test(and_when_two_sets_would_overflow_on_each_others_handlers),
        library_test(the_program_runs_while_a_profile_has_the_smallest_threshold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
