/* tally_last_failure, on the simulated kernel. */
#include "helpers.h"
#include "os/failure.h"

#include <errno.h>
#include <string.h>

static struct tally_failure last_failure(void)
{
    struct tally_failure failure = {.size = sizeof failure};
    assert_int_equal(tally_last_failure(&failure), PAPI_OK);
    assert_string_equal(failure.sentence, tally_last_error());
    return failure;
}

/* Each is asked twice, since the second answer may come from a cache. */
static void assert_all_fail(const char *const *names, const char *kind, const char *cause, const char *remedy)
{
    for (; *names; names++)
        for (int round = 0; round < 2; round++) {
            const int result = PAPI_query_named_event(*names);
            const struct tally_failure failure = last_failure();
            assert_int_equal(failure.code, result);
            assert_string_equal(tally_failure_kind_name(failure.kind), kind);
            assert_string_equal(failure.cause, cause);
            assert_contains(failure.remedy, remedy);
            assert_contains(failure.sentence, *names);
        }
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void start_with_ratio(enum sim_machine machine)
{
    machine_start(machine);
    assert_ok(tally_define_events("EVENT,IPC,FORMULA,PAPI_TOT_INS / PAPI_TOT_CYC", "test"));
}

static void no_pmu_is_one_cause(void **state)
{
    (void)state;
    start_with_ratio(SIM_NO_PMU);
    assert_all_fail(NAMES("cycles", "PAPI_L1_DCM", "IPC", "cpu/event=0x3c/"), "no-pmu",
                    "there is no PMU in this virtual machine", "bare-metal");
    assert_all_fail(NAMES("cycels", "no_such_thing"), "unknown-event", "unknown event", "");
    assert_code(PAPI_query_named_event("task-clokc"), PAPI_ENOEVNT);
    assert_string_equal(last_failure().remedy, "did you mean 'perf::TASK-CLOCK'?");
}

static void a_refusal_is_one_cause(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    assert_all_fail(NAMES("stalled-cycles-frontend", "stalled-cycles-backend"), "unsupported",
                    "this CPU and kernel do not count it", "`tally list`");
    sim_steal_counters(4);
    assert_all_fail(NAMES("r01", "branch-misses"), "no-counter",
                    "there is no free counter for it because other sets or programs hold them all",
                    "stop one");
    sim_paranoid(3);
    assert_all_fail(NAMES("alignment-faults", "cycles"), "permission",
                    "kernel.perf_event_paranoid is 3, which forbids this user to count at all",
                    "run `sudo sysctl");
}

static void a_disabled_component_keeps_its_parts(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    assert_all_fail(NAMES("hwmon0:temp1_input", "coretemp:::hwmon3:in0_input"), "component-disabled",
                    "/sys/class/hwmon has no sensors", "load a driver");
    assert_code(tally_query_component(PAPI_get_component_index("coretemp")), PAPI_ENOSUPP);
    assert_string_equal(last_failure().cause, "/sys/class/hwmon has no sensors");
    assert_ok(tally_query_component(0));
    assert_code(tally_query_component(-1), PAPI_ENOCMP);

    machine_start(SIM_INTEL);
    sim_add_imc(0, "0");
    for (int round = 0; round < 2; round++) {
        assert_code(tally_query_component(1), PAPI_EPERM);
        assert_contains(last_failure().remedy, "perf_event_paranoid=0");
        assert_code(PAPI_start(-5), PAPI_ENOEVST);
    }
}

static void users_text_cannot_pose_as_a_remedy(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    assert_code(PAPI_query_named_event("a; b" REMEDY "c"), PAPI_ENOEVNT);
    assert_string_equal(last_failure().cause, "unknown event");
    assert_int_equal(strncmp(last_failure().remedy, "`tally list`", 12), 0);
}

static void a_bad_line_keeps_its_kind(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    assert_refused(tally_define_events("\nEVENT,X,FORMULA,cycels", "mine"), PAPI_EINVAL,
                   "mine:2: unknown event");
    assert_int_equal(last_failure().kind, TALLY_FAILURE_UNKNOWN_EVENT);
    assert_code(tally_define_events("EVENT,X,FORMULA,cycles +", ""), PAPI_EINVAL);
    assert_int_equal(last_failure().kind, TALLY_FAILURE_BAD_INPUT);
    assert_int_equal(strncmp(tally_last_error(), "the formula ends", 16), 0);
}

static void a_shortage_has_a_remedy(void **state)
{
    (void)state;
    assert_int_equal(fail_system(EMFILE, "cannot open " THE_EVENT, "x"), PAPI_ESYS);
    assert_int_equal(errno, EMFILE);
    assert_int_equal(last_failure().kind, TALLY_FAILURE_SHORTAGE);
    assert_contains(last_failure().cause, "cannot open it: ");
    assert_string_equal(last_failure().remedy, "raise the limit with `ulimit -n` or destroy unused sets");
}

static void an_overlong_sentence_is_cut_safely(void **state)
{
    (void)state;
    failure_record(PAPI_EINVAL, "%900s" THE_EVENT REMEDY "%900s", "", "name", "");
    for (int i = 0; i < 3; i++) {
        failure_prefix(PAPI_EINVAL, "%500s", "");
        failure_add_remedy(PAPI_EINVAL, "more");
        assert_int_equal(strlen(last_failure().sentence), FAILURE_SIZE - 1);
        assert_true(strlen(last_failure().cause) + strlen(last_failure().remedy) < FAILURE_SIZE);
    }
    assert_int_equal(tally_last_failure(&(struct tally_failure){0}), PAPI_EINVAL);
    assert_int_equal(tally_last_failure(NULL), PAPI_EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        machine_test(no_pmu_is_one_cause),
        machine_test(a_refusal_is_one_cause),
        machine_test(a_disabled_component_keeps_its_parts),
        machine_test(users_text_cannot_pose_as_a_remedy),
        machine_test(a_bad_line_keeps_its_kind),
        cmocka_unit_test(a_shortage_has_a_remedy),
        cmocka_unit_test(an_overlong_sentence_is_cut_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
