/* Each thread's timer, its alternate stack, and the handler of its ticks. */
#pragma once

/* Starts the calling thread's timer, and has threads and forked children start theirs. */
void timers_start(void);
