/* One thread's event set for regions: readings, and the figures between two of them. */
#pragma once

#include "os/clock.h"
#include "regions/history.h"
#include "regions/process_sets.h"

enum { NO_SLOT = -1 };

struct region_counters {
    const struct column *columns; /* the events' */
    int column_count;
    short *slot_of; /* for each column; NO_SLOT if it is computed, or is not being counted */
    struct counter_slot *slots;
    int slot_count, slot_room;

    int set;
    struct process_sets *shared; /* in place of `set`, once counters of the whole process are running */
    bool multiplex, whole_process;
    bool running;
    bool plain;     /* it is running, and every column is the change of the whole number in its own slot */
    unsigned epoch; /* counts can be compared only within one; the time always can */

    /* A reading has `width` cells: the time, then the slots. Under multiplexing the slots are
     * unscaled, and after them come the time that each ran and the time that it might have. */
    int width;
    union cell *excluded; /* all that has gone on bookkeeping */
    union cell *paused, *resumed;
    unsigned paused_epoch;
    union cell *turns; /* under multiplexing, the reading so far */
    double *values, *shares;
    int64_t turn_began;
    struct reading_history history;
};

/* The set starts closed. `slot_room` is the most that it will hold. */
int counters_create(struct region_counters *counters, const struct column *columns, int column_count,
                    int slot_room, struct region_counting counting);
void counters_destroy(struct region_counters *counters);

/* Makes an empty set, to which columns are then added by their index. */
int counters_open(struct region_counters *counters);
int counters_add(struct region_counters *counters, int index);
/* Takes back the columns that were added since there were `slot_count` slots. */
void counters_truncate(struct region_counters *counters, int slot_count);
/* Starts the set, opening it first if need be. A column that cannot be counted gets a
 * note, and is NOT_COUNTED from then on. */
void counters_start(struct region_counters *counters);
void counters_close(struct region_counters *counters);
/* For a set that PAPI_shutdown has already destroyed. */
void counters_forget(struct region_counters *counters);

/* A failed read closes the set and begins a new epoch. */
void counters_read_any(struct region_counters *counters, union cell *reading);
__attribute__((cold)) void counters_lose(struct region_counters *counters);

static inline void counters_read(struct region_counters *counters, union cell *reading)
{
    if (!counters->plain)
        counters_read_any(counters, reading);
    else if (PAPI_read(counters->set, (long long *)&reading[1].whole) != PAPI_OK)
        counters_lose(counters);
}

/* The clock is read outside the counters, so that they do not count it. */
static inline void counters_read_first(struct region_counters *counters, union cell *reading)
{
    reading[0].whole = clock_real_ns();
    counters_read(counters, reading);
}

static inline void counters_read_last(struct region_counters *counters, union cell *reading)
{
    counters_read(counters, reading);
    reading[0].whole = clock_real_ns();
}

/* What happens between these two is added to `excluded`. */
void counters_pause(struct region_counters *counters);
void counters_resume(struct region_counters *counters);
/* Takes `excluded` off a reading. Two readings with a pause between them both need it. */
void counters_discount(const struct region_counters *counters, union cell *reading);

void counters_between_any(const struct region_counters *counters, const union cell *first, unsigned epoch,
                          const union cell *last, union cell *figures);

/* Fills the time and each column, and under multiplexing then each column's estimate. `epoch` is that of
 * `first`, and `last` is the latest reading. */
static inline void counters_between(const struct region_counters *counters, const union cell *first,
                                    unsigned epoch, const union cell *last, union cell *figures)
{
    if (!counters->plain || epoch != counters->epoch) {
        counters_between_any(counters, first, epoch, last, figures);
        return;
    }
    for (size_t i = 1 + (size_t)counters->column_count; i-- > 0;)
        figures[i].whole = last[i].whole - first[i].whole;
}
