#include "regions/counters.h"

#include "api/api.h"
#include "regions/notes.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <tally.h>

int counters_create(struct region_counters *counters, const struct column *columns, int column_count,
                    int slot_room, struct region_counting counting)
{
    const int width = counting.multiplex ? 2 + 2 * slot_room : 1 + slot_room;
    *counters = (struct region_counters){
        .columns = columns,
        .column_count = column_count,
        .slot_of = calloc(column_count + 1, sizeof(short)),
        .slots = calloc(slot_room + 1, sizeof(struct counter_slot)),
        .slot_room = slot_room,
        .set = PAPI_NULL,
        .multiplex = counting.multiplex,
        .whole_process = counting.whole_process,
        .width = width,
        .excluded = calloc(4 * width, sizeof(union cell)),
        .values = calloc(2 * width, sizeof(double)),
    };
    if (!counters->slot_of || !counters->slots || !counters->excluded || !counters->values) {
        counters_destroy(counters);
        return fail_memory();
    }
    counters->paused = counters->excluded + width;
    counters->resumed = counters->paused + width;
    counters->turns = counters->resumed + width;
    counters->shares = counters->values + width;
    return PAPI_OK;
}

void counters_destroy(struct region_counters *counters)
{
    counters_close(counters);
    free(counters->slot_of);
    free(counters->slots);
    free(counters->excluded);
    free(counters->values);
    history_free(&counters->history);
    *counters = (struct region_counters){.set = PAPI_NULL};
}

void counters_forget(struct region_counters *counters)
{
    process_sets_release(counters->shared);
    counters->shared = NULL;
    counters->set = PAPI_NULL;
    counters->running = counters->plain = false;
    counters->slot_count = 0;
    counters->epoch++;
}

void counters_close(struct region_counters *counters)
{
    set_discard(&counters->set);
    counters_forget(counters);
}

int counters_open(struct region_counters *counters)
{
    counters_close(counters);
    for (int i = 0; i < counters->column_count; i++)
        counters->slot_of[i] = NO_SLOT;
    int result = api_create_private_set(&counters->set);
    if (result == PAPI_OK && counters->multiplex)
        result = PAPI_set_multiplex(counters->set);
    /* This gives the events the facts of a whole process. */
    if (result == PAPI_OK && counters->whole_process)
        result = set_follow_threads(counters->set);
    return result;
}

/* Returns the slot's index. Columns that need the same event share it. */
static int slot_obtain(struct region_counters *counters, struct counter_slot slot)
{
    for (int i = 0; i < counters->slot_count; i++)
        if (counters->slots[i].code == slot.code)
            return i;
    if (counters->slot_count == counters->slot_room)
        return fail(PAPI_ECOUNT, "regions have no room for more than %d events", counters->slot_room);
    const int result = PAPI_add_event(counters->set, slot.code);
    if (result != PAPI_OK)
        return result;
    counters->slots[counters->slot_count] = slot;
    return counters->slot_count++;
}

void counters_truncate(struct region_counters *counters, int slot_count)
{
    while (counters->slot_count > slot_count)
        PAPI_remove_event(counters->set, counters->slots[--counters->slot_count].code);
}

int counters_add(struct region_counters *counters, int index)
{
    const struct column *const column = &counters->columns[index];
    if (column->computed)
        return PAPI_OK;
    struct counter_slot slot = {.real = column->real, .gauge = column->gauge};
    int result = PAPI_event_name_to_code(column->event, &slot.code);
    if (result != PAPI_OK || (result = slot_obtain(counters, slot)) < 0)
        return result;
    counters->slot_of[index] = (short)result;
    return PAPI_OK;
}

/* Once for each column, however many threads meet the same trouble. */
static void column_give_up(const struct region_counters *counters, int index)
{
    static atomic_bool named[COLUMNS_MAX];
    if (!atomic_exchange(&named[index], true))
        note_say("a thread's regions go on without %.200s: %s", counters->columns[index].name,
                 failure_text());
}

/* With `cautious`, each column must also start beside the thread's other sets. */
static int counters_fill(struct region_counters *counters, bool cautious)
{
    const int opened = counters_open(counters);
    for (int i = 0; i < counters->column_count; i++) {
        const int before = counters->slot_count;
        int result = opened == PAPI_OK ? counters_add(counters, i) : opened;
        if (result == PAPI_OK && cautious && counters->slot_count > before &&
            (result = PAPI_start(counters->set)) == PAPI_OK)
            PAPI_stop(counters->set, NULL);
        if (result != PAPI_OK) {
            column_give_up(counters, i);
            counters_truncate(counters, before);
            counters->slot_of[i] = NO_SLOT;
        }
    }
    if (counters->slot_count == 0)
        return PAPI_OK;
    if (!counters->whole_process)
        return PAPI_start(counters->set);
    set_discard(&counters->set);
    return process_sets_acquire(&counters->shared, counters->slots, counters->slot_count,
                                counters->multiplex);
}

static bool counters_are_plain(const struct region_counters *counters)
{
    for (int i = 0; i < counters->column_count; i++) {
        const struct column *const column = &counters->columns[i];
        if (counters->slot_of[i] != i || column->real || column->type != COLUMN_DELTA ||
            column->may_be_absent)
            return false;
    }
    return !counters->multiplex && !counters->whole_process && counters->column_count > 0;
}

void counters_start(struct region_counters *counters)
{
    if (counters->column_count > 0 && counters_fill(counters, false) != PAPI_OK &&
        counters_fill(counters, true) != PAPI_OK) {
        for (int i = 0; i < counters->column_count; i++)
            column_give_up(counters, i);
        counters_open(counters);
    }
    memset(counters->excluded + 1, 0, (counters->width - 1) * sizeof(union cell));
    memset(counters->turns, 0, counters->width * sizeof(union cell));
    if (counters->multiplex)
        history_start(&counters->history, counters->slot_room);
    counters->turn_began = counters->multiplex ? clock_thread_ns() : 0;
    counters->plain = counters_are_plain(counters);
    counters->running = true;
    counters->epoch++;
}

void counters_lose(struct region_counters *counters)
{
    static atomic_bool said;
    if (!atomic_exchange(&said, true))
        note_say("counters were lost, so the regions that were open then will have no counts: %s",
                 failure_text());
    counters_close(counters);
}

/* A value scaled over the whole run says nothing about one region, so each stretch between
 * two calls is read alone, and its count and times are added up unscaled. */
static int turns_read(struct region_counters *counters, union cell *reading)
{
    const int result = tally_read(counters->set, NULL, counters->values, counters->shares);
    if (result != PAPI_OK)
        return result;
    const double length = (double)(clock_thread_ns() - counters->turn_began);
    union cell *const counts = counters->turns + 1, *const ran = counts + counters->slot_room;
    for (int i = 0; i < counters->slot_count; i++) {
        const double share = counters->shares[i];
        if (counters->slots[i].gauge)
            counts[i].real = counters->values[i];
        else if (share > 0)
            counts[i].real += counters->values[i] * share;
        ran[i].real += length * share;
    }
    ran[counters->slot_room].real += length;
    memcpy(reading + 1, counts, (counters->width - 1) * sizeof *reading);
    counters->turn_began = clock_thread_ns();
    return PAPI_reset(counters->set);
}

static bool cell_is_real(const struct region_counters *counters, int cell)
{
    return counters->multiplex || counters->slots[cell - 1].real;
}

/* Past the last cell of a reading that is in use. */
static int cells_used(const struct region_counters *counters)
{
    return counters->multiplex ? counters->width : 1 + counters->slot_count;
}

void counters_read_any(struct region_counters *counters, union cell *reading)
{
    if (counters->slot_count == 0)
        return;
    const int result =
        counters->shared      ? process_sets_read(counters->shared, reading + 1, counters->slot_room)
        : counters->multiplex ? turns_read(counters, reading)
                              : set_read_cells(counters->set, reading + 1, counters->slot_count);
    if (result != PAPI_OK)
        counters_lose(counters);
    else if (counters->multiplex)
        history_add(&counters->history, reading, counters->excluded);
}

void counters_discount(const struct region_counters *counters, union cell *reading)
{
    reading[0].whole -= counters->excluded[0].whole;
    for (int i = 1; i < cells_used(counters); i++) {
        if (reading[i].whole == NOT_COUNTED)
            continue;
        if (cell_is_real(counters, i))
            reading[i].real -= counters->excluded[i].real;
        else
            reading[i].whole = (int64_t)((uint64_t)reading[i].whole - (uint64_t)counters->excluded[i].whole);
    }
}

void counters_pause(struct region_counters *counters)
{
    /* Other threads go on with the program's work meanwhile. */
    if (counters->whole_process)
        return;
    counters_read_last(counters, counters->paused);
    counters->paused_epoch = counters->epoch;
}

void counters_resume(struct region_counters *counters)
{
    if (counters->whole_process)
        return;
    const union cell *const paused = counters->paused, *const resumed = counters->resumed;
    counters_read_first(counters, counters->resumed);
    counters->excluded[0].whole += resumed[0].whole - paused[0].whole;
    if (counters->epoch != counters->paused_epoch || counters->slot_count == 0)
        return;
    for (int i = 1; i < cells_used(counters); i++) {
        if ((i <= counters->slot_count && counters->slots[i - 1].gauge) || paused[i].whole == NOT_COUNTED ||
            resumed[i].whole == NOT_COUNTED)
            continue;
        if (cell_is_real(counters, i))
            counters->excluded[i].real += resumed[i].real - paused[i].real;
        else
            counters->excluded[i].whole += resumed[i].whole - paused[i].whole;
    }
}

static union cell cell_of(double value, bool real)
{
    const union cell missing = {.whole = NOT_COUNTED};
    if (real)
        return isfinite(value) ? (union cell){.real = value + 0.0} : missing;
    if (!(value > -0x1p63 && value < 0x1p63))
        return missing;
    return (union cell){.whole = (int64_t)(value + (value < 0 ? -0.5 : 0.5))};
}

/* What a multiplexed slot's count is scaled up by, from `first` or else from the start. NaN if it never ran.
 */
static double slot_scale(const struct region_counters *counters, int slot, const union cell *first,
                         const union cell *last)
{
    const int ran = 1 + slot + counters->slot_room, all = counters->width - 1;
    const double running = last[ran].real - (first ? first[ran].real : 0);
    const double enabled = last[all].real - (first ? first[all].real : 0);
    /* Less than a nanosecond is rounding left over from the sums. */
    return running >= 0.5 ? enabled / running : NAN;
}

static union cell column_between(const struct region_counters *counters, int index, const union cell *first,
                                 const union cell *last)
{
    const struct column *const column = &counters->columns[index];
    const int slot = counters->slot_of[index], cell = 1 + slot;
    if (slot == NO_SLOT || last[cell].whole == NOT_COUNTED)
        return (union cell){.whole = NOT_COUNTED};
    const bool real = cell_is_real(counters, cell);
    if (column->type == COLUMN_AVERAGE) {
        const double sum =
            real ? first[cell].real + last[cell].real : (double)first[cell].whole + (double)last[cell].whole;
        return cell_of(sum / 2, column->real);
    }
    /* An event that was registered meanwhile counts from then. */
    const union cell *const base =
        column->type == COLUMN_INSTANT || first[cell].whole == NOT_COUNTED ? NULL : first;
    if (!real)
        return (union cell){.whole = last[cell].whole - (base ? base[cell].whole : 0)};
    double change = last[cell].real - (base ? base[cell].real : 0);
    if (counters->multiplex && !column->gauge)
        change *= slot_scale(counters, slot, base, last);
    return cell_of(change, column->real);
}

/* `figures` has those of the columns before it. */
static union cell column_evaluate(const struct region_counters *counters, const struct column *column,
                                  const union cell *figures)
{
    double terms[column->term_count + 1];
    for (int i = 0; i < column->term_count; i++) {
        const union cell figure = figures[1 + column->terms[i]];
        if (figure.whole == NOT_COUNTED)
            return figure;
        terms[i] = cell_value(figure, counters->columns[column->terms[i]].real);
    }
    return cell_of(tally_formula_evaluate(column->computed, terms), true);
}

static struct estimate formula_estimate(const struct region_counters *counters, const struct column *column,
                                        const union cell *figures, const struct estimate *estimates)
{
    double terms[column->term_count + 1], lows[column->term_count + 1], highs[column->term_count + 1];
    struct estimate estimate = {.share = 1};
    for (int i = 0; i < column->term_count; i++) {
        const int term = column->terms[i];
        terms[i] = cell_value(figures[1 + term], counters->columns[term].real);
        lows[i] = estimates[term].low;
        highs[i] = estimates[term].high;
        if (estimate.share > estimates[term].share)
            estimate.share = estimates[term].share;
    }
    tally_formula_interval(column->computed, terms, lows, highs, &estimate.low, &estimate.high);
    return estimate;
}

/* `estimates` has those of the columns before it. */
static struct estimate column_estimate(const struct region_counters *counters, int index,
                                       const union cell *first, const union cell *last,
                                       const union cell *figures, const struct estimate *estimates)
{
    const struct column *const column = &counters->columns[index];
    if (figures[1 + index].whole == NOT_COUNTED)
        return (struct estimate){0, column->formula ? -INFINITY : 0, INFINITY};
    if (column->computed)
        return formula_estimate(counters, column, figures, estimates);
    const int slot = counters->slot_of[index];
    const double value = cell_value(figures[1 + index], column->real),
                 share = column->gauge ? 1
                                       : 1 / slot_scale(counters, slot,
                                                        column->type == COLUMN_DELTA ? first : NULL, last);
    /* The times are sums of fractions. */
    if (share > 1 - 1e-9)
        return (struct estimate){1, value, value};
    if (column->type != COLUMN_DELTA || column->real || value < 0)
        return (struct estimate){share, -INFINITY, INFINITY};
    return history_estimate(&counters->history, slot, first, last);
}

void counters_between_any(const struct region_counters *counters, const union cell *first, unsigned epoch,
                          const union cell *last, union cell *figures)
{
    const bool comparable = epoch == counters->epoch && counters->running;
    figures[0].whole = last[0].whole - first[0].whole;
    for (int i = 0; i < counters->column_count; i++) {
        if (!comparable)
            figures[1 + i].whole = NOT_COUNTED;
        else if (counters->columns[i].computed)
            figures[1 + i] = column_evaluate(counters, &counters->columns[i], figures);
        else
            figures[1 + i] = column_between(counters, i, first, last);
    }
    struct estimate *const estimates = (struct estimate *)(figures + 1 + counters->column_count);
    for (int i = 0; counters->multiplex && i < counters->column_count; i++)
        estimates[i] = column_estimate(counters, i, first, last, figures, estimates);
}
