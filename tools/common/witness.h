/* Telling a signal that was sent to the tool alone from one that reached the command too.
 *
 * mpirun signals a process group, and Slurm and systemd each process of a job. To pass such a signal on would
 * deliver it twice, and a signal does not say where else it went. So an idle process with every signal
 * blocked stands beside the command. It is a `cat`, so that `pkill tally` does not reach it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Does nothing if there is one already. It ends with the tool. */
void witness_start(void);
void witness_end(void);
/* 0 if there is none. */
pid_t witness_pid(void);

/* For a signal that the tool has just taken. False if that cannot be told. */
bool witness_has_had(int signal);
