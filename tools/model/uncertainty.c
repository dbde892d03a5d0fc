#include "model/uncertainty.h"

#include "model/units.h"

#include <math.h>

/* The normal distribution's points for 95% on both sides, and for a chance of 80% to see a true difference.
 */
#define Z_INTERVAL 1.959964
#define Z_POWER    0.841621

/* The standard deviation of the drift between two batches is at least this share of that of single runs. */
#define DRIFT_OF_NOISE 0.5

/* For times and cycles it is a share of the figure too. A machine on which runs differ at all is likely
 * shared, and then its speed may jump by a third between two batches that are each steady. So the share is a
 * multiple of the runs' own deviation, within bounds. docs/performance.md has the false alarms that these
 * give. */
#define SPEED_DRIFT_OF_NOISE 4
#define SPEED_DRIFT_LEAST    0.03
#define SPEED_DRIFT_MOST     0.08
/* A single run may lie wholly within a slow spell, and shows nothing of the noise. */
#define SPEED_DRIFT_OF_ONE_RUN 0.14

/* Student's t, by the first terms of its expansion around the normal distribution (Abramowitz and
 * Stegun, 26.7.5). That is poor below three degrees of freedom, where the exact values are joined by a curve.
 */
static double student_t(double freedom)
{
    const double z = Z_INTERVAL, z2 = z * z;
    if (freedom < 3)
        return freedom < 2 ? 12.706 * pow(4.303 / 12.706, fmax(freedom, 1) - 1)
                           : 4.303 * pow(3.182 / 4.303, freedom - 2);
    return z + z * (z2 + 1) / (4 * freedom) + z * ((5 * z2 + 16) * z2 + 3) / (96 * freedom * freedom) +
           z * (((3 * z2 + 19) * z2 + 17) * z2 - 15) / (384 * freedom * freedom * freedom);
}

/* The size of a figure that follows the machine's speed, and otherwise 0. */
static double drifting_size(const struct metric *metric, double before, double after)
{
    const struct unit *const unit = unit_find(metric->unit);
    const bool follows_speed = (unit && *unit->base != 'B') || metric->role == TALLY_ROLE_CLOCK ||
                               metric->role == TALLY_ROLE_CYCLES ||
                               metric->role == TALLY_ROLE_REFERENCE_CYCLES;
    return follows_speed && metric->basis != TALLY_BASIS_MODELLED ? (fabs(before) + fabs(after)) / 2 : 0;
}

static struct interval interval_around(double difference, double margin, double variance_of_one_pair)
{
    const double needed = pow(Z_INTERVAL + Z_POWER, 2) * variance_of_one_pair / (difference * difference);
    return (struct interval){difference - margin, difference + margin,
                             isfinite(needed) ? ceil(needed) + 2 : NAN};
}

/* Each pair of runs shares the machine's state, so only their differences count. */
static struct interval interval_of_pairs(const struct figure *before, const struct figure *after)
{
    struct spread differences = {0};
    for (long long i = 0; i < before->runs.count; i++)
        spread_add(&differences, after->run_values[i] - before->run_values[i], (struct track){0});
    const double count = (double)differences.count, deviation = spread_deviation(&differences);
    return interval_around(differences.mean, student_t(count - 1) * deviation / sqrt(count),
                           deviation * deviation);
}

struct interval interval_of_runs(const struct metric *metric, const struct figure *before,
                                 const struct figure *after, bool in_turns)
{
    const struct spread *const a = &before->runs, *const b = &after->runs;
    if (a->count < 2 || b->count < 2)
        return INTERVAL_UNKNOWN;
    if (in_turns && a->count == b->count && before->run_values && after->run_values)
        return interval_of_pairs(before, after);
    /* Welch's interval, which lets the two have different spreads. */
    const double noise = pow(spread_deviation(a), 2) + pow(spread_deviation(b), 2);
    const double of_a = pow(spread_deviation(a), 2) / (double)a->count,
                 of_b = pow(spread_deviation(b), 2) / (double)b->count;
    const double freedom = noise > 0 ? pow(of_a + of_b, 2) / (of_a * of_a / (double)(a->count - 1) +
                                                              of_b * of_b / (double)(b->count - 1))
                                     : 1;
    const double t = student_t(freedom), size = drifting_size(metric, a->mean, b->mean);
    const double of_speed =
        fmin(fmax(SPEED_DRIFT_OF_NOISE * sqrt(noise / 2), SPEED_DRIFT_LEAST * size), SPEED_DRIFT_MOST * size);
    const double drift = fmax(t * DRIFT_OF_NOISE * sqrt(noise), Z_INTERVAL * of_speed);
    return interval_around(b->mean - a->mean, hypot(t * sqrt(of_a + of_b), drift), noise);
}

struct interval interval_of_samples(const struct metric *metric, struct sampled_sum before,
                                    struct sampled_sum after)
{
    /* A number of samples is a Poisson count. Even none may stand for a little. */
    const double variance = (fabs(before.value) + before.weight) * before.weight +
                            (fabs(after.value) + after.weight) * after.weight;
    const double drift = SPEED_DRIFT_OF_ONE_RUN *
                         drifting_size(metric, before.value - before.chance, after.value - after.chance),
                 of_waits = fmax(before.chance, after.chance) / 2;
    struct interval interval =
        interval_around(after.value - before.value, Z_INTERVAL * sqrt(variance + drift * drift),
                        variance + drift * drift + of_waits * of_waits);
    interval.low -= after.chance;
    interval.high += before.chance;
    return interval;
}
