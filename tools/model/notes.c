#include "model/notes.h"
#include "components/instrument/protocol.h"

/* Every program loses a few samples. */
enum { MISSED_PERCENT = 5 };

void model_note_ranks(struct model *model)
{
    struct hashset ranks = HASHSET_OF_WHOLE(int32_t), jobs = HASHSET_OF_WHOLE(name_t);
    for (const struct process *process = model->processes; process < model->processes + model->process_count;
         process++) {
        if (process->rank >= 0 && process->rank < model->expected_ranks)
            hashset_add(&ranks, &process->rank);
        if (process->rank >= 0)
            hashset_add(&jobs, &process->run);
    }
    int32_t missing = 0;
    while (hashset_find(&ranks, &missing) != NONE)
        missing++;
    model->missing_ranks = model->expected_ranks - ranks.count;
    if (model->missing_ranks)
        model_note(model, "Only %u of the job's %lld ranks are here; the first missing is rank %d.",
                   ranks.count, model->expected_ranks, missing);
    if (jobs.count > 1)
        model_note(model, "The files come from more than one job.");
    hashset_free(&ranks);
    hashset_free(&jobs);
}

void model_mark_instrumented(struct model *model)
{
    for (uint32_t i = 0; i < model->metric_count; i++) {
        if (!model->metrics[i].is_time)
            continue;
        model->metrics[i].basis = TALLY_BASIS_INSTRUMENTED;
        model_note(model, NOTE_INSTRUMENTED_TIMES);
    }
}

/* PAPI's files do not say where each rank ran. */
static bool lacks_hosts(const struct model *model)
{
    for (uint32_t i = 0; model->rank_count > 1 && i < model->process_count; i++)
        if (model->processes[i].rank >= 0 && !model->processes[i].host)
            return true;
    return false;
}

static void metric_note(struct model *model, uint32_t index)
{
    const struct metric *const metric = &model->metrics[index];
    const bool has_several = model->thread_count > 1;
    if (!metric_is_shown(metric) || metric->is_time)
        return;
    for (uint32_t i = 0; i < model->summary_count; i++)
        if (figure_at(model, i, index)->all.is_scaled)
            model_note(model,
                       "A figure marked ~ was counted in only some %s, and is scaled up by their time.",
                       model->kind == MODEL_REGIONS ? "calls" : "intervals");
    const long long present = figure_at(model, 0, index)->ranks.count;
    if (model->kind == MODEL_COUNTS && present > 0 && present < model->rank_count)
        model_note(model, "%.200s was counted in only %lld of the %ld files.", metric->name, present,
                   model->rank_count);
    if (metric->basis == TALLY_BASIS_MODELLED)
        model_note(model, "%.200s comes from a model, and not from a counter.", metric->name);
    if (metric->basis == TALLY_BASIS_INSTRUMENTED)
        model_note(model, "%.200s was measured under instrumentation, so it is not the program's own.",
                   metric->name);
    if (metric->basis == TALLY_BASIS_ESTIMATED && model->kind != MODEL_COUNTS)
        model_note(model, "Events took turns on the counters, so their counts are estimates. The range "
                          "beside one is its 95%% interval.");
    for (uint32_t i = 0;
         model->kind == MODEL_REGIONS && metric->basis == TALLY_BASIS_ESTIMATED && i < model->summary_count;
         i++)
        if (isinf(figure_at(model, i, index)->above) && figure_at(model, i, index)->total > 0)
            model_note(
                model,
                "An error is known only for a region with many calls, or with other region calls inside it.");
    if (metric_is_sum(metric) && metric_is_of_host(metric) && lacks_hosts(model))
        model_note(model,
                   "The files name no host, so all ranks are taken to have run on one. If they ran on "
                   "several, the total of %.200s is that of only one.",
                   metric->name);
    if (has_several && metric_is_sum(metric) && metric_is_of_host(metric))
        model_note(model,
                   "%.200s covers a whole %s, other programs included. Its total takes the largest that any "
                   "thread saw on each host, so that nothing is counted twice.",
                   metric->name, tally_scope_name(metric->scope));
    else if (has_several && metric_is_sum(metric) && metric->scope == TALLY_SCOPE_PROCESS &&
             model->thread_count > model->process_count)
        model_note(
            model,
            "%.200s covers a whole process. Its total takes the largest that any thread saw in each, so "
            "that nothing is counted twice.",
            metric->name);
    else if (has_several && metric->aggregation == TALLY_AGGREGATION_RATIO && !metric->ratio)
        model_note(model, "%.200s is a mean of ratios, since the files do not hold its terms.", metric->name);
}

void model_note_figures(struct model *model)
{
    if (model->throttled > 0)
        model_note(
            model,
            "Sampling was slowed for being too frequent, so totals are too low; use a higher threshold.");
    const double missed = model->lost_samples > 0 && model->metrics->is_sample_count
                              ? 100 * model->lost_samples / (model->lost_samples + model_sampled(model, 0))
                              : 0;
    if (missed >= MISSED_PERCENT)
        model_note(model, "%.0f%% of the samples were missed, and are on no call path.", missed);
    if (model->terminated)
        model_note(model, "SIGTERM ended %ld of the processes.", model->terminated);
    if (model->running)
        model_note(model, "%ld of the processes %s still running.", model->running,
                   model->running == 1 ? "is" : "are");
    if (model->unfinished)
        model_note(model, "%ld of the processes ended without a clean exit.", model->unfinished);
    if (model->lost_calls)
        model_note(model, "%lld calls are missing, because they could not be written to disk.",
                   model->lost_calls);
    for (uint32_t i = 0; i < model->summary_count; i++)
        if (model->summaries[i].left_open)
            model_note(model,
                       "A region marked (open) had a call that never ended, which is not in its figures.");
    for (uint32_t i = 0; i < model->metric_count; i++)
        metric_note(model, i);
}
