/* Overflow handlers on the real kernel: when they run, what they get, and what they may call. */
#include "support/work.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { TOUCH_CODE_SIZE = 512, MANY = 5000 };

static _Thread_local struct {
    int set;
    volatile long calls, by_event[4], in_touch, wrong;
} seen;

static void *context_pc(const ucontext_t *context)
{
#if defined(__aarch64__)
    return (void *)context->uc_mcontext.pc;
#elif defined(__powerpc64__)
    return (void *)context->uc_mcontext.regs->nip;
#elif defined(__riscv)
    return (void *)context->uc_mcontext.__gregs[REG_PC];
#else
    return (void *)context->uc_mcontext.gregs[REG_RIP];
#endif
}

static void handler(int set, void *address, long long vector, void *context)
{
    int positions[4], number = 4;
    seen.calls++;
    seen.in_touch += (uintptr_t)address - (uintptr_t)pages_touch < TOUCH_CODE_SIZE;
    if (set != seen.set || address != context_pc(context) ||
        PAPI_get_overflow_event_index(set, vector, positions, &number) != PAPI_OK || number < 1)
        seen.wrong++;
    else
        while (number--)
            seen.by_event[positions[number]]++;
}

static int watch(int set)
{
    seen = (__typeof__(seen)){.set = set};
    return set;
}

static void arm(int set, const char *name, int threshold, int flags)
{
    assert_ok(PAPI_overflow(set, code_of(name), threshold, flags, handler));
}

static void calls_match_the_count_and_come_from_the_true_address(void **state)
{
    (void)state;
    skip_without_perf_event();
    const int set = set_of("page-faults");
    static const int thresholds[] = {1, 7, 100, 3000};
    for (int i = 0; i < LENGTH(thresholds); i++) {
        arm(watch(set), "page-faults", thresholds[i], 0);
        assert_int_equal(set_state(set), PAPI_STOPPED | PAPI_OVERFLOWING);
        assert_ok(PAPI_start(set));
        pages_touch(MANY);
        const long long faults = set_stop(set), due = MANY / thresholds[i];
        assert_faults(faults, MANY);
        assert_between(seen.calls, due, (double)faults / thresholds[i]);
        /* The faults of the handler's own first call are delivered at that address too. */
        const long long strays = (faults - MANY) / thresholds[i];
        assert_between(seen.in_touch, due - 1, due + 1 + strays);
        assert_int_equal(seen.wrong, 0);
        long long lost;
        assert_ok(tally_overflow_losses(set, &lost, NULL));
        assert_between(lost, 0, faults - MANY);
    }
}

/* No signal can come until the system call returns. */
static void overflows_inside_one_system_call_all_bring_calls(void **state)
{
    (void)state;
    if (kernel_refusal(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, true, 0, -1))
        skip_because("this user may not count kernel mode");
    const int set = watch(set_of("page-faults:k"));
    arm(set, "page-faults:k", 7, 0);
    const size_t size = (size_t)MANY * getpagesize();
    char *const memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    const int file = open("/proc/self/exe", O_RDONLY);
    assert_ok(PAPI_start(set));
    for (size_t at = 0; at < size; at += size / 500)
        assert_int_equal(pread(file, memory + at, size / 500, 0) > 0, true);
    const long long faults = set_stop(set);
    assert_between(faults, 1000, MANY + STRAY_FAULTS);
    assert_near(seen.calls, faults / 7.0, 1);
    close(file);
    munmap(memory, size);
}

/* As in PAPI. Otherwise runs shorter than a threshold would never be sampled. */
static void a_restart_goes_on_with_the_period(void **state)
{
    (void)state;
    skip_without_perf_event();
    static const int lengths[] = {1, 75, 150};
    for (int i = 0; i < LENGTH(lengths); i++) {
        const int set = watch(set_of("page-faults"));
        long long total = 0;
        arm(set, "page-faults", 100, 0);
        while (total < 3000) {
            assert_ok(PAPI_start(set));
            pages_touch(lengths[i]);
            total += set_stop(set);
        }
        assert_near(seen.calls * 100, total, 199);
        assert_true(seen.in_touch >= seen.calls - 3);
    }
}

static void each_event_has_its_own_threshold_and_siblings_stay_true(void **state)
{
    (void)state;
    skip_without_perf_event();
    const int set = watch(set_of("task-clock", "page-faults", "major-faults", "minor-faults"));
    arm(set, "page-faults", 100, 0);
    arm(set, "minor-faults", 250, 0);
    long long values[4];
    assert_ok(PAPI_start(set));
    const long long began = cpu_time();
    pages_touch(MANY);
    const long long spent = cpu_time() - began;
    assert_ok(PAPI_stop(set, values));
    assert_faults(values[1], MANY);
    assert_faults(values[3], MANY);
    assert_between(values[0], spent * 0.9, 1e12);
    assert_true(seen.by_event[0] == 0 && seen.by_event[2] == 0 && seen.wrong == 0);
    assert_int_equal(seen.by_event[1], MANY / 100);
    assert_int_equal(seen.by_event[3], MANY / 250);
}

/* The clock's timer skips overflows that land in kernel mode, or while a host has paused this machine. */
static void a_clock_added_second_loses_no_time(void **state)
{
    (void)state;
    const int set = watch(set_of("page-faults", "task-clock"));
    arm(set, "task-clock", 2 * MS, 0);
    long long values[2];
    assert_ok(PAPI_start(set));
    cpu_spin(200 * MS);
    assert_ok(PAPI_stop(set, values));
    assert_between(values[1], 195 * MS, 1e12);
    skip_on(sample_rate_flaw(500));
    assert_between(seen.by_event[1], 85, values[1] / (2.0 * MS) + 1);
}

static void threshold_0_disarms(void **state)
{
    (void)state;
    skip_without_perf_event();
    const int set = watch(set_of("page-faults", "minor-faults"));
    arm(set, "page-faults", 10, 0);
    arm(set, "minor-faults", 100, 0);
    assert_ok(PAPI_overflow(set, code_of("page-faults"), 0, 0, NULL));
    assert_ok(PAPI_start(set));
    assert_code(PAPI_overflow(set, code_of("minor-faults"), 0, 0, NULL), PAPI_EISRUN);
    pages_touch(PAGES);
    assert_ok(PAPI_stop(set, NULL));
    assert_true(seen.by_event[0] == 0 && seen.by_event[1] == PAGES / 100);

    assert_ok(PAPI_overflow(watch(set), code_of("minor-faults"), 0, 0, NULL));
    assert_int_equal(set_state(set), PAPI_STOPPED);
    assert_ok(PAPI_start(set));
    pages_touch(PAGES);
    assert_faults(set_stop(set), PAGES);
    assert_int_equal(seen.calls, 0);
    assert_int_equal(perf_descriptors_open(), 2);
    assert_code(PAPI_overflow(set, code_of("task-clock"), 10, 0, handler), PAPI_ENOEVNT);
}

static void overflow_follows_its_event_when_others_come_and_go(void **state)
{
    (void)state;
    const int set = watch(set_of("task-clock", "page-faults"));
    arm(set, "page-faults", 100, 0);
    assert_ok(PAPI_remove_named_event(set, "task-clock"));
    assert_ok(PAPI_start(set_add(set, "minor-faults")));
    pages_touch(PAGES);
    assert_ok(PAPI_stop(set, NULL));
    assert_true(seen.calls == PAGES / 100 && seen.by_event[0] == seen.calls);
    assert_ok(PAPI_remove_named_event(set, "page-faults"));
    assert_int_equal(set_state(set), PAPI_STOPPED);
}

static void *sample_itself(void *set)
{
    assert_ok(PAPI_start(watch(*(int *)set)));
    pages_touch(MANY);
    const long long faults = set_stop(*(int *)set);
    assert_between(seen.calls, MANY / 50.0, faults / 50.0);
    assert_int_equal(seen.wrong, 0);
    return NULL;
}

static void a_signal_goes_only_to_the_thread_that_started_the_set(void **state)
{
    (void)state;
    int sets[6];
    pthread_t threads[LENGTH(sets)];
    watch(PAPI_NULL);
    for (int i = 0; i < LENGTH(sets); i++) {
        arm(sets[i] = set_of("page-faults"), "page-faults", 50, 0);
        pthread_create(&threads[i], NULL, sample_itself, &sets[i]);
    }
    pages_touch(MANY);
    for (int i = 0; i < LENGTH(sets); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(seen.calls, 0);
}

static void handler_that_asks(int set, void *address, long long vector, void *context)
{
    static long long last;
    long long values[2];
    int codes[2], number = 2;
    handler(set, address, vector, context);
    if (PAPI_read(set, values) != PAPI_OK || values[0] < last ||
        PAPI_list_events(set, codes, &number) != PAPI_OK || number != 2 ||
        PAPI_get_eventset_component(set) != 0 || !PAPI_strerror(PAPI_EINVAL))
        seen.wrong++;
    last = values[0];
}

/* The program spends its time inside the library, holding whatever locks that takes. */
static void the_handler_may_ask_about_its_set_at_any_moment(void **state)
{
    (void)state;
    skip_without_perf_event();
    const int set = watch(set_of("task-clock", "page-faults"));
    assert_ok(PAPI_overflow(set, code_of("task-clock"), 100000, 0, handler_that_asks));
    alarm(120);
    assert_ok(PAPI_start(set));
    while (seen.calls < 500) {
        set_read(set);
        code_of("perf::PAGE-FAULTS");
        set_free(set_new());
    }
    assert_ok(PAPI_stop(set, NULL));
    alarm(0);
    assert_int_equal(seen.wrong, 0);
}

static void handler_that_stops(int set, void *address, long long vector, void *context)
{
    handler(set, address, vector, context);
    seen.wrong += PAPI_stop(set, NULL) != PAPI_OK;
}

static void the_handler_may_stop_its_set(void **state)
{
    (void)state;
    skip_without_perf_event();
    const int set = watch(set_of("page-faults"));
    assert_ok(PAPI_overflow(set, code_of("page-faults"), PAGES, 0, handler_that_stops));
    assert_ok(PAPI_start(set));
    pages_touch(MANY);
    assert_true(seen.calls == 1 && seen.wrong == 0);
    assert_faults(set_read(set), PAGES);
}

static long long taken_in_handler;

static void timer_accum(int signal)
{
    (void)signal;
    seen.calls++;
    // NOLINTNEXTLINE(bugprone-signal-handler): that it is safe here is the point
    seen.wrong += PAPI_accum(seen.set, &taken_in_handler) != PAPI_OK;
}

/* Extrae reads from a timer of its own. Each fault must go to exactly one of the two sums. */
static void an_accum_may_interrupt_an_accum(void **state)
{
    (void)state;
    skip_without_perf_event();
    const int set = watch(set_of("page-faults"));
    long long taken = 0, touched = 0;
    signal(SIGALRM, timer_accum);
    assert_ok(PAPI_start(set));
    ualarm(200, 200);
    for (; seen.calls < 1000; touched++) {
        pages_touch(1);
        assert_ok(PAPI_accum(set, &taken));
    }
    ualarm(0, 0);
    signal(SIGALRM, SIG_DFL);
    assert_int_equal(seen.wrong, 0);
    assert_faults(taken + taken_in_handler + set_stop(set), touched);
}

static void the_programs_own_handler_comes_back_at_shutdown(void **state)
{
    (void)state;
    const int number = PAPI_get_component_info(0)->hardware_intr_sig;
    signal(number, timer_accum);
    const int set = watch(set_of("page-faults"));
    arm(set, "page-faults", 100, 0);
    assert_ok(PAPI_start(set));
    PAPI_shutdown();
    assert_ptr_equal(signal(number, SIG_DFL), timer_accum);
    assert_ptr_equal(signal(SIGIO, SIG_DFL), SIG_DFL);
}

/* Each step is far longer than a timer's tick, and brings one threshold's worth of events. */
static void paced_work_run(int set)
{
    assert_ok(PAPI_start(set));
    for (int step = 0; step < 5; step++) {
        pages_touch(PAGES);
        cpu_spin(30 * MS);
    }
}

static void a_timer_serves_on_request(void **state)
{
    (void)state;
    const int set = watch(set_of("task-clock", "page-faults"));
    arm(set, "page-faults", PAGES, PAPI_OVERFLOW_FORCE_SW);
    paced_work_run(set);
    long long values[2];
    assert_ok(PAPI_stop(set, values));
    assert_faults(values[1], 5 * PAGES);
    assert_int_equal(seen.by_event[1], 5);
    assert_int_equal(seen.wrong, 0);
    cpu_spin(30 * MS);
    assert_int_equal(seen.calls, 5);
}

static void a_stop_delivers_what_the_timer_has_not_seen(void **state)
{
    (void)state;
    assert_ok(PAPI_set_opt(PAPI_DEF_ITIMER_NS, &(PAPI_option_t){.itimer.ns = 2000 * MS}));
    const int set = watch(set_of("page-faults"));
    arm(set, "page-faults", PAGES, PAPI_OVERFLOW_FORCE_SW);
    assert_ok(PAPI_start(set));
    pages_touch(PAGES);
    assert_int_equal(seen.calls, 0);
    assert_ok(PAPI_stop(set, NULL));
    assert_int_equal(seen.calls, 1);
}

static void a_timer_serves_derived_events(void **state)
{
    (void)state;
    assert_ok(tally_define_events("TWICE, page-faults|minor-faults|+\n", "test"));
    const int set = watch(set_of("TWICE"));
    arm(set, "TWICE", 2 * PAGES, PAPI_OVERFLOW_FORCE_SW);
    paced_work_run(set);
    assert_ok(PAPI_stop(set, NULL));
    assert_int_equal(seen.by_event[0], 5);
}

static void accum_and_reset_do_not_disturb_sampling(void **state)
{
    (void)state;
    for (int flags = 0; flags <= PAPI_OVERFLOW_FORCE_SW; flags += PAPI_OVERFLOW_FORCE_SW) {
        const int set = watch(set_of("page-faults"));
        long long sum = 0;
        arm(set, "page-faults", PAGES, flags);
        assert_ok(PAPI_start(set));
        for (int step = 0; step < 4; step++) {
            pages_touch(PAGES * 3 / 4);
            cpu_spin(25 * MS);
            assert_ok(PAPI_accum(set, &sum));
        }
        assert_ok(PAPI_stop(set, NULL));
        assert_faults(sum, 3 * PAGES);
        assert_int_equal(seen.calls, 3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        library_test(calls_match_the_count_and_come_from_the_true_address),
        library_test(overflows_inside_one_system_call_all_bring_calls),
        library_test(a_restart_goes_on_with_the_period),
        library_test(each_event_has_its_own_threshold_and_siblings_stay_true),
        library_test(a_clock_added_second_loses_no_time),
        library_test(threshold_0_disarms),
        library_test(overflow_follows_its_event_when_others_come_and_go),
        library_test(a_signal_goes_only_to_the_thread_that_started_the_set),
        library_test(the_handler_may_ask_about_its_set_at_any_moment),
        library_test(the_handler_may_stop_its_set),
        library_test(an_accum_may_interrupt_an_accum),
        library_test(the_programs_own_handler_comes_back_at_shutdown),
        library_test(a_timer_serves_on_request),
        library_test(a_stop_delivers_what_the_timer_has_not_seen),
        library_test(a_timer_serves_derived_events),
        library_test(accum_and_reset_do_not_disturb_sampling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
