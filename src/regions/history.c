#include "regions/history.h"

#include <stdlib.h>
#include <string.h>

enum { READINGS_MAX = 128, STEP_NS = 10000000 };

static int width_of(const struct reading_history *history)
{
    return 2 + 2 * history->slot_room;
}

/* The one after those that are kept is the latest. */
static union cell *reading_at(const struct reading_history *history, int index)
{
    return history->readings + (size_t)index * width_of(history);
}

static double enabled_at(const struct reading_history *history, int index)
{
    return reading_at(history, index)[width_of(history) - 1].real;
}

void history_start(struct reading_history *history, int slot_room)
{
    *history = (struct reading_history){history->readings, 0, slot_room};
    const size_t size = (READINGS_MAX + 1) * sizeof(union cell) * width_of(history);
    /* Its page faults are taken now, while they are left out of the regions. */
    if (history->readings || (history->readings = malloc(size)))
        explicit_bzero(history->readings, size);
}

void history_free(struct reading_history *history)
{
    free(history->readings);
    history->readings = NULL;
}

/* Drops the reading whose loss leaves the smallest gap for its age. */
static void history_thin(struct reading_history *history)
{
    const double now = enabled_at(history, history->count - 1);
    double least = 1;
    int dropped = 1;
    for (int i = 1; i < history->count - 1; i++) {
        const double before = enabled_at(history, i - 1),
                     gap = (enabled_at(history, i + 1) - before) / (now - before);
        if (gap < least) {
            least = gap;
            dropped = i;
        }
    }
    memmove(reading_at(history, dropped), reading_at(history, dropped + 1),
            (history->count - 1 - dropped) * sizeof(union cell) * width_of(history));
    history->count--;
}

void history_add(struct reading_history *history, const union cell *reading, const union cell *excluded)
{
    if (!history->readings)
        return;
    const int count = history->count;
    if (enabled_at(history, count) >= (count ? enabled_at(history, count - 1) : 0) + STEP_NS &&
        ++history->count > READINGS_MAX)
        history_thin(history);
    union cell *const latest = reading_at(history, history->count);
    for (int i = 1; i < width_of(history); i++)
        latest[i].real = reading[i].real - excluded[i].real;
}

static uint64_t whole_of(double value)
{
    return value > 0 && value < 0x1p63 ? (uint64_t)(value + 0.5) : 0;
}

/* From `first` to `last`, less what happened from `earlier` to `latest`. */
static struct progress progress_of(const struct reading_history *history, int slot, const union cell *first,
                                   const union cell *last, const union cell *earlier,
                                   const union cell *latest)
{
    const int cells[] = {1 + slot, width_of(history) - 1, 1 + history->slot_room + slot};
    uint64_t changes[3];
    for (int i = 0; i < 3; i++)
        changes[i] = whole_of(last[cells[i]].real - first[cells[i]].real -
                              (latest[cells[i]].real - earlier[cells[i]].real));
    return (struct progress){changes[0], changes[1], changes[2]};
}

struct estimate history_estimate(const struct reading_history *history, int slot, const union cell *first,
                                 const union cell *last)
{
    const struct progress whole = progress_of(history, slot, first, last, last, last);
    int index = history->count;
    while (index > 0 &&
           enabled_at(history, history->count) - enabled_at(history, index - 1) < (double)whole.enabled)
        index--;
    struct span_summary spans = {0};
    for (; index < history->count; index++) {
        const struct progress then = progress_of(history, slot, first, last, reading_at(history, index),
                                                 reading_at(history, history->count));
        if (then.count >= spans.end.count && then.count <= whole.count)
            spans_extend(&spans, then);
    }
    return estimate_of_spans(&spans, whole);
}
