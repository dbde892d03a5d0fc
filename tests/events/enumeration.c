/* Walks over events, and what clients read in PAPI_event_info_t. */
#include "helpers.h"

#include <errno.h>
#include <string.h>

static int bars_count(const char *names)
{
    int count = -1;
    for (; *names; names++)
        count += *names == '|';
    return count;
}

static void the_bare_masks_are_the_first_events(void **state)
{
    (void)state;
    machine_start(SIM_NO_PMU);
    code_of("faults:u");
    const int masks[] = {PAPI_NATIVE_MASK, PAPI_PRESET_MASK};
    for (int i = 0; i < 2; i++) {
        int code = masks[i] + 1;
        assert_ok(PAPI_enum_event(&code, PAPI_ENUM_FIRST));
        assert_int_equal(code, masks[i]);
    }
    assert_int_equal(bars_count(walk_names(PAPI_PRESET_MASK, PAPI_ENUM_EVENTS, PAPI_ENUM_EVENTS)), 108 - 1);
    assert_int_equal(bars_count(walk_names(PAPI_NATIVE_MASK, PAPI_ENUM_EVENTS, PAPI_ENUM_EVENTS)),
                     PAPI_get_component_info(0)->num_native_events - 1);
}

static void only_known_walks_give_the_uncountable(void **state)
{
    (void)state;
    machine_start(SIM_NO_PMU);
    sim_add_tracepoint("sched", "sched_switch", 301);
    const char *const uncountable[] = {"|perf::CYCLES|", "|perf::CPU-MIGRATIONS|", "|sched:sched_switch|"};
    sim_calls();
    const char *names = walk_names(PAPI_NATIVE_MASK, TALLY_ENUM_FIRST_KNOWN, TALLY_ENUM_KNOWN);
    assert_true(sim_calls().open <= 1);
    for (int i = 0; i < 3; i++)
        assert_contains(names, uncountable[i]);
    names = walk_names(PAPI_NATIVE_MASK, PAPI_ENUM_FIRST, PAPI_ENUM_EVENTS);
    assert_contains(names, "|perf::TASK-CLOCK|");
    for (int i = 0; i < 3; i++)
        assert_null(strstr(names, uncountable[i]));
    assert_string_equal(walk_names(PAPI_PRESET_MASK, PAPI_PRESET_ENUM_AVAIL, PAPI_PRESET_ENUM_AVAIL), "|");
}

static void masks_are_walked_from_their_event(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    const int event = code_of("perf::PERF_COUNT_HW_CACHE_ITLB");
    assert_string_equal(walk_names(event, PAPI_NTV_ENUM_UMASKS, PAPI_NTV_ENUM_UMASKS),
                        "|perf::PERF_COUNT_HW_CACHE_ITLB:READ|perf::PERF_COUNT_HW_CACHE_ITLB:ACCESS|"
                        "perf::PERF_COUNT_HW_CACHE_ITLB:MISS|");
    assert_string_equal(walk_names(code_of("cycles"), PAPI_NTV_ENUM_UMASKS, PAPI_NTV_ENUM_UMASKS), "|");
    int code = event;
    assert_ok(PAPI_enum_event(&code, PAPI_NTV_ENUM_UMASKS));
    assert_ok(PAPI_enum_event(&code, PAPI_ENUM_EVENTS));
    assert_int_equal(code, code_of("perf::ITLB-LOADS"));
}

static void preset_modifiers_select(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    for (int modifier = PAPI_PRESET_ENUM_AVAIL; modifier <= PAPI_PRESET_ENUM_CPU_AVAIL; modifier++) {
        const bool by_use = modifier == PAPI_PRESET_ENUM_AVAIL || modifier == PAPI_PRESET_ENUM_CPU_AVAIL;
        int code = PAPI_PRESET_MASK, found = 0;
        for (int each = PAPI_PRESET_MASK + 1; each < PAPI_END; each++) {
            PAPI_event_info_t info;
            assert_ok(PAPI_get_event_info(each, &info));
            if (by_use ? info.count > 0
                       : modifier == PAPI_PRESET_ENUM_CPU || info.event_type >> modifier & 1) {
                assert_ok(PAPI_enum_cmp_event(&code, modifier, 0));
                assert_int_equal(code, each);
                found++;
            }
        }
        assert_code(PAPI_enum_event(&code, modifier), PAPI_ENOEVNT);
        assert_true(found > 0);
    }
    assert_code(PAPI_enum_event(&(int){PAPI_PRESET_MASK}, 99), PAPI_EINVAL);
    assert_code(PAPI_enum_event(&(int){0}, PAPI_ENUM_FIRST), PAPI_EINVAL);
    assert_code(PAPI_enum_cmp_event(&(int){PAPI_NATIVE_MASK}, PAPI_ENUM_FIRST, 99), PAPI_ENOCMP);
}

static void other_components_list_with_their_prefix(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    sim_add_imc(0, "0");
    sim_privileged(true);
    int code = PAPI_NATIVE_MASK;
    assert_ok(PAPI_enum_cmp_event(&code, PAPI_ENUM_FIRST, PAPI_get_component_index("perf_event_uncore")));
    const char *const names = walk_names(code, PAPI_ENUM_FIRST, PAPI_ENUM_EVENTS);
    assert_contains(names, "|perf_event_uncore:::uncore_imc_0/cas_count_read/|");
    assert_null(strstr(names, ".scale"));
    assert_null(strstr(walk_names(PAPI_NATIVE_MASK, PAPI_ENUM_FIRST, PAPI_ENUM_EVENTS), "uncore"));
}

static void a_shortage_does_not_shorten_the_list(void **state)
{
    (void)state;
    machine_start(SIM_NO_PMU);
    int code = PAPI_NATIVE_MASK;
    assert_ok(PAPI_enum_event(&code, PAPI_ENUM_FIRST));
    sim_fail_call(0, EMFILE);
    assert_refused(PAPI_enum_event(&code, PAPI_ENUM_EVENTS), PAPI_ESYS, "descriptor");
    assert_ok(PAPI_enum_event(&code, PAPI_ENUM_EVENTS));
    assert_int_equal(code, code_of("perf::CPU-CLOCK"));
}

static void presets_show_their_terms(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    const PAPI_event_info_t *info = info_of("PAPI_TOT_INS");
    assert_int_equal(info->count, 1);
    assert_string_equal(info->derived, "NOT_DERIVED");
    info = info_of("PAPI_DP_OPS");
    assert_string_equal(info->derived, "DERIVED_POSTFIX");
    assert_contains(info->postfix, "|8|*|");
    assert_int_equal(info->count, 4);
    for (unsigned i = 0; i < info->count; i++)
        assert_int_equal(code_of(info->name[i]), info->code[i]);

    machine_start(SIM_NO_PMU);
    info = info_of("PAPI_TOT_CYC");
    assert_int_equal(info->count, 0);
    assert_contains(info->note, "PMU");
    assert_true(info->long_descr[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        machine_test(the_bare_masks_are_the_first_events),
        machine_test(only_known_walks_give_the_uncountable),
        machine_test(masks_are_walked_from_their_event),
        machine_test(preset_modifiers_select),
        machine_test(other_components_list_with_their_prefix),
        machine_test(a_shortage_does_not_shorten_the_list),
        machine_test(presets_show_their_terms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
