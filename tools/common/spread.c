#include "common/spread.h"

#include <math.h>

/* Welford's method, which loses nothing to cancellation when counts are large and close. */
void spread_add(struct spread *spread, double value, struct track track)
{
    if (spread->count == 0 || value < spread->least) {
        spread->least = value;
        spread->least_at = track;
    }
    if (spread->count == 0 || value > spread->most) {
        spread->most = value;
        spread->most_at = track;
    }
    const double distance = value - spread->mean;
    spread->sum += value;
    spread->mean = spread->sum / (double)++spread->count;
    spread->squares += distance * (value - spread->mean);
}

void spread_pad(struct spread *spread, long long count)
{
    if (spread->count >= count)
        return;
    const double present = (double)spread->count, share = present / (double)count;
    spread->squares += spread->mean * spread->mean * present * (1 - share);
    spread->mean = spread->sum / (double)count;
    spread->least = fmin(spread->least, 0);
    spread->most = fmax(spread->most, 0);
    spread->count = count;
}

double spread_deviation(const struct spread *spread)
{
    return spread->count > 1 ? sqrt(spread->squares / (double)(spread->count - 1)) : NAN;
}

double spread_imbalance(const struct spread *spread)
{
    return spread->mean > 0 && spread->most > spread->mean ? 100 * (spread->most / spread->mean - 1) : 0;
}
