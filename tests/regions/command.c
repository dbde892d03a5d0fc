/* tally report and tally diff, on reports whose figures are known. */
#include "scene.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static json_t *reported(const char *path)
{
    return merged(TALLY, path, 0);
}

static void test_a_tree_is_merged_over_threads_and_ranks(void **state)
{
    (void)state;
    json_t *const root = reported(REPORTS "/job");
    assert_is(number(at(root, "ranks")), 2);
    assert_is(number(at(root, "threads")), 3);
    json_t *const solve = at(root, "regions/0"), *const halo = at(root, "regions/1");
    assert_is(number(at(solve, "calls")), 3);
    assert_is(number(at(solve, "time_ns/value")), 6e9);
    assert_is(number(at(solve, "self_ns")), 5e9);
    assert_is(number(at(solve, "time_ns/threads/min")), 1e9);
    assert_is(number(at(solve, "time_ns/ranks/mean")), 2.5e9);
    assert_between(number(at(solve, "time_ns/ranks/imbalance_percent")), 19.999, 20.001);
    assert_is(number(at(solve, "time_ns/ranks/max_at/rank")), 1);
    assert_int_equal(json_integer_value(at(solve, "events/PAPI_TOT_INS/value")), 9007199254740993 + 3000);
    assert_is(number(at(solve, "events/temperature/value")), 50);
    assert_string_equal(json_string_value(at(halo, "path")), "solve/halo");
    assert_is(number(at(halo, "time_ns/call_max")), 6e8);
    assert_is(number(at(halo, "derived/IPC")), 2);
    assert_contains(json_string_value(at(root, "notes/0")),
                    "2 of the job's 3 ranks are here; the first missing is rank 2");
}

static void test_a_packages_energy_is_counted_once(void **state)
{
    (void)state;
    json_t *const solve = at(reported(REPORTS "/job"), "regions/0");
    assert_is(number(at(solve, "events/rapl:::PACKAGE_ENERGY:PACKAGE0/value")), 40e9 + 60e9);
    assert_is(number(at(solve, "derived/rapl:::PACKAGE_ENERGY:PACKAGE0 power")), 20);
}

static void test_a_missing_count_is_an_estimate_or_nothing(void **state)
{
    (void)state;
    json_t *const root = reported(REPORTS "/job"), *const cycles = at(root, "regions/1/events/PAPI_TOT_CYC");
    assert_is(number(at(root, "regions/1/calls")), 2);
    assert_is(number(at(cycles, "counted_calls")), 1);
    assert_is(number(at(cycles, "value")), 500);
    assert_true(json_is_true(at(cycles, "estimated")));
    assert_string_equal(json_string_value(at(root, "regions/3/path")), "output/<b>\"=x,y\"");
    assert_is(number(at(root, "regions/2/left_open")), 1);
    assert_true(json_is_null(at(root, "regions/2/time_ns/value")));
    assert_true(json_is_null(at(root, "regions/3/events/PAPI_TOT_INS/value")));
}

static void test_each_form(void **state)
{
    (void)state;
    assert_int_equal(
        shell("cp -r " REPORTS "/job papi_hl_output; " TALLY " report papi_hl_output | tr -s ' '"), 0);
    assert_contains(outcome.out, "2 ranks on 2 hosts, 3 threads, 4 regions");
    assert_contains(outcome.out, "solve 3 6.00 s 5.00 s 1.00 s 2.00 s 3.00 s");
    assert_contains(outcome.out, "solve 2 2.00 s 2.50 s 3.00 s 20.0% rank 1 on node2");
    assert_contains(outcome.out, "~500");
    assert_contains(outcome.out, "output (open)");

    assert_int_equal(shell(TALLY " report --csv ."), 0);
    assert_contains(outcome.out, "\nsolve/halo,halo,1,2,PAPI_TOT_CYC,,estimate,500,200,200,");
    assert_contains(outcome.out, "\n\"output/<b>\"\"=x,y\"\"\",\"<b>\"\"=x,y\"\"\",1,1,time,ns,total,7,");
    assert_int_equal(shell(TALLY " report --csv . | grep -v x,y | awk -F, '{ print NF }' | sort -u"), 0);
    assert_string_equal(outcome.out, "24\n");

    assert_int_equal(shell(TALLY " report --html page.html --spread temperature . && cat page.html"), 0);
    assert_contains(outcome.out, "&lt;b&gt;");
    assert_contains(outcome.out, "temperature in each rank");
    assert_null(strstr(outcome.out, "<b>"));
    assert_int_equal(shell(TALLY " report --csv --json ."), 2);
    assert_int_equal(shell(TALLY " report --csv . >/dev/full"), 1);
}

static void test_papis_layouts(void **state)
{
    (void)state;
    json_t *root = reported(REPORTS "/papi6");
    assert_is(number(at(root, "regions/0/calls")), 4);
    assert_is(number(at(root, "regions/0/time_ns/value")), 2e9);
    assert_true(json_is_null(at(root, "regions/0/time_ns/call_max")));
    assert_is(number(at(root, "regions/0/derived/IPC")), 1.5);

    /* Its keys have been sorted, so that region 10 comes before its parent. */
    root = reported(REPORTS "/papi7/rank_123456.json");
    assert_string_equal(json_string_value(at(root, "regions/1/path")), "main/caf\xc3\xa9 \xf0\x9f\x98\x80");
    assert_is(number(at(root, "regions/1/events/perf::TASK-CLOCK/value")), 40);
    assert_is(number(at(root, "regions/0/derived/CPU use")), 90);
}

static void file_write(const char *path, const char *text)
{
    FILE *const file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

#define REGIONS(text) "{\"threads\":{\"0\":{\"regions\":{" text "}}}}"
#define TIMED         "\"real_time_nsec\":\"1\""

static void test_the_kernels_unit_of_energy_gives_watts(void **state)
{
    (void)state;
    file_write("papi.json", REGIONS("\"0\":{\"name\":\"a\",\"real_time_nsec\":\"500000000\","
                                    "\"rapl::RAPL_ENERGY_PKG\":\"42949672960\"}"));
    assert_between(number(at(reported("papi.json"), "regions/0/derived/rapl::RAPL_ENERGY_PKG power")), 19.999,
                   20.001);
}

static void test_a_bad_report_is_refused_with_its_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "is empty"},
        {"{\n\"threads\":{\n\"0\":{", "line 3: the file is cut short"},
        {"{\"tally\":{\"format\":\"2\"}}", "format 2"},
        {"{\"event_definitions\":{\"E\":{\"type\":\"Delta\"}}}", "'Delta'"},
        {REGIONS("\"0\":{\"name\":null}"), "text in double quotes"},
        {"{\"ranks\":{}}", "papi_hl_output_writer"},
        {"{\"threads\":{}}{}", "more after the report"},
        {REGIONS("\"0\":{" TIMED "}"), "no \"name\""},
        {REGIONS("\"0\":{\"name\":\"a\"}"), "has no time"},
        {REGIONS("\"0\":{\"name\":\"a\",\"real_time_nsec\":\"1,5\"}"), "found '1,5'"},
        {REGIONS("\"0\":{\"name\":\"a\",\"parent_region_id\":\"0\"," TIMED "}"), "parent_region_id"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        file_write("bad.json", cases[i][0]);
        assert_int_equal(shell(TALLY " report bad.json"), 1);
        assert_contains(outcome.err, "bad.json");
        assert_contains(outcome.err, cases[i][1]);
        assert_string_equal(outcome.out, "");
    }
    /* The regions before a fault are shown. */
    file_write("bad.json", REGIONS("\"0\":{\"name\":\"a\"," TIMED "},\"0\":{\"name\":\"b\"," TIMED "}"));
    assert_int_equal(json_array_size(at(merged(TALLY, "bad.json", 1), "regions")), 1);
    assert_contains(outcome.out, "same number");
}

static void test_keys_may_come_in_reverse(void **state)
{
    (void)state;
    file_write("reversed.json", "{\"threads\":{\"0\":{\"regions\":{\"1\":{\"E\":4,\"region_count\":2," TIMED
                                ",\"name\":\"in\"}},\"open_regions\":{\"0\":{\"name\":\"out\"}}}},"
                                "\"event_definitions\":{\"E\":{\"type\":\"instant\"}}}");
    json_t *const inner = at(reported("reversed.json"), "regions/1");
    assert_string_equal(json_string_value(at(inner, "path")), "out/in");
    assert_is(number(at(inner, "events/E/value")), 4);
}

static void run_write(const char *path, int time, int faults, const char *second)
{
    char text[512];
    snprintf(
        text, sizeof text,
        REGIONS(
            "\"0\":{\"name\":\"a\",\"real_time_nsec\":%d,\"perf::FAULTS\":%d},\"1\":{\"name\":\"%s\"," TIMED
            "}"),
        time, faults, second);
    file_write(path, text);
}

static void test_diff_gates_on_a_rise(void **state)
{
    (void)state;
    run_write("before.json", 1000, 100, "old");
    run_write("after.json", 900, 110, "new");
    assert_int_equal(shell(TALLY " diff before.json after.json"), 0);
    assert_contains(outcome.out, "-10.0%");
    assert_contains(outcome.out, "added");
    assert_contains(outcome.out, "removed");
    assert_int_equal(shell(TALLY " diff before.json after.json --fail-above 10"), 2);
    assert_contains(outcome.err, "2 of the regions are in only one of the runs");
    assert_int_equal(shell(TALLY " diff before.json after.json --fail-above 10 --region a"), 0);
    assert_int_equal(shell(TALLY " diff before.json after.json --fail-above 9.9%% --csv"), 1);
    assert_contains(outcome.out, "a,perf::FAULTS,,1,1,100,110,10,fail,,,,\n");
    assert_int_equal(shell(TALLY " diff before.json after.json --fail-above 5 -e time --min-time 1e-8"), 0);
    assert_int_equal(shell(TALLY " diff before.json after.json --fail-above 5 -e faults --region a --json"),
                     1);
    assert_is(number(at(json_printed(), "regions/0/change_percent")), 10);

    run_write("zero.json", 1000, 0, "old");
    assert_int_equal(shell(TALLY " diff zero.json zero.json --fail-above 0"), 0);
    assert_int_equal(shell(TALLY " diff zero.json before.json --fail-above 1000"), 1);
}

static void test_a_gate_that_cannot_compare_does_not_pass(void **state)
{
    (void)state;
    run_write("run.json", 1000, 100, "b");
    file_write("other.json", REGIONS("\"0\":{\"name\":\"z\"," TIMED "}"));
    file_write("uncounted.json", REGIONS("\"0\":{\"name\":\"a\"," TIMED ",\"perf::FAULTS\":null}"));
    file_write("lossy.json",
               "{\"threads\":{\"0\":{\"lost_regions\":\"5\",\"regions\":{\"0\":{\"name\":\"a\"," TIMED
               "}}}}}");
    assert_int_equal(shell(TALLY " diff --fail-above 5 " REPORTS "/job " REPORTS "/job"), 0);
    assert_int_equal(shell(TALLY " diff --fail-above 5 " REPORTS "/job " REPORTS "/job/rank_000000.json"), 2);
    assert_contains(outcome.err, "ranks are missing");
    static const char *const cases[][2] = {
        {"lossy.json", "calls or ranks are missing"},
        {"other.json", "no figure in common"},
        {"uncounted.json", "only one of the runs"},
        {"absent", "No such file"},
        {"run.json -e CYCLES", "CYCLES is not in the first run"},
        {"run.json --region typo", "'typo' is not in both"},
        {"run.json --min-time 1", "no figure in common"},
        {"run.json --fail-above 1,5", "needs a number"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(shell(TALLY " diff --fail-above 5 run.json %s", cases[i][0]), 2);
        assert_contains(outcome.err, cases[i][1]);
    }
}

static void program(void)
{
    begin("main");
    repeat("step", 7);
    begin("across");
    PAPI_hl_stop();
    end("across");
    begin("last");
    expect(PAPI_hl_read("last") == PAPI_OK);
    repeat("step", 2);
    end("last");
    repeat("across", 1);
}

static void test_both_modes_give_the_same_tree(void **state)
{
    (void)state;
    for (int totals = 0; totals < 2; totals++) {
        play(totals ? "TALLY_REGIONS=totals" : "", "program");
        assert_int_equal(shell(TALLY " report --csv papi_hl_output | grep ,time, | cut -d, -f1,4"), 0);
        assert_string_equal(outcome.out,
                            "main,0\nmain/step,7\nmain/across,2\nmain/last,1\nmain/last/step,2\n");
    }
}

int main(int argc, char **argv)
{
    scenes_dispatch((struct scene[]){SCENE(program), {0}}, argc, argv);
    const struct CMUnitTest tests[] = {
        stage_test(test_a_tree_is_merged_over_threads_and_ranks),
        stage_test(test_a_packages_energy_is_counted_once),
        stage_test(test_a_missing_count_is_an_estimate_or_nothing),
        stage_test(test_each_form),
        stage_test(test_papis_layouts),
        stage_test(test_the_kernels_unit_of_energy_gives_watts),
        stage_test(test_a_bad_report_is_refused_with_its_cause),
        stage_test(test_keys_may_come_in_reverse),
        stage_test(test_diff_gates_on_a_rise),
        stage_test(test_a_gate_that_cannot_compare_does_not_pass),
        stage_test(test_both_modes_give_the_same_tree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
