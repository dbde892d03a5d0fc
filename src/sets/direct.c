/* Starts and stops a direct set on the thread that it counts. Where that thread can read the
 * counters in user space, it does so while they run, and saves the system call. Where the component
 * lets the counters linger, a start and a stop are each just a read. */
#include "sets/direct.h"

#include "os/arch/arch.h"
#include "sets/values.h"

enum { CLAIM = GATE_WRITER | GATE_TRANSITION };

/* The set, claimed, if it is ours and `running` is its state; otherwise NULL. */
static inline struct eventset *direct_claim(int handle, unsigned running, unsigned *state)
{
    struct eventset *const set = table_find(handle);
    if (!set)
        return NULL;
    const unsigned gate = atomic_fetch_or_explicit(&set->gate, CLAIM, memory_order_acquire);
    *state = atomic_load_explicit(&set->state, memory_order_acquire);
    if (!(gate & (CLAIM | GATE_LOCKED)) && (*state & STATE_RUNNING) == running &&
        set->direct_owner == arch_thread() && set->prepared && !set->spoilt)
        return set;
    atomic_fetch_sub_explicit(&set->gate, CLAIM & ~gate, memory_order_release);
    return NULL;
}

int direct_start(int handle)
{
    unsigned state;
    struct eventset *const set = direct_claim(handle, 0, &state);
    if (!set)
        return DIRECT_DECLINED;
    const struct component *const component = set->parts[0].component;
    const unsigned spare = (state & STATE_BASELINE) == 0;
    _Atomic uint64_t *const baseline = eventset_row(set, spare), *const stopped = eventset_row(set, ROW_STOP);
    const size_t width = set->width;
    const bool must_read = set->reads_freely || set->lingers;
    uint64_t totals[DIRECT_MAX];
    for (size_t i = 0; !must_read && i < width; i++)
        totals[i] = atomic_load_explicit(&stopped[i], memory_order_relaxed);

    int status = component->start(set->direct_counters);
    if (status == PAPI_OK && must_read &&
        (status = set->direct_read(set->direct_counters, totals, NULL)) != PAPI_OK)
        component->stop(set->direct_counters);
    if (status == PAPI_OK) {
        FENCE(memory_order_release);
        for (size_t i = 0; i < width; i++)
            atomic_store_explicit(&baseline[i], totals[i], memory_order_relaxed);
        /* Only a transition changes the state of a stopped set. */
        eventset_commit(set, state, STATE_IN_USE | STATE_RUNNING | STATE_DIRECT, spare);
    } else {
        set->spoilt = true;
        /* Counters that were lost while they lingered have missed nothing, and are opened afresh. */
        if (set->lingers)
            status = DIRECT_DECLINED;
    }
    atomic_fetch_sub_explicit(&set->gate, CLAIM, memory_order_release);
    return status;
}

static inline bool direct_linger(struct eventset *set, const struct component *component)
{
    set->lingers = component->linger && component->linger(set->direct_counters);
    return set->lingers;
}

static int stop_and_read(const struct eventset *set, const struct component *component, uint64_t *totals)
{
    if (component->stop_and_read)
        return component->stop_and_read(set->direct_counters, totals);
    const int status = component->stop(set->direct_counters);
    return status == PAPI_OK ? set->direct_read(set->direct_counters, totals, NULL) : status;
}

static inline int totals_final(struct eventset *set, uint64_t *totals)
{
    const struct component *const component = set->parts[0].component;
    if (set->reads_freely) {
        const int status = set->direct_read(set->direct_counters, totals, NULL);
        const int stopped = direct_linger(set, component) ? PAPI_OK : component->stop(set->direct_counters);
        return status != PAPI_OK ? status : stopped;
    }
    const int status = direct_linger(set, component) ? set->direct_read(set->direct_counters, totals, NULL)
                                                     : stop_and_read(set, component, totals);
    _Atomic uint64_t *const stopped = eventset_row(set, ROW_STOP);
    for (size_t i = 0; status == PAPI_OK && i < set->width; i++)
        atomic_store_explicit(&stopped[i], totals[i], memory_order_relaxed);
    return status;
}

static inline void counts_keep(struct eventset *set, unsigned state, const uint64_t *totals,
                               long long *counts)
{
    const _Atomic uint64_t *const baseline = eventset_row(set, state & STATE_BASELINE);
    struct member *const members = set->members;
    for (size_t i = 0, width = set->width; i < width; i++) {
        const long long kept =
            (long long)(totals[i] - atomic_load_explicit(&baseline[i], memory_order_relaxed));
        atomic_store_explicit(&members[i].count, kept, memory_order_relaxed);
        if (counts)
            counts[i] = kept;
    }
    atomic_store_explicit(&set->outcome, OUTCOME_COUNTS_ONLY, memory_order_relaxed);
}

int direct_stop(int handle, long long *counts)
{
    unsigned state;
    struct eventset *const set = direct_claim(handle, STATE_RUNNING, &state);
    if (!set)
        return DIRECT_DECLINED;
    uint64_t totals[DIRECT_MAX];
    int status = totals_final(set, totals);
    for (;;) {
        if (status == PAPI_OK)
            counts_keep(set, state, totals, counts);
        else
            values_forget(set, status);
        if (eventset_commit(set, state, STATE_IN_USE, state & STATE_BASELINE))
            break;
        /* A handler moved the baseline, perhaps past our reading. */
        state = atomic_load_explicit(&set->state, memory_order_acquire);
        if (status == PAPI_OK)
            status = set->direct_read(set->direct_counters, totals, NULL);
    }
    set->spoilt = status != PAPI_OK;
    atomic_fetch_sub_explicit(&set->gate, CLAIM, memory_order_release);
    return status;
}
