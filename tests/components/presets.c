/* A component that supplies presets. It is built in the place of cuda. */
#include "components/meter/meters.h"
#include "sim/fixture.h"

/* After cmocka, which has a fail() of its own. */
#include "os/failure.h"

#define FOLDER "/sys/class/widget"

EVENT_TABLE_DEFINE(events);

enum { FIRST = PAPI_PRESET_MASK + PAPI_MAX_PRESET_EVENTS };

static const struct component_preset presets[] = {
    {"PAPI_WIDGET_OPS", "Operations", "Operations of every width", PAPI_PRESET_BIT_FP},
    {"PAPI_WIDGET_IDLE", "Idle cycles", "Cycles with nothing to do", PAPI_PRESET_BIT_IDL},
    {"PAPI_WIDGET_WIDE", "Wide operations", "Operations of double width", PAPI_PRESET_BIT_FP},
};

static int widget_init(void)
{
    const struct meter_source narrow = source_of_file(FOLDER "/narrow"),
                              wide = source_of_file(FOLDER "/wide");
    meter_offer(&events, &(struct event_spec){.name = "narrow"}, &narrow, 1);
    meter_offer(&events, &(struct event_spec){.name = "wide"}, &wide, 1);
    return event_table_finish(&events, source_try(&narrow) == PAPI_OK
                                           ? PAPI_OK
                                           : fail(PAPI_ENOSUPP, "there is no widget" REMEDY "plug one in"));
}

static int widget_preset_formula(int index, const char **formula)
{
    *formula = index == 0 ? "{widget:::narrow} + 2 * {widget:::wide}" : "{widget:::wide}";
    return index == 1 ? fail(PAPI_ENOEVNT, "this widget is never idle") : PAPI_OK;
}

const struct component widget_component = {
    .name = "widget",
    .description = "An imaginary accelerator",
    .init = widget_init,
    .presets = presets,
    .preset_count = sizeof presets / sizeof *presets,
    .preset_formula = widget_preset_formula,
    EVENT_TABLE_OPERATIONS(events),
    METER_OPERATIONS,
};

static void widget_show(int narrow, int wide)
{
    sim_file(FOLDER "/narrow", "%d\n", narrow);
    sim_file(FOLDER "/wide", "%d\n", wide);
}

static void it_counts_by_its_formula(void **state)
{
    (void)state;
    boot(SIM_NO_PMU);
    widget_show(5, 5);
    assert_ok(tally_define_events("EVENT,TWICE,FORMULA,2 * PAPI_WIDGET_OPS", "test"));
    int set = PAPI_NULL;
    long long counts[2];
    assert_ok(PAPI_create_eventset(&set));
    assert_ok(PAPI_add_named_event(set, "papi_widget_ops"));
    assert_ok(PAPI_add_named_event(set, "TWICE"));
    assert_ok(PAPI_start(set));
    widget_show(8, 15);
    assert_ok(PAPI_stop(set, counts));
    assert_int_equal(counts[0], 23);
    assert_int_equal(counts[1], 46);
}

static void it_is_described_as_its_components(void **state)
{
    (void)state;
    boot(SIM_NO_PMU);
    widget_show(0, 0);
    const int widget = PAPI_get_component_index("widget");
    PAPI_event_info_t info;
    assert_ok(PAPI_get_event_info(FIRST, &info));
    assert_string_equal(info.symbol, "PAPI_WIDGET_OPS");
    assert_string_equal(info.short_descr, "Operations");
    assert_int_equal(info.count, 2);
    assert_int_equal(info.component_index, widget);
    assert_int_equal(PAPI_get_event_component(FIRST + 1), widget);
    assert_int_equal(PAPI_get_component_info(widget)->num_preset_events, 2);
    assert_refused(PAPI_query_event(FIRST + 1), PAPI_ENOEVNT, "PAPI_WIDGET_IDLE is unavailable: this widget");
    assert_code(PAPI_query_event(FIRST + 3), PAPI_ENOTPRESET);
    assert_code(PAPI_query_event(FIRST - 1), PAPI_ENOTPRESET);
    assert_refused(PAPI_query_named_event("PAPI_WIDGET_OSP"), PAPI_ENOEVNT, "did you mean 'PAPI_WIDGET_OPS'");
    assert_refused(tally_define_events("PRESET,PAPI_WIDGET_OPS,FORMULA,cycles", ""), PAPI_EINVAL,
                   "another name");
}

/* The components' presets that a walk meets, as bits. */
static unsigned walk(int first, int next, int component)
{
    unsigned met = 0;
    int code = PAPI_PRESET_MASK, result;
    for (int modifier = first;; modifier = next) {
        result = component < 0 ? PAPI_enum_event(&code, modifier)
                               : PAPI_enum_cmp_event(&code, modifier, component);
        if (result != PAPI_OK)
            break;
        assert_ok(PAPI_event_code_to_name(code, (char[PAPI_MAX_STR_LEN]){0}));
        met |= code >= FIRST ? 1U << (code - FIRST) : 0;
    }
    assert_int_equal(result, PAPI_ENOEVNT);
    return met;
}

static void walks_meet_it_where_they_ask_to(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    widget_show(0, 0);
    const int widget = PAPI_get_component_index("widget");
    assert_int_equal(walk(PAPI_ENUM_FIRST, PAPI_ENUM_EVENTS, -1), 0);
    assert_int_equal(walk(TALLY_ENUM_FIRST_KNOWN, TALLY_ENUM_KNOWN, -1), 7);
    assert_int_equal(walk(TALLY_ENUM_FIRST_KNOWN, TALLY_ENUM_KNOWN, 0), 0);
    assert_int_equal(walk(PAPI_PRESET_ENUM_FIRST_COMP, PAPI_ENUM_EVENTS, -1), 7);
    assert_int_equal(walk(PAPI_ENUM_FIRST, PAPI_PRESET_ENUM_AVAIL, widget), 5);
    assert_int_equal(walk(PAPI_PRESET_ENUM_IDL, PAPI_PRESET_ENUM_IDL, widget), 2);
    assert_int_equal(walk(PAPI_ENUM_FIRST, PAPI_ENUM_EVENTS, PAPI_get_component_index("io")), 0);
}

static void without_its_device_it_gives_the_components_reason(void **state)
{
    (void)state;
    boot(SIM_NO_PMU);
    assert_code(PAPI_query_named_event("PAPI_WIDGET_WIDE"), PAPI_ENOEVNT);
    struct tally_failure failure = {.size = sizeof failure};
    assert_ok(tally_last_failure(&failure));
    assert_int_equal(failure.kind, TALLY_FAILURE_COMPONENT_DISABLED);
    assert_string_equal(failure.remedy, "plug one in");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(it_counts_by_its_formula),
        sim_test(it_is_described_as_its_components),
        sim_test(walks_meet_it_where_they_ask_to),
        sim_test(without_its_device_it_gives_the_components_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
