#include "collect/counters.h"

#include "common/alloc.h"
#include "common/catalog.h"
#include "common/causes.h"
#include "common/launch.h"
#include "common/message.h"
#include "common/threads.h"

#include <errno.h>
#include <stdlib.h>

bool counters_are_user_only(void)
{
    int code;
    struct tally_event_facts facts = {.size = sizeof facts};
    /* What stands in for a perf_event that is refused altogether counts both modes. */
    return PAPI_event_name_to_code("page-faults:k", &code) != PAPI_OK ||
           tally_event_facts(PAPI_NULL, code, &facts) != PAPI_OK ||
           (!facts.from_rusage && PAPI_query_event(code) != PAPI_OK);
}

/* Whether each thread needs a counter of its own. The kernel's accounts cover a process in one reading. */
static bool is_of_thread(int code)
{
    struct tally_event_facts facts = {.size = sizeof facts};
    return tally_event_facts(PAPI_NULL, code, &facts) == PAPI_OK && facts.scope == TALLY_SCOPE_THREAD &&
           facts.kind != TALLY_EVENT_SYSTEM && facts.kind != TALLY_EVENT_PROGRAM && !facts.from_rusage;
}

/* `target` is a thread, or a CPU if those are counted. */
static int set_attach(const struct counted_sets *counters, int set, int target)
{
    const struct counted_cpus *const cpus = counters->subject.cpus;
    int result =
        PAPI_set_opt(PAPI_DOMAIN, &(PAPI_option_t){.domain = {.eventset = set, .domain = PAPI_DOM_ALL}});
    if (result == PAPI_OK && !cpus)
        result = PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {set, PAPI_INHERIT_ALL}});
    if (result == PAPI_OK && counters->is_multiplexed)
        result = PAPI_set_multiplex(set);
    if (result == PAPI_OK)
        result = cpus ? PAPI_set_opt(PAPI_CPU_ATTACH, &(PAPI_option_t){.cpu = {set, target}})
                      : PAPI_attach(set, target);
    return result == PAPI_OK && cpus && cpus->cgroup ? tally_attach_cgroup(set, cpus->cgroup_folder) : result;
}

static void set_keep(struct counted_sets *counters, int set)
{
    counters->sets = array_grow(counters->sets, counters->set_count, sizeof *counters->sets);
    counters->sets[counters->set_count++] = set;
}

static int channel_add(int set, const struct channel *channel)
{
    return (channel->follows ? tally_add_to_group : PAPI_add_event)(set, channel->code);
}

static int first_set_add(struct counted_sets *counters, const struct channel *channel)
{
    int set = counters->sets[0], result = channel_add(set, channel);
    if (result != PAPI_ECNFLCT || counters->is_multiplexed)
        return result;
    if ((result = PAPI_multiplex_init()) != PAPI_OK || (result = PAPI_set_multiplex(set)) != PAPI_OK)
        return result;
    counters->is_multiplexed = true;
    return channel_add(set, channel);
}

static int source_extend(struct counted_sets *counters, struct metric_channels *source, int code,
                         bool per_thread, const struct choice *choice)
{
    size_t i = 0;
    while (i < counters->channel_count && counters->channels[i].code != code)
        i++;
    if (i == counters->channel_count) {
        struct channel channel = {.code = code, .thread_slot = -1, .follows = choice && choice->follows};
        int result = first_set_add(counters, &channel);
        if (result == PAPI_ECNFLCT && channel.follows && choice->is_weak) {
            channel.follows = false;
            result = first_set_add(counters, &channel);
        }
        if (result != PAPI_OK)
            return result;
        counters->channels =
            array_grow(counters->channels, counters->channel_count++, sizeof(struct channel));
        struct tally_event_facts facts = {.size = sizeof facts};
        tally_event_facts(counters->sets[0], code, &facts);
        channel.data_type = facts.data_type;
        channel.adds_up = facts.aggregation == TALLY_AGGREGATION_SUM;
        counters->channels[i] = channel;
        if (per_thread)
            counters->channels[i].thread_slot = counters->thread_slots++;
    }
    source->channels[source->count++] = i;
    return PAPI_OK;
}

static int source_open(struct counted_sets *counters, struct metric_channels *source,
                       const struct choice *choice, const struct tally_event_facts *facts, int thread_terms)
{
    const int per_thread = counters->has_parts ? thread_terms : 0;
    source->channels = xcalloc(facts->term_count, sizeof *source->channels);
    int result = PAPI_OK;
    const bool is_mixed = per_thread > 0 && per_thread < facts->term_count;
    const bool is_added = per_thread > 0 || counters->subject.has_pauses;
    if (facts->formula && (is_mixed || (is_added && facts->aggregation != TALLY_AGGREGATION_SUM))) {
        result = tally_formula_compile(facts->formula, &source->formula);
        for (int i = 0; result == PAPI_OK && i < facts->term_count; i++)
            result = source_extend(counters, source, facts->terms[i], is_of_thread(facts->terms[i]), choice);
    } else {
        result = source_extend(counters, source, choice->code, per_thread, choice);
    }
    if (result != PAPI_OK)
        source->count = 0;
    return result;
}

/* NULL, or why it cannot be counted. */
static const char *choice_open(struct counted_sets *counters, struct choice *choice,
                               struct metric_channels *source)
{
    const struct subject *const subject = &counters->subject;
    if (choice->time != NONE)
        return choice->time == TIME_ELAPSED || (subject->is_held && !subject->has_intervals)
                   ? NULL
                   : "it is known only for the whole run of a command; count task-clock instead";
    struct tally_event_facts facts = {.size = sizeof facts};
    if (tally_event_facts(counters->sets[0], choice->code, &facts) != PAPI_OK)
        return cause_of_last_failure();
    if (subject->has_pauses && facts.aggregation == TALLY_AGGREGATION_RATIO && !facts.formula)
        return "it is a ratio, which cannot be added up across the pauses of --control";
    int thread_terms = 0;
    for (int i = 0; i < facts.term_count; i++)
        thread_terms += is_of_thread(facts.terms[i]);
    if (counters->subject.why_uncounted && thread_terms > 0)
        return counters->subject.why_uncounted;
    if (facts.needs_children_ended && counters->subject.is_held && counters->subject.has_intervals)
        return "this user may not count the kernel's events, and getrusage gives it only when the command "
               "has "
               "ended; leave out -I, -D and --control, or allow perf_event as `tally doctor` says";
    choice->uses_rusage = facts.from_rusage;
    counters->thread_events += thread_terms;
    const int result = source_open(counters, source, choice, &facts, thread_terms);
    return result == PAPI_OK ? NULL : cause_of_last_failure();
}

/* Attaching, inheriting and multiplexing each change what an event's count means. */
static void facts_update(const struct counted_sets *counters, uint32_t choice)
{
    struct metric *const metric = selection_metric(counters->selection, choice);
    struct tally_event_facts facts = {.size = sizeof facts};
    if (tally_event_facts(counters->sets[0], counters->selection->choices[choice].code, &facts) != PAPI_OK)
        return;
    metric->scope = facts.scope;
    metric->basis = facts.basis;
    metric->modes = facts.modes;
    /* A CPU's clock runs while it is idle too, so it says nothing of how busy the CPU was. */
    if (counters->subject.cpus && counters->subject.cpus->includes_idle && metric->role == TALLY_ROLE_CLOCK) {
        metric->role = TALLY_ROLE_NONE;
        metric->note = model_text(&counters->selection->model, "idle time included");
    }
}

/* Set against the command's own account of its time, the clock shows work that was not counted. */
static void clock_open(struct counted_sets *counters)
{
    int code;
    struct tally_event_facts facts = {.size = sizeof facts};
    if (!counters->subject.is_held || counters->thread_events == 0 ||
        PAPI_event_name_to_code("task-clock", &code) != PAPI_OK ||
        tally_event_facts(counters->sets[0], code, &facts) != PAPI_OK || facts.from_rusage)
        return;
    counters->clock.channels = xcalloc(1, sizeof *counters->clock.channels);
    source_extend(counters, &counters->clock, code, false, NULL);
}

static bool first_set_open(struct counted_sets *counters, int target)
{
    struct stat_selection *const selection = counters->selection;
    set_keep(counters, trial_set_new());
    if (set_attach(counters, counters->sets[0], target) != PAPI_OK)
        return library_failed();
    for (uint32_t i = 0; i < selection->count; i++) {
        const char *const reason = *selection_metric(selection, i)->why_missing
                                       ? NULL
                                       : choice_open(counters, &selection->choices[i], &counters->sources[i]);
        if (reason && !selection->choices[i].is_optional)
            return !message_error("cannot count %s: %s", selection_metric(selection, i)->name, reason);
        if (reason)
            selection_skip(selection, i, reason);
        else
            selection->choices[i].is_optional =
                false; /* a later run must not drop what an earlier one counted */
    }
    struct causes causes = {0};
    bool has_counts = false;
    for (uint32_t i = 0; i < selection->count; i++) {
        if (*selection_metric(selection, i)->why_missing)
            causes_add(&causes, selection_metric(selection, i)->name,
                       selection_metric(selection, i)->why_missing);
        else if (selection->choices[i].time != NONE)
            has_counts = true;
        else
            facts_update(counters, i);
        has_counts |= counters->sources[i].count > 0 &&
                      !(selection->choices[i].uses_rusage && selection->model.target.user_only);
    }
    /* Context switches alone, which getrusage always gives, are enough only if nothing else was wanted. */
    const bool is_enough = has_counts || causes.count == 0;
    if (!is_enough) {
        message_error("none of the events can be counted here");
        causes_print(&causes, stderr, "Not counted");
    }
    causes_free(&causes);
    clock_open(counters);
    counters->kept = xcalloc(counters->channel_count, sizeof *counters->kept);
    return is_enough;
}

/* A thread that has ended since it was listed is no failure. */
static bool other_set_open(struct counted_sets *counters, int target)
{
    int set = trial_set_new(), result = set_attach(counters, set, target);
    for (size_t i = 0; result == PAPI_OK && i < counters->channel_count; i++)
        if (counters->channels[i].thread_slot >= 0)
            result = channel_add(set, &counters->channels[i]);
    if (result == PAPI_OK) {
        set_keep(counters, set);
        return true;
    }
    /* The kernel's word comes first, since the number may already belong to a new thread. */
    const bool has_ended =
        !counters->subject.cpus && ((result == PAPI_EINVAL && errno == ESRCH) || !thread_is_alive(target));
    const bool ok = has_ended || library_failed();
    trial_set_free(set);
    return ok;
}

static bool running_process_open(struct counted_sets *counters, pid_t pid)
{
    pid_t *tids = NULL;
    descriptor_limit_raise();
    /* Listed once: a thread that starts later is counted through the one that creates it. */
    size_t count = threads_list(pid, &tids);
    counters->has_parts |= count > 1;
    if (count == 0)
        message_error("there is no running process %d", pid);
    bool ok = count > 0 && first_set_open(counters, tids[0]);
    for (size_t i = 1; ok && counters->thread_slots > 0 && i < count; i++)
        ok = other_set_open(counters, tids[i]);
    free(tids);
    return ok;
}

/* The kernel refuses a group that lacks its controller as it does an event that it does not have. Every
 * kernel has this clock. */
static bool cgroup_is_countable(const struct counted_sets *counters, const struct counted_cpus *cpus)
{
    const int set = trial_set_new();
    const bool is_refused = set_attach(counters, set, cpus->numbers[0]) == PAPI_OK &&
                            PAPI_add_named_event(set, "cpu-clock") == PAPI_ENOEVNT;
    trial_set_free(set);
    return !is_refused ||
           !message_error(
               "the kernel cannot count the control group %s, which lacks the perf_event controller; "
               "that comes with any other, so enable one in the top group's cgroup.subtree_control",
               cpus->cgroup);
}

static bool cpu_sets_open(struct counted_sets *counters, const struct counted_cpus *cpus)
{
    descriptor_limit_raise();
    counters->has_parts |= cpus->count > 1;
    bool ok =
        (!cpus->cgroup || cgroup_is_countable(counters, cpus)) && first_set_open(counters, cpus->numbers[0]);
    for (int i = 1; ok && counters->thread_slots > 0 && i < cpus->count; i++)
        ok = other_set_open(counters, cpus->numbers[i]);
    return ok;
}

struct counted_sets *counters_open(struct stat_selection *selection, const struct subject *subject)
{
    struct counted_sets *counters = xcalloc(1, sizeof *counters);
    counters->selection = selection;
    counters->subject = *subject;
    counters->is_paused = subject->starts_paused;
    counters->sources = xcalloc(selection->count, sizeof *counters->sources);
    if (subject->cpus      ? cpu_sets_open(counters, subject->cpus)
        : subject->is_held ? first_set_open(counters, subject->pid)
                           : running_process_open(counters, subject->pid))
        return counters;
    counters_close(counters);
    return NULL;
}

bool counters_start(struct counted_sets *counters)
{
    for (size_t i = 0; counters->channel_count > 0 && i < counters->set_count; i++) {
        int set = counters->sets[i];
        if ((counters->subject.is_held ? tally_start_on_exec(set) : PAPI_start(set)) != PAPI_OK)
            return library_failed();
    }
    return true;
}

void counters_close(struct counted_sets *counters)
{
    for (size_t i = 0; i < counters->set_count; i++)
        trial_set_free(counters->sets[i]);
    for (uint32_t i = 0; i < counters->selection->count; i++) {
        free(counters->sources[i].channels);
        tally_formula_free(counters->sources[i].formula);
    }
    free(counters->clock.channels);
    free(counters->kept);
    free(counters->sets);
    free(counters->channels);
    free(counters->sources);
    free(counters);
}
