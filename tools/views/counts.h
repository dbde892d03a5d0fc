/* The views of counts, for `tally stat` and for `tally report` of its files. Their JSON is
 * formats/stat_json.h. */
#pragma once

#include "views/document.h"

void counts_document(struct model *model, struct document *document);

/* `time` is when an interval ended, or NaN for whole runs. */
void counts_csv(struct model *model, double time, bool with_heading, FILE *out);

/* One interval, as a line under the headings that the first one prints. */
void counts_line(const struct model *model, double time, bool is_first, FILE *out);
