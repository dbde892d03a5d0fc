/* Sets that compete for real counters, or the emulator's. */
#include "support/work.h"

#include <linux/perf_event.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EVENTS_MAX = 40, MILLION = 1000000 };

static void set_fill(int set)
{
    int status = PAPI_OK;
    for (int count = 0; count < EVENTS_MAX && status == PAPI_OK; count++)
        status = PAPI_add_named_event(set, instructions_spelt(count));
    assert_code(status, PAPI_ECNFLCT);
}

static int set_inheriting(void)
{
    const int set = set_new();
    assert_ok(set_inherit(set));
    return set;
}

static void ask(void *unused)
{
    (void)unused;
    assert_ok(PAPI_query_event(PAPI_TOT_INS));
    assert_true(PAPI_num_hwctrs() > 0);
    assert_refused(PAPI_start(set_of("instructions")), PAPI_ECNFLCT, "beside the others");
}

static void *ask_in_thread(void *unused)
{
    ask(unused);
    return NULL;
}

static void nothing_displaces_an_inheriting_set(void **state)
{
    (void)state;
    if (pmu_hybrid())
        skip_because("a set that fills the smaller type of core leaves counters free on the larger");
    const int set = set_inheriting();
    set_fill(set);
    long long values[EVENTS_MAX];
    assert_ok(PAPI_start(set));
    assert_ok(PAPI_query_event(PAPI_TOT_INS));
    assert_ok(PAPI_read(set, values));
    ask(NULL);
    in_thread(ask_in_thread, NULL);
    in_child(ask, NULL);
    assert_ok(PAPI_stop(set, values));
    assert_ok(PAPI_start(set_of("instructions")));
}

static sem_t go;

static void *worker(void *unused)
{
    while (sem_wait(&go) != 0)
        continue;
    instructions_run(MILLION / 10);
    return unused;
}

static void a_restart_after_a_loss_still_counts_the_threads(void **state)
{
    (void)state;
    skip_on(pmu_counting_flaw(pmu_counters()));
    const int set = set_inheriting();
    set_fill(set);
    pthread_t thread;
    sem_init(&go, 0, 0);
    assert_int_equal(pthread_create(&thread, NULL, worker, NULL), 0);

    /* Multiplexed events take turns with it. */
    const int rival = set_add(set_multiplexed(), "instructions");
    long long values[EVENTS_MAX];
    assert_ok(PAPI_start(set));
    assert_ok(PAPI_start(rival));
    cpu_spin(30LL * MS);
    PAPI_stop(rival, NULL); /* which has never run if it had no turn */
    /* On a hybrid CPU the set is pinned, and keeps its counters. */
    assert_code(PAPI_stop(set, values), pmu_hybrid() ? PAPI_OK : PAPI_ECLOST);

    assert_ok(PAPI_start(set));
    sem_post(&go);
    pthread_join(thread, NULL);
    assert_ok(PAPI_stop(set, values));
    /* The end of the thread is counted too, and a sanitizer has much to do there. */
    assert_between(values[0], 10 * MILLION, sanitized() ? 15 * MILLION : 10.1 * MILLION);
}

/* Counts every CPU on all the counters but one, unpinned, until this process ends. */
static void monitor_start(int counters)
{
    struct perf_event_attr attr = {
        .size = sizeof attr, .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_INSTRUCTIONS};
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
        for (int i = 0; i < counters - 1; i++)
            assert_true(syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0) >= 0);
}

static void count_beside_a_monitor(void *unused)
{
    (void)unused;
    const int counters = pmu_counters();
    const int early = set_add(set_inheriting(), instructions_spelt(0));
    assert_ok(PAPI_start(set_add(early, instructions_spelt(1))));
    instructions_run(MILLION / 10);
    monitor_start(counters);
    instructions_run(MILLION / 10);
    double shares[2];
    assert_ok(tally_read(early, NULL, NULL, shares));
    assert_between(shares[0], 0.001, 0.999);
    assert_code(PAPI_stop(early, (long long[2]){0}), PAPI_ECLOST);

    const int late = set_add(set_inheriting(), instructions_spelt(0));
    assert_refused(PAPI_add_named_event(late, instructions_spelt(1)), PAPI_ECNFLCT, "PAPI_set_multiplex");
}

static void a_node_monitor_leaves_an_inheriting_set_a_share(void **state)
{
    (void)state;
    if (!pmu_emulated())
        skip_because("it would take the counters of every CPU from the machine's other users");
    in_child(count_beside_a_monitor, NULL);
}

int main(void)
{
    require_pmu();
    const struct CMUnitTest tests[] = {
        library_test(nothing_displaces_an_inheriting_set),
        library_test(a_restart_after_a_loss_still_counts_the_threads),
        library_test(a_node_monitor_leaves_an_inheriting_set_a_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
