/* A profile as trace events, the JSON that Perfetto opens: a process for each rank, and a track for each
 * thread. */
#pragma once

#include "model/calls.h"

#include <stdio.h>

/* A slice holds how long each call path ran, and not in what order. So its paths are drawn side by side, each
 * as wide as its share of the model's main metric. Calls below `depth` are left to their callers. */
void trace_write(const struct call_tree *calls, int depth, FILE *out);
