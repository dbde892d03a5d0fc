#include "model/comparison.h"

#include "common/alloc.h"
#include "model/functions.h"
#include "model/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A metric or a context, on each side. */
struct pair {
    uint32_t before, after;
};

struct matcher {
    struct comparison *comparison;
    const struct comparison_rules *rules;
    struct pair *metrics;
    size_t metric_count;
    bool *contexts_seen;
};

static void note_add(struct comparison *comparison, char *note)
{
    comparison->notes = array_grow(comparison->notes, comparison->note_count, sizeof note);
    comparison->notes[comparison->note_count++] = note;
}

/* A gate must not pass because an event could not be counted. */
static void metric_leave_out(struct comparison *comparison, const struct metric *metric, const char *fault)
{
    note_add(comparison, xasprintf("%s %s, so is left out.", metric->name, fault));
    comparison->uncounted += !isnan(comparison->limit) && metric_is_sum(metric);
}

static uint32_t metric_counted(const struct model *model, const char *name)
{
    const uint32_t metric = model_choose_metric(model, name);
    return metric != NONE && metric_is_shown(&model->metrics[metric]) ? metric : NONE;
}

/* The number of samples follows from the period, and a time under instrumentation is mostly Valgrind's, so
 * these are compared only if they are asked for. */
static bool is_compared(const struct model *model, uint32_t metric)
{
    return metric_is_shown(&model->metrics[metric]) && !model->metrics[metric].is_sample_count &&
           model->metrics[metric].basis != TALLY_BASIS_INSTRUMENTED;
}

static char *metrics_pair(struct matcher *matcher)
{
    const struct model *const before = matcher->comparison->before, *const after = matcher->comparison->after;
    const struct comparison_rules *const rules = matcher->rules;
    const size_t count = rules->metric_count ? rules->metric_count : after->metric_count;
    matcher->metrics = xcalloc(count, sizeof *matcher->metrics);
    for (uint32_t i = 0; i < count; i++) {
        if (!rules->metric_count && !is_compared(after, i))
            continue;
        const char *const name = rules->metric_count ? rules->metrics[i] : after->metrics[i].name;
        const struct pair pair = {metric_counted(before, name), metric_counted(after, name)};
        const char *const fault = pair.before == NONE  ? "is not in the first run"
                                  : pair.after == NONE ? "is not in the second run"
                                                       : metric_mismatch(&before->metrics[pair.before],
                                                                         &after->metrics[pair.after]);
        if (!fault)
            matcher->metrics[matcher->metric_count++] = pair;
        else if (rules->metric_count)
            return xasprintf("%s %s", name, fault);
        else
            metric_leave_out(matcher->comparison, &after->metrics[i], fault);
    }
    for (uint32_t i = 0; !rules->metric_count && i < before->metric_count; i++)
        if (is_compared(before, i) && metric_counted(after, before->metrics[i].name) == NONE)
            metric_leave_out(matcher->comparison, &before->metrics[i], "is not in the second run");
    return NULL;
}

static bool context_wanted(struct matcher *matcher, const struct model *model, uint32_t context, bool in_both)
{
    const struct comparison_rules *const rules = matcher->rules;
    if (model->kind == MODEL_PROFILE && (context == CONTEXT_IN_MPI || context == CONTEXT_OUTSIDE_MPI))
        return false;
    if (rules->context_count == 0)
        return true;
    char *const path = context_path(model, context);
    bool wanted = false;
    for (size_t i = 0; i < rules->context_count; i++) {
        if (strcmp(rules->contexts[i], context_name(model, context)) == 0 ||
            strcmp(rules->contexts[i], path) == 0) {
            wanted = true;
            matcher->contexts_seen[i] |= in_both;
        }
    }
    free(path);
    return wanted;
}

/* A function that a profile lacks had no samples. */
static long double total_in(const struct model *model, uint32_t context, uint32_t metric)
{
    const long double total = figure_at(model, context, metric)->total;
    return model->kind == MODEL_PROFILE && isnan(total) ? 0 : total;
}

static double nanoseconds_in(const struct model *model, uint32_t context)
{
    const uint32_t metric = model_clock(model);
    const struct unit *const unit = metric == NONE ? NULL : unit_find(model->metrics[metric].unit);
    return unit ? (double)total_in(model, context, metric) * (1e9 / unit->per_base) : NAN;
}

/* Most functions have so few samples that chance alone would fail them. So only the whole profile is held to
 * the limit, unless functions are named. */
static bool context_gated(const struct matcher *matcher, struct pair contexts)
{
    const struct comparison *const comparison = matcher->comparison;
    if (isnan(comparison->limit) || contexts.before == NONE || contexts.after == NONE ||
        fmax(nanoseconds_in(comparison->before, contexts.before),
             nanoseconds_in(comparison->after, contexts.after)) < matcher->rules->least_time)
        return false;
    return comparison->after->kind != MODEL_PROFILE || matcher->rules->context_count ||
           contexts.after == CONTEXT_WHOLE;
}

static void context_compare(struct matcher *matcher, struct pair contexts)
{
    struct comparison *const comparison = matcher->comparison;
    const bool gated = context_gated(matcher, contexts);
    for (size_t i = 0; i < matcher->metric_count; i++) {
        const struct pair pair = matcher->metrics[i];
        struct change change = {.before = contexts.before,
                                .after = contexts.after,
                                .before_metric = pair.before,
                                .after_metric = pair.after,
                                .from = total_in(comparison->before, contexts.before, pair.before),
                                .to = total_in(comparison->after, contexts.after, pair.after)};
        change.percent =
            change.to == change.from ? 0 : (double)((change.to - change.from) * 100 / fabsl(change.from));
        /* More of a mean, such as instructions per cycle, need not be worse. */
        change.gated =
            gated && (matcher->rules->metric_count || metric_is_sum(&comparison->after->metrics[pair.after]));
        change.fails = change.gated && change.percent > comparison->limit;
        comparison->compared += change.gated && !isnan(change.percent);
        comparison->uncounted += change.gated && !isnan(change.from) != !isnan(change.to);
        comparison->failures += change.fails;
        comparison->changes = array_grow(comparison->changes, comparison->count, sizeof change);
        comparison->changes[comparison->count++] = change;
    }
}

/* The whole profile, and then the largest change in the first metric. */
static int by_change(const void *a, const void *b, void *context)
{
    const struct matcher *const matcher = context;
    const struct pair *const pairs[] = {a, b};
    long double sizes[2];
    for (int i = 0; i < 2; i++)
        sizes[i] =
            pairs[i]->after == CONTEXT_WHOLE
                ? INFINITY
                : fabsl(total_in(matcher->comparison->after, pairs[i]->after, matcher->metrics->after) -
                        total_in(matcher->comparison->before, pairs[i]->before, matcher->metrics->before));
    return sizes[0] != sizes[1] ? (sizes[0] < sizes[1]) - (sizes[0] > sizes[1])
                                : memcmp(a, b, sizeof(struct pair));
}

static void contexts_pair(struct matcher *matcher)
{
    const struct model *const before = matcher->comparison->before, *const after = matcher->comparison->after;
    uint32_t *const matches = xcalloc(after->summary_count, sizeof *matches);
    bool *const matched = xcalloc(before->summary_count, sizeof *matched);
    struct pair *const pairs = xcalloc(before->summary_count + after->summary_count, sizeof *pairs);
    size_t count = 0;
    for (uint32_t i = 0; i < after->summary_count; i++) {
        const uint32_t context = after->tree_order[i], parent = context_at(after, context)->parent;
        const uint32_t match = matches[context] =
            parent != NONE && matches[parent] == NONE
                ? NONE
                : model_find_context(before, parent == NONE ? NONE : matches[parent],
                                     context_name(after, context));
        if (match != NONE)
            matched[match] = true;
        if (context_wanted(matcher, after, context, match != NONE))
            pairs[count++] = (struct pair){match, context};
    }
    for (uint32_t i = 0; i < before->summary_count; i++)
        if (!matched[before->tree_order[i]] && context_wanted(matcher, before, before->tree_order[i], false))
            pairs[count++] = (struct pair){before->tree_order[i], NONE};
    if (after->kind == MODEL_PROFILE && matcher->metric_count > 0)
        qsort_r(pairs, count, sizeof *pairs, by_change, matcher);
    for (size_t i = 0; i < count; i++)
        context_compare(matcher, pairs[i]);
    free(matches);
    free(matched);
    free(pairs);
}

static void notes_gather(struct comparison *comparison, const struct comparison_rules *rules)
{
    const struct model *const sides[] = {comparison->before, comparison->after};
    const char *const names[] = {rules->before_name, rules->after_name};
    for (int side = 0; side < 2; side++)
        for (uint32_t i = 0; i < sides[side]->notes.count; i++)
            note_add(comparison, xasprintf("%s: %s", names[side], note_at(sides[side], i)));
    if (sides[0]->thread_count != sides[1]->thread_count)
        note_add(comparison,
                 xasprintf("The figures are sums, over %ld %s before and %ld after.", sides[0]->thread_count,
                           sides[0]->kind == MODEL_REGIONS ? "threads" : "ranks", sides[1]->thread_count));
}

char *comparison_make(struct comparison *comparison, const struct model *before, const struct model *after,
                      const struct comparison_rules *rules)
{
    *comparison = (struct comparison){.before = before, .after = after, .limit = rules->limit};
    notes_gather(comparison, rules);
    struct matcher matcher = {comparison, rules,
                              .contexts_seen = xcalloc(rules->context_count, sizeof(bool))};
    char *fault = metrics_pair(&matcher);
    if (!fault)
        contexts_pair(&matcher);
    for (size_t i = 0; !fault && i < rules->context_count; i++)
        if (!matcher.contexts_seen[i])
            fault = xasprintf("the %s '%s' is not in both runs",
                              after->kind == MODEL_PROFILE ? "function" : "region", rules->contexts[i]);
    free(matcher.metrics);
    free(matcher.contexts_seen);
    return fault;
}

void comparison_free(struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->note_count; i++)
        free(comparison->notes[i]);
    free(comparison->notes);
    free(comparison->changes);
}

char *change_path(const struct comparison *comparison, const struct change *change)
{
    return change->after != NONE ? context_path(comparison->after, change->after)
                                 : context_path(comparison->before, change->before);
}
