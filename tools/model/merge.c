#include "model/merge.h"

#include "common/alloc.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FIGURES_MAX = 5000000, CONTEXTS_WITH_RANK_TIMES = 256 };

enum level { THREAD, PROCESS, RANK, WHOLE, LEVELS };

struct partial {
    long double value;
    double calls;
};

/* A metric's value in the thread, process and rank being read, and in all so far. */
struct metric_fold {
    struct measure thread;
    struct partial at[LEVELS];
    struct estimate_sum *estimates; /* the thread's, or NULL */
    bool lacks_thread;              /* one had calls and no count */
};

struct pending {
    double thread_calls;
    struct metric_fold *parts;
    bool is_listed[LEVELS];
};

/* The most that a rank on this host saw of a count that they all share. */
struct host_count {
    uint32_t context, metric;
    name_t run, host;
    long double most;
};

struct merge {
    struct model *model;
    struct pending *pending; /* for each summary */
    struct context_list {
        uint32_t *contexts;
        size_t count, room;
    } lists[LEVELS]; /* those that have a value at each level */
    struct hashset host_counts;
    size_t figure_count;
    int32_t thread;
    uint32_t rank; /* the first process of the rank being read, or NONE */
};

struct merge *merge_begin(struct model *model)
{
    struct merge *const merge = xcalloc(1, sizeof *merge);
    *merge = (struct merge){.model = model, .host_counts = HASHSET_OF(struct host_count, most), .rank = NONE};
    return merge;
}

static void summaries_extend(struct merge *merge)
{
    struct model *const model = merge->model;
    for (; model->summary_count < model->contexts.count; model->summary_count++) {
        model->summaries = array_grow(model->summaries, model->summary_count, sizeof *model->summaries);
        merge->pending = array_grow(merge->pending, model->summary_count, sizeof *merge->pending);
    }
}

static void context_list(struct merge *merge, enum level level, uint32_t context)
{
    if (merge->pending[context].is_listed[level])
        return;
    merge->pending[context].is_listed[level] = true;
    struct context_list *const list = &merge->lists[level];
    if (list->count == list->room)
        list->contexts = xreallocarray(list->contexts, list->room = 2 * list->room + 16, sizeof context);
    list->contexts[list->count++] = context;
}

static void *zeros_append(void *array, size_t count, size_t wanted, size_t size)
{
    array = xreallocarray(array, wanted, size);
    memset((char *)array + count * size, 0, (wanted - count) * size);
    return array;
}

bool merge_add(struct merge *merge, uint32_t context, double calls, const struct measure *measures,
               uint32_t count)
{
    summaries_extend(merge);
    struct summary *const summary = &merge->model->summaries[context];
    struct pending *const pending = &merge->pending[context];
    if (count > summary->figure_count) {
        if ((merge->figure_count += count - summary->figure_count) > FIGURES_MAX)
            return false;
        summary->figures =
            zeros_append(summary->figures, summary->figure_count, count, sizeof(struct figure));
        pending->parts =
            zeros_append(pending->parts, summary->figure_count, count, sizeof(struct metric_fold));
        summary->figure_count = count;
    }
    for (uint32_t i = 0; i < count; i++)
        measure_add(&pending->parts[i].thread, &measures[i]);
    pending->thread_calls += calls;
    context_list(merge, THREAD, context);
    return true;
}

void merge_add_estimate(struct merge *merge, uint32_t context, uint32_t metric, double value,
                        double nanoseconds, struct estimate estimate)
{
    if (context >= merge->model->summary_count || metric >= merge->model->summaries[context].figure_count ||
        !merge->pending[context].is_listed[THREAD])
        return;
    struct metric_fold *const part = &merge->pending[context].parts[metric];
    if (!part->estimates)
        part->estimates = xcalloc(1, sizeof *part->estimates);
    estimate_sum_add(part->estimates, value, nanoseconds, estimate);
}

void merge_add_open(struct merge *merge, uint32_t context)
{
    summaries_extend(merge);
    merge->model->summaries[context].left_open++;
}

/* A sum as it is, and a level as the mean of its calls. A ratio is worked out from its terms, if all of its
 * calls had them. */
static long double part_value(const struct merge *merge, uint32_t context, uint32_t metric, enum level level)
{
    const struct metric *const facts = &merge->model->metrics[metric];
    const struct metric_fold *const parts = merge->pending[context].parts;
    const struct partial own = parts[metric].at[level];
    if (metric_is_sum(facts))
        return own.value;
    const int count = facts->ratio ? tally_formula_term_count(facts->ratio) : 0;
    double terms[count + 1];
    for (int i = 0; i < count; i++) {
        const uint32_t term = facts->terms[i];
        if (term >= merge->model->summaries[context].figure_count || parts[term].at[level].calls < own.calls)
            return own.value / own.calls;
        terms[i] = (double)part_value(merge, context, term, level);
    }
    return count ? tally_formula_evaluate(facts->ratio, terms) : own.value / own.calls;
}

/* Whether those that make up `level` each saw the whole of a count, rather than a part. A process takes as
 * long as its slowest thread. */
static bool is_shared_within(const struct model *model, uint32_t metric, enum level level)
{
    const struct metric *const facts = &model->metrics[metric];
    if (metric == model->elapsed)
        return true;
    return metric_is_sum(facts) && !facts->is_apportioned &&
           (level == PROCESS ? facts->scope != TALLY_SCOPE_THREAD : metric_is_of_host(facts));
}

/* Moves each value at `level` into the level above. */
static void level_close(struct merge *merge, enum level level)
{
    for (size_t i = 0; i < merge->lists[level].count; i++) {
        const uint32_t context = merge->lists[level].contexts[i];
        struct pending *const pending = &merge->pending[context];
        for (uint32_t metric = 0; metric < merge->model->summaries[context].figure_count; metric++) {
            struct partial *const from = &pending->parts[metric].at[level], *const to = from + 1;
            if (level != RANK && from->calls > 0) {
                if (!is_shared_within(merge->model, metric, level + 1))
                    to->value += from->value;
                else if (to->calls == 0 || from->value > to->value)
                    to->value = from->value;
                to->calls += from->calls;
            }
            from->value = from->calls = 0;
        }
        pending->is_listed[level] = false;
        if (level != RANK)
            context_list(merge, level + 1, context);
    }
    merge->lists[level].count = 0;
}

/* Gives a thread's measure the interval of all its calls, with those that had no count. */
static void interval_fold(struct metric_fold *part, bool is_sum)
{
    struct measure *const measure = &part->thread;
    if (!part->estimates) {
        measure->above = measure->is_scaled ? INFINITY : measure->above;
        return;
    }
    const struct estimate estimate = estimate_of_sum(part->estimates);
    if (!(estimate.share < 1))
        return;
    const double sum = (double)measure->sum, value = (double)part->at[THREAD].value;
    measure->below = is_sum ? sum - fmin(estimate.low, value) : INFINITY;
    measure->above = is_sum ? fmax(estimate.high, value) - sum : INFINITY;
}

static void thread_fold(struct merge *merge, uint32_t context, struct track track)
{
    const struct model *const model = merge->model;
    struct summary *const summary = &model->summaries[context];
    struct pending *const pending = &merge->pending[context];
    const double time =
        model->elapsed < summary->figure_count ? pending->parts[model->elapsed].thread.time : 0;
    for (uint32_t i = 0; i < summary->figure_count; i++) {
        struct metric_fold *const part = &pending->parts[i];
        const bool is_sum = metric_is_sum(&model->metrics[i]);
        if (part->thread.calls > 0) {
            part->at[THREAD].calls = part->thread.calls;
            part->at[THREAD].value =
                is_sum ? measure_scaled(&part->thread, pending->thread_calls, time) : part->thread.sum;
            part->thread.is_scaled |= is_sum && part->thread.calls != pending->thread_calls;
            interval_fold(part, is_sum);
            measure_add(&summary->figures[i].all, &part->thread);
        }
        part->lacks_thread |= part->thread.calls == 0 && is_sum && model->kind == MODEL_REGIONS;
        part->thread = (struct measure){0};
        free(part->estimates);
        part->estimates = NULL;
    }
    for (uint32_t i = 0; i < summary->figure_count; i++)
        if (pending->parts[i].at[THREAD].calls > 0)
            spread_add(&summary->figures[i].threads, (double)part_value(merge, context, i, THREAD), track);
    summary->calls += pending->thread_calls;
    pending->thread_calls = 0;
}

void merge_number_thread(struct merge *merge, int32_t thread)
{
    merge->thread = thread;
}

void merge_end_thread(struct merge *merge)
{
    const struct track track = {merge->model->process_count, merge->thread++};
    merge->model->thread_count++;
    for (size_t i = 0; i < merge->lists[THREAD].count; i++)
        thread_fold(merge, merge->lists[THREAD].contexts[i], track);
    level_close(merge, THREAD);
}

static void rank_time_keep(struct summary *summary, uint32_t rank, long double time)
{
    for (; summary->rank_time_count <= rank; summary->rank_time_count++) {
        summary->rank_times = array_grow(summary->rank_times, summary->rank_time_count, sizeof(float));
        summary->rank_times[summary->rank_time_count] = NAN;
    }
    summary->rank_times[rank] = (float)fminl(time, 1e30);
}

static void rank_fold(struct merge *merge, uint32_t context, uint32_t metric)
{
    const struct model *const model = merge->model;
    struct summary *const summary = &model->summaries[context];
    struct metric_fold *const part = &merge->pending[context].parts[metric];
    const long double value = part->at[RANK].value;
    spread_add(&summary->figures[metric].ranks, (double)part_value(merge, context, metric, RANK),
               (struct track){merge->rank, -1});
    if (metric == model->elapsed && context < CONTEXTS_WITH_RANK_TIMES)
        rank_time_keep(summary, merge->rank, value);
    part->at[WHOLE].calls += part->at[RANK].calls;
    /* The time of a region adds up over ranks, while commands that ran together took as long as the slowest.
     */
    const bool is_elapsed = metric == model->elapsed;
    if (is_elapsed ? model->kind != MODEL_COUNTS : !is_shared_within(model, metric, RANK)) {
        part->at[WHOLE].value += value;
        return;
    }
    const struct process *const process = &model->processes[merge->rank];
    const uint32_t next = merge->host_counts.count;
    const uint32_t number =
        hashset_add(&merge->host_counts,
                    &(struct host_count){context, metric, process->run, is_elapsed ? 0 : process->host, 0});
    struct host_count *const host = (struct host_count *)merge->host_counts.items + number;
    if (number == next || value > host->most) {
        part->at[WHOLE].value += value - host->most;
        host->most = value;
    }
}

static void rank_end(struct merge *merge)
{
    for (size_t i = 0; i < merge->lists[RANK].count; i++) {
        const uint32_t context = merge->lists[RANK].contexts[i];
        for (uint32_t metric = 0; metric < merge->model->summaries[context].figure_count; metric++)
            if (merge->pending[context].parts[metric].at[RANK].calls > 0)
                rank_fold(merge, context, metric);
    }
    level_close(merge, RANK);
}

/* A rank's forked children, and further programs that it ran, belong to that rank. */
void merge_end_process(struct merge *merge, const struct process *process)
{
    struct model *const model = merge->model;
    const uint32_t number = model_add_process(model, process);
    const struct process *const last = merge->rank == NONE ? NULL : &model->processes[merge->rank];
    if (!last || process->rank < 0 || process->rank != last->rank || process->run != last->run ||
        process->host != last->host) {
        rank_end(merge);
        merge->rank = number;
        model->rank_count++;
    }
    level_close(merge, PROCESS);
    merge->thread = 0;
}

/* From the intervals of its terms, if those gave its value. */
static void ratio_bound(const struct model *model, uint32_t context, uint32_t metric)
{
    const struct metric *const facts = &model->metrics[metric];
    struct figure *const figure = &model->summaries[context].figures[metric];
    const int count = tally_formula_term_count(facts->ratio);
    double terms[count + 1], lows[count + 1], highs[count + 1], low, high;
    for (int i = 0; i < count; i++) {
        const struct figure *const term = figure_at(model, context, facts->terms[i]);
        if (term->all.calls < figure->all.calls)
            return;
        terms[i] = (double)term->total;
        lows[i] = terms[i] - term->below;
        highs[i] = terms[i] + term->above;
    }
    const double value = tally_formula_interval(facts->ratio, terms, lows, highs, &low, &high);
    figure->below = fmax(0, value - low);
    figure->above = fmax(0, high - value);
}

static void summary_finish(struct merge *merge, uint32_t context)
{
    const struct model *const model = merge->model;
    struct summary *const summary = &model->summaries[context];
    struct metric_fold *const parts = merge->pending[context].parts;
    const double time = figure_at(model, context, model->elapsed)->all.time;
    for (uint32_t i = 0; i < summary->figure_count; i++) {
        struct figure *const figure = &summary->figures[i];
        if (figure->all.calls == 0 || !metric_is_sum(&model->metrics[i]))
            continue;
        /* One file of counts does not stand in for another. */
        if (model->kind == MODEL_COUNTS)
            continue;
        figure->all.is_scaled |= figure->all.calls != summary->calls;
        if (model->metrics[i].scope == TALLY_SCOPE_THREAD)
            parts[i].at[WHOLE].value = measure_scaled(&figure->all, summary->calls, time);
    }
    for (uint32_t i = 0; i < summary->figure_count; i++) {
        if (summary->figures[i].all.calls == 0)
            continue;
        summary->figures[i].total = part_value(merge, context, i, WHOLE);
        figure_bound(&summary->figures[i], metric_is_sum(&model->metrics[i]), parts[i].lacks_thread);
    }
    for (uint32_t i = 0; i < summary->figure_count; i++)
        if (summary->figures[i].all.calls > 0 && model->metrics[i].ratio)
            ratio_bound(model, context, i);
    free(parts);
}

static void tree_arrange(struct model *model)
{
    const uint32_t count = model->summary_count;
    /* Each context's subtree takes as many places as it has contexts. A parent has a lower number than its
     * children, so one pass down and one up will do. */
    uint32_t *const sizes = xcalloc(count, sizeof *sizes), *const next = xcalloc(count, sizeof *next);
    for (uint32_t i = count; i-- > 0;) {
        sizes[i]++;
        if (context_at(model, i)->parent != NONE)
            sizes[context_at(model, i)->parent] += sizes[i];
    }
    model->tree_order = xreallocarray(model->tree_order, count, sizeof *model->tree_order);
    uint32_t next_top = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t parent = context_at(model, i)->parent;
        uint32_t *const free_place = parent == NONE ? &next_top : &next[parent];
        struct summary *const summary = &model->summaries[i];
        summary->depth = parent == NONE ? 0 : model->summaries[parent].depth + 1;
        model->tree_order[summary->place = *free_place] = i;
        next[i] = *free_place + 1;
        *free_place += sizes[i];

        /* The time of a call that never ended is unknown, while its children's is counted. */
        const double time = (double)figure_at(model, i, model->elapsed)->total;
        summary->self = summary->left_open ? NAN : time;
        if (parent != NONE && summary->calls > 0)
            model->summaries[parent].self -= time;
    }
    free(sizes);
    free(next);
}

void merge_finish(struct merge *merge)
{
    struct model *const model = merge->model;
    /* A profile's contexts have samples, and no figures. */
    if (model->sample_count == 0 && model->mappings.count == 0)
        summaries_extend(merge);
    rank_end(merge);
    for (uint32_t i = 0; i < model->summary_count; i++)
        summary_finish(merge, i);
    tree_arrange(model);
    for (enum level level = THREAD; level < LEVELS; level++)
        free(merge->lists[level].contexts);
    hashset_free(&merge->host_counts);
    free(merge->pending);
    free(merge);
}

/* All but the figures. What is missing from any run is missing from their mean. */
static void facts_repeat(struct model *model, const struct model *run, uint32_t *metrics)
{
    for (uint32_t i = 0; i < run->metric_count; i++) {
        const struct metric *const metric = &run->metrics[i];
        metrics[i] = metric->is_time && i < model->metric_count ? i : model_find_metric(model, metric->name);
        if (metrics[i] == NONE)
            metrics[i] = model_add_metric(model, metric);
        else if (metric_mismatch(metric, &model->metrics[metrics[i]]))
            metrics[i] = NONE;
        if (metrics[i] == NONE)
            model_note(model, "%s is left out of a run in which it means something else.", metric->name);
        else
            model->metrics[metrics[i]].divides_by_zero |= metric->divides_by_zero;
    }
    for (uint32_t i = 0; i < run->notes.count; i++)
        model_note(model, "%s", note_at(run, i));
    if (model->target.runs++ == 0) {
        model->kind = run->kind;
        model->elapsed = run->elapsed;
        model->main_metric = run->main_metric;
        model->thread_count = run->thread_count;
        model->missing_ranks = run->missing_ranks;
        model->unfinished = run->unfinished;
    }
    model->is_partial |=
        run->is_partial || run->missing_ranks != model->missing_ranks || run->unfinished != model->unfinished;
    model->running += run->running;
    model->lost_calls += run->lost_calls;
    if (!model->target.status)
        model->target.status = run->target.status;
}

void merge_repeat(struct model *model, const struct model *run)
{
    uint32_t *const metrics = xcalloc(run->metric_count, sizeof *metrics), *const contexts =
                                                                               xcalloc(run->summary_count,
                                                                                       sizeof *contexts);
    facts_repeat(model, run, metrics);
    for (uint32_t i = 0; i < run->summary_count; i++) {
        const uint32_t parent = context_at(run, i)->parent;
        contexts[i] =
            model_named_context(model, parent == NONE ? NONE : contexts[parent], context_name(run, i));
        if (contexts[i] == model->summary_count)
            model->summaries = array_grow(model->summaries, model->summary_count++, sizeof *model->summaries);
        struct summary *const summary = &model->summaries[contexts[i]];
        if (model->metric_count > summary->figure_count) {
            summary->figures = zeros_append(summary->figures, summary->figure_count, model->metric_count,
                                            sizeof(struct figure));
            summary->figure_count = model->metric_count;
        }
        summary->calls = run->summaries[i].calls;
        for (uint32_t metric = 0; metric < run->metric_count; metric++)
            if (metrics[metric] != NONE)
                figure_repeat(&summary->figures[metrics[metric]], figure_at(run, i, metric));
    }
    /* In a profile, a function with no sample in a run cost nothing there. */
    const struct figure nothing = {.all = measure_of(0, 0)};
    for (uint32_t i = 0; model->kind == MODEL_PROFILE && i < model->summary_count; i++)
        for (struct figure *figure = model->summaries[i].figures;
             figure < model->summaries[i].figures + model->summaries[i].figure_count; figure++)
            while (figure->runs.count < model->target.runs)
                figure_repeat(figure, &nothing);
    tree_arrange(model);
    free(metrics);
    free(contexts);
}
