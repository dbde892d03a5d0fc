/* What `tally stat` measures, as a model: one context for the whole run, with three times beside the events.
 */
#pragma once

#include "model/merge.h"

/* The first metrics, in seconds. */
enum { TIME_ELAPSED, TIME_USER, TIME_SYSTEM, TIMES };

#define NOTE_USER_ONLY "Events are counted in user mode only. `tally doctor` says how to add the kernel."

/* Makes an empty model one of counts. Its events come after the times. */
void counts_init(struct model *model);

/* An event's value over `seconds`, of which it was on a counter for `share`. NaN if it has none. An
 * estimate's interval is not known until it is set. */
struct measure counts_measure(long double value, double share, double seconds);

/* Adds an interval of a run, with a measure for each metric. Levels and ratios do not add up, and are left
 * out. */
void counts_add_interval(struct model *model, struct merge *merge, struct measure *measures);

/* Notes how the command ended, unless it succeeded. `failed_runs` is 0 if not known. */
void counts_note_ending(struct model *model, long long failed_runs);

/* The part of the time that an event was on a counter. */
double counts_share(const struct model *model, uint32_t metric);
