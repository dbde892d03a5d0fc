/* On simulated older kernels, back to RHEL 8's 4.18: what one lacks costs only that feature. */
#include "sim/fixture.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The simulated kernel sees only the calls about counters, so a filter hides the newer of the others. */
static void newer_system_calls_hide(void)
{
    enum { FIRST_AFTER_4_18 = 424 };
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FIRST_AFTER_4_18, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, MADV_KEEPONFORK, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(rules), rules}) != 0)
        skip_because("this kernel takes no seccomp filter");
    assert_true(syscall(FIRST_AFTER_4_18, -1, 0, NULL, 0) == -1 && errno == ENOSYS);
}

static void boot_old(enum sim_machine machine, int major, int minor)
{
    boot(machine);
    sim_linux(major, minor);
}

static void assert_set_counts(int set)
{
    long long values[3] = {0};
    assert_ok(PAPI_start(set));
    sim_run(MS, SIM_HW(INSTRUCTIONS, 300));
    assert_ok(PAPI_reset(set));
    sim_run(MS, SIM_HW(INSTRUCTIONS, 700), SIM_SW(PAGE_FAULTS, 3));
    assert_int_equal(set_read(set), 700);
    assert_ok(PAPI_stop(set, values));
    assert_true(values[0] == 700 && values[1] == 3);
}

static void count_in_child(void *set)
{
    assert_set_counts(*(int *)set);
}

static void *count_in_thread(void *set)
{
    count_in_child(set);
    return NULL;
}

static int overflows;

static void overflow_count(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    overflows++;
}

static void every_way_of_counting_works_on_4_18(void **state)
{
    static const enum sim_machine machines[] = {SIM_INTEL, SIM_AMD, SIM_ARM64};
    newer_system_calls_hide();
    for (int i = 0; i < LENGTH(machines); i++) {
        boot_old(machines[i], 4, 18);
        sim_paranoid(0);
        assert_int_equal(PAPI_get_hardware_info()->totalcpus, SIM_CPUS);
        assert_true(PAPI_num_hwctrs() >= 5 && !PAPI_get_component_info(0)->partially_disabled);

        int sets[] = {set_new(), set_multiplexed(), set_new(), set_new(), set_new()};
        assert_ok(set_inherit(sets[2]));
        assert_ok(PAPI_attach(sets[3], getpid()));
        assert_ok(PAPI_set_opt(PAPI_CPU_ATTACH, &(PAPI_option_t){.cpu = {sets[4], 0}}));
        for (int each = 0; each < LENGTH(sets); each++)
            assert_set_counts(set_add(sets[each], "PAPI_TOT_INS", "page-faults", "task-clock"));
        in_thread(count_in_thread, &sets[0]);
        in_child(count_in_child, &sets[0]);

        overflows = 0;
        assert_ok(PAPI_overflow(sets[0], PAPI_TOT_INS, 100000, 0, overflow_count));
        assert_ok(PAPI_start(sets[0]));
        sim_run(100 * MS, SIM_HW(INSTRUCTIONS, 550000));
        assert_int_equal(set_stop(sets[0]), 550000);
        assert_int_equal(overflows, 5);
        halt(state);
    }
}

static void what_4_18_lacks_is_refused_alone(void **state)
{
    (void)state;
    boot_old(SIM_INTEL, 4, 18);
    const int set = set_of("instructions");
    assert_refused(PAPI_add_named_event(set, "cpu-migrations"), PAPI_EPERM, "CAP_SYS_ADMIN");
    sim_paranoid(1);
    assert_refused(PAPI_add_named_event(set, "cgroup-switches"), PAPI_ENOEVNT, "kernel");
    assert_set_counts(set_add(set, "page-faults"));
}

/* The set is opened again by each thread that starts it, and each would wait. */
static void no_hardware_event_joins_a_software_leader(void **state)
{
    for (int user_reads = 0; user_reads < 2; user_reads++) {
        boot_old(SIM_INTEL, 4, 18);
        if (user_reads)
            sim_user_reads(false);
        const int set = set_of("task-clock");
        assert_ok(PAPI_start(set));
        sim_run(9 * MS, SIM_HW(INSTRUCTIONS, 1));
        assert_int_equal(set_stop(set), 9 * MS);

        set_add(set, "instructions", "cycles");
        assert_int_equal(sim_calls().grace_periods, 0);
        long long values[3];
        assert_ok(PAPI_start(set));
        sim_run(MS, SIM_HW(INSTRUCTIONS, 700), SIM_HW(CPU_CYCLES, 300));
        sim_calls();
        assert_ok(PAPI_read(set, values));
        assert_between(sim_calls().read, 0, 1);
        assert_memory_equal(values, ((long long[]){MS, 700, 300}), sizeof values);
        halt(state);
    }
}

static void big_and_little_cores_are_summed_with_or_without_extended_types(void **state)
{
    static const int releases[][2] = {{4, 18}, {6, 1}, {6, 12}};
    for (int way = 0; way < 2 * LENGTH(releases); way++) {
        const int *const release = releases[way / 2];
        boot_old(SIM_ARM64, release[0], release[1]);
        sim_add_little();
        const int set =
            set_add(way % 2 ? set_multiplexed() : set_new(), "PAPI_TOT_INS", "cycles", "branches");
        long long values[3];
        assert_ok(PAPI_start(set));
        sim_run(MS, SIM_HW(INSTRUCTIONS, 100), SIM_HW(CPU_CYCLES, 50), SIM_HW(BRANCH_INSTRUCTIONS, 20));
        sim_migrate(3);
        sim_run(9 * MS, SIM_HW(INSTRUCTIONS, 7), SIM_HW(CPU_CYCLES, 3), SIM_HW(BRANCH_INSTRUCTIONS, 1));
        assert_ok(PAPI_stop(set, values));
        assert_memory_equal(values, ((long long[]){107, 53, 21}), sizeof values);
        assert_false(PAPI_get_component_info(0)->partially_disabled);

        /* Only the driver knows this event's number, and 4.18 would open it on the first type of core twice.
         */
        assert_code(PAPI_query_named_event("L1-dcache-stores"), release[1] == 12 ? PAPI_OK : PAPI_ENOEVNT);
        halt(state);
    }
}

static void zen_counts_operations_only_on_a_pair_of_counters(void **state)
{
    boot_old(SIM_AMD, 4, 18);
    sim_pose_x86("AuthenticAMD", 0x17, 0x01, 2);
    assert_refused(PAPI_query_event(PAPI_FP_OPS), PAPI_ENOEVNT, "Linux 5.6");
    assert_refused(PAPI_query_named_event("r0f03"), PAPI_ENOEVNT, "pair of counters");
    assert_set_counts(set_of("PAPI_TOT_INS", "page-faults"));
    halt(state);

    boot_old(SIM_AMD, 5, 6);
    sim_pose_x86("AuthenticAMD", 0x17, 0x01, 2);
    const int set = set_of("PAPI_FP_OPS", "PAPI_SP_OPS", "PAPI_DP_OPS");
    assert_code(PAPI_add_event(set, PAPI_TOT_INS), PAPI_ECNFLCT);
    assert_ok(PAPI_start(set));
    sim_run(MS, SIM_RAW(0xff03, 1000));
    assert_int_equal(set_stop(set), 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(every_way_of_counting_works_on_4_18),
        sim_test(what_4_18_lacks_is_refused_alone),
        sim_test(no_hardware_event_joins_a_software_leader),
        sim_test(big_and_little_cores_are_summed_with_or_without_extended_types),
        sim_test(zen_counts_operations_only_on_a_pair_of_counters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
