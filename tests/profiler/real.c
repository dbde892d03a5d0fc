/* Other people's programs under `tally record`, and other people's tools on its output.
 * $TALLY_TEST_RUNS sets how often each program runs. */
#include "folded.h"

#include <stdlib.h>

static void profile_cleanly(const char *command, const char *pattern)
{
    const char *runs = getenv("TALLY_TEST_RUNS");
    double all = 0, cut = 0;
    for (int left = runs ? atoi(runs) : 2; left > 0; left--) {
        const char *said = expect(0, RECORD "-e task-clock@250000 %s", command)->err;
        assert_lacks(said, "cannot");
        assert_lacks(said, "not profiled");
        assert_true(profiles_in_p() > 0);
        const struct outcome *outcome = expect(0,
                                               "tally report --folded -e samples p | awk '{ all += $NF } "
                                               "/^\\[incomplete/ { cut += $NF } /%s/ { found += $NF } "
                                               "END { print all, cut + 0, found + 0 }'",
                                               pattern);
        char *rest = outcome->out;
        all += strtod(rest, &rest);
        cut += strtod(rest, &rest);
        assert_true(strtod(rest, &rest) > 0);
        assert_lacks(outcome->err, "offsets");
    }
    print_message("%.0f samples, %.2f%% whole\n", all, 100 - 100 * cut / all);
    assert_true(cut < 0.02 * all);
}

static void python_profiles_cleanly(void **state)
{
    (void)state;
    require_sampling();
    require_program("/usr/bin/python3");
    profile_cleanly("/usr/bin/python3 -c 'import json, subprocess, threading; "
                    "t = threading.Thread(target=lambda: json.dumps(list(range(200000)))); t.start(); "
                    "subprocess.run([\"true\"], check=True); t.join()'",
                    "_PyEval_EvalFrameDefault");
}

static void a_compiler_profiles_cleanly(void **state)
{
    (void)state;
    require_sampling();
    require_program("g++");
    expect(
        0,
        "printf '#include <vector>\\nint f(std::vector<int> v) { v.push_back(1); return v[0]; }' >unit.cpp");
    profile_cleanly("g++ -O1 -c unit.cpp", "c_parse_file");
    assert_int_equal(profiles_in_p(), 3);
}

static void openmp_profiles_cleanly(void **state)
{
    (void)state;
    require_program("profiler_openmp");
    profile_cleanly("profiler_openmp", "start_thread;.*;team_work");
    assert_contains(expect(0, "tally report p")->out, "from 3 threads");
}

static void mpirun_shows_the_slowest_rank(void **state)
{
    (void)state;
    require_sampling();
    require_program("mpirun");
    require_program("profiler_ranks");
    expect(0, "rm -rf p; OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
              /* Only on x86-64 is a rank found in the yields with which it waits. */
              "OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=0 "
              "OMPI_MCA_btl=self,vader OMPI_MCA_pml=ob1 timeout 100 mpirun -n 3 tally record -o p -e "
              "task-clock profiler_ranks");
    assert_int_equal(profiles_in_p(), 3);
    assert_contains(expect(0, "tally report p")->out, "Of 3 ranks, the slowest is rank 1 on ");
}

static void many_ranks_share_a_folder(void **state)
{
    (void)state;
    static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK",
                                            "SLURM_STEP_ID=0 SLURM_PROCID"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        expect(0,
               "rm -rf p; for rank in $(seq 0 11); do %s=$rank tally record -o p -e task-clock "
               "profiler_subject work "
               "$((rank == 7 ? 250 : 5)) & done; wait",
               variables[i]);
        assert_int_equal(profiles_in_p(), 12);
        assert_contains(expect(0, "tally report -e task-clock p")->out,
                        "Of 12 ranks, the slowest is rank 7 on ");
    }
}

static void go_tool_pprof_opens_the_output(void **state)
{
    (void)state;
    require_program("go");
    expect(0, RECORD "-e task-clock profiler_split 100 5 && tally report --pprof merged.pb.gz p");
    const char *raw = expect(0, "HOME=$PWD go tool pprof -symbolize=none -raw p/*")->out;
    assert_contains(raw, "samples/count task-clock/nanoseconds");
    assert_contains(raw, "command:[profiler_split]");
    assert_contains(expect(0, "HOME=$PWD go tool pprof -top p/*")->out, "three_quarters");
    const double share = strtod(expect(0, "HOME=$PWD go tool pprof -symbolize=none -top merged.pb.gz | "
                                          "awk '/three_quarters/ { print $5 }'")
                                    ->out,
                                NULL);
    fold("");
    assert_near(share, percent("three_quarters"), 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(python_profiles_cleanly),   cmocka_unit_test(a_compiler_profiles_cleanly),
        cmocka_unit_test(openmp_profiles_cleanly),   cmocka_unit_test(mpirun_shows_the_slowest_rank),
        cmocka_unit_test(many_ranks_share_a_folder), cmocka_unit_test(go_tool_pprof_opens_the_output),
    };
    return cmocka_run_group_tests(tests, profiler_up, runner_down);
}
