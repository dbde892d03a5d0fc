/* The rows of the flat, top-down and bottom-up views of a tree of calls. */
#pragma once

#include "views/report.h"

struct call_row {
    uint32_t site;
    int depth;
    bool inlined;
    unsigned repeats;     /* levels of direct recursion that it stands for, past the first */
    double *total, *self; /* for each metric */
};

typedef void row_visitor(const struct call_row *row, void *context);

/* Whether a metric has a say in which rows are large enough. The number of samples has only if it is asked
 * for. */
bool rows_weigh(const struct report *report, uint32_t metric);

/* Visits each row in order. Returns whether any was left out as too small. */
bool rows_visit(const struct report *report, row_visitor *visit, void *context);
