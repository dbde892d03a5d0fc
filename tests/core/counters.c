/* On simulated machines: scarce, stolen and hybrid counters, and the system calls that it all takes. */
#include "sim/fixture.h"

#include <stdio.h>
#include <unistd.h>

static int raw_add(int set, int code)
{
    char name[16];
    snprintf(name, sizeof name, "r%04x", code);
    return PAPI_add_named_event(set, name);
}

static void the_calls_take_the_fewest_system_calls(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    assert_int_equal(sim_calls().total, 0);
    const int set = set_of("cycles", "instructions", "page-faults", "task-clock"), other = set_of("branches");
    assert_int_equal(sim_descriptors(), 5);
    long long values[4] = {0};
    for (int round = 0; round < 3; round++) {
        sim_calls();
        assert_ok(PAPI_start(set));
        const struct sim_calls start = sim_calls();
        assert_true(start.ioctl == 1 && (round == 0 || start.total == 1));
        sim_run(MS, SIM_HW(CPU_CYCLES, 5));
        assert_ok(PAPI_read(set, values));
        assert_ok(PAPI_accum(set, values));
        assert_ok(PAPI_reset(set));
        const struct sim_calls reads = sim_calls();
        assert_true(reads.read == 3 && reads.total == 3);
        assert_ok(PAPI_stop(set, values));
        assert_int_equal(sim_calls().total, 2);
        assert_ok(PAPI_start(other));
        assert_ok(PAPI_stop(other, values));
        assert_int_equal(sim_calls().open, 0);
    }
}

static void a_set_that_counts_on_one_cpu_is_read_with_one_call(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int set = set_of("branches:cpu=1");
    assert_ok(PAPI_start(set));
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 500));
    sim_migrate(1);
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 70));
    sim_calls();
    assert_int_equal(set_read(set), 70);
    assert_int_equal(sim_calls().total, 1);
}

static void a_first_count_reads_nothing_of_the_uncore(void **state)
{
    long files[2];
    for (int server = 0; server < 2; server++) {
        boot(SIM_INTEL);
        for (int i = 0; i < 6 * server; i++)
            sim_add_imc(i, "0");
        sim_calls();
        assert_ok(PAPI_start(set_of("PAPI_TOT_INS", "cycles", "page-faults")));
        files[server] = sim_calls().file;
        halt(state);
    }
    assert_int_equal(files[1], files[0]);
}

static void no_software_event_leads_hardware_into_a_child(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int set = set_new();
    long long values[3];
    assert_ok(set_inherit(set));
    assert_ok(PAPI_start(set_add(set, "task-clock", "branches", "page-faults")));
    int hardware = 0;
    for (int i = 0; sim_opened(i); i++) {
        if (sim_opened(i)->attr.type == PERF_TYPE_HARDWARE) {
            assert_int_equal(sim_opened(i)->leader, -1);
            hardware++;
        }
    }
    assert_int_equal(hardware, 1);
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 500), SIM_SW(PAGE_FAULTS, 7));
    assert_ok(PAPI_stop(set, values));
    assert_true(values[0] == MS && values[1] == 500 && values[2] == 7);
}

static void slots_that_ran_alone_are_opened_afresh_for_a_metric(void **state)
{
    (void)state;
    boot(SIM_HYBRID);
    const int set = set_of("cpu_core/slots/");
    long long values[2];
    assert_ok(PAPI_start(set));
    sim_run(MS, SIM_RAW(0x400, 999));
    assert_int_equal(set_stop(set), 999);
    const int before = sim_opened(0)->fd;
    assert_ok(PAPI_start(set_add(set, "cpu_core/topdown-retiring/")));
    assert_true(sim_descriptors() == 2 && sim_opened(0)->fd != before);
    sim_run(MS, SIM_RAW(0x400, 1000), SIM_RAW(0x8000, 400));
    assert_ok(PAPI_stop(set, values));
    assert_true(values[0] == 1000 && values[1] == 400);
}

static void an_add_beyond_the_counters_is_refused(void **state)
{
    for (int watchdog = 0; watchdog < 2; watchdog++) {
        boot(SIM_AMD);
        sim_watchdog(watchdog);
        const int set = set_of("page-faults"), room = 6 - watchdog;
        for (int i = 1; i <= room; i++)
            assert_ok(raw_add(set, i));
        assert_refused(raw_add(set, 7), PAPI_ECNFLCT, watchdog ? "nmi_watchdog=0" : "PAPI_set_multiplex");
        assert_int_equal(sim_descriptors(), room + 1);
        set_add(set, "task-clock");

        long long values[8];
        assert_ok(PAPI_start(set));
        sim_run(MS, SIM_SW(PAGE_FAULTS, 3), SIM_RAW(1, 10), SIM_RAW(room, 50));
        assert_ok(PAPI_stop(set, values));
        assert_true(values[0] == 3 && values[1] == 10 && values[room] == 50 && values[room + 1] == MS);
        halt(state);
    }
}

static void the_watchdog_is_found_for_inheriting_and_attached_sets_too(void **state)
{
    (void)state;
    boot(SIM_AMD);
    sim_watchdog(true);
    const int sets[] = {set_new(), set_new()};
    assert_ok(set_inherit(sets[0]));
    assert_ok(PAPI_attach(sets[1], getppid()));
    for (int each = 0; each < 2; each++) {
        for (int i = 1; i <= 5; i++)
            assert_ok(raw_add(sets[each], i));
        assert_code(raw_add(sets[each], 6), PAPI_ECNFLCT);
    }
}

/* An inheriting set is not pinned, so the monitor would keep all of it off the counters. */
static void a_node_monitor_is_found_for_an_inheriting_set(void **state)
{
    (void)state;
    boot(SIM_AMD);
    sim_monitor(4, 0);
    const int pinned = set_of("r0001", "r0002", "r0003"), set = set_new();
    assert_ok(PAPI_start(pinned));
    sim_run(MS, SIM_RAW(1, 10));
    assert_int_equal(set_stop(pinned), 10);

    assert_ok(set_inherit(set));
    assert_refused(raw_add(set_add(set, "r0001", "r0002"), 3), PAPI_ECNFLCT, "PAPI_set_multiplex");
    assert_ok(PAPI_set_multiplex(set));
    assert_ok(PAPI_start(set_add(set, "r0003")));
    sim_run(3 * SIM_ROTATION_NS, SIM_RAW(1, 300));
    assert_int_equal(set_stop(set), 300);
}

static void a_derived_event_is_added_whole_or_not_at_all(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    assert_ok(tally_define_events("THREE, r0004|r0005|+|r0006|+\n", "test"));
    const int set = set_of("r0001", "r0002");
    assert_code(PAPI_add_named_event(set, "THREE"), PAPI_ECNFLCT);
    assert_int_equal(PAPI_num_events(set), 2);
    assert_ok(PAPI_start(set_add(set, "r0003", "r0007")));
    sim_run(MS, SIM_RAW(1, 8));
    assert_int_equal(set_stop(set), 8);
}

static void sets_that_do_not_fit_together_take_turns_or_are_refused(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int first = set_of("r0001", "r0002", "r0003");
    assert_ok(PAPI_start(first));
    const int second = set_of("r0004", "r0005"), small = set_of("r0004");
    assert_refused(PAPI_start(second), PAPI_ECNFLCT, "counter");
    assert_int_equal(set_state(second), PAPI_STOPPED);
    assert_ok(PAPI_start(small));
    sim_run(MS, SIM_RAW(1, 10), SIM_RAW(4, 40));
    assert_int_equal(set_stop(first), 10);
    assert_ok(PAPI_start(second));
    sim_run(MS, SIM_RAW(4, 2));
    assert_int_equal(set_stop(second), 2);
    assert_int_equal(set_stop(small), 42);
}

/* The kernel serves pinned groups in the order of opening, so an older set would win. */
static void starting_a_set_never_costs_a_running_one_its_counters(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int older = set_of("r0001", "r0002", "r0003"), newer = set_of("r0004", "r0005", "r0006");
    assert_ok(PAPI_start(newer));
    sim_run(MS, SIM_RAW(4, 40));
    assert_code(PAPI_start(older), PAPI_ECNFLCT);
    sim_run(MS, SIM_RAW(4, 2));
    assert_int_equal(set_stop(newer), 42);
}

static void counters_lost_mid_run_are_an_error(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int set = set_of("branches", "branch-misses");
    long long values[2] = {0};
    assert_ok(PAPI_start(set));
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 10));
    sim_steal_counters(3);
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 10));
    assert_refused(PAPI_read(set, values), PAPI_ECLOST, "counter");
    sim_steal_counters(0);
    assert_code(PAPI_accum(set, values), PAPI_ECLOST);
    assert_code(PAPI_stop(set, values), PAPI_ECLOST);
    assert_int_equal(set_state(set), PAPI_STOPPED);
    assert_int_not_equal(PAPI_read(set, values), PAPI_OK);

    assert_ok(PAPI_start(set));
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 7));
    assert_int_equal(set_stop(set), 7);
}

static void counters_lost_between_runs_are_an_error(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int set = set_of("branches");
    sim_steal_counters(4);
    int result = PAPI_start(set);
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 10));
    if (result == PAPI_OK)
        result = PAPI_stop(set, &(long long){0});
    assert_true(result == PAPI_ECLOST || result == PAPI_ECNFLCT);
}

static void an_inheriting_set_that_was_off_the_counters_says_so(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int set = set_of("branches");
    assert_ok(set_inherit(set));
    assert_ok(PAPI_start(set));
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 10));
    sim_steal_counters(4);
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 10));
    sim_steal_counters(0);
    assert_code(PAPI_stop(set, &(long long){0}), PAPI_ECLOST);
    assert_ok(PAPI_start(set));
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 7));
    assert_int_equal(set_stop(set), 7);
}

static void tally_read_estimates_what_a_node_monitor_kept_from_an_inheriting_set(void **state)
{
    (void)state;
    boot(SIM_AMD);
    const int set = set_new();
    long long counts[3] = {0};
    double shares[3];
    assert_ok(set_inherit(set));
    assert_ok(PAPI_start(set_add(set, "branches", "page-faults", "cycles")));
    sim_monitor(5, MS);
    sim_run(4 * MS, SIM_HW(BRANCH_INSTRUCTIONS, 400), SIM_SW(PAGE_FAULTS, 8));
    assert_refused(PAPI_read(set, counts), PAPI_ECLOST, "tally_read");
    assert_code(PAPI_accum(set, counts), PAPI_ECLOST);
    assert_ok(tally_read(set, counts, NULL, shares));
    assert_true(counts[0] == 400 && shares[0] == 0.25 && counts[1] == 8 && shares[1] == 1);

    sim_monitor(0, 0);
    assert_ok(PAPI_reset(set));
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 7));
    assert_int_equal(set_stop(set), 7);
}

static void a_hybrid_cpu_sums_its_core_types(void **state)
{
    for (int way = 0; way < 4; way++) {
        boot(SIM_HYBRID);
        sim_migrate(way % 2 * 2);
        const int set = set_new();
        if (way / 2)
            assert_ok(set_inherit(set));
        set_add(set, "PAPI_TOT_INS", "page-faults", "cycles", "task-clock", "cpu_atom/instructions/");
        assert_ok(PAPI_start(set));
        sim_migrate(1);
        sim_run(MS, SIM_HW(INSTRUCTIONS, 100), SIM_HW(CPU_CYCLES, 50), SIM_SW(PAGE_FAULTS, 1));
        assert_int_equal(set_read(set), 100);
        sim_migrate(3);
        sim_run(9 * MS, SIM_HW(INSTRUCTIONS, 7), SIM_HW(CPU_CYCLES, 3), SIM_SW(PAGE_FAULTS, 2));
        long long values[5];
        double shares[5];
        assert_ok(tally_read(set, values, NULL, shares));
        assert_memory_equal(values, ((long long[]){107, 3, 53, 10 * MS, 7}), sizeof values);
        assert_true(shares[0] == 1 && shares[2] == 1);
        halt(state);
    }
}

static void a_hybrid_set_must_fit_the_core_type_that_it_is_not_on(void **state)
{
    (void)state;
    boot(SIM_HYBRID);
    sim_counters(2);
    const int set = set_of("branches", "branch-misses");
    assert_code(PAPI_add_named_event(set, "cache-misses"), PAPI_ECNFLCT);
    assert_ok(PAPI_start(set));
    sim_steal_counters(1);
    sim_migrate(2);
    sim_run(MS, SIM_HW(BRANCH_INSTRUCTIONS, 7));
    assert_code(PAPI_read(set, (long long[2]){0}), PAPI_ECLOST);
}

static void whole_cpus_are_counted_on_either_core_type(void **state)
{
    (void)state;
    boot(SIM_HYBRID);
    sim_paranoid(0);
    const int one = set_new(), all = set_new();
    assert_ok(PAPI_set_opt(PAPI_CPU_ATTACH, &(PAPI_option_t){.cpu = {one, 2}}));
    assert_ok(PAPI_set_opt(PAPI_GRANUL, &(PAPI_option_t){.granularity = {0, all, PAPI_GRN_SYS_CPU}}));
    assert_ok(PAPI_start(set_add(one, "PAPI_TOT_INS")));
    assert_ok(PAPI_start(set_add(all, "PAPI_TOT_INS")));
    for (int cpu = 0; cpu < SIM_CPUS; cpu++) {
        sim_migrate(cpu);
        sim_run(MS, SIM_HW(INSTRUCTIONS, 1 << cpu));
    }
    assert_int_equal(set_stop(one), 4);
    assert_int_equal(set_stop(all), 15);
}

static void counts_are_exact_up_to_63_bits(void **state)
{
    (void)state;
    boot(SIM_ARM64);
    const int set = set_of("PAPI_TOT_INS");
    for (int round = 0; round < 5; round++) { /* the kernel's total passes 2^64 */
        assert_ok(PAPI_start(set));
        sim_run(MS, SIM_HW(INSTRUCTIONS, (1ULL << 62) + 1));
        assert_int_equal(set_stop(set), (1ULL << 62) + 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(the_calls_take_the_fewest_system_calls),
        sim_test(a_set_that_counts_on_one_cpu_is_read_with_one_call),
        sim_test(a_first_count_reads_nothing_of_the_uncore),
        sim_test(no_software_event_leads_hardware_into_a_child),
        sim_test(slots_that_ran_alone_are_opened_afresh_for_a_metric),
        sim_test(an_add_beyond_the_counters_is_refused),
        sim_test(the_watchdog_is_found_for_inheriting_and_attached_sets_too),
        sim_test(a_node_monitor_is_found_for_an_inheriting_set),
        sim_test(a_derived_event_is_added_whole_or_not_at_all),
        sim_test(sets_that_do_not_fit_together_take_turns_or_are_refused),
        sim_test(starting_a_set_never_costs_a_running_one_its_counters),
        sim_test(counters_lost_mid_run_are_an_error),
        sim_test(counters_lost_between_runs_are_an_error),
        sim_test(an_inheriting_set_that_was_off_the_counters_says_so),
        sim_test(tally_read_estimates_what_a_node_monitor_kept_from_an_inheriting_set),
        sim_test(a_hybrid_cpu_sums_its_core_types),
        sim_test(a_hybrid_set_must_fit_the_core_type_that_it_is_not_on),
        sim_test(whole_cpus_are_counted_on_either_core_type),
        sim_test(counts_are_exact_up_to_63_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
