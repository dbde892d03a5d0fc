/* Opens the event sets that count the metrics: one for each thread that another process has now, or one for
 * each CPU. readings.h reads them. Functions that return false or NULL have printed why. */
#pragma once

#include "collect/counted_sets.h"

/* Skips the optional metrics that cannot be counted, and multiplexes if the rest do not fit.
 * The metrics get the facts of these sets. */
struct counted_sets *counters_open(struct stat_selection *selection, const struct subject *subject);
bool counters_start(struct counted_sets *counters);
void counters_close(struct counted_sets *counters);

/* Whether the kernel lets this user count user mode alone. */
bool counters_are_user_only(void);
