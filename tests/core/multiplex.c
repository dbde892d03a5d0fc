/* Multiplexing on simulated machines, where the true counts and times are known. */
#include "sim/fixture.h"

#include <math.h>
#include <stdio.h>

enum { EVENTS = 12, TURN = SIM_ROTATION_NS, ROUND = EVENTS * TURN };

/* Twelve events on four counters. */
static int crowd_new(void)
{
    const int set = set_multiplexed();
    for (int i = 1; i <= EVENTS; i++) {
        char name[16];
        snprintf(name, sizeof name, "r%04x", i);
        set_add(set, name);
    }
    return set;
}

/* Event i occurs i times `amount`. */
static void crowd_run(uint64_t ns, uint64_t amount)
{
    struct sim_count counts[EVENTS];
    for (int i = 1; i <= EVENTS; i++)
        counts[i - 1] = (struct sim_count)SIM_RAW(i, i * amount);
    sim_run_counts(0, ns, counts, EVENTS);
}

static void estimates_and_shares_are_right(void **state)
{
    for (int way = 0; way < 4; way++) {
        boot(SIM_INTEL);
        sim_steal_counters(way == 1);
        if (way >= 2)
            sim_user_reads(way == 3);
        const int set = set_add(crowd_new(), "page-faults");
        assert_ok(PAPI_start(set));
        crowd_run(ROUND, 1200);
        sim_run(1, SIM_SW(PAGE_FAULTS, 7));
        long long counts[EVENTS + 1];
        double values[EVENTS + 1], shares[EVENTS + 1];
        assert_ok(tally_read(set, counts, values, shares));
        for (int i = 0; i < EVENTS; i++) {
            assert_near(counts[i], (i + 1) * 1200, 1);
            assert_near(values[i], (i + 1) * 1200, 1);
            assert_near(shares[i], (way == 1 ? 3.0 : 4.0) / EVENTS, 1e-6);
        }
        assert_true(counts[EVENTS] == 7 && shares[EVENTS] == 1);
        halt(state);
    }
}

static void scaling_keeps_full_precision(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int set = crowd_new();
    const long long amount = 12 * ((1LL << 55) + 1);
    assert_ok(PAPI_start(set));
    crowd_run(ROUND, amount);
    long long counts[EVENTS];
    assert_ok(PAPI_stop(set, counts));
    for (int i = 0; i < EVENTS; i++)
        assert_int_equal(counts[i], (i + 1) * amount);
}

/* With lifetime times, a history of full coverage would leave the last interval unscaled. */
static void each_interval_is_scaled_by_its_own_times(void **state)
{
    for (int way = 0; way < 3; way++) {
        boot(SIM_INTEL);
        const int set = set_add(set_multiplexed(), "r0001", "r0002", "r0003", "r0004");
        long long counts[4] = {0};
        assert_ok(PAPI_start(set));
        crowd_run(100LL * TURN, 5000);
        assert_ok(way == 0 ? PAPI_reset(set) : way == 1 ? PAPI_accum(set, counts) : PAPI_stop(set, counts));
        if (way == 2)
            assert_ok(PAPI_start(set));
        sim_steal_counters(3);
        crowd_run(4 * TURN, 400);
        assert_ok(PAPI_stop(set, counts));
        assert_memory_equal(counts, ((long long[]){400, 800, 1200, 1600}), sizeof counts);
        halt(state);
    }
}

static void a_running_count_never_falls(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int set = crowd_new();
    long long last[EVENTS] = {0}, counts[EVENTS];
    uint64_t seed = 7;
    assert_ok(PAPI_start(set));
    crowd_run(ROUND, 1000000);
    for (int step = 0; step <= 300; step++) {
        const uint64_t burst = random_next(&seed) % 8 ? 0 : random_next(&seed) % 1000000;
        crowd_run(1 + random_next(&seed) % (2 * TURN), burst);
        assert_ok(step < 300 ? PAPI_read(set, counts) : PAPI_stop(set, counts));
        for (int i = 0; i < EVENTS; i++) {
            assert_between(counts[i], last[i], 1e12);
            last[i] = counts[i];
        }
    }
}

/* Most intervals between these reads are too short for an event to have had a turn. */
static void frequent_reads_do_not_bias_the_estimate(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int set = crowd_new();
    long long counts[EVENTS];
    assert_ok(PAPI_start(set));
    for (int step = 0; step < 2 * ROUND / MS; step++) {
        crowd_run(MS, 1000);
        assert_ok(tally_read(set, counts, NULL, NULL));
    }
    assert_ok(PAPI_stop(set, counts));
    for (int i = 0; i < EVENTS; i++)
        assert_near(counts[i], (i + 1) * 2000.0 * ROUND / MS, EVENTS);
}

static void an_event_that_never_ran_is_flagged(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int set = crowd_new();
    long long counts[EVENTS];
    double values[EVENTS], shares[EVENTS];
    assert_ok(PAPI_start(set));
    crowd_run(MS, 100);
    assert_ok(tally_read(set, NULL, values, shares));
    int ran = 0;
    for (int i = 0; i < EVENTS; i++) {
        assert_true(shares[i] == 0 ? isnan(values[i]) : shares[i] == 1 && values[i] == (i + 1) * 100);
        ran += shares[i] > 0;
    }
    assert_int_equal(ran, 4);
    assert_code(PAPI_read(set, counts), PAPI_ECNFLCT);
    assert_code(PAPI_stop(set, counts), PAPI_ECNFLCT);
    assert_int_equal(set_state(set), PAPI_STOPPED | PAPI_MULTIPLEXING);
    for (int i = 0; i < EVENTS; i++)
        assert_true(shares[i] == 0 || counts[i] == (i + 1) * 100);
}

static void a_refused_accum_loses_nothing(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int set = crowd_new();
    long long sums[EVENTS] = {0};
    assert_ok(PAPI_start(set));
    crowd_run(TURN, 100);
    assert_code(PAPI_accum(set, sums), PAPI_ECNFLCT);
    crowd_run(ROUND - TURN, 1100);
    assert_ok(PAPI_accum(set, sums));
    for (int i = 0; i < EVENTS; i++)
        assert_int_equal(sums[i], (i + 1) * 1200);
}

/* The two terms are equal at every moment, while their rate swings wildly. */
static void the_terms_of_a_difference_run_together(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    assert_ok(tally_define_events("GAP, r0001|r0020|-\n", "test"));
    const int set = set_add(crowd_new(), "GAP"); /* which also holds r0001 by itself */
    long long counts[EVENTS + 1];
    uint64_t seed = 3;
    assert_ok(PAPI_start(set));
    crowd_run(2 * ROUND, 0);
    for (int step = 0; step < 100; step++) {
        const uint64_t burst = random_next(&seed) >> (40 + step % 20);
        sim_run(TURN, SIM_RAW(1, burst), SIM_RAW(0x20, burst));
        assert_ok(PAPI_read(set, counts));
        assert_int_equal(counts[EVENTS], 0);
    }
}

static void of_events_too_wide_for_the_pmu_only_a_sum_is_split(void **state)
{
    (void)state;
    boot(SIM_AMD);
    sim_watchdog(true);
    assert_ok(tally_define_events("GAP, r0001|r0002|+|r0003|+|r0004|+|r0005|+|r0006|-\n"
                                  "SUM, r0001|r0002|+|r0003|+|r0004|+|r0005|+|r0006|+\n",
                                  "test"));
    const int set = set_multiplexed();
    assert_refused(PAPI_add_named_event(set, "GAP"), PAPI_ECNFLCT, "even when multiplexing");
    assert_contains(tally_last_error(), "nmi_watchdog=0");
    assert_int_equal(sim_descriptors(), 0);
    assert_ok(PAPI_start(set_add(set, "SUM")));
    crowd_run(ROUND, 1200);
    assert_int_equal(set_stop(set), 21 * 1200);
}

/* As with FLOPS_PER_CYCLE on Skylake-SP, the difference takes all four counters, and the watchdog has the
 * cycles'. */
static void a_ratio_is_split_around_its_difference(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    sim_watchdog(true);
    assert_ok(tally_define_events("EVENT,OVER,FORMULA,\"(r0002 + r0003 + r0004 - r0001) / cycles\"\n"
                                  "EVENT,UNDER,FORMULA,\"cycles / (r0002 + r0003 + r0004 - r0001)\"\n",
                                  "test"));
    const int set = set_add(set_multiplexed(), "OVER", "UNDER");
    double values[2];
    assert_ok(PAPI_start(set));
    sim_run(ROUND, SIM_RAW(1, 1200), SIM_RAW(2, 2400), SIM_RAW(3, 3600), SIM_RAW(4, 4800),
            SIM_HW(CPU_CYCLES, 2400));
    assert_ok(tally_read(set, NULL, values, NULL));
    assert_near(values[0], 4, 1e-6);
    assert_near(values[1], 0.25, 1e-6);
}

/* GPTL's way. */
static void a_full_set_can_be_multiplexed_afterwards(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int set = set_of("r0001", "r0002", "r0003", "r0004");
    assert_code(PAPI_add_named_event(set, "r0005"), PAPI_ECNFLCT);
    assert_ok(PAPI_set_multiplex(set));
    assert_ok(PAPI_start(set_add(set, "r0005")));
    crowd_run(5 * TURN, 50);
    long long counts[5];
    assert_ok(PAPI_stop(set, counts));
    assert_memory_equal(counts, ((long long[]){50, 100, 150, 200, 250}), sizeof counts);
}

static void time_on_the_other_core_type_is_not_multiplexing(void **state)
{
    (void)state;
    boot(SIM_HYBRID);
    sim_counters(1);
    const int set = set_add(set_multiplexed(), "branches", "branch-misses");
    long long counts[2];
    double shares[2];
    assert_ok(PAPI_start(set));
    sim_run(4 * TURN, SIM_HW(BRANCH_INSTRUCTIONS, 8000), SIM_HW(BRANCH_MISSES, 80));
    assert_ok(PAPI_read(set, counts));
    assert_true(counts[0] == 8000 && counts[1] == 80);
    sim_migrate(2);
    sim_run(12 * TURN, SIM_HW(BRANCH_INSTRUCTIONS, 1200), SIM_HW(BRANCH_MISSES, 12));
    assert_ok(tally_read(set, counts, NULL, shares));
    assert_true(counts[0] == 9200 && counts[1] == 92);
    assert_near(shares[0], 0.5, 1e-6);
}

static void a_hybrid_event_with_a_counter_to_itself_is_exact(void **state)
{
    (void)state;
    boot(SIM_HYBRID);
    const int set = set_add(set_multiplexed(), "PAPI_TOT_INS");
    assert_ok(set_inherit(set)); /* as `tally stat` does */
    assert_ok(PAPI_start(set));
    sim_run(MS, SIM_HW(INSTRUCTIONS, 100));
    sim_migrate(3);
    sim_run(9 * MS, SIM_HW(INSTRUCTIONS, 7));
    long long count;
    double share;
    assert_ok(tally_read(set, &count, NULL, &share));
    assert_true(count == 107 && share == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(estimates_and_shares_are_right),
        sim_test(scaling_keeps_full_precision),
        sim_test(each_interval_is_scaled_by_its_own_times),
        sim_test(a_running_count_never_falls),
        sim_test(frequent_reads_do_not_bias_the_estimate),
        sim_test(an_event_that_never_ran_is_flagged),
        sim_test(a_refused_accum_loses_nothing),
        sim_test(the_terms_of_a_difference_run_together),
        sim_test(of_events_too_wide_for_the_pmu_only_a_sum_is_split),
        sim_test(a_ratio_is_split_around_its_difference),
        sim_test(a_full_set_can_be_multiplexed_afterwards),
        sim_test(time_on_the_other_core_type_is_not_multiplexing),
        sim_test(a_hybrid_event_with_a_counter_to_itself_is_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
