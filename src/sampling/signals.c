#include "sampling/signals.h"

#include "components/registry.h"
#include "os/failure.h"
#include "os/local.h"
#include "os/lock.h"
#include "os/tid.h"
#include "sampling/overflow.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

enum { USUAL_INTERVAL_NS = 1000000 };

static atomic_int chosen_signal, chosen_interval;
static atomic_bool kept_open;
static signal_handler *_Atomic ours;
static struct sigaction previous[NSIG];
static THREAD_LOCAL atomic_bool sent; /* by signals_send, and not yet received */

int signals_main(void)
{
    const int signal = chosen_signal;
    return signal ? signal : SIGRTMIN + OVERFLOW_SIGNAL_OFFSET;
}

static bool signal_take(int signal, bool only_if_unused)
{
    struct sigaction before, action = {.sa_sigaction = ours, .sa_flags = SA_SIGINFO | SA_RESTART};
    if (sigaction(signal, NULL, &before) != 0)
        return false;
    if (before.sa_sigaction != ours) {
        if (only_if_unused && before.sa_handler != SIG_DFL)
            return true;
        previous[signal] = before;
    }
    sigemptyset(&action.sa_mask);
    sigaddset(&action.sa_mask, signals_main());
    sigaddset(&action.sa_mask, SIGURG);
    sigaddset(&action.sa_mask, SIGIO);
    return sigaction(signal, &action, NULL) == 0;
}

bool signals_main_is_blocked(void)
{
    sigset_t mask;
    return pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, signals_main()) == 1;
}

/* HPCToolkit's libmonitor stands in front of pthread_sigmask, so that the program can block any
 * signal but the published one. */
static bool main_is_kept_open(void)
{
    sigset_t wanted, before;
    sigemptyset(&wanted);
    sigaddset(&wanted, signals_main());
    if (pthread_sigmask(SIG_BLOCK, &wanted, &before) != 0)
        return false;
    const bool open = !signals_main_is_blocked();
    if (sigismember(&before, signals_main()) != 1)
        pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
    return open;
}

int signals_take(signal_handler *handler)
{
    if (main_is_kept_open())
        kept_open = true;
    lock_take(LOCK_LEAF);
    ours = handler;
    /* When the user's queue of real-time signals is full, the kernel sends SIGIO, which kills. */
    const bool taken =
        signal_take(signals_main(), false) && signal_take(SIGIO, true) && signal_take(SIGURG, true);
    const int status = taken ? PAPI_OK : fail_system(errno, "cannot install the handler for overflows");
    lock_release(LOCK_LEAF);
    return status;
}

int signals_for_counter(bool in_kernel)
{
    struct sigaction now;
    if (sigaction(SIGURG, NULL, &now) != 0 || now.sa_sigaction != ours)
        return signals_main();
    /* Such a counter is bound to overflow inside execve. */
    if (in_kernel)
        return SIGURG;
    /* Whoever named the published signal, or let only that one through, is counting on it. */
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    const bool singled_out = sigismember(&mask, SIGURG) == 1 && sigismember(&mask, signals_main()) == 0;
    return chosen_signal || kept_open || singled_out ? signals_main() : SIGURG;
}

bool signals_send(void)
{
    /* A pending signal may be a real timer's, which the kernel takes back if that timer stops. */
    sigset_t pending;
    if (sent && sigpending(&pending) == 0 && sigismember(&pending, signals_main()) == 1)
        return true;
    /* An exec discards the signals that say they come from a timer (flush_itimer_signals). */
    siginfo_t info = {.si_signo = signals_main(), .si_code = SI_TIMER};
    info.si_value.sival_int = PAPI_NULL;
    sent = true;
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), current_tid(), info.si_signo, &info) == 0)
        return true;
    sent = false;
    return false;
}

void signals_note_arrival(const siginfo_t *info)
{
    if (info->si_code == SI_TIMER && info->si_value.sival_int == PAPI_NULL)
        sent = false;
}

void signals_discard(void)
{
    const int saved = errno;
    sigset_t blocked, wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, signals_main());
    if (sigpending(&blocked) == 0 && sigismember(&blocked, signals_main()) == 1)
        while (sigtimedwait(&wanted, NULL, &(struct timespec){0}) > 0)
            continue;
    sent = false;
    errno = saved;
}

void overflow_shutdown(void)
{
    lock_take(LOCK_LEAF);
    for (int signal = 1; ours && signal < NSIG; signal++) {
        struct sigaction now;
        if (sigaction(signal, NULL, &now) != 0 || now.sa_sigaction != ours)
            continue;
        /* Ignoring a signal discards those pending, in every thread. */
        sigaction(signal, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
        sigaction(signal, &previous[signal], NULL);
    }
    ours = NULL;
    chosen_signal = chosen_interval = 0;
    kept_open = false;
    lock_release(LOCK_LEAF);
}

PAPI_itimer_option_t overflow_timer(void)
{
    const int interval = chosen_interval;
    return (PAPI_itimer_option_t){ITIMER_PROF, signals_main(), interval ? interval : USUAL_INTERVAL_NS, 0};
}

int overflow_set_timer(int signal, int ns)
{
    if (ns < 0 || signal < 0 || signal >= NSIG)
        return fail(PAPI_EINVAL, "the timer needs a signal number and an interval that is not negative");
    /* Old clients name the signal of an interval timer, which the per-thread timers do not need. */
    if (signal >= SIGRTMIN)
        chosen_signal = signal;
    if (ns)
        chosen_interval = ns;
    /* A set that has a threshold already will use the new signal from its next start. */
    signal_handler *const handler = ours;
    return handler && signal >= SIGRTMIN ? signals_take(handler) : PAPI_OK;
}
