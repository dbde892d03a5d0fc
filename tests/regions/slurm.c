/* Ranks and runs under a real Slurm with two nodes, which with-slurm starts for this program alone. */
#include "scene.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MEET       "\"$SELF\" meet"
#define TWICE(run) run " && " run
#define FOUR_RANKS "0/4 1/4 2/4 3/4"
#define MPIEXEC    HYDRA_EXEC "-n 4 "

/* sbatch --wait looks only every few seconds. */
#define SBATCH(options) "sbatch --quiet --output=/dev/null " options " ./script && " QUEUE_DRAIN
#define QUEUE_DRAIN     "while [ \"$(squeue --noheader)\" ]; do sleep 0.05; done"

static void script_write(const char *commands)
{
    FILE *const file = fopen("script", "w");
    assert_non_null(file);
    fprintf(file, "#!/bin/sh\n%s\n", commands);
    assert_int_equal(fclose(file), 0);
    assert_int_equal(chmod("script", 0755), 0);
}

static void test_srun_with_each_mpi_plugin(void **state)
{
    (void)state;
    script_write("for plugin in none pmi2 pmix cray_shasta; do srun --mpi=$plugin " MEET " || exit; done");
    runs_check("salloc -N2 -n4 ./script", 4, FOUR_RANKS);
}

static void test_a_step_of_several_programs(void **state)
{
    (void)state;
    runs_check("srun -n1 " MEET " : -n3 " MEET, 1, FOUR_RANKS);
}

static void test_mpich_under_pmix(void **state)
{
    (void)state;
    if (shell("command -v mpiexec.hydra") != 0)
        skip_because("MPICH's mpiexec.hydra is not installed");
    script_write("export SLURM_MPI_TYPE=pmix; " TWICE(MPIEXEC MEET));
    runs_check(SBATCH("-N2 --ntasks-per-node=2"), 2, FOUR_RANKS);
    script_write("export SLURM_MPI_TYPE=pmi2; " TWICE(MPIEXEC "-pmi-port " MEET));
    runs_check(SBATCH("-N2 --ntasks-per-node=2"), 2, "0 1 2 3");
}

static void test_mpirun_in_a_steps_shell(void **state)
{
    (void)state;
    if (shell("mpirun --version | grep -q 'Open MPI'") != 0)
        skip_because("Open MPI's mpirun is not installed");
    script_write(TWICE("mpirun --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -n 4 " MEET));
    runs_check("SLURM_OVERLAP=1 srun --mpi=pmi2 -n1 ./script", 2, FOUR_RANKS);
}

static void test_srun_in_another_launchers_rank(void **state)
{
    (void)state;
    script_write(TWICE("srun --overlap --mpi=none -n4 " MEET));
    runs_check("OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1 salloc -n4 srun --mpi=pmix -n1 ./script", 2,
               FOUR_RANKS);
}

static void test_torchruns_variables_under_srun(void **state)
{
    (void)state;
    script_write("for r in 0 1; do RANK=$((2 * SLURM_PROCID + r)) WORLD_SIZE=4 LOCAL_RANK=$r "
                 "TORCHELASTIC_RUN_ID=none MASTER_PORT=29500 COMPANY=4 " MEET " & done; wait");
    runs_check(TWICE("srun -N2 -n2 ./script"), 2, FOUR_RANKS);
}

static void test_the_processes_of_a_batch_script_have_no_rank(void **state)
{
    (void)state;
    script_write("for run in 1 2; do for i in 1 2 3; do COMPANY=3 " MEET " & done; wait; done");
    runs_check(SBATCH(""), 2, "- - -");
    runs_check("srun -n2 --mpi=pmix sh -c '[ $SLURM_PROCID = 0 ] || sbatch --output=/dev/null ./script' "
               "&& " QUEUE_DRAIN,
               2, "- - -");
}

static void test_an_array_is_one_run(void **state)
{
    (void)state;
    script_write("if [ $SLURM_ARRAY_TASK_ID = 2 ]; then srun " MEET "; else " MEET "; fi");
    runs_check(SBATCH("--array=1-3%1"), 1, "- - -");
}

static void test_a_requeued_job_is_another_run(void **state)
{
    (void)state;
    script_write("srun " MEET
                 "; [ \"$SLURM_RESTART_COUNT\" ] || { scontrol requeue $SLURM_JOB_ID; sleep 60; }");
    /* Slurm holds a requeued job back for two minutes, so that no node takes the new attempt for the old. The
     * nodes compare whole seconds. */
    runs_check("job=$(sbatch --parsable --requeue --output=/dev/null -N2 -n4 ./script) && "
               "until squeue --noheader --format=%r | grep -q BeginTime; do sleep 0.1; done && sleep 2 && "
               "scontrol update job=$job StartTime=now && " QUEUE_DRAIN,
               2, FOUR_RANKS);
}

static void test_each_command_of_an_interactive_shell_is_a_run(void **state)
{
    (void)state;
    if (shell("command -v script") != 0)
        skip_because("script, from util-linux, is not installed");
    static const char *const shells[] = {"salloc -n4", "srun -n4 --pty --mpi=pmix /bin/sh",
                                         "srun -n1 --pty --mpi=cray_shasta /bin/sh"};
    for (int i = 0; i < LENGTH(shells); i++) {
        char command[512];
        snprintf(command, sizeof command,
                 "echo '" MEET "; " MEET "; exit' | SHELL=/bin/sh script -qec '%s' /dev/null", shells[i]);
        runs_check(command, 2, "-");
    }
    runs_check("echo '" TWICE("srun " MEET) "; exit' | SHELL=/bin/sh script -qec 'salloc -N2 -n4' /dev/null",
               2, FOUR_RANKS);
}

int main(int argc, char **argv)
{
    scenes_dispatch((struct scene[]){SCENE(meet), {0}}, argc, argv);
    const char *const configuration = getenv("PRIVATE_SLURM_CONF");
    if (!configuration) {
        execl(WITH_SLURM, WITH_SLURM, getenv("SELF"), NULL);
        perror(WITH_SLURM);
        return 1;
    }
    setenv("SLURM_CONF", configuration, 1);
    const struct CMUnitTest tests[] = {
        stage_test(test_srun_with_each_mpi_plugin),
        stage_test(test_a_step_of_several_programs),
        stage_test(test_mpich_under_pmix),
        stage_test(test_mpirun_in_a_steps_shell),
        stage_test(test_srun_in_another_launchers_rank),
        stage_test(test_torchruns_variables_under_srun),
        stage_test(test_the_processes_of_a_batch_script_have_no_rank),
        stage_test(test_an_array_is_one_run),
        stage_test(test_a_requeued_job_is_another_run),
        stage_test(test_each_command_of_an_interactive_shell_is_a_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
