#include "collect/counters.h"

#include "common/alloc.h"
#include "common/catalog.h"
#include "common/causes.h"
#include "common/launch.h"
#include "common/message.h"
#include "common/threads.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* An event in the sets. Only the first set has those that count the whole process or machine, so
 * there are two orders: `thread_slot` is its place in the other sets, or -1. */
struct channel {
    int code, data_type, thread_slot;
    bool adds_up, follows;
};

/* A channel's sum over the sets. */
struct channel_total {
    struct reading reading;
    double observed; /* the part of the value that was counted rather than estimated */
    bool has_value, has_gap;
};

/* Where a metric's value comes from: one channel, or its formula over a channel for each term.
 * A ratio needs the second when there are several sets, because ratios cannot be added. */
struct metric_channels {
    size_t *channels;
    int count; /* 0 if the metric is not in the sets */
    struct tally_formula *formula;
};

struct counted_sets {
    struct stat_selection *selection;
    struct subject subject;
    struct metric_channels *sources;
    struct channel *channels;
    size_t channel_count;
    int thread_slots, thread_events;
    int *sets;
    size_t set_count;
    bool has_parts; /* counts are added up from threads, CPUs or spans of time */
    bool is_multiplexed, is_gone, is_paused;
    struct channel_total *kept; /* for each channel, from before the last pause */
    struct metric_channels clock;
    double clock_lapped, clock_read;
};

static bool library_failed(void)
{
    message_error("%s", tally_last_error());
    return false;
}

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

/* Sets */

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

static bool cpu_sets_open(struct counted_sets *counters, const struct counted_cpus *cpus)
{
    descriptor_limit_raise();
    counters->has_parts |= cpus->count > 1;
    bool ok = first_set_open(counters, cpus->numbers[0]);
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

/* Reading */

bool counters_end_with_process(const struct counted_sets *counters)
{
    bool uses_rusage = false;
    for (uint32_t i = 0; i < counters->selection->count; i++)
        uses_rusage |= counters->sources[i].count && counters->selection->choices[i].uses_rusage;
    return uses_rusage && !counters->subject.is_held && !counters->subject.cpus;
}

bool counters_are_gone(const struct counted_sets *counters)
{
    return counters->is_gone;
}

bool counters_are_multiplexed(const struct counted_sets *counters)
{
    return counters->is_multiplexed;
}

/* A failure that lasts is reported by the next counters_read. */
void counters_sample(const struct counted_sets *counters)
{
    for (size_t i = 0; i < counters->set_count; i++)
        tally_read(counters->sets[i], NULL, NULL, NULL);
}

struct set_readings {
    long long *counts, *lap_counts;
    double *values, *shares, *lows, *highs;
};

/* A read and then a reset would lose what happens between the two. An accum loses nothing, but
 * gives no ratios or shares, and fails if an event lost its counter. Says which of them it did. */
static int set_lap(int set, const struct set_readings *raw, size_t size, bool *accumulated)
{
    memset(raw->lap_counts, 0, size * sizeof *raw->lap_counts);
    int result = PAPI_accum(set, raw->lap_counts);
    *accumulated = result == PAPI_OK;
    return result == PAPI_ECNFLCT || result == PAPI_ECLOST ? PAPI_reset(set) : result;
}

static void total_add(struct channel_total *total, struct reading part)
{
    struct reading *sum = &total->reading;
    if (part.share == 0) {
        total->has_gap = true;
        return;
    }
    total->observed += fabs((double)part.value) * part.share;
    if (!total->has_value) {
        *sum = part;
        total->has_value = true;
        return;
    }
    sum->value += part.value;
    sum->below += part.below;
    sum->above += part.above;
    if (part.share < 1 || sum->share < 1)
        sum->share =
            sum->value > 0 ? fmin(1, total->observed / (double)sum->value) : fmin(sum->share, part.share);
}

static struct reading total_finish(const struct channel_total *total)
{
    /* The zeros of idle threads say nothing of a thread that ran but had no turn. */
    if (!total->has_value || (total->has_gap && total->reading.value == 0))
        return (struct reading){.value = NAN};
    struct reading reading = total->reading;
    if (total->has_gap)
        reading.above = INFINITY;
    return reading;
}

static bool set_read(struct counted_sets *counters, size_t index, const struct set_readings *raw,
                     struct channel_total *totals, bool lap)
{
    int set = counters->sets[index];
    bool accumulated = false;
    if (tally_read_intervals(set, raw->counts, raw->values, raw->shares, raw->lows, raw->highs) != PAPI_OK ||
        (lap && set_lap(set, raw, counters->channel_count, &accumulated) != PAPI_OK)) {
        counters->is_gone = counters_end_with_process(counters) && !process_is_alive(counters->subject.pid);
        return counters->is_gone || library_failed();
    }
    for (size_t i = 0; i < counters->channel_count; i++) {
        const struct channel *channel = &counters->channels[i];
        int slot = index == 0 ? (int)i : channel->thread_slot;
        if (slot < 0)
            continue;
        struct reading part = {raw->values[slot], raw->shares[slot], raw->values[slot] - raw->lows[slot],
                               raw->highs[slot] - raw->values[slot]};
        /* A whole count keeps the digits that a double would lose. */
        if (channel->data_type != PAPI_DATATYPE_FP64 && (double)raw->counts[slot] == raw->values[slot])
            part.value = accumulated ? raw->lap_counts[slot] : raw->counts[slot];
        total_add(&totals[i], part);
    }
    return true;
}

static struct reading source_read(const struct metric_channels *source, const struct channel_total *totals)
{
    struct reading reading = total_finish(&totals[source->channels[0]]);
    if (!source->formula)
        return reading;
    struct reading parts[source->count];
    double terms[source->count], lows[source->count], highs[source->count];
    for (int i = 0; i < source->count; i++) {
        parts[i] = total_finish(&totals[source->channels[i]]);
        terms[i] = (double)parts[i].value;
        reading.share = fmin(reading.share, parts[i].share);
    }
    const double value = tally_formula_evaluate(source->formula, terms);
    /* Its interval runs between the two corners where every term pushes it the same way. */
    for (int i = 0; i < source->count; i++) {
        const double term = terms[i];
        terms[i] = term * 1.001 + 1;
        const bool falls = tally_formula_evaluate(source->formula, terms) < value;
        terms[i] = term;
        (falls ? highs : lows)[i] = term - parts[i].below;
        (falls ? lows : highs)[i] = term + parts[i].above;
    }
    const double below = value - tally_formula_evaluate(source->formula, lows),
                 above = tally_formula_evaluate(source->formula, highs) - value;
    const bool is_known = below >= 0 && above >= 0;
    return (struct reading){value, reading.share, is_known ? below : INFINITY, is_known ? above : INFINITY};
}

/* Each channel's count since the last lap, without the pauses. NULL after a message. */
static struct channel_total *totals_read(struct counted_sets *counters, bool lap)
{
    const size_t size = counters->channel_count;
    struct channel_total *totals = xcalloc(size, sizeof *totals);
    struct set_readings raw = {xcalloc(size, sizeof(long long)), xcalloc(size, sizeof(long long)),
                               xcalloc(size, sizeof(double)),    xcalloc(size, sizeof(double)),
                               xcalloc(size, sizeof(double)),    xcalloc(size, sizeof(double))};
    bool ok = true;
    for (size_t i = 0; ok && size > 0 && i < counters->set_count; i++)
        ok = set_read(counters, i, &raw, totals, lap);
    if (counters->clock.count)
        counters->clock_read = counters->clock_lapped + (double)source_read(&counters->clock, totals).value;
    if (lap)
        counters->clock_lapped = counters->clock_read;
    for (size_t i = 0; i < size; i++) {
        const struct channel_total *const kept = &counters->kept[i];
        const struct reading none = {.value = counters->channels[i].adds_up ? 0 : NAN, .share = 1};
        if (counters->is_paused)
            totals[i] =
                kept->has_value || kept->has_gap ? *kept : (struct channel_total){none, .has_value = true};
        else if (kept->has_value && counters->channels[i].adds_up)
            total_add(&totals[i], kept->reading);
        if (lap)
            counters->kept[i] = (struct channel_total){0};
    }
    free(raw.counts);
    free(raw.lap_counts);
    free(raw.values);
    free(raw.shares);
    free(raw.lows);
    free(raw.highs);
    if (!ok)
        free(totals);
    return ok ? totals : NULL;
}

bool counters_read(struct counted_sets *counters, struct reading *readings, bool lap)
{
    struct channel_total *const totals = totals_read(counters, lap);
    if (!totals)
        return false;
    for (size_t i = 0; i < counters->selection->count; i++)
        if (counters->sources[i].count && (lap || !counters->is_gone))
            readings[i] = source_read(&counters->sources[i], totals);
    free(totals);
    return true;
}

/* The counters run on, since stopping and starting would lose the threads that inherited them. */
bool counters_pause(struct counted_sets *counters, bool is_paused)
{
    struct channel_total *const totals = totals_read(counters, true);
    if (!totals)
        return false;
    free(counters->kept);
    counters->kept = totals;
    counters->is_paused = is_paused;
    return true;
}

double counters_cpu_time(const struct counted_sets *counters)
{
    return counters->clock.count ? counters->clock_read : NAN;
}
