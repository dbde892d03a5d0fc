/* Ranks and runs under each launcher: a real MPICH, and the variables of the others. See also slurm.c. */
#include "scene.h"

#include <stdio.h>

#define MEET       "\"$SELF\" meet"
#define FOUR_RANKS "0/4 1/4 2/4 3/4"
#define NO_SIZE    "0 1 2 3"
#define NO_RANKS   "- - - -"

#define SCRIPT   "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=4 "
#define SHELL    SCRIPT "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1 "
#define SALLOC   SCRIPT "SLURM_STEP_ID=4294967290 SLURM_STEP_NUM_TASKS=1 "
#define PMIX     "PMIX_NAMESPACE=slurm.pmix.7.0 PMIX_RANK=0 "
#define PMI2     "PMI_JOBID=7.0 PMI_RANK=0 PMI_SIZE=1 "
#define PALS     "PALS_APID=7.0 PALS_RANKID=0 "
#define SRUN     "SLURM_JOB_ID=7 SLURM_STEP_ID=$run SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=$r "
#define HYDRA    "PMI_RANK=$r PMI_SIZE=4 MPI_LOCALRANKID=$r "
#define OPEN_MPI "OMPI_COMM_WORLD_RANK=$r OMPI_COMM_WORLD_SIZE=4 PMIX_RANK=$r "
#define TORCHRUN "RANK=$r WORLD_SIZE=4 LOCAL_RANK=$r TORCHELASTIC_RUN_ID=none MASTER_PORT=29500 "

/* Two launches of four processes, in which `variables` may use $run and $r. */
static void launches_check(const char *variables, const char *ranks)
{
    char command[1024];
    snprintf(command, sizeof command,
             "for run in 1 2; do for r in 0 1 2 3; do env %s COMPANY=4 " MEET " & done; wait; done",
             variables);
    runs_check(command, 2, ranks);
}

static void test_each_launcher_alone(void **state)
{
    (void)state;
    launches_check(OPEN_MPI "PMIX_NAMESPACE=1 OMPI_MCA_orte_precondition_transports=$run", FOUR_RANKS);
    launches_check(HYDRA "I_MPI_HYDRA_UUID=$run", FOUR_RANKS);
    launches_check("MV2_COMM_WORLD_RANK=$r MV2_COMM_WORLD_SIZE=4 PMI_ID=$r", FOUR_RANKS);
    launches_check("FLUX_TASK_RANK=$r FLUX_JOB_SIZE=4 FLUX_JOB_ID=$run PMI_RANK=$r", FOUR_RANKS);
    launches_check("PALS_RANKID=$r PALS_APID=$run PMI_RANK=$r PMI_SIZE=4", FOUR_RANKS);
    launches_check("ALPS_APP_PE=$r ALPS_APP_ID=$run", NO_SIZE);
    launches_check("PMIX_RANK=$r PMIX_NAMESPACE=$run", NO_SIZE);
    launches_check("RANK=$r WORLD_SIZE=4", FOUR_RANKS);
}

static void test_ids_that_repeat(void **state)
{
    (void)state;
    launches_check(OPEN_MPI "PMIX_NAMESPACE=prterun-container-1@1", FOUR_RANKS);
    launches_check(TORCHRUN, FOUR_RANKS);
    launches_check(SRUN "SLURM_STEP_ID=0 SLURM_RESTART_COUNT=$run", FOUR_RANKS);
}

static void test_a_rank_keeps_its_commands_in_one_run(void **state)
{
    (void)state;
    runs_check("for run in 1 2; do r=0; " TORCHRUN "sh -c '" MEET "; " MEET "; true'; done", 2, "0/4 0/4");
}

static void test_the_inner_of_two_launchers_counts(void **state)
{
    (void)state;
    launches_check(SCRIPT HYDRA, FOUR_RANKS);
    launches_check(SHELL PMIX HYDRA, FOUR_RANKS);
    launches_check(SHELL PMI2 "PMI_ID=$r MPI_LOCALRANKID=$r", NO_SIZE);
    launches_check(SHELL PMI2 OPEN_MPI "PMIX_NAMESPACE=$run", FOUR_RANKS);
    launches_check(SHELL PMIX TORCHRUN, FOUR_RANKS);
    launches_check(SHELL "RANK=$r WORLD_SIZE=4 LOCAL_RANK=$r", FOUR_RANKS);
    launches_check(SALLOC PMIX PMI2 PALS SRUN, FOUR_RANKS);
    launches_check("RANK=0 WORLD_SIZE=8 " SRUN, FOUR_RANKS);
}

/* Here the fixed order of launchers would choose the outer one. */
static void test_ancestors_show_which_variables_are_stale(void **state)
{
    (void)state;
    runs_check("r=0; " TORCHRUN OPEN_MPI
               "PMIX_NAMESPACE=1 sh -c 'for run in 1 2; do for r in 0 1 2 3; do " HYDRA MEET
               " & done; wait; done'",
               2, FOUR_RANKS);
}

static void test_a_shell_is_not_a_rank(void **state)
{
    (void)state;
    launches_check(SCRIPT, NO_RANKS);
    launches_check(SALLOC PMIX, NO_RANKS);
    launches_check(SALLOC PALS, NO_RANKS);
    runs_check(SHELL PMIX "sh -c '" MEET "; " MEET "; true'", 2, "0/1");
    runs_check(SHELL PALS "sh -c '" MEET "; " MEET "; true'", 2, "0/1");
    runs_check("RANK=0 WORLD_SIZE=1 sh -c '" MEET "; " MEET "; true'", 2, "0/1");
}

static void test_an_array_is_one_run_whenever_its_tasks_start(void **state)
{
    (void)state;
    runs_check("for array in 10 20; do for task in 0 1 2 3; do " SCRIPT
               "SLURM_ARRAY_JOB_ID=$array SLURM_ARRAY_TASK_ID=$task " MEET "; done; done",
               2, NO_RANKS);
    assert_is(number(at(json_in("papi_hl_output/rank_000003.json", 0), "tally/array_index")), 3);
    runs_check("export " SCRIPT "SLURM_ARRAY_JOB_ID=10 SLURM_ARRAY_TASK_ID=1; " MEET "; " MEET, 2, "-");
    runs_check("for task in 0 1 2 3; do for command in 1 2 3; do " SCRIPT
               "SLURM_ARRAY_JOB_ID=10 SLURM_ARRAY_TASK_ID=$task " MEET "; done; done",
               3, NO_RANKS);
}

static void test_what_is_no_rank_is_ignored(void **state)
{
    (void)state;
    static const char *const values[] = {"", "-1", "3x", "2147483648", "99999999999999999999999"};
    for (int i = 0; i < LENGTH(values); i++) {
        char command[256];
        snprintf(command, sizeof command, "PMI_RANK=%s PMI_SIZE=4 " MEET, values[i]);
        runs_check(command, 1, "-");
    }
    runs_check("RANK=3 " MEET, 1, "-");
    runs_check("PMI_RANK=5 PMI_SIZE=4 " MEET, 1, "5");
}

#define MPIEXEC HYDRA_EXEC "-launcher fork "

static void test_a_real_mpich(void **state)
{
    (void)state;
    if (shell("command -v mpiexec.hydra") != 0)
        skip_because("MPICH's mpiexec.hydra is not installed");
    runs_check("for run in 1 2; do " MPIEXEC "-n 4 " MEET "; done", 2, FOUR_RANKS);
    assert_string_not_equal(json_string_value(at(json_in("papi_hl_output/*", 0), "tally/job")),
                            json_string_value(at(json_in("papi_hl_output-*/*", 0), "tally/job")));
    runs_check("for run in 1 2; do " MPIEXEC "-pmi-port -n 4 " MEET "; done", 2, NO_SIZE);
    runs_check("for run in 1 2; do " MPIEXEC "-n 1 sh -c '" MEET "; " MEET "; true'; done", 2, "0/1 0/1");
    runs_check(MPIEXEC "-n 1 sh -c 'for run in 1 2; do " MPIEXEC "-pmi-port -n 4 " MEET "; done'", 2,
               NO_SIZE);
    runs_check(MPIEXEC "-pmi-port -n 1 sh -c 'for run in 1 2; do " MPIEXEC "-n 4 " MEET "; done'", 2,
               FOUR_RANKS);
}

int main(int argc, char **argv)
{
    scenes_dispatch((struct scene[]){SCENE(meet), {0}}, argc, argv);
    const struct CMUnitTest tests[] = {
        stage_test(test_each_launcher_alone),
        stage_test(test_ids_that_repeat),
        stage_test(test_a_rank_keeps_its_commands_in_one_run),
        stage_test(test_the_inner_of_two_launchers_counts),
        stage_test(test_ancestors_show_which_variables_are_stale),
        stage_test(test_a_shell_is_not_a_rank),
        stage_test(test_an_array_is_one_run_whenever_its_tasks_start),
        stage_test(test_what_is_no_rank_is_ignored),
        stage_test(test_a_real_mpich),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
