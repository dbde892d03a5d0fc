/* The notes that follow from a model's own data. */
#pragma once

#include "model/model.h"

/* Notes any ranks that are missing from the job, and counts them in `missing_ranks`. */
void model_note_ranks(struct model *model);

/* Marks the times as taken under instrumentation. */
void model_mark_instrumented(struct model *model);

/* Notes what is missing from the figures or samples, or doubtful in them. */
void model_note_figures(struct model *model);
