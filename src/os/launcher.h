/* Which process of which parallel job this is, from what its launcher says.
 * It uses only libc and does not allocate, so the tools compile it in too. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct job {
    int rank;        /* -1 if no launcher started this process as one */
    int size;        /* 0 if unknown */
    int array_index; /* for a process with no rank in a task of a job array; otherwise -1 */

    /* A number that the ranks of one launch share, and that differs between launches unless
     * `run_repeats`. Empty if the launcher gives none. In a job array, it is the array's id. */
    char run[24];
    bool run_repeats;

    /* These tell launches apart where `run` does not. Each is 0 if unknown. */
    int64_t task;     /* stands for the process that the launcher started: this one, or an ancestor */
    int64_t launched; /* no process of this run ended earlier; nanoseconds on CLOCK_REALTIME */

    int64_t started; /* this program, on the same clock; a forked child has its parent's time */
};

struct job launcher_job(void);

/* Numbers that stand for this process, its parent and so on, on this host. An exec keeps them. Those that
 * cannot be seen are 0. */
enum { ANCESTRY_SIZE = 8 };
void launcher_ancestry(int64_t ancestry[ANCESTRY_SIZE]);
int ancestry_pid(int64_t number);

/* Whether `other`, of a process that ended at `finished`, belongs to an earlier run than `job`,
 * which is this process's. Some launches are told apart only by a process of the same rank or
 * array index, so ask about that one too. */
bool job_follows(const struct job *job, const struct job *other, int64_t finished);

/* A task's later command sets aside only that task's results, since the other tasks go at their own pace.
 * They go to a folder named by this format: the present one, `run`, and a count of the task's commands
 * from 1. */
#define ARRAY_FOLDER_FORMAT "%s-array%s-%d"
