/* A thread that calls one function at a steady rate for a short while, unnoticed by the program.
 *
 * It is made with clone(), not pthread_create(), which is unsafe in a signal handler, is intercepted by
 * profilers, and would put malloc, stdio and std::shared_ptr on their slower paths for the rest of a
 * single-threaded program's life. So the function may use neither libc nor thread-local variables. */
#pragma once

#include <stdbool.h>

enum { TICK_NS = 10000000 };

/* Returns whether it wants another call, which after the `last` it must not. */
typedef bool tick_function(bool last);

/* Looks at the libraries that the program has loaded. Call it before ticker_start, outside any signal
 * handler. */
void ticker_prepare(void);

/* From here on, the thread does not share the only CPU that its caller has. */
void ticker_note_switch_counter(void);

/* The caller has blocked all signals. False if another thread is on its way or has not yet gone,
 * if one could harm this program (os/thread_hazards.h), or if the kernel refuses. Safe in a signal handler.
 */
bool ticker_start(tick_function *tick);

/* Returns once the thread has gone. None starts until each such call has had its ticker_resume. */
void ticker_suspend(void);
void ticker_resume(void);
