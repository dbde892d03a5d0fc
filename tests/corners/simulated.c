/* On simulated machines: options, and what the kernel is asked for. */
#include "sim/fixture.h"

static int cpu_attach(int set, unsigned cpu)
{
    return PAPI_set_opt(PAPI_CPU_ATTACH, &(PAPI_option_t){.cpu = {set, cpu}});
}

static void a_cpu_is_refused_only_once_perf_event_is_meant(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    const int unbound = set_new(), bound = set_new();
    assert_ok(cpu_attach(unbound, 1));
    assert_refused(PAPI_add_named_event(unbound, "cycles"), PAPI_EPERM, "perf_event_paranoid=0");
    assert_ok(PAPI_assign_eventset_component(bound, 0));
    assert_refused(cpu_attach(bound, 1), PAPI_EPERM, "perf_event_paranoid=0");
}

static void the_component_record_shows_an_earlier_default(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    sim_paranoid(1);
    assert_ok(PAPI_set_domain(PAPI_DOM_KERNEL));
    assert_int_equal(PAPI_get_component_info(0)->default_domain, PAPI_DOM_KERNEL);
}

static void ignore(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
}

static void precise_overflows_are_not_saved_up(void **state)
{
    (void)state;
    boot(SIM_INTEL);
    assert_ok(PAPI_overflow(set_of("cycles:pp"), code_of("cycles:pp"), 100000, 0, ignore));
    const struct perf_event_attr *const twin = &sim_opened(0)->attr;
    assert_true(twin->precise_ip == 2 && twin->wakeup_events == 1 && !twin->watermark);
}

/* Intel's driver would turn to its branch trace store, which raises no overflow for a branch. */
static void only_intel_refuses_an_overflow_at_every_branch(void **state)
{
    static const char *const names[] = {"PAPI_BR_INS", "branches", "r00c4"};
    boot(SIM_INTEL);
    for (int i = 0; i < LENGTH(names); i++) {
        const int set = set_of(names[i]);
        assert_refused(PAPI_overflow(set, code_of(names[i]), 1, 0, ignore), PAPI_ENOSUPP, "2 or more");
        assert_ok(PAPI_overflow(set, code_of(names[i]), 2, 0, ignore));
    }
    halt(state);
    boot(SIM_AMD);
    assert_ok(PAPI_overflow(set_of("branches"), code_of("branches"), 1, 0, ignore));
}

static void an_inheriting_set_keeps_its_counters_after_a_loss(void **state)
{
    (void)state;
    boot(SIM_AMD);
    const int set = set_new();
    assert_ok(set_inherit(set));
    set_add(set, "r1", "r2", "r3", "r4", "r5", "r6");
    long long values[6];
    for (int round = 0; round < 2; round++) {
        assert_ok(PAPI_start(set));
        sim_run(MS, SIM_RAW(1, 10));
        sim_steal_counters(1);
        sim_run(MS, SIM_RAW(1, 10));
        sim_steal_counters(0);
        assert_code(PAPI_stop(set, values), PAPI_ECLOST);

        sim_calls();
        assert_ok(PAPI_start(set));
        sim_run(MS, SIM_RAW(1, 7));
        assert_ok(PAPI_stop(set, values));
        assert_int_equal(values[0], 7);
        assert_int_equal(sim_calls().close, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(a_cpu_is_refused_only_once_perf_event_is_meant),
        sim_test(the_component_record_shows_an_earlier_default),
        sim_test(an_inheriting_set_keeps_its_counters_after_a_loss),
        sim_test(only_intel_refuses_an_overflow_at_every_branch),
        sim_test(precise_overflows_are_not_saved_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
