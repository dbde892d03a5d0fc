/* The command on a PMU, real or emulated. */
#include "command/run.h"

#include "common/text.h"
#include "support/pmu.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void stat_counts_instructions_from_the_exec(void **state)
{
    (void)state;
    require_event("instructions");
    skip_on(pmu_counting_flaw(2));
    /* A sanitizer's start and end vary, and only a real CPU has the speed to drown that. */
    const long rounds = pmu_emulated() ? 1000000 : 50000000;
    json_t *small = stat_json("-e instructions:u \"$SUBJECT\" loop %ld", rounds);
    json_t *large = stat_json("-e instructions:u,cycles:u -g ipc \"$SUBJECT\" loop %ld", 3 * rounds);
    assert_near(event_value(large, "instructions:u") - event_value(small, "instructions:u"), 20.0 * rounds,
                0.2 * rounds);
    assert_true(event_ratio(large, "instructions:u") > 0.1);
    assert_true(event_value(large, "IPC") > 0.1);
}

static void stat_multiplexes_by_itself(void **state)
{
    (void)state;
    require_event("instructions");
    const int counters = pmu_counters();
    skip_on(pmu_counting_flaw(counters));
    char *names = NULL, name[32];
    for (int i = 0; i < counters + 6; i++) {
        snprintf(name, sizeof name, "%s:u", instructions_spelt(i));
        text_append(&names, ",", name);
    }
    /* A real CPU's speed varies from turn to turn. */
    const double known = pmu_emulated() ? 3e8 : 2e9, margin = known * (pmu_emulated() ? 0.01 : 0.2);
    double estimate = 0;
    for (int left = estimate_tries(); left > 0 && !(fabs(estimate - known) <= margin); left--) {
        json_t *report = stat_json("-e %s \"$SUBJECT\" loop %.0f", names, known / 10);
        assert_true(json_number_value(item_field(report, "events", name, "share")) < 1);
        estimate = event_value(report, name);
    }
    free(names);
    assert_near(estimate, known, margin);
}

static json_t *answer_field(json_t *report, size_t index, const char *field)
{
    return json_object_get(json_array_get(json_object_get(report, "known_answers"), index), field);
}

static void check_finds_the_counters_right(void **state)
{
    (void)state;
    require_event("instructions");
    skip_on(pmu_counting_flaw(pmu_counters()));
    skip_on(pmu_interrupt_flaw());
    json_t *report = parse(expect(0, "tally check --json PAPI_TOT_INS PAPI_TOT_CYC page-faults")->out);
    for (size_t i = 1; i <= 2; i++) {
        assert_string_equal(json_string_value(answer_field(report, i, "event")), "PAPI_TOT_INS");
        assert_near(json_number_value(answer_field(report, i, "counted")), 1e7, 1e3);
    }
    assert_true(json_is_true(item_field(report, "events", "PAPI_TOT_CYC", "overflowed")));
}

/* The simulated counters follow the clock, so an answer is right only by chance, but only a dead one is 0. */
static void check_finds_a_counter_that_the_host_keeps(void **state)
{
    (void)state;
    next_run_simulates("amd");
    json_t *report = parse(run("tally check --json PAPI_TOT_INS")->out);
    assert_contains(json_string_value(answer_field(report, 1, "work")), "every counter");
    assert_true(json_is_null(answer_field(report, 1, "reason")));

    next_run_simulates("amd,dying=1");
    report = parse(expect(1, "tally check --json PAPI_TOT_INS")->out);
    assert_true(json_is_null(answer_field(report, 0, "reason")));
    assert_string_equal(json_string_value(answer_field(report, 1, "verdict")), "wrong");
    assert_true(json_is_integer(answer_field(report, 1, "counted")));
    assert_int_equal(json_integer_value(answer_field(report, 1, "counted")), 0);
    assert_contains(json_string_value(answer_field(report, 1, "reason")), "1 of 6 counters");
    next_run_simulates("amd,dying=2");
    assert_contains(expect(1, "tally check PAPI_TOT_INS")->out, "2 of 6 counters");
}

static void check_asks_for_no_period_that_a_cpu_may_refuse(void **state)
{
    (void)state;
    next_run_simulates("none");
    json_t *report = parse(run("tally check --json alignment-faults")->out);
    json_t *overflow = item_field(report, "events", "alignment-faults", "overflow");
    assert_int_equal(json_integer_value(json_object_get(overflow, "threshold")), 128);
}

static void doctor_and_list_see_the_counters(void **state)
{
    (void)state;
    require_event("instructions");
    skip_on(pmu_counting_flaw(2));
    assert_contains(expect(0, "tally doctor")->out, "yes  Hardware counters");
    assert_non_null(item_find(parse(expect(0, "tally list --json preset")->out), "events", "PAPI_TOT_INS"));
}

static void list_and_stat_reach_tracepoints(void **state)
{
    (void)state;
    require_event("sched:sched_switch");
    json_t *list = parse(expect(0, "tally list --json tracepoint")->out);
    assert_string_equal(json_string_value(item_field(list, "events", "sched:sched_switch", "kind")),
                        "tracepoint");
    assert_true(
        event_value(stat_json("-e sched:sched_switch \"$SUBJECT\" sleeps 20"), "sched:sched_switch") >= 20);
    json_t *const matched = stat_json("-e 'sched:sched_process_e*' true");
    assert_true(event_value(matched, "sched:sched_process_exec") == 1);
    assert_int_equal(json_array_size(json_object_get(matched, "events")), 2);
}

/* The same work is done in the group, in a group below it, and beside it. */
static void stat_counts_one_control_group(void **state)
{
    (void)state;
    if (!pmu_emulated())
        skip_because("control groups are made only in the emulated machine");
    expect(0, "mkdir groups && mount -t cgroup2 none groups && mkdir -p groups/job/step groups/other");
    assert_contains(expect(1, "tally stat -G job -e faults true")->err, "lacks the perf_event controller");
    expect(0, "echo +pids >groups/cgroup.subtree_control");
    const struct outcome *const outcome = expect(
        0,
        "trap 'rmdir groups/job/step groups/job groups/other; umount groups' EXIT;"
        "tally stat --json -G job -e instructions:u,faults -- sh -c 'for group in job job/step other .; do "
        "sh -c \"echo \\$\\$ >groups/$group/cgroup.procs; exec $SUBJECT loop 1000000 faults 2000\"; done'");
    json_t *const report = parse(outcome->err);
    assert_near(event_value(report, "instructions:u"), 2.1e7, 0.1e7);
    assert_near(event_value(report, "faults"), 4200, 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stat_counts_instructions_from_the_exec),
        cmocka_unit_test(stat_multiplexes_by_itself),
        cmocka_unit_test(stat_counts_one_control_group),
        cmocka_unit_test(check_finds_the_counters_right),
        cmocka_unit_test(check_finds_a_counter_that_the_host_keeps),
        cmocka_unit_test(check_asks_for_no_period_that_a_cpu_may_refuse),
        cmocka_unit_test(doctor_and_list_see_the_counters),
        cmocka_unit_test(list_and_stat_reach_tracepoints),
    };
    return cmocka_run_group_tests(tests, runner_up, runner_down);
}
