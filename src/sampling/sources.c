/* Opens, starts and stops the sources of a set's overflows. */
#include "os/clock.h"
#include "os/failure.h"
#include "sampling/overflow.h"
#include "sampling/signals.h"
#include "sampling/trigger.h"
#include "sets/parts.h"
#include "sets/threads.h"

#include <errno.h>
#include <stdlib.h>

/* A counter of kernel mode may fire many times in one system call, and SIGURG does not queue. */
enum { USUAL_BUDGET = 32, IN_KERNEL_BUDGET = 256 };

static const struct native *member_native(const struct member *member)
{
    return member->definition->terms[0];
}

static void trigger_close(const struct member *member, bool forked)
{
    struct trigger *const trigger = member->trigger;
    while (trigger->tap_count > 0)
        tap_close(&trigger->taps[--trigger->tap_count], forked);
    if (trigger->twin)
        member_native(member)->component->destroy(trigger->twin, forked);
    trigger->twin = NULL;
}

static void sources_close(struct eventset *set, bool forked)
{
    FOR_EACH_TRIGGER (member, set)
        trigger_close(member, forked);
    if (set->sampling && set->sampling->has_timer && !forked)
        timer_delete(set->sampling->timer);
    free(set->sampling);
    set->sampling = NULL;
}

static int twin_open(const struct eventset *set, const struct member *member)
{
    const struct native *const native = member_native(member);
    struct target target = set->target;
    target.multiplex = false;
    counters_t *twin;
    int status = native->component->create(&target, &twin);
    if (status != PAPI_OK)
        return status;
    member->trigger->twin = twin;
    status = native->component->add(twin,
                                    &(struct counter_request){.native = native, .period = member->threshold});
    return status < 0 ? status : PAPI_OK;
}

static int twins_stop(const struct eventset *set)
{
    int status = PAPI_OK;
    FOR_EACH_TRIGGER (member, set) {
        const int stopped =
            member->trigger->twin ? member_native(member)->component->stop(member->trigger->twin) : PAPI_OK;
        status = status != PAPI_OK ? status : stopped;
    }
    return status;
}

static int twins_start(const struct eventset *set)
{
    FOR_EACH_TRIGGER (member, set) {
        const int status =
            member->trigger->twin ? member_native(member)->component->start(member->trigger->twin) : PAPI_OK;
        if (status != PAPI_OK) {
            twins_stop(set);
            return status;
        }
    }
    return PAPI_OK;
}

/* The kernel serves the oldest event first, so these get any dedicated counter, whose
 * interrupts are the most exact. */
static int twins_open(const struct eventset *set)
{
    int status = PAPI_OK;
    FOR_EACH_TRIGGER (member, set)
        if (status == PAPI_OK && !member->by_timer && !set->no_spare_counters)
            status = twin_open(set, member);
    return status;
}

/* Runs the twins beside the set for an instant, to learn whether all fit. */
static int twins_try(const struct eventset *set)
{
    int status = parts_start(set, true);
    if (status != PAPI_OK)
        return status;
    status = twins_start(set);
    if (status == PAPI_OK)
        status = twins_stop(set);
    const int stopped = parts_stop(set, true);
    return status != PAPI_OK ? status : stopped;
}

static int taps_open(const struct eventset *set, const struct member *member)
{
    struct trigger *const trigger = member->trigger;
    const struct slot *const slot = &set->slots[member->slots[0]];
    struct interrupt sources[TAPS_MAX];
    const int count =
        slot->native->component->interrupts(trigger->twin ? trigger->twin : set->parts[slot->part].counters,
                                            trigger->twin ? 0 : slot->channel, sources, TAPS_MAX);
    for (int i = 0; i < count; i++) {
        const int error = tap_open(&trigger->taps[i], &sources[i]);
        if (error == -EPERM && trigger->twin && !trigger->insists_on_interrupts) {
            /* This user's locked memory is spent; the timer needs none. */
            trigger_close(member, false);
            return PAPI_OK;
        }
        if (error)
            return fail_system(-error, "cannot map a buffer for overflows%s",
                               error == -EPERM ? " (raise `ulimit -l` or kernel.perf_event_mlock_kb)" : "");
        trigger->taps[i].budget = trigger->twin ? USUAL_BUDGET : 0;
        trigger->tap_count++;
    }
    return PAPI_OK;
}

static int timer_open(const struct eventset *set)
{
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = signals_main(), .sigev_value.sival_int = set->handle};
    event._sigev_un._tid = set->target.tid;
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &set->sampling->timer) != 0)
        return fail_system(errno, "cannot create the timer for overflows");
    set->sampling->has_timer = true;
    return PAPI_OK;
}

static int twins_forgo(struct eventset *set)
{
    FOR_EACH_TRIGGER (member, set)
        if (set->target.multiplex && member->trigger->insists_on_interrupts && !member->by_timer)
            return PAPI_ECNFLCT;
    set->no_spare_counters = true;
    return parts_open(set, 0);
}

static int sources_prepare(struct eventset *set)
{
    if (set->sampling)
        return PAPI_OK;
    int status = set->no_spare_counters ? PAPI_OK : twins_try(set);
    if (status == PAPI_ECNFLCT)
        status = twins_forgo(set);
    if (status == PAPI_OK)
        status = delivery_install();
    if (status == PAPI_OK && !(set->sampling = calloc(1, sizeof *set->sampling)))
        status = fail_memory();
    FOR_EACH_TRIGGER (member, set) {
        if (status == PAPI_OK && !member->by_timer &&
            (member->trigger->twin || eventset_counters_sample(set)))
            status = taps_open(set, member);
        if (status == PAPI_OK && member->trigger->tap_count == 0 && !set->sampling->has_timer)
            status = timer_open(set);
    }
    if (status != PAPI_OK)
        parts_close(set, false);
    return status;
}

void sampling_wind(const struct sampling *sampling)
{
    /* One tick at a time, so that a slow handler leaves the program a whole interval. */
    const int ns = overflow_timer().ns;
    const struct itimerspec once = {.it_value = {ns / 1000000000, ns % 1000000000}};
    timer_settime(sampling->timer, 0, &once, NULL);
}

static int tap_rewind(struct tap *tap, pid_t tid, uint64_t period)
{
    tap_drain(tap);
    int error = tap_route(tap, tid, signals_for_counter(tap->in_kernel));
    if (error)
        return fail_system(-error, "cannot have a counter signal its overflows");
    if (tap->budget)
        tap->budget = tap->in_kernel && tap->signal == SIGURG ? IN_KERNEL_BUDGET : USUAL_BUDGET;
    /* Credit cannot be given without running the counter, and none at all means no limit. */
    if (tap->credit == 0 && tap->budget) {
        tap_refill(tap, tap->budget);
        error = kernel_perf_ioctl(tap->fd, PERF_EVENT_IOC_DISABLE, 0);
        tap_drain(tap);
    }
    if (!error)
        error = tap_set_period(tap, period);
    return error ? fail_system(-error, "cannot set the period of a counter") : PAPI_OK;
}

static int sources_arm(struct eventset *set)
{
    struct sampling *const sampling = set->sampling;
    int status = delivery_watch(set->handle);
    bool urgent = false;
    FOR_EACH_TRIGGER (member, set) {
        member->trigger->accounted = member->trigger->delivered = 0;
        for (int i = 0; i < member->trigger->tap_count && status == PAPI_OK; i++) {
            status = tap_rewind(&member->trigger->taps[i], set->target.tid, member->threshold);
            urgent |= member->trigger->taps[i].signal == SIGURG;
        }
    }
    if (status != PAPI_OK)
        return status;
    governor_reset(&sampling->governor, clock_real_ns());
    sampling->ending = false;
    sampling->armed = true;
    if (sampling->has_timer)
        sampling_wind(sampling);
    status = twins_start(set);
    if (status != PAPI_OK)
        sampling->armed = false;
    /* When the program lets this one in, the handler sees whether it has let in SIGURG too. */
    else if (urgent && signals_main_is_blocked())
        signals_send();
    return status;
}

static void sources_disarm(const struct eventset *set)
{
    if (set->thread == thread_current())
        delivery_settle(set);
    set->sampling->armed = false;
    twins_stop(set);
    if (set->sampling->has_timer)
        timer_settime(set->sampling->timer, 0, &(struct itimerspec){0}, NULL);
    if (set->thread == thread_current())
        delivery_flush();
}

static int sources_check(const struct eventset *set)
{
    int throttles = 0;
    FOR_EACH_TRIGGER (member, set)
        for (int i = 0; i < member->trigger->tap_count; i++)
            throttles += tap_peek(&member->trigger->taps[i]).throttles;
    if (!throttles && !set->sampling->untrue)
        return PAPI_OK;
    return fail(PAPI_ECLOST,
                "the kernel paused this set's counters because they overflowed too often, so its counts are "
                "short" REMEDY "raise the threshold, or leave a counter free for each event that overflows");
}

static void trigger_forget(struct member *member)
{
    if (member->trigger)
        free(member->trigger->histogram);
    free(member->trigger);
    member->trigger = NULL;
}

const struct sampler_operations trigger_sources = {
    .open = twins_open,
    .prepare = sources_prepare,
    .arm = sources_arm,
    .disarm = sources_disarm,
    .check = sources_check,
    .close = sources_close,
    .forget = trigger_forget,
};
