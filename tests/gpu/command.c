/* `tally stat`, `doctor` and `list`, and regions, on the stand-ins. $GPU is subject.c, and $MARKED is
 * marked.c. */
#include "command/run.h"
#include "work.h"

#include <stdlib.h>

#define CTAS "cuda:::sm__ctas_launched.sum"
#define FP32 "PAPI_CUDA_FP32_FMA"

static void an_unmodified_program_is_counted(void **state)
{
    (void)state;
    json_t *report = stat_json("-e " FP32 ",PAPI_CUDA_FP_FMA,task-clock -- sh -c "
                               "'\"$GPU\" gpu0 s3 d2 fork new s1 gpu0 reset gpu0 s1; \"$GPU\" gpu0 s11'");
    assert_near(event_value(report, FP32), 16 * FMAS_PER_BLOCK, 0);
    assert_near(event_value(report, "PAPI_CUDA_FP_FMA"), 18 * FMAS_PER_BLOCK, 0);
    assert_true(event_value(report, "task-clock") > 0);

    report = stat_json("-r 2 -e cuda:::sm__ctas_launched," CTAS ".per_second -- \"$GPU\" gpu0 s10 s1");
    assert_near(event_value(report, "cuda:::sm__ctas_launched"), 11.0 / 3, 1e-6);
    assert_near(event_value(report, CTAS ".per_second"), 11 / 2100e-9, 1e-3);
}

static void the_group_needs_no_privilege(void **state)
{
    (void)state;
    json_t *const report =
        parse(expect(0, "STAND_IN_GPUS=GH100,GA100 STAND_IN_FAULT=permission-at-once tally stat "
                        "--json -g gpu -- \"$GPU\" gpu0 in1000 s1 gpu1 d1 s1 out24")
                  ->err);
    assert_near(event_value(report, "cuda:::kernel_launches"), 3, 0);
    assert_near(event_value(report, "cuda:::kernel_time"), 3000, 0);
    assert_near(event_value(report, "cuda:::bytes_copied"), 1024, 0);
    assert_near(event_value(report, "cuda:::bytes_to_device"), 1000, 0);
    assert_near(event_value(report, "cuda:::bytes_to_host"), 24, 0);
    assert_near(event_value(report, "cuda:::copy_time"), 1000, 0);
}

#define THREE_PASSES "-e " FP32 "," CTAS ",cuda:::kernel_launches,'per_block=" FP32 " / {" CTAS "}' "
#define LOGGED       "-- sh -c 'echo >>runs; exec \"$GPU\" gpu0 s2 s3'"

static void passes_are_run_only_if_asked(void **state)
{
    (void)state;
    const char *const text = expect(1, "tally stat " THREE_PASSES LOGGED)->err;
    assert_contains(text, "in the same pass as sm__sass_thread_inst_executed_op_ffma_pred_on.sum");
    assert_contains(text, "--passes");
    expect(1, "test -e runs");
    json_t *const report = stat_json("--passes " THREE_PASSES LOGGED);
    assert_near(event_value(report, FP32), 5 * FMAS_PER_BLOCK, 0);
    assert_near(event_value(report, CTAS), 5, 0);
    assert_near(event_value(report, "cuda:::kernel_launches"), 2, 0);
    assert_near(event_value(report, "per_block"), FMAS_PER_BLOCK, 0);
    assert_string_equal(expect(0, "wc -l <runs")->out, "3\n");
    assert_contains(expect(-9, "exec tally stat --passes " THREE_PASSES "-- \"$GPU\" gpu0 s1 kill")->err,
                    "pass 1 of 3 did not finish");
}

static void a_gpu_is_known_however_the_command_numbers_it(void **state)
{
    (void)state;
    const struct outcome *const outcome =
        expect(0, "STAND_IN_GPUS=GH100,GA100 tally stat --json -o - -e " CTAS ":device=1 -- "
                  "env CUDA_VISIBLE_DEVICES=1,0 \"$GPU\" gpu0 s5 gpu1 s70");
    assert_near(event_value(parse(outcome->out), CTAS ":device=1"), 5, 0);
    assert_contains(outcome->out, "also used a GPU that no event was for");
}

/* The CPU's count survives, and the GPU's is no number. */
static void assert_uncounted(const char *command, const char *words)
{
    const char *const text = expect(1, "tally stat --json -o - -e task-clock," CTAS " -- %s", command)->out;
    assert_true(event_value(parse(text), "task-clock") > 0);
    assert_null(item_find(parse(text), "events", CTAS));
    assert_contains(text, words);
}

static void lost_counts_are_never_a_number(void **state)
{
    (void)state;
    assert_uncounted("\"$GPU\" gpu0 s1 _exit", "left through _exit");
    assert_uncounted("\"$GPU\" gpu0 late s1", "while the process was exiting");
    assert_uncounted("env -u CUDA_INJECTION64_PATH \"$GPU\" gpu0 s1",
                     "no process of the command started CUDA");
    assert_uncounted(
        "env STAND_IN_LOCKS=. sh -c 'mkfifo a b; \"$GPU\" gpu0 s1 hold <a >b & exec 3>a; read line <b; "
        "\"$GPU\" gpu0 s1; echo >&3; wait'",
        "counters are busy");
    assert_contains(expect(0, "tally stat -g gpu -e task-clock true")->err, "started CUDA");
    assert_contains(expect(1, "tally record -e " CTAS " true")->err, "cannot be recorded");
    assert_contains(expect(1, "tally stat -I 10 -e " CTAS " true")->err, "only for the whole run");
    assert_contains(expect(1, "tally stat -p $$ -e " CTAS " true")->err, "only for the whole run");
}

/* Each is told before the command runs, and by the doctor. */
static void each_refusal_has_a_cause_and_a_remedy(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"CUDA_VISIBLE_DEVICES=", "shows this process no GPU", "check CUDA_VISIBLE_DEVICES"},
        {"STAND_IN_FAULT=permission", "ERR_NVGPUCTRPERM", "NVreg_RestrictProfilingToAdminUsers=0"},
        {"STAND_IN_FAULT=permission-at-once", "ERR_NVGPUCTRPERM", "run as root"},
        {"STAND_IN_FAULT=mps", "shared through MPS", "nvidia-cuda-mps-control"},
        {"STAND_IN_FAULT=mig", "on this MIG instance", "use a whole GPU"},
        {"STAND_IN_FAULT=mig-withholds", "MIG instances share", "use a whole GPU"},
        {"STAND_IN_FAULT=virtual", "virtual GPU", "profiling turned on"},
        {"STAND_IN_FAULT=old-driver", "CUPTI is too new", "update the driver"},
        {"STAND_IN_GPUS=GZ900", "CUPTI is too old for the GZ900", "newer than the GPU"},
        {"PAPI_CUDA_CUPTI=libm.so.6", "CUPTI is too old", "12.6 update 2"},
        /* These show only once counting has begun. */
        {"STAND_IN_FAULT=busy", "counters are busy", "dcgmi profile --pause"},
        {"STAND_IN_FAULT=mig-nan", "MIG instances share", "use a whole GPU"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const struct outcome *outcome =
            expect(1, "%s tally stat --json -e cuda:::dram__bytes_read.sum -- \"$GPU\" gpu0 s1", cases[i][0]);
        assert_contains(outcome->err, cases[i][1]);
        assert_contains(outcome->err, cases[i][2]);
        outcome = expect(0, "%s tally doctor --json", cases[i][0]);
        assert_contains(outcome->out, cases[i][1]);
        assert_contains(outcome->out, cases[i][2]);
    }
}

static void the_doctor_and_the_lists_show_a_gpu_that_works(void **state)
{
    (void)state;
    json_t *const report = parse(expect(0, "STAND_IN_GPUS=GH100,GH100 tally doctor --json")->out);
    for (const char *const *name = (const char *[]){"GPU tracing", "GPU 0 counters", "GPU 1 memory", NULL};
         *name; name++)
        assert_true(json_is_true(item_field(report, "counting", *name, "works")));
    assert_true(json_is_true(item_field(report, "components", "cuda", "works")));
    const char *text = expect(0, "tally list")->out;
    assert_contains(text, "cuda:::kernel_launches");
    assert_contains(text, FP32);
    assert_lacks(text, "cuda:::dram__");
    assert_contains(expect(0, "tally list 'cuda:::dram__bytes_read*'")->out,
                    "cuda:::dram__bytes_read:stat=sum");
    assert_contains(expect(0, "papi_avail -a")->out, FP32);
    assert_lacks(expect(0, "papi_component_avail")->out, "first used");
}

static void assert_regions(const char *variables, const char *event, const char *expected)
{
    expect(0, "rm -rf papi_hl_output; %s PAPI_EVENTS=%s \"$MARKED\" && tally report papi_hl_output",
           variables, event);
    json_t *const report = parse(expect(0, "cat papi_hl_output/*.json")->out), *thread, *region;
    const char *thread_key, *region_key;
    char got[128] = "";
    json_object_foreach(json_object_get(report, "threads"), thread_key, thread)
    {
        json_object_foreach(json_object_get(thread, "regions"), region_key, region)
        {
            const json_t *const value = json_object_get(region, event);
            snprintf(got + strlen(got), sizeof got - strlen(got), value ? "%.0f " : "none ",
                     json_is_string(value) ? strtod(json_string_value(value), NULL)
                                           : json_number_value(value));
        }
    }
    assert_string_equal(got, expected);
}

static void regions_take_these_events(void **state)
{
    (void)state;
    assert_regions("", FP32, "434176 4096 8192 12288 0 81920 ");
    assert_regions("TALLY_REGION_SCOPE=process", "cuda:::kernel_launches", "4 1 1 1 0 1 ");
    assert_regions("PAPI_MULTIPLEX=1", CTAS, "106 1 2 3 0 20 ");
    /* 2,048 bytes for each block, in kernels of 2,000 cycles. */
    assert_regions("", "cuda:::dram__bytes_read.sum.per_cycle_active", "27 1 2 3 none 20 ");
}

int main(void)
{
    unsetenv("CUDA_VISIBLE_DEVICES");
    setenv("GPU", GPU_SUBJECT, 1);
    setenv("MARKED", GPU_MARKED, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unmodified_program_is_counted),
        cmocka_unit_test(the_group_needs_no_privilege),
        cmocka_unit_test(passes_are_run_only_if_asked),
        cmocka_unit_test(a_gpu_is_known_however_the_command_numbers_it),
        cmocka_unit_test(lost_counts_are_never_a_number),
        cmocka_unit_test(each_refusal_has_a_cause_and_a_remedy),
        cmocka_unit_test(the_doctor_and_the_lists_show_a_gpu_that_works),
        cmocka_unit_test(regions_take_these_events),
    };
    return cmocka_run_group_tests(tests, runner_up, runner_down);
}
