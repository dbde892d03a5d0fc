/* The mode that keeps one record for all the calls of a region under one parent. */
#pragma once

#include "os/hash.h"
#include "regions/records.h"

/* Finds the records in the blocks that a thread has in memory. A region whose record has left memory gets
 * another. It starts as zeros. */
struct totals_index {
    struct hash_index hash;
    struct region_record **records;
    size_t count, room;
};

/* Makes room for `more` records. False if memory ran out. */
bool totals_index_grow(struct totals_index *index, size_t more);
void totals_index_clear(struct totals_index *index);

/* The region's record, or NULL. */
struct region_record *totals_find(const struct totals_index *index, uint32_t parent, const char *name,
                                  size_t length);
void totals_insert(struct totals_index *index, struct region_record *record);

void totals_clear(struct totals_record *totals, int column_count, bool is_multiplexed);
/* `figures` are one call's time and columns. */
void totals_add(struct totals_record *record, const union cell *figures, const struct column *columns,
                int column_count);
/* Under multiplexing, the same for the estimates that follow them. */
void totals_add_estimates(struct totals_record *record, const union cell *figures,
                          const struct column *columns, int column_count);
