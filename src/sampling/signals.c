#include "sampling/signals.h"

#include "components/registry.h"
#include "os/failure.h"
#include "os/local.h"
#include "os/lock.h"
#include "os/tid.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

enum { USUAL_INTERVAL_NS = 1000000 };

/* The signals that are ignored by default, less SIGCHLD and SIGCONT, which too much depends on. */
static const int harmless[] = {SIGURG, SIGWINCH};
enum { HARMLESS_COUNT = sizeof harmless / sizeof *harmless };

static atomic_int chosen_signal, chosen_interval;
static signal_handler *_Atomic ours;
static struct sigaction previous[NSIG]; /* zeros are the default action */
static THREAD_LOCAL atomic_bool sent;   /* by signals_send, and not yet received */

int signals_published(void)
{
    const int signal = chosen_signal;
    return signal ? signal : SIGRTMIN + OVERFLOW_SIGNAL_OFFSET;
}

void signals_list(sigset_t *set)
{
    sigemptyset(set);
    sigaddset(set, signals_published());
    for (int i = 0; i < HARMLESS_COUNT; i++)
        sigaddset(set, harmless[i]);
}

static void on_harmless(int signal, siginfo_t *info, void *context);

static signal_handler *handler_of(int signal)
{
    return signal < SIGRTMIN ? on_harmless : ours;
}

static bool handler_install(int signal, struct sigaction *before)
{
    struct sigaction action = {.sa_sigaction = handler_of(signal), .sa_flags = SA_SIGINFO | SA_RESTART};
    signals_list(&action.sa_mask);
    return sigaction(signal, &action, before) == 0;
}

static bool harmless_is_ours(int signal)
{
    struct sigaction now;
    if (sigaction(signal, NULL, &now) != 0 || now.sa_sigaction != on_harmless)
        return false;
    if (!(now.sa_flags & SA_SIGINFO))
        handler_install(signal, NULL);
    return now.sa_flags & SA_SIGINFO;
}

extern void __tsan_init(void) __attribute__((weak));

/* The kernel lays the two side by side on the stack, a little above its handler. ThreadSanitizer puts signals
 * off, and passes copies from elsewhere. Registers left over from an earlier call are not like either. */
static bool arguments_are_whole(int signal, const siginfo_t *info, const void *context)
{
    enum { DISTANCE_MAX = 8192, HEIGHT_MAX = 1 << 16, ADDRESS_MIN = 1 << 20 };
    const uintptr_t low = MIN((uintptr_t)info, (uintptr_t)context);
    const uintptr_t distance = MAX((uintptr_t)info, (uintptr_t)context) - low;
    const bool is_above = low - (uintptr_t)__builtin_frame_address(0) < HEIGHT_MAX;
    return (is_above || (__tsan_init && low >= ADDRESS_MIN)) && distance >= sizeof *info &&
           distance <= DISTANCE_MAX && info->si_signo == signal;
}

/* A program that takes one of these signals gets this function as the old handler. It may call it with
 * one argument, as readline does, or put it back with signal(). `info` and `context` may then be rubbish,
 * and the overflow waits for the timer. So it does while the program has the signal, lest the counter go on
 * calling the program's handler. To ask who has it takes a system call, so an answer serves a few calls. */
static void on_harmless(int signal, siginfo_t *info, void *context)
{
    enum { CALLS_PER_ANSWER = 8 };
    static THREAD_LOCAL volatile int trusted_calls;
    signal_handler *const handler = ours;
    if (!handler)
        return;
    const int saved = errno;
    const bool whole = arguments_are_whole(signal, info, context);
    if (!whole || trusted_calls <= 0)
        trusted_calls = harmless_is_ours(signal) && whole ? CALLS_PER_ANSWER : 0;
    if (trusted_calls > 0) {
        trusted_calls--;
        handler(signal, &(siginfo_t){.si_signo = signal}, context);
    }
    errno = saved;
}

int signals_take(signal_handler *handler)
{
    lock_take(LOCK_LEAF);
    ours = handler;
    struct sigaction before;
    const bool taken = handler_install(signals_published(), &before);
    if (taken && before.sa_sigaction != handler)
        previous[signals_published()] = before;
    const int status = taken ? PAPI_OK : fail_system(errno, "cannot install the handler for overflows");
    lock_release(LOCK_LEAF);
    return status;
}

static bool signal_take_if_unused(int signal)
{
    struct sigaction found;
    if (sigaction(signal, NULL, &found) != 0)
        return false;
    if (found.sa_handler != SIG_DFL && found.sa_sigaction != on_harmless)
        return false;
    if (found.sa_handler != SIG_DFL && found.sa_flags & SA_SIGINFO)
        return true;
    if (!handler_install(signal, &found))
        return false;
    if (found.sa_handler == SIG_DFL || found.sa_sigaction == on_harmless)
        return true;
    /* Another thread of the program has just installed a handler. */
    sigaction(signal, &found, NULL);
    return false;
}

int signals_for_counters(const sigset_t *blocked)
{
    /* While the published signal is blocked too, there is no telling which the thread will let in. */
    const bool undecided = signals_are_held(blocked);
    for (int i = 0; i < HARMLESS_COUNT; i++)
        if ((undecided || sigismember(blocked, harmless[i]) != 1) && signal_take_if_unused(harmless[i]))
            return harmless[i];
    return 0;
}

bool signals_are_held(const sigset_t *blocked)
{
    return sigismember(blocked, signals_published()) == 1;
}

bool signals_are_pending(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, signals_published()) == 1;
}

bool signals_send(void)
{
    /* A pending signal may be a real timer's, which the kernel takes back if that timer stops. */
    if (sent && signals_are_pending())
        return true;
    /* An exec discards the signals that say they come from a timer (flush_itimer_signals). */
    siginfo_t info = {.si_signo = signals_published(), .si_code = SI_TIMER};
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
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, signals_published());
    if (signals_are_pending())
        while (sigtimedwait(&wanted, NULL, &(struct timespec){0}) > 0)
            continue;
    sent = false;
    errno = saved;
}

void signals_shutdown(void)
{
    lock_take(LOCK_LEAF);
    for (int signal = 1; ours && signal < NSIG; signal++) {
        struct sigaction now;
        if (sigaction(signal, NULL, &now) != 0 || now.sa_sigaction != handler_of(signal))
            continue;
        /* Ignoring a signal discards those pending, in every thread. */
        sigaction(signal, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
        sigaction(signal, &previous[signal], NULL);
    }
    ours = NULL;
    chosen_signal = chosen_interval = 0;
    lock_release(LOCK_LEAF);
}

PAPI_itimer_option_t signals_timer(void)
{
    const int interval = chosen_interval;
    return (PAPI_itimer_option_t){ITIMER_PROF, signals_published(), interval ? interval : USUAL_INTERVAL_NS,
                                  0};
}

int signals_set_timer(int signal, int ns)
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
