/* The x86 read path, run for real against the simulated kernel's control pages. */
#include "sim/fixture.h"

#include <errno.h>

static int set;

static void counting_begin(void)
{
    boot(SIM_INTEL);
    if (!sim_user_reads(false))
        skip_because("rdpmc cannot be simulated on this machine");
    assert_ok(PAPI_start(set = set_of("instructions", "cycles", "branches", "branch-misses")));
    sim_calls();
}

static void work_run(uint64_t amount)
{
    sim_run(MS, SIM_HW(INSTRUCTIONS, amount), SIM_HW(CPU_CYCLES, 2 * amount),
            SIM_HW(BRANCH_INSTRUCTIONS, 3 * amount), SIM_HW(BRANCH_MISSES, 4 * amount));
}

#define assert_work(amount)                                                                                  \
    do {                                                                                                     \
        long long values[4];                                                                                 \
        assert_ok(PAPI_read(set, values));                                                                   \
        for (int event = 0; event < 4; event++)                                                              \
            assert_int_equal(values[event], (event + 1) * (long long)(amount));                              \
    } while (0)

static void read_accum_and_reset_make_no_system_call(void **state)
{
    (void)state;
    counting_begin();
    work_run(10);
    assert_work(10);
    long long sums[4] = {0};
    assert_ok(PAPI_accum(set, sums));
    assert_int_equal(sums[3], 40);
    work_run(5);
    assert_ok(PAPI_reset(set));
    const struct sim_calls calls = sim_calls();
    assert_int_equal(calls.total, 0);
    assert_int_equal(calls.rdpmc, 12);
    work_run(7);
    assert_int_equal(set_stop(set), 7);
}

static void counts_stay_right_as_registers_wrap_and_are_reloaded(void **state)
{
    (void)state;
    counting_begin();
    uint64_t seed = 1, total = 0;
    for (int step = 0; step < 500; step++) {
        const uint64_t amount = random_next(&seed) >> (15 + random_next(&seed) % 49);
        work_run(amount);
        total += amount;
        if (random_next(&seed) % 3 == 0)
            sim_preempt();
        assert_work(total);
        if (random_next(&seed) % 10 == 0) {
            assert_ok(PAPI_reset(set));
            total = 0;
        }
    }
    assert_int_equal(sim_calls().total, 0);
}

static void a_read_is_repeated_when_the_kernel_changes_the_page(void **state)
{
    (void)state;
    counting_begin();
    for (int position = 0; position < 4; position++) {
        work_run(10);
        sim_during_rdpmc(position, sim_preempt);
        assert_work(10 * (position + 1));
    }
    assert_true(sim_calls().rdpmc > 16);
}

static void read_in_handler(void)
{
    assert_work(10);
}

static void a_read_may_interrupt_a_read(void **state)
{
    (void)state;
    counting_begin();
    work_run(10);
    sim_during_rdpmc(2, read_in_handler);
    assert_work(10);
    assert_int_equal(sim_calls().rdpmc, 8);
}

static void *read_from_afar(void *unused)
{
    assert_ok(PAPI_start(set_of("instructions", "cycles")));
    work_run(999);
    sim_calls();
    assert_work(10);
    assert_int_equal(sim_calls().rdpmc, 0);
    return unused;
}

static void another_thread_asks_the_kernel(void **state)
{
    (void)state;
    counting_begin();
    work_run(10);
    in_thread(read_from_afar, NULL);
}

static void *restart_here(void *unused)
{
    assert_ok(PAPI_start(set));
    work_run(3);
    sim_calls();
    assert_work(3);
    assert_int_equal(sim_calls().total, 0);
    return unused;
}

static void the_fast_path_follows_the_set_to_a_new_thread(void **state)
{
    (void)state;
    counting_begin();
    work_run(10);
    assert_ok(PAPI_stop(set, NULL));
    in_thread(restart_here, NULL);
    assert_int_equal(sim_mappings(), 0);
}

static void counters_steal(void)
{
    sim_steal_counters(4);
}

static void counters_lost_during_a_read_are_noticed(void **state)
{
    (void)state;
    counting_begin();
    work_run(10);
    sim_during_rdpmc(1, counters_steal);
    assert_code(PAPI_read(set, (long long[4]){0}), PAPI_ECLOST);
}

static void a_failed_mapping_slows_only_its_own_set(void **state)
{
    (void)state;
    counting_begin();
    sim_map_error(EPERM);
    const int slow = set_of("cache-misses");
    assert_ok(PAPI_start(slow));
    sim_map_error(0);
    const int fast = set_of("cache-references");
    assert_ok(PAPI_start(fast));
    sim_run(MS, SIM_HW(CACHE_MISSES, 5), SIM_HW(CACHE_REFERENCES, 6));
    assert_int_equal(set_read(slow), 5);
    sim_calls();
    assert_int_equal(set_read(fast), 6);
    assert_work(0);
    assert_int_equal(sim_calls().total, 0);
}

/* A software event's page has only the count at the last context switch. */
static void a_software_member_is_read_through_the_kernel(void **state)
{
    (void)state;
    counting_begin();
    assert_ok(PAPI_stop(set, NULL));
    assert_ok(PAPI_start(set_add(set, "page-faults")));
    sim_run(MS, SIM_HW(INSTRUCTIONS, 9), SIM_SW(PAGE_FAULTS, 4));
    long long values[5];
    assert_ok(PAPI_read(set, values));
    assert_true(values[0] == 9 && values[4] == 4);
}

static void clock_begin(void)
{
    counting_begin();
    assert_ok(PAPI_stop(set, NULL));
    set = set_of("instructions", "task-clock", "cycles");
}

/* Runs for a microsecond, and returns how many system calls it takes to read the set rightly. */
static long clock_step(long long steps)
{
    sim_run(1000, SIM_HW(INSTRUCTIONS, 3), SIM_HW(CPU_CYCLES, 2));
    sim_calls();
    long long values[3];
    assert_ok(PAPI_read(set, values));
    assert_memory_equal(values, ((long long[]){3 * steps, 1000 * steps, 2 * steps}), sizeof values);
    return sim_calls().total;
}

static void *run_elsewhere(void *unused)
{
    sim_run(5000, SIM_HW(INSTRUCTIONS, 1));
    return unused;
}

static void task_clock_asks_the_kernel_only_after_a_context_switch(void **state)
{
    (void)state;
    clock_begin();
    assert_ok(PAPI_start(set));
    assert_int_equal(clock_step(1), 1);
    assert_int_equal(clock_step(2), 0);
    in_thread(run_elsewhere, NULL);
    assert_int_equal(clock_step(3), 1);
    assert_int_equal(clock_step(4), 0);
    sim_migrate(2);
    assert_int_equal(clock_step(5), 1);
    assert_int_equal(clock_step(6), 0);
}

static void task_clock_does_not_hide_the_loss_of_the_counters(void **state)
{
    (void)state;
    clock_begin();
    assert_ok(PAPI_start(set_add(set, "branches")));
    assert_ok(PAPI_read(set, (long long[4]){0}));
    sim_steal_counters(4);
    assert_code(PAPI_read(set, (long long[4]){0}), PAPI_ECLOST);
}

static void task_clock_is_right_without_locked_memory(void **state)
{
    (void)state;
    clock_begin();
    sim_map_error(EPERM);
    assert_ok(PAPI_start(set));
    assert_int_equal(clock_step(1), 1);
    assert_int_equal(clock_step(2), 1);
}

static void only_a_set_that_can_use_its_pages_locks_them(void **state)
{
    (void)state;
    clock_begin();
    const int before = sim_mappings();
    set_of("task-clock");
    assert_ok(PAPI_start(set_of("task-clock", "alignment-faults")));
    assert_int_equal(sim_mappings(), before);
}

static void child_read(void *unused)
{
    (void)unused;
    assert_code(PAPI_read(set, (long long[4]){0}), PAPI_ENOTRUN);
    assert_ok(PAPI_start(set));
    work_run(3);
    assert_work(3);
    PAPI_shutdown();
}

static void a_child_never_touches_its_parents_pages(void **state)
{
    (void)state;
    counting_begin();
    work_run(10);
    in_child(child_read, NULL);
    assert_work(10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(read_accum_and_reset_make_no_system_call),
        sim_test(counts_stay_right_as_registers_wrap_and_are_reloaded),
        sim_test(a_read_is_repeated_when_the_kernel_changes_the_page),
        sim_test(a_read_may_interrupt_a_read),
        sim_test(another_thread_asks_the_kernel),
        sim_test(the_fast_path_follows_the_set_to_a_new_thread),
        sim_test(counters_lost_during_a_read_are_noticed),
        sim_test(a_failed_mapping_slows_only_its_own_set),
        sim_test(a_software_member_is_read_through_the_kernel),
        sim_test(task_clock_asks_the_kernel_only_after_a_context_switch),
        sim_test(task_clock_does_not_hide_the_loss_of_the_counters),
        sim_test(task_clock_is_right_without_locked_memory),
        sim_test(only_a_set_that_can_use_its_pages_locks_them),
        sim_test(a_child_never_touches_its_parents_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
