/* The threads of another process, from /proc. One that has ended and awaits its parent is not alive. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

bool thread_is_alive(pid_t tid);

/* Those that are alive. `*tids` starts as NULL, and is to be freed. */
size_t threads_list(pid_t pid, pid_t **tids);

/* Whether any of its threads is. */
bool process_is_alive(pid_t pid);

/* The processes that are children of a thread. `*pids` starts as NULL, and is to be freed. */
size_t thread_children(pid_t pid, pid_t tid, pid_t **pids);

/* Names a few of those that are alive, as "sh (process 12), make (process 15)". Free the result, which is
 * NULL if none is. */
char *processes_name(const pid_t *pids, size_t count);
