/* How values are spread over threads, ranks or runs. None of the values is kept. */
#pragma once

#include <stdint.h>

/* Where a value was seen. `process` is a place in a model's processes. */
struct track {
    uint32_t process;
    int32_t thread; /* -1 for the whole process */
};

/* Starts as all zeros. */
struct spread {
    long long count;
    double sum, mean, least, most;
    double squares; /* the sum of squared distances from the mean */
    struct track least_at, most_at;
};

void spread_add(struct spread *spread, double value, struct track track);

/* Adds zeros until there are `count` values. They keep no track. */
void spread_pad(struct spread *spread, long long count);

/* The sample standard deviation; NaN for fewer than two values. */
double spread_deviation(const struct spread *spread);

/* How far the largest is above the mean, in percent. */
double spread_imbalance(const struct spread *spread);

/* What evening the values out would take off the largest. */
static inline double spread_excess(const struct spread *spread)
{
    return spread->most - spread->mean;
}
