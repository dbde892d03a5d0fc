/* Tables and charts of how evenly threads and ranks were loaded. */
#pragma once

#include "views/document.h"

/* A table whose rows start with a name, under `heading`, and go on with spread_cells. */
struct table *spread_table(const struct model *model, const char *heading, bool by_rank, bool is_of_time);
void spread_cells(struct table *table, const struct model *model, uint32_t metric,
                  const struct spread *spread);

/* On a page: each rank's time, in the contexts where it is most uneven. */
void spread_charts(const struct model *model, struct document *document);
