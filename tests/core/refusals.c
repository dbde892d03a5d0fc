/* On simulated machines: what is offered counts, and each refusal gives its cause and remedy. */
#include "core/offered.h"
#include "sim/fixture.h"

#include <errno.h>
#include <string.h>

static void whatever_is_offered_counts_on_every_machine(void **state)
{
    for (enum sim_machine machine = SIM_NO_PMU; machine <= SIM_ARM64; machine++) {
        boot(machine);
        assert_int_equal(offers_check() > 0, machine != SIM_NO_PMU);
        halt(state);
    }
}

static void the_basic_presets_count_even_on_an_unknown_cpu(void **state)
{
    for (enum sim_machine machine = SIM_INTEL; machine <= SIM_ARM64; machine++) {
        boot(machine);
        if (machine == SIM_ARM64)
            sim_pose_arm(0x410ffff0);
        else
            sim_pose_x86(machine == SIM_AMD ? "AuthenticAMD" : "GenuineIntel", 0x20, 0xfe, 0);
        const int set = set_of("PAPI_TOT_CYC", "PAPI_TOT_INS", "PAPI_BR_INS");
        long long values[3];
        assert_ok(PAPI_start(set));
        sim_run(MS, SIM_HW(CPU_CYCLES, 11), SIM_HW(INSTRUCTIONS, 22), SIM_HW(BRANCH_INSTRUCTIONS, 33));
        assert_ok(PAPI_stop(set, values));
        assert_memory_equal(values, ((long long[]){11, 22, 33}), sizeof values);

        static PAPI_event_info_t info;
        assert_ok(PAPI_get_event_info(PAPI_TOT_INS, &info));
        assert_int_equal(info.count, 1);
        assert_string_equal(info.derived, "NOT_DERIVED");
        halt(state);
    }
}

static void no_pmu(void **state)
{
    (void)state;
    boot(SIM_NO_PMU);
    static const char *const names[] = {"PAPI_TOT_CYC", "PAPI_L1_DCM", "cycles", "perf::INSTRUCTIONS:u",
                                        "r00c0"};
    const int set = set_of("page-faults");
    for (int i = 0; i < LENGTH(names); i++) {
        assert_refused(PAPI_query_named_event(names[i]), PAPI_ENOEVNT, "PMU");
        assert_refused(PAPI_add_named_event(set, names[i]), PAPI_ENOEVNT, "virtual");
    }
    assert_int_equal(PAPI_get_component_info(0)->disabled, 0);
    assert_ok(PAPI_start(set));
    sim_run(MS, SIM_SW(PAGE_FAULTS, 5));
    assert_int_equal(set_stop(set), 5);
}

static void an_event_that_this_pmu_lacks(void **state)
{
    (void)state;
    boot(SIM_AMD);
    assert_refused(PAPI_query_named_event("ref-cycles"), PAPI_ENOEVNT, "ref-cycles");
    assert_null(strstr(tally_last_error(), "virtual"));
}

static void each_paranoid_refusal_names_the_level_that_would_do(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    assert_refused(PAPI_query_named_event("cycles:k"), PAPI_EPERM, "sysctl");
    assert_contains(tally_last_error(), "perf_event_paranoid=1");
    assert_ok(PAPI_query_named_event("context-switches"));
    assert_refused(PAPI_query_named_event("cpu-migrations"), PAPI_EPERM, "perf_event_paranoid=1");

    const int set = set_of("cycles");
    assert_refused(PAPI_set_opt(PAPI_CPU_ATTACH, &(PAPI_option_t){.cpu = {set, 1}}), PAPI_EPERM,
                   "perf_event_paranoid=0");
    halt(state);

    boot(SIM_INTEL);
    sim_paranoid(3);
    assert_int_equal(offers_check(), 0);
    assert_refused(PAPI_query_event(PAPI_TOT_CYC), PAPI_EPERM, "perf_event_paranoid=2");
    assert_contains(tally_last_error(), "3");
    assert_refused(PAPI_add_named_event(set_new(), "alignment-faults"), PAPI_EPERM, "perf_event_paranoid=2");
}

static void a_containers_filter_is_not_mistaken_for_the_paranoid_level(void **state)
{
    static const int errors[] = {EPERM, ENOSYS};
    for (int i = 0; i < LENGTH(errors); i++) {
        boot(SIM_INTEL);
        sim_seccomp(errors[i]);
        assert_refused(PAPI_add_named_event(set_new(), "alignment-faults"), PAPI_EPERM, "seccomp");
        assert_ok(PAPI_add_named_event(set_new(), "page-faults"));
        assert_null(strstr(tally_last_error(), "perf_event_paranoid="));
        assert_refused(PAPI_query_event(PAPI_TOT_CYC), PAPI_EPERM, "seccomp");
        halt(state);
    }
}

static void a_filter_is_not_blamed_for_a_missing_pmu(void **state)
{
    (void)state;
    boot(SIM_NO_PMU);
    sim_seccomp(EPERM);
    assert_refused(PAPI_query_named_event("cycles"), PAPI_ENOEVNT, "tally instrument");
}

/* Many containers have a filter that lets perf_event_open through. */
static void a_filter_that_did_not_refuse_is_not_blamed(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    sim_file("/proc/self/status", "CapEff:\t0000000000000000\nSeccomp:\t2\n");
    assert_refused(PAPI_query_named_event("cycles:k"), PAPI_EPERM, "perf_event_paranoid=1");
}

static void the_kernel_decides_and_not_the_sysctl(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    sim_paranoid(3);
    sim_privileged(true);
    const int set = set_of("instructions:k", "instructions:u", "instructions", "context-switches");
    long long values[4];
    assert_ok(PAPI_start(set));
    sim_run(MS, SIM_HW_KERNEL(INSTRUCTIONS, 5), SIM_HW(INSTRUCTIONS, 70), SIM_SW(CONTEXT_SWITCHES, 3));
    assert_ok(PAPI_stop(set, values));
    assert_memory_equal(values, ((long long[]){5, 70, 70, 3}), sizeof values);
}

static void a_passing_shortage_is_not_remembered(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int code = code_of("cycles");
    sim_steal_counters(4);
    assert_refused(PAPI_add_named_event(set_new(), "branches"), PAPI_ECNFLCT, "counter");
    assert_int_not_equal(PAPI_query_event(PAPI_BR_INS), PAPI_OK);
    sim_steal_counters(0);
    assert_ok(PAPI_query_event(PAPI_BR_INS));
    sim_fail_call(0, EMFILE);
    assert_code(PAPI_query_event(code), PAPI_ESYS);
    assert_ok(PAPI_query_event(code));
}

static void energy_that_a_guest_only_appears_to_have(void **state)
{
    (void)state;
    boot(SIM_NO_PMU);
    sim_privileged(true);
    sim_add_power("0", "psys");
    assert_refused(PAPI_query_named_event("power/energy-psys/"), PAPI_ENOEVNT, "stay at 0");
    assert_refused(PAPI_query_named_event("rapl::RAPL_ENERGY_PSYS"), PAPI_ENOEVNT, "stay at 0");
}

static void a_pmu_that_cannot_count_guests_is_told_not_to(void **state)
{
    (void)state;
    boot(SIM_ARM64);
    const int set = set_new(), code = code_of("cycles");
    sim_fail_call(0, EOPNOTSUPP);
    assert_ok(PAPI_add_event(set, code));
    assert_true(sim_call_failed() && sim_opened(0)->attr.exclude_guest);
}

static void a_cpu_event_is_not_taken_for_a_network_port(void **state)
{
    (void)state;
    boot(SIM_NO_PMU);
    assert_code(PAPI_query_named_event("OFFCORE_RESPONSE_0:DMND_DATA_RD"), PAPI_ENOEVNT);
    assert_null(strstr(tally_last_error(), "infiniband"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_pmu_that_cannot_count_guests_is_told_not_to),
        sim_test(a_cpu_event_is_not_taken_for_a_network_port),
        sim_test(energy_that_a_guest_only_appears_to_have),
        sim_test(whatever_is_offered_counts_on_every_machine),
        sim_test(the_basic_presets_count_even_on_an_unknown_cpu),
        sim_test(no_pmu),
        sim_test(an_event_that_this_pmu_lacks),
        sim_test(each_paranoid_refusal_names_the_level_that_would_do),
        sim_test(a_containers_filter_is_not_mistaken_for_the_paranoid_level),
        sim_test(a_filter_is_not_blamed_for_a_missing_pmu),
        sim_test(a_filter_that_did_not_refuse_is_not_blamed),
        sim_test(the_kernel_decides_and_not_the_sysctl),
        sim_test(a_passing_shortage_is_not_remembered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
