#include "sampling/overflow.h"

#include "os/failure.h"
#include "sampling/sources.h"
#include "sampling/trigger.h"
#include "sets/parts.h"

#include <stdlib.h>

static int request_check(const struct eventset *set, int position, const struct overflow_request *request)
{
    const struct member *const member = &set->members[position];
    const struct definition *const definition = member->definition;
    if (request->threshold == 0)
        return member->trigger ? PAPI_OK
                               : fail(PAPI_EINVAL, "%.128s has no threshold to remove", definition->name);
    if (set->target.attached || set->target.granularity != PAPI_GRN_THR)
        return fail(PAPI_EINVAL,
                    "overflows go to the thread that is counted, so the set must not be attached elsewhere");
    if (set->target.inherit)
        return fail(PAPI_ECOMBO,
                    "an inheriting set cannot overflow" REMEDY "give each thread a set of its own");
    if (position >= POSITIONS_MAX)
        return fail(PAPI_ECOUNT, "only the first %d events of a set can overflow", POSITIONS_MAX);
    /* A preset that is a sum here may be one counter in PAPI, whose programs give it no flag. */
    if (definition->formula && !request->by_timer && (!IS_PRESET(definition->code) || request->by_interrupt))
        return fail_as(UNSUPPORTED, PAPI_EINVAL,
                       THE_EVENT " is derived from several counters, so it cannot interrupt" REMEDY
                                 "use the FORCE_SW flag",
                       definition->name);
    if (!definition->formula && definition->terms[0]->gauge && !definition->terms[0]->component->present)
        return fail_as(UNSUPPORTED, PAPI_EINVAL,
                       THE_EVENT " is a level rather than a count, so it cannot overflow", definition->name);
    if (request->by_interrupt &&
        component_counting(definition->terms[0], &set->target) != definition->terms[0]->component)
        return fail(PAPI_ENOSUPP,
                    THE_EVENT " comes from getrusage here, so it cannot interrupt" REMEDY
                              "leave out the HARDWARE flag, and a timer is used",
                    definition->name);
    return PAPI_OK;
}

/* Gives the member the threshold and trigger of `other`, and `other` the member's. */
static void member_swap(struct eventset *set, struct member *member, struct member *other)
{
    parts_close(set, false);
    const struct member held = {
        .threshold = member->threshold, .by_timer = member->by_timer, .trigger = member->trigger};
    member->threshold = other->threshold;
    member->by_timer = other->by_timer;
    member->trigger = other->trigger;
    other->threshold = held.threshold;
    other->by_timer = held.by_timer;
    other->trigger = held.trigger;
    set->sampler = &trigger_sources;
    eventset_thresholds_changed(set);
}

static int member_arm(struct eventset *set, struct member *member, const struct overflow_request *request)
{
    struct member spare = {.threshold = request->threshold};
    if (request->threshold) {
        spare.by_timer = request->by_timer || member->definition->formula ||
                         !component_counting(member->definition->terms[0], &set->target)->interrupts;
        spare.trigger = calloc(1, sizeof *spare.trigger);
        if (!spare.trigger) {
            free(request->histogram);
            return fail_memory();
        }
        spare.trigger->handler = request->handler;
        spare.trigger->histogram = request->histogram;
        spare.trigger->insists_on_interrupts = request->by_interrupt;
    }
    member_swap(set, member, &spare);
    /* Opening it all now finds any refusal while the caller can still choose otherwise. */
    int status = request->threshold ? parts_open(set, 0) : PAPI_OK;
    if (status == PAPI_OK && request->threshold)
        status = set->sampler->prepare(set);
    if (status != PAPI_OK)
        member_swap(set, member, &spare);
    trigger_sources.forget(&spare);
    return status;
}

int overflow_set(struct eventset *set, const struct overflow_request *request)
{
    const int position = eventset_position(set, request->code);
    const int status =
        position < 0 ? fail_with_remedy(PAPI_ENOEVNT, "add it first") : request_check(set, position, request);
    if (status == PAPI_OK)
        return member_arm(set, &set->members[position], request);
    free(request->histogram);
    return status;
}

int overflow_state(const struct eventset *set)
{
    int state = 0;
    for (int i = 0; set->sampler && i < set->member_count; i++)
        if (set->members[i].trigger)
            state |= PAPI_OVERFLOWING | (set->members[i].trigger->histogram ? PAPI_PROFILING : 0);
    return state;
}

int overflow_losses(const struct eventset *set, long long *lost, long long *throttled)
{
    if (!set->sampler)
        return fail(PAPI_EINVAL, "no event of set %d has a threshold", set->handle);
    if (!set->sampling || !set->prepared)
        return fail(PAPI_ENOTRUN, "set %d has not run on a live thread since it was last changed",
                    set->handle);
    long long counts[set->member_count];
    const int status = eventset_since_start(set, counts);
    if (status != PAPI_OK)
        return status;
    *throttled = set->sampling->governor.throttles;
    *lost = 0;
    for (int i = 0; i < set->member_count; i++) {
        const struct member *const member = &set->members[i];
        const long long missed =
            member->trigger ? counts[i] / (long long)member->threshold - member->trigger->delivered : 0;
        *lost += missed > 0 ? missed : 0;
    }
    return PAPI_OK;
}
