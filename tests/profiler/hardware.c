/* `tally record` on a CPU's own counters. */
#include "folded.h"

/* About a thousand samples a second, since the kernel throttles a virtual PMU's slow interrupts. */
enum { REAL_PERIOD = 4000037 };

/* A sampled event takes a second counter. */
static void require_sampling_of(const char *events, int counters)
{
    require_event(events);
    skip_on(pmu_counting_flaw(counters + 1));
    skip_on(pmu_interrupt_flaw());
}

static void cycles_come_by_default(void **state)
{
    (void)state;
    require_sampling_of("PAPI_TOT_CYC", 1);
    expect(0, RECORD "profiler_split 60 5");
    fold("-e PAPI_TOT_CYC");
    assert_true(weight("worker;descend;.*_quarter") > 0);
    fold("");
    assert_near(weight("worker;descend;.*_quarter") / 1e6, 120, 30);
}

/* These need no counter, but only here do they run on arm64. */
static void kernel_time_and_waits_are_placed(void **state)
{
    (void)state;
    require_event("PAPI_TOT_CYC");
    require_kernel_ticks();
    expect(0, RECORD "-e task-clock profiler_spender kernel 80");
    fold("");
    assert_near(weight("^_start;.*;main;scene_kernel;load") / 1e6, 80, 20);
    expect(0, RECORD "-e task-clock profiler_spender waits 100 >measured");
    fold("-e wall");
    assert_true(weight("^_start;.*;main;scene_waits;nap;") / 1e6 > 0.95 * measured("nap"));
    assert_true(weight("contender;.*pthread_mutex_lock") / 1e6 > 0.95 * measured("contender"));
    expect(0, RECORD "-e task-clock profiler_spender yields >measured");
    fold("-e wall");
    assert_true(weight("^_start;.*;main;scene_yields;yield_often;.*ready to run") / 1e6 >
                0.5 * measured("yield_often"));
    expect(0, RECORD "profiler_fragile set_ids");
    expect(0, RECORD "profiler_fragile next_symbol");
    expect(0, RECORD "profiler_sandbox");
    expect(0, RECORD "profiler_sandbox_unoptimised");
}

static void cycles_sample_and_instructions_follow(void **state)
{
    (void)state;
    require_sampling_of("PAPI_TOT_CYC,PAPI_TOT_INS", 2);
    const bool exact = pmu_emulated();
    expect(0, RECORD "-e PAPI_TOT_CYC@%d,PAPI_TOT_INS@0 profiler_split %d", exact ? 200003 : REAL_PERIOD,
           exact ? 40 : 600);
    fold("");
    /* The program splits its time. A real CPU's clock rate varies, and its instructions a cycle can halve
     * with a loop's alignment or a busy sibling thread. */
    assert_near(percent("three_quarters"), 75, exact ? 5 : 10);
    assert_true(percent("worker;(descend;){200}[a-z]+_quarter") > 98);
    fold("-e PAPI_TOT_INS");
    assert_near(percent("three_quarters"), 75, exact ? 5 : 20);
    assert_true(percent("_quarter") > 95);
}

static void a_signal_handler_is_unwound(void **state)
{
    (void)state;
    require_sampling_of("PAPI_TOT_CYC", 1);
    expect(0, RECORD "-e PAPI_TOT_CYC@%d profiler_subject signals",
           pmu_emulated() ? 500009 : REAL_PERIOD / 2);
    fold("");
    assert_near(percent("main;scene_signals;.*;on_user_signal;other_work"), 33, 10);
}

/* At this rate, many threads end with an overflow due. */
static void a_thread_may_end_with_an_overflow_due(void **state)
{
    (void)state;
    require_event("PAPI_TOT_CYC");
    expect(0, RECORD "-e PAPI_TOT_CYC@4001 profiler_subject threads 50");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cycles_come_by_default),
        cmocka_unit_test(cycles_sample_and_instructions_follow),
        cmocka_unit_test(kernel_time_and_waits_are_placed),
        cmocka_unit_test(a_signal_handler_is_unwound),
        cmocka_unit_test(a_thread_may_end_with_an_overflow_due),
    };
    return cmocka_run_group_tests(tests, profiler_up, runner_down);
}
