/* Each thread's timer, its alternate stack, and the handler of its ticks. */
#pragma once

#include <stdbool.h>

/* Starts the calling thread's timer, and has threads and forked children start theirs. Only the first call
 * does anything, which may come early, when a library's constructor makes a thread. */
void timers_start(void);

/* Stops them all for good. A seccomp filter may kill the program for any call of ours. */
void timers_stop_for_filter(void);

/* Makes way for a system call of the program's, given its number and first argument. If this returns true,
 * `timers_after_call` must follow the call. */
bool timers_before_call(long number, long first);
void timers_after_call(void);
