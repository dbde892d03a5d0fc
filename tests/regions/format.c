/* What a report says beside its counts, and that PAPI's script still reads it. On the simulated kernel. */
#include "simulated.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ENERGY      "rapl:::PACKAGE_ENERGY:PACKAGE0"
#define TEMPERATURE "coretemp:::hwmon0:temp1_input"

static void mixed(void)
{
    sim_boot(SIM_INTEL);
    sim_privileged(true);
    sim_add_power("0", "pkg");
    sim_file("/sys/class/hwmon/hwmon0/name", "coretemp\n");
    sim_file("/sys/class/hwmon/hwmon0/temp1_input", "40000\n");
    expect(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
    expect(tally_define_events("EVENT,IPC,DERIVED_INFIX,N0/N1,instructions,cycles\n"
                               "EVENT,CPI,DERIVED_INFIX,N1/N0,instructions,cycles\n"
                               "EVENT,NJ_EACH,DERIVED_INFIX,N0/N1," ENERGY ",instructions\n",
                               "test") == PAPI_OK);
    begin("all");
    work("step", 9000, 1000);
    work("step", 1000, 9000);
    expect(PAPI_hl_read("all") == PAPI_OK);
    work("step", 500, 0);
    end("all");
}

/* A definition as compact JSON. */
static const char *definition(json_t *root, const char *event)
{
    static char text[1024];
    json_t *const found = json_object_get(at(root, "event_definitions"), event);
    if (!found)
        fail_msg("%s is not defined; stderr has: %s", event, outcome.err);
    text[json_dumpb(found, text, sizeof text - 1, JSON_COMPACT)] = '\0';
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    return text;
}

static const char *events_of(json_t *root)
{
    static char names[1024];
    size_t used = 0;
    const char *name;
    json_t *each;
    json_object_foreach(at(root, "event_definitions"), name, each)
    {
        used += snprintf(names + used, sizeof names - used, "%s%s", used ? " " : "", name);
    }
    names[used] = '\0';
    return names;
}

static void test_each_event_carries_its_facts(void **state)
{
    (void)state;
    play("PAPI_EVENTS=perf::TASK-CLOCK,PAPI_TOT_INS,PAPI_TOT_CYC=instant,PAPI_DP_OPS," ENERGY "," TEMPERATURE,
         "mixed");
    json_t *const root = report();
    assert_string_equal(events_of(root),
                        "perf::TASK-CLOCK PAPI_TOT_INS PAPI_TOT_CYC PAPI_DP_OPS " ENERGY " " TEMPERATURE);
    assert_string_equal(definition(root, "PAPI_TOT_INS"),
                        "{'component':'perf_event','type':'delta','unit':'','scope':'thread',"
                        "'aggregation':'sum','role':'instructions','basis':'counted','modes':['user']}");
    assert_contains(definition(root, "perf::TASK-CLOCK"), "'unit':'ns'");
    assert_contains(definition(root, "perf::TASK-CLOCK"), "'modes':['user','kernel']");
    assert_contains(definition(root, "PAPI_TOT_CYC"), "'aggregation':'level','role':'none'");
    assert_contains(definition(root, "PAPI_DP_OPS"), "'formula':'{");
    assert_string_equal(definition(root, ENERGY),
                        "{'component':'rapl','type':'delta','units':'nJ','unit':'nJ','scope':'package',"
                        "'aggregation':'sum','role':'energy','basis':'counted'}");
    assert_contains(definition(root, TEMPERATURE), "'aggregation':'level'");
    assert_true(json_is_array(at(root, "notes")) && json_array_size(at(root, "notes")) == 0);

    play("PAPI_MULTIPLEX=1 PAPI_EVENTS=PAPI_TOT_INS", "mixed");
    assert_contains(definition(report(), "PAPI_TOT_INS"), "'basis':'estimated'");
}

static void test_a_ratio_comes_with_its_terms(void **state)
{
    (void)state;
    play("PAPI_EVENTS=IPC,CPI,NJ_EACH", "mixed");
    json_t *root = report();
    assert_string_equal(events_of(root), "term:instructions term:cycles IPC CPI term:" ENERGY " NJ_EACH");
    assert_contains(definition(root, "IPC"), "'formula':'{instructions} / {cycles}'");
    assert_contains(definition(root, "term:cycles"), "'term':'cycles'");
    assert_contains(definition(root, "term:" ENERGY), "'scope':'package'");
    assert_is(count(root, "step", "IPC"), 9);
    assert_is(count(root, "step", "term:instructions"), 9000);
    assert_is(number(at(region(root, "all"), "term:cycles/read_1")), 10000);
    /* This call has no ratio of its own, and still belongs in the region's. */
    assert_is(count(root, "step [not counted: IPC]", "term:instructions"), 500);

    play("PAPI_EVENTS=IPC TALLY_REGIONS=totals", "mixed");
    root = report();
    assert_is(count(root, "step", "term:instructions"), 10500);
    assert_is(count(root, "step", "term:cycles"), 10000);
}

static void test_a_ratio_that_does_not_fit_leaves_no_term_behind(void **state)
{
    (void)state;
    play("PAPI_EVENTS=r01d1,r02d1,r04d1,PAIR,r20d1", "pair");
    assert_string_equal(events_of(report()), "r01d1 r02d1 r04d1 r20d1");
    assert_contains(json_string_value(at(report(), "notes/0")), "without PAIR from PAPI_EVENTS");
}

static void pair(void)
{
    sim_boot(SIM_INTEL);
    expect(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
    expect(tally_define_events("EVENT,PAIR,DERIVED_INFIX,N0/N1,r08d1,r10d1\n", "test") == PAPI_OK);
    work("step", 1, 1);
}

static void test_notes_past_their_room_are_owned_up_to(void **state)
{
    (void)state;
    play("PAPI_EVENTS=PAPI_TOT_INS,$(seq -s, -f no_such_event_%g 1000)", "pair");
    json_t *const notes = at(report(), "notes");
    assert_between(json_array_size(notes), 100, 999);
    assert_contains(json_string_value(at(notes, "0")), "no_such_event_1 ");
    assert_contains(json_string_value(json_array_get(notes, json_array_size(notes) - 1)), "more notes");
}

static bool machine_is(const char *kind)
{
    const char *const machine = getenv("MACHINE");
    return machine && strcmp(machine, kind) == 0;
}

static void defaults(void)
{
    sim_boot(machine_is("no-pmu") ? SIM_NO_PMU : machine_is("stuck") ? SIM_AMD : SIM_INTEL);
    if (machine_is("roomy"))
        sim_counters(8);
    if (machine_is("stuck"))
        sim_dead_counters(6);
    sim_watchdog(machine_is("watchdog"));
    work("step", 2000, 1000);
}

static void test_defaults_keep_operations_before_instructions(void **state)
{
    (void)state;
    play("MACHINE=roomy", "defaults");
    assert_string_equal(events_of(report()),
                        "perf::TASK-CLOCK PAPI_TOT_INS PAPI_TOT_CYC PAPI_FP_OPS PAPI_FP_INS");
    assert_int_equal(json_array_size(at(report(), "notes")), 0);

    play("MACHINE=four-counters", "defaults");
    json_t *const root = report();
    assert_string_equal(events_of(root), "perf::TASK-CLOCK PAPI_TOT_INS PAPI_TOT_CYC PAPI_FP_OPS");
    assert_int_equal(json_array_size(at(root, "notes")), 1);
    assert_contains(json_string_value(at(root, "notes/0")), "PAPI_FP_INS");
    assert_contains(json_string_value(at(root, "notes/0")), "too few counters");
    assert_string_equal(outcome.err, "");

    play("MACHINE=watchdog", "defaults");
    assert_contains(events_of(report()), "PAPI_FP_INS");
    assert_contains(json_string_value(at(report(), "notes/0")), "PAPI_FP_OPS");
}

static void test_a_default_that_the_machine_lacks_needs_no_note(void **state)
{
    (void)state;
    play("MACHINE=no-pmu", "defaults");
    assert_string_equal(events_of(report()), "perf::TASK-CLOCK perf::PAGE-FAULTS");
    assert_int_equal(json_array_size(at(report(), "notes")), 0);
}

static void test_a_default_whose_counter_never_moves_is_left_out_with_the_reason(void **state)
{
    (void)state;
    play("MACHINE=stuck", "defaults");
    json_t *const root = report();
    assert_string_equal(events_of(root), "perf::TASK-CLOCK perf::PAGE-FAULTS");
    assert_int_equal(json_array_size(at(root, "notes")), 1);
    assert_contains(json_string_value(at(root, "notes/0")), "PAPI_TOT_INS, PAPI_TOT_CYC");
    assert_contains(json_string_value(at(root, "notes/0")), "virtual machine");
}

/* Debian installs the script without ".py". */
static void test_papis_script_reads_ours(void **state)
{
    (void)state;
    if (shell("for name in \"$HL_OUTPUT_WRITER\" papi_hl_output_writer.py papi_hl_output_writer; do "
              "command -v \"$name\" && exit; done") != 0)
        skip_because("papi_hl_output_writer is neither on the PATH nor named by HL_OUTPUT_WRITER");
    char script[1024];
    snprintf(script, sizeof script, "%.*s", (int)strcspn(outcome.out, "\n"), outcome.out);
    for (int totals = 0; totals < 2; totals++) {
        assert_int_equal(
            shell("rm -rf papi_hl_output; for rank in 0 1; do PMI_RANK=$rank PMI_SIZE=2 "
                  "TALLY_REGIONS=%s PAPI_EVENTS=perf::TASK-CLOCK,PAPI_TOT_INS,CPI,IPC,nothing," TEMPERATURE
                  " \"$SELF\" mixed || exit; done",
                  totals ? "totals" : "instances"),
            0);
        /* PAPI 7.2 renamed the option. */
        const char *const source =
            shell("'%s' --help | grep -q source_dir", script) == 0 ? "source_dir" : "source";
        for (int form = 0; form < 4; form++)
            if (shell("'%s' --%s papi_hl_output --type %s --notation %s", script, source,
                      form & 1 ? "summary" : "detail", form & 2 ? "raw" : "derived") != 0)
                fail_msg("%s failed: %s", script, outcome.err);
        json_t *const step = at(json_printed(), "step");
        assert_is(number(at(step, "region_count")), totals ? 6 : 4);
        assert_is(number(at(step, "PAPI_TOT_INS/total")), totals ? 21000 : 20000);
        assert_is(number(at(step, "Number of ranks")), 2);
    }
}

int main(int argc, char **argv)
{
    scenes_dispatch((struct scene[]){SCENE(mixed), SCENE(pair), SCENE(defaults), {0}}, argc, argv);
    const struct CMUnitTest tests[] = {
        stage_test(test_each_event_carries_its_facts),
        stage_test(test_a_ratio_comes_with_its_terms),
        stage_test(test_a_ratio_that_does_not_fit_leaves_no_term_behind),
        stage_test(test_notes_past_their_room_are_owned_up_to),
        stage_test(test_defaults_keep_operations_before_instructions),
        stage_test(test_a_default_that_the_machine_lacks_needs_no_note),
        stage_test(test_a_default_whose_counter_never_moves_is_left_out_with_the_reason),
        stage_test(test_papis_script_reads_ours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
