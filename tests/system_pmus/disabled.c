/* Components that are disabled, by the program, the environment or the machine. */
#include "sim/sim.h"
#include "support/check.h"

#include <stdlib.h>

enum { CPU, UNCORE };

static int machine_up(void **state)
{
    (void)state;
    sim_boot(SIM_INTEL);
    sim_add_imc(0, "0");
    sim_add_topdown(1);
    sim_privileged(true);
    return 0;
}

static int machine_down(void **state)
{
    unsetenv("PAPI_DISABLE_COMPONENTS");
    return library_down(state);
}

static void assert_unlistable(int component, const char *reason)
{
    static const int kinds[] = {PAPI_NATIVE_MASK, PAPI_PRESET_MASK, PAPI_UE_MASK};
    assert_int_not_equal(PAPI_get_component_info(component)->disabled, 0);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        for (int modifier = PAPI_ENUM_EVENTS; modifier <= PAPI_NTV_ENUM_GROUPS; modifier++) {
            int code = kinds[i];
            assert_refused(PAPI_enum_cmp_event(&code, modifier, component), PAPI_ENOCMP, reason);
            assert_int_equal(code, kinds[i]);
        }
}

static void listing_one_that_the_program_turned_off(void **state)
{
    int kept;
    assert_int_equal(library_up(state), 0);
    assert_ok(PAPI_event_name_to_code("perf_event_uncore:::MEMORY_READ_BYTES", &kept));
    PAPI_shutdown();
    assert_ok(PAPI_disable_component(UNCORE));
    assert_int_equal(library_up(state), 0);
    assert_unlistable(UNCORE, "PAPI_disable_component");
    assert_code(PAPI_enum_event(&kept, PAPI_ENUM_EVENTS), PAPI_ENOCMP);
    assert_code(PAPI_enum_event(&kept, PAPI_NTV_ENUM_UMASKS), PAPI_ENOCMP);
}

static void listing_each_that_this_machine_lacks(void **state)
{
    sim_boot(SIM_NO_PMU);
    assert_int_equal(library_up(state), 0);
    int disabled = 0;
    for (int component = 0; component < PAPI_num_components(); component++)
        if (PAPI_get_component_info(component)->disabled) {
            assert_unlistable(component, " is disabled: ");
            disabled++;
        }
    assert_true(disabled >= 4);
}

static void listing_one_that_this_user_may_not_count(void **state)
{
    sim_privileged(false);
    sim_paranoid(3);
    assert_int_equal(library_up(state), 0);
    assert_unlistable(UNCORE, "perf_event_paranoid");
    /* getrusage stands in for a few of the CPU component's events. */
    assert_contains(PAPI_get_component_info(CPU)->partially_disabled_reason, "perf_event_paranoid");
    assert_ok(PAPI_enum_event(&(int){PAPI_NATIVE_MASK}, PAPI_ENUM_FIRST));
    /* `tally list --all` and papi_avail still show what cannot be counted. */
    assert_ok(PAPI_enum_cmp_event(&(int){PAPI_NATIVE_MASK}, TALLY_ENUM_FIRST_KNOWN, UNCORE));
    assert_ok(PAPI_enum_event(&(int){PAPI_PRESET_MASK}, PAPI_ENUM_EVENTS));
}

static void the_environment_turns_off_those_that_it_names(void **state)
{
    static const char *const settings[] = {"perf_event_uncore,topdown", "topdown:peu",
                                           ",rocm, topdown,,perf_event_uncore:"};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        PAPI_shutdown();
        setenv("PAPI_DISABLE_COMPONENTS", settings[i], 1);
        assert_int_equal(library_up(state), 0);
        assert_unlistable(UNCORE, "$PAPI_DISABLE_COMPONENTS");
        assert_unlistable(PAPI_get_component_index("topdown"), "$PAPI_DISABLE_COMPONENTS");
        assert_refused(PAPI_query_named_event("peu:::MEMORY_READ_BYTES"), PAPI_ECMP_DISABLED,
                       "$PAPI_DISABLE_COMPONENTS");
        assert_ok(PAPI_query_event(PAPI_TOT_CYC));
    }
    PAPI_shutdown();
    setenv("PAPI_DISABLE_COMPONENTS", "perf_even,top,perf_event_uncore2", 1);
    assert_int_equal(library_up(state), 0);
    assert_ok(PAPI_query_named_event("MEMORY_READ_BYTES"));
    assert_ok(PAPI_query_named_event("TOPDOWN_RETIRING_PERC"));
}

static void the_environment_can_turn_off_the_cpu(void **state)
{
    setenv("PAPI_DISABLE_COMPONENTS", "perf_event", 1);
    assert_int_equal(library_up(state), 0);
    assert_refused(PAPI_query_event(PAPI_TOT_CYC), PAPI_ECMP_DISABLED, "$PAPI_DISABLE_COMPONENTS");
    assert_code(PAPI_enum_event(&(int){PAPI_NATIVE_MASK}, PAPI_ENUM_FIRST), PAPI_ENOCMP);
    assert_ok(PAPI_query_named_event("perf_event_uncore:::MEMORY_READ_BYTES"));
}

#define machine_test(function) cmocka_unit_test_setup_teardown(function, machine_up, machine_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        machine_test(listing_one_that_the_program_turned_off),
        machine_test(listing_each_that_this_machine_lacks),
        machine_test(listing_one_that_this_user_may_not_count),
        machine_test(the_environment_turns_off_those_that_it_names),
        machine_test(the_environment_can_turn_off_the_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
