#include "sampling/timer.h"

#include "sampling/signals.h"

#include <errno.h>

enum { WATCHDOG_NS = 20000000, SECOND = 1000000000 };

int timer_open(const struct eventset *set)
{
    struct sampling *const sampling = set->sampling;
    const int signal = signals_published();
    if (sampling->timer_signal == signal)
        return 0;
    timer_close(sampling, false);
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = signal, .sigev_value.sival_int = set->handle};
    event._sigev_un._tid = set->target.tid;
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &sampling->timer) != 0)
        return errno;
    sampling->timer_signal = signal;
    return 0;
}

void timer_close(struct sampling *sampling, bool forked)
{
    if (sampling->timer_signal && !forked)
        timer_delete(sampling->timer);
    sampling->timer_signal = 0;
}

bool timer_polls(const struct sampling *sampling)
{
    return sampling->has_timer_source || !sampling->counter_signal;
}

void timer_wind(const struct sampling *sampling)
{
    /* One quick tick at a time, so that a slow handler leaves the program a whole interval. */
    const int ns = timer_polls(sampling) ? signals_timer().ns : WATCHDOG_NS;
    const struct itimerspec times = {.it_value = {ns / SECOND, ns % SECOND}, .it_interval = {0, WATCHDOG_NS}};
    if (sampling->timer_signal)
        timer_settime(sampling->timer, 0, &times, NULL);
}

void timer_halt(const struct sampling *sampling)
{
    if (sampling->timer_signal)
        timer_settime(sampling->timer, 0, &(struct itimerspec){0}, NULL);
}
