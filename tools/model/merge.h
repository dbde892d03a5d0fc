/* Folds measures into a model's figures, thread by thread as they arrive. Its memory follows the contexts
 * and the metrics, and not the calls or threads.
 *
 * Each metric adds up as far as its scope allows. A count of a whole process that two of its threads both saw
 * is one count, so the larger stands, and likewise for the processes of one run on a host. */
#pragma once

#include "model/model.h"
#include "regions/estimate.h"

struct merge;

/* For each process, give each thread's measures and merge_end_thread, and then merge_end_process. The
 * processes of a rank must come together. */
struct merge *merge_begin(struct model *model);

/* `measures` is indexed by metric. False if the model would be too large. */
bool merge_add(struct merge *merge, uint32_t context, double calls, const struct measure *measures,
               uint32_t count);
/* What is known of the error of a multiplexed call that merge_add has had. A thread gives this for all of its
 * calls of a context, in order, or for none. */
void merge_add_estimate(struct merge *merge, uint32_t context, uint32_t metric, double value,
                        double nanoseconds, struct estimate estimate);
/* A call that never ended, and so has no measures. */
void merge_add_open(struct merge *merge, uint32_t context);
/* Threads are numbered in the order in which they come, unless this gives the current one its number. */
void merge_number_thread(struct merge *merge, int32_t thread);
void merge_end_thread(struct merge *merge);
void merge_end_process(struct merge *merge, const struct process *process);

/* Completes the figures, and frees `merge`. */
void merge_finish(struct merge *merge);

/* Takes `run`, a finished model, as one more repeat of `model`, which may be empty. Contexts and metrics are
 * matched by name. The totals of `model` become means over the runs that have them. */
void merge_repeat(struct model *model, const struct model *run);
