#include "components/registry.h"

#include "components/perf_event/pmu.h"
#include "os/failure.h"
#include "os/lock.h"
#include "os/tid.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct component_state {
    enum { UNTRIED, WORKING, BROKEN } stage;
    bool turned_off, described;
    atomic_int domain, granularity; /* 0 for the usual ones */
} entries[COMPONENTS_MAX];

/* Apart from the entries, so that their pages stay untouched until someone asks. */
static PAPI_component_info_t records[COMPONENTS_MAX];
static struct failure reasons[COMPONENTS_MAX]; /* why each is broken */

static void (*_Atomic count_change_check)(void);
static bool (*_Atomic handler_check)(void);

/* Names that are no component's are passed over, since the setting may be meant for another PAPI too. */
static bool is_disabled_by_environment(int index)
{
    static const char separators[] = ",: ";
    const char *list = secure_getenv("PAPI_DISABLE_COMPONENTS");
    while (list && *(list += strspn(list, separators))) {
        char name[PAPI_MAX_STR_LEN];
        const size_t length = strcspn(list, separators);
        snprintf(name, sizeof name, "%.*s", (int)length, list);
        if (component_find(name) == index)
            return true;
        list += length;
    }
    return false;
}

/* A shortage may pass, so it does not disable a component for good. */
static int entry_start(int index)
{
    struct component_state *const entry = &entries[index];
    const struct component *const component = component_at(index);
    if (entry->turned_off)
        return fail(PAPI_ECMP_DISABLED, "the program turned %s off with PAPI_disable_component",
                    component->name);
    if (entry->stage == BROKEN)
        return failure_restore(&reasons[index]);
    if (entry->stage == WORKING)
        return PAPI_OK;

    if (is_disabled_by_environment(index))
        return fail(PAPI_ECMP_DISABLED, "$PAPI_DISABLE_COMPONENTS turns %s off", component->name);
    const int status = component->init ? component->init() : PAPI_OK;
    if (status == PAPI_OK) {
        entry->stage = WORKING;
        entry->described = false;
    } else if (!component->changes && !result_is_shortage(status)) {
        entry->stage = BROKEN;
        failure_save(&reasons[index]);
        if (reasons[index].kind == TALLY_FAILURE_UNSUPPORTED)
            reasons[index].kind = TALLY_FAILURE_COMPONENT_DISABLED;
        failure_restore(&reasons[index]);
    }
    return status;
}

int component_ready(const struct component *component)
{
    lock_take(LOCK_CATALOG);
    const int status = entry_start(component_index(component));
    lock_release(LOCK_CATALOG);
    return status;
}

void component_disable(int index)
{
    lock_take(LOCK_CATALOG);
    entries[index].turned_off = true;
    entries[index].described = false;
    lock_release(LOCK_CATALOG);
}

static bool start_can_wait(int index)
{
    const struct component *const component = component_at(index);
    return component->starts_late && entries[index].stage == UNTRIED && !entries[index].turned_off &&
           !is_disabled_by_environment(index) && component->starts_late();
}

static void record_fill(int index, PAPI_component_info_t *info)
{
    const struct component *const component = component_at(index);
    const struct target usual = component_default_target(index);
    *info = (PAPI_component_info_t){
        .CmpIdx = index,
        .default_domain = usual.domain,
        .available_domains = PAPI_DOM_USER | PAPI_DOM_KERNEL,
        .default_granularity = usual.granularity,
        .available_granularities = PAPI_GRN_THR,
        .hardware_intr_sig = SIGRTMIN + OVERFLOW_SIGNAL_OFFSET,
        .posix1b_timers = 1,
        .fast_real_timer = 1,
    };
    snprintf(info->name, sizeof info->name, "%s", component->name);
    snprintf(info->short_name, sizeof info->short_name, "%s",
             component->short_name ? component->short_name : component->name);
    snprintf(info->description, sizeof info->description, "%s", component->description);
    snprintf(info->version, sizeof info->version, "%s", TALLY_VERSION);

    info->disabled = start_can_wait(index)
                         ? fail(PAPI_EDELAY_INIT, "it starts when one of its events is first used")
                         : entry_start(index);
    if (info->disabled == PAPI_EDELAY_INIT)
        info->num_cntrs = info->num_mpx_cntrs = SET_EVENTS_MAX;
    if (info->disabled) {
        snprintf(info->disabled_reason, sizeof info->disabled_reason, "%s", failure_text());
        return;
    }
    info->initialized = 1;
    info->num_cntrs = info->num_mpx_cntrs = SET_EVENTS_MAX;
    if (component->describe)
        component->describe(info);
}

PAPI_component_info_t *component_info(int index)
{
    if (!entries[index].described || (component_at(index)->changes && entries[index].stage != WORKING)) {
        record_fill(index, &records[index]);
        entries[index].described =
            !result_is_shortage(records[index].disabled) && records[index].disabled != PAPI_EDELAY_INIT;
    }
    return &records[index];
}

int component_query(int index)
{
    const struct component *const component = component_at(index);
    int result = PAPI_OK;
    lock_take(LOCK_CATALOG);
    if (component_info(index)->disabled && (result = component_ready(component)) == PAPI_OK &&
        component->describe) {
        /* It started, and then found itself of no use. Asking it again records why. */
        PAPI_component_info_t again = {0};
        component->describe(&again);
        result = again.disabled;
    }
    lock_release(LOCK_CATALOG);
    return result;
}

struct target component_default_target(int index)
{
    const int domain = entries[index].domain, granularity = entries[index].granularity;
    return (struct target){
        .domain = domain ? domain : PAPI_DOM_USER,
        .granularity = granularity ? granularity : PAPI_GRN_THR,
        .cpu = granularity == PAPI_GRN_SYS ? sched_getcpu() : -1,
    };
}

void component_set_default_domain(int index, int domain)
{
    lock_take(LOCK_CATALOG);
    entries[index].domain = records[index].default_domain = domain;
    lock_release(LOCK_CATALOG);
}

void component_set_default_granularity(int index, int granularity)
{
    lock_take(LOCK_CATALOG);
    entries[index].granularity = records[index].default_granularity = granularity;
    lock_release(LOCK_CATALOG);
}

/* Opens those of the natives that `component` counts, and closes them again. */
static int probe_one(const struct component *component, const struct target *target,
                     const struct native *const *natives, int count)
{
    counters_t *counters;
    int status = component->create(target, &counters);
    if (status != PAPI_OK)
        return status;
    for (int i = 0; i < count && status >= 0; i++)
        if (component_counting(natives[i], target) == component)
            status = component->add(counters, &(struct counter_request){.native = natives[i]});
    const int saved = errno;
    component->destroy(counters, false);
    errno = saved;
    return status < 0 ? status : PAPI_OK;
}

int component_probe(const struct native *const *natives, int count)
{
    struct target target = component_default_target(component_index(natives[0]->component));
    target.tid = current_tid();
    const struct component *counting[count];
    int status = PAPI_OK;
    lock_take(LOCK_CATALOG); /* keeps a fork from copying the descriptors */
    for (int i = 0; i < count && status == PAPI_OK; i++) {
        counting[i] = component_counting(natives[i], &target);
        int first = 0;
        while (counting[first] != counting[i])
            first++;
        if (first == i)
            status = probe_one(counting[i], &target, natives, count);
    }
    lock_release(LOCK_CATALOG);
    return status;
}

void component_count_changed(void)
{
    void (*const check)(void) = atomic_load_explicit(&count_change_check, memory_order_acquire);
    if (check)
        check();
}

void component_on_count_change(void (*check)(void))
{
    count_change_check = check;
}

int component_check_handler(const struct component *component)
{
    bool (*const is_in_handler)(void) = handler_check;
    if (!component->unsafe_in_handlers || !is_in_handler || !is_in_handler())
        return PAPI_OK;
    return fail_as(WRONG_STATE, PAPI_ENOSUPP,
                   "%s events cannot be used in an overflow's signal handler" REMEDY
                   "use them after it returns",
                   component->name);
}

void component_on_handler_check(bool (*is_in_handler)(void))
{
    handler_check = is_in_handler;
}

void components_shutdown(void)
{
    lock_take(LOCK_CATALOG);
    /* Backwards, since later components may build on perf_event. */
    for (int index = component_count() - 1; index >= 0; index--) {
        struct component_state *const entry = &entries[index];
        if (entry->stage == WORKING && component_at(index)->shutdown)
            component_at(index)->shutdown();
        entry->stage = UNTRIED;
        entry->turned_off = entry->described = false;
        entry->domain = entry->granularity = 0;
    }
    pmus_forget();
    lock_release(LOCK_CATALOG);
}
