#include "stat/counters.h"

#include "common/alloc.h"
#include "common/catalog.h"
#include "common/causes.h"
#include "common/message.h"
#include "common/postfix.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* An event in the sets. Only the first set has those that count the whole process or machine, so
 * there are two orders: `thread_slot` is its place in the other sets, or -1. */
struct channel {
    int code, data_type, thread_slot;
};

/* Where a metric's value comes from: one channel, or its formula over a channel for each term.
 * A ratio needs the second when there are several sets, because ratios cannot be added. */
struct source {
    size_t channels[PAPI_MAX_INFO_TERMS];
    unsigned count; /* 0 if the metric is not in the sets */
    bool needs_formula;
};

struct counters {
    struct metrics *metrics;
    struct subject subject;
    struct source *sources;
    struct channel *channels;
    size_t channel_count;
    int thread_slots;
    int *sets;
    size_t set_count;
    bool has_threads, is_multiplexed;
};

static bool library_failed(void)
{
    message_error("%s", tally_last_error());
    return false;
}

bool counters_are_multiplexed(const struct counters *counters)
{
    return counters->is_multiplexed;
}

bool counters_are_user_only(void)
{
    return PAPI_query_named_event("page-faults:k") != PAPI_OK;
}

/* Threads */

static bool thread_is_alive(pid_t tid)
{
    char path[64], line[512];
    snprintf(path, sizeof path, "/proc/%d/stat", tid);
    FILE *file = fopen(path, "re");
    if (!file)
        return errno != ENOENT && errno != ESRCH;
    line[fread(line, 1, sizeof line - 1, file)] = '\0';
    fclose(file);
    /* A thread can no longer be counted from the start of its exit, while its state is still R. */
    enum { FIELDS_BEFORE_FLAGS = 6, FLAG_EXITING = 4 };
    const char *field = strrchr(line, ')');
    for (int i = 0; field && i <= FIELDS_BEFORE_FLAGS; i++)
        field = strchr(field + 1, ' ');
    return field && !(strtoul(field, NULL, 10) & FLAG_EXITING);
}

/* Listed once: a thread that starts later is counted through the one that creates it. */
static size_t threads_list(pid_t pid, pid_t **tids)
{
    char path[64];
    size_t count = 0;
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (tid > 0 && thread_is_alive(tid)) {
            *tids = array_grow(*tids, count, sizeof **tids);
            (*tids)[count++] = tid;
        }
    }
    if (folder)
        closedir(folder);
    return count;
}

static void descriptor_limit_raise(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* Sets */

static int set_attach(int set, pid_t tid, bool multiplex)
{
    int result =
        PAPI_set_opt(PAPI_DOMAIN, &(PAPI_option_t){.domain = {.eventset = set, .domain = PAPI_DOM_ALL}});
    if (result == PAPI_OK)
        result = PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {set, PAPI_INHERIT_ALL}});
    if (result == PAPI_OK && multiplex)
        result = PAPI_set_multiplex(set);
    return result == PAPI_OK ? PAPI_attach(set, tid) : result;
}

static void set_keep(struct counters *counters, int set)
{
    counters->sets = array_grow(counters->sets, counters->set_count, sizeof *counters->sets);
    counters->sets[counters->set_count++] = set;
}

static int first_set_add(struct counters *counters, int code)
{
    int set = counters->sets[0], result = PAPI_add_event(set, code);
    if (result != PAPI_ECNFLCT || counters->is_multiplexed)
        return result;
    if ((result = PAPI_multiplex_init()) != PAPI_OK || (result = PAPI_set_multiplex(set)) != PAPI_OK)
        return result;
    counters->is_multiplexed = true;
    return PAPI_add_event(set, code);
}

static int source_extend(struct counters *counters, struct source *source, int code, bool per_thread)
{
    size_t i = 0;
    while (i < counters->channel_count && counters->channels[i].code != code)
        i++;
    if (i == counters->channel_count) {
        int result = first_set_add(counters, code);
        if (result != PAPI_OK)
            return result;
        counters->channels =
            array_grow(counters->channels, counters->channel_count++, sizeof(struct channel));
        counters->channels[i] = (struct channel){code, PAPI_DATATYPE_FP64, -1};
        if (per_thread)
            counters->channels[i].thread_slot = counters->thread_slots++;
    }
    source->channels[source->count++] = i;
    return PAPI_OK;
}

static int source_open(struct counters *counters, struct source *source, const struct metric *metric)
{
    unsigned per_thread = 0;
    for (unsigned i = 0; counters->has_threads && i < metric->term_count; i++)
        per_thread += event_counts_one_thread(metric->terms[i]);
    source->needs_formula = per_thread > 0 && (per_thread < metric->term_count || !metric->is_sum);

    int result = PAPI_OK;
    for (unsigned i = 0; source->needs_formula && result == PAPI_OK && i < metric->term_count; i++)
        result = source_extend(counters, source, metric->terms[i], event_counts_one_thread(metric->terms[i]));
    if (!source->needs_formula &&
        (result = source_extend(counters, source, metric->code, per_thread)) == PAPI_OK)
        counters->channels[source->channels[0]].data_type = metric->data_type;
    if (result != PAPI_OK)
        source->count = 0;
    return result;
}

static bool metric_counts_threads(const struct metric *metric)
{
    for (unsigned i = 0; i < metric->term_count; i++)
        if (event_counts_one_thread(metric->terms[i]))
            return true;
    return metric->term_count == 0;
}

/* NULL, or why it cannot be counted. */
static const char *metric_open(struct counters *counters, struct metric *metric, struct source *source)
{
    if (counters->has_threads && metric->term_count == 0)
        return "its formula is too long to combine over the threads of a running process";
    if (counters->subject.why_uncounted && metric_counts_threads(metric))
        return counters->subject.why_uncounted;
    int result = source_open(counters, source, metric);
    metric->uses_rusage = result == PAPI_EPERM && metric->role == ROLE_SWITCHES && !*metric->modifiers &&
                          counters->subject.has_rusage && counters_are_user_only();
    if (result == PAPI_OK || metric->uses_rusage)
        return NULL;
    return cause_of_last_failure();
}

static void skipped_complain(const struct metrics *metrics)
{
    struct causes causes = {0};
    for (size_t i = 0; i < metrics->count; i++)
        if (metrics->items[i].why_skipped)
            causes_add(&causes, metrics->items[i].name, metrics->items[i].why_skipped);
    message_error("none of the events can be counted here");
    causes_print(&causes, stderr, "Not counted");
}

static bool first_set_open(struct counters *counters, pid_t tid)
{
    struct metrics *metrics = counters->metrics;
    set_keep(counters, trial_set_new());
    if (set_attach(counters->sets[0], tid, false) != PAPI_OK)
        return library_failed();
    for (size_t i = 0; i < metrics->count; i++) {
        struct metric *metric = &metrics->items[i];
        const char *reason =
            metric->why_skipped ? NULL : metric_open(counters, metric, &counters->sources[i]);
        if (reason && !metric->is_optional) {
            message_error("cannot count %s: %s", metric->name, reason);
            return false;
        }
        if (reason)
            metric_skip(metric, reason);
        else
            metric->is_optional = false; /* a later run must not drop what an earlier one counted */
    }
    /* What getrusage gives is enough only if nothing else was wanted. */
    size_t skipped = 0;
    for (size_t i = 0; i < metrics->count; i++)
        skipped += metrics->items[i].why_skipped != NULL;
    if (counters->channel_count > 0 || skipped == 0)
        return true;
    skipped_complain(metrics);
    return false;
}

/* A thread that has ended since it was listed is no failure. */
static bool thread_set_open(struct counters *counters, pid_t tid)
{
    int set = trial_set_new(), result = set_attach(set, tid, counters->is_multiplexed);
    for (size_t i = 0; result == PAPI_OK && i < counters->channel_count; i++)
        if (counters->channels[i].thread_slot >= 0)
            result = PAPI_add_event(set, counters->channels[i].code);
    if (result == PAPI_OK) {
        set_keep(counters, set);
        return true;
    }
    /* The kernel's word comes first, since the number may already belong to a new thread. */
    bool ok = (result == PAPI_EINVAL && errno == ESRCH) || !thread_is_alive(tid) || library_failed();
    trial_set_free(set);
    return ok;
}

static bool running_process_open(struct counters *counters, pid_t pid)
{
    pid_t *tids = NULL;
    descriptor_limit_raise();
    size_t count = threads_list(pid, &tids);
    counters->has_threads = count > 1;
    if (count == 0)
        message_error("there is no running process %d", pid);
    bool ok = count > 0 && first_set_open(counters, tids[0]);
    for (size_t i = 1; ok && counters->thread_slots > 0 && i < count; i++)
        ok = thread_set_open(counters, tids[i]);
    free(tids);
    return ok;
}

struct counters *counters_open(struct metrics *metrics, const struct subject *subject)
{
    struct counters *counters = xcalloc(1, sizeof *counters);
    counters->metrics = metrics;
    counters->subject = *subject;
    counters->sources = xcalloc(metrics->count, sizeof *counters->sources);
    if (subject->is_held ? first_set_open(counters, subject->pid)
                         : running_process_open(counters, subject->pid))
        return counters;
    counters_close(counters);
    return NULL;
}

bool counters_start(struct counters *counters)
{
    for (size_t i = 0; counters->channel_count > 0 && i < counters->set_count; i++) {
        int set = counters->sets[i];
        if ((counters->subject.is_held ? tally_start_on_exec(set) : PAPI_start(set)) != PAPI_OK)
            return library_failed();
    }
    return true;
}

void counters_close(struct counters *counters)
{
    for (size_t i = 0; i < counters->set_count; i++)
        trial_set_free(counters->sets[i]);
    free(counters->sets);
    free(counters->channels);
    free(counters->sources);
    free(counters);
}

/* Reading */

struct raw {
    long long *counts, *lap_counts;
    double *values, *shares;
};

/* A channel's sum over the sets. */
struct total {
    struct reading reading;
    double observed; /* the part of the value that was counted rather than estimated */
    bool has_value, has_gap;
};

/* A read and then a reset would lose what happens between the two. An accum loses nothing, but
 * gives no ratios or shares, and fails if an event lost its counter. Says which of them it did. */
static int set_lap(int set, const struct raw *raw, size_t size, bool *accumulated)
{
    memset(raw->lap_counts, 0, size * sizeof *raw->lap_counts);
    int result = PAPI_accum(set, raw->lap_counts);
    *accumulated = result == PAPI_OK;
    return result == PAPI_ECNFLCT || result == PAPI_ECLOST ? PAPI_reset(set) : result;
}

static void total_add(struct total *total, struct reading part)
{
    struct reading *sum = &total->reading;
    if (part.share == 0) {
        total->has_gap = true;
        return;
    }
    total->observed += fabs(part.value) * part.share;
    if (!total->has_value) {
        *sum = part;
        total->has_value = true;
        return;
    }
    sum->value += part.value;
    sum->is_whole &= part.is_whole && !__builtin_add_overflow(sum->count, part.count, &sum->count);
    if (part.share < 1 || sum->share < 1)
        sum->share = sum->value > 0 ? fmin(1, total->observed / sum->value) : fmin(sum->share, part.share);
}

static struct reading total_finish(const struct total *total)
{
    /* The zeros of idle threads say nothing of a thread that ran but had no turn. */
    if (!total->has_value || (total->has_gap && total->reading.value == 0))
        return (struct reading){.value = NAN};
    return total->reading;
}

static bool set_read(const struct counters *counters, size_t index, const struct raw *raw,
                     struct total *totals, bool lap)
{
    int set = counters->sets[index];
    bool accumulated = false;
    if (tally_read(set, raw->counts, raw->values, raw->shares) != PAPI_OK ||
        (lap && set_lap(set, raw, counters->channel_count, &accumulated) != PAPI_OK))
        return library_failed();
    for (size_t i = 0; i < counters->channel_count; i++) {
        const struct channel *channel = &counters->channels[i];
        int slot = index == 0 ? (int)i : channel->thread_slot;
        if (slot < 0)
            continue;
        struct reading part = {raw->values[slot], raw->counts[slot], false, raw->shares[slot]};
        part.is_whole = channel->data_type != PAPI_DATATYPE_FP64 && (double)part.count == part.value;
        if (part.is_whole && accumulated) {
            part.count = raw->lap_counts[slot];
            part.value = (double)part.count;
        }
        total_add(&totals[i], part);
    }
    return true;
}

static struct reading source_read(const struct source *source, const struct metric *metric,
                                  const struct total *totals)
{
    struct reading reading = total_finish(&totals[source->channels[0]]);
    if (!source->needs_formula)
        return reading;
    double terms[PAPI_MAX_INFO_TERMS];
    for (unsigned i = 0; i < source->count; i++) {
        struct reading term = total_finish(&totals[source->channels[i]]);
        terms[i] = term.value;
        reading.share = fmin(reading.share, term.share);
    }
    return (struct reading){.value = postfix_eval(metric->postfix, terms, source->count),
                            .share = reading.share};
}

bool counters_read(struct counters *counters, struct reading *readings, bool lap)
{
    size_t size = counters->channel_count;
    struct total *totals = xcalloc(size, sizeof *totals);
    struct raw raw = {xcalloc(size, sizeof(long long)), xcalloc(size, sizeof(long long)),
                      xcalloc(size, sizeof(double)), xcalloc(size, sizeof(double))};
    bool ok = true;
    for (size_t i = 0; ok && size > 0 && i < counters->set_count; i++)
        ok = set_read(counters, i, &raw, totals, lap);
    for (size_t i = 0; ok && i < counters->metrics->count; i++)
        if (counters->sources[i].count)
            readings[i] = source_read(&counters->sources[i], &counters->metrics->items[i], totals);
    free(raw.counts);
    free(raw.lap_counts);
    free(raw.values);
    free(raw.shares);
    free(totals);
    return ok;
}
