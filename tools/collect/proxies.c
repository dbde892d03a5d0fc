#include "collect/proxies.h"

#include "common/alloc.h"
#include "common/catalog.h"
#include "common/threads.h"

#include <math.h>
#include <stdlib.h>

struct thread_proxies {
    int set; /* or PAPI_NULL */
    double readings[PLAN_EVENTS_MAX];
    struct sighting *samples;
    size_t sample_count;
};

/* The kernel's own accounts, such as those of I/O, cover a process in one reading. */
struct tree_set {
    int set;
    bool is_first_of_process;
};

struct proxies {
    struct task_set *tasks;
    struct pool *pool;
    bool has_totals;
    struct tree_set *trees;
    size_t tree_count;
    int32_t last_pid;
};

static void counts_missing(struct proxies *proxies)
{
    struct tally_failure failure = {.size = sizeof failure};
    tally_last_failure(&failure);
    model_note(proxies->tasks->model, "Some counts by proxy are missing or on no call path: %s.",
               failure.cause);
}

struct proxies *proxies_open(struct task_set *tasks, struct pool *pool)
{
    const struct event_plan *plan = tasks->plan;
    bool any = false;
    int counters = 0, doubled = 0;
    for (uint32_t i = 0; i < plan->count; i++) {
        any |= plan->events[i].method != METHOD_SAMPLED;
        counters += plan->events[i].counters;
        doubled += plan->events[i].method == METHOD_PROXY ? plan->events[i].counters : 0;
    }
    if (!any)
        return NULL;
    struct proxies *proxies = xcalloc(1, sizeof *proxies);
    *proxies = (struct proxies){.tasks = tasks, .pool = pool};
    if (!plan_uses(plan, METHOD_PROXY))
        return proxies;
    plan_library_open(plan);
    proxies->has_totals = !doubled || counters + doubled <= catalog_hardware_counters();
    if (!proxies->has_totals)
        model_note(tasks->model,
                   "The CPU has no counters to spare, so the events by proxy lack what each new "
                   "thread counted before its first sample.");
    return proxies;
}

static int set_start(struct proxies *proxies, int32_t tid, bool inherits, bool from_exec)
{
    const struct event_plan *plan = proxies->tasks->plan;
    const int set = trial_set_new();
    int result =
        inherits ? PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {set, PAPI_INHERIT_ALL}}) : PAPI_OK;
    result = result == PAPI_OK ? PAPI_attach(set, tid) : result;
    for (uint32_t i = 0; result == PAPI_OK && i < plan->count; i++)
        if (plan->events[i].method == METHOD_PROXY)
            result = PAPI_add_named_event(set, plan->events[i].name);
    if (result == PAPI_OK && (from_exec ? tally_start_on_exec(set) : PAPI_start(set)) == PAPI_OK)
        return set;
    /* A short thread may have gone already. */
    if (thread_is_alive(tid))
        counts_missing(proxies);
    trial_set_free(set);
    return PAPI_NULL;
}

/* Fills in the events that the set counts. */
static bool set_read(const struct event_plan *plan, int set, double values[PLAN_EVENTS_MAX])
{
    double readings[PLAN_EVENTS_MAX], *reading = readings;
    if (set == PAPI_NULL || tally_read(set, NULL, readings, NULL) != PAPI_OK)
        return false;
    for (uint32_t i = 0; i < plan->count; i++) {
        if (plan->events[i].method != METHOD_PROXY)
            continue;
        if (isfinite(*reading))
            values[i] = *reading * plan->events[i].scale;
        reading++;
    }
    return true;
}

void proxies_count_tree(struct proxies *proxies, int32_t pid, int32_t tid, bool from_exec)
{
    const int set = proxies && proxies->has_totals ? set_start(proxies, tid, true, from_exec) : PAPI_NULL;
    if (set == PAPI_NULL)
        return;
    proxies->trees = array_grow(proxies->trees, proxies->tree_count, sizeof *proxies->trees);
    proxies->trees[proxies->tree_count++] = (struct tree_set){set, pid != proxies->last_pid};
    proxies->last_pid = pid;
}

void proxies_begin_thread(struct proxies *proxies, struct traced_thread *thread, bool from_exec)
{
    if (!proxies)
        return;
    thread->proxies = xcalloc(1, sizeof *thread->proxies);
    thread->proxies->set = plan_uses(proxies->tasks->plan, METHOD_PROXY)
                               ? set_start(proxies, thread->tid, false, from_exec)
                               : PAPI_NULL;
}

void proxies_note_sample(struct proxies *proxies, struct traced_thread *thread, struct sighting sighting)
{
    if (!proxies)
        return;
    struct thread_proxies *own = thread->proxies;
    own->samples = array_grow(own->samples, own->sample_count, sizeof sighting);
    own->samples[own->sample_count++] = sighting;
}

static void changes_take(const struct event_plan *plan, struct traced_thread *thread,
                         double changes[PLAN_EVENTS_MAX])
{
    struct thread_proxies *own = thread->proxies;
    double before[PLAN_EVENTS_MAX];
    memcpy(before, own->readings, sizeof before);
    set_read(plan, own->set, own->readings);
    for (uint32_t i = 0; i < plan->count; i++)
        changes[i] = plan->events[i].method == METHOD_SWITCHES     ? thread->switches
                     : plan->events[i].method == METHOD_MIGRATIONS ? thread->migrations
                                                                   : own->readings[i] - before[i];
    thread->switches = thread->migrations = 0;
}

static void values_charge(struct task_set *tasks, struct traced_thread *thread, struct sighting sighting,
                          const double values[PLAN_VALUES_MAX])
{
    bool any = false;
    for (uint32_t i = 0; i < tasks->plan->count; i++)
        any |= values[1 + i] != 0;
    if (any)
        sample_table_add(tasks->table,
                         &(struct charge){sighting.context, thread_track(tasks, thread), sighting.state,
                                          sighting.time, sighting.time},
                         values);
}

static void thread_charge(struct proxies *proxies, struct traced_thread *thread)
{
    const struct event_plan *plan = proxies->tasks->plan;
    struct thread_proxies *own = thread->proxies;
    double left[PLAN_EVENTS_MAX] = {0};
    if (own->sample_count == 0)
        return;
    changes_take(plan, thread, left);
    for (size_t sample = 0; sample < own->sample_count; sample++) {
        double values[PLAN_VALUES_MAX] = {0};
        for (uint32_t i = 0; i < plan->count; i++)
            left[i] -= values[1 + i] = round(left[i] / (double)(own->sample_count - sample));
        pool_take(proxies->pool, values + 1);
        values_charge(proxies->tasks, thread, own->samples[sample], values);
    }
    free(own->samples);
    own->samples = NULL;
    own->sample_count = 0;
}

void proxies_charge(struct proxies *proxies)
{
    for (size_t i = 0; proxies && i < proxies->tasks->thread_count; i++)
        thread_charge(proxies, proxies->tasks->threads[i]);
}

void proxies_end_thread(struct proxies *proxies, struct traced_thread *thread, int64_t time)
{
    if (!proxies)
        return;
    double values[PLAN_VALUES_MAX] = {0};
    thread_charge(proxies, thread);
    changes_take(proxies->tasks->plan, thread, values + 1);
    values_charge(proxies->tasks, thread,
                  sighting_named(proxies->tasks, NONE, NAME_UNSAMPLED, STATE_RUNNING, time), values);
    if (thread->proxies->set != PAPI_NULL)
        trial_set_free(thread->proxies->set);
    free(thread->proxies);
}

static bool is_of_whole_process(const char *name)
{
    int code;
    struct tally_event_facts facts = {.size = sizeof facts};
    return PAPI_event_name_to_code(name, &code) == PAPI_OK &&
           tally_event_facts(PAPI_NULL, code, &facts) == PAPI_OK &&
           (facts.kind == TALLY_EVENT_SYSTEM || facts.kind == TALLY_EVENT_MIXED);
}

void proxies_close(struct proxies *proxies, double totals[PLAN_EVENTS_MAX])
{
    if (!proxies)
        return;
    const struct event_plan *plan = proxies->tasks->plan;
    for (const struct tree_set *tree = proxies->trees; tree < proxies->trees + proxies->tree_count; tree++) {
        double values[PLAN_EVENTS_MAX] = {0};
        if (!set_read(plan, tree->set, values))
            counts_missing(proxies);
        for (uint32_t i = 0; i < plan->count; i++)
            if (values[i] != 0 && (tree->is_first_of_process || !is_of_whole_process(plan->events[i].name)))
                totals[i] += values[i];
        trial_set_free(tree->set);
    }
    free(proxies->trees);
    free(proxies);
}
