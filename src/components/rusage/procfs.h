/* What /proc says of a thread or a process, read in a way that is safe in a signal handler and in PAPI_read:
 * with no allocation, no cancellation point, little stack, and errno left alone.
 * Functions return 0 or a negative errno value, which is -ESRCH if the thread has gone. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct proc_stat {
    char state;
    pid_t parent;
    uint64_t minor_faults, major_faults, threads, start_time;
    uint64_t children_minor_faults, children_major_faults, children_ticks; /* of those waited for */
};

struct proc_status {
    pid_t process;
    uint64_t switches;
};

/* With `tid` 0, the faults are those of every thread that the process has had. */
int proc_read_stat(pid_t process, pid_t tid, struct proc_stat *stat);
int proc_read_status(pid_t process, pid_t tid, struct proc_status *status);
/* It lags by up to a scheduler's tick while the thread runs. -ENOTSUP if the kernel does not give it. */
int proc_read_run_time(pid_t process, pid_t tid, uint64_t *ns);

/* A result other than 0 ends the walk and is returned. -ENOTSUP if the kernel does not list children. */
typedef int child_visitor(pid_t child, void *context);
int proc_visit_children(pid_t process, child_visitor *visit, void *context);
