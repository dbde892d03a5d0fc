/* A library of the program's may have its own version of a function that the sampler stands in for. Ours
 * comes first and hides it, so wherever ours would not call the next definition anyway, it looks here. */
#pragma once

typedef long hidden_function(long first, ...);

/* Each is NULL if the next definition is the C library's. */
extern struct hidden_functions {
    hidden_function *syscall, *prctl, *sigaltstack, *mlockall, *sched_yield;
    hidden_function *execv, *execvp, *execl, *execle, *execlp;
} hidden;

void hidden_functions_find(void);
