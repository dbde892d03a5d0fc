/* Regions that have ended are kept however the process ends, and damage costs only its own part. */
#include "scene.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNTING "PAPI_EVENTS=perf::PAGE-FAULTS"

enum { STEPS = 5000 };

static void work(void)
{
    begin("main");
    repeat("step", STEPS);
    begin("step");
}

/* $HOW is a signal's number, or a word. */
static void ends(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    const char *const how = getenv("HOW");
    work();
    if (how && strcmp(how, "_exit") == 0)
        _exit(0);
    if (how && strcmp(how, "exec") == 0)
        execl("/bin/true", "true", NULL);
    const int number = how ? (int)strtol(how, NULL, 10) : SIGKILL;
    signal(number, SIG_DFL);
    raise(number);
    expect(!"the process has ended");
}

static void assert_calls(json_t *root, const char *path, double calls, double left_open)
{
    json_t *const found = context(root, path);
    assert_is(number(at(found, "calls")), calls);
    assert_is(at(found, "left_open") ? number(at(found, "left_open")) : 0, left_open);
}

static void test_every_ending_keeps_the_regions_and_shows_those_open(void **state)
{
    (void)state;
    static const char *const endings[] = {"_exit", "exec", "6", "9", "11", "15"};
    for (int i = 0; i < 2 * LENGTH(endings); i++) {
        shell(COUNTING " HOW=%s TALLY_REGIONS=%s exec \"$SELF\" ends", endings[i / 2],
              i % 2 ? "totals" : "instances");
        assert_int_equal(paths_count("papi_hl_output/*"), 1);
        json_t *const root = merged(TALLY, "papi_hl_output", 0);
        assert_calls(root, "main", 0, 1);
        assert_calls(root, "main/step", STEPS, 1);
        assert_contains(outcome.out, "1 of the processes ended without a clean exit");
        assert_null(strstr(outcome.out, "damaged"));
    }
}

static void takes_no_signal(void)
{
    struct sigaction before, after;
    sigaction(SIGTERM, NULL, &before);
    repeat("step", 1);
    sigaction(SIGTERM, NULL, &after);
    expect(after.sa_handler == before.sa_handler);
}

static void test_sigterm_is_left_alone(void **state)
{
    (void)state;
    play(COUNTING, "takes_no_signal");
}

static void test_papis_json_is_made_from_a_journal(void **state)
{
    (void)state;
    shell("export " COUNTING
          " PMI_SIZE=2 PMI_KVSNAME=job; PMI_RANK=0 \"$SELF\" meet; PMI_RANK=1 \"$SELF\" ends");
    json_t *const before = merged(TALLY, "papi_hl_output", 0);
    assert_int_equal(shell(TALLY " report --papi-json copy"), 0);
    assert_int_equal(paths_count("copy/*"), 2);
    assert_int_equal(paths_count("papi_hl_output/*.journal"), 1);
    assert_int_equal(regions_named(json_in("copy/rank_000001.json", 0), "step"), STEPS);
    assert_true(json_equal(at(before, "regions"), at(merged(TALLY, "copy", 0), "regions")));

    assert_int_equal(shell(TALLY " report --papi-json papi_hl_output && diff -r copy papi_hl_output"), 0);
    assert_int_equal(shell(TALLY " report --papi-json out absent"), 1);
    assert_int_equal(shell(TALLY " report --papi-json out --csv"), 2);
}

static void watches_itself(void)
{
    work();
    expect(shell("%s", getenv("WATCHER")) == 0); // NOLINT(clang-analyzer-core.NonNullParamChecker)
    end("step");
    end("main");
}

static void test_a_running_job_can_be_read(void **state)
{
    (void)state;
    setenv("WATCHER", TALLY " report --papi-json papi_hl_output && " TALLY " report --json >live.json", 1);
    play(COUNTING, "watches_itself");
    json_t *const live = json_in("live.json", 0);
    assert_calls(live, "main/step", STEPS, 1);
    assert_contains(json_string_value(at(live, "notes/0")), "still running");
    assert_int_equal(regions_named(report(), "step"), STEPS + 1);

    /* This is what --papi-json does if the file system cannot tell it that the process is running. */
    setenv("WATCHER", TALLY " report --papi-json papi_hl_output && rm papi_hl_output/*.journal", 1);
    play(COUNTING, "watches_itself");
    assert_int_equal(regions_named(report(), "step"), STEPS + 1);

    setenv("WATCHER", "rm -r papi_hl_output", 1);
    play(COUNTING, "watches_itself");
    assert_int_equal(regions_named(report(), "step"), STEPS + 1);
}

static void test_a_run_that_was_cut_short_passes_no_gate(void **state)
{
    (void)state;
    shell("export " COUNTING "; WATCHER=true \"$SELF\" watches_itself; \"$SELF\" ends");
    assert_int_equal(shell(TALLY " diff --fail-above 1000000 papi_hl_output-* papi_hl_output"), 2);
    assert_contains(outcome.err, "cut short");
}

static void test_damage_costs_only_its_own_part(void **state)
{
    (void)state;
    shell("export " COUNTING
          " PMI_SIZE=3 PMI_KVSNAME=job; PMI_RANK=0 \"$SELF\" ends; PMI_RANK=1 \"$SELF\" ends;"
          "PMI_RANK=2 WATCHER=true \"$SELF\" watches_itself");
    static const struct {
        const char *file, *command;
        int least_lost, most_lost;
    } cases[] = {
        {"1.journal", "yes | dd of=$f bs=1 seek=150000 count=480 conv=notrunc", 10, 12},
        {"1.journal", "dd if=/dev/zero of=$f bs=1 seek=150000 count=480 conv=notrunc", 10, 12},
        {"1.journal", "truncate -s 150000 $f", 1000, STEPS - 1000},
        {"1.journal", "truncate -s $(getconf PAGESIZE) $f", STEPS, STEPS},
        {"1.journal", "yes | dd of=$f bs=1 count=100 conv=notrunc", STEPS, STEPS},
        {"2.json", "truncate -s 300000 $f", 1000, STEPS - 1000},
        {"2.json", ": >$f", STEPS + 1, STEPS + 1},
    };
    for (int i = 0; i < LENGTH(cases); i++) {
        assert_int_equal(shell("rm -rf hurt; cp -r papi_hl_output hurt; f=hurt/rank_00000%s; %s",
                               cases[i].file, cases[i].command),
                         0);
        json_t *const step = context(merged(TALLY, "hurt", 1), "main/step");
        char note[64];
        snprintf(note, sizeof note, "hurt/rank_00000%s is damaged", cases[i].file);
        assert_contains(outcome.out, note);
        assert_between(3 * STEPS + 1 - number(at(step, "calls")), cases[i].least_lost, cases[i].most_lost);
        assert_between(number(at(step, "events/perf::PAGE-FAULTS/value")), 0, 1000);
    }
}

static void daemonizes(void)
{
    repeat("step", STEPS);
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
    int files[8];
    for (int i = 0; i < LENGTH(files); i++)
        files[i] = open("own", O_RDWR | O_CREAT, 0644);
    expect(chdir("/") == 0);
    repeat("step", STEPS);
    for (int i = 0; i < LENGTH(files); i++)
        expect(lseek(files[i], 0, SEEK_END) == 0);
}

static void test_regions_go_on_after_their_descriptors_are_closed(void **state)
{
    (void)state;
    play(COUNTING, "daemonizes");
    assert_calls(merged(TALLY, "papi_hl_output", 0), "step", 2 * STEPS, 0);
}

static void forks_without_handlers(void)
{
    begin("main");
    const long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    repeat(child ? "parent" : "child", STEPS);
    end("main");
    int status;
    expect(!child || (waitpid((pid_t)child, &status, 0) == child && status == 0));
    _exit(0);
}

static void test_a_child_of_clone_has_its_own_journal(void **state)
{
    (void)state;
    play(COUNTING, "forks_without_handlers");
    json_t *const root = merged(TALLY, "papi_hl_output", 0);
    assert_calls(root, "main", 1, 0);
    assert_calls(root, "main/parent", STEPS, 0);
    assert_calls(root, "child", STEPS, 0);
}

static void keeps_stale_handles(void)
{
    int sets[8];
    for (int round = 0; round < 3; round++) {
        expect(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
        for (int i = 0; i < LENGTH(sets); i++) {
            sets[i] = PAPI_NULL;
            expect(PAPI_create_eventset(&sets[i]) == PAPI_OK && sets[i] == i);
        }
        PAPI_shutdown();
        begin("step");
        for (int i = 0; i < LENGTH(sets); i++)
            expect(PAPI_stop(sets[i], NULL) == PAPI_ENOEVST);
        end("step");
        PAPI_shutdown();
    }
}

static void test_a_stale_handle_never_reaches_the_regions_set(void **state)
{
    (void)state;
    play(COUNTING, "keeps_stale_handles");
    assert_int_equal(regions_named(report(), "step"), 3);
}

int main(int argc, char **argv)
{
    scenes_dispatch((struct scene[]){SCENE(ends),
                                     SCENE(meet),
                                     SCENE(takes_no_signal),
                                     SCENE(watches_itself),
                                     SCENE(daemonizes),
                                     SCENE(forks_without_handlers),
                                     SCENE(keeps_stale_handles),
                                     {0}},
                    argc, argv);
    const struct CMUnitTest tests[] = {
        stage_test(test_every_ending_keeps_the_regions_and_shows_those_open),
        stage_test(test_sigterm_is_left_alone),
        stage_test(test_papis_json_is_made_from_a_journal),
        stage_test(test_a_running_job_can_be_read),
        stage_test(test_a_run_that_was_cut_short_passes_no_gate),
        stage_test(test_damage_costs_only_its_own_part),
        stage_test(test_regions_go_on_after_their_descriptors_are_closed),
        stage_test(test_a_child_of_clone_has_its_own_journal),
        stage_test(test_a_stale_handle_never_reaches_the_regions_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
