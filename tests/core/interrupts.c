/* Overflow of hardware events on simulated machines, where counters are scarce or hybrid. */
#include "sim/fixture.h"

#include <errno.h>
#include <signal.h>

static volatile int calls;

static void handler(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    calls++;
}

static void sampling_start(int set, const char *name)
{
    calls = 0;
    assert_ok(PAPI_overflow(set, code_of(name), 1000, 0, handler));
    assert_ok(PAPI_start(set));
}

static void sampling_works_with_or_without_a_counter_to_spare(void **state)
{
    for (int way = 0; way < 4; way++) {
        boot(SIM_INTEL);
        sim_counters(way % 2 ? 2 : 4);
        if (way / 2)
            sim_user_reads(false);
        const int set = set_of("branches", "branch-misses");
        long long values[2];
        sampling_start(set, "branch-misses");
        for (int step = 0; step < 1000; step++)
            sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 7000), SIM_HW(BRANCH_MISSES, 333));
        assert_int_equal(set_read(set), 7000000);
        assert_ok(PAPI_stop(set, values));
        assert_true(values[0] == 7000000 && values[1] == 333000);
        assert_int_equal(calls, 333);
        halt(state);
    }
}

static int throttled_run(void)
{
    const int set = set_of("branches");
    sampling_start(set, "branches");
    for (int step = 0; step < 3; step++) {
        sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 5000));
        if (step < 2)
            sim_throttle(step == 0);
    }
    return set;
}

static void throttling_is_counted_and_leaves_the_count_true(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int set = throttled_run();
    long long lost, throttled;
    assert_int_equal(set_stop(set), 15000);
    assert_ok(tally_overflow_losses(set, &lost, &throttled));
    assert_int_equal(calls, 10);
    assert_int_equal(lost, 5);
    assert_int_equal(throttled, 1);
}

static void a_count_that_throttling_spoilt_is_an_error(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    sim_counters(1);
    const int set = throttled_run();
    assert_refused(PAPI_read(set, &(long long){0}), PAPI_ECLOST, "threshold");
    assert_code(PAPI_stop(set, &(long long){0}), PAPI_ECLOST);
}

/* Returns the calls made by the stop. A throttled counter is one whose interrupts do not come. */
static int stop_with_missing(int thresholds)
{
    const int set = set_of("branches");
    sampling_start(set, "branches");
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 3000));
    sim_throttle(true);
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 1000ULL * thresholds));
    sim_throttle(false);
    assert_int_equal(calls, 3);
    assert_ok(PAPI_stop(set, NULL));
    return calls - 3;
}

static void a_stop_stands_in_for_one_late_interrupt_and_no_more(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    assert_int_equal(stop_with_missing(0), 0);
    assert_int_equal(stop_with_missing(1), 1);
    assert_int_equal(stop_with_missing(2), 0);
}

static void a_stop_that_stands_in_drops_no_other_events_overflows(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int set = set_of("branches", "branch-misses");
    assert_ok(PAPI_overflow(set, code_of("branch-misses"), 1000, 0, handler));
    sampling_start(set, "branches");
    sim_throttle(true);
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 1000));
    sim_throttle(false);

    /* The first of these shows the library the throttling. The rest reach the ring, but their signal
     * is still on its way. */
    sim_run(MS, SIM_HW(BRANCH_MISSES, 1000));
    signal_mask(SIG_BLOCK, SIGURG);
    sim_run(MS, SIM_HW(BRANCH_MISSES, 3000));
    assert_ok(PAPI_stop(set, NULL));
    signal_mask(SIG_UNBLOCK, SIGURG);
    assert_int_equal(calls, 5);
}

static void overflows_that_pass_while_the_counter_is_paused_are_made_up(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int set = set_of("branches");
    sampling_start(set, "branches");
    signal_mask(SIG_BLOCK, SIGURG);
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 500500));
    signal_mask(SIG_UNBLOCK, SIGURG);
    assert_int_equal(calls, 500);
    assert_int_equal(set_stop(set), 500500);
    assert_int_equal(calls, 500);
}

static void handler_that_branches(int set, void *address, long long vector, void *context)
{
    handler(set, address, vector, context);
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 2000));
}

static void a_handlers_events_are_left_out_with_or_without_a_counter_to_spare(void **state)
{
    for (int counters = 1; counters <= 2; counters++) {
        boot(SIM_INTEL);
        sim_counters(counters);
        const int set = set_of("branches");
        calls = 0;
        assert_ok(PAPI_overflow(set, code_of("branches"), 1000, 0, handler_that_branches));
        assert_ok(PAPI_start(set));
        for (int step = 0; step < 6; step++)
            sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 1000));
        assert_int_equal(set_stop(set), 6000);
        assert_int_equal(calls, 6);
        halt(state);
    }
}

static void a_heavy_handler_gets_one_call_for_each_interrupt(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int set = set_of("branches");
    calls = 0;
    assert_ok(PAPI_overflow(set, code_of("branches"), 1000, 0, handler_that_branches));
    assert_ok(PAPI_start(set));
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 1000));
    signal_mask(SIG_BLOCK, SIGURG);
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 3000));
    signal_mask(SIG_UNBLOCK, SIGURG);
    long long lost;
    assert_int_equal(set_stop(set), 4000);
    assert_ok(tally_overflow_losses(set, &lost, NULL));
    assert_int_equal(calls, 2);
    assert_int_equal(lost, 2);
}

static void a_storm_is_slowed_even_while_the_signal_is_blocked(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    sim_counters(1);
    const int set = set_of("branches");
    sampling_start(set, "branches");
    const int published = PAPI_get_component_info(0)->hardware_intr_sig;
    signal_mask(SIG_BLOCK, published);
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 400000));
    /* In a livelock, signal after signal finds the same registers. */
    for (volatile int i = 0; i < 1000; i++)
        raise(SIGURG);
    long long lost, throttled;
    assert_ok(tally_overflow_losses(set, &lost, &throttled));
    assert_int_equal(calls, 0);
    signal_mask(SIG_UNBLOCK, published);
    assert_true(calls > 0 && throttled > 0);
    assert_int_equal(set_stop(set), 400000);
}

static void a_hybrid_cpu_samples_on_both_core_types(void **state)
{
    (void)state;
    boot(SIM_HYBRID);
    const int set = set_of("PAPI_TOT_INS");
    sampling_start(set, "PAPI_TOT_INS");
    for (int step = 0; step < 40; step++) {
        sim_migrate(step % SIM_CPUS);
        sim_run(MS, SIM_HW(INSTRUCTIONS, 500));
    }
    assert_int_equal(set_stop(set), 20000);
    assert_int_equal(calls, 20);
}

static void without_locked_memory_a_timer_stands_in_unless_hardware_is_demanded(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    sim_map_error(EPERM);
    const int set = set_of("branches");
    int result = PAPI_overflow(set, code_of("branches"), 1000, PAPI_OVERFLOW_HARDWARE, handler);
    if (result == PAPI_OK)
        result = PAPI_start(set);
    assert_refused(result, PAPI_EPERM, "perf_event_mlock_kb");

    sampling_start(set, "branches");
    for (int step = 0; step < 3; step++) {
        sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 1000));
        cpu_spin(30 * MS);
    }
    assert_int_equal(set_stop(set), 3000);
    assert_int_equal(calls, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(sampling_works_with_or_without_a_counter_to_spare),
        sim_test(throttling_is_counted_and_leaves_the_count_true),
        sim_test(a_count_that_throttling_spoilt_is_an_error),
        sim_test(a_stop_stands_in_for_one_late_interrupt_and_no_more),
        sim_test(a_stop_that_stands_in_drops_no_other_events_overflows),
        sim_test(overflows_that_pass_while_the_counter_is_paused_are_made_up),
        sim_test(a_handlers_events_are_left_out_with_or_without_a_counter_to_spare),
        sim_test(a_heavy_handler_gets_one_call_for_each_interrupt),
        sim_test(a_storm_is_slowed_even_while_the_signal_is_blocked),
        sim_test(a_hybrid_cpu_samples_on_both_core_types),
        sim_test(without_locked_memory_a_timer_stands_in_unless_hardware_is_demanded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
