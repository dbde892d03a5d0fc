/* Building event sets, and asking about them. */
#include "api/api.h"
#include "sampling/overflow.h"
#include "sets/gate.h"

typedef int set_change(struct eventset *set, int argument);

static int change(int handle, set_change *function, int argument)
{
    eventsets_trim();
    struct eventset *set;
    int status = eventset_lock_stopped(handle, &set);
    if (status != PAPI_OK)
        return status;
    status = function(set, argument);
    eventset_unlock(set);
    return status;
}

static int change_by_name(int handle, set_change *function, const char *name)
{
    eventsets_trim();
    struct eventset *set;
    int code, status = eventset_lock_stopped(handle, &set);
    if (status != PAPI_OK)
        return status;
    status = event_find(name, &code);
    if (status == PAPI_OK)
        status = function(set, code);
    eventset_unlock(set);
    return status;
}

/* Clients rely on those before a failure being kept, and counted in the result. */
static int change_each(int handle, set_change *function, const int *codes, int number)
{
    if (number <= 0)
        return fail(PAPI_EINVAL, "the number of events must be positive, not %d", number);
    for (int done = 0; done < number; done++) {
        const int status = change(handle, function, codes[done]);
        if (status != PAPI_OK)
            return done ? done : status;
    }
    return PAPI_OK;
}

int PAPI_create_eventset(int *set)
{
    int status = api_ready();
    if (status == PAPI_OK && !set)
        status = fail_null(set);
    else if (status == PAPI_OK && *set != PAPI_NULL)
        status =
            fail(PAPI_EINVAL, "the handle must hold PAPI_NULL before PAPI_create_eventset, not %d", *set);
    return api_result(status == PAPI_OK ? eventset_create(set, false) : status);
}

int api_create_private_set(int *set)
{
    const int status = api_ready();
    return api_result(status == PAPI_OK ? eventset_create(set, true) : status);
}

int PAPI_destroy_eventset(int *set)
{
    if (!set)
        return api_result(fail_null(set));
    const int status = eventset_destroy(*set);
    if (status == PAPI_OK)
        *set = PAPI_NULL;
    return api_set_result(status);
}

static int clear(struct eventset *set, int unused)
{
    (void)unused;
    eventset_clear(set);
    return PAPI_OK;
}

int PAPI_cleanup_eventset(int set)
{
    return api_set_result(change(set, clear, 0));
}

int PAPI_assign_eventset_component(int set, int component)
{
    return api_set_result(change(set, eventset_bind, component));
}

int PAPI_add_event(int set, int code)
{
    return api_set_result(change(set, eventset_add, code));
}

int tally_add_to_group(int set, int code)
{
    return api_set_result(change(set, eventset_add_to_group, code));
}

int PAPI_add_named_event(int set, const char *name)
{
    return api_set_result(name ? change_by_name(set, eventset_add, name) : fail_null(name));
}

int PAPI_add_events(int set, int *codes, int number)
{
    return api_set_result(codes ? change_each(set, eventset_add, codes, number) : fail_null(codes));
}

int PAPI_remove_event(int set, int code)
{
    return api_set_result(change(set, eventset_remove, code));
}

int PAPI_remove_named_event(int set, const char *name)
{
    return api_set_result(name ? change_by_name(set, eventset_remove, name) : fail_null(name));
}

int PAPI_remove_events(int set, int *codes, int number)
{
    return api_set_result(codes ? change_each(set, eventset_remove, codes, number) : fail_null(codes));
}

int PAPI_list_events(int set, int *codes, int *number)
{
    if (!number)
        return api_result(fail_null(number));
    if (*number < 0 || (!codes && *number > 0))
        return api_result(fail(PAPI_EINVAL, "PAPI_list_events needs an array with room for *number codes"));
    struct pass pass;
    const int status = eventset_enter(set, &pass);
    if (status != PAPI_OK)
        return api_set_result(status);
    /* Clients walk `codes` up to *number, so it grows only when they gave no room. */
    const int room = *number;
    if (room == 0 || room > pass.set->member_count)
        *number = pass.set->member_count;
    for (int i = 0; i < room && i < pass.set->member_count; i++)
        codes[i] = pass.set->members[i].definition->code;
    eventset_leave(&pass);
    return PAPI_OK;
}

static int ask(int handle, int (*question)(const struct eventset *set))
{
    struct pass pass;
    int answer = eventset_enter(handle, &pass);
    if (answer == PAPI_OK) {
        answer = question(pass.set);
        eventset_leave(&pass);
    }
    return api_set_result(answer);
}

static int member_count(const struct eventset *set)
{
    return set->member_count;
}

int PAPI_num_events(int set)
{
    return ask(set, member_count);
}

static int first_component(const struct eventset *set)
{
    if (set->bound)
        return component_index(set->bound);
    if (set->member_count > 0)
        return component_index(set->members[0].definition->terms[0]->component);
    return fail(PAPI_ENOCMP, "the set has no component until an event is added or one is assigned");
}

int PAPI_get_eventset_component(int set)
{
    return ask(set, first_component);
}

static int state_bits(const struct eventset *set)
{
    return (eventset_is_running(set) ? PAPI_RUNNING : PAPI_STOPPED) | overflow_state(set) |
           (set->target.multiplex ? PAPI_MULTIPLEXING : 0) | (set->target.attached ? PAPI_ATTACHED : 0) |
           (set->cpu_attached ? PAPI_CPU_ATTACHED : 0);
}

int PAPI_state(int set, int *state)
{
    if (!state)
        return api_result(fail_null(state));
    const int bits = ask(set, state_bits);
    if (bits < 0)
        return bits;
    *state = bits;
    return PAPI_OK;
}

int PAPI_get_multiplex(int set)
{
    const int bits = ask(set, state_bits);
    return bits < 0 ? bits : (bits & PAPI_MULTIPLEXING) != 0;
}
