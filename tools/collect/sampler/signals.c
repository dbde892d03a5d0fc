#include "signals.h"

#include "arch.h"
#include "libc.h"
#include "rules.h"
#include "sampler.h"

#include <errno.h>
#include <string.h>

static int sampling_signal;
static struct sigaction library_action, program_action;
static atomic_bool on_alternate_stack;

static THREAD_LOCAL void *stack_top;
static THREAD_LOCAL bool in_handler, has_timer;
static THREAD_LOCAL int timer_value;

struct delivery {
    siginfo_t *info;
    void *context;
};

static void deliver_to_library(void *argument)
{
    const struct delivery *delivery = argument;
    library_action.sa_sigaction(sampling_signal, delivery->info, delivery->context);
}

static void deliver_to_program(siginfo_t *info, ucontext_t *context)
{
    const struct sigaction action = program_action;
    if (action.sa_handler == SIG_IGN)
        return;
    if (action.sa_handler == SIG_DFL) {
        libc()->sigaction(sampling_signal, &action, NULL);
        raise(sampling_signal);
        return;
    }
    if (action.sa_flags & SA_RESETHAND)
        program_action.sa_handler = SIG_DFL;
    sigset_t mask;
    sigorset(&mask, &context->uc_sigmask, &action.sa_mask);
    sigaddset(&mask, sampling_signal);
    signals_restore(&mask);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(sampling_signal, info, context);
    else
        action.sa_handler(sampling_signal);
}

static void sample(siginfo_t *info, void *context)
{
    if (!stack_top || !library_action.sa_sigaction)
        return;
    const int error = errno;
    in_handler = true;
    /* The program's stack may be nearly full, or be a small one for signals or coroutines. */
    arch_call_on_stack(&(struct delivery){info, context}, deliver_to_library, stack_top);
    in_handler = false;
    errno = error;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    const bool from_counter = info->si_code >= POLL_IN && info->si_code <= POLL_HUP;
    const bool from_timer = info->si_code == SI_TIMER && has_timer && info->si_value.sival_int == timer_value;
    if (from_counter || from_timer)
        sample(info, context);
    else
        deliver_to_program(info, context);
}

/* When the user's queue of real-time signals is full, the kernel sends SIGIO in place of ours. */
static void on_spill(int number, siginfo_t *info, void *context)
{
    if (info->si_code == SI_KERNEL) {
        sample(info, context);
        return;
    }
    libc()->signal(number, SIG_DFL);
    raise(number);
}

static int handler_install(int number, void (*handler)(int, siginfo_t *, void *), struct sigaction *old)
{
    struct sigaction action = {.sa_sigaction = handler,
                               .sa_flags = SA_SIGINFO | SA_RESTART | (on_alternate_stack ? SA_ONSTACK : 0)};
    /* This includes what sigfillset leaves out for the C library's own use. */
    memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
    return libc()->sigaction(number, &action, old);
}

static bool is_crash(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL ||
           number == SIGTRAP || number == SIGSYS || number == SIGABRT;
}

/* An alternate stack that is kept for crashes alone may be too small, or long since freed. One that
 * takes other signals must be fit at any moment; and Go, which does so, has no room elsewhere. */
static bool wants_alternate_stack(int number, const struct sigaction *action)
{
    return action->sa_flags & SA_ONSTACK && !is_crash(number) && action->sa_handler != SIG_DFL &&
           action->sa_handler != SIG_IGN;
}

static void alternate_stack_adopt(void)
{
    struct sigaction spill;
    on_alternate_stack = true;
    handler_install(sampling_signal, on_signal, NULL);
    if (libc()->sigaction(SIGIO, NULL, &spill) == 0 && spill.sa_sigaction == on_spill)
        handler_install(SIGIO, on_spill, NULL);
}

int signals_init(void)
{
    /* Programs take real-time signals from the bottom, and runtimes the few at the top. */
    const int number = SIGRTMAX - 5;
    struct sigaction spill;
    if (libc()->sigaction(SIGIO, NULL, &spill) == 0 && spill.sa_handler == SIG_DFL)
        handler_install(SIGIO, on_spill, NULL);
    return handler_install(number, on_signal, &program_action) == 0 ? sampling_signal = number : 0;
}

void signals_use_stack(void *top)
{
    stack_top = top;
}

void signals_block(sigset_t *saved)
{
    sigset_t all;
    sigfillset(&all);
    libc()->pthread_sigmask(SIG_SETMASK, &all, saved);
}

void signals_restore(const sigset_t *saved)
{
    libc()->pthread_sigmask(SIG_SETMASK, saved, NULL);
}

void signals_hold_samples(bool hold)
{
    sigset_t set;
    sigemptyset(&set);
    if (sampling_signal && sigaddset(&set, sampling_signal) == 0)
        libc()->pthread_sigmask(hold ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL);
}

static int swap_action(struct sigaction *kept, const struct sigaction *action, struct sigaction *old)
{
    sigset_t mask;
    signals_block(&mask);
    const struct sigaction previous = *kept;
    if (action)
        *kept = *action;
    if (old)
        *old = previous;
    signals_restore(&mask);
    return 0;
}

WRAPPER(sigaction, int, (int number, const struct sigaction *action, struct sigaction *old))
{
    /* To the library, every other signal is in use, so it leaves them alone. */
    if (number != sampling_signal)
        return swap_action(&(struct sigaction){.sa_handler = SIG_IGN}, NULL, old);
    return swap_action(&library_action, action && action->sa_flags & SA_SIGINFO ? action : NULL, old);
}

/* The library keeps its counters off real-time signals, for fear of an exec. We see every exec coming. */
WRAPPER(signals_for_counters, int, (const sigset_t *blocked))
{
    (void)blocked;
    return sampling_signal;
}

/* The library falls back on a timer for a thread once the user's locked memory is spent. */
int __real_timer_create(clockid_t clock, struct sigevent *event, timer_t *timer);

WRAPPER(timer_create, int, (clockid_t clock, struct sigevent *event, timer_t *timer))
{
    has_timer = true;
    timer_value = event->sigev_value.sival_int;
    return __real_timer_create(clock, event, timer);
}

WRAPPER(sigprocmask, int, (int how, const sigset_t *set, sigset_t *old))
{
    return libc()->sigprocmask(how, set, old);
}

WRAPPER(pthread_sigmask, int, (int how, const sigset_t *set, sigset_t *old))
{
    return libc()->pthread_sigmask(how, set, old);
}

/* A child of vfork has its own actions, but our memory. */
static bool is_taken(int number)
{
    return number && number == sampling_signal && sampler_in_own_process();
}

INTERPOSED int sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
    if (act && !on_alternate_stack && wants_alternate_stack(sig, act)) {
        /* A library's constructor may run before ours. */
        if (!sampling_signal)
            on_alternate_stack = true;
        else if (sampler_in_own_process())
            alternate_stack_adopt();
    }
    if (is_taken(sig))
        return swap_action(&program_action, act, oact);
    struct sigaction changed;
    if (act && sampling_signal) {
        /* Handlers are sampled too, unless they run on a stack that may not hold two. One that may
         * interrupt itself has the room, and may count on leaving by longjmp with nothing blocked. */
        const bool cramped = (act->sa_flags & (SA_ONSTACK | SA_NODEFER)) == SA_ONSTACK;
        changed = *act;
        (cramped ? sigaddset : sigdelset)(&changed.sa_mask, sampling_signal);
        act = &changed;
    }
    const int result = libc()->sigaction(sig, act, oact);
    if (result == 0 && oact && oact->sa_sigaction == on_spill)
        *oact = (struct sigaction){.sa_handler = SIG_DFL};
    return result;
}

static sighandler_t swap_handler(sighandler_t handler, int flags)
{
    struct sigaction old;
    swap_action(&program_action, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, &old);
    return old.sa_handler;
}

static sighandler_t unless_ours(sighandler_t old)
{
    return (uintptr_t)old == (uintptr_t)on_spill ? SIG_DFL : old;
}

INTERPOSED sighandler_t signal(int sig, sighandler_t handler)
{
    return is_taken(sig) ? swap_handler(handler, SA_RESTART) : unless_ours(libc()->signal(sig, handler));
}

/* What `signal` becomes in a program compiled as strict ISO C. */
INTERPOSED sighandler_t __sysv_signal(int sig, sighandler_t handler)
{
    return is_taken(sig) ? swap_handler(handler, SA_RESETHAND)
                         : unless_ours(libc()->sysv_signal(sig, handler));
}

static const sigset_t *without_ours(const sigset_t *set, sigset_t *copy)
{
    if (!set || !sampling_signal)
        return set;
    *copy = *set;
    sigdelset(copy, sampling_signal);
    return copy;
}

/* A program that jumps out of a handler unblocks only the signals that it knows to be blocked. */
static const sigset_t *leaving_ours_open(int how, const sigset_t *set, sigset_t *copy)
{
    set = without_ours(set, copy);
    if (how == SIG_UNBLOCK && set == copy)
        sigaddset(copy, sampling_signal);
    return set;
}

/* libunwind blocks signals around its locks, with either call, depending on its release. In our handler
 * they already are; and where the program uses it too, ours must really be. */
static int mask_change(__typeof__(sigprocmask) *change, const void *caller, int how, const sigset_t *set,
                       sigset_t *old)
{
    if (in_handler) {
        if (old)
            sigfillset(old);
        return 0;
    }
    sigset_t copy;
    return change(how, rules_library_holds(caller) ? set : leaving_ours_open(how, set, &copy), old);
}

INTERPOSED int sigprocmask(int how, const sigset_t *set, sigset_t *oset)
{
    return mask_change(libc()->sigprocmask, __builtin_return_address(0), how, set, oset);
}

INTERPOSED int pthread_sigmask(int how, const sigset_t *newmask, sigset_t *oldmask)
{
    return mask_change(libc()->pthread_sigmask, __builtin_return_address(0), how, newmask, oldmask);
}

INTERPOSED int sigwait(const sigset_t *set, int *sig)
{
    sigset_t copy;
    return libc()->sigwait(without_ours(set, &copy), sig);
}

INTERPOSED int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
    sigset_t copy;
    return libc()->sigtimedwait(without_ours(set, &copy), info, timeout);
}

INTERPOSED int sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
    return sigtimedwait(set, info, NULL);
}

INTERPOSED int signalfd(int fd, const sigset_t *mask, int flags)
{
    sigset_t copy;
    return libc()->signalfd(fd, without_ours(mask, &copy), flags);
}
