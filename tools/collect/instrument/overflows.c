/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "overflows.h"

enum {
    THRESHOLDS_MAX = 64,
    HANDLER_TURN = 200, /* short, so that a handler that has jumped out is soon noticed */
    SIGNAL_FROM_TIMER = -2,
};

struct watched_threshold {
    struct instrument_overflow overflow;
    ULong next, last_value;
    ULong recent_events, recent_blocks;
};

struct watched_thread {
    struct watched_threshold thresholds[THRESHOLDS_MAX];
    Int count;
    UInt turn;          /* the blocks that it was last given */
    bool is_signalled;  /* and the handler has not begun */
    bool must_look;     /* Valgrind looks for signals only when a turn runs out */
    Addr handler_stack; /* the stack pointer that the handler interrupted, or 0 */
};

static struct watched_thread **threads;

static struct watched_thread *thread_find(ThreadId thread)
{
    return threads ? threads[thread] : NULL;
}

bool overflows_add(ThreadId thread, const struct instrument_overflow *overflow)
{
    if (!threads)
        threads = VG_(calloc)("tally.overflows", VG_N_THREADS, sizeof(void *));
    if (!threads[thread])
        threads[thread] = VG_(calloc)("tally.overflows", 1, sizeof **threads);
    struct watched_thread *const watched = threads[thread];
    if (watched->count == THRESHOLDS_MAX)
        return false;
    watched->thresholds[watched->count++] =
        (struct watched_threshold){*overflow, overflow->origin + overflow->period, overflow->origin, 0, 1};
    watched->is_signalled = false;
    return true;
}

void overflows_remove(const void *owner)
{
    for (ThreadId thread = 0; threads && thread < VG_N_THREADS; thread++) {
        struct watched_thread *const watched = threads[thread];
        for (Int i = watched ? watched->count - 1 : -1; i >= 0; i--)
            if (watched->thresholds[i].overflow.owner == owner)
                watched->thresholds[i] = watched->thresholds[--watched->count];
    }
}

void overflows_end_thread(ThreadId thread)
{
    if (!thread_find(thread))
        return;
    VG_(free)(threads[thread]);
    threads[thread] = NULL;
}

static Int blocks_left(ThreadId thread)
{
    Int left;
    VG_(get_shadow_regs_area)
    (thread, (UChar *)&left, 0, offsetof(VexGuestArchState, host_EvC_COUNTER), sizeof left);
    return left;
}

/* Goes half the way to the threshold at the recent rate, and never so far that a sudden burst could take the
 * count much past it. */
static ULong threshold_turn(const struct watched_threshold *threshold, const uint64_t *counts)
{
    enum { BURST_PER_BLOCK = 16, BURST_BLOCKS = 256 };
    const Long left = (Long)(threshold->next - instrument_value(&threshold->overflow.sum, counts));
    const ULong distance = VG_MAX(left, 0);
    const ULong half_way = distance * threshold->recent_blocks / (2 * threshold->recent_events + 1);
    return VG_MAX(1, VG_MIN(half_way, VG_MAX(distance / BURST_PER_BLOCK, (ULong)BURST_BLOCKS)));
}

void overflows_limit_turn(ThreadId thread, const uint64_t *counts)
{
    struct watched_thread *const watched = thread_find(thread);
    if (!watched || (!watched->count && !watched->handler_stack))
        return;
    ULong turn = watched->handler_stack ? HANDLER_TURN : watched->must_look ? 0 : ~0U;
    for (Int i = 0; i < watched->count && !watched->handler_stack && !watched->is_signalled; i++)
        turn = VG_MIN(turn, threshold_turn(&watched->thresholds[i], counts));
    watched->turn = VG_MIN(turn, (ULong)blocks_left(thread));
    VG_(set_shadow_regs_area)
    (thread, 0, offsetof(VexGuestArchState, host_EvC_COUNTER), sizeof watched->turn,
     (const UChar *)&watched->turn);
}

/* The library takes it for a tick of its timer, and reads its sets to see what is due. */
static void signal_send(Int signal)
{
    vki_siginfo_t info;
    VG_(memset)(&info, 0, sizeof info);
    info.si_signo = signal;
    info.si_code = SIGNAL_FROM_TIMER;
    VG_(do_syscall)(__NR_rt_tgsigqueueinfo, VG_(getpid)(), VG_(gettid)(), signal, (UWord)&info, 0, 0, 0, 0);
}

void overflows_check(ThreadId thread, const uint64_t *counts)
{
    struct watched_thread *const watched = thread_find(thread);
    if (!watched || !watched->count)
        return;
    const Int left = blocks_left(thread);
    watched->must_look &= left >= 0;
    for (struct watched_threshold *each = watched->thresholds; each < watched->thresholds + watched->count;
         each++) {
        const ULong value = instrument_value(&each->overflow.sum, counts), period = each->overflow.period;
        /* Older turns weigh less and less. */
        each->recent_events = each->recent_events / 2 + (value - each->last_value);
        each->recent_blocks = each->recent_blocks / 2 + (watched->turn - VG_MAX(left, 0));
        each->last_value = value;
        if (value < each->next)
            continue;
        each->next += ((value - each->next) / period + 1) * period;
        if (!watched->is_signalled) {
            signal_send(each->overflow.signal);
            watched->is_signalled = true;
            watched->must_look = left >= 0;
        }
    }
}

void overflows_enter_handler(ThreadId thread, Int signal)
{
    struct watched_thread *const watched = thread_find(thread);
    if (!watched || !watched->count || signal != watched->thresholds->overflow.signal)
        return;
    watched->is_signalled = watched->must_look = false;
    if (!watched->handler_stack)
        watched->handler_stack = VG_(get_SP)(thread);
}

void overflows_leave_handler(ThreadId thread)
{
    struct watched_thread *const watched = thread_find(thread);
    if (watched && VG_(get_SP)(thread) >= watched->handler_stack)
        watched->handler_stack = 0;
}

bool overflows_in_handler(ThreadId thread)
{
    overflows_leave_handler(thread);
    return thread_find(thread) && threads[thread]->handler_stack;
}
