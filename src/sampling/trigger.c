#include "sampling/trigger.h"

#include "os/arch/arch.h"
#include "os/failure.h"
#include "sampling/signals.h"
#include "sets/parts.h"

enum {
    /* To pause and resume a counter costs a quarter of an overflow. It is left running around
     * handlers that have run this often without causing its event, as is usual for page faults. */
    CLEAN_ROUNDS = 8,
    RUNNING_CREDIT = 32,
    POSTPONED_MAX = 32,
    HEAVY_FRACTION = 8,       /* of a threshold, caused by one call */
    CLOCK_PERIOD_MIN = 10000, /* the kernel's floor, in nanoseconds */
};

static const struct slot *member_slot(const struct eventset *set, const struct member *member)
{
    return &set->slots[member->slots[0]];
}

static bool trigger_runs_on(const struct eventset *set, const struct trigger *trigger)
{
    return trigger->clean_rounds == CLEAN_ROUNDS && set->sampling->counter_signal;
}

static int trigger_credit(const struct eventset *set, const struct trigger *trigger)
{
    if (!set->sampling->counter_signal)
        return RING_CAPACITY;
    /* After multiplexing or throttling, the count cannot show what a paused counter has missed. */
    const bool inexact = set->target.multiplex || set->sampling->governor.throttles;
    return inexact || trigger_runs_on(set, trigger) ? RUNNING_CREDIT : 1;
}

static int dedicated_read(const struct member *member, uint64_t *count)
{
    return member->definition->terms[0]->component->read(member->trigger->dedicated, count, NULL);
}

/* Returns how many of its events the handlers have just caused. */
static uint64_t handlers_weigh(const struct eventset *set, const struct member *member)
{
    struct trigger *const trigger = member->trigger;
    const uint64_t excluded = exclusion_amount(set->sampling->exclusion, member_slot(set, member)->channel);
    const uint64_t events = excluded - trigger->excluded;
    const long long calls = trigger->delivered - trigger->delivered_then;
    if (calls > 0 && trigger->handler)
        trigger->handler_is_heavy = events / calls > member->threshold / HEAVY_FRACTION;
    trigger->excluded = excluded;
    trigger->delivered_then += calls;
    return events;
}

static int ring_rewind(const struct eventset *set, const struct member *member, struct ring *ring)
{
    ring_drain(ring);
    int error = ring_route(ring, set->target.tid, set->sampling->counter_signal);
    /* Credit cannot be given without running the counter, and none at all means no limit. */
    const int credit = trigger_credit(set, member->trigger);
    if (!error && member->trigger->dedicated && ring->credit <= credit / 2) {
        /* No overflow may spend it meanwhile. */
        error = ring_set_period(ring, INT32_MAX);
        if (!error)
            error = ring_resume(ring, credit);
        ring_pause(ring);
        ring_drain(ring);
    }
    ring->paused = false;
    return error || ring->period == (uint64_t)member->threshold ? error
                                                                : ring_set_period(ring, member->threshold);
}

/* A counter goes on with the period that its last run left unfinished, or runs shorter than a threshold would
 * never be sampled. A dedicated counter's samples say where that ends. The set's own follows its count. */
static void period_carry(const struct eventset *set, const struct member *member)
{
    struct trigger *const trigger = member->trigger;
    const bool goes_on = trigger->ring_count && trigger->rings[0].period == (uint64_t)member->threshold;
    trigger->anticipated &= goes_on && trigger->dedicated;
    trigger->carried = 0;
    if (!trigger->ring_count || trigger->dedicated)
        return;
    const uint64_t start = eventset_row(set, ROW_START)[slot_channel(set, member_slot(set, member))];
    trigger->period_origin = goes_on ? trigger->period_origin : start;
    trigger->carried = (long long)((start - trigger->period_origin) % member->threshold);
}

int trigger_rewind(const struct eventset *set, const struct member *member)
{
    struct trigger *const trigger = member->trigger;
    trigger->period = member->threshold;
    trigger->accounted = trigger->delivered = trigger->awaited = 0;
    trigger->sampled = trigger->skipped = trigger->backlog = trigger->delivered_then = 0;
    trigger->clean_rounds = 0;
    period_carry(set, member);
    /* The first signal is slow, and a clock would find several overflows before its handler is known. */
    trigger->handler_is_heavy = trigger->handler && trigger->ring_count && trigger->rings[0].skips;
    if (trigger->ring_count)
        handlers_weigh(set, member);
    FOR_EACH_RING (ring, trigger) {
        const int error = ring_rewind(set, member, ring);
        if (error)
            return fail_system(-error, "cannot set up a counter to signal its overflows");
    }
    return trigger->dedicated && trigger->rings[0].skips ? dedicated_read(member, &trigger->dedicated_origin)
                                                         : PAPI_OK;
}

void trigger_pause(const struct eventset *set, const struct member *member)
{
    if (member->trigger->dedicated && !trigger_runs_on(set, member->trigger))
        FOR_EACH_RING (ring, member->trigger)
            ring_pause(ring);
}

/* Overflows cost most where every event is one, and there the ring shows each event without a read. */
bool triggers_are_quiet(const struct eventset *set)
{
    const struct trigger *const trigger = set->members[0].trigger;
    if (!trigger || set->member_count > 1 || set->target.multiplex || !trigger->dedicated ||
        trigger->ring_count != 1)
        return false;
    const struct ring *const ring = trigger->rings;
    return ring->is_exact && ring->period == 1 && !ring->paused && ring->credit > 0 &&
           !set->sampling->governor.throttles && ring_peek(ring).samples == 0;
}

static struct ring_news rings_drain(const struct eventset *set, struct trigger *trigger)
{
    struct ring_news all = {0};
    FOR_EACH_RING (ring, trigger) {
        /* Marked before the drain, so that another thread's read sees one or the other. */
        if (!trigger->dedicated && ring_peek(ring).throttles)
            set->sampling->untrue = true;
        const struct ring_news news = ring_drain(ring);
        all.samples += news.samples;
        all.throttles += news.throttles;
        all.in_kernel |= news.in_kernel;
    }
    if (all.throttles)
        set->sampling->governor.throttles += all.throttles;
    return all;
}

/* For a dedicated counter that has counted events of a handler. */
static void period_restart(struct trigger *trigger)
{
    FOR_EACH_RING (ring, trigger) {
        ring_pause(ring);
        ring_drain(ring);
        ring_set_period(ring, trigger->period);
    }
}

void trigger_resume(const struct eventset *set, const struct member *member)
{
    struct trigger *const trigger = member->trigger;
    if (trigger->ring_count == 0)
        return;
    const bool clean = handlers_weigh(set, member) == 0 && !set->target.multiplex;
    if (!trigger->dedicated) {
        /* The set's own counter has run on, and these samples are the handlers'. */
        rings_drain(set, trigger);
        return;
    }
    if (!clean && !trigger->rings[0].paused)
        period_restart(trigger);
    trigger->clean_rounds = clean ? trigger->clean_rounds + (trigger->clean_rounds < CLEAN_ROUNDS) : 0;
    FOR_EACH_RING (ring, trigger)
        ring_resume(ring, trigger_credit(set, trigger));
}

void trigger_slow_down(const struct member *member)
{
    struct trigger *const trigger = member->trigger;
    if (trigger->period < UINT64_C(1) << 60)
        trigger->period *= 2;
    FOR_EACH_RING (ring, trigger)
        ring_set_period(ring, trigger->period);
}

/* Whether the set's frozen count says exactly how many overflows should have come. */
static bool count_is_exact(const struct eventset *set, const struct member *member)
{
    return exclusion_is_frozen(set->sampling->exclusion) && !set->target.multiplex &&
           member->definition->data_type != PAPI_DATATYPE_FP64 &&
           (!member->trigger->rings[0].skips || member->threshold >= CLOCK_PERIOD_MIN);
}

static long long frozen_count(const struct eventset *set, const struct member *member)
{
    const struct slot *const slot = member_slot(set, member);
    return (long long)(exclusion_latest(set->sampling->exclusion, slot->channel) -
                       eventset_row(set, ROW_START)[slot_channel(set, slot)]);
}

/* A clock of user mode counts kernel time too, but takes no samples there. Those overflows are lost,
 * since to make them up would charge that time to the wrong code. Returns how many more there are. */
static long long skips_write_off(const struct member *member)
{
    struct trigger *const trigger = member->trigger;
    uint64_t count;
    if (dedicated_read(member, &count) != PAPI_OK)
        return 0;
    const long long passed = (long long)((count - trigger->dedicated_origin) / member->threshold);
    const long long more = passed - trigger->sampled - trigger->skipped;
    if (more <= 0)
        return 0;
    trigger->skipped += more;
    trigger->accounted += more;
    return more;
}

/* For a tick. One overflow may have its interrupt on the way, but not at two ticks in a row. That happens
 * once a counter has been paused while the program ran, as after a jump out of a handler. */
static bool samples_are_missing(struct trigger *trigger, long long arrears)
{
    const bool again = arrears == 1 && trigger->awaited == trigger->accounted + 1;
    trigger->awaited = trigger->accounted + arrears;
    return arrears > 1 || again;
}

static long long overflows_due(const struct eventset *set, const struct member *member, long long samples,
                               enum occasion occasion)
{
    struct trigger *const trigger = member->trigger;
    if (!count_is_exact(set, member))
        return samples;
    long long arrears = trigger_arrears(member, frozen_count(set, member));
    if (arrears > samples && trigger->dedicated && trigger->rings[0].skips)
        arrears -= skips_write_off(member);

    /* An interrupt comes a little after its overflow, so one may still be on its way. Only a stop
     * cannot wait for it. */
    if (occasion != OCCASION_STOP && samples == 0 &&
        (occasion != OCCASION_TICK || !samples_are_missing(trigger, arrears)))
        return 0;
    if (set->sampling->governor.throttles)
        return samples + (occasion == OCCASION_STOP && arrears == samples + 1);
    /* A dedicated counter may be a few events behind the count, so the sample of an overflow that was made
     * up from the count can still follow. */
    if (arrears > samples) {
        trigger->anticipated = true;
    } else if (trigger->anticipated && samples > arrears && samples > 0) {
        trigger->anticipated = false;
        samples--;
    }
    /* The set's own counter is ahead of its count by the handlers' events. */
    const long long least = trigger->dedicated ? samples : 0;
    return arrears > least ? arrears : least;
}

/* Whether the program has just let in the published signal. If it held that back for long, a tick of
 * the watchdog is waiting. */
static bool signal_was_held(const struct eventset *set, enum occasion occasion)
{
    return occasion == OCCASION_UNBLOCKED ||
           (occasion == OCCASION_INTERRUPT &&
            (set->sampling->counter_signal == signals_published() || signals_are_pending()));
}

/* How many of the overflows that are due get a call. The rest are lost. */
static long long calls_due(const struct eventset *set, const struct trigger *trigger, long long due,
                           struct ring_news news, enum occasion occasion)
{
    /* The count also gains a little from each signal's way in and out. Unless a signal has truly been
     * late, a heavy handler gets one call for each sample, so that the program runs between any two. */
    const bool late = occasion != OCCASION_INTERRUPT && news.samples > 0 && due > news.samples + 1;
    if (trigger->handler_is_heavy && !late && due > news.samples)
        return news.samples;
    /* The code that lets the signal in must not be charged with all that ran while it was blocked. */
    if (due > POSTPONED_MAX && !news.in_kernel && signal_was_held(set, occasion))
        return POSTPONED_MAX;
    return due;
}

/* Whether the program held the counter's signal back, and ran on after the first sample. A sample may also
 * fall in our own handler, on its way in for a tick or on its way out. */
static bool program_ran_on(const struct eventset *set, struct trigger *trigger, enum occasion occasion,
                           const ucontext_t *context)
{
    if (occasion != OCCASION_INTERRUPT)
        return occasion != OCCASION_STOP &&
               sigismember(&context->uc_sigmask, set->sampling->counter_signal) == 1;
    FOR_EACH_RING (ring, trigger) {
        struct ring copy = *ring;
        if (ring_next_address(&copy) == arch_pc(context))
            return false;
    }
    return governor_sees_progress(&set->sampling->governor, context);
}

long long trigger_collect(const struct eventset *set, const struct member *member, enum occasion occasion,
                          const ucontext_t *context)
{
    struct trigger *const trigger = member->trigger;
    const struct ring_news news = rings_drain(set, trigger);
    trigger->sampled += news.samples;
    set->sampling->interrupted |= news.samples > 0;
    const long long due = overflows_due(set, member, news.samples, occasion);
    trigger->accounted += due;
    trigger->is_late = set->sampling->counter_signal && news.samples > 0 && due > news.samples &&
                       program_ran_on(set, trigger, occasion, context);
    trigger->last_address = NULL;
    return calls_due(set, trigger, due, news, occasion);
}

long long trigger_collect_timed(const struct member *member, long long count, double *lateness)
{
    const long long arrears = trigger_arrears(member, count);
    if (arrears <= 0)
        return 0;
    *lateness = (double)count / (double)member->threshold - (double)(member->trigger->accounted + 1);
    member->trigger->accounted += arrears;
    return arrears;
}

void *trigger_next_address(struct trigger *trigger)
{
    FOR_EACH_RING (ring, trigger) {
        void *const address = ring_next_address(ring);
        if (address)
            return trigger->last_address = address;
    }
    /* The overflows that a paused counter missed came after its sample, and are nearer that than the signal.
     */
    return trigger->is_late ? trigger->last_address : NULL;
}
