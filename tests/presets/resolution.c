/* Where a preset comes from, and why one is refused, on the simulated kernel. */
#include "pose.h"

#include "events/preset.h"
#include "events/preset_machine.h"
#include "os/cpu.h"
#include "sim/sim.h"
#include "support/check.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define ARM_EVENTS "/sys/bus/event_source/devices/armv8_pmuv3_0/events"

static char formula[PAPI_HUGE_STR_LEN], origin[PAPI_HUGE_STR_LEN];
static PAPI_event_info_t info;

static void assert_formula(int code, const char *expected, const char *source)
{
    assert_ok(PAPI_query_event(code));
    assert_ok(tally_describe_preset(NULL, code, formula, origin));
    assert_string_equal(formula, expected);
    assert_contains(origin, source);
}

static int count_offered(void)
{
    int count = 0;
    for (int index = 0; index < PRESET_COUNT; index++)
        count += PAPI_query_event(PAPI_PRESET_MASK | index) == PAPI_OK;
    return count;
}

static void no_pmu_is_the_reason(void **state)
{
    sim_boot(SIM_NO_PMU);
    library_up(state);
    assert_int_equal(count_offered(), 0);
    assert_refused(PAPI_query_event(PAPI_L1_DCM), PAPI_ENOEVNT, "PMU");
    assert_refused(tally_describe_preset(NULL, PAPI_TOT_CYC, formula, origin), PAPI_ENOEVNT, "PMU");
    assert_true(preset_cpu_matches("skx"));
}

static void unknown_intel_model_gets_what_cpuid_reports(void **state)
{
    sim_boot(SIM_INTEL);
    sim_pose_x86("GenuineIntel", 6, 0x57, 0);
    sim_file_remove("/sys/devices/system/cpu/cpu0/cache");
    library_up(state);
    assert_formula(PAPI_BR_INS, "BR_INST_RETIRED.ALL_BRANCHES", "intel-architectural");
    assert_formula(PAPI_REF_CYC, "perf::REF-CYCLES", "generic");
    assert_refused(PAPI_query_event(PAPI_L1_DCM), PAPI_ENOEVNT, "no preset table for this CPU");
    assert_refused(PAPI_query_event(PAPI_L3_TCM), PAPI_ENOEVNT, "no level 3 cache");
    assert_int_equal(count_offered(), 5);

    PAPI_shutdown();
    sim_file("/sys/devices/system/cpu/cpu0/cache/index3/level", "3\n");
    sim_cpuid(0xa, 0, 0x07300404, 1 << 3, 0, 0x603);
    library_up(state);
    assert_formula(PAPI_L3_TCM, "LONGEST_LAT_CACHE.MISS", "intel-architectural");
    assert_refused(PAPI_query_event(PAPI_L3_TCA), PAPI_ENOEVNT, "CPUID does not report");
}

static void zen6_borrows_nothing_from_zen5(void **state)
{
    sim_boot(SIM_AMD);
    sim_pose_x86("AuthenticAMD", 0x1a, 0x50, 0);
    library_up(state);
    assert_formula(PAPI_TOT_INS, "perf::INSTRUCTIONS", "generic");
    assert_refused(PAPI_query_event(PAPI_FP_OPS), PAPI_ENOEVNT, "AuthenticAMD, family 0x1a, model 0x50");
    assert_int_equal(count_offered(), 4); /* this kernel has no reference cycles */
    assert_false(preset_cpu_matches("zen5"));
}

static void an_omission_gives_its_reason(void **state)
{
    (void)state;
    pose_start("zen3");
    assert_refused(PAPI_query_event(PAPI_FP_INS), PAPI_ENOEVNT, "integer ones. Use PAPI_FP_OPS.");
    pose_start("alder-lake");
    assert_refused(PAPI_query_event(PAPI_DP_OPS), PAPI_ENOEVNT, "on cpu_atom the gracemont table");
    pose_start("lunar-lake");
    assert_refused(PAPI_query_event(PAPI_L3_TCA), PAPI_ENOEVNT, "have no L3");
}

static void hybrid_cores_each_count_their_own_code(void **state)
{
    (void)state;
    pose_start("alder-lake");
    assert_formula(PAPI_BR_CN, "cpu_core(BR_INST_RETIRED.COND) + cpu_atom(BR_INST_RETIRED.COND)",
                   "gracemont");
    const int set = preset_start(PAPI_BR_UCN);
    sim_run(1000000, SIM_HW(BRANCH_INSTRUCTIONS, 1000), SIM_RAW(0x11c4, 600), SIM_RAW(0x7ec4, 7));
    sim_migrate(2);
    sim_run(3000000, SIM_HW(BRANCH_INSTRUCTIONS, 50), SIM_RAW(0x11c4, 9), SIM_RAW(0x7ec4, 30));
    assert_int_equal(preset_finish(set), 400 + 20);

    /* One generic event spans the cores, so the preset stays plain and can overflow. */
    assert_ok(PAPI_get_event_info(PAPI_TOT_CYC, &info));
    assert_int_equal(info.count, 1);
    assert_string_equal(info.derived, "NOT_DERIVED");
}

static void a_hybrid_refusal_gives_a_formula_that_counts_the_p_cores(void **state)
{
    (void)state;
    pose_start("alder-lake");
    assert_refused(PAPI_query_event(PAPI_FP_OPS), PAPI_ENOEVNT,
                   "cpu_core/cpus and define the event `FP_OPS=");
    assert_refused(PAPI_query_event(PAPI_DP_OPS), PAPI_ENOEVNT, "`DP_OPS=");
    const char *offered = strstr(tally_last_error(), "`DP_OPS=") + strlen("`DP_OPS=");
    char line[PAPI_HUGE_STR_LEN];
    snprintf(line, sizeof line, "EVENT,DP_OPS,FORMULA,\"%.*s\"", (int)strcspn(offered, "`"), offered);
    assert_ok(tally_define_events(line, "the refusal"));

    int code;
    assert_ok(PAPI_event_name_to_code("DP_OPS", &code));
    const int set = preset_start(code);
    sim_run(1000000, SIM_RAW(0x01c7, 1), SIM_RAW(0x04c7, 10), SIM_RAW(0x10c7, 100));
    assert_int_equal(preset_finish(set), 421);
}

static void hybrid_behind_one_pmu_gets_no_table(void **state)
{
    sim_boot(SIM_INTEL);
    sim_pose_x86("GenuineIntel", 6, 0x97, 2);
    library_up(state);
    assert_ok(PAPI_query_event(PAPI_TOT_INS));
    assert_refused(PAPI_query_event(PAPI_BR_CN), PAPI_ENOEVNT, "types of core apart");
}

static void hybrid_without_e_cores_has_the_p_cores_presets(void **state)
{
    sim_boot(SIM_HYBRID);
    sim_file("/sys/bus/event_source/devices/cpu_atom/cpus", "\n");
    library_up(state);
    assert_formula(PAPI_L1_DCM, "L1D.REPLACEMENT", "golden-cove");
}

static void wide_umask_is_refused_by_an_old_kernel(void **state)
{
    sim_boot(SIM_HYBRID);
    sim_pose_x86("GenuineIntel", 6, 0xbd, 0);
    library_up(state);
    assert_ok(PAPI_query_event(PAPI_LD_INS));
    assert_refused(PAPI_query_event(PAPI_BR_CN), PAPI_ENOEVNT, "umask");
}

static void arm_takes_the_first_rule_that_is_reported(void **state)
{
    sim_boot(SIM_ARM64);
    sim_pose_arm(0x410fd070);
    sim_file_remove(ARM_EVENTS "/br_retired");
    sim_file_remove(ARM_EVENTS "/l3d_cache");
    library_up(state);
    assert_formula(PAPI_BR_INS, "BR_PRED", "arm-common");
    assert_formula(PAPI_BR_MSP, "BR_MIS_PRED_RETIRED", "arm-common");
    assert_refused(PAPI_query_event(PAPI_L3_TCA), PAPI_ENOEVNT, "does not report L3D_CACHE");
    assert_refused(PAPI_query_event(PAPI_L3_TCM), PAPI_ENOEVNT, "no level 3 cache");
    assert_refused(PAPI_query_event(PAPI_L1_LDM), PAPI_ENOEVNT, "ARM, family 0x41, model 0xd07");
}

static void an_emulator_with_a_known_midr_gets_only_what_it_reports(void **state)
{
    static const uint32_t midrs[] = {0x413fd0c1, 0x411fd401, 0x410fd490, 0x410fd4f0,
                                     0x461f0010, 0x410fd083, 0x414fd0b1, 0x460f0030};
    sim_boot(SIM_ARM64);
    sim_file_remove(ARM_EVENTS);
    sim_add_event("armv8_pmuv3_0", "cpu_cycles", "event=0x0011", NULL, NULL);
    sim_add_event("armv8_pmuv3_0", "inst_retired", "event=0x0008", NULL, NULL);
    for (size_t i = 0; i < sizeof midrs / sizeof *midrs; i++) {
        PAPI_shutdown();
        sim_pose_arm(midrs[i]);
        library_up(state);
        assert_int_equal(count_offered(), 2);
        assert_refused(PAPI_query_event(PAPI_LD_INS), PAPI_ENOEVNT, "LD_SPEC would count nothing");
    }
}

static void sve_flops_need_the_vector_length_of_their_formula(void **state)
{
    pose_start("neoverse-v1");
    sim_file("/proc/sys/abi/sve_default_vector_length", "32\n");
    const int set = preset_start(PAPI_FP_OPS);
    sim_run(1000000, SIM_RAW(0x80c0, 100), SIM_RAW(0x80c1, 7));
    assert_int_equal(preset_finish(set), 207);

    PAPI_shutdown();
    sim_file("/proc/sys/abi/sve_default_vector_length", "16\n");
    library_up(state);
    assert_refused(PAPI_query_event(PAPI_FP_OPS), PAPI_ENOEVNT, "256-bit");
}

/* Graviton and Grace have no L3 in the core cluster, and their firmware may not list the system's cache. */
static void a_neoverse_s_l3_is_the_system_cache(void **state)
{
    static const char *const models[] = {"neoverse-n1", "neoverse-n2", "neoverse-v1", "neoverse-v2"};
    (void)state;
    for (size_t i = 0; i < sizeof models / sizeof *models; i++) {
        pose_start(models[i]);
        sim_file_remove("/sys/devices/system/cpu/cpu0/cache");
        const int set = preset_start(PAPI_L3_TCM);
        sim_run(1000, SIM_RAW(0x2a, 900), SIM_RAW(0x36, 900), SIM_RAW(0x37, 40));
        assert_int_equal(preset_finish(set), 40);
    }
}

/* Counts two presets in one set, over a run of the given events. */
static void pair_count(int first, int second, const struct sim_count *counts, size_t length,
                       long long values[2])
{
    int set = PAPI_NULL;
    assert_ok(PAPI_create_eventset(&set));
    assert_ok(PAPI_add_events(set, (int[]){first, second}, 2));
    assert_ok(PAPI_start(set));
    sim_run_counts(0, 1000, counts, length);
    assert_ok(PAPI_stop(set, values));
}

/* A loop streams 1,000 lines from memory, and the L2 prefetcher is first to 900 of them. */
static void a_stream_misses_l2_as_often_as_l3(void **state)
{
    static const struct sim_count intel[] = {SIM_RAW(0x2324, 100), SIM_RAW(0x2724, 100),
                                             SIM_RAW(0x4f2e, 1000), SIM_RAW(0x412e, 1000)};
    static const struct sim_count amd[] = {SIM_RAW(0x0864, 100), SIM_RAW(0xdc44, 100), SIM_RAW(0xff72, 900)};
    long long misses[2];
    (void)state;
    pose_start("skylake-server");
    pair_count(PAPI_L2_DCM, PAPI_L3_TCM, intel, sizeof intel / sizeof *intel, misses);
    assert_true(misses[0] == 1000 && misses[1] == 1000);
    pose_start("zen4");
    pair_count(PAPI_L2_DCM, PAPI_L3_DCM, amd, sizeof amd / sizeof *amd, misses);
    assert_true(misses[0] == 1000 && misses[1] == 1000);
}

static volatile int overflows;

static void overflow_count(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    overflows++;
}

/* It is one counter in PAPI, so profilers sample it with no flag. */
static void zen_s_l2_misses_overflow_though_they_are_a_sum(void **state)
{
    int set = PAPI_NULL;
    (void)state;
    pose_start("zen4");
    assert_ok(PAPI_create_eventset(&set));
    assert_ok(PAPI_add_event(set, PAPI_L2_DCM));
    assert_refused(PAPI_overflow(set, PAPI_L2_DCM, 100, PAPI_OVERFLOW_HARDWARE, overflow_count), PAPI_EINVAL,
                   "cannot interrupt");
    assert_ok(PAPI_overflow(set, PAPI_L2_DCM, 100, 0, overflow_count));
    assert_ok(PAPI_start(set));
    sim_run(1000, SIM_RAW(0x0864, 100), SIM_RAW(0xff72, 250));
    assert_int_equal(preset_finish(set), 350);
    assert_int_equal(overflows, 3);
}

static void power_s_usual_presets_fit_its_counters_together(void **state)
{
    static const char *const models[] = {"power9", "power10"};
    static int sets[][5] = {
        {PAPI_TOT_CYC, PAPI_TOT_INS, PAPI_BR_INS, PAPI_BR_MSP, PAPI_L1_ICM},
        {PAPI_TOT_CYC, PAPI_TOT_INS, PAPI_L1_DCA, PAPI_L1_DCM, PAPI_L1_LDM},
        {PAPI_TOT_CYC, PAPI_TOT_INS, PAPI_FP_INS, PAPI_L2_LDM, PAPI_L3_LDM},
    };
    (void)state;
    for (size_t i = 0; i < sizeof models / sizeof *models; i++) {
        pose_start(models[i]);
        sim_watchdog(false);
        int set = PAPI_NULL;
        assert_ok(PAPI_create_eventset(&set));
        for (size_t n = 0; n < sizeof sets / sizeof *sets; n++) {
            assert_ok(PAPI_cleanup_eventset(set));
            assert_ok(PAPI_add_events(set, sets[n], 5));
        }
        /* Like L3_LDM, it needs the third counter, though another is free. */
        assert_code(PAPI_add_event(set, PAPI_TLB_DM), PAPI_ECNFLCT);
    }
}

static void power10_behind_a_generic_pmu_gets_no_raw_codes(void **state)
{
    (void)state;
    pose_start("power10");
    sim_file_remove("/sys/bus/event_source/devices/cpu/events/mem-loads");
    assert_ok(PAPI_query_event(PAPI_TOT_INS));
    assert_refused(PAPI_query_event(PAPI_L1_DCM), PAPI_ENOEVNT, "does not report mem-loads");
}

static void a_shortage_is_not_taken_for_an_absent_event(void **state)
{
    static const char *const paths[] = {"/sys/devices/system/cpu/cpu0/regs", ARM_EVENTS "/cpu_cycles",
                                        ARM_EVENTS "/inst_spec", "/proc/sys/abi"};
    pose_start("neoverse-v1");
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        PAPI_shutdown();
        library_up(state);
        sim_file_error(paths[i], EMFILE);
        assert_code(PAPI_query_event(PAPI_FP_OPS), PAPI_ESYS);
        sim_file_error(paths[i], 0);
        assert_ok(PAPI_query_event(PAPI_FP_OPS));
    }
}

static void cpu_lines_match_by_model_and_stepping(void **state)
{
    sim_boot(SIM_INTEL);
    sim_pose_x86("GenuineIntel", 6, 0x55, 7);
    library_up(state);
    assert_true(preset_cpu_matches("clx") && preset_cpu_matches("Cascade Lake") &&
                preset_cpu_matches("perf"));
    assert_false(preset_cpu_matches("skx") || preset_cpu_matches("skl") || preset_cpu_matches(""));
}

static void cpus_are_identified(void **state)
{
    (void)state;
    struct cpu_identity cpu;
    char brand[CPU_BRAND_SIZE];
    uint32_t words[12];
    sim_boot(SIM_AMD);
    sim_pose_x86("AuthenticAMD", 0x19, 0xa1, 2);
    snprintf((char *)words, sizeof words, "%-47s", "   A CPU of some make");
    for (size_t i = 0; i < 3; i++)
        sim_cpuid(0x80000002 + i, 0, words[4 * i], words[4 * i + 1], words[4 * i + 2], words[4 * i + 3]);
    assert_true(cpu_identify(-1, &cpu) && cpu_brand(brand));
    assert_string_equal(cpu.vendor, "AuthenticAMD");
    assert_true(cpu.family == 0x19 && cpu.model == 0xa1 && cpu.stepping == 2);
    assert_string_equal(brand, "A CPU of some make");

    sim_boot(SIM_ARM64);
    sim_file("/sys/devices/system/cpu/online", "1-3\n");
    sim_file_remove("/sys/devices/system/cpu/cpu0/regs");
    assert_false(cpu_identify(0, &cpu) || cpu_brand(brand));
    assert_true(cpu_identify(-1, &cpu));
    assert_string_equal(cpu.vendor, "ARM");
    assert_true(cpu.model == 0xd0c && cpu.variant == 3 && cpu.stepping == 1);

    sim_boot(SIM_POWER);
    assert_true(cpu_identify(-1, &cpu));
    assert_string_equal(cpu.vendor, "IBM");
    assert_true(cpu.model == 0x4e && cpu.stepping == 0x1202);
    assert_int_equal(library_up(state), 0);
    assert_int_equal(PAPI_get_hardware_info()->vendor, PAPI_VENDOR_IBM);
    assert_string_equal(PAPI_get_hardware_info()->model_string, "POWER9");
}

#define machine_test(function) cmocka_unit_test_teardown(function, library_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        machine_test(no_pmu_is_the_reason),
        machine_test(unknown_intel_model_gets_what_cpuid_reports),
        machine_test(zen6_borrows_nothing_from_zen5),
        machine_test(an_omission_gives_its_reason),
        machine_test(hybrid_cores_each_count_their_own_code),
        machine_test(a_hybrid_refusal_gives_a_formula_that_counts_the_p_cores),
        machine_test(hybrid_behind_one_pmu_gets_no_table),
        machine_test(hybrid_without_e_cores_has_the_p_cores_presets),
        machine_test(wide_umask_is_refused_by_an_old_kernel),
        machine_test(arm_takes_the_first_rule_that_is_reported),
        machine_test(an_emulator_with_a_known_midr_gets_only_what_it_reports),
        machine_test(sve_flops_need_the_vector_length_of_their_formula),
        machine_test(a_neoverse_s_l3_is_the_system_cache),
        machine_test(a_stream_misses_l2_as_often_as_l3),
        machine_test(zen_s_l2_misses_overflow_though_they_are_a_sum),
        machine_test(power_s_usual_presets_fit_its_counters_together),
        machine_test(power10_behind_a_generic_pmu_gets_no_raw_codes),
        machine_test(a_shortage_is_not_taken_for_an_absent_event),
        machine_test(cpu_lines_match_by_model_and_stepping),
        machine_test(cpus_are_identified),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
