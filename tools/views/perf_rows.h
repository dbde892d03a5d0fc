/* Counts in the layouts of `perf stat -x` and `perf stat -j`, for scripts that were written to read those. */
#pragma once

#include "model/model.h"

#include <stdio.h>

/* One line for each event: fields with `separator` between them, or with NULL a JSON object. `time` is when
 * an interval ended, or NaN for whole runs. */
void perf_rows_write(struct model *model, double time, const char *separator, FILE *out);
