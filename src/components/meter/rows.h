/* Counters for events that are cells in one file of labelled rows, such as /proc/net/dev.
 * One pass over the file reads them all. A component fills an event table with cells, gives a `create`
 * that names the file, and takes ROW_OPERATIONS. */
#pragma once

#include "components/meter/event_table.h"

enum { ROW_LABEL_SIZE = 32 };

/* A native's `encoding`: a 64-bit count. */
struct row_cell {
    char label[ROW_LABEL_SIZE]; /* the row's first word, without its colon */
    int column;                 /* from 0, after the label */
    uint64_t multiplier;
    /* Optional: a file that exists only while the row does. The kernel writes the rows afresh for each
     * reader, so listing thousands of cells would take seconds if each had to be read. */
    char witness[72];
};

/* Gets each row's label, and the rest of its line up to `end`. Returns whether to go on. */
typedef bool row_visitor(const char *label, const char *rest, const char *end, void *context);

/* Visits the rows of the file at `path`. */
int rows_walk(const char *path, row_visitor *visit, void *context);
bool row_column(const char *rest, const char *end, int column, uint64_t *number);

int rows_create(const char *path, counters_t **counters);
int rows_add(counters_t *counters, const struct counter_request *request);
int rows_count(const counters_t *counters);
int rows_start(counters_t *counters);
int rows_read(counters_t *counters, uint64_t *totals, struct coverage *coverage);
void rows_destroy(counters_t *counters, bool forked);

#define ROW_OPERATIONS .add = rows_add, .start = rows_start, .read = rows_read, .destroy = rows_destroy
