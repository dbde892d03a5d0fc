#include "model/counts.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

void counts_init(struct model *model)
{
    static const char *const names[TIMES] = {"elapsed", "user", "system"};
    model->kind = MODEL_COUNTS;
    model_named_context(model, NONE, "run");
    model->elapsed = model->main_metric = 0;
    for (size_t i = 0; i < TIMES; i++) {
        struct metric metric = metric_plain(names[i], "s");
        metric.scope = TALLY_SCOPE_PROCESS;
        metric.is_time = true;
        model_add_metric(model, &metric);
    }
}

struct measure counts_measure(long double value, double share, double seconds)
{
    struct measure measure = measure_of(value, seconds);
    measure.share = share;
    measure.below = measure.above = share < 1 ? INFINITY : 0;
    return measure;
}

void counts_add_interval(struct model *model, struct merge *merge, struct measure *measures)
{
    model->target.has_intervals = true;
    for (uint32_t i = TIMES; i < model->metric_count; i++) {
        /* An interval with no turn is taken to be like those in which something was counted. */
        measures[i].idle = measures[i].sum == 0 ? measures[i].time : 0;
        if (!metric_is_sum(&model->metrics[i]))
            measures[i].calls = 0;
    }
    merge_add(merge, 0, 1, measures, model->metric_count);
    for (uint32_t i = TIMES; i < model->metric_count; i++) {
        const struct measure *const measure = &measures[i];
        const double value = (double)measure->sum;
        if (model->metrics[i].basis == TALLY_BASIS_ESTIMATED && metric_is_sum(&model->metrics[i]))
            merge_add_estimate(merge, 0, i, value, round(measure->time * 1e9),
                               measure->calls > 0 ? (struct estimate){measure->share, value - measure->below,
                                                                      value + measure->above}
                                                  : (struct estimate){0, 0, INFINITY});
    }
}

void counts_note_ending(struct model *model, long long failed_runs)
{
    const int status = model->target.status;
    char subject[64] = "The command";
    if (model->target.runs > 1 && failed_runs > 0)
        snprintf(subject, sizeof subject, "In %lld of the runs, the command", failed_runs);
    if (WIFSIGNALED(status))
        model_note(model, "%s was ended by signal %d (%s).", subject, WTERMSIG(status),
                   strsignal(WTERMSIG(status)));
    else if (status != 0)
        model_note(model, "%s exited with status %d.", subject, WEXITSTATUS(status));
}

double counts_share(const struct model *model, uint32_t metric)
{
    const struct figure *const figure = figure_at(model, 0, metric);
    if (isnan(figure->total))
        return model->metrics[metric].divides_by_zero;
    const long double counted = figure->all.sum / (figure->runs.count > 1 ? figure->all.calls : 1);
    return figure->all.is_scaled && figure->total != 0
               ? figure->all.share * fmin(1, (double)(counted / figure->total))
               : figure->all.share;
}
