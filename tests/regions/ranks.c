/* Many processes and many runs in one place. */
#include "scene.h"

#include <stdlib.h>
#include <unistd.h>

#define PLAY "PAPI_EVENTS=perf::PAGE-FAULTS \"$SELF\" step"

enum { RANKS = 12, RUNS = 3 };

/* Rank 2 is slow. */
static void step(void)
{
    const char *const rank = getenv("OMPI_COMM_WORLD_RANK");
    begin("step");
    pages_touch(rank && *rank == '2' ? 3000 : 100);
    end("step");
}

static void test_earlier_results_are_never_overwritten(void **state)
{
    (void)state;
    assert_int_equal(shell("for run in 1 2 3 4 5; do PAPI_OUTPUT_DIRECTORY=a/b %s; done", PLAY), 0);
    assert_int_equal(paths_count("a/b/papi_hl_output/rank_*.json"), 1);
    assert_int_equal(paths_count("a/b/papi_hl_output-*"), 4);
    assert_int_equal(paths_count("a/b/papi_hl_output-*/rank_*.json"), 4);
}

static void test_papis_results_are_moved_aside_too(void **state)
{
    (void)state;
    assert_int_equal(
        shell("mkdir papi_hl_output; echo '{\"old\":1}' >papi_hl_output/rank_000000.json; PMI_RANK=0 %s",
              PLAY),
        0);
    assert_non_null(at(json_in("papi_hl_output-*/rank_000000.json", 0), "old"));
    assert_is(number(at(report(), "tally/rank")), 0);
}

static void test_a_place_that_cannot_be_written_is_named(void **state)
{
    (void)state;
    assert_int_equal(shell("touch file; PAPI_OUTPUT_DIRECTORY=file %s", PLAY), 0);
    assert_contains(outcome.err, "file/papi_hl_output");
    assert_contains(outcome.err, "PAPI_OUTPUT_DIRECTORY");
    assert_int_equal(shell("PAPI_REPORT=1 PAPI_OUTPUT_DIRECTORY=file %s", PLAY), 0);
    assert_non_null(region(json_printed(), "step"));
}

/* Runs $BEFORE, $DURING in a region, and then $AFTER in its own place. */
static void driver(void)
{
    const char *const before = getenv("BEFORE"), *const during = getenv("DURING"),
                      *const after = getenv("AFTER");
    unsetenv("BEFORE"), unsetenv("DURING"), unsetenv("AFTER");
    expect(!before || shell("%s", before) == 0);
    begin("driver");
    expect(!during || shell("%s", during) == 0);
    end("driver");
    if (after)
        execl("/bin/sh", "sh", "-c", after, NULL);
}

static void test_a_programs_helpers_belong_to_its_run(void **state)
{
    (void)state;
    static const char *const times[] = {"BEFORE", "DURING", "AFTER"};
    for (int i = 0; i < LENGTH(times); i++) {
        assert_int_equal(shell("rm -rf papi*; for run in 1 2; do %s='for i in 1 2 3; do " PLAY "; done' "
                               "PAPI_EVENTS=perf::PAGE-FAULTS \"$SELF\" driver; done",
                               times[i]),
                         0);
        assert_int_equal(paths_count("papi_hl_output*"), 2);
        json_t *const root = merged(TALLY, "papi_hl_output", 0);
        assert_is(number(at(context(root, "step"), "calls")), 3);
        assert_is(number(at(context(root, "driver"), "calls")), 1);
    }
}

static void test_runs_side_by_side_do_not_hide_each_other(void **state)
{
    (void)state;
    static const char *const launchers[][2] = {
        {"", ""}, {"PMI_RANK=0 PMI_SIZE=2 PMI_KVSNAME=one", "PMI_RANK=0 PMI_SIZE=3 PMI_KVSNAME=two"}};
    for (int i = 0; i < LENGTH(launchers); i++) {
        assert_int_equal(
            shell("rm -rf *; mkfifo begun done; %s DURING='echo >begun; cat done' \"$SELF\" driver &"
                  "cat begun; %s " PLAY "; %s " PLAY "; echo >done; wait",
                  launchers[i][0], launchers[i][1], launchers[i][1]),
            0);
        assert_int_equal(paths_count("papi_hl_output*"), 1);
        assert_int_equal(paths_count("papi_hl_output/*.json"), 3);
        merged(TALLY, "papi_hl_output", 0);
        assert_contains(outcome.out, "at the same time");
    }
}

/* `joint` is & for ranks that race, and ; for ranks that each end before the next begins. */
static void launches_check(const char *variables, char joint)
{
    assert_int_equal(
        shell("rm -rf papi_hl_output*; n=%d; for run in $(seq %d); do for r in $(seq 0 $((n - 1))); do "
              "%s %s %c done; wait; done",
              RANKS, RUNS, variables, PLAY, joint),
        0);
    assert_int_equal(paths_count("*"), RUNS);
    assert_int_equal(paths_count("papi_hl_output/*"), RANKS);
    assert_int_equal(paths_count("*/rank_0000[01][0-9].json"), RUNS * RANKS);
    assert_is(number(at(json_in("papi_hl_output/rank_000011.json", 0), "tally/ranks")), RANKS);
}

static void test_each_launch_has_one_folder(void **state)
{
    (void)state;
    static const char *const launchers[] = {
        "OMPI_COMM_WORLD_RANK=$r OMPI_COMM_WORLD_SIZE=$n PMIX_NAMESPACE=$run SLURM_PROCID=0",
        "SLURM_PROCID=$r SLURM_STEP_NUM_TASKS=$n SLURM_JOB_ID=5 SLURM_STEP_ID=$run",
        "PMI_RANK=$r PMI_SIZE=$n",
    };
    for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++) {
        launches_check(launchers[i], '&');
        launches_check(launchers[i], ';');
    }
}

static void test_with_a_real_mpirun(void **state)
{
    (void)state;
    if (shell("mpirun --version | grep -q 'Open MPI'") != 0)
        skip_because("Open MPI's mpirun is not installed");
    for (int run = 0; run < 2; run++)
        if (shell("PAPI_EVENTS=perf::PAGE-FAULTS mpirun %s --oversubscribe --host localhost:4 --mca "
                  "oob_tcp_if_include lo "
                  "-n 4 \"$SELF\" step",
                  geteuid() == 0 ? "--allow-run-as-root" : "") != 0)
            fail_msg("mpirun failed: %s", outcome.err);
    assert_int_equal(paths_count("papi_hl_output/rank_00000[0-3].json"), 4);
    assert_int_equal(paths_count("papi_hl_output-*/rank_00000[0-3].json"), 4);

    assert_int_equal(shell(TALLY " report --json papi_hl_output"), 0);
    json_t *const ranks = at(json_printed(), "regions/0/events/perf::PAGE-FAULTS/ranks");
    assert_is(number(at(ranks, "count")), 4);
    assert_is(number(at(ranks, "max_at/rank")), 2);
    assert_between(number(at(ranks, "imbalance_percent")), 230, 270);
}

int main(int argc, char **argv)
{
    scenes_dispatch((struct scene[]){SCENE(step), SCENE(driver), {0}}, argc, argv);
    const struct CMUnitTest tests[] = {
        stage_test(test_earlier_results_are_never_overwritten),
        stage_test(test_papis_results_are_moved_aside_too),
        stage_test(test_a_place_that_cannot_be_written_is_named),
        stage_test(test_a_programs_helpers_belong_to_its_run),
        stage_test(test_runs_side_by_side_do_not_hide_each_other),
        stage_test(test_each_launch_has_one_folder),
        stage_test(test_with_a_real_mpirun),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
