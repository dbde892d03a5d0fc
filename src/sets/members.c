/* Changes a set's events and options. */
#include "components/instrument/instrument.h"
#include "os/failure.h"
#include "sets/parts.h"
#include "sets/values.h"

#include "os/array.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int position_find(const struct eventset *set, int code)
{
    for (int i = 0; i < set->member_count; i++)
        if (set->members[i].definition->code == code)
            return i;
    return -1;
}

int eventset_position(const struct eventset *set, int code)
{
    const int position = position_find(set, code);
    return position >= 0 ? position
                         : fail(PAPI_EINVAL, "event 0x%x is not in set %d", (unsigned)code, set->handle);
}

/* Programs take the CPU's events to be the first component's, and set their options there. */
static const struct component *stood_in_for(const struct component *component)
{
    return component == &instrument_component ? component_at(0) : component;
}

struct target target_complete(struct target target, const struct component *component)
{
    const struct target usual =
        component_default_target(component ? component_index(stood_in_for(component)) : 0);
    if (!target.domain)
        target.domain = usual.domain;
    if (!target.granularity) {
        target.granularity = usual.granularity;
        target.cpu = usual.cpu;
    }
    return target;
}

struct target eventset_target(const struct eventset *set)
{
    return target_complete(set->target, set->bound);
}

static int member_check(const struct eventset *set, const struct definition *definition)
{
    if (position_find(set, definition->code) >= 0)
        return fail_as(BAD_INPUT, PAPI_ECNFLCT, THE_EVENT " is already in the set", definition->name);
    if (set->member_count == SET_EVENTS_MAX)
        return fail(PAPI_ECOUNT, "a set holds at most %d events", SET_EVENTS_MAX);
    for (int i = 0; i < definition->term_count; i++) {
        const struct component *const component = definition->terms[i]->component;
        if (set->bound && component != set->bound && stood_in_for(component) != set->bound)
            return fail(
                PAPI_EINVAL,
                "%.128s needs the %s component, but PAPI_assign_eventset_component bound the set to %s",
                definition->name, component->name, set->bound->name);
    }
    return PAPI_OK;
}

static bool definition_only_grows(const struct definition *definition)
{
    for (int i = 0; i < definition->term_count; i++)
        if (definition->terms[i]->gauge)
            return false;
    return definition->data_type != PAPI_DATATYPE_FP64 &&
           (!definition->formula || formula_is_linear(definition->formula));
}

static int member_add(struct eventset *set, int code, bool with_previous)
{
    const struct definition *definition;
    int status = event_define(code, &definition);
    if (status == PAPI_OK)
        status = member_check(set, definition);
    if (status != PAPI_OK)
        return status;
    struct member *const members = array_extend(set->members, set->member_count, sizeof *members);
    if (!members)
        return fail_memory();
    set->members = members;

    /* A child that inherited a group cannot be read once the group has grown. */
    const bool append =
        parts_are_current(set) && !set->target.inherit && !set->target.on_exec && !set->sampler;
    struct target target = target_complete(set->target, definition->terms[0]->component);
    target.on_exec = false;
    members[set->member_count++] = (struct member){.definition = definition,
                                                   .only_grows = definition_only_grows(definition),
                                                   .with_previous = with_previous};
    status = append ? parts_open(set, set->member_count - 1) : parts_replace(set, &target);
    /* The program has closed the counters that this one was to join. */
    if (append && status == PAPI_ESYS && errno == EBADF)
        status = parts_open(set, 0);
    /* Earlier terms may have taken the counters that a later difference needs. */
    if (status == PAPI_ECNFLCT && target.multiplex && definition->term_count > 2) {
        members[set->member_count - 1].terms_apart = true;
        status = parts_replace(set, &target);
    }
    if (status != PAPI_OK) {
        set->member_count--;
        if (strcmp(definition->name, definition->terms[0]->name) != 0)
            failure_prefix(status, "%.128s: ", definition->name);
        return status;
    }
    values_forget(set, PAPI_OK);
    return PAPI_OK;
}

int eventset_add(struct eventset *set, int code)
{
    return member_add(set, code, false);
}

int eventset_add_to_group(struct eventset *set, int code)
{
    return member_add(set, code, set->member_count > 0);
}

static void member_drop(struct eventset *set, int position)
{
    struct member *const member = &set->members[position];
    if (member->trigger)
        set->sampler->forget(member);
    value_release(member);
    if (position + 1 < set->member_count)
        member[1].with_previous &= member->with_previous;
    memmove(member, member + 1, (--set->member_count - position) * sizeof *member);
}

void eventset_thresholds_changed(struct eventset *set)
{
    bool sampled = false;
    for (int i = 0; i < set->member_count; i++)
        sampled |= set->members[i].threshold != 0;
    if (!sampled)
        set->sampler = NULL;
    set->no_spare_counters = false;
}

int eventset_remove(struct eventset *set, int code)
{
    const int position = eventset_position(set, code);
    if (position < 0)
        return position;
    parts_close(set, false);
    member_drop(set, position);
    eventset_thresholds_changed(set);
    /* Threads created from now on must inherit the rest; if this fails, so will the start. */
    if (set->target.inherit && set->member_count > 0)
        parts_open(set, 0);
    return PAPI_OK;
}

int eventset_bind(struct eventset *set, int index)
{
    const struct component *const component = component_at(index);
    if (!component)
        return fail(PAPI_ENOCMP, "there is no component %d", index);
    if (set->bound == component)
        return PAPI_OK;
    if (set->bound || set->member_count > 0)
        return fail_as(WRONG_STATE, PAPI_EINVAL,
                       "set %d already has a component" REMEDY "call PAPI_cleanup_eventset first",
                       set->handle);
    set->bound = component;
    set->target = eventset_target(set);
    return PAPI_OK;
}

int eventset_retarget(struct eventset *set, const struct target *target)
{
    struct target wanted = *target;
    wanted.on_exec = false;
    if (set->member_count > 0)
        return parts_replace(set, &wanted);
    set->target = wanted;
    return PAPI_OK;
}

void eventset_clear(struct eventset *set)
{
    parts_close(set, false);
    while (set->member_count > 0)
        member_drop(set, set->member_count - 1);
    free(set->members);
    set->members = NULL;
    set->bound = NULL;
    set->target = (struct target){0};
    set->sampler = NULL;
    set->cpu_attached = set->no_spare_counters = false;
    set->outcome = PAPI_OK;
}
