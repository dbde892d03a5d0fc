/* The command's frame, and `tally list`, `doctor` and `check`. */
#include "command/run.h"
#include "support/pmu.h"

#include "common/alloc.h"

static const char *text_of(json_t *report, const char *list, const char *name, const char *field)
{
    return json_string_value(item_field(report, list, name, field));
}

static json_t *simulated(const char *machine, int status, const char *command)
{
    next_run_simulates(machine);
    return parse(expect(status, "%s --json", command)->out);
}

static void frame_guides_the_user(void **state)
{
    (void)state;
    assert_contains(expect(0, "tally --version")->out, "tally " TALLY_VERSION);
    assert_contains(expect(2, "tally")->err, "doctor");
    assert_contains(expect(2, "tally sttat")->err, "did you mean 'stat'");
    assert_lacks(expect(2, "tally xyzzy")->err, "did you mean");
    assert_contains(expect(0, "tally help list")->out, "Usage: tally list");
    assert_contains(expect(1, "tally list --cpu zen3 >/dev/full")->err, "No space left");
}

static void whatever_is_listed_can_be_counted(void **state)
{
    (void)state;
    require_event("task-clock");
    json_t *events = json_object_get(parse(expect(0, "tally list --json 'perf::*'")->out), "events");
    assert_true(json_array_size(events) >= 5);
    for (size_t i = 0; i < json_array_size(events); i++)
        expect(0, "tally stat -e '%s' true",
               json_string_value(json_object_get(json_array_get(events, i), "name")));
}

static void list_gives_formulas_and_reasons(void **state)
{
    (void)state;
    json_t *list = simulated("intel", 0, "tally list PAPI_");
    assert_contains(text_of(list, "events", "PAPI_DP_OPS", "formula"), "FP_ARITH_INST_RETIRED");
    assert_contains(text_of(list, "events", "PAPI_DP_OPS", "origin"), "skylake");

    assert_null(item_find(simulated("none", 0, "tally list"), "events", "PAPI_TOT_CYC"));
    list = simulated("none", 0, "tally list --all");
    assert_contains(text_of(list, "events", "PAPI_TOT_CYC", "reason"), "PMU");
    assert_string_equal(text_of(list, "events", "PAPI_TOT_CYC", "failure"), "no-pmu");
    assert_string_equal(text_of(list, "events", "rapl", "failure"), "component-disabled");
    assert_string_equal(text_of(list, "events", "perf::TASK-CLOCK", "role"), "clock");
    assert_true(json_is_false(item_field(list, "events", "rapl", "available")));
    assert_true(json_is_false(item_field(list, "events", "ipc", "available")));
    next_run_simulates("none");
    assert_contains(expect(0, "tally list PAPI_TOT_CYC")->out, "--all");
}

static void generic_events_are_listed_once_by_their_usual_name(void **state)
{
    (void)state;
    require_event("page-faults");
    const char *list = expect(0, "tally list perf_event | tr -s ' \\n' ' '")->out;
    assert_contains(list, " page-faults Page faults of every kind. also perf::PERF_COUNT_SW_PAGE_FAULTS, "
                          "perf::PAGE-FAULTS, perf::FAULTS ");
    next_run_simulates("intel");
    expect(0, "tally stat -e \"$(tally list 'perf::*' | grep -oE '^  [a-z1-]+ ' | paste -sd,)\" true");
}

static void user_events_survive_a_spreadsheet_and_a_web_page(void **state)
{
    (void)state;
    require_event("page-faults");
    const struct outcome *outcome =
        expect(0, "printf '\"# Mine, saved as CSV\",,\\n#define K 3,,\\n,,\\nA,page-faults|K|*,\\n"
                  "\"B\",\"A|2|-\",\"\"\\nC,\\302\\240B\\302\\240|5|+\\n' >saved.csv; "
                  "PAPI_USER_EVENTS_FILE=saved.csv tally list user");
    assert_string_equal(outcome->err, "");
    assert_contains(outcome->out, "= page-faults * 3 - 2 + 5\n");
}

static void list_takes_patterns_and_models(void **state)
{
    (void)state;
    json_t *list = parse(expect(0, "tally list --cpu zen3 --json 'papi_tot_*'")->out);
    assert_contains(text_of(list, "events", "PAPI_TOT_CYC", "origin"), "zen3");
    assert_null(item_find(list, "events", "PAPI_BR_INS"));
    assert_contains(expect(0, "tally list --all --cpu raptor-lake DP_OPS")->out, "`DP_OPS={cpu_core/");
    assert_contains(expect(1, "tally list --cpu z80")->err, "zen4");
    assert_contains(expect(0, "tally list no-such-thing")->err, "no event matches");

    require_event("task-clock");
    expect(0, "echo 'BUSY, page-faults|task-clock|+|2|*' >events.txt");
    assert_contains(expect(0, "PAPI_USER_EVENTS_FILE=events.txt tally list BUSY")->out,
                    "= (page-faults + task-clock) * 2");
}

static void doctor_names_each_fix(void **state)
{
    (void)state;
    static const struct {
        const char *machine, *subject, *fix;
        int status;
    } cases[] = {
        {"none", "Hardware counters", "virtual PMU", 0},
        {"intel", "Kernel mode", "sysctl kernel.perf_event_paranoid=1", 0},
        {"intel", "Whole CPUs", "sysctl kernel.perf_event_paranoid=0", 0},
        {"intel,paranoid=3", "perf_event", "sysctl kernel.perf_event_paranoid=2", 0},
        {"intel,seccomp", "perf_event", "--cap-add PERFMON", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *report = simulated(cases[i].machine, cases[i].status, "tally doctor");
        assert_true(json_is_false(item_field(report, "counting", cases[i].subject, "works")));
        assert_contains(text_of(report, "counting", cases[i].subject, "detail"), cases[i].fix);
    }
    json_t *report = simulated("intel,seccomp", 0, "tally doctor");
    assert_contains(text_of(report, "counting", "Software events", "detail"), "getrusage");
    assert_contains(text_of(report, "counting", "Sampling", "detail"), "by timer");
    report = simulated("intel,root,power", 0, "tally doctor");
    assert_true(json_is_true(item_field(report, "counting", "Hardware counters", "works")));
    assert_true(json_is_true(item_field(report, "counting", "Whole CPUs", "works")));
    assert_true(json_is_true(item_field(report, "components", "rapl", "works")));
}

static void doctor_notices_the_watchdog(void **state)
{
    (void)state;
    const char *doctor =
        "ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD=" SETTINGS " tally doctor";
    expect(0, "echo 1 >nmi_watchdog");
    json_t *report = simulated("intel,watchdog", 0, doctor);
    assert_contains(text_of(report, "counting", "Every counter free", "detail"), "kernel.nmi_watchdog=0");
    assert_null(item_find(simulated("none", 0, doctor), "counting", "Every counter free"));
    expect(0, "echo 0 >nmi_watchdog");
    assert_null(item_find(simulated("intel", 0, doctor), "counting", "Every counter free"));
}

static void doctor_tries_the_real_kernel(void **state)
{
    (void)state;
    next_run_is_ordinary();
    const char *text = expect(0, "tally doctor")->out;
    assert_contains(text, "yes  Software events");
    assert_contains(text, "yes  Sampling");
    assert_contains(expect(0, "PAPI_USER_EVENTS_FILE=missing.txt tally doctor")->out,
                    "no   User-defined events");
}

static void check_passes_on_real_page_faults(void **state)
{
    (void)state;
    skip_without_perf_event();
    next_run_is_ordinary();
    json_t *report = parse(expect(0, "tally check --json page-faults,task-clock alignment-faults")->out);
    json_t *answer = json_array_get(json_object_get(report, "known_answers"), 0);
    assert_string_equal(json_string_value(json_object_get(answer, "verdict")), "right");
    assert_string_equal(text_of(report, "events", "page-faults", "verdict"), "overflowed");
    assert_string_equal(text_of(report, "events", "task-clock", "verdict"), "overflowed");
    assert_string_equal(text_of(report, "events", "alignment-faults", "verdict"), "too rare");

    expect(0, "echo 'TWICE, page-faults|2|*' >twice.txt");
    report = parse(expect(0, "PAPI_USER_EVENTS_FILE=twice.txt tally check --json TWICE")->out);
    assert_true(json_is_true(item_field(report, "events", "TWICE", "derived")));
    assert_true(json_is_true(json_object_get(item_field(report, "events", "TWICE", "overflow"), "by_timer")));
}

static void check_catches_wrong_counters(void **state)
{
    (void)state;
    /* The simulated counters follow the clock, whatever the work. */
    next_run_simulates("intel");
    assert_contains(expect(1, "tally check page-faults PAPI_TOT_INS PAPI_DP_OPS")->out, "wrong");

    json_t *report = simulated("none", 1, "tally check PAPI_TOT_CYC");
    assert_string_equal(text_of(report, "events", "PAPI_TOT_CYC", "verdict"), "unavailable");
    assert_contains(expect(1, "tally check PAPI_TOT_CYK")->err, "PAPI_TOT_CYC");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frame_guides_the_user),
        cmocka_unit_test(whatever_is_listed_can_be_counted),
        cmocka_unit_test(list_gives_formulas_and_reasons),
        cmocka_unit_test(generic_events_are_listed_once_by_their_usual_name),
        cmocka_unit_test(user_events_survive_a_spreadsheet_and_a_web_page),
        cmocka_unit_test(list_takes_patterns_and_models),
        cmocka_unit_test(doctor_names_each_fix),
        cmocka_unit_test(doctor_notices_the_watchdog),
        cmocka_unit_test(doctor_tries_the_real_kernel),
        cmocka_unit_test(check_passes_on_real_page_faults),
        cmocka_unit_test(check_catches_wrong_counters),
    };
    return cmocka_run_group_tests(tests, runner_up, runner_down);
}
