/* A thread's earlier multiplexed readings, which cut a long call of a region into spans (sets/spans.h). Its
 * size is fixed, so older readings are kept further apart. */
#pragma once

#include "regions/column.h"
#include "regions/estimate.h"

/* A reading is laid out as in counters.h. */
struct reading_history {
    union cell *readings; /* NULL if memory ran out, and then there are no spans */
    int count, slot_room;
};

/* Empties it, and allocates on first use. */
void history_start(struct reading_history *history, int slot_room);
void history_free(struct reading_history *history);

/* Takes each reading in turn, less `excluded`. */
void history_add(struct reading_history *history, const union cell *reading, const union cell *excluded);

/* For a slot that had a turn between `first` and `last`, which is the latest reading. */
struct estimate history_estimate(const struct reading_history *history, int slot, const union cell *first,
                                 const union cell *last);
