/* Regions and rates on the simulated kernel: energy, ratios, counters that take turns or are lost. */
#include "simulated.h"

#include "regions/sink.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ENERGY "rapl:::PACKAGE_ENERGY:PACKAGE0"

static void ratios(void)
{
    sim_boot(SIM_INTEL);
    expect(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
    expect(tally_define_events("EVENT,RATIO,DERIVED_INFIX,N0/N1,PAPI_TOT_INS,PAPI_TOT_CYC\n", "test") ==
           PAPI_OK);
    work("fast", 3000, 1000);
    work("slow", 1000, 4000);
    work("fast", 2000, 1000);
    work("idle", 0, 0);
}

static void test_a_ratio_is_of_the_regions_own_counts(void **state)
{
    (void)state;
    play("PAPI_EVENTS=PAPI_TOT_INS,RATIO", "ratios");
    json_t *root = report();
    assert_string_equal(json_string_value(at(root, "event_definitions/RATIO/type")), "ratio");
    assert_is(count(root, "fast", "RATIO"), 3);
    assert_is(count(root, "slow", "RATIO"), 0.25);
    assert_is(count(root, "slow", "PAPI_TOT_INS"), 1000);
    assert_is(count(root, "idle [not counted: RATIO]", "PAPI_TOT_INS"), 0);

    play("PAPI_EVENTS=PAPI_TOT_INS,RATIO TALLY_REGIONS=totals", "ratios");
    root = report();
    assert_is(count(root, "fast", "RATIO"), 2.5);
    assert_is(number(at(region(root, "fast"), "RATIO/min")), 2);
    assert_is(count(root, "fast", "PAPI_TOT_INS"), 5000);
}

static void energy(void)
{
    sim_boot(SIM_INTEL);
    sim_privileged(true);
    const uint32_t power = sim_add_power("0", "pkg");
    sim_file("/sys/class/hwmon/hwmon0/name", "coretemp\n");
    sim_file("/sys/class/hwmon/hwmon0/temp1_input", "40000\n");
    expect(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
    expect(tally_define_events("EVENT,NJ_EACH,DERIVED_INFIX,N0/N1," ENERGY ",PAPI_TOT_INS\n", "test") ==
           PAPI_OK);
    for (uint64_t joules = 1; joules <= 2; joules++) {
        begin(joules == 1 ? "one" : "two");
        sim_run(1000000, SIM_HW(INSTRUCTIONS, 1000), SIM_UNCORE(power, 0, 2, joules << 32));
        sim_file("/sys/class/hwmon/hwmon0/temp1_input", "%d\n", 50000 + (int)joules);
        end(joules == 1 ? "one" : "two");
    }
}

static void test_energy_and_sensors_count_beside_the_cpu(void **state)
{
    (void)state;
    play("PAPI_EVENTS=PAPI_TOT_INS," ENERGY ",NJ_EACH,coretemp:::hwmon0:temp1_input", "energy");
    assert_string_equal(outcome.err, "");
    json_t *const root = report();
    assert_string_equal(json_string_value(at(root, "event_definitions/" ENERGY "/units")), "nJ");
    assert_is(count(root, "two", "PAPI_TOT_INS"), 1000);
    assert_between(count(root, "two", ENERGY), 2e9 - 1, 2e9 + 1);
    assert_between(count(root, "two", "NJ_EACH"), 2e6 - 1, 2e6 + 1);
    assert_is(count(root, "two", "coretemp:::hwmon0:temp1_input"), 50002);
}

#define SIX "r01d1,r02d1,r04d1,r08d1,r10d1,r20d1"

static void raw_work(const char *name, uint64_t ns, uint64_t each)
{
    begin(name);
    sim_run(ns, SIM_RAW(0x01d1, each), SIM_RAW(0x02d1, each), SIM_RAW(0x04d1, each), SIM_RAW(0x08d1, each),
            SIM_RAW(0x10d1, each), SIM_RAW(0x20d1, each));
    end(name);
}

static void turns(void)
{
    sim_boot(SIM_INTEL);
    raw_work("busy", 60 * SIM_ROTATION_NS, 60000000);
    raw_work("quiet", 60 * SIM_ROTATION_NS, 60000);
    raw_work("brief", 1000, 500);
}

static void test_multiplexed_counts_are_scaled_within_each_region(void **state)
{
    (void)state;
    play("PAPI_MULTIPLEX=1 PAPI_EVENTS=" SIX, "turns");
    json_t *const root = report(), *const brief = at(root, "threads/0/regions/2");
    int counted = 0;
    char list[] = SIX;
    for (char *rest = list, *event; (event = strsep(&rest, ","));) {
        assert_between(count(root, "busy", event), 59.4e6, 60.6e6);
        assert_between(count(root, "quiet", event), 59400, 60600);
        if (json_object_get(brief, event))
            assert_is(number(json_object_get(brief, event)), 500);
        else
            assert_contains(json_string_value(at(brief, "name")), event);
        counted += json_object_get(brief, event) != NULL;
    }
    assert_int_equal(counted, 4);

    play("PAPI_EVENTS=" SIX, "turns");
    assert_contains(outcome.err, "r10d1");
    assert_contains(outcome.err, "r20d1");
    assert_is(count(report(), "brief", "r08d1"), 500);
}

static void losing(void)
{
    sim_boot(SIM_INTEL);
    raw_work("before", 1000000, 700);
    begin("during");
    sim_steal_counters(4);
    sim_run(1000000, SIM_RAW(0x01d1, 700));
    end("during");
    sim_steal_counters(0);
    raw_work("after", 1000000, 700);
}

static void test_a_lost_counter_is_no_zero(void **state)
{
    (void)state;
    play("PAPI_EVENTS=r01d1", "losing");
    assert_contains(outcome.err, "will have no counts");
    json_t *const root = report();
    assert_contains(json_string_value(at(root, "notes/0")), "will have no counts");
    assert_is(count(root, "before", "r01d1"), 700);
    assert_int_equal(json_object_size(region(root, "during [not counted: r01d1]")), 4);
    assert_is(count(root, "after", "r01d1"), 700);
}

static void crowded(void)
{
    sim_boot(SIM_INTEL);
    expect(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
    raw_work("alone", 1000000, 700);
    expect(PAPI_hl_stop() == PAPI_OK);
    int set = PAPI_NULL;
    expect(PAPI_create_eventset(&set) == PAPI_OK);
    for (const char *const *name = (const char *[]){"r04d1", "r08d1", "r10d1", NULL}; *name; name++)
        expect(PAPI_add_named_event(set, *name) == PAPI_OK);
    expect(PAPI_start(set) == PAPI_OK);
    raw_work("crowded", 1000000, 700);
    long long values[3];
    expect(PAPI_stop(set, values) == PAPI_OK && values[2] == 700);
}

static void test_regions_take_the_counters_that_a_set_leaves(void **state)
{
    (void)state;
    play("PAPI_EVENTS=r01d1,r02d1", "crowded");
    assert_contains(outcome.err, "without r02d1");
    assert_is(count(report(), "crowded [not counted: r02d1]", "r01d1"), 700);
}

static void forbidden(void)
{
    sim_boot(SIM_NO_PMU);
    sim_paranoid(3);
    repeat("timed", 1);
}

static void test_with_no_perf_event_there_are_still_times_and_faults(void **state)
{
    (void)state;
    play("", "forbidden");
    assert_true(count(report(), "timed", "perf::TASK-CLOCK") > 0);
    assert_true(count(report(), "timed", "perf::PAGE-FAULTS") >= 0);
    assert_true(count(report(), "timed", "real_time_nsec") > 0);
}

static void test_rates(void **state)
{
    (void)state;
    sim_boot(SIM_INTEL);
    float real, cpu, rate;
    long long events, cycles, reference;
    assert_code(PAPI_rate_stop(), PAPI_ENOEVNT);
    assert_code(PAPI_ipc(NULL, &cpu, &events, &rate), PAPI_EINVAL);
    assert_ok(PAPI_ipc(&real, &cpu, &events, &rate));
    assert_true(real == 0 && cpu == 0 && events == 0 && rate == 0);
    for (uint64_t i = 1; i <= 2; i++) {
        sim_run(1000000, SIM_HW(INSTRUCTIONS, 3000 * i), SIM_HW(CPU_CYCLES, 2000));
        assert_ok(PAPI_ipc(&real, &cpu, &events, &rate));
        assert_true(events == 3000 * (long long)i && rate == 1.5F * (float)i && real > 0 && cpu > 0);
    }

    assert_ok(PAPI_epc(PAPI_TOT_CYC, &real, &cpu, &reference, &cycles, &events, &rate));
    assert_int_equal(events, 0);
    sim_run(1000000, SIM_HW(CPU_CYCLES, 2000), SIM_HW(REF_CPU_CYCLES, 1700));
    assert_ok(PAPI_epc(PAPI_TOT_CYC, &real, &cpu, &reference, &cycles, &events, &rate));
    assert_true(events == 2000 && cycles == 2000 && reference == 1700 && rate == 1);

    assert_refused(PAPI_flops_rate(PAPI_FP_INS, &real, &cpu, &events, &rate), PAPI_ENOEVNT, "PAPI_DP_OPS");
    assert_refused(PAPI_flips_rate(PAPI_FP_OPS, &real, &cpu, &events, &rate), PAPI_ENOEVNT, "PAPI_VEC_DP");
    assert_ok(PAPI_flops_rate(PAPI_DP_OPS, &real, &cpu, &events, &rate));
    sim_run(1000000, SIM_RAW(0x01c7, 40), SIM_RAW(0x10c7, 100)); /* scalar, and four wide */
    assert_ok(PAPI_flops_rate(PAPI_DP_OPS, &real, &cpu, &events, &rate));
    assert_int_equal(events, 440);
    assert_between(rate * cpu * 1e6, 439, 441);
    assert_ok(PAPI_flips_rate(PAPI_VEC_DP, &real, &cpu, &events, &rate));
    sim_run(1000000, SIM_RAW(0x54c7, 100)); /* vectors of all three widths */
    assert_ok(PAPI_flips_rate(PAPI_VEC_DP, &real, &cpu, &events, &rate));
    assert_int_equal(events, 100);

    PAPI_shutdown();
    assert_code(PAPI_rate_stop(), PAPI_ENOEVNT);
    assert_ok(PAPI_ipc(&real, &cpu, &events, &rate));
    assert_ok(PAPI_rate_stop());
    assert_int_equal(sim_descriptors(), 0);
    PAPI_shutdown();

    sim_boot(SIM_NO_PMU);
    assert_code(PAPI_ipc(&real, &cpu, &events, &rate), PAPI_ENOEVNT);
    PAPI_shutdown();
}

static const char *real_text(double value)
{
    static struct sink sink;
    sink.used = 0;
    sink_real(&sink, value);
    sink.buffer[sink.used] = '\0';
    return sink.buffer;
}

static void test_fractions_are_written_to_15_digits(void **state)
{
    (void)state;
    assert_string_equal(real_text(0), "0");
    assert_string_equal(real_text(-0.05), "-0.05");
    assert_string_equal(real_text(1500), "1500");
    assert_string_equal(real_text(0.9999999999999999), "1");
    srand48(1);
    for (int i = 0; i < 5000; i++) {
        const double value = (drand48() - 0.5) * pow(10, (drand48() - 0.5) * (i % 2 ? 600 : 50));
        json_t *const parsed = json_loads(real_text(value), JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
        assert_between(number(parsed) / value, 1 - 1e-14, 1 + 1e-14);
        json_decref(parsed);
    }
}

int main(int argc, char **argv)
{
    scenes_dispatch(
        (struct scene[]){
            SCENE(ratios), SCENE(energy), SCENE(turns), SCENE(losing), SCENE(crowded), SCENE(forbidden), {0}},
        argc, argv);
    const struct CMUnitTest tests[] = {
        stage_test(test_a_ratio_is_of_the_regions_own_counts),
        stage_test(test_energy_and_sensors_count_beside_the_cpu),
        stage_test(test_multiplexed_counts_are_scaled_within_each_region),
        stage_test(test_a_lost_counter_is_no_zero),
        stage_test(test_regions_take_the_counters_that_a_set_leaves),
        stage_test(test_with_no_perf_event_there_are_still_times_and_faults),
        cmocka_unit_test(test_rates),
        cmocka_unit_test(test_fractions_are_written_to_15_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
