/* Picks the view for what a model holds and the form that was asked for. */
#pragma once

#include "common/output.h"
#include "model/comparison.h"
#include "views/destination.h"
#include "views/graph.h"
#include "views/report.h"

#include <stdio.h>

/* Fills in the report's calls and derived metrics while it writes. */
void report_write(struct report *report, bool by_line, enum split split, enum form form, FILE *out);

/* These write to the destination, and return false after a message. Notes reach stderr too. */
bool report_show(struct report *report, bool by_line, enum split split,
                 const struct destination *destination);
bool comparison_show(const struct comparison *comparison, const char *title, const struct graph *graph,
                     const struct destination *destination);

/* Prints a model's notes on stderr. */
void notes_tell(const struct model *model);
/* Whether the notes in a report go just where messages do, as on a terminal. Otherwise they are told as
 * messages too. */
bool notes_are_seen(const struct output *output, enum form form);
