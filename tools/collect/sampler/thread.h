/* Sampling one thread: its event set, and what happens at each overflow. */
#pragma once

#include <stdbool.h>

/* Call before the library starts, so that at a thread's exit our clean-up runs before its. */
bool threads_init(void);

/* Samples the calling thread until it exits. A failure is noted in the journal. */
void thread_begin(void);

/* Puts in the journal what has been counted or lost since this thread's last sample. */
void thread_settle(void);

/* In a forked child: drops the parent's state for the calling thread. */
void thread_forget(void);
