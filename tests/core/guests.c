/* On simulated virtual machines whose host keeps counters, so that they open and run but never move. */
#include "sim/fixture.h"

#include <stdio.h>

static int raw_add(int set, int code)
{
    char name[16];
    snprintf(name, sizeof name, "r%04x", code);
    return PAPI_add_named_event(set, name);
}

static void assert_stuck(int result, int expected)
{
    assert_refused(result, expected, "at 0");
    struct tally_failure failure = {.size = sizeof failure};
    assert_ok(tally_last_failure(&failure));
    assert_int_equal(failure.kind, TALLY_FAILURE_STUCK_COUNTER);
    assert_contains(failure.remedy, "host");
}

static void with_every_counter_dead_only_software_events_are_offered(void **state)
{
    (void)state;
    static const char *const names[] = {"PAPI_TOT_CYC", "instructions", "PAPI_BR_MSP", "r0001"};
    boot(SIM_AMD);
    sim_dead_counters(6);
    const int sets[] = {set_of("task-clock"), set_add(set_multiplexed(), "task-clock"), set_of("task-clock")};
    assert_ok(set_inherit(sets[2]));
    for (int i = 0; i < LENGTH(names); i++) {
        assert_stuck(PAPI_query_named_event(names[i]), PAPI_ENOEVNT);
        for (int each = 0; each < LENGTH(sets); each++)
            assert_stuck(PAPI_add_named_event(sets[each], names[i]), PAPI_ENOEVNT);
    }
    assert_contains(PAPI_get_component_info(0)->partially_disabled_reason, "stay at 0");
    assert_ok(PAPI_start(sets[0]));
    sim_run(MS, SIM_HW(CPU_CYCLES, 5));
    assert_int_equal(set_stop(sets[0]), MS);

    sim_dead_counters(0);
    assert_ok(PAPI_query_named_event(names[0]));
}

/* A multiplexed event would take turns on the dead counter too, and come out low. */
static void a_set_is_kept_to_the_counters_that_move(void **state)
{
    static const struct {
        enum sim_machine machine;
        bool watchdog;
        int room;
    } guests[] = {{SIM_AMD, false, 5}, {SIM_AMD, true, 4}, {SIM_INTEL, false, 3}, {SIM_ARM64, false, 5}};
    for (int way = 0; way < 2 * LENGTH(guests); way++) {
        const int room = guests[way / 2].room;
        boot(guests[way / 2].machine);
        sim_watchdog(guests[way / 2].watchdog);
        sim_dead_counters(1);
        const int set = way % 2 ? set_multiplexed() : set_new();
        struct sim_count work[6];
        for (int i = 0; i < room; i++) {
            work[i] = (struct sim_count)SIM_RAW(0x41 + i, 10);
            assert_ok(raw_add(set, 0x41 + i));
        }
        assert_stuck(raw_add(set, 0x50), PAPI_ECNFLCT);
        long long values[6];
        assert_ok(PAPI_start(set));
        sim_run_counts(0, MS, work, room);
        assert_ok(PAPI_stop(set, values));
        for (int i = 0; i < room; i++)
            assert_int_equal(values[i], 10);
        halt(state);
    }
}

static void an_event_on_a_pair_needs_two_that_move(void **state)
{
    (void)state;
    boot(SIM_AMD);
    sim_dead_counters(1);
    const int set = set_add(set_multiplexed(), "r0103", "r0203", "r0001");
    assert_stuck(raw_add(set, 2), PAPI_ECNFLCT);
}

static void fixed_counters_that_move_are_still_offered(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    sim_dead_counters(4);
    assert_stuck(PAPI_query_named_event("branches"), PAPI_ENOEVNT);
    const int set = set_of("PAPI_TOT_CYC", "PAPI_TOT_INS", "ref-cycles");
    assert_stuck(PAPI_add_named_event(set, "branches"), PAPI_ECNFLCT);
}

static void a_rare_event_stays_at_zero_and_the_counters_are_tested_once(void **state)
{
    (void)state;
    boot(SIM_AMD);
    const int first = set_of("r0001", "r0002");
    assert_ok(PAPI_start(first));
    sim_run(1000 * MS, SIM_HW(CPU_CYCLES, 5));
    assert_int_equal(set_stop(first), 0);
    sim_calls();
    set_of("r0004", "r0005");
    assert_int_equal(sim_calls().open, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(with_every_counter_dead_only_software_events_are_offered),
        sim_test(a_set_is_kept_to_the_counters_that_move),
        sim_test(an_event_on_a_pair_needs_two_that_move),
        sim_test(fixed_counters_that_move_are_still_offered),
        sim_test(a_rare_event_stays_at_zero_and_the_counters_are_tested_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
