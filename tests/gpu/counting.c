/* The cuda component in this process, on a GH100, a GA100 and a GB100: the real host API, and the stand-ins
 * for the rest. known_answers.c has the checks that a real GPU can be held to as well. */
#include "support/check.h"
#include "work.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define FFMA     "cuda:::sm__sass_thread_inst_executed_op_ffma_pred_on"
#define CTAS     "cuda:::sm__ctas_launched"
#define BYTES    "cuda:::dram__bytes_read"
#define DURATION "cuda:::gpu__time_duration.sum"

/* As the stand-in has them. */
enum { UNITS = 3, PEAK = 4096, KERNEL_NS = 1000, COPY_NS = 500, EMPTY_RANGE_NS = 100 };

static struct gpu gpu;
static long long values[8];

static int set_of(const char *const *names)
{
    int set = PAPI_NULL;
    assert_ok(PAPI_create_eventset(&set));
    for (; *names; names++)
        assert_ok(PAPI_add_named_event(set, *names));
    return set;
}

static int set_started(int set)
{
    assert_ok(PAPI_start(set));
    return set;
}

#define SET_OF(...)  set_of((const char *[]){__VA_ARGS__, NULL})
#define RUNNING(...) set_started(SET_OF(__VA_ARGS__))

static struct tally_event_facts facts_of(const char *name)
{
    int code;
    struct tally_event_facts facts = {.size = sizeof facts};
    assert_ok(PAPI_event_name_to_code(name, &code));
    assert_ok(tally_event_facts(PAPI_NULL, code, &facts));
    return facts;
}

static void assert_close(double value, double expected)
{
    if (!(value > expected * (1 - 1e-9) && value < expected * (1 + 1e-9)))
        fail_msg("%.12g is not %.12g", value, expected);
}

/* It must come first. */
static void nothing_starts_until_an_event_is_used(void **state)
{
    (void)state;
    assert_ok(library_up(state));
    const int set = RUNNING("task-clock");
    assert_ok(PAPI_stop(set, values));
    assert_code(PAPI_query_named_event("no_such_event"), PAPI_ENOEVNT);
    assert_null(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
    const int cuda = PAPI_get_component_index("cuda");
    assert_int_equal(PAPI_get_component_info(cuda)->disabled, PAPI_EDELAY_INIT);
    assert_null(dlopen(getenv("PAPI_CUDA_CUPTI"), RTLD_NOW | RTLD_NOLOAD));
    assert_ok(PAPI_query_event(PAPI_CUDA_FP32_FMA));
    const PAPI_component_info_t *const info = PAPI_get_component_info(cuda);
    assert_true(!info->disabled && !info->partially_disabled && info->num_native_events > 3000);
    assert_int_equal(info->num_preset_events, 5);
    PAPI_shutdown();
}

static void both_spellings_name_one_thing(void **state)
{
    (void)state;
    const int set = RUNNING(CTAS ":stat=sum", CTAS ".sum", CTAS ":device=0:stat=sum", "sm__ctas_launched.sum",
                            "cuda:::SM__CTAS_LAUNCHED.SUM:device=0", CTAS, CTAS ".avg:real");
    gpu_fma32(&gpu, 7);
    assert_ok(PAPI_stop(set, values));
    for (int i = 0; i < 5; i++)
        assert_int_equal(values[i], 7);
    assert_int_equal(values[5], 7 / UNITS);
    double real;
    memcpy(&real, &values[6], sizeof real);
    assert_close(real, 7.0 / UNITS);
    assert_contains(facts_of(CTAS).description, "as in PAPI, the average per unit and not the total");
    assert_string_equal(facts_of(BYTES ".per_second:stat=sum").formula,
                        facts_of(BYTES ".sum.per_second").formula);
}

static void bad_names_are_explained(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {CTAS ":stat=sum:stat=avg", "says again"},
        {CTAS ".sum:stat=sum", "says again"},
        {CTAS ":device=0:device=1", "says again"},
        {CTAS ":stat=median", "not a qualifier"},
        {CTAS ":device=", "not a qualifier"},
        {CTAS ":device=3", "there is no GPU 3"},
        {CTAS ":stat=pct", "a counter takes"},
        {CTAS ".sum.per_fortnight", "a counter takes"},
        {"cuda:::sm__ctas_lanched", "did you mean 'cuda:::sm__ctas_launched'"},
        {"cuda:::kernel_time.avg", "has only a sum"},
        {"cuda:::", "not the name of a metric"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(PAPI_query_named_event(cases[i][0]), PAPI_ENOEVNT, cases[i][1]);
}

static void each_chip_has_its_own_names_presets_and_passes(void **state)
{
    (void)state;
    for (int device = 0; device < 3; device++) {
        char fma[64], bytes[64], fp8[64], bf16[64];
        snprintf(fma, sizeof fma, "PAPI_CUDA_FP_FMA:device=%d", device);
        snprintf(bytes, sizeof bytes, BYTES ":stat=sum:device=%d", device);
        snprintf(fp8, sizeof fp8, "PAPI_CUDA_FP8_OPS:device=%d", device);
        snprintf(bf16, sizeof bf16, "PAPI_CUDA_BF16_FMA:device=%d", device);
        assert_code(PAPI_query_named_event(fp8), device == 0 ? PAPI_OK : PAPI_ENOEVNT);
        assert_refused(PAPI_query_named_event(bf16), PAPI_ENOEVNT, "no counter for BF16 alone");
        assert_ok(PAPI_query_named_event(bytes));
        assert_refused(PAPI_add_named_event(SET_OF(fma), bytes), PAPI_EMULPASS, "in the same pass as");
    }
    assert_contains(facts_of("cuda:::sm__ops_path_tensor_src_fp4_dst_fp32.sum").description, "on GPU 2");
    int code;
    assert_ok(PAPI_event_name_to_code("PAPI_CUDA_FP16_FMA", &code));
    assert_int_equal(code, (int)0x80000080);
    assert_ok(PAPI_event_name_to_code("PAPI_CUDA_FP8_OPS", &code));
    assert_int_equal(code, PAPI_CUDA_FP8_OPS);
}

static void the_list_has_counters_with_their_qualifiers(void **state)
{
    (void)state;
    const int cuda = PAPI_get_component_index("cuda");
    PAPI_event_info_t info = {0};
    int code = PAPI_NATIVE_MASK;
    for (int step = PAPI_ENUM_FIRST; strcmp(info.symbol, BYTES) != 0; step = PAPI_ENUM_EVENTS) {
        assert_ok(PAPI_enum_cmp_event(&code, step, cuda));
        assert_ok(PAPI_get_event_info(code, &info));
    }
    assert_true(strcmp(info.units, "bytes") == 0 && info.data_type == PAPI_DATATYPE_INT64);
    for (const char *const *mask = (const char *[]){":stat=avg", ":stat=sum", ":device=0", NULL}; *mask;
         mask++) {
        assert_ok(PAPI_enum_cmp_event(&code, PAPI_NTV_ENUM_UMASKS, cuda));
        assert_ok(PAPI_get_event_info(code, &info));
        assert_string_equal(info.symbol + strlen(BYTES), *mask);
    }
    assert_code(PAPI_enum_cmp_event(&code, PAPI_NTV_ENUM_UMASKS, cuda), PAPI_ENOEVNT);
}

static void a_clash_is_refused_by_name_and_leaves_the_set_whole(void **state)
{
    (void)state;
    const int set = SET_OF(CTAS ".sum", BYTES ".sum");
    assert_refused(
        PAPI_add_event(set, PAPI_CUDA_FP32_FMA), PAPI_EMULPASS,
        "ffma_pred_on.sum cannot be counted in the same pass as sm__ctas_launched.sum, dram__bytes_read.sum");
    assert_refused(PAPI_add_named_event(set, "cuda:::pcie__read_bytes.sum"), PAPI_EMULPASS,
                   "dram__bytes_read.sum");
    assert_refused(PAPI_add_named_event(set, "cuda:::kernel_time"), PAPI_EMULPASS,
                   "tracing adds instructions");
    assert_refused(PAPI_query_named_event(FFMA ".sum.per_second"), PAPI_EMULPASS, "gpu__time_duration.sum");
    assert_refused(PAPI_query_named_event("cuda:::sm__throughput"), PAPI_EMULPASS, "alone needs");
    assert_ok(PAPI_add_named_event(set, FFMA ".sum:device=1"));
    const struct gpu second = gpu_primary(1);
    assert_ok(PAPI_start(set));
    gpu_fma32(&second, 3);
    gpu_use(&gpu);
    gpu_fma32(&gpu, 2);
    assert_ok(PAPI_stop(set, values));
    assert_true(values[0] == 2 && values[1] == 2 * 8 * BLOCK_THREADS && values[2] == 3 * FMAS_PER_BLOCK);
}

static void rates_cover_the_whole_interval(void **state)
{
    (void)state;
    const int set =
        RUNNING(BYTES ".sum.per_second", CTAS ".avg.per_cycle_active", CTAS ".sum.per_cycle_elapsed",
                CTAS ".sum.pct_of_peak_sustained_elapsed", CTAS ".sum.peak_sustained", CTAS ".avg");
    double reals[6];
    gpu_fma32(&gpu, 1000);
    assert_ok(PAPI_read(set, values));
    /* The mean of the two ranges' rates would be far from the rate of both. */
    for (int i = 0; i < 9; i++)
        gpu_fma32(&gpu, 1);
    assert_ok(tally_read(set, values, reals, NULL));
    const double ns = 10 * KERNEL_NS + 2 * EMPTY_RANGE_NS, cycles = 2 * ns;
    assert_close(reals[0], 1009.0 * BLOCK_THREADS * 8 / ns * 1e9);
    assert_int_equal(values[0], (long long)reals[0]);
    assert_close(reals[1], 1009.0 / UNITS / (2 * 10 * KERNEL_NS));
    assert_close(reals[2], 1009 / cycles);
    assert_close(reals[3], 100 * 1009 / (cycles * UNITS * PEAK));
    assert_close(reals[4], UNITS * PEAK);
    assert_close(reals[5], 1009.0 / UNITS);
    assert_refused(PAPI_accum(set, values), PAPI_ENOSUPP, "is a rate, which PAPI_accum cannot add up");
    assert_ok(PAPI_reset(set));
    gpu_fma32(&gpu, 1);
    assert_ok(PAPI_stop(set, values));
    assert_int_equal(values[0], (long long)(BLOCK_THREADS * 8e9 / (KERNEL_NS + EMPTY_RANGE_NS)));
    const struct tally_event_facts facts = facts_of(BYTES ".sum.per_second");
    assert_true(facts.aggregation == TALLY_AGGREGATION_RATIO && facts.scope == TALLY_SCOPE_PROCESS);
    assert_string_equal(facts.unit, "bytes/s");
    assert_int_equal(facts_of(CTAS).aggregation, TALLY_AGGREGATION_SUM);
}

static void an_average_loses_nothing_to_many_reads(void **state)
{
    (void)state;
    const int set = RUNNING(CTAS);
    for (int i = 0; i < 100; i++) {
        gpu_fma32(&gpu, 1);
        assert_ok(PAPI_read(set, values));
    }
    assert_ok(PAPI_stop(set, values));
    assert_int_equal(values[0], 100 / UNITS);
}

static void what_cannot_be_combined_is_refused(void **state)
{
    (void)state;
    assert_refused(PAPI_query_named_event(CTAS ":stat=max"), PAPI_ENOSUPP, "do not add up");
    assert_refused(PAPI_query_named_event(CTAS ".min.per_second"), PAPI_ENOSUPP, "do not add up");
    assert_refused(PAPI_query_named_event("cuda:::l1tex__t_sector_hit_rate:stat=pct"), PAPI_ENOSUPP, "terms");
    assert_refused(PAPI_query_named_event("cuda:::dram__throughput"), PAPI_ENOSUPP, "highest of several");
    assert_refused(PAPI_query_named_event("cuda:::gpu__time_end.sum"), PAPI_ENOSUPP, "does not add up");
}

static void assert_lost(const char *event, const char *fault, const char *words)
{
    const int set = RUNNING(event);
    setenv("STAND_IN_FAULT", fault, 1);
    gpu_fma32(&gpu, 1);
    assert_refused(PAPI_read(set, values), PAPI_ECLOST, words);
    unsetenv("STAND_IN_FAULT");
    /* Counts stay missing until the next start. */
    assert_refused(PAPI_stop(set, values), PAPI_ECLOST, words);
    assert_ok(PAPI_start(set));
    gpu_fma32(&gpu, 1);
    assert_ok(PAPI_stop(set, values));
    assert_true(values[0] > 0);
}

static void a_missing_value_is_an_error(void **state)
{
    (void)state;
    assert_lost(BYTES ".sum", "mig-nan", "no value for dram__bytes_read.sum on GPU 0, as when MIG");
    assert_lost(CTAS ".sum", "dropped", "dropped 1");
    assert_lost(CTAS ".sum", "kernel-fault", "unspecified launch failure");
    assert_lost("cuda:::kernel_launches", "dropped", "lost or could not time");
    assert_lost("cuda:::kernel_time", "untimed", "lost or could not time");

    setenv("STAND_IN_FAULT", "no-empty-ranges", 1);
    assert_ok(PAPI_stop(RUNNING(CTAS ".sum"), values));
    assert_int_equal(values[0], 0);
}

static void busy_counters_may_come_free(void **state)
{
    (void)state;
    const int set = SET_OF(CTAS ".sum");
    setenv("STAND_IN_FAULT", "busy", 1);
    assert_refused(PAPI_start(set), PAPI_ECNFLCT, "busy");
    unsetenv("STAND_IN_FAULT");
    assert_ok(PAPI_start(set));
}

static void kernels_and_copies_are_traced_on_each_gpu(void **state)
{
    (void)state;
    const struct gpu second = gpu_primary(1);
    gpu_fma32(&second, 1);
    const int set = RUNNING("cuda:::kernel_launches", "cuda:::kernel_launches:device=1", "cuda:::kernel_time",
                            "cuda:::bytes_to_host", "cuda:::copy_time");
    gpu_fma32(&second, 1);
    gpu_copy_out(&second, 10);
    gpu_use(&gpu);
    const int later = RUNNING("cuda:::kernel_launches");
    for (int i = 0; i < 20000; i++)
        gpu_fma32(&gpu, 1);
    assert_refused(PAPI_start(SET_OF(CTAS ".sum")), PAPI_ECNFLCT, "change each other's numbers");
    assert_ok(PAPI_stop(set, values));
    assert_true(values[0] == 20001 && values[1] == 1 && values[2] == 20001LL * KERNEL_NS);
    assert_true(values[3] == 10 && values[4] == COPY_NS);
    gpu_fma32(&gpu, 1);
    assert_ok(PAPI_stop(later, values));
    assert_int_equal(values[0], 20001);
}

static void *own_set_count(void *count)
{
    gpu_use(&gpu);
    int set = PAPI_NULL;
    if (PAPI_create_eventset(&set) == PAPI_OK && PAPI_add_named_event(set, CTAS ".sum") == PAPI_OK &&
        PAPI_start(set) == PAPI_OK) {
        gpu_fma32(&gpu, 5);
        PAPI_stop(set, count);
    }
    return NULL;
}

static void threads_share_a_gpus_counters(void **state)
{
    (void)state;
    const int set = RUNNING(CTAS ".sum", BYTES ".sum");
    long long count = 0;
    pthread_t thread;
    gpu_fma32(&gpu, 1);
    assert_int_equal(pthread_create(&thread, NULL, own_set_count, &count), 0);
    pthread_join(thread, NULL);
    gpu_fma32(&gpu, 2);
    assert_refused(PAPI_start(SET_OF(DURATION)), PAPI_ECNFLCT, "another set is running on GPU 0");
    assert_ok(PAPI_stop(set, values));
    assert_true(count == 5 && values[0] == 8);
}

static void counts_outlive_a_reset_of_the_device(void **state)
{
    (void)state;
    for (const char *const *event = (const char *[]){CTAS ".sum", "cuda:::kernel_launches", NULL}; *event;
         event++) {
        const int set = RUNNING(*event);
        gpu_fma32(&gpu, 1);
        gpu_reset(&gpu);
        gpu = gpu_primary(0);
        gpu_fma32(&gpu, 1);
        gpu_reset(&gpu);
        assert_ok(PAPI_stop(set, values));
        assert_int_equal(values[0], 2);
        gpu = gpu_primary(0);
    }
}

/* gpu_capture_end ends the program if the capture was spoilt. */
static void a_capture_is_not_spoilt(void **state)
{
    (void)state;
    const int set = RUNNING(CTAS ".sum");
    gpu_fma32(&gpu, 1);
    gpu_capture_begin();
    assert_refused(PAPI_read(set, values), PAPI_ECNFLCT, "being captured");
    gpu_capture_end();
    assert_ok(PAPI_read(set, values));
    assert_int_equal(values[0], 1);
    gpu_capture_begin();
    assert_refused(PAPI_stop(set, values), PAPI_ECNFLCT, "being captured");
    gpu_capture_end();
    const int other = RUNNING(DURATION);
    assert_ok(PAPI_stop(other, values));
}

/* As under HPCToolkit, which has the callbacks, and starts and stops a set around each kernel. */
static void another_tool_may_have_the_callbacks(void **state)
{
    (void)state;
    setenv("STAND_IN_FAULT", "subscribed", 1);
    int set = PAPI_NULL;
    assert_ok(PAPI_create_eventset(&set));
    assert_ok(PAPI_assign_eventset_component(set, PAPI_get_component_index("cuda")));
    assert_ok(PAPI_add_event(set, PAPI_CUDA_FP64_FMA));
    for (int blocks = 1; blocks <= 3; blocks++) {
        assert_ok(PAPI_start(set));
        gpu_fma64(&gpu, blocks);
        assert_ok(PAPI_stop(set, values));
        assert_int_equal(values[0], blocks * FMAS_PER_BLOCK);
    }
    assert_refused(PAPI_start(SET_OF("cuda:::kernel_time")), PAPI_ECNFLCT, "another tool");
    assert_ok(PAPI_start(set));
    assert_refused(PAPI_start(SET_OF("PAPI_CUDA_FP64_FMA")), PAPI_ECNFLCT, "another set");
    gpu_reset(&gpu);
    gpu = gpu_primary(0);
    assert_refused(PAPI_stop(set, values), PAPI_ECLOST, "context was destroyed");
}

static int handler_set;
static volatile int read_result, stop_result;

static void on_overflow(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    if (read_result)
        return;
    read_result = PAPI_read(handler_set, values);
    stop_result = PAPI_stop(handler_set, values);
}

static void signal_handlers_are_kept_out(void **state)
{
    (void)state;
    int clock;
    assert_ok(PAPI_event_name_to_code("task-clock", &clock));
    assert_refused(PAPI_overflow(SET_OF("task-clock", CTAS ".sum"), clock, 1000000, 0, on_overflow),
                   PAPI_ENOSUPP, "signal handler");
    const int sampled = SET_OF("task-clock");
    assert_ok(PAPI_overflow(sampled, clock, 1000000, 0, on_overflow));
    assert_refused(PAPI_add_named_event(sampled, CTAS ".sum"), PAPI_ENOSUPP, "signal handler");
    handler_set = RUNNING(CTAS ".sum");
    assert_ok(PAPI_start(sampled));
    while (!stop_result)
        continue;
    assert_ok(PAPI_stop(sampled, values));
    assert_true(read_result == PAPI_ENOSUPP && stop_result == PAPI_ENOSUPP);
    assert_ok(PAPI_start(handler_set));
    gpu_fma32(&gpu, 4);
    assert_ok(PAPI_stop(handler_set, values));
    assert_int_equal(values[0], 4);
}

static void only_this_process_is_counted(void **state)
{
    (void)state;
    int set = PAPI_NULL;
    assert_ok(PAPI_create_eventset(&set));
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
        _exit(0);
    }
    assert_ok(PAPI_attach(set, child));
    assert_refused(PAPI_add_named_event(set, CTAS), PAPI_ENOSUPP, "only the process that asks");
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static int gpu_up(void **state)
{
    unsetenv("STAND_IN_FAULT");
    gpu = gpu_primary(0);
    return library_up(state);
}

#define gpu_test(function) cmocka_unit_test_setup_teardown(function, gpu_up, library_down)

int main(void)
{
    unsetenv("CUDA_VISIBLE_DEVICES");
    setenv("STAND_IN_GPUS", "GH100,GA100,GB100", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_starts_until_an_event_is_used),
        gpu_test(both_spellings_name_one_thing),
        gpu_test(bad_names_are_explained),
        gpu_test(each_chip_has_its_own_names_presets_and_passes),
        gpu_test(the_list_has_counters_with_their_qualifiers),
        gpu_test(a_clash_is_refused_by_name_and_leaves_the_set_whole),
        gpu_test(rates_cover_the_whole_interval),
        gpu_test(an_average_loses_nothing_to_many_reads),
        gpu_test(what_cannot_be_combined_is_refused),
        gpu_test(a_missing_value_is_an_error),
        gpu_test(busy_counters_may_come_free),
        gpu_test(kernels_and_copies_are_traced_on_each_gpu),
        gpu_test(threads_share_a_gpus_counters),
        gpu_test(counts_outlive_a_reset_of_the_device),
        gpu_test(a_capture_is_not_spoilt),
        gpu_test(another_tool_may_have_the_callbacks),
        gpu_test(signal_handlers_are_kept_out),
        gpu_test(only_this_process_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
