/* The kernel's own accounts of CPU time, page faults and context switches, which need no perf_event.
 * They come from getrusage and the CPU clocks where those reach, and otherwise from /proc.
 *
 * Functions return 0 or a negative errno value, which is -ESRCH for a thread or process that has gone.
 * They keep no descriptor, leave errno alone, and are safe in a signal handler. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum account { CPU_NS, MINOR_FAULTS, MAJOR_FAULTS, CONTEXT_SWITCHES, ACCOUNTS };

struct accounts {
    uint64_t of[ACCOUNTS];
    /* A process that is still running, whose ended threads and children have switched unseen; or 0. */
    pid_t lacks_switches;
    bool is_short; /* children ended too quickly to follow, so some may be missing until the next reading */
};

struct task_identity {
    pid_t process, parent;
    uint64_t threads;
    uint64_t start_time; /* tells it from a later thread with the same id */
};

int task_identify(pid_t tid, struct task_identity *identity);
/* Returns -ESRCH if the id now belongs to a later thread. */
int task_check_same(pid_t tid, const struct task_identity *identity);
bool caller_has_children(void);

/* Each adds to `sum` at least the accounts in `wanted`, which has a bit for each. */
int accounts_of_caller(unsigned wanted, struct accounts *sum);
int accounts_of_own_threads(struct accounts *sum);
int accounts_of_thread(pid_t process, pid_t tid, unsigned wanted, struct accounts *sum);
/* Fills them all for a process that has one thread and has waited for no child, as between a fork and an
 * exec. False for any other. */
bool accounts_of_new_process(pid_t process, struct accounts *accounts);
/* Adds every thread that a process has had, the children that it has waited for, and likewise all of its
 * living descendants. -ENOTSUP if the kernel does not list children, and -ELOOP if they nest too deeply. */
int accounts_of_tree(pid_t process, struct accounts *sum);
