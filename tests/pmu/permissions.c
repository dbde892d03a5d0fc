/* For whoever runs this, at whatever paranoid level: what the kernel allows is offered and
 * counts, and what it refuses comes with the right fix. tests/pmu/everyone runs it for all. */
#include "core/offered.h"
#include "support/work.h"

#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool kernel_allows(bool kernel_mode, pid_t pid, int cpu)
{
    return !kernel_refusal(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, kernel_mode, pid, cpu);
}

static void counts_something(int set)
{
    assert_ok(PAPI_start(set));
    pages_touch(10);
    usleep(100);
    assert_true(set_stop(set) > 0);
}

/* `level` is the highest that lets an ordinary user do it. */
static void fix_check(int result, int level)
{
    char fix[64];
    snprintf(fix, sizeof fix, "perf_event_paranoid=%d", level);
    assert_refused(result, PAPI_EPERM, fix);
}

static void event_check(const char *name, bool kernel_mode)
{
    const int set = set_new(), offer = PAPI_query_named_event(name);
    if (!kernel_allows(kernel_mode, 0, -1)) {
        fix_check(offer, kernel_mode ? 1 : 2);
        fix_check(PAPI_add_named_event(set, name), kernel_mode ? 1 : 2);
        return;
    }
    assert_ok(offer);
    counts_something(set_add(set, name));
}

static void software_events(void **state)
{
    (void)state;
    /* getrusage stands in for these, whatever the level. */
    counts_something(set_of("page-faults"));
    counts_something(set_of("context-switches"));
    if (kernel_allows(true, 0, -1))
        assert_ok(PAPI_query_named_event("cpu-migrations"));
    else
        fix_check(PAPI_query_named_event("cpu-migrations"), 1);
}

static void hardware_events(void **state)
{
    (void)state;
    if (!pmu_emulated() && !pmu_present())
        skip_because("this machine has no PMU");
    skip_on(pmu_counting_flaw(2));
    event_check("PAPI_TOT_INS", false);
    event_check("cycles:u", false);
    event_check("instructions:k", true);
}

static void every_domain_that_is_allowed(void **state)
{
    (void)state;
    assert_ok(PAPI_set_domain(PAPI_DOM_ALL));
    counts_something(set_of("page-faults")); /* from getrusage, if the kernel allows no mode */
}

static void a_whole_cpu(void **state)
{
    (void)state;
    cpu_set_t all, one;
    const int set = set_new(), cpu = sched_getcpu();
    int result = PAPI_set_opt(PAPI_CPU_ATTACH, &(PAPI_option_t){.cpu = {set, cpu}});
    if (result == PAPI_OK)
        result = PAPI_add_named_event(set, pmu_emulated() ? "PAPI_TOT_INS" : "page-faults");
    if (!kernel_allows(false, -1, cpu)) {
        fix_check(result, 0);
        return;
    }
    assert_ok(result);
    sched_getaffinity(0, sizeof all, &all);
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
    counts_something(set);
    sched_setaffinity(0, sizeof all, &all);
}

/* No paranoid level opens another user's process. */
static void another_users_process(void **state)
{
    (void)state;
    if (!pmu_emulated())
        skip_because("only the emulated machine's first process is ours to attach to");
    const int set = set_new();
    int result = PAPI_attach(set, 1);
    if (result == PAPI_OK)
        result = PAPI_add_named_event(set, "alignment-faults"); /* which /proc cannot stand in for */
    if (kernel_allows(false, 1, -1)) {
        assert_ok(result);
        assert_ok(PAPI_start(set));
    } else if (kernel_allows(false, 0, -1)) {
        assert_refused(result, PAPI_EPERM, "user");
        assert_null(strstr(tally_last_error(), "perf_event_paranoid="));
    } else {
        assert_code(result, PAPI_EPERM);
    }
}

static void tracepoints(void **state)
{
    (void)state;
    if (!pmu_emulated())
        skip_because("tracefs is known to be mounted only in the emulated machine");
    if (access("/sys/kernel/tracing/events/sched/sched_switch/id", R_OK) == 0)
        event_check("sched:sched_switch", true);
    else
        assert_refused(PAPI_query_named_event("sched:sched_switch"), PAPI_EPERM, "/sys/kernel/tracing");
}

static void whatever_is_offered_counts(void **state)
{
    (void)state;
    assert_int_equal(offers_check() > 0, pmu_present());
}

int main(void)
{
    if (!pmu_emulated())
        require_counting();
    const struct CMUnitTest tests[] = {
        library_test(software_events),
        library_test(hardware_events),
        library_test(every_domain_that_is_allowed),
        library_test(a_whole_cpu),
        library_test(another_users_process),
        library_test(tracepoints),
        library_test(whatever_is_offered_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
