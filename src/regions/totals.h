/* The mode that keeps one record for all the calls of a region under one parent. */
#pragma once

#include "os/hash.h"
#include "regions/journal.h"

/* Such a record has one of these for the time and for each column. */
struct region_total {
    union cell sum, least, most; /* `least` is NOT_COUNTED until a call has been counted */
    int64_t weight;              /* of the calls counted: their time for a delta, else their number */
};

enum { TOTAL_CELLS = sizeof(struct region_total) / sizeof(union cell) };

/* The index finds the records in a journal's buffer, by their offsets plus 1. A region whose record has
 * gone to disk gets another. */

/* To be called whenever the buffer has grown or been emptied. False if memory ran out. */
bool totals_reindex(struct hash_index *index, const struct region_journal *journal);

/* The region's slot, which holds 0 if it has no record. */
uint32_t *totals_find(const struct hash_index *index, const struct region_journal *journal, int64_t parent,
                      const char *name, size_t length);

void totals_clear(struct region_total *totals, int column_count);
/* `figures` are one call's time and columns. */
void totals_add(struct region_total *totals, const union cell *figures, const struct column *columns,
                int column_count);
