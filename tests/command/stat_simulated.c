/* `tally stat` on simulated machines, where each nanosecond brings 2 cycles, 3 instructions, 0.5
 * branches, 0.01 branch misses and 0.05 of other events, and each energy domain draws 20 W. */
#include "command/run.h"

#include "common/alloc.h"

#include <stdlib.h>

#define NAP "sleep 0.1"

static double share_of(json_t *report, const char *name)
{
    return json_number_value(item_field(report, "events", name, "share"));
}

static void defaults_have_their_ratios(void **state)
{
    (void)state;
    const char *const machines[] = {"intel,root", "amd,root", "hybrid,root", "arm64,root"};
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        next_run_simulates(machines[i]);
        json_t *report = stat_json("sleep 0.01");
        assert_int_equal(json_array_size(json_object_get(report, "events")), 8);
        if (!strstr(machines[i], "hybrid")) /* where the clock is read apart from the counters */
            assert_near(event_ratio(report, "cycles"), 2, 0.01);
        assert_near(event_ratio(report, "instructions"), 1.5, 0.01);
        assert_near(event_ratio(report, "branch-misses"), 2, 0.01);
        assert_true(share_of(report, "branches") == 1);
    }
}

static void user_mode_is_declared(void **state)
{
    (void)state;
    next_run_simulates("intel");
    const char *table = expect(0, "tally stat true")->err;
    assert_contains(table, "user mode only");
    assert_contains(table, "getrusage");
    assert_lacks(table, "GHz");
    next_run_simulates("intel,root");
    assert_lacks(expect(0, "tally stat true")->err, "Note");
    next_run_simulates("intel");
    assert_true(event_value(stat_json("-e cs,context-switches sleep 0.01"), "cs") >= 1);
    next_run_simulates("intel");
    assert_contains(expect(1, "tally stat -I 10 -e context-switches true")->err, "leave out -I");
}

static void a_group_takes_its_turns_together(void **state)
{
    (void)state;
    next_run_simulates("amd,counters=2");
    json_t *report = stat_json("-e 'cycles,{branches,branch-misses},instructions' " NAP);
    assert_true(share_of(report, "branches") < 1);
    assert_true(share_of(report, "branches") == share_of(report, "branch-misses"));
    assert_near(event_ratio(report, "branch-misses"), 2, 0.001);
    next_run_simulates("amd,counters=2");
    assert_contains(expect(1, "tally stat -e '{cycles,branches,instructions}' true")->err, "instructions");
    next_run_simulates("amd,counters=2");
    assert_true(share_of(stat_json("-e '{cycles,branches,instructions}:W' " NAP), "cycles") < 1);
}

static void multiplexes_only_what_does_not_fit(void **state)
{
    (void)state;
    next_run_simulates("amd,counters=4");
    assert_true(share_of(stat_json("true"), "branches") == 1);
    const char *const tight[] = {"amd,counters=2", "amd,counters=4,watchdog"};
    for (size_t i = 0; i < COUNT_OF(tight); i++) {
        next_run_simulates(tight[i]);
        json_t *report = stat_json(NAP);
        assert_near(share_of(report, "branches"), 0.55, 0.35);
        assert_true(share_of(report, "task-clock") == 1);
        assert_near(event_value(report, "cycles") / event_value(report, "task-clock"), 2, 0.4);
    }
    next_run_simulates("amd,counters=2");
    assert_contains(expect(0, "tally stat " NAP)->err, "% of the time");
    next_run_simulates("amd,counters=2");
    assert_contains(expect(0, "tally stat -I 50 " NAP)->err, "%; ");
}

static void cycles_scale(json_t *report, double factor, const char *path)
{
    json_t *const cycles = (json_t *)item_find(report, "events", "cycles");
    for (const char *const *key = (const char *[]){"value", "low", "high", NULL}; *key; key++)
        json_object_set_new(cycles, *key,
                            json_real(factor * json_number_value(json_object_get(cycles, *key))));
    assert_int_equal(json_dump_file(report, path, 0), 0);
}

static void an_estimate_has_an_interval_in_every_view(void **state)
{
    (void)state;
    next_run_simulates("amd,root,counters=2");
    json_t *report = parse(expect(0, "tally stat --json -o turns.json sleep 1.5 && cat turns.json")->out);
    const double truth = 2 * event_value(report, "task-clock"),
                 low = json_number_value(item_field(report, "events", "cycles", "low")),
                 high = json_number_value(item_field(report, "events", "cycles", "high"));
    assert_true(0 < low && low < truth && truth < high);
    assert_null(json_object_get(item_find(report, "events", "task-clock"), "low"));

    report = parse(expect(0, "tally report --json turns.json")->out);
    assert_near(json_number_value(item_field(report, "events", "cycles", "low")), low, low / 1e5);
    assert_near(json_number_value(item_field(report, "events", "cycles", "high")), high, high / 1e5);
    assert_contains(expect(0, "tally report turns.json")->out, "% to +");
    assert_contains(expect(0, "tally report --html turns.html turns.json && cat turns.html")->out, "% to +");
    const char *row = expect(0, "tally report --csv turns.json | grep ^cycles, | cut -d, -f12")->out;
    assert_near(strtod(row, NULL), high, high / 1e5);
    assert_contains(expect(0, "tally report turns.json | grep IPC")->out, "(IPC) (-");
    const json_t *const ratio = item_field(report, "events", "cycles", "ratio");
    assert_true(json_number_value(json_object_get(ratio, "low")) < 2);
    assert_true(json_number_value(json_object_get(ratio, "high")) > 2);

    /* A rise that multiplexing can explain is none, and one that it cannot fails the gate. */
    cycles_scale(report, 1.001, "1.001.json");
    cycles_scale(report, 20, "20.json");
    assert_contains(expect(0, "tally diff -e cycles --fail-above 0 turns.json 1.001.json")->out,
                    "cannot tell");
    expect(1, "tally diff -e cycles --fail-above 0 turns.json 20.json");

    /* As release 0.1 wrote it. */
    const char *table =
        expect(0, "sed 's/\"low\"/\"l\"/g; s/\"high\"/\"h\"/g' turns.json >old.json; tally report old.json")
            ->out;
    assert_contains(table, "error unknown");
    assert_lacks(table, "% to +");
}

static void lines_and_perfs_layouts_have_intervals(void **state)
{
    (void)state;
    next_run_simulates("amd,root,counters=2");
    char *row = (char *)expect(0, "tally stat -x, sleep 1 2>&1 | grep ,cycles, | cut -d, -f1,8-11")->out;
    double numbers[5];
    for (size_t i = 0; i < COUNT_OF(numbers); i++, row++)
        numbers[i] = strtod(row, &row);
    assert_true(0 < numbers[1] && numbers[1] < numbers[0] && numbers[0] < numbers[2]);
    assert_true(numbers[3] < 2 && 2 < numbers[4]); /* GHz */
    next_run_simulates("amd,root,counters=2");
    const json_t *const object = parse(expect(0, "tally stat -j sleep 1 2>&1 | grep '\"cycles\"'")->out);
    assert_true(json_number_value(json_object_get(object, "high")) >
                strtod(json_string_value(json_object_get(object, "counter-value")), NULL));
    next_run_simulates("amd,root,counters=2");
    assert_contains(expect(0, "tally stat -I 5000 sleep 1 2>&1 | sed -n 2p")->out, "% to +");
    next_run_simulates("amd,root,counters=4");
    assert_string_equal(expect(0, "tally stat -x, true 2>&1 | grep ,cycles, | tr -cd ,")->out, ",,,,,,");
}

static void a_total_makes_up_for_intervals_with_no_turn(void **state)
{
    (void)state;
    next_run_simulates("amd,root,counters=1");
    const char *table =
        expect(0, "tally stat -I 1 -e task-clock,cycles,instructions,branches sleep 0.3")->err;
    const char *ratio = strstr(strstr(table, "Counts for"), "cycles") + strlen("cycles");
    assert_near(strtod(ratio, NULL), 2, 0.5); /* GHz */
    assert_contains(ratio, "% of the time");
}

static void a_cache_alone_means_its_loads(void **state)
{
    (void)state;
    next_run_simulates("intel");
    json_t *const report = stat_json("-e LLC,dTLB:u,l1d/name=first/,L1-dcache true");
    for (const char *const *name = (const char *[]){"LLC", "dTLB:u", "first", "L1-dcache", NULL}; *name;
         name++)
        assert_non_null(item_find(report, "events", *name));
    assert_contains(expect(1, "tally stat -e LLC:nonsense true")->err, "LLC:nonsense");
}

static void groups_skip_what_is_lacking(void **state)
{
    (void)state;
    next_run_simulates("amd");
    json_t *report = stat_json("-g ipc,branch -g cache,tlb,flops sleep 0.3");
    assert_near(event_value(report, "IPC"), 1.5, 0.01);
    assert_near(event_value(report, "BRANCH_MISS_RATE"), 2, 0.01);
    assert_non_null(item_find(report, "events", "DTLB_MPKI"));
    assert_near(event_ratio(report, "FLOPS") / 1e9, event_value(report, "GFLOPS"),
                event_value(report, "GFLOPS") / 2);
    assert_non_null(item_find(report, "skipped", "L3_MPKI"));
    next_run_simulates("intel");
    assert_contains(expect(0, "tally stat -g ipc true")->err, "IPC is instructions per cycle");
}

static void groups_count_on_every_cpu(void **state)
{
    (void)state;
    static const char *const machines[] = {"intel", "amd", "hybrid", "arm64"}, *const groups[] = {
                                                                                   "branch", "cache", "flops",
                                                                                   "ipc", "tlb"};
    for (size_t i = 0; i < COUNT_OF(machines) * COUNT_OF(groups); i++) {
        const size_t machine = i / COUNT_OF(groups);
        const char *group = groups[i % COUNT_OF(groups)];
        next_run_simulates(machines[machine]);
        /* Alder Lake's small cores and Neoverse N1 cannot count floating-point operations. */
        assert_lacks(expect(machine >= 2 && strcmp(group, "flops") == 0, "tally stat -g %s true", group)->err,
                     "unknown event");
    }
}

static void energy_is_in_joules_and_watts(void **state)
{
    (void)state;
    next_run_simulates("intel,root,power");
    json_t *report =
        stat_json("-g energy -e 'each={PACKAGE_ENERGY:PACKAGE0} / instructions,instructions' " NAP);
    double package = event_value(report, "rapl:::PACKAGE_ENERGY:PACKAGE0");
    assert_near(event_ratio(report, "rapl:::DRAM_ENERGY:PACKAGE0"), 20, 10);
    assert_near(event_value(report, "each"), package / event_value(report, "instructions"), 2);
    next_run_simulates("intel,root,power");
    const char *table = expect(0, "tally stat -g energy true")->err;
    assert_contains(table, " J ");
    assert_contains(table, " W\n");
    assert_contains(table, "whole package");
}

static void memory_has_a_bandwidth(void **state)
{
    (void)state;
    next_run_simulates("intel,root,imc");
    json_t *report = stat_json("-g memory " NAP);
    const double two_channels = 2 * 0.05e9 * 64;
    assert_near(event_ratio(report, "perf_event_uncore:::MEMORY_READ_BYTES"), two_channels, two_channels / 2);
    assert_non_null(item_find(report, "events", "perf_event_uncore:::MEMORY_WRITE_BYTES"));
}

static void topdown_gives_percentages(void **state)
{
    (void)state;
    next_run_simulates("intel,topdown");
    json_t *report = stat_json("-g topdown sleep 0.01");
    assert_near(event_value(report, "topdown:::TOPDOWN_RETIRING_PERC"), 50, 49.9);
    assert_null(json_object_get(item_find(report, "events", "topdown:::TOPDOWN_RETIRING_PERC"), "ratio"));
}

static void ratios_hold_over_a_running_process(void **state)
{
    (void)state;
    next_run_simulates("intel,root,power,topdown");
    json_t *report =
        parse(expect(0, SERVER("crew 1 crew 1 ready input") "tally stat --json -p $! -e task-clock -g "
                                                            "ipc,energy,topdown " NAP)
                  ->err);
    assert_near(event_ratio(report, "task-clock"), 3, 0.9);
    assert_near(event_value(report, "IPC"), 1.5, 0.2);
    assert_near(event_value(report, "topdown:::TOPDOWN_RETIRING_PERC"), 25, 5);
    assert_near(event_ratio(report, "rapl:::PACKAGE_ENERGY:PACKAGE0"), 20, 10); /* not once per thread */
}

/* Whether the monitor is there from the start, or comes in the middle of the run. */
static void a_node_monitor_leaves_estimates(void **state)
{
    (void)state;
    static const char *const machines[] = {"amd,monitor=5", "amd,late-monitor=5"};
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        next_run_simulates(machines[i]);
        assert_contains(expect(0, "tally stat -e cycles,instructions sleep 0.3")->err, "% of the time");
        next_run_simulates(machines[i]);
        expect(0, "tally stat -I 40 -e cycles,instructions sleep 0.3");
    }
}

static void counters_that_never_move_are_left_out(void **state)
{
    (void)state;
    next_run_simulates("amd,dead=6");
    assert_contains(expect(0, "tally stat " NAP)->err, "stay at 0");
    next_run_simulates("amd,dead=6");
    assert_contains(expect(1, "tally stat -e cycles " NAP)->err, "stay at 0");
}

static void says_why_nothing_can_be_counted(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"none", "-e cycles,page-faults", "virtual PMU"},
        {"none", "-g ipc", "PMU"},
        {"none", "-g energy", "PACKAGE_ENERGY"},
        {"intel,imc", "-g memory", "perf_event_paranoid"},
        {"amd", "-g topdown", "TOPDOWN"},
        {"intel,paranoid=3", "-e cycles", "sysctl kernel.perf_event_paranoid=2"},
        {"intel,seccomp", "-e cpu-migrations", "seccomp"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        next_run_simulates(cases[i][0]);
        const struct outcome *outcome = expect(1, "tally stat %s echo ran", cases[i][1]);
        assert_contains(outcome->err, cases[i][2]);
        assert_string_equal(outcome->out, "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_have_their_ratios),
        cmocka_unit_test(user_mode_is_declared),
        cmocka_unit_test(a_group_takes_its_turns_together),
        cmocka_unit_test(multiplexes_only_what_does_not_fit),
        cmocka_unit_test(an_estimate_has_an_interval_in_every_view),
        cmocka_unit_test(lines_and_perfs_layouts_have_intervals),
        cmocka_unit_test(a_total_makes_up_for_intervals_with_no_turn),
        cmocka_unit_test(a_cache_alone_means_its_loads),
        cmocka_unit_test(groups_skip_what_is_lacking),
        cmocka_unit_test(groups_count_on_every_cpu),
        cmocka_unit_test(energy_is_in_joules_and_watts),
        cmocka_unit_test(memory_has_a_bandwidth),
        cmocka_unit_test(topdown_gives_percentages),
        cmocka_unit_test(ratios_hold_over_a_running_process),
        cmocka_unit_test(a_node_monitor_leaves_estimates),
        cmocka_unit_test(counters_that_never_move_are_left_out),
        cmocka_unit_test(says_why_nothing_can_be_counted),
    };
    return cmocka_run_group_tests(tests, runner_up, runner_down);
}
