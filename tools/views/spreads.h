/* Tables and charts of how evenly threads and ranks were loaded. */
#pragma once

#include "views/document.h"

/* A table whose rows start with a name, under `heading`, and go on with spread_cells. */
struct table *spread_table(const struct model *model, const char *heading, bool by_rank, bool is_of_time);
/* `present` is how many of the spread's values were measured. The others are zeros. */
void spread_cells(struct table *table, const struct model *model, uint32_t metric,
                  const struct spread *spread, long long present);

/* A region's spread over all ranks, where one that never entered it has none. */
struct spread spread_over_ranks(const struct model *model, uint32_t context, uint32_t metric);

/* On a page: each rank's time, in the contexts where it is most uneven. */
void spread_charts(const struct model *model, struct document *document);
