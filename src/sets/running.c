/* Starts and stops a set. Counters are never reset: a stop's reading is the next start's baseline,
 * unless the counters linger. */
#include "os/failure.h"
#include "sets/gate.h"
#include "sets/parts.h"
#include "sets/threads.h"
#include "sets/values.h"

#include <string.h>

static int start_check(const struct eventset *set, bool on_exec)
{
    if (eventset_is_running(set))
        return fail(PAPI_EISRUN, "set %d is already running", set->handle);
    if (set->member_count == 0)
        return fail_as(WRONG_STATE, PAPI_EINVAL, "set %d is empty" REMEDY "add an event first", set->handle);
    if (on_exec && !set->target.attached)
        return fail(PAPI_EINVAL, "only an attached set can start on exec" REMEDY "call PAPI_attach first");
    return PAPI_OK;
}

static bool start_is_ready(const struct eventset *set, bool on_exec)
{
    return set->prepared && set->target.on_exec == on_exec && parts_are_current(set);
}

/* The slow part of a start, needed only after a change. */
static int start_prepare(int handle, bool on_exec)
{
    eventsets_trim();
    struct eventset *set;
    int status = eventset_lock_stopped(handle, &set);
    if (status != PAPI_OK)
        return status;
    status = start_check(set, on_exec);
    if (status == PAPI_OK && set->lingers) {
        set->spoilt |= parts_stop(set, true) != PAPI_OK;
        set->lingers = false;
    }
    if (status == PAPI_OK)
        status = parts_recover(set);
    if (status == PAPI_OK && (!parts_are_current(set) || set->target.on_exec != on_exec)) {
        set->target.on_exec = on_exec;
        status = parts_open(set, 0);
    }
    if (status == PAPI_OK && set->sampler)
        status = set->sampler->prepare(set);
    for (int i = 0; status == PAPI_OK && i < set->part_count; i++)
        if (set->parts[i].component->prepare)
            set->parts[i].component->prepare(set->parts[i].counters, set->sampler != NULL);
    if (status == PAPI_OK)
        status = parts_prepare(set);
    if (status == PAPI_OK)
        thread_note_start(set);
    set->prepared = status == PAPI_OK;
    set->spoilt = !set->prepared;
    eventset_unlock(set);
    return status;
}

static void state_set(struct eventset *set, unsigned flags, const struct pass *pass, const uint64_t *baseline)
{
    unsigned state, row;
    do {
        state = atomic_load_explicit(&set->state, memory_order_acquire);
        row = baseline ? pass_spare_row(pass, state) : state & STATE_BASELINE;
        if (baseline)
            row_store(set, row, baseline);
    } while (!eventset_commit(set, state, STATE_IN_USE | flags, row));
}

/* The set is shown as running before its counters are, since an overflow may come at once. Counters
 * that linger raise none, and are read only once they are ours again. */
static int start_counters(struct eventset *set, const struct pass *pass)
{
    uint64_t row[set->width];
    row_load(set, ROW_STOP, row);
    int status = parts_start(set, false);
    if (status != PAPI_OK)
        return status;
    if (set->lingers)
        status = parts_start(set, true);
    if (status == PAPI_OK &&
        (status = parts_read(set, row, !set->reads_freely && !set->lingers)) != PAPI_OK && set->lingers)
        parts_stop(set, true);
    if (status == PAPI_OK) {
        row_store(set, ROW_START, row);
        state_set(set, STATE_RUNNING | (set->direct_read ? STATE_DIRECT : 0), pass, row);
        status = set->lingers ? PAPI_OK : parts_start(set, true);
        if (status == PAPI_OK && set->sampler && (status = set->sampler->arm(set)) != PAPI_OK)
            parts_stop(set, true);
    }
    if (status != PAPI_OK) {
        parts_stop(set, false);
        state_set(set, 0, pass, NULL);
        set->spoilt = true;
    }
    return status;
}

int eventset_start(int handle, bool on_exec)
{
    for (;;) {
        struct pass pass;
        int status = eventset_enter_transition(handle, &pass);
        if (status != PAPI_OK)
            return status;
        status = start_check(pass.set, on_exec);
        bool ready = status == PAPI_OK && start_is_ready(pass.set, on_exec);
        if (ready)
            status = start_counters(pass.set, &pass);
        /* Counters that were lost while they lingered have missed nothing, and are opened afresh. */
        if (ready && status != PAPI_OK && pass.set->lingers) {
            ready = false;
            status = PAPI_OK;
        }
        eventset_leave(&pass);
        if (ready || status != PAPI_OK || (status = start_prepare(handle, on_exec)) != PAPI_OK)
            return status;
    }
}

/* Stops the parts that pause, or lets them linger. */
static int stop_or_linger(struct eventset *set)
{
    int status = PAPI_OK;
    set->lingers = false;
    for (const struct part *part = set->parts; part < set->parts + set->part_count; part++) {
        const struct component *const component = part->component;
        if (!component->pauses)
            continue;
        const bool lingers = !set->sampler && component->linger && component->linger(part->counters);
        const int stopped = lingers ? PAPI_OK : component->stop(part->counters);
        status = status != PAPI_OK ? status : stopped;
        set->lingers |= lingers;
    }
    return status;
}

static int stop_counters(struct eventset *set)
{
    if (set->sampler)
        set->sampler->disarm(set);
    const int paused = stop_or_linger(set), stopped = parts_stop(set, false);
    return paused != PAPI_OK ? paused : stopped;
}

static void bounds_keep(struct eventset *set, const uint64_t *now, const uint64_t *baseline,
                        const struct value *values)
{
    for (int i = 0; i < set->member_count; i++) {
        const struct bounds bounds = value_bounds(set, now, baseline, &set->members[i], &values[i]);
        set->members[i].low = bounds.low;
        set->members[i].high = bounds.high;
    }
}

/* The set ends up stopped whatever fails. */
static int stop_running(struct eventset *set, long long *counts)
{
    uint64_t now[set->width], baseline[set->width];
    struct value values[set->member_count];
    int status = stop_counters(set);

    /* Some counters never pause, so a reading from before the baseline moved would lie below it. */
    unsigned state;
    do {
        state = atomic_load_explicit(&set->state, memory_order_acquire);
        row_load(set, state & STATE_BASELINE, baseline);
        memset(now, 0, sizeof now);
        if (status == PAPI_OK)
            status = parts_read(set, now, false);
        /* Starting on exec works only once. */
        set->spoilt = status != PAPI_OK || set->target.on_exec;
        if (status == PAPI_OK) {
            row_store(set, ROW_STOP, now);
            status = values_compute(set, now, baseline, VALUES_FULL, values);
        }
        if (status == PAPI_OK && set->target.multiplex)
            bounds_keep(set, now, baseline, values);
        if (status == PAPI_OK)
            values_keep(set, values);
        else
            values_forget(set, status);
        if (status == PAPI_OK && !counts)
            values_adopt(set);
    } while (!eventset_commit(set, state, STATE_IN_USE, state & STATE_BASELINE));

    if (status != PAPI_OK || !counts)
        return status;
    for (int i = 0; i < set->member_count; i++)
        counts[i] = values[i].count;
    return values_check(set, values);
}

int eventset_stop(int handle, long long *counts)
{
    struct pass pass;
    int status = eventset_enter_transition(handle, &pass);
    if (status != PAPI_OK)
        return status;
    const bool ended_with_thread = pass.set->awaits_stop;
    pass.set->awaits_stop = false;
    if (eventset_is_running(pass.set))
        status = stop_running(pass.set, counts);
    else if (!ended_with_thread)
        status = fail(PAPI_ENOTRUN, "set %d is not running", handle);
    eventset_leave(&pass);
    return ended_with_thread && counts ? eventset_read_values(handle, counts, NULL, NULL, true) : status;
}

void eventset_halt(struct eventset *set)
{
    if (eventset_is_running(set))
        stop_running(set, NULL);
}
