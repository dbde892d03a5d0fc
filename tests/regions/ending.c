/* The report survives however the process ends, and a failure to write it is told. */
#include "scene.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define FAULTS   "perf::PAGE-FAULTS"
#define COUNTING "PAPI_EVENTS=" FAULTS

static void late_region(void)
{
    repeat("at exit", 1);
}

static void exit_inside(void)
{
    atexit(late_region);
    repeat("before", 1);
    begin("main");
    repeat("done", 2);
    begin("unfinished");
    expect(mkdir("elsewhere", 0777) == 0 && chdir("elsewhere") == 0);
    exit(0);
}

static void test_finished_regions_survive_an_exit_inside_another(void **state)
{
    (void)state;
    play(COUNTING, "exit_inside");
    assert_contains(outcome.err, "2 regions had not ended");
    json_t *const root = report();
    assert_int_equal(json_object_size(at(root, "threads/0/regions")), 4);
    assert_int_equal(regions_named(root, "done"), 2);
    assert_non_null(region(root, "at exit"));
    assert_is(count(root, "done", "parent_region_id"), -1);
    assert_string_equal(json_string_value(at(root, "threads/0/open_regions/4/name")), "unfinished");
    assert_is(number(at(root, "threads/0/open_regions/4/parent_region_id")), 1);
}

static atomic_long calls_made;

static void *spinner(void *unused)
{
    for (;; calls_made++) {
        begin("outer");
        repeat("inner", 2);
        end("outer");
    }
    return unused;
}

static void spinners_start(void)
{
    pthread_t thread;
    for (int i = 0; i < 2; i++)
        expect(pthread_create(&thread, NULL, spinner, NULL) == 0);
    while (calls_made < 100)
        usleep(100);
}

static volatile sig_atomic_t exiting_in_handler;

/* The leak check at exit would wait for ever for the allocator, if the signal found the thread in it. */
int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
    return exiting_in_handler;
}

static void exit_now(int number)
{
    (void)number;
    exiting_in_handler = 1;
    exit(0); // NOLINT(bugprone-signal-handler): programs do
}

static void terminate_now(int number)
{
    (void)number;
    raise(SIGKILL);
}

/* The signal most likely lands inside a region call, since the thread does nothing else. */
static void interrupted_by(void (*handler)(int))
{
    repeat("first", 1);
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 500 + getpid() % 3000}, NULL);
    spinner(NULL);
}

static void exit_in_handler(void)
{
    interrupted_by(exit_now);
}

static void killed_in_call(void)
{
    interrupted_by(terminate_now);
}

static void sigterm_among_threads(void)
{
    repeat("first", 1);
    spinners_start();
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, NULL);
    kill(getpid(), SIGTERM);
    pause();
}

static void exit_among_threads(void)
{
    repeat("first", 1);
    spinners_start();
}

static double calls_named(json_t *regions, const char *name)
{
    double calls = 0;
    const char *key;
    json_t *each;
    json_object_foreach(regions, key, each)
    {
        if (strcmp(json_string_value(at(each, "name")), name) != 0)
            continue;
        json_t *const time = at(each, "real_time_nsec");
        const double count = at(each, "region_count") ? number(at(each, "region_count")) : 1;
        if (json_is_object(time))
            assert_between(number(at(time, "region_value")), count * number(at(time, "min")),
                           count * number(at(time, "max")));
        else
            assert_between(number(time), 0, 1e11);
        calls += count;
    }
    return calls;
}

static void assert_whole(json_t *root)
{
    assert_non_null(region(root, "first"));
    const char *key;
    json_t *thread;
    json_object_foreach(at(root, "threads"), key, thread)
    {
        const double outer = calls_named(at(thread, "regions"), "outer");
        assert_between(calls_named(at(thread, "regions"), "inner"), 2 * outer, 2 * outer + 2);
    }
}

static void test_the_report_is_whole_wherever_the_end_comes(void **state)
{
    (void)state;
    static const struct {
        const char *scene;
        int status;
    } endings[] = {{"killed_in_call", 128 + SIGKILL},
                   {"sigterm_among_threads", 128 + SIGTERM},
                   {"exit_in_handler", 0},
                   {"exit_among_threads", 0}};
    for (int round = 0; round < 24; round++) {
        const int status = shell("%s TALLY_REGIONS=%s exec \"$SELF\" %s", COUNTING,
                                 round & 4 ? "totals" : "instances", endings[round % 4].scene);
        if (status != endings[round % 4].status || (status && !WIFSIGNALED(outcome.status)))
            fail_msg("%s ended with %d: %s", endings[round % 4].scene, status, outcome.err);
        assert_int_equal(shell(TALLY " report --papi-json papi_hl_output"), 0);
        assert_whole(report());
    }
}

static void child_await(pid_t child)
{
    int status;
    expect(waitpid(child, &status, 0) == child && status == 0);
}

static void forking(void)
{
    repeat("parent", 5000);
    begin("around");
    for (int i = 0; i < 3; i++) {
        const pid_t child = fork();
        if (child == 0 && i > 0) {
            repeat("child", 5000);
            begin("pages");
            pages_touch(400);
            end("pages");
            end("around");
        }
        if (child == 0)
            exit(0);
        child_await(child);
    }
    end("around");
    repeat("parent", 5000);
}

static void test_a_forked_child_reports_only_its_own(void **state)
{
    (void)state;
    play(COUNTING " PMI_RANK=7", "forking");
    assert_int_equal(paths_count("papi_hl_output/*"), 3);
    json_t *const parent = json_in("papi_hl_output/rank_000007.json", 0);
    assert_int_equal(regions_named(parent, "parent"), 10000);
    assert_int_equal(json_object_size(at(parent, "threads/0/regions")), 10001);
    for (size_t i = 0; i < 2; i++) {
        json_t *const child = json_in("papi_hl_output/rank_000007_*", i);
        assert_int_equal(json_object_size(at(child, "threads/0/regions")), 5001);
        assert_is(count(child, "child", "parent_region_id"), -1);
        assert_between(count(child, "pages", FAULTS), 400, 500);
    }
}

/* Leaves this thread in the middle of a region call, once a signal has found it there. */
static atomic_bool parked;

static void park_if_in_call(int number)
{
    (void)number;
    // NOLINTNEXTLINE(bugprone-signal-handler): it only tells whether a call was interrupted
    for (parked = PAPI_hl_region_end("no such region") == PAPI_EISRUN; parked;)
        pause();
}

static void forking_beside_a_call(void)
{
    repeat("first", 1);
    signal(SIGUSR1, park_if_in_call);
    pthread_t thread;
    expect(pthread_create(&thread, NULL, spinner, NULL) == 0);
    for (; !parked; usleep(1000))
        if (calls_made > 10)
            pthread_kill(thread, SIGUSR1);
    const pid_t child = fork();
    if (child == 0) {
        /* A wait for that thread would sleep thousands of times. */
        PAPI_shutdown();
        struct rusage usage;
        _exit(getrusage(RUSAGE_SELF, &usage) != 0 || usage.ru_nvcsw > 100);
    }
    child_await(child);
    _exit(0);
}

static void test_a_forked_child_does_not_wait_for_its_parents_threads(void **state)
{
    (void)state;
    play(COUNTING " TALLY_REGIONS=totals", "forking_beside_a_call");
}

static void size_limit(rlim_t bytes)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = bytes ? bytes : limit.rlim_max;
    expect(setrlimit(RLIMIT_FSIZE, &limit) == 0);
}

static void full_at_exit(void)
{
    begin("outer");
    repeat("a", 100);
    end("outer");
    size_limit(4096);
}

static void no_room_at_first(void)
{
    size_limit(200);
    begin("a");
    expect(PAPI_hl_region_end("a") == PAPI_ESYS);
    size_limit(0);
    repeat("b", 1);
}

static int calls_lost(const char *name, int count)
{
    int lost = 0;
    for (int i = 0; i < count; i++) {
        begin(name);
        lost += PAPI_hl_region_end(name) == PAPI_ESYS;
    }
    return lost;
}

static void full_for_a_while(void)
{
    repeat("first", 100);
    begin("outer");
    repeat("a", 5000);
    pages_touch(300);
    size_limit(4096);
    expect(PAPI_hl_read("outer") == PAPI_OK);
    end("outer");
    const int lost = calls_lost("b", 5000);
    size_limit(0);
    printf("%d\n", lost + calls_lost("c", 5000));
}

static void fills_the_disk(void)
{
    begin("outer");
    calls_lost("a", 40000);
    end("outer");
}

static void full_midway(void)
{
    size_limit(200000);
    begin("outer");
    const int lost = calls_lost("a", 10000);
    end("outer");
    size_limit(0);
    printf("%d\n", lost);
}

static void test_a_full_disk_is_reported(void **state)
{
    (void)state;
    play(COUNTING, "no_room_at_first");
    assert_is(number(at(report(), "threads/0/lost_regions")), 1);
    assert_non_null(region(report(), "b"));

    play(COUNTING, "full_midway");
    assert_contains(outcome.err, "cannot keep more regions");
    json_t *const root = report();
    const double lost = strtod(outcome.out, NULL);
    assert_between(lost, 1, 9999);
    assert_is(number(at(root, "threads/0/lost_regions")), lost);
    assert_is(regions_named(root, "a"), 10000 - lost);
    assert_non_null(region(root, "outer"));
}

static void assert_accounts_for(json_t *root, double regions, double least_kept)
{
    const double kept = (double)json_object_size(at(root, "threads/0/regions"));
    assert_between(kept, least_kept, regions - 1);
    assert_is(number(at(root, "threads/0/lost_regions")), regions - kept);
    assert_non_null(region(root, "outer"));
    assert_null(at(root, "threads/0/open_regions"));
}

static void test_a_report_that_does_not_fit_leaves_the_journal(void **state)
{
    (void)state;
    play(COUNTING, "full_at_exit");
    assert_contains(outcome.err, "File too large");
    assert_int_equal(shell("ls -A papi_hl_output | cut -d. -f2"), 0);
    assert_string_equal(outcome.out, "journal\n");
    assert_is(number(at(context(merged(TALLY, ".", 0), "outer/a"), "calls")), 100);
}

static void test_regions_go_on_when_there_is_room_again(void **state)
{
    (void)state;
    play(COUNTING, "full_for_a_while");
    const double lost = strtod(outcome.out, NULL);
    json_t *const root = report();
    assert_accounts_for(root, 15101, 15101 - lost);
    assert_between(regions_named(root, "c"), 4000, 5000);
    assert_between(number(at(region(root, "outer"), FAULTS "/region_value")), 300, 1e6);
    assert_between(number(at(region(root, "outer"), FAULTS "/read_1")), 300, 1e6);
}

static void test_a_disk_that_really_fills_keeps_what_fitted(void **state)
{
    (void)state;
    if (shell("mkdir small && unshare -Urm mount -t tmpfs -o size=1m none small") != 0)
        skip_because("a small file system cannot be mounted in a private namespace");
    assert_int_equal(shell(COUNTING
                           " PAPI_OUTPUT_DIRECTORY=small unshare -Urm sh -c 'mount -t tmpfs -o size=1m "
                           "none small && \"$0\" fills_the_disk && cp -r small/* .' \"$SELF\""),
                     0);
    assert_contains(outcome.err, "No space left");
    assert_int_equal(shell(TALLY " report --papi-json ."), 0);
    assert_accounts_for(report(), 40001, 15000);
}

int main(int argc, char **argv)
{
    scenes_dispatch((struct scene[]){SCENE(exit_inside),
                                     SCENE(exit_in_handler),
                                     SCENE(killed_in_call),
                                     SCENE(sigterm_among_threads),
                                     SCENE(exit_among_threads),
                                     SCENE(forking),
                                     SCENE(forking_beside_a_call),
                                     SCENE(full_at_exit),
                                     SCENE(full_midway),
                                     SCENE(no_room_at_first),
                                     SCENE(full_for_a_while),
                                     SCENE(fills_the_disk),
                                     {0}},
                    argc, argv);
    const struct CMUnitTest tests[] = {
        stage_test(test_finished_regions_survive_an_exit_inside_another),
        stage_test(test_the_report_is_whole_wherever_the_end_comes),
        stage_test(test_a_forked_child_reports_only_its_own),
        stage_test(test_a_forked_child_does_not_wait_for_its_parents_threads),
        stage_test(test_a_full_disk_is_reported),
        stage_test(test_a_report_that_does_not_fit_leaves_the_journal),
        stage_test(test_regions_go_on_when_there_is_room_again),
        stage_test(test_a_disk_that_really_fills_keeps_what_fitted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
