/* The views of regions: their times and counts, and the spreads of those over ranks and threads. */
#pragma once

#include "views/document.h"
#include "views/report.h"

/* "papi_hl_output: 4 ranks on 2 hosts, 8 threads, 3 regions", to free. */
char *regions_title(const struct report *report);

void regions_document(const struct report *report, struct document *document);

/* One row for each region and metric, so that the columns are the same for every run. */
void regions_csv(const struct report *report, FILE *out);
void regions_json(const struct report *report, FILE *out);
