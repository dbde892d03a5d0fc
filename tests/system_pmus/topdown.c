/* The topdown component on the simulated kernel. */
#include "sim/sim.h"
#include "support/check.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    double percent;
} expected[] = {
    {"RETIRING", 40},  {"BAD_SPEC", 10},  {"FE_BOUND", 20},     {"BE_BOUND", 30},
    {"HEAVY_OPS", 5},  {"LIGHT_OPS", 35}, {"BR_MISPREDICT", 8}, {"MACHINE_CLEARS", 2},
    {"FETCH_LAT", 15}, {"FETCH_BAND", 5}, {"MEM_BOUND", 25},    {"CORE_BOUND", 5},
};

static void pipeline_run(void)
{
    sim_run(1000000, SIM_RAW(0x400, 1000), SIM_RAW(0x8000, 400), SIM_RAW(0x8100, 100), SIM_RAW(0x8200, 200),
            SIM_RAW(0x8300, 300), SIM_RAW(0x8400, 50), SIM_RAW(0x8500, 80), SIM_RAW(0x8600, 150),
            SIM_RAW(0x8700, 250), SIM_HW(INSTRUCTIONS, 77));
}

/* As Caliper and Extrae do: a set bound to the component, running beside the CPU's. */
static void metrics_check(int count)
{
    int set = PAPI_NULL, beside = PAPI_NULL;
    long long bits[12], instructions;
    assert_ok(PAPI_create_eventset(&set));
    assert_ok(PAPI_assign_eventset_component(set, PAPI_get_component_index("topdown")));
    for (int i = 0; i < count; i++) {
        char name[64];
        snprintf(name, sizeof name, "%sTOPDOWN_%s_PERC", i % 2 ? "topdown:::" : "", expected[i].name);
        assert_ok(PAPI_add_named_event(set, name));
    }
    assert_ok(PAPI_create_eventset(&beside));
    assert_ok(PAPI_add_event(beside, PAPI_TOT_INS));
    assert_ok(PAPI_start(beside));
    assert_ok(PAPI_start(set));
    sim_run(1000000, SIM_RAW(0x400, 999), SIM_RAW(0x8000, 999));
    assert_ok(PAPI_reset(set));
    pipeline_run();
    assert_ok(PAPI_stop(set, bits));
    assert_ok(PAPI_stop(beside, &instructions));
    assert_int_equal(instructions, 77);
    for (int i = 0; i < count; i++) {
        double percent;
        memcpy(&percent, &bits[i], sizeof percent);
        assert_float_equal(percent, expected[i].percent, 1e-4);
    }
    assert_int_equal(PAPI_get_component_info(PAPI_get_eventset_component(set))->num_native_events, count);
}

static void both_levels(void **state)
{
    sim_boot(SIM_INTEL);
    sim_add_topdown(2);
    assert_int_equal(library_up(state), 0);
    metrics_check(12);
}

static void level_1_alone(void **state)
{
    sim_boot(SIM_INTEL);
    sim_add_topdown(1);
    assert_int_equal(library_up(state), 0);
    metrics_check(4);
    assert_refused(PAPI_query_named_event("TOPDOWN_MEM_BOUND_PERC"), PAPI_ENOEVNT, "level 2");
}

static void performance_cores_of_a_hybrid(void **state)
{
    sim_boot(SIM_HYBRID);
    assert_int_equal(library_up(state), 0);
    metrics_check(12);
}

static void other_cpus_give_the_reason(void **state)
{
    sim_boot(SIM_AMD);
    assert_int_equal(library_up(state), 0);
    assert_true(PAPI_query_named_event("TOPDOWN_RETIRING_PERC") < 0);
    assert_contains(tally_last_error(), "Ice Lake");
    assert_int_equal(PAPI_get_component_info(PAPI_get_component_index("topdown"))->num_native_events, 0);
}

/* As RHEL 8 does in a KVM guest. */
static void events_that_are_listed_with_no_slots_counter_disable_it(void **state)
{
    static const char *const names[] = {"topdown-retiring", "topdown-bad-spec", "topdown-fe-bound",
                                        "topdown-be-bound"};
    sim_boot(SIM_INTEL);
    sim_add_event("cpu", "slots", "event=0x00,umask=0x4", NULL, NULL);
    for (int i = 0; i < 4; i++) {
        char terms[32];
        snprintf(terms, sizeof terms, "event=0x00,umask=%#x", 0x80 + i);
        sim_add_event("cpu", names[i], terms, NULL, NULL);
    }
    assert_int_equal(library_up(state), 0);
    const PAPI_component_info_t *const info = PAPI_get_component_info(PAPI_get_component_index("topdown"));
    assert_int_not_equal(info->disabled, 0);
    assert_contains(info->disabled_reason, "no slots counter");
    assert_true(PAPI_query_named_event("TOPDOWN_RETIRING_PERC") < 0);
    assert_contains(tally_last_error(), "no slots counter");
}

static void a_lack_of_permission_is_not_taken_for_a_lack_of_slots(void **state)
{
    sim_boot(SIM_HYBRID);
    sim_paranoid(3);
    assert_int_equal(library_up(state), 0);
    assert_refused(PAPI_query_named_event("TOPDOWN_RETIRING_PERC"), PAPI_EPERM, "perf_event_paranoid");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(both_levels, library_down),
        cmocka_unit_test_teardown(level_1_alone, library_down),
        cmocka_unit_test_teardown(performance_cores_of_a_hybrid, library_down),
        cmocka_unit_test_teardown(other_cpus_give_the_reason, library_down),
        cmocka_unit_test_teardown(events_that_are_listed_with_no_slots_counter_disable_it, library_down),
        cmocka_unit_test_teardown(a_lack_of_permission_is_not_taken_for_a_lack_of_slots, library_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
