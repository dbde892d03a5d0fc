/* The profile while it is being recorded: a sum for each call path, thread, state and slice of time.
 *
 * The slices double in length as the run grows, so that its size stays bounded. Every change also goes to a
 * journal, from which `tally report` can read the profile however the recorder ends. */
#pragma once

#include "formats/recording.h"

/* Where a cost belongs. It is spread evenly over its time, which is on the monotonic clock. */
struct charge {
    uint32_t context;
    struct track track;
    enum thread_state state;
    int64_t from, to;
};

struct sample_table {
    struct model *model; /* has no samples until sample_table_finish */
    int64_t origin, slice_length;
    struct hashset cells, kinds; /* a kind is a cell without its slice */
    double *totals;              /* for each metric */

    char *journal_path;
    struct journal journal;
    struct recording_writer writer;
    uint64_t compact_size; /* of the journal, when it was last written afresh */
    int journal_error;
    int64_t next_check;
};

/* The run starts now. The model must have its metrics. `journal_path` is taken over. */
void sample_table_init(struct sample_table *table, struct model *model, char *journal_path);
void sample_table_free(struct sample_table *table);

/* `values` has one for each metric. */
void sample_table_add(struct sample_table *table, const struct charge *charge, const double *values);

/* To be called often: coarsens the slices, and keeps the journal short and in its place. */
void sample_table_tend(struct sample_table *table, int64_t now);

/* Puts the sums in the model, as its samples. */
void sample_table_finish(struct sample_table *table, int64_t end);
