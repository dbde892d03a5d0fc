/* Names, presets and passes from the real CUPTI in $PAPI_CUDA_ROOT, with no driver and no stand-in. */
#include "command/run.h"

#include <stdlib.h>

static const char *const chips[] = {"GA100", "GH100", "GB100"};
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is declared. */
#define FOR_EACH_CHIP(chip) for (const char *const *chip = chips; chip < chips + 3; chip++)

#define passes_of(chip, ...)                                                                                 \
    tally_gpu_passes(chip, (const char *[]){__VA_ARGS__},                                                    \
                     sizeof(const char *[]){__VA_ARGS__} / sizeof(char *))

static void every_metric_has_a_name_and_a_description(void **state)
{
    (void)state;
    FOR_EACH_CHIP (chip) {
        struct tally_gpu_metric metric = {.size = sizeof metric};
        int index = 0, result, countable = 0;
        for (; (result = tally_gpu_metric(*chip, index, &metric)) == PAPI_OK; index++) {
            assert_int_equal(metric.is_preset, index < 6);
            assert_true(*metric.name && *metric.description && metric.unit);
            countable += !metric.refusal;
            /* Only a sum is offered in its usual form. */
            assert_true(metric.is_preset || metric.refusal || strcmp(strrchr(metric.name, '.'), ".sum") == 0);
            if (strcmp(metric.name, "dram__bytes_read.sum") == 0)
                assert_string_equal(metric.unit, "bytes");
            if (strcmp(metric.name, "gpu__time_end.sum") == 0)
                assert_contains(metric.refusal, "does not add up");
        }
        assert_int_equal(result, PAPI_ENOEVNT);
        assert_true(countable > 2500 && index - countable > 100);
    }
}

static void presets_exist_where_they_are_true(void **state)
{
    (void)state;
    static const char *const terms[] = {"op_hfma", NULL,      "op_ffma",
                                        "op_dfma", "op_dfma", "tensor_src_fp8.sum"};
    FOR_EACH_CHIP (chip) {
        for (int i = 0; i < 6; i++) {
            struct tally_gpu_metric metric = {.size = sizeof metric};
            assert_ok(tally_gpu_metric(*chip, i, &metric));
            const bool exists = terms[i] && (i != 5 || strcmp(*chip, "GH100") == 0);
            assert_contains(exists ? metric.formula : metric.refusal, exists ? terms[i] : *chip);
            assert_null(exists ? metric.refusal : metric.formula);
            assert_int_equal(passes_of(*chip, metric.name), exists ? 1 : PAPI_ENOEVNT);
        }
    }
}

static void passes_are_nvidias(void **state)
{
    (void)state;
    FOR_EACH_CHIP (chip) {
        assert_int_equal(passes_of(*chip, "PAPI_CUDA_FP32_FMA", "PAPI_CUDA_FP64_FMA", "PAPI_CUDA_FP16_FMA"),
                         1);
        assert_int_equal(passes_of(*chip, "sm__inst_executed.sum", "cuda:::sm__cycles_elapsed:stat=avg",
                                   "dram__bytes_read.per_second:stat=sum"),
                         1);
        assert_int_equal(passes_of(*chip, "PAPI_CUDA_FP32_FMA", "dram__bytes_read.sum"), 2);
        assert_true(passes_of(*chip, "sm__throughput.avg.pct_of_peak_sustained_elapsed") > 1);
    }
    assert_code(passes_of("GH100", "pcie__read_bytes.sum", "dram__bytes_read.sum"), PAPI_EMULPASS);
}

static void bad_input_is_named(void **state)
{
    (void)state;
    struct tally_gpu_metric metric = {0};
    assert_refused(passes_of("GH101", "sm__inst_executed"), PAPI_EINVAL, "no chip called 'GH101'");
    assert_refused(passes_of("gh100", "sm__nothing"), PAPI_ENOEVNT, "has no metric 'sm__nothing'");
    assert_refused(passes_of("GH100", "sm__inst_executed.pct"), PAPI_ENOEVNT, "a counter takes .sum");
    assert_code(passes_of("GH100", "sm__inst_executed", NULL), PAPI_EINVAL);
    assert_code(tally_gpu_passes("GH100", chips, 0), PAPI_EINVAL);
    assert_refused(tally_gpu_metric("GH100", 0, &metric), PAPI_EINVAL, "size");
    assert_code(tally_gpu_metric(NULL, 0, &metric), PAPI_EINVAL);
    assert_code(tally_gpu_chip(-1, &metric.name), PAPI_ENOEVNT);
}

static void the_command_lists_a_chip(void **state)
{
    (void)state;
    const char *const text = expect(0, "tally list --gpu GH100 'dram__bytes_read*'")->out;
    assert_contains(text, "cuda:::dram__bytes_read.sum  # of bytes read from DRAM [bytes; 1 pass]");
    json_t *const report = parse(expect(0, "tally list --json --gpu gb100 sm__throughput")->out);
    const char *const name = "cuda:::sm__throughput.avg.pct_of_peak_sustained_elapsed";
    assert_true(json_integer_value(item_field(report, "events", name, "passes")) > 1);
    assert_true(json_is_false(item_field(report, "events", name, "available")));
    assert_contains(expect(0, "tally list --gpu GA100 PAPI_CUDA_FP32_FMA,dram__bytes_read.sum")->out,
                    "[2 passes]");
    assert_contains(expect(1, "tally list --gpu H100")->err, "GH100");
    assert_contains(expect(0, "tally list --gpu GH100 nothing")->err, "no event matches");
}

/* The message for an unknown chip is quick, and the loader says which files it took. */
static void assert_loads(const char *variables, const char *file)
{
    expect(1,
           "root=$PAPI_CUDA_ROOT; unset PAPI_CUDA_ROOT CUDA_HOME; %s LD_DEBUG=files LD_DEBUG_OUTPUT=loaded "
           "tally list --gpu none",
           variables);
    expect(0, "grep -q \"calling init: %s\" loaded.* && rm loaded.*", file);
}

static void cupti_is_found_in_each_way(void **state)
{
    (void)state;
    expect(0, "mkdir -p kit/extras/CUPTI apart && ln -s \"$PAPI_CUDA_ROOT/lib\" kit/extras/CUPTI/lib64 && "
              "cp \"$PAPI_CUDA_ROOT/lib/libcupti.so\" apart");
    assert_loads("PAPI_CUDA_ROOT=$PWD/kit CUDA_HOME=$root", "$PWD/kit/extras/CUPTI/lib64/libcupti");
    assert_loads("CUDA_HOME=$PWD/kit", "$PWD/kit/extras/CUPTI/lib64/libcupti");
    assert_loads("PAPI_CUDA_CUPTI=$PWD/kit/extras/CUPTI/lib64/libcupti.so",
                 "$PWD/kit/extras/CUPTI/lib64/libcupti");
    expect(0, "mkdir loader && ln -s \"$PAPI_CUDA_ROOT/lib/libcupti.so\" loader/libcupti.so.13");
    assert_loads("LD_LIBRARY_PATH=$PWD/loader", "$PWD/loader/libcupti");
    assert_contains(expect(0, "PAPI_CUDA_CUPTI=$PWD/apart/libcupti.so "
                              "PAPI_CUDA_PERFWORKS=$PAPI_CUDA_ROOT/lib/libnvperf_host.so "
                              "tally list --gpu GH100 dram__bytes_read.sum")
                        ->out,
                    "1 pass");
    assert_contains(expect(1, "PAPI_CUDA_CUPTI=$PWD/none.so tally list --gpu GH100")->err,
                    "PAPI_CUDA_CUPTI cannot be loaded");
    assert_contains(expect(1, "PAPI_CUDA_CUPTI=libm.so.6 tally list --gpu GH100")->err, "CUPTI is too old");
    assert_contains(
        expect(1, "CUDA_VISIBLE_DEVICES= PAPI_CUDA_CUPTI=" CRASHING_CUPTI " tally list --gpu GH100")->err,
        "too new to run with no GPU");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_metric_has_a_name_and_a_description),
        cmocka_unit_test(presets_exist_where_they_are_true),
        cmocka_unit_test(passes_are_nvidias),
        cmocka_unit_test(bad_input_is_named),
        cmocka_unit_test(the_command_lists_a_chip),
        cmocka_unit_test(cupti_is_found_in_each_way),
    };
    return cmocka_run_group_tests(tests, runner_up, runner_down);
}
