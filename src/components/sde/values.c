#include "components/sde/values.h"

#include "os/failure.h"

#include <sde_lib.h>
#include <stdlib.h>

/* Room for events that are registered while the set runs, when it cannot grow. */
enum { SPARE_ORIGINS = 1024 };

struct sde_origin {
    _Atomic uint64_t run;
    _Atomic int64_t at_start, at_reset; /* the bits of an sde_number */
};

int origins_begin(struct origins *origins)
{
    const uint32_t needed = origins->view->count() + SPARE_ORIGINS;
    if (origins->room < needed) {
        struct sde_origin *const larger = calloc(needed + SPARE_ORIGINS, sizeof *larger);
        if (!larger)
            return fail_memory();
        free(origins->of_serial);
        origins->of_serial = larger;
        origins->room = needed + SPARE_ORIGINS;
    }
    origins->run++;
    origins->began = origins->view->now();
    return PAPI_OK;
}

void origins_free(struct origins *origins)
{
    free(origins->of_serial);
}

union sde_number number_subtract(union sde_number left, union sde_number right, bool real)
{
    if (real)
        return (union sde_number){.real = left.real - right.real};
    return (union sde_number){.whole = (int64_t)((uint64_t)left.whole - (uint64_t)right.whole)};
}

static union sde_number number_change(const struct sde_state *state, union sde_number now, int64_t origin)
{
    union sde_number change = number_subtract(now, (union sde_number){.whole = origin}, state->real);
    /* An int that has wrapped has still moved by a little. */
    if (state->narrow)
        change.whole = (int32_t)change.whole;
    return change;
}

static int counter_get(struct origins *origins, const struct sde_state *state, union sde_number now,
                       enum value_access access, struct sde_value *value)
{
    value->real = state->real;
    value->narrow = state->narrow;
    value->additive = !state->instant;
    value->since_start = value->since_reset = now;
    if (state->instant || access == VALUE_INSPECT)
        return PAPI_OK;
    if (state->serial >= origins->room) {
        if (access == VALUE_READ)
            return PAPI_OK;
        return fail(PAPI_ECOUNT,
                    "over %d events were registered while the set ran" REMEDY "stop it and start it again",
                    SPARE_ORIGINS);
    }

    struct sde_origin *const origin = &origins->of_serial[state->serial];
    const bool known = origin->run == origins->run;
    if (access == VALUE_READ && known) {
        value->since_start = number_change(state, now, origin->at_start);
        value->since_reset = number_change(state, now, origin->at_reset);
    } else if (access != VALUE_READ) {
        if (!known)
            origin->at_start = access == VALUE_START ? now.whole : 0;
        origin->at_reset = now.whole;
        origin->run = origins->run;
    }
    return PAPI_OK;
}

static union sde_number number_combine(int rule, union sde_number left, union sde_number right, bool real)
{
    if (rule == PAPI_SDE_SUM)
        return real ? (union sde_number){.real = left.real + right.real}
                    : (union sde_number){.whole = (int64_t)((uint64_t)left.whole + (uint64_t)right.whole)};
    const bool less = real ? left.real < right.real : left.whole < right.whole;
    return less == (rule == PAPI_SDE_MIN) ? left : right;
}

static void value_make_real(struct sde_value *value)
{
    if (value->real)
        return;
    value->real = true;
    value->since_start.real = (double)value->since_start.whole;
    value->since_reset.real = (double)value->since_reset.whole;
}

static void value_combine(int rule, struct sde_value *sum, struct sde_value *member)
{
    if (sum->real || member->real) {
        value_make_real(sum);
        value_make_real(member);
    }
    sum->narrow = false;
    sum->additive &= member->additive;
    sum->since_start = number_combine(rule, sum->since_start, member->since_start, sum->real);
    sum->since_reset = number_combine(rule, sum->since_reset, member->since_reset, sum->real);
}

static int event_get(struct origins *origins, struct sde_event *event, enum value_access access, int depth,
                     struct sde_value *value)
{
    struct sde_state state;
    union sde_number now = {0};
    origins->view->inspect(event, &state, access == VALUE_INSPECT ? NULL : &now);
    *value = (struct sde_value){.shape = state.shape, .additive = state.shape != SDE_COLLECTION};
    if (access != VALUE_INSPECT && state.ended > origins->began)
        return PAPI_ECLOST;
    if (state.shape == SDE_NUMBER)
        return counter_get(origins, &state, now, access, value);
    if (state.shape == SDE_GROUP && depth == SDE_GROUP_DEPTH_MAX)
        return fail(PAPI_ECOUNT, "%.200s is more than %d groups deep", origins->view->name(event),
                    SDE_GROUP_DEPTH_MAX);

    bool first = true;
    for (const struct sde_member *link = state.members; link; link = link->next) {
        struct sde_state member_state;
        origins->view->inspect(link->event, &member_state, NULL);
        /* One that left during this run takes its share with it, so it goes on to fail. */
        const bool left_earlier = access == VALUE_INSPECT || member_state.ended <= origins->began;
        if (link->joined < state.ended || (link->joined < member_state.ended && left_earlier))
            continue;
        struct sde_value member;
        const int result = event_get(origins, link->event, access, depth + 1, &member);
        if (result != PAPI_OK)
            return result;
        if (first)
            *value = member;
        else
            value_combine(state.rule, value, &member);
        first = false;
    }
    value->shape = state.shape;
    value->additive &= state.rule == PAPI_SDE_SUM;
    return PAPI_OK;
}

int value_get(struct origins *origins, struct sde_event *event, enum value_access access,
              struct sde_value *value)
{
    if (event)
        return event_get(origins, event, access, 0, value);
    *value = (struct sde_value){.shape = SDE_ABSENT, .additive = true};
    return PAPI_OK;
}
