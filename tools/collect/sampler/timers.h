/* Each thread's timer, its alternate stack, and the handler of its ticks. */
#pragma once

/* Starts the calling thread's timer, and has threads and forked children start theirs. Only the first call
 * does anything, which may come early, when a library's constructor makes a thread. */
void timers_start(void);

/* Stops them all for good. A seccomp filter may kill the program for any call of ours. */
void timers_stop_for_filter(void);

/* Our version of a function of the C library's that can install a filter, or NULL for any other name. */
void *timers_stand_in(const char *name);
