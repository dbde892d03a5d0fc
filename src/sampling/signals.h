/* Which signals carry overflows, and whose handlers they had before.
 *
 * A pending signal outlives an exec, and a real-time one then kills the new program. So a counter
 * only ever raises a signal that is ignored by default. The published signal, which is real-time,
 * only ever comes from a POSIX timer or claims to, because an exec discards those. */
#pragma once

#include <papi.h>
#include <signal.h>
#include <stdbool.h>

typedef void signal_handler(int signal, siginfo_t *info, void *context);

/* The one signal that PAPI keeps for itself. */
int signals_published(void);
/* Whether a thread with this mask has asked for no handlers, by blocking the published signal. */
bool signals_are_held(const sigset_t *blocked);
/* Whether the published signal is waiting for the calling thread. */
bool signals_are_pending(void);
/* Every signal that may carry an overflow. */
void signals_list(sigset_t *set);

/* Installs `handler` for the published signal. */
int signals_take(signal_handler *handler);
/* Puts back the actions that were replaced. */
void signals_shutdown(void);

/* The signal and the interval of the timer. Zero leaves one as it is. */
PAPI_itimer_option_t signals_timer(void);
int signals_set_timer(int signal, int ns);

/* The callers of these two have entered a set, which keeps a shutdown from removing the handler. */

/* Finds a signal that counters may raise on a thread with this mask, and installs the handler for
 * it. Returns 0 if the program uses or blocks every candidate. */
int signals_for_counters(const sigset_t *blocked);
/* Sends the published signal to the calling thread, unless the last one is still pending. False if
 * it cannot. */
bool signals_send(void);

/* The handler passes each signal here. */
void signals_note_arrival(const siginfo_t *info);
/* Takes the published signal off the calling thread's queue. */
void signals_discard(void);
