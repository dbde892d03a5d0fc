/* Counters on every thread of the process, for TALLY_REGION_SCOPE=process. Each thread that exists gets a
 * set, and later threads inherit those. All threads' regions read the same sets, so the hardware needs no
 * more counters than for one. The functions return PAPI_OK or a code from fail(). */
#pragma once

#include "regions/column.h"

struct process_sets;

/* Shares the running sets if they count these events, and otherwise starts some. */
int process_sets_acquire(struct process_sets **sets, const struct counter_slot *slots, int slot_count,
                         bool multiplex);
/* The last release closes them. NULL is allowed. */
void process_sets_release(struct process_sets *sets);

/* Fills the cells of a reading that come after the time, as counters.h lays them out. It takes no lock. */
int process_sets_read(struct process_sets *sets, union cell *cells, int slot_room);

/* Before PAPI_shutdown destroys the sets, while no thread is using them. */
void process_sets_forget(void);
/* In a forked child. */
void process_sets_disown(void);

/* As PAPI_INHERIT, but without child processes, which report their own regions. */
int set_follow_threads(int handle);
/* Stops, empties and destroys any set, unless it is PAPI_NULL. */
void set_discard(int *set);
/* As PAPI_read, but NOT_COUNTED for an event that the program has not registered, and not -1. */
int set_read_cells(int set, union cell *cells, int count);
