/* A forked child cannot disturb its parent's counts, and can take its own. */
#include "support/work.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* After a fork, both processes fault on each page that they had written before. */
enum { MANY = 5000, COPY_FAULTS = 1500 };
#define assert_about(value, pages) assert_between(value, pages, (pages) + COPY_FAULTS)

static int set, code;

static void child_meddle(void *way)
{
    switch ((intptr_t)way) {
    case 0:
        PAPI_stop(set, NULL);
        break;
    case 1:
        PAPI_reset(set);
        PAPI_accum(set, (long long[2]){0});
        break;
    case 2:
        set_free(set);
        break;
    case 3:
        PAPI_shutdown();
        break;
    case 4:
        assert_ok(PAPI_start(set));
        pages_touch(MANY);
        assert_ok(PAPI_stop(set, NULL));
        break;
    default:
        exit(0); /* with every destructor */
    }
}

static void nothing_that_a_child_does_disturbs_its_parent(void **state)
{
    (void)state;
    set = set_of("page-faults", "task-clock");
    for (intptr_t way = 0; way < 6; way++) {
        assert_ok(PAPI_start(set));
        pages_touch(MANY);
        in_child(child_meddle, (void *)way);
        pages_touch(MANY);
        assert_about(set_stop(set), 2 * MANY);
    }
}

static void child_count(void *again)
{
    assert_int_equal(perf_descriptors_open(), 0);
    if (again) /* as TAU's fork handler does */
        assert_code(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
    assert_int_equal(set_state(set), PAPI_STOPPED);
    assert_refused(PAPI_read(set, (long long[1]){0}), PAPI_ENOTRUN, "start");
    const int own = set_new();
    assert_ok(PAPI_add_event(own, code));
    assert_ok(PAPI_start(own));
    assert_ok(PAPI_start(set));
    pages_touch(MANY);
    assert_about(set_stop(set), MANY);
    assert_about(set_stop(own), MANY);
}

static void a_child_counts_itself_with_its_parents_codes_and_sets(void **state)
{
    (void)state;
    code = code_of("perf::MINOR-FAULTS");
    assert_ok(PAPI_start(set = set_of("page-faults")));
    pages_touch(2 * MANY);
    in_child(child_count, NULL);
    in_child(child_count, &code);
}

/* system() spawns without running fork handlers, so only close-on-exec protects it. */
static void no_descriptor_survives_exec(void **state)
{
    (void)state;
    skip_without_perf_event();
    set_of("task-clock");
    assert_ok(PAPI_start(set_of("page-faults", "task-clock")));
    assert_int_equal(perf_descriptors_open(), 3);
    assert_int_equal(system("ls -l /proc/$$/fd >/dev/null && ! ls -l /proc/$$/fd | grep perf_event"), 0);
}

static atomic_bool finished;

static void *churn(void *unused)
{
    while (!finished) {
        const int own = set_of("page-faults", "perf::TASK-CLOCK");
        assert_ok(PAPI_start(own));
        assert_ok(PAPI_stop(own, NULL));
        set_free(own);
    }
    return unused;
}

static void *inquire(void *unused)
{
    while (!finished)
        assert_ok(PAPI_query_named_event("page-faults"));
    return unused;
}

static void child_count_briefly(void *unused)
{
    (void)unused;
    alarm(60);
    const int own = set_of("page-faults");
    assert_ok(PAPI_start(own));
    pages_touch(100);
    assert_about(set_stop(own), 100);
    PAPI_shutdown();
    assert_int_equal(perf_descriptors_open(), 0);
}

static void forks_interrupt(void *(*calls)(void *))
{
    pthread_t thread;
    finished = false;
    pthread_create(&thread, NULL, calls, NULL);
    pid_t children[40];
    for (int i = 0; i < LENGTH(children); i++)
        children[i] = child_start(child_count_briefly, NULL);
    finished = true;
    pthread_join(thread, NULL);
    for (int i = 0; i < LENGTH(children); i++)
        child_join(children[i]);
}

static void a_fork_may_interrupt_another_threads_changes(void **state)
{
    (void)state;
    forks_interrupt(churn);
}

static void a_fork_may_interrupt_another_threads_queries(void **state)
{
    (void)state;
    forks_interrupt(inquire);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        library_test(nothing_that_a_child_does_disturbs_its_parent),
        library_test(a_child_counts_itself_with_its_parents_codes_and_sets),
        library_test(no_descriptor_survives_exec),
        library_test(a_fork_may_interrupt_another_threads_changes),
        library_test(a_fork_may_interrupt_another_threads_queries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
