#include "sampling/round.h"

#include "os/arch/arch.h"
#include "os/clock.h"
#include "sampling/histogram.h"
#include "sets/threads.h"

/* When several overflows of an event are due, the program cannot run between their calls. So the
 * calls go on only while the handler is quick, and for a limited time. */
enum {
    /* Between these bounds, a handler is quick if it takes less than the program does to overflow. */
    ALWAYS_QUICK_NS = 50000,
    NEVER_QUICK_NS = 500000,
    /* They may take as long as the program ran, and at least this long. */
    ALLOWANCE_MIN_NS = 4000000,
};

/* The calls that are due in one set. */
struct agenda {
    int handle;
    int64_t program_ns; /* since the last round */
    long long most;     /* for any one event */
    int count;
    struct agenda_item {
        int position;
        bool has_backlog;
        long long times;
    } items[POSITIONS_MAX];
};

bool sampled_enter(int handle, struct pass *pass)
{
    if (!eventset_try_enter(handle, pass))
        return false;
    const struct eventset *const set = pass->set;
    if (eventset_is_running(set) && set->sampling && set->sampling->armed && set->thread == thread_current())
        return true;
    eventset_leave(pass);
    return false;
}

/* While the timer polls the counters, or if their signal was held up, the context says nothing of where they
 * overflowed. Otherwise NULL. */
static void *recorded_address(const struct eventset *set, struct trigger *trigger)
{
    return set->sampling->counter_signal && !trigger->is_late ? NULL : trigger_next_address(trigger);
}

static void histogram_fill(const struct round *round, const struct eventset *set, struct trigger *trigger,
                           long long times, double lateness)
{
    trigger->delivered += times;
    for (void *address; times > 0 && (address = recorded_address(set, trigger)); times--)
        histogram_add(trigger->histogram, (uintptr_t)address, 1, 0);
    if (times > 0)
        histogram_add(trigger->histogram, (uintptr_t)arch_pc(round->context), times, lateness);
}

static void agenda_add(struct agenda *agenda, int position, struct trigger *trigger, long long times)
{
    times += trigger->backlog;
    agenda->items[agenda->count++] = (struct agenda_item){position, trigger->backlog > 0, times};
    trigger->backlog = 0;
    if (agenda->most < times)
        agenda->most = times;
}

static void round_collect(const struct round *round, const struct eventset *set, struct agenda *agenda)
{
    const enum occasion occasion = set->sampling->ending ? OCCASION_STOP
                                   : round->ticks        ? OCCASION_TICK
                                   : round->prompt       ? OCCASION_INTERRUPT
                                                         : OCCASION_UNBLOCKED;
    const bool timed =
        (occasion == OCCASION_TICK || occasion == OCCASION_STOP) && set->sampling->has_timer_source;
    long long counts[timed ? set->member_count : 1];
    const bool counted = timed && eventset_since_start(set, counts) == PAPI_OK;
    FOR_EACH_TRIGGER (member, set) {
        const int position = (int)(member - set->members);
        double lateness = 0;
        long long times = 0;
        if (member->trigger->ring_count)
            times = trigger_collect(set, member, occasion, round->context);
        else if (counted)
            times = trigger_collect_timed(member, counts[position], &lateness);
        if (times == 0 || round->dropped)
            continue;
        if (member->trigger->histogram)
            histogram_fill(round, set, member->trigger, times, lateness);
        else
            agenda_add(agenda, position, member->trigger, times);
    }
}

/* Enters the set, unless a handler has stopped it or taken the event's trigger away. */
static struct trigger *trigger_enter(int handle, int position, struct pass *pass)
{
    if (!sampled_enter(handle, pass))
        return NULL;
    if (pass->set->sampling->paused && position < pass->set->member_count &&
        pass->set->members[position].trigger)
        return pass->set->members[position].trigger;
    eventset_leave(pass);
    return NULL;
}

static bool call_make(const struct round *round, int handle, int position)
{
    struct pass pass;
    struct trigger *const trigger = trigger_enter(handle, position, &pass);
    if (!trigger)
        return false;
    const PAPI_overflow_handler_t handler = trigger->handler;
    void *const address = recorded_address(pass.set, trigger);
    atomic_fetch_add_explicit(&trigger->delivered, 1, memory_order_relaxed);
    eventset_leave(&pass);

    *round->in_handler = true;
    handler(handle, address ? address : arch_pc(round->context), (long long)(1ULL << position),
            round->context);
    *round->in_handler = false;
    return true;
}

/* How long the handlers may have taken after this many turns, if there is to be another. */
static int64_t agenda_allowance(const struct agenda *agenda, long long turns)
{
    int64_t each = agenda->program_ns / agenda->most;
    each = each < ALWAYS_QUICK_NS ? ALWAYS_QUICK_NS : each > NEVER_QUICK_NS ? NEVER_QUICK_NS : each;
    const int64_t whole = agenda->program_ns > ALLOWANCE_MIN_NS ? agenda->program_ns : ALLOWANCE_MIN_NS;
    return turns * each < whole ? turns * each : whole;
}

/* A handler may be slow just once, as at its first call. Otherwise the calls left over are lost. */
static void agenda_put_off(const struct agenda *agenda, long long turns)
{
    for (const struct agenda_item *item = agenda->items; item < agenda->items + agenda->count; item++) {
        struct pass pass;
        struct trigger *const trigger = item->times > turns && !item->has_backlog
                                            ? trigger_enter(agenda->handle, item->position, &pass)
                                            : NULL;
        if (trigger) {
            trigger->backlog = item->times - turns;
            eventset_leave(&pass);
        }
    }
}

/* The events take turns, so that calls cut short are cut fairly. */
static void agenda_call(const struct round *round, const struct agenda *agenda)
{
    /* CPU time leaves out preemption, but takes a system call, so it is only a second opinion. */
    const int64_t cpu_begin = agenda->most > 1 ? clock_thread_ns() : 0;
    for (long long turns = 1; turns <= agenda->most; turns++) {
        for (const struct agenda_item *item = agenda->items; item < agenda->items + agenda->count; item++)
            if (item->times >= turns && !call_make(round, agenda->handle, item->position))
                return;
        const int64_t allowance = agenda_allowance(agenda, turns);
        if (turns < agenda->most && clock_real_ns() - round->begin > allowance &&
            clock_thread_ns() - cpu_begin > allowance) {
            agenda_put_off(agenda, turns);
            return;
        }
    }
}

void round_run(const struct round *round, int handle)
{
    struct pass pass;
    if (!sampled_enter(handle, &pass))
        return;
    struct agenda agenda;
    agenda.handle = handle;
    agenda.program_ns = round->begin - pass.set->sampling->governor.last_end;
    agenda.most = agenda.count = 0;
    if (pass.set->sampling->paused)
        round_collect(round, pass.set, &agenda);
    eventset_leave(&pass);
    agenda_call(round, &agenda);
}
