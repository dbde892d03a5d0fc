#include "sampling/delivery.h"

#include "os/clock.h"
#include "os/failure.h"
#include "os/local.h"
#include "sampling/round.h"
#include "sampling/signals.h"
#include "sampling/timer.h"

#include <errno.h>

enum {
    WATCHED_MAX = 16,
    LONG_ROUND_NS = 100000,
};

/* Handles plus 1. An entry may be stale, so each use checks the set. */
static THREAD_LOCAL atomic_int watched[WATCHED_MAX];

/* The delivery that this thread has begun and not ended. */
static THREAD_LOCAL volatile struct {
    uintptr_t frame; /* or 0 */
    int signal;      /* one that it keeps blocked */
    bool in_handler;
} current;

/* NOLINTBEGIN(bugprone-macro-parentheses): `handle` is being declared */
#define FOR_EACH_WATCHED(handle)                                                                             \
    for (int index = 0, handle; index < WATCHED_MAX && (handle = watched[index] - 1) >= 0; index++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A jump out of a handler shows in the stack, or else in the mask that siglongjmp has restored.
 * `blocked` is the thread's mask, or NULL to ask for it. */
static bool delivery_continues(const sigset_t *blocked)
{
    if ((uintptr_t)__builtin_frame_address(0) > current.frame)
        return false;
    if (!current.in_handler)
        return true;
    sigset_t mask;
    if (!blocked)
        pthread_sigmask(SIG_BLOCK, NULL, &mask);
    return sigismember(blocked ? blocked : &mask, current.signal) == 1;
}

bool delivery_is_under_way(void)
{
    return delivery_continues(NULL);
}

static void set_pause(const struct eventset *set)
{
    FOR_EACH_TRIGGER (member, set)
        trigger_pause(set, member);
    if (set->sampling->exclusion)
        exclusion_freeze(set->sampling->exclusion);
    set->sampling->paused = true;
    set->sampling->interrupted = false;
}

/* The program may have changed its handlers or its mask since the last look. */
static void counters_reroute(const struct eventset *set, const sigset_t *blocked)
{
    set->sampling->counter_signal = signals_for_counters(blocked);
    FOR_EACH_TRIGGER (member, set)
        FOR_EACH_RING (ring, member->trigger)
            ring_route(ring, set->target.tid, set->sampling->counter_signal);
}

static void set_govern(const struct eventset *set, const struct round *round, bool interrupted)
{
    struct governor *const governor = &set->sampling->governor;
    if (!interrupted)
        governor_note(governor, round->context, clock_real_ns());
    else if (governor_judge(governor, round->context, round->begin, clock_real_ns()))
        FOR_EACH_TRIGGER (member, set)
            trigger_slow_down(member);
}

/* `by_timer` says that the published signal brought the round. */
static void set_resume(const struct eventset *set, const struct round *round, bool by_timer)
{
    struct sampling *const sampling = set->sampling;
    sampling->paused = false;
    if (by_timer) {
        const bool polled = timer_polls(sampling);
        if (sampling->has_counter_source)
            counters_reroute(set, &round->context->uc_sigmask);
        if (polled != timer_polls(sampling) || (polled && round->ticks))
            timer_wind(sampling);
    }
    set_govern(set, round, round->prompt && sampling->interrupted);
    if (sampling->exclusion && triggers_are_quiet(set))
        exclusion_cancel(sampling->exclusion);
    else if (sampling->exclusion)
        exclusion_thaw(sampling->exclusion);
    FOR_EACH_TRIGGER (member, set)
        trigger_resume(set, member);

    /* Another thread has stopped the set meanwhile, and we may have undone that. */
    if (!sampling->armed) {
        timer_halt(sampling);
        FOR_EACH_TRIGGER (member, set)
            trigger_pause(set, member);
    }
}

static void deliver(struct round *round, int signal, bool by_timer)
{
    current.in_handler = false;
    current.signal = signal;
    current.frame = (uintptr_t)__builtin_frame_address(0);
    round->in_handler = &current.in_handler;
    struct pass pass;
    FOR_EACH_WATCHED (handle) {
        if (sampled_enter(handle, &pass)) {
            set_pause(pass.set);
            eventset_leave(&pass);
        }
    }
    round->begin = clock_real_ns();
    FOR_EACH_WATCHED (handle)
        round_run(round, handle);
    /* A tick that fell due during the handlers would come before the program could run. */
    if (by_timer && round->ticks && clock_real_ns() - round->begin > LONG_ROUND_NS)
        signals_discard();
    FOR_EACH_WATCHED (handle) {
        if (!sampled_enter(handle, &pass))
            continue;
        if (pass.set->sampling->paused)
            set_resume(pass.set, round, by_timer);
        eventset_leave(&pass);
    }
    current.frame = 0;
}

/* Leaves the overflows in their rings until the program lets the published signal in. */
static bool deliver_later(struct round *round)
{
    bool sent = true;
    round->begin = clock_real_ns();
    FOR_EACH_WATCHED (handle) {
        struct pass pass;
        if (!sampled_enter(handle, &pass))
            continue;
        sent = signals_send();
        /* A dedicated counter soon pauses, whereas the set's own would go on interrupting. */
        if (sent && eventset_counters_sample(pass.set))
            set_govern(pass.set, round, true);
        eventset_leave(&pass);
    }
    return sent;
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    const int saved = errno;
    const sigset_t *const blocked = &((const ucontext_t *)context)->uc_sigmask;
    const bool by_timer = info->si_code == SI_TIMER;
    struct round round = {
        .context = context,
        .ticks = by_timer && info->si_value.sival_int != PAPI_NULL,
        .prompt = !by_timer,
        .dropped = signal != signals_published() && signals_are_held(blocked),
    };
    signals_note_arrival(info);
    /* HPCToolkit's libmonitor lets nothing block the published signal, so a tick may interrupt us. */
    if (!delivery_continues(blocked) && !(round.dropped && deliver_later(&round)))
        deliver(&round, signal, by_timer);
    errno = saved;
}

/* Whether a call is due. With `timer_only`, the events that can interrupt are left out. */
static bool set_is_in_arrears(const struct eventset *set, bool timer_only)
{
    long long counts[set->member_count];
    if (eventset_since_start(set, counts) != PAPI_OK)
        return false;
    FOR_EACH_TRIGGER (member, set) {
        struct trigger *const trigger = member->trigger;
        if (timer_only && trigger->ring_count)
            continue;
        if (trigger_arrears(member, counts[member - set->members]) > 0)
            return true;
        FOR_EACH_RING (ring, trigger)
            if (ring_peek(ring).samples)
                return true;
    }
    return false;
}

static bool thread_is_in_arrears(void)
{
    bool found = false;
    FOR_EACH_WATCHED (handle) {
        struct pass pass;
        if (!found && sampled_enter(handle, &pass)) {
            found = pass.set->sampling->has_timer_source && set_is_in_arrears(pass.set, true);
            eventset_leave(&pass);
        }
    }
    return found;
}

/* A component has seen a count move on this thread, so the calls need not wait for a tick. */
static void on_count_change(void)
{
    ucontext_t context;
    if (delivery_is_under_way() || !thread_is_in_arrears() || getcontext(&context) != 0 ||
        signals_are_held(&context.uc_sigmask))
        return;
    sigset_t ours;
    signals_list(&ours);
    pthread_sigmask(SIG_BLOCK, &ours, NULL);
    deliver(&(struct round){.context = &context, .ticks = true}, SIGURG, false);
    pthread_sigmask(SIG_SETMASK, &context.uc_sigmask, NULL);
}

int delivery_install(void)
{
    component_on_count_change(on_count_change);
    component_on_handler_check(delivery_is_under_way);
    return signals_take(on_signal);
}

void delivery_settle(const struct eventset *set)
{
    /* The caller is a handler, or has jumped out of one. */
    if (set->sampling->paused)
        return;
    /* A signal that is blocked now would come too late, and perhaps to someone else's handler. */
    sigset_t blocked;
    if (set_is_in_arrears(set, false) && pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 &&
        !signals_are_held(&blocked)) {
        set->sampling->ending = true;
        signals_send();
    }
}

void delivery_flush(void)
{
    FOR_EACH_WATCHED (handle) {
        struct pass pass;
        if (sampled_enter(handle, &pass)) {
            eventset_leave(&pass);
            return;
        }
    }
    signals_discard();
}

int delivery_watch(int handle)
{
    FOR_EACH_WATCHED (other)
        if (other == handle)
            return PAPI_OK;
    for (int i = 0; i < WATCHED_MAX; i++) {
        struct pass pass;
        if (!watched[i] || !sampled_enter(watched[i] - 1, &pass)) {
            watched[i] = handle + 1;
            return PAPI_OK;
        }
        eventset_leave(&pass);
    }
    return fail(PAPI_ECOUNT, "at most %d sets with overflows can run on one thread", WATCHED_MAX);
}
