#include "model/figure.h"

#include "common/alloc.h"

void measure_add(struct measure *into, const struct measure *more)
{
    if (more->calls == 0)
        return;
    if (into->calls == 0) {
        *into = *more;
        return;
    }
    if (into->share != more->share) {
        const double mine = (double)fabsl(into->sum), theirs = (double)fabsl(more->sum);
        into->share = mine + theirs > 0 ? (mine * into->share + theirs * more->share) / (mine + theirs)
                                        : fmin(into->share, more->share);
    }
    into->sum += more->sum;
    /* Ranks and runs of one program may well err alike, so their errors are not taken to cancel. */
    into->below += more->below;
    into->above += more->above;
    /* One call of unknown size leaves the extremes unknown. */
    into->least = isnan(more->least) || more->least < into->least ? more->least : into->least;
    into->most = isnan(more->most) || more->most > into->most ? more->most : into->most;
    into->calls += more->calls;
    into->time += more->time;
    into->idle += more->idle;
    into->is_scaled |= more->is_scaled;
}

long double measure_scaled(const struct measure *measure, double calls, double time)
{
    if (measure->calls == calls)
        return measure->sum;
    if (measure->time > measure->idle)
        return measure->sum * ((time - measure->idle) / (measure->time - measure->idle));
    return measure->idle > 0 ? NAN : measure->sum * (calls / measure->calls);
}

/* A count that threads or ranks shared, and a mean, are smaller than the sum of their measures. */
void figure_bound(struct figure *figure, bool is_sum, bool lacks_thread)
{
    const struct measure *const all = &figure->all;
    const double total = (double)figure->total, sum = (double)all->sum;
    if (all->below == 0 && all->above == 0 && !lacks_thread)
        return;
    const double scale = !is_sum                                   ? 1 / all->calls
                         : fabs(total) < fabs(figure->threads.sum) ? fabs(total / figure->threads.sum)
                                                                   : 1;
    /* A scale of zero would make NaN of an unknown end. */
    figure->below = isinf(all->below) ? INFINITY : fmax(0, total - scale * (sum - all->below));
    figure->above =
        isinf(all->above) || lacks_thread ? INFINITY : fmax(0, scale * (sum + all->above) - total);
}

void figure_repeat(struct figure *figure, const struct figure *more)
{
    if (isnan(more->total))
        return;
    figure->run_values = array_grow(figure->run_values, figure->runs.count, sizeof *figure->run_values);
    const double count = (double)figure->runs.count;
    figure->run_values[figure->runs.count] = (double)more->total;
    figure->below = (figure->below * count + more->below) / (count + 1);
    figure->above = (figure->above * count + more->above) / (count + 1);
    measure_add(&figure->all, &more->all);
    spread_add(&figure->runs, (double)more->total, (struct track){0, -1});
    /* While the runs agree, this keeps every digit. */
    figure->total = figure->runs.least == figure->runs.most ? more->total : figure->runs.mean;
}
