/* The sampling signal, kept working whatever the program does with its own.
 *
 * The program cannot block it, wait for it or replace its handler. It can still use the same
 * number: those that do not come from a counter go to the action that it set. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Installs the handler, and returns the signal's number, or 0. */
int signals_init(void);

/* Lets this thread take samples, on the stack that ends at `top`; with NULL, they are dropped. */
void signals_use_stack(void *top);

/* Blocks every signal, and puts the mask back. */
void signals_block(sigset_t *saved);
void signals_restore(const sigset_t *saved);

/* Blocks or unblocks the sampling signal alone. */
void signals_hold_samples(bool hold);
