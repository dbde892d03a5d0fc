#include "os/launcher.h"

#include "os/clock.h"
#include "os/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { VARIABLE_SIZE = 40, ID_PARTS = 3, ANCESTORS_MAX = 64, PROC_TEXT_SIZE = 1024 };

/* Where it cannot be seen which launcher is the innermost, the first in this order is taken. */
enum launcher {
    TORCHRUN,
    OPEN_MPI,
    MVAPICH,
    HYDRA_BY_PORT,
    HYDRA,
    PMIX,
    FLUX,
    PALS,
    ALPS,
    ANY_PMI,
    LIKE_TORCHRUN,
    SLURM_STEP,
    ANY_RANK,
    SLURM_SCRIPT,
    LAUNCHER_COUNT
};

struct launcher_variables {
    char rank[VARIABLE_SIZE], size[VARIABLE_SIZE];
    char mark[VARIABLE_SIZE];         /* must be set too, where others use the same name for the rank */
    char id[ID_PARTS][VARIABLE_SIZE]; /* name the launch, if the first is set */
};

static const struct launcher_variables launchers[LAUNCHER_COUNT] = {
    [TORCHRUN] = {"RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID", {"TORCHELASTIC_RUN_ID", "MASTER_PORT"}},
    [OPEN_MPI] = {"OMPI_COMM_WORLD_RANK",
                  "OMPI_COMM_WORLD_SIZE",
                  "",
                  {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
    [MVAPICH] = {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "", {"PMI_KVSNAME"}},
    [HYDRA_BY_PORT] = {"PMI_ID", "", "", {"I_MPI_HYDRA_UUID"}},
    [HYDRA] = {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", {"I_MPI_HYDRA_UUID"}},
    [PMIX] = {"PMIX_RANK", "", "", {"PMIX_NAMESPACE"}},
    [FLUX] = {"FLUX_TASK_RANK", "FLUX_JOB_SIZE", "", {"FLUX_JOB_ID"}},
    [PALS] = {"PALS_RANKID", "PMI_SIZE", "", {"PALS_APID"}},
    [ALPS] = {"ALPS_APP_PE", "PMI_SIZE", "", {"ALPS_APP_ID"}},
    [ANY_PMI] = {"PMI_RANK", "PMI_SIZE", "", {"PMI_KVSNAME"}},
    [LIKE_TORCHRUN] = {"RANK", "WORLD_SIZE", "LOCAL_RANK", {""}},
    [SLURM_STEP] = {"SLURM_PROCID",
                    "SLURM_STEP_NUM_TASKS",
                    "SLURM_STEP_ID",
                    {"SLURM_STEP_ID", "SLURM_JOB_ID", "SLURM_RESTART_COUNT"}},
    [ANY_RANK] = {"RANK", "WORLD_SIZE", "WORLD_SIZE", {""}},
    [SLURM_SCRIPT] = {"SLURM_PROCID", "", "SLURM_JOB_ID", {""}},
};

/* When this program started. A forked child has its parent's time. */
static int64_t loaded;

__attribute__((constructor)) static void load_time_note(void)
{
    if (!loaded)
        loaded = clock_ns(CLOCK_REALTIME);
}

static const char *variable(const char *name)
{
    return *name ? secure_getenv(name) : NULL;
}

/* -1 unless the variable holds a number from 0 to INT_MAX. */
static int variable_number(const char *name)
{
    const char *const text = variable(name);
    if (!text || *text < '0' || *text > '9')
        return -1;
    char *end;
    const long long number = strtoll(text, &end, 10);
    return *end == '\0' && number <= INT_MAX ? (int)number : -1;
}

/* Slurm's MPI plugins give a step's tasks other launchers' variables too. These say nothing new,
 * and are stale in a later step that was started from one of those tasks. */
static bool is_set_by_slurm(enum launcher launcher)
{
    if (launcher == PMIX) {
        const char *const space = variable("PMIX_NAMESPACE");
        return space && strncmp(space, "slurm.pmix.", 11) == 0 && variable("SLURM_PROCID");
    }
    if (!variable("SLURM_STEP_ID"))
        return false;
    const bool same_size =
        variable_number(launchers[launcher].size) == variable_number("SLURM_STEP_NUM_TASKS");
    return launcher == PALS ||
           (launcher == ANY_PMI && (same_size || variable("PMI_JOBID") || variable("PALS_APID")));
}

/* A bit for each launcher whose variables this process has. */
static unsigned launchers_present(void)
{
    unsigned present = 0;
    for (int i = 0; i < LAUNCHER_COUNT; i++)
        if (variable_number(launchers[i].rank) >= 0 && (!*launchers[i].mark || variable(launchers[i].mark)) &&
            !is_set_by_slurm(i))
            present |= 1U << i;
    return present;
}

static int proc_open(pid_t pid, const char *name)
{
    char path[40];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* The start of a file, with spaces for its zero bytes. Empty if it cannot be read. */
static void proc_read(char text[PROC_TEXT_SIZE], pid_t pid, const char *name)
{
    const int fd = proc_open(pid, name);
    const ssize_t length = fd < 0 ? 0 : read(fd, text, PROC_TEXT_SIZE - 1);
    if (fd >= 0)
        close(fd);
    text[length > 0 ? length : 0] = '\0';
    for (ssize_t i = 0; i < length; i++)
        if (!text[i])
            text[i] = ' ';
}

/* Over twenty years of ticks, and few enough to be turned into nanoseconds. */
#define START_MAX (INT64_C(1) << 36)

/* The fields of /proc/PID/stat that matter here. All are 0 for a process that cannot be seen. */
struct process_stat {
    pid_t pid, parent, group;
    bool has_terminal;
    int64_t start; /* in clock ticks since boot */
};

static struct process_stat process_stat_read(pid_t pid)
{
    enum { PARENT = 4, GROUP = 5, TERMINAL = 7, START = 22 }; /* as proc(5) numbers them */
    char text[PROC_TEXT_SIZE];
    proc_read(text, pid, "stat");
    long long fields[START + 1];
    const char *field = strrchr(text, ')'); /* ends the second field, which may hold anything */
    for (int i = 3; i <= START; i++) {
        if (!field || !(field = strchr(field + 1, ' ')))
            return (struct process_stat){0};
        fields[i] = strtoll(field, NULL, 10);
    }
    if (fields[START] < 0 || fields[START] > START_MAX)
        return (struct process_stat){0};
    return (struct process_stat){.pid = pid,
                                 .parent = (pid_t)fields[PARENT],
                                 .group = (pid_t)fields[GROUP],
                                 .has_terminal = fields[TERMINAL] != 0,
                                 .start = fields[START]};
}

static int64_t process_identity(const struct process_stat *process)
{
    return process->start << 22 | process->pid; /* a process id has at most 22 bits */
}

int ancestry_pid(int64_t number)
{
    return (int)(number & ((1 << 22) - 1));
}

void launcher_ancestry(int64_t ancestry[ANCESTRY_SIZE])
{
    struct process_stat process = {.parent = getpid()};
    for (int i = 0; i < ANCESTRY_SIZE; i++) {
        process = process.parent ? process_stat_read(process.parent) : (struct process_stat){0};
        ancestry[i] = process_identity(&process);
    }
}

static int64_t process_start_time(const struct process_stat *process)
{
    const int64_t boot = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);
    return process->pid ? boot + process->start * (1000000000 / sysconf(_SC_CLK_TCK)) : 0;
}

enum { HAS_RANK = 1, HAS_SIZE = 2, HAS_MARK = 4, HAS_ID = 8 };

/* Whether `entry` is NAME=VALUE, with the value that this process has. */
static bool entry_matches(const char *entry, const char *name)
{
    const size_t length = strlen(name);
    if (!length || strncmp(entry, name, length) != 0 || entry[length] != '=')
        return false;
    const char *const value = variable(name);
    return value && strcmp(entry + length + 1, value) == 0;
}

static unsigned variables_matched(const struct launcher_variables *names, const char *entry)
{
    return entry_matches(entry, names->rank) * HAS_RANK | entry_matches(entry, names->size) * HAS_SIZE |
           entry_matches(entry, names->mark) * HAS_MARK | entry_matches(entry, names->id[0]) * HAS_ID;
}

static unsigned variables_set(const struct launcher_variables *names)
{
    return HAS_RANK | (variable(names->size) ? HAS_SIZE : 0) | (variable(names->mark) ? HAS_MARK : 0) |
           (variable(names->id[0]) ? HAS_ID : 0);
}

/* Those of the `present` launchers whose variables `pid` started with, and with the same values. */
static unsigned launchers_shared_with(pid_t pid, unsigned present)
{
    const int fd = proc_open(pid, "environ");
    if (fd < 0)
        return 0;
    unsigned matched[LAUNCHER_COUNT] = {0};
    char chunk[2048], entry[512];
    size_t used = 0;
    for (ssize_t length; (length = read(fd, chunk, sizeof chunk)) > 0;) {
        for (ssize_t at = 0; at < length; at++) {
            if (chunk[at]) {
                if (used < sizeof entry - 1)
                    entry[used++] = chunk[at];
                continue;
            }
            entry[used] = '\0';
            used = 0;
            for (int i = 0; i < LAUNCHER_COUNT; i++)
                if (present >> i & 1)
                    matched[i] |= variables_matched(&launchers[i], entry);
        }
    }
    close(fd);
    unsigned shared = 0;
    for (int i = 0; i < LAUNCHER_COUNT; i++)
        if (matched[i] == variables_set(&launchers[i]))
            shared |= 1U << i;
    return shared;
}

/* Variables are inherited, so a process has those of every launcher above it. The innermost is the
 * one whose variables are the first to go on the way up. `task` gets the last process that has them. */
static enum launcher launcher_innermost(unsigned present, struct process_stat *task)
{
    *task = process_stat_read(getpid());
    unsigned shared = 0;
    for (int depth = 0; depth < ANCESTORS_MAX; depth++) {
        shared = launchers_shared_with(task->parent, present);
        if (shared != present)
            break;
        *task = process_stat_read(task->parent);
    }
    unsigned inner = shared == present ? present : present & ~shared;

    /* Slurm starts a task with all the variables of srun or sbatch, wherever those got them. */
    const unsigned slurm = inner & (1U << SLURM_STEP | 1U << SLURM_SCRIPT);
    if (slurm && task->pid == variable_number("SLURM_TASK_PID"))
        inner = slurm;
    return (enum launcher)__builtin_ctz(inner);
}

static void run_set(struct job *job, uint64_t hash)
{
    snprintf(job->run, sizeof job->run, "%lld", (long long)(hash >> 1) | 1);
}

static void run_from_variables(struct job *job, const struct launcher_variables *names)
{
    uint64_t hash = 0;
    for (int i = 0; i < ID_PARTS; i++) {
        const char *const value = variable(names->id[i]);
        hash = hash_add(hash_add_bytes(hash, value, value ? strlen(value) : 0), '/');
    }
    if (variable(names->id[0]))
        run_set(job, hash);
}

/* Each command is then a run of its own, except that the tasks of a job array make one together. */
static struct job job_without_rank(void)
{
    const int array = variable_number("SLURM_ARRAY_JOB_ID");
    struct job job = {.rank = -1, .array_index = -1, .launched = loaded};
    if (array >= 0 && (job.array_index = variable_number("SLURM_ARRAY_TASK_ID")) >= 0) {
        snprintf(job.run, sizeof job.run, "%d", array);
        job.run_repeats = true;
        job.launched = 0;
    }
    return job;
}

/* MPICH's mpiexec gives no id, but its proxy on each node has the address at which it listens. */
static struct job job_of_hydra(struct job job, pid_t proxy)
{
    static const char option[] = " --control-port ";
    char command[PROC_TEXT_SIZE];
    proc_read(command, proxy, "cmdline");
    const char *const found = strstr(command, option);
    if (found) {
        const char *const address = found + strlen(option);
        run_set(&job, hash_add_bytes(0, address, strcspn(address, " ")));
    }
    job.run_repeats = true;
    if (*job.run)
        job.launched = 0; /* a rank may end before the proxies on other nodes start */
    return job;
}

/* Whether the variables of a step came to this process through a shell that is not one of its ranks. */
static bool is_in_slurm_shell(const struct process_stat *task)
{
    /* salloc's shell is a step with an id near 2^32. */
    if (variable_number("SLURM_STEP_ID") < 0)
        return true;
    if (task->pid != variable_number("SLURM_TASK_PID"))
        return false;
    /* In the shell of srun --pty, each command has a process group of its own. */
    if (task->has_terminal && task->group != getpgrp())
        return true;
    /* A batch script keeps the variables of the step that submitted it. */
    char command[PROC_TEXT_SIZE];
    proc_read(command, task->parent, "cmdline");
    return strstr(command, ".batch]");
}

static struct job job_of_slurm_step(struct job job, const struct process_stat *task)
{
    if (is_in_slurm_shell(task))
        return job_without_rank();
    /* A lone task may be a script or a shell too. */
    if (job.size == 1) {
        job = job_without_rank();
        if (job.array_index < 0) {
            job.rank = 0;
            job.size = 1;
        }
        return job;
    }
    job.run_repeats = variable("SLURM_PTY_PORT"); /* in case the shell of srun --pty cannot be seen */
    job.launched = 0;                             /* a task may end before those on other nodes start */
    return job;
}

static struct job job_identify(void)
{
    const unsigned present = launchers_present();
    if (!present)
        return job_without_rank();
    struct process_stat task;
    const enum launcher launcher = launcher_innermost(present, &task);
    if (launcher == SLURM_SCRIPT)
        return job_without_rank();

    const struct launcher_variables *const names = &launchers[launcher];
    const struct process_stat starter = process_stat_read(task.parent);
    struct job job = {.rank = variable_number(names->rank),
                      .size = variable_number(names->size),
                      .array_index = -1,
                      .task = process_identity(&task),
                      .launched = process_start_time(&starter)};
    if (job.size <= job.rank)
        job.size = 0;
    run_from_variables(&job, names);

    switch (launcher) {
    case SLURM_STEP:
        return job_of_slurm_step(job, &task);
    case HYDRA:
    case HYDRA_BY_PORT:
        return job_of_hydra(job, task.parent);
    case OPEN_MPI:
        /* The namespace is a host and a process id, which repeat in containers. Up to version 4
         * there is a random key too. */
        job.run_repeats = !variable(names->id[1]);
        break;
    case PMIX:
    case TORCHRUN: /* the user chooses the id, and by default it is "none" */
        job.run_repeats = true;
        break;
    case ANY_PMI:
    case LIKE_TORCHRUN:
    case ANY_RANK:
        job.task = 0; /* a container or a profile may have set these for a shell that has many runs */
        break;
    default:
        break;
    }
    return job;
}

struct job launcher_job(void)
{
    const int saved = errno;
    load_time_note(); /* for a caller in a constructor that ran before ours */
    struct job job = job_identify();
    job.started = loaded;
    errno = saved;
    return job;
}

bool job_follows(const struct job *job, const struct job *other, int64_t finished)
{
    if (*job->run && strcmp(job->run, other->run) != 0)
        return true;
    if (*job->run && !job->run_repeats)
        return false;
    if (job->size != other->size || finished <= job->launched)
        return true;
    /* A launcher starts each rank once. */
    return job->rank == other->rank && job->array_index == other->array_index && finished <= loaded &&
           (!job->task || job->task != other->task);
}
