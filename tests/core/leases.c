/* A set that is restarted quickly leaves its counters enabled, and nobody can tell from any count. */
#include "components/perf_event/fault_watch.h"
#include "components/perf_event/lease.h"
#include "os/kernel.h"
#include "sim/fixture.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RESTARTS = 200, US = 1000 };

/* With these, a set takes all four general counters. */
#define ALL_COUNTERS "branches", "branch-misses", "cache-misses", "cache-references"

static int set;

static void branches_run(uint64_t ns, uint64_t branches)
{
    sim_run(ns, SIM_HW(BRANCH_INSTRUCTIONS, branches));
}

/* The work before the start must not be counted. Returns the system calls made. */
static struct sim_calls bracket(int handle)
{
    branches_run(US, 1000);
    sim_calls();
    assert_ok(PAPI_start(handle));
    branches_run(US, 7);
    assert_int_equal(set_stop(handle), 7);
    return sim_calls();
}

static void restart_often(int handle)
{
    for (int i = 0; i < RESTARTS; i++)
        bracket(handle);
}

static void linger(void)
{
    restart_often(set);
    assert_int_equal(bracket(set).ioctl, 0);
}

static void lingering_begin(void)
{
    boot(SIM_INTEL);
    set = set_of(ALL_COUNTERS);
    linger();
}

/* Whether the kernel has the oldest group enabled. It takes a nanosecond. */
static bool set_is_enabled(void)
{
    uint64_t before[16], after[16];
    assert_true(kernel_perf_read(sim_opened(0)->fd, before, sizeof before) > 0);
    branches_run(1, 0);
    assert_true(kernel_perf_read(sim_opened(0)->fd, after, sizeof after) > 0);
    return after[1] > before[1];
}

static void a_quick_restart_costs_two_reads(void **state)
{
    (void)state;
    lingering_begin();
    const struct sim_calls calls = bracket(set);
    assert_int_equal(calls.read, 2);
    assert_int_equal(calls.total, 2);
}

static void with_user_space_reads_it_costs_no_system_call(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    if (!sim_user_reads(false))
        skip_because("rdpmc cannot be simulated on this machine");
    restart_often(set = set_of("branches", "cycles"));
    assert_int_equal(bracket(set).total, 0);
    restart_often(set = set_of("branches", "task-clock"));
    assert_int_equal(bracket(set).total, 0);
}

static void derived_events_and_hybrid_cpus_gain_too(void **state)
{
    (void)state;
    boot(SIM_HYBRID);
    set = set_of("branches", "PAPI_BR_PRC", "page-faults");
    linger();
    sim_migrate(2);
    assert_int_equal(bracket(set).ioctl, 0);
    branches_run(20 * MS, 0);
    assert_false(set_is_enabled());
}

/* Returns the records that a fault adds to the ring of the event that watches for faults. */
static long long fault_records(void)
{
    uint64_t before, after;
    const int watch = sim_opened(1)->fd;
    assert_int_equal(kernel_perf_read(watch, &before, sizeof before), sizeof before);
    sim_run(US, SIM_SW(PAGE_FAULTS, 5));
    assert_int_equal(kernel_perf_read(watch, &after, sizeof after), sizeof after);
    return (long long)(after - before);
}

static void restart_until_no_call_is_made(void)
{
    for (int i = 0; i < 2 * RESTARTS; i++) {
        sim_calls();
        assert_ok(PAPI_start(set));
        assert_int_equal(set_stop(set), 0);
    }
    assert_int_equal(sim_calls().total, 0);
}

static void the_watch_for_page_faults_takes_one_and_stops_with_its_set(void **state)
{
    (void)state;
    boot(SIM_NO_PMU);
    set = set_of("page-faults");
    restart_until_no_call_is_made();
    assert_int_equal(fault_records(), 1);

    restart_until_no_call_is_made();
    branches_run(20 * MS, 0);
    assert_int_equal(fault_records(), 0);

    restart_until_no_call_is_made();
    assert_ok(PAPI_start(set));
    branches_run(20 * MS, 0);
    assert_int_equal(set_stop(set), 0);
    assert_int_equal(fault_records(), 0);

    restart_until_no_call_is_made();
    assert_ok(PAPI_start(set));
    assert_int_equal(fault_records(), 1);
    assert_int_equal(set_stop(set), 5);
}

static void lease_end_and_run_on(void)
{
    leases_end_everywhere();
    branches_run(100 * US, 0);
}

/* Time past the lease's end would put the clock ahead of the kernel's, and be missing from the next run. */
static void a_lease_may_end_while_a_stop_reads_the_clock(void **state)
{
    (void)state;
    boot(SIM_NO_PMU);
    set = set_of("task-clock");
    restart_until_no_call_is_made();
    assert_ok(PAPI_start(set));
    branches_run(US, 0);
    sim_during_clock_read(lease_end_and_run_on);
    assert_int_equal(set_stop(set), US);
    assert_ok(PAPI_start(set));
    branches_run(US, 0);
    assert_int_equal(set_stop(set), US);
}

static struct fault_watch interrupted_watch;

static void watch_restart_in_handler(int signal)
{
    (void)signal;
    fault_watch_restart(&interrupted_watch);
    mprotect(interrupted_watch.page, sizeof *interrupted_watch.page, PROT_READ);
}

/* The restart disables the watch, whose ring then stands still whatever faults come. An unreadable ring
 * brings the handler at the worst moment. */
static void a_handler_may_restart_a_set_while_its_watch_is_checked(void **state)
{
    (void)state;
    struct fault_watch *const watch = &interrupted_watch;
    *watch = (struct fault_watch){.channels = 1, .armed = true};
    watch->page = mmap(NULL, sizeof *watch->page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction before;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = watch_restart_in_handler}, &before);
    uint64_t total = 5;
    fault_watch_update(watch, &total);
    sigaction(SIGSEGV, &before, NULL);
    assert_false(fault_watch_read(watch, &total));
    munmap(watch->page, sizeof *watch->page);
}

static void a_stopped_set_reads_the_same_for_ever(void **state)
{
    (void)state;
    lingering_begin();
    for (int i = 0; i < 30; i++) {
        branches_run(MS, 1000);
        assert_int_equal(set_read(set), 7);
    }
    long long sums[4] = {1};
    assert_ok(PAPI_accum(set, sums));
    assert_int_equal(sums[0], 8);
    assert_int_equal(set_read(set), 0);
    assert_int_equal(set_state(set), PAPI_STOPPED);
}

static void a_set_that_is_restarted_slowly_is_disabled_by_each_stop(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    set = set_of("branches");
    for (int i = 0; i < RESTARTS; i++) {
        bracket(set);
        assert_false(set_is_enabled());
        branches_run(MS, 0);
    }
}

static void a_set_that_is_left_stopped_is_disabled_within_20_ms(void **state)
{
    (void)state;
    lingering_begin();
    for (int phase = 0; phase < 10; phase++) {
        branches_run(phase * MS + 1, 0);
        linger();
        assert_true(set_is_enabled());
        branches_run(20 * MS, 0);
        assert_false(set_is_enabled());
    }
}

static void a_long_run_after_quick_ones_loses_nothing(void **state)
{
    (void)state;
    lingering_begin();
    assert_ok(PAPI_start(set));
    for (int i = 0; i < 100; i++)
        branches_run(MS, 5);
    assert_int_equal(set_stop(set), 500);
    assert_false(set_is_enabled());
}

static void another_set_gets_the_counters_at_once(void **state)
{
    (void)state;
    lingering_begin();
    const int other = set_of(ALL_COUNTERS);
    linger();
    bracket(other);
    linger();
    assert_ok(PAPI_start(other));
    assert_code(PAPI_start(set), PAPI_ECNFLCT);
    branches_run(US, 3);
    assert_int_equal(set_stop(other), 3);

    for (int i = 0; i < RESTARTS; i++) {
        bracket(other);
        bracket(set);
        assert_false(set_is_enabled());
    }
}

static void probes_get_the_counters_at_once(void **state)
{
    (void)state;
    lingering_begin();
    assert_ok(PAPI_query_event(PAPI_BR_MSP));
    linger();
    assert_ok(PAPI_query_named_event("r01c7"));
    linger();
    assert_int_equal(PAPI_num_cmp_hwctrs(0), 5);
}

static void a_multiplexed_set_has_the_counters_whenever_the_set_is_stopped(void **state)
{
    (void)state;
    lingering_begin();
    const int multiplexed = set_add(set_multiplexed(), "branches");
    linger();
    assert_ok(PAPI_start(multiplexed));
    assert_false(set_is_enabled());
    restart_often(set);
    assert_false(set_is_enabled());
    assert_ok(PAPI_stop(multiplexed, NULL));
    linger();
}

static void an_inheriting_set_gets_the_counters_at_once(void **state)
{
    (void)state;
    lingering_begin();
    const int inheriting = set_new();
    assert_ok(set_inherit(inheriting));
    set_add(inheriting, ALL_COUNTERS);
    linger();
    restart_often(inheriting);
    assert_int_equal(bracket(inheriting).ioctl, 2);
}

static void *count_main_thread(void *unused)
{
    const int attached = set_new();
    assert_ok(PAPI_assign_eventset_component(attached, 0));
    assert_ok(PAPI_attach(attached, getpid()));
    assert_ok(PAPI_start(set_add(attached, ALL_COUNTERS)));
    sim_run_counts(getpid(), US, (struct sim_count[]){SIM_HW(BRANCH_INSTRUCTIONS, 9)}, 1);
    assert_int_equal(set_stop(attached), 9);
    return unused;
}

static void a_set_that_another_thread_attaches_gets_the_counters_at_once(void **state)
{
    (void)state;
    lingering_begin();
    in_thread(count_main_thread, NULL);
    bracket(set);
}

static void *bracket_here(void *unused)
{
    linger();
    return unused;
}

static void *stop_from_afar(void *unused)
{
    assert_int_equal(set_stop(set), 4);
    return unused;
}

static void the_set_may_move_between_threads(void **state)
{
    (void)state;
    lingering_begin();
    assert_ok(PAPI_start(set));
    branches_run(US, 4);
    in_thread(stop_from_afar, NULL);
    bracket(set);
    in_thread(bracket_here, NULL);
    assert_int_equal(sim_descriptors(), 0);
    branches_run(30 * MS, 0);
    linger();
}

static void counters_lost_while_it_was_stopped_are_no_error(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int sets[] = {set_of("branches"), set_of("branches", "PAPI_BR_PRC")};
    for (int i = 0; i < LENGTH(sets); i++) {
        set = sets[i];
        linger();
        sim_steal_counters(4);
        sim_steal_counters(0);
        bracket(set);
    }
}

static void an_event_is_added_to_a_disabled_group(void **state)
{
    (void)state;
    lingering_begin();
    assert_code(PAPI_add_named_event(set, "r01c7"), PAPI_ECNFLCT);
    linger();
    set_add(set, "page-faults");
    assert_false(set_is_enabled());
    bracket(set);
}

static int overflows;

static void overflow_count(int handle, void *address, long long vector, void *context)
{
    (void)handle, (void)address, (void)vector, (void)context;
    overflows++;
}

static void a_stopped_set_raises_no_overflow(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    set = set_of("branches");
    linger();
    assert_ok(PAPI_overflow(set, code_of("branches"), 100, 0, overflow_count));
    restart_often(set);
    assert_false(set_is_enabled());
    /* Only the branches between the starts and the stops could have raised one. */
    assert_between(overflows, 0, RESTARTS * 7 / 100.0);
    const int before = overflows;
    assert_ok(PAPI_start(set));
    branches_run(MS, 100);
    assert_int_equal(set_stop(set), 100);
    branches_run(MS, 1000);
    assert_int_equal(overflows, before + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_quick_restart_costs_two_reads),
        sim_test(with_user_space_reads_it_costs_no_system_call),
        sim_test(derived_events_and_hybrid_cpus_gain_too),
        sim_test(the_watch_for_page_faults_takes_one_and_stops_with_its_set),
        sim_test(a_lease_may_end_while_a_stop_reads_the_clock),
        sim_test(a_handler_may_restart_a_set_while_its_watch_is_checked),
        sim_test(a_stopped_set_reads_the_same_for_ever),
        sim_test(a_set_that_is_restarted_slowly_is_disabled_by_each_stop),
        sim_test(a_set_that_is_left_stopped_is_disabled_within_20_ms),
        sim_test(a_long_run_after_quick_ones_loses_nothing),
        sim_test(another_set_gets_the_counters_at_once),
        sim_test(probes_get_the_counters_at_once),
        sim_test(a_multiplexed_set_has_the_counters_whenever_the_set_is_stopped),
        sim_test(an_inheriting_set_gets_the_counters_at_once),
        sim_test(a_set_that_another_thread_attaches_gets_the_counters_at_once),
        sim_test(the_set_may_move_between_threads),
        sim_test(counters_lost_while_it_was_stopped_are_no_error),
        sim_test(an_event_is_added_to_a_disabled_group),
        sim_test(a_stopped_set_raises_no_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
