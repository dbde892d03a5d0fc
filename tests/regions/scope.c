/* A region around work that other threads do. */
#include "scene.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FAULTS  "perf::PAGE-FAULTS"
#define PROCESS "TALLY_REGION_SCOPE=process PAPI_EVENTS=perf::TASK-CLOCK," FAULTS

enum { WORKERS = 3, TOUCHED = 1000, SLACK = 200 };

static pthread_barrier_t barrier;

static void team_start(pthread_t *threads, void *(*function)(void *))
{
    for (int i = 0; i < WORKERS; i++)
        expect(pthread_create(&threads[i], NULL, function, NULL) == 0);
}

static void team_join(const pthread_t *threads)
{
    for (int i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
}

static void *touches(void *unused)
{
    pages_touch(TOUCHED);
    return unused;
}

static void *pooled(void *unused)
{
    for (int round = 0; round < 2; round++) {
        pthread_barrier_wait(&barrier);
        pages_touch(TOUCHED);
        pthread_barrier_wait(&barrier);
    }
    return unused;
}

static void pool_run(const char *name)
{
    begin(name);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    end(name);
}

static void teams(void)
{
    pthread_t old[WORKERS], fresh[WORKERS];
    pthread_barrier_init(&barrier, NULL, WORKERS + 1);
    team_start(old, pooled);
    pool_run("older threads");
    begin("newer threads");
    team_start(fresh, touches);
    team_join(fresh);
    end("newer threads");
    PAPI_shutdown();
    pool_run("after a shutdown");
    team_join(old);
    begin("after they exit");
    pages_touch(TOUCHED);
    end("after they exit");
}

static void test_the_process_scope_counts_every_thread(void **state)
{
    (void)state;
    skip_if_sanitized();
    for (int multiplex = 0; multiplex < 2; multiplex++) {
        play(multiplex ? PROCESS ",io:::wchar PAPI_MULTIPLEX=1" : PROCESS ",io:::wchar", "teams");
        assert_string_equal(outcome.err, "");
        json_t *const root = report();
        assert_string_equal(json_string_value(at(root, "event_definitions/" FAULTS "/scope")), "process");
        assert_between(count(root, "older threads", FAULTS), WORKERS * TOUCHED, WORKERS * TOUCHED + SLACK);
        assert_between(count(root, "newer threads", FAULTS), WORKERS * TOUCHED, WORKERS * TOUCHED + SLACK);
        assert_between(count(root, "after a shutdown", FAULTS), WORKERS * TOUCHED, WORKERS * TOUCHED + SLACK);
        assert_between(count(root, "after they exit", FAULTS), TOUCHED, TOUCHED + SLACK);
        assert_int_equal(json_array_size(at(root, "notes")), 0);
    }
    play("PAPI_EVENTS=" FAULTS, "teams");
    assert_between(count(report(), "older threads", FAULTS), 0, SLACK);
}

static void *marks_its_share(void *unused)
{
    begin("share");
    pthread_barrier_wait(&barrier);
    pages_touch(TOUCHED);
    pthread_barrier_wait(&barrier);
    end("share");
    return unused;
}

static void all_mark(void)
{
    pthread_t threads[WORKERS];
    pthread_barrier_init(&barrier, NULL, WORKERS);
    team_start(threads, marks_its_share);
    team_join(threads);
}

static void test_threads_that_see_the_same_counts_do_not_add_them_up(void **state)
{
    (void)state;
    skip_if_sanitized();
    play(PROCESS, "all_mark");
    assert_between(number(at(context(merged(TALLY, ".", 0), "share"), "events/" FAULTS "/value")),
                   WORKERS * TOUCHED, WORKERS * TOUCHED + 2 * SLACK);
}

static void forks(void)
{
    begin("parent");
    const pid_t child = fork();
    if (child == 0) {
        begin("child");
        pages_touch(TOUCHED);
        end("child");
        exit(0);
    }
    waitpid(child, NULL, 0);
    end("parent");
}

static void test_a_child_process_is_no_thread(void **state)
{
    (void)state;
    skip_if_sanitized();
    play(PROCESS, "forks");
    json_t *const root = merged(TALLY, ".", 0);
    assert_between(number(at(context(root, "child"), "events/" FAULTS "/value")), TOUCHED, TOUCHED + SLACK);
    struct utsname system;
    uname(&system);
    const int inherited = strverscmp(system.release, "5.13") < 0 ? TOUCHED + 2 * SLACK : 0;
    assert_between(number(at(context(root, "parent"), "events/" FAULTS "/value")), 0, SLACK + inherited);
}

static void spin(long milliseconds)
{
    struct timespec now;
    do
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while (now.tv_sec * 1000 + now.tv_nsec / 1000000 < milliseconds);
}

static void *spins(void *unused)
{
    spin(30);
    return unused;
}

static void *spins_in_a_region(void *unused)
{
    begin("share");
    pthread_barrier_wait(&barrier);
    spin(30);
    pthread_barrier_wait(&barrier);
    end("share");
    return unused;
}

static void delegates(void)
{
    pthread_t threads[WORKERS];
    begin("loop");
    team_start(threads, spins);
    team_join(threads);
    end("loop");
    begin("serial");
    spin(60);
    end("serial");
    pthread_barrier_init(&barrier, NULL, WORKERS);
    team_start(threads, spins_in_a_region);
    team_join(threads);
}

static void test_the_report_says_when_other_threads_did_the_work(void **state)
{
    (void)state;
    play("PAPI_EVENTS=" FAULTS, "delegates");
    json_t *const notes = at(merged(TALLY, ".", 0), "notes");
    assert_int_equal(json_array_size(notes), 1);
    assert_contains(json_string_value(at(notes, "0")), "'loop'");
    assert_contains(json_string_value(at(notes, "0")), "TALLY_REGION_SCOPE=process");

    play("TALLY_REGION_SCOPE=team", "all_mark");
    assert_contains(outcome.err, "neither 'thread' nor 'process'");
}

int main(int argc, char **argv)
{
    scenes_dispatch((struct scene[]){SCENE(teams), SCENE(all_mark), SCENE(forks), SCENE(delegates), {0}},
                    argc, argv);
    const struct CMUnitTest tests[] = {
        stage_test(test_the_process_scope_counts_every_thread),
        stage_test(test_threads_that_see_the_same_counts_do_not_add_them_up),
        stage_test(test_a_child_process_is_no_thread),
        stage_test(test_the_report_says_when_other_threads_did_the_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
