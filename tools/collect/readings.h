/* Reads the sets that counters.h opened, and adds them up into one reading for each metric. Functions that
 * return false have printed why. */
#pragma once

#include "collect/counted_sets.h"

/* Fills a reading for each metric in the sets, since the start or the last lap. With `lap`,
 * counting starts again from zero. */
bool counters_read(struct counted_sets *counters, struct reading *readings, bool lap);
/* Whether they take turns. The intervals of their estimates then need counters_sample every few turns. */
bool counters_are_multiplexed(const struct counted_sets *counters);
void counters_sample(const struct counted_sets *counters);
/* What happens during a pause is left out of the readings. */
bool counters_pause(struct counted_sets *counters, bool is_paused);
/* The nanoseconds on a CPU that the kernel counted for a held command up to the last read, or NaN. */
double counters_cpu_time(const struct counted_sets *counters);
/* Whether the counts may go with a process that ends, and whether a read has found them gone. That read
 * leaves `readings` as they were, or with `lap` marks them as not counted. */
bool counters_end_with_process(const struct counted_sets *counters);
bool counters_are_gone(const struct counted_sets *counters);
