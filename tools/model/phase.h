/* The time axis of a profile, in seconds from the start of its run. */
#pragma once

#include "model/model.h"

/* From the run's start to the end of its last slice. Both are 0 if no sample has a time. */
struct slice phase_whole(const struct model *model);

/* Keeps what happened from `from` to `to`. A slice that the range cuts gives the share of its values that it
 * has of its time. Returns NULL, or, to free, why the model has no such phase. */
char *phase_select(struct model *model, double from, double to);
