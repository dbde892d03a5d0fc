/* The tools gather events by cause. Each refusal is provoked here for several events. */
#include "command/run.h"

#include "common/alloc.h"
#include "common/causes.h"

#include <stdlib.h>

static void each_refusal_has_one_cause_for_all_events(void **state)
{
    (void)state;
    static const struct {
        const char *machine, *names, *cause;
    } cases[] = {
        {"none", "cycles PAPI_L1_DCM IPC ipc", "there is no PMU in this virtual machine;"},
        {"intel,paranoid=3", "alignment-faults PAPI_TOT_INS PAPI_L2_DCM IPC",
         "kernel.perf_event_paranoid is 3,"},
        {"intel,seccomp", "alignment-faults PAPI_DP_OPS IPC", "a seccomp filter"},
        {"intel,steal=9", "r01 PAPI_L1_DCM MPKI", "there is no free counter for it because"},
        {"intel,model=255", "PAPI_L1_DCM PAPI_DP_OPS MPKI", "there is no preset table"},
        {"intel", "stalled-cycles-frontend stalled-cycles-backend", "this CPU and kernel do not count it;"},
        {"hybrid", "PAPI_BRU_IDL PAPI_FPU_IDL", "each type of core must count it, and on cpu_core the"},
    };
    expect(0, "printf 'IPC, PAPI_TOT_INS|PAPI_TOT_CYC|/\\nMPKI, PAPI_L1_DCM|PAPI_TOT_INS|/\\n' >events.txt");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        next_run_simulates(cases[i].machine);
        json_t *events = json_object_get(
            parse(expect(1, "PAPI_USER_EVENTS_FILE=events.txt tally check --json %s", cases[i].names)->out),
            "events");
        assert_true(json_array_size(events) >= 2);
        struct causes causes = {0};
        for (size_t j = 0; j < json_array_size(events); j++)
            causes_add(&causes, "", json_string_value(json_object_get(json_array_get(events, j), "reason")));
        for (size_t j = 0; j < causes.count; j++)
            if (strncmp(causes.items[j].text, cases[i].cause, strlen(cases[i].cause)) != 0)
                fail_msg("on %s, '%s' does not begin '%s'", cases[i].machine, causes.items[j].text,
                         cases[i].cause);
        assert_int_equal(causes.count, 1);
        causes_free(&causes);
    }
}

static void reports_give_the_cause_alone(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"none", "tally stat -g energy true", "because  the kernel has no `power` PMU"},
        {"intel,root,power,imc", "tally stat -g topdown true", "because  the kernel offers no top-down"},
        {"intel,paranoid=3", "tally stat -g ipc true", "IPC, CPI\n      because  kernel.perf_event_paranoid"},
        {"intel", "tally doctor", "no   Tracepoints         for a tracepoint, tracefs is needed"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        next_run_simulates(cases[i][0]);
        assert_contains(run("%s 2>&1", cases[i][1])->out, cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_refusal_has_one_cause_for_all_events),
        cmocka_unit_test(reports_give_the_cause_alone),
    };
    return cmocka_run_group_tests(tests, runner_up, runner_down);
}
