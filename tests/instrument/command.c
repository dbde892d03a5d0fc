/* `tally instrument`, `tally stat --instrument` and `tally record --instrument`, as a user runs them. */
#include "command/run.h"

#include <signal.h>
#include <stdlib.h>

#define counted(events, work) stat_json("--instrument -e " events " -- " WORK " " work)

static void require_no_sanitizer(void)
{
#ifdef SANITIZED
    skip_because("Valgrind cannot run a program that has a sanitizer");
#endif
}

static double difference(json_t *more, json_t *less, const char *event)
{
    return event_value(more, event) - event_value(less, event);
}

static void every_exact_event_has_its_known_answer(void **state)
{
    (void)state;
    require_no_sanitizer();
    json_t *const report = parse(expect(0, "tally instrument -- tally check --json")->out), *answer;
    size_t index, right = 0;
    json_array_foreach(json_object_get(report, "known_answers"), index, answer)
    {
        const json_t *const count = json_object_get(answer, "counted");
        right += json_is_number(count);
        /* The library's own calls differ a little between a first start and a second. */
        if (json_is_number(count))
            assert_near(json_number_value(count), json_number_value(json_object_get(answer, "expected")), 50);
    }
    assert_in_range(right, 40, 100);
}

static void counts_are_what_a_cpu_retires(void **state)
{
    (void)state;
    json_t *more = counted("PAPI_LD_INS,PAPI_L1_DCM,PAPI_L3_DCM", "walk 3");
    json_t *less = counted("PAPI_LD_INS,PAPI_L1_DCM,PAPI_L3_DCM", "walk 1");
    assert_near(difference(more, less, "PAPI_LD_INS"), 2 * 16384, 0);
    assert_near(difference(more, less, "PAPI_L1_DCM"), 2 * 16384, 10);
    assert_near(difference(more, less, "PAPI_L3_DCM"), 0, 10);
#ifdef __x86_64__
    more = counted("instructions,PAPI_LD_INS,PAPI_SR_INS", "emulated 2000");
    less = counted("instructions,PAPI_LD_INS,PAPI_SR_INS", "emulated 1000");
    assert_near(difference(more, less, "PAPI_SR_INS"), 1000, 0);
    assert_near(difference(more, less, "PAPI_LD_INS"), 3000, 0);
    assert_in_range(difference(more, less, "instructions"), 7000, 12000);
#endif
}

static void threads_and_children_are_counted_without_perf_event(void **state)
{
    (void)state;
    json_t *const report =
        parse(expect(0, WITHOUT_PERF_EVENT " tally stat --instrument --json -e instructions -- sh -c '" WORK
                                           " threads 1000000; exec " WORK " instructions 2000000'")
                  ->err);
    assert_near(event_value(report, "instructions"), 50.6e6, 0.6e6);
    assert_string_equal(json_string_value(json_array_get(json_object_get(report, "command"), 0)), "sh");
}

static void a_gate_passes_equal_runs_and_fails_two_percent(void **state)
{
    (void)state;
    expect(
        0,
        "for run in a:1000000 b:1000000 c:1021000; do tally stat --instrument --json -o ${run%%:*} -- " WORK
        " instructions ${run#*:} || exit; done");
    const char *const text = expect(0, "tally diff --fail-above 0.01 a b")->out;
    assert_lacks(text, "elapsed");
    assert_lacks(text, "from noise");
    assert_lacks(text, "how to add the kernel");
    expect(1, "tally diff --fail-above 1 a c");
}

static void models_and_times_are_marked(void **state)
{
    (void)state;
    json_t *const report = parse(expect(0, "tally stat --instrument --caches l2=2M --json -o marked -e "
                                           "instructions,cycles,task-clock true && "
                                           "cat marked")
                                     ->out);
    assert_string_equal(json_string_value(item_field(report, "events", "instructions", "basis")), "counted");
    assert_string_equal(json_string_value(item_field(report, "events", "cycles", "basis")), "modelled");
    assert_string_equal(json_string_value(item_field(report, "events", "task-clock", "basis")),
                        "instrumented");
    const char *const text = expect(0, "tally report marked 2>&1")->out;
    assert_contains(text, "cycles comes from a model");
    assert_contains(text, "Times were taken under instrumentation");
    assert_contains(text, "l2=2M/16");
    assert_lacks(text, "/s");
    expect(0, "tally report --csv marked >rows && grep '^cycles,.*modelled' rows && "
              "grep '^task-clock,.*instrumented' rows && grep '^elapsed,.*instrumented' rows && "
              "! grep '^instructions,.*modelled' rows");
}

static void commands_under_instrumentation_mark_theirs_too(void **state)
{
    (void)state;
    require_no_sanitizer();
    const struct outcome *const outcome =
        expect(0, "tally instrument -- sh -c 'tally stat -e instructions true; tally list PAPI_TOT_CYC'");
    assert_contains(outcome->err, "Times were taken under instrumentation");
    assert_contains(outcome->out, "[modelled]");
}

static void regions_count_and_their_times_are_marked(void **state)
{
    (void)state;
    require_no_sanitizer();
    expect(0, "PAPI_EVENTS=PAPI_DP_OPS,PAPI_L1_DCM tally instrument -- " IN_REGION);
    const char *const text = expect(0, "tally report papi_hl_output 2>&1")->out;
    assert_contains(text, "4,000");
    assert_contains(text, "PAPI_L1_DCM comes from a model");
    assert_contains(text, "Times were taken under instrumentation");
    assert_lacks(text, "/s");
}

static void cycles_follow_the_formula(void **state)
{
    (void)state;
    json_t *const report = counted(
        "cycles,instructions,PAPI_L1_TCM,PAPI_L2_TCM,PAPI_L3_TCM,PAPI_TLB_TL,branch-misses", "sort 10000");
    const double misses = event_value(report, "branch-misses");
    assert_in_range(misses, 50000, 100000); /* half of about 120,000 comparisons, and the ends of loops */
    assert_near(event_value(report, "cycles"),
                event_value(report, "instructions") + 10 * event_value(report, "PAPI_L1_TCM") +
                    30 * event_value(report, "PAPI_L2_TCM") + 150 * event_value(report, "PAPI_L3_TCM") +
                    30 * event_value(report, "PAPI_TLB_TL") + 15 * misses,
                0);
}

static void misses_agree_with_cachegrind(void **state)
{
    (void)state;
    json_t *const report = stat_json(
        "--instrument --caches l1d=12K/3,l2=256K/8 -e PAPI_L1_DCM,PAPI_L2_DCM -- " WORK " sort 100000");
    char *rest = expect(0, "valgrind --tool=cachegrind --cache-sim=yes --I1=32768,8,64 --D1=12288,3,64 "
                           "--LL=262144,8,64 " WORK
                           " sort 100000 2>&1 | tr -d , | awk '/(D1 |LLd) misses/ { print $4 }'")
                     ->out;
    const double first = strtod(rest, &rest), second = strtod(rest, NULL);
    print_message("Cachegrind has %.0f and %.0f, and Tally %.0f and %.0f\n", first, second,
                  event_value(report, "PAPI_L1_DCM"), event_value(report, "PAPI_L2_DCM"));
    assert_true(second > 50000);
    assert_near(event_value(report, "PAPI_L1_DCM"), first, first / 50);
    assert_near(event_value(report, "PAPI_L2_DCM"), second, second / 50);
}

/* The sum over the folded paths that match. */
static double folded(const char *event, const char *pattern)
{
    const char *const sum =
        expect(0,
               "tally report --folded -e %s paths | awk '{ count = $NF; NF-- } /%s/ { sum += count } "
               "END { printf \"%%d\", sum }'",
               event, pattern)
            ->out;
    return strtod(sum, NULL);
}

static void call_paths_are_exact(void **state)
{
    (void)state;
    expect(0, "tally record --instrument -e instructions,PAPI_L1_DCM -o paths -- " WORK " paths 10000");
    json_t *const whole = counted("instructions,PAPI_L1_DCM", "paths 10000");
    assert_near(folded("instructions", "."), event_value(whole, "instructions"), 0);
    assert_near(folded("PAPI_L1_DCM", "."), event_value(whole, "PAPI_L1_DCM"), 20);
    assert_near(folded("instructions", "main;paths;leaf;loop_instructions$"), 700000, 7 * 5);
    assert_near(folded("calls", "main;paths;leaf$"), 7, 0);
    assert_near(folded("calls", ";twice_recursive$"), 65535, 0);
    assert_near(folded("calls", "main;paths;loop_memory$"), 1, 0);
    assert_near(folded("instructions", "paths;.*;on_signal;leaf;loop_instructions$"), 10000, 5);
}

static void a_profile_follows_fork_and_exec(void **state)
{
    (void)state;
    assert_contains(expect(3, "tally record --instrument -o paths -- sh -c '" WORK " threads 1000; (" WORK
                              " instructions 5000); exit 3'")
                        ->err,
                    "in 3 processes");
    assert_near(folded("instructions", "loop_instructions$"), 80000, 4 * 5);
}

static void programs_behave_as_they_would_alone(void **state)
{
    (void)state;
    expect(0, "tally instrument -- " WORK " faults 50");
    assert_string_equal(
        expect(
            7,
            "mkdir t; echo in | TMPDIR=t tally instrument -- sh -c 'cd /; cat; echo \"$LD_PRELOAD\"; exit 7'")
            ->out,
        "in\n\n");
    expect(0, "rmdir t");
    expect(-SIGTERM, "exec tally instrument -- sh -c 'kill $$'");
}

static void a_set_uid_child_runs_uncounted(void **state)
{
    (void)state;
    const struct outcome *const outcome =
        expect(0, "cp " WORK " privileged && chmod u+s privileged && tally stat --instrument -e instructions "
                  "sh -c './privileged instructions 1 && " WORK " instructions 1000000'");
    assert_contains(outcome->err, "1 of the programs that the command ran could not be followed");
    assert_contains(outcome->err, " 10,");
}

static void an_unknown_instruction_is_explained_if_it_ends_a_process(void **state)
{
    (void)state;
    const char *const text =
        expect(0, "ulimit -c 0; tally stat --instrument -e instructions sh -c '" WORK " wide 1; true'")->err;
    assert_contains(text, "A process was ended by an instruction");
    assert_contains(text, "compile it with -m");
    assert_string_equal(expect(0, "tally instrument -- " WORK " tries-wide 1")->err, "");
}

static void each_refusal_names_its_cause(void **state)
{
    (void)state;
    const char *const text = expect(-SIGILL, "ulimit -c 0; exec tally instrument -- " WORK " wide 1")->err;
    assert_contains(text, "instrument_subject uses");
    assert_contains(text, "compile it with -m");
    assert_contains(expect(127, "tally stat --instrument -- no-such-program")->err, "No such file");
    assert_contains(expect(2, "tally instrument --caches l2=1M/7 true")->err, "7 equal ways");
    assert_contains(expect(2, "tally instrument --caches l4=1M true")->err, "cannot take 'l4=1M'");
    assert_contains(expect(2, "tally stat --instrument -p 1")->err, "cannot go with -p");
    assert_contains(expect(1, "tally stat --instrument -e instructions:k true")->err, "only user mode");
    assert_contains(expect(1, "tally stat --instrument -e PAPI_RES_STL true")->err,
                    "neither counts nor models");
    assert_contains(expect(1, "tally record --instrument -e task-clock true")->err,
                    "not one of the CPU's events");
    assert_contains(expect(1, "mkdir -p bare/bin; cp " BIN_DIR "/tally bare/bin; LD_LIBRARY_PATH=" BIN_DIR
                              "/../lib bare/bin/tally instrument true")
                        ->err,
                    "built without Valgrind");
    next_run_simulates("none");
    assert_contains(expect(1, "tally stat -e PAPI_TOT_INS true")->err, "tally stat --instrument");
    next_run_simulates("none");
    assert_contains(expect(1, "tally record -e cycles true")->err, "tally record --instrument -e cycles");
    next_run_simulates("intel,paranoid=3");
    assert_contains(expect(1, "tally stat -e cycles true")->err, "tally stat --instrument");
    assert_contains(run("tally doctor")->out, "Instrumentation");
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_exact_event_has_its_known_answer),
        cmocka_unit_test(counts_are_what_a_cpu_retires),
        cmocka_unit_test(threads_and_children_are_counted_without_perf_event),
        cmocka_unit_test(a_gate_passes_equal_runs_and_fails_two_percent),
        cmocka_unit_test(models_and_times_are_marked),
        cmocka_unit_test(commands_under_instrumentation_mark_theirs_too),
        cmocka_unit_test(regions_count_and_their_times_are_marked),
        cmocka_unit_test(cycles_follow_the_formula),
        cmocka_unit_test(misses_agree_with_cachegrind),
        cmocka_unit_test(call_paths_are_exact),
        cmocka_unit_test(a_profile_follows_fork_and_exec),
        cmocka_unit_test(programs_behave_as_they_would_alone),
        cmocka_unit_test(a_set_uid_child_runs_uncounted),
        cmocka_unit_test(an_unknown_instruction_is_explained_if_it_ends_a_process),
        cmocka_unit_test(each_refusal_names_its_cause),
    };
    return cmocka_run_group_tests(tests, runner_up, runner_down);
}
