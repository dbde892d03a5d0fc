#include "model/comparison.h"

#include "common/alloc.h"
#include "model/functions.h"
#include "model/uncertainty.h"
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
    size_t unproven; /* over the limit, but within the noise */
    bool has_interval;
};

static void note_add(struct comparison *comparison, char *note)
{
    for (size_t i = 0; i < comparison->note_count; i++) {
        if (strcmp(comparison->notes[i], note) == 0) {
            free(note);
            return;
        }
    }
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
    /* A running process has no user or system time. */
    if (model->kind == MODEL_COUNTS && model->metrics[metric].is_time &&
        isnan(figure_at(model, 0, metric)->total))
        return false;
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

/* Most functions have so few samples that some would fail by chance. So only the whole profile is held to the
 * limit, unless functions are named. */
static bool context_gated(const struct matcher *matcher, struct pair contexts)
{
    const struct comparison *const comparison = matcher->comparison;
    if (isnan(comparison->limit) ||
        fmax(nanoseconds_in(comparison->before, contexts.before),
             nanoseconds_in(comparison->after, contexts.after)) < matcher->rules->least_time)
        return false;
    return comparison->after->kind != MODEL_PROFILE || matcher->rules->context_count ||
           contexts.after == CONTEXT_WHOLE;
}

static double mean_weight(const struct model *model, uint32_t context, uint32_t metric)
{
    const double samples = model->metrics->is_sample_count ? (double)total_in(model, context, 0) : 0;
    return samples > 0 ? fabs((double)total_in(model, context, metric)) / samples : 0;
}

/* What one sample stands for: the period, or for a count by proxy the mean. 0 for an exact profile, which has
 * none. The elapsed time is sampled by the clock. Where the period varied, this context's may have been long.
 */
static double sample_weight(const struct model *model, uint32_t context, uint32_t metric)
{
    if (metric == model_find_metric(model, NAME_WALL) && model_clock(model) != NONE)
        metric = model_clock(model);
    const int64_t period = model->metrics[metric].period;
    return period > 0 ? (double)period
                      : fmax(mean_weight(model, CONTEXT_WHOLE, metric),
                             period < 0 && context != NONE ? mean_weight(model, context, metric) : 0);
}

static struct interval interval_of(const struct matcher *matcher, const struct change *change)
{
    const struct model *const before = matcher->comparison->before, *const after = matcher->comparison->after;
    const struct metric *const metric = &after->metrics[change->after_metric];
    const struct figure *const from = figure_at(before, change->before, change->before_metric),
                               *const to = figure_at(after, change->after, change->after_metric);
    const struct interval of_runs = interval_of_runs(metric, from, to, matcher->rules->in_turns);
    if (!isnan(of_runs.low) || after->kind != MODEL_PROFILE)
        return of_runs;
    const struct sampled_sum sums[] = {
        {(double)change->from, sample_weight(before, change->before, change->before_metric), from->below},
        {(double)change->to, sample_weight(after, change->after, change->after_metric), to->below}};
    return sums[0].weight + sums[1].weight > 0 ? interval_of_samples(metric, sums[0], sums[1])
                                               : INTERVAL_UNKNOWN;
}

static double percent_of(double difference, long double from)
{
    return difference == 0 ? 0 : (double)(difference * 100 / fabsl(from));
}

/* More of a count or a time is worse. More of a level or a ratio need not be. */
static void change_judge(struct change *change, struct interval interval, bool is_sum)
{
    change->low = percent_of(interval.low, change->from);
    change->high = percent_of(interval.high, change->from);
    change->verdict = isnan(interval.low)                       ? ""
                      : interval.low > 0                        ? (is_sum ? "worse" : "higher")
                      : interval.high < 0                       ? (is_sum ? "better" : "lower")
                      : interval.low == 0 && interval.high == 0 ? "same"
                                                                : "cannot tell";
    change->runs_needed = interval.low <= 0 && interval.high >= 0 ? interval.runs_needed : NAN;
}

/* Repeated runs show the error of multiplexing among their noise. Single runs have only their estimates'
 * intervals. Those can explain a change, but say nothing of noise, and so cannot show one. */
static void estimates_judge(struct comparison *comparison, struct change *change)
{
    const struct figure *const before = figure_at(comparison->before, change->before, change->before_metric),
                               *const after =
                                   figure_at(comparison->after, change->after, change->after_metric);
    const double difference = (double)(change->to - change->from), below = hypot(after->below, before->above),
                 above = hypot(after->above, before->below);
    if (isnan(change->percent) || below + above == 0)
        return;
    if (isinf(below + above)) {
        note_add(comparison,
                 xasprintf("%s has estimates whose error is not known, which are taken as they are.",
                           comparison->after->metrics[change->after_metric].name));
        return;
    }
    change->low = percent_of(difference - below, change->from);
    change->high = percent_of(difference + above, change->from);
    if (change->low <= 0 && change->high >= 0)
        change->verdict = "cannot tell";
    note_add(comparison, xstrdup("The intervals of single runs cover only the error of multiplexing."));
}

static void context_compare(struct matcher *matcher, struct pair contexts)
{
    struct comparison *const comparison = matcher->comparison;
    const bool is_matched = contexts.before != NONE && contexts.after != NONE,
               gated = context_gated(matcher, contexts);
    comparison->unmatched += gated && !is_matched;
    for (size_t i = 0; i < matcher->metric_count; i++) {
        const struct pair pair = matcher->metrics[i];
        const bool is_sum = metric_is_sum(&comparison->after->metrics[pair.after]);
        struct change change = {.before = contexts.before,
                                .after = contexts.after,
                                .before_metric = pair.before,
                                .after_metric = pair.after,
                                .from = total_in(comparison->before, contexts.before, pair.before),
                                .to = total_in(comparison->after, contexts.after, pair.after)};
        if (comparison->after->kind == MODEL_PROFILE && change.from == 0 && change.to == 0 &&
            contexts.after != CONTEXT_WHOLE && !gated)
            continue;
        change.percent =
            change.to == change.from ? 0 : (double)((change.to - change.from) * 100 / fabsl(change.from));
        change_judge(&change, interval_of(matcher, &change), is_sum);
        matcher->has_interval |= *change.verdict != '\0';
        if (!*change.verdict)
            estimates_judge(comparison, &change);
        change.gated = gated && is_matched && (matcher->rules->metric_count || is_sum);
        change.fails = change.gated && (isnan(change.low) ? change.percent : change.low) > comparison->limit;
        matcher->unproven += change.gated && !change.fails && change.percent > comparison->limit;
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

/* For each name in `model`: its one context that `partners` leaves unmatched, NONE for none, or NONE - 1 for
 * several. */
static uint32_t *unmatched_by_name(const struct model *model, const uint32_t *partners)
{
    uint32_t *const contexts = memset(xcalloc(model->strings.count, sizeof *contexts), 0xff,
                                      model->strings.count * sizeof *contexts);
    for (uint32_t i = 0; i < model->summary_count; i++) {
        const char *const name = context_name(model, i);
        uint32_t *const slot = &contexts[hashset_find(&model->strings, &name)];
        if (partners[i] == NONE)
            *slot = *slot == NONE ? i : NONE - 1;
    }
    return contexts;
}

static uint32_t lone_context(const struct model *model, const uint32_t *by_name, const char *name)
{
    const name_t number = hashset_find(&model->strings, &name);
    return number == NONE || by_name[number] == NONE - 1 ? NONE : by_name[number];
}

/* Gives each context of `after` the one of its name under its parent's match. With `lone`, a region that
 * finds none there has moved, if each side has just one unmatched of that name. */
static void contexts_match(struct comparison *comparison, uint32_t *of_after, uint32_t *of_before,
                           uint32_t *const *lone)
{
    const struct model *const before = comparison->before, *const after = comparison->after;
    for (uint32_t context = 0; context < after->summary_count; context++) {
        const uint32_t parent = context_at(after, context)->parent;
        const char *const name = context_name(after, context);
        uint32_t match = parent != NONE && of_after[parent] == NONE
                             ? NONE
                             : model_find_context(before, parent == NONE ? NONE : of_after[parent], name);
        const bool has_moved = match == NONE && lone && lone_context(after, lone[1], name) == context;
        match = has_moved ? lone_context(before, lone[0], name) : match;
        if (of_after[context] != NONE || match == NONE || of_before[match] != NONE)
            continue;
        of_after[context] = match;
        of_before[match] = context;
        if (has_moved && comparison->note_count < NOTES_MAX) {
            char *const from = context_path(before, match), *const to = context_path(after, context);
            note_add(comparison,
                     xasprintf("The region %s is compared with %s, from where it has moved.", to, from));
            free(from);
            free(to);
        }
    }
}

static void contexts_pair(struct matcher *matcher)
{
    const struct model *const before = matcher->comparison->before, *const after = matcher->comparison->after;
    const size_t most = (size_t)before->summary_count + after->summary_count;
    uint32_t *const of_after = memset(xcalloc(most, sizeof *of_after), 0xff, most * sizeof *of_after),
                    *const of_before = of_after + after->summary_count;
    contexts_match(matcher->comparison, of_after, of_before, NULL);
    if (after->kind == MODEL_REGIONS) {
        uint32_t *const lone[] = {unmatched_by_name(before, of_before), unmatched_by_name(after, of_after)};
        contexts_match(matcher->comparison, of_after, of_before, lone);
        free(lone[0]);
        free(lone[1]);
    }
    struct pair *const pairs = xcalloc(most, sizeof *pairs);
    size_t count = 0;
    for (const uint32_t *context = after->tree_order; context < after->tree_order + after->summary_count;
         context++)
        if (context_wanted(matcher, after, *context, of_after[*context] != NONE))
            pairs[count++] = (struct pair){of_after[*context], *context};
    for (uint32_t i = 0; i < before->summary_count; i++)
        if (of_before[before->tree_order[i]] == NONE &&
            context_wanted(matcher, before, before->tree_order[i], false))
            pairs[count++] = (struct pair){before->tree_order[i], NONE};
    if (after->kind == MODEL_PROFILE && matcher->metric_count > 0)
        qsort_r(pairs, count, sizeof *pairs, by_change, matcher);
    for (size_t i = 0; i < count; i++)
        context_compare(matcher, pairs[i]);
    free(of_after);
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
    const bool is_repeatable =
        after->elapsed != NONE && after->metrics[after->elapsed].basis == TALLY_BASIS_INSTRUMENTED;
    if (!matcher.has_interval && after->kind != MODEL_PROFILE && !is_repeatable)
        note_add(
            comparison,
            xstrdup(
                "A single run cannot tell a change from noise. Repeat both, as with `tally diff --run`."));
    if (matcher.unproven)
        note_add(
            comparison,
            xasprintf("%zu of the figures rose by more than the limit, but not by more than noise explains. "
                      "%s can tell smaller changes.",
                      matcher.unproven,
                      rules->in_turns ? "More runs, with -r," : "Runs in turns, with `tally diff --run`,"));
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
