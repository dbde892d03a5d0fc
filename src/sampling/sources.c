#include "sampling/sources.h"

#include "os/clock.h"
#include "os/failure.h"
#include "sampling/delivery.h"
#include "sampling/signals.h"
#include "sampling/timer.h"
#include "sets/parts.h"
#include "sets/threads.h"

#include <errno.h>
#include <stdlib.h>

static const struct native *member_native(const struct member *member)
{
    return member->definition->terms[0];
}

static void trigger_close(const struct member *member, bool forked)
{
    struct trigger *const trigger = member->trigger;
    while (trigger->ring_count > 0)
        ring_close(&trigger->rings[--trigger->ring_count], forked);
    if (trigger->dedicated)
        member_native(member)->component->destroy(trigger->dedicated, forked);
    trigger->dedicated = NULL;
}

static void sources_close(struct eventset *set, bool forked)
{
    FOR_EACH_TRIGGER (member, set)
        trigger_close(member, forked);
    if (set->sampling) {
        timer_close(set->sampling, forked);
        free(set->sampling->exclusion);
    }
    free(set->sampling);
    set->sampling = NULL;
}

static int dedicated_counter_open(const struct eventset *set, const struct member *member)
{
    const struct native *const native = member_native(member);
    struct target target = set->target;
    target.multiplex = false;
    counters_t *dedicated;
    int status = native->component->create(&target, &dedicated);
    if (status != PAPI_OK)
        return status;
    member->trigger->dedicated = dedicated;
    status = native->component->add(
        dedicated,
        &(struct counter_request){.native = native, .stays_alone = true, .period = member->threshold});
    return status < 0 ? status : PAPI_OK;
}

static int dedicated_counters_stop(const struct eventset *set)
{
    int status = PAPI_OK;
    FOR_EACH_TRIGGER (member, set) {
        const int stopped = member->trigger->dedicated
                                ? member_native(member)->component->stop(member->trigger->dedicated)
                                : PAPI_OK;
        status = status != PAPI_OK ? status : stopped;
    }
    return status;
}

static int dedicated_counters_start(const struct eventset *set)
{
    FOR_EACH_TRIGGER (member, set) {
        const int status = member->trigger->dedicated
                               ? member_native(member)->component->start(member->trigger->dedicated)
                               : PAPI_OK;
        if (status != PAPI_OK) {
            dedicated_counters_stop(set);
            return status;
        }
    }
    return PAPI_OK;
}

/* The kernel serves the oldest event first, so these get any dedicated counter, whose
 * interrupts are the most exact. */
static int dedicated_counters_open(const struct eventset *set)
{
    int status = PAPI_OK;
    FOR_EACH_TRIGGER (member, set)
        if (status == PAPI_OK && !member->by_timer && !set->no_spare_counters)
            status = dedicated_counter_open(set, member);
    return status;
}

/* Runs the dedicated counters beside the set for an instant, to learn whether all fit. */
static int dedicated_counters_try(const struct eventset *set)
{
    int status = parts_start(set, true);
    if (status != PAPI_OK)
        return status;
    status = dedicated_counters_start(set);
    if (status == PAPI_OK)
        status = dedicated_counters_stop(set);
    const int stopped = parts_stop(set, true);
    return status != PAPI_OK ? status : stopped;
}

static int rings_open(const struct eventset *set, const struct member *member)
{
    struct trigger *const trigger = member->trigger;
    const struct slot *const slot = &set->slots[member->slots[0]];
    struct interrupt sources[RINGS_MAX];
    const int count = slot->native->component->interrupts(
        trigger->dedicated ? trigger->dedicated : set->parts[slot->part].counters,
        trigger->dedicated ? 0 : slot->channel, sources, RINGS_MAX);
    for (int i = 0; i < count; i++) {
        const int error = ring_open(&trigger->rings[i], &sources[i]);
        if (error == -EPERM && trigger->dedicated && !trigger->insists_on_interrupts) {
            /* This user's locked memory is spent; the timer needs none. */
            trigger_close(member, false);
            return PAPI_OK;
        }
        if (error)
            return fail_system(-error, "cannot map a buffer for overflows%s",
                               error == -EPERM ? " (raise `ulimit -l` or kernel.perf_event_mlock_kb)" : "");
        trigger->ring_count++;
    }
    return PAPI_OK;
}

static int dedicated_counters_forgo(struct eventset *set)
{
    FOR_EACH_TRIGGER (member, set)
        if (set->target.multiplex && member->trigger->insists_on_interrupts && !member->by_timer)
            return PAPI_ECNFLCT;
    set->no_spare_counters = true;
    return parts_open(set, 0);
}

static int timer_require(const struct eventset *set)
{
    const int error = timer_open(set);
    return error ? fail_system(error, "cannot create the timer for overflows") : PAPI_OK;
}

static int sampled_part_find(const struct eventset *set)
{
    int found = -1;
    for (int i = 0; i < set->part_count; i++) {
        if (set->parts[i].component->interrupts)
            return i;
        if (set->parts[i].component->leaves_out_handlers)
            found = i;
    }
    return found;
}

static int sampling_create(struct eventset *set)
{
    int status = set->no_spare_counters ? PAPI_OK : dedicated_counters_try(set);
    if (status == PAPI_ECNFLCT)
        status = dedicated_counters_forgo(set);
    if (status == PAPI_OK)
        status = delivery_install();
    if (status != PAPI_OK)
        return status;
    set->sampled_part = sampled_part_find(set);
    struct sampling *const sampling = set->sampling = calloc(1, sizeof *sampling);
    if (!sampling)
        return fail_memory();
    FOR_EACH_TRIGGER (member, set) {
        if (!member->by_timer && (member->trigger->dedicated || eventset_counters_sample(set)))
            status = rings_open(set, member);
        if (status != PAPI_OK)
            return status;
        sampling->has_counter_source |= member->trigger->ring_count > 0;
        sampling->has_timer_source |= member->trigger->ring_count == 0;
    }
    if (set->sampled_part >= 0 &&
        !(sampling->exclusion = exclusion_create(set, &set->parts[set->sampled_part])))
        return fail_memory();
    return sampling->has_timer_source ? timer_require(set) : PAPI_OK;
}

static int sources_prepare(struct eventset *set)
{
    const int status = set->sampling ? PAPI_OK : sampling_create(set);
    if (status != PAPI_OK)
        parts_close(set, false);
    return status;
}

static int timer_prepare(const struct eventset *set)
{
    if (timer_polls(set->sampling))
        return timer_require(set);
    /* Sampling can do without its watchdog, if the user may queue no more signals. */
    if (set->sampling->counter_signal != signals_published())
        timer_open(set);
    return PAPI_OK;
}

static void parts_signal_overflows(const struct eventset *set, int signal)
{
    uint64_t origins[set->width];
    row_load(set, ROW_START, origins);
    for (const struct part *part = set->parts; part < set->parts + set->part_count; part++)
        if (part->component->signal_overflows)
            part->component->signal_overflows(part->counters, signal, origins + part->first_channel);
}

static int sources_arm(struct eventset *set)
{
    struct sampling *const sampling = set->sampling;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    sampling->counter_signal = sampling->has_counter_source ? signals_for_counters(&blocked) : 0;
    /* The last run may have been stopped by its handler. */
    if (sampling->exclusion)
        exclusion_thaw(sampling->exclusion);
    governor_reset(&sampling->governor, clock_real_ns());
    int status = delivery_watch(set->handle);
    if (status == PAPI_OK)
        status = timer_prepare(set);
    FOR_EACH_TRIGGER (member, set)
        if (status == PAPI_OK)
            status = trigger_rewind(set, member);
    if (status != PAPI_OK)
        return status;

    sampling->ending = sampling->paused = false;
    sampling->armed = true;
    timer_wind(sampling);
    status = dedicated_counters_start(set);
    if (status != PAPI_OK) {
        sampling->armed = false;
        timer_halt(sampling);
    } else if (sampling->has_counter_source && sampling->counter_signal != signals_published() &&
               signals_are_held(&blocked)) {
        /* When the program lets this one in, the handler sees what else it has let in. */
        signals_send();
    }
    if (status == PAPI_OK)
        parts_signal_overflows(set, signals_published());
    return status;
}

static void sources_disarm(const struct eventset *set)
{
    parts_signal_overflows(set, 0);
    if (set->thread == thread_current())
        delivery_settle(set);
    set->sampling->armed = false;
    dedicated_counters_stop(set);
    timer_halt(set->sampling);
    if (set->thread == thread_current())
        delivery_flush();
}

static int sources_read(const struct eventset *set, uint64_t *totals, struct coverage *coverage)
{
    struct sampling *const sampling = set->sampling;
    /* A handler that has jumped out would leave the counts frozen. */
    if (exclusion_is_frozen(sampling->exclusion) && sampling->armed && set->thread == thread_current() &&
        !delivery_is_under_way())
        exclusion_cancel(sampling->exclusion);
    return exclusion_read(sampling->exclusion, totals, coverage);
}

static int sources_check(const struct eventset *set)
{
    int throttles = 0;
    FOR_EACH_TRIGGER (member, set)
        FOR_EACH_RING (ring, member->trigger)
            throttles += ring_peek(ring).throttles;
    if (!throttles && !set->sampling->untrue)
        return PAPI_OK;
    return fail(PAPI_ECLOST,
                "the kernel paused this set's counters because they overflowed too often, so its counts "
                "are short" REMEDY
                "raise the threshold, or leave a counter free for each event that overflows");
}

static void trigger_forget(struct member *member)
{
    if (member->trigger)
        free(member->trigger->histogram);
    free(member->trigger);
    member->trigger = NULL;
}

const struct sampler_operations trigger_sources = {
    .open = dedicated_counters_open,
    .prepare = sources_prepare,
    .arm = sources_arm,
    .disarm = sources_disarm,
    .read = sources_read,
    .check = sources_check,
    .close = sources_close,
    .forget = trigger_forget,
};
