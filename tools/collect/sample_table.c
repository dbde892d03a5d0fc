#include "collect/sample_table.h"

#include "collect/plan.h"
#include "common/alloc.h"
#include "common/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    FIRST_SLICE_LENGTH = 10000000,
    SLICES_MAX = 256,
    /* The slices may make a profile this much larger than it would be without them. */
    SPARE_CELLS = 30000,
    CELLS_FOR_EACH_KIND = 3,
    JOURNAL_SLACK = 4 << 20,
    JOURNAL_CHECK_INTERVAL = 500000000,
};

struct sum_cell {
    uint32_t context;
    struct track track;
    uint32_t state;
    int64_t slice;
    double values[PLAN_VALUES_MAX]; /* as many are stored as there are metrics */
};

static struct hashset cells_new(const struct model *model)
{
    return (struct hashset){.item_size =
                                offsetof(struct sum_cell, values) + model->metric_count * sizeof(double),
                            .key_size = offsetof(struct sum_cell, values)};
}

static void *cell_address(const struct hashset *cells, uint32_t number)
{
    return (char *)cells->items + number * cells->item_size;
}

static struct sum_cell cell_get(const struct hashset *cells, uint32_t number)
{
    struct sum_cell cell = {0};
    memcpy(&cell, cell_address(cells, number), cells->item_size);
    return cell;
}

static void cell_add(struct sample_table *table, const struct sum_cell *cell)
{
    const uint32_t next = table->cells.count, number = hashset_add(&table->cells, cell);
    double *sums =
        (double *)((char *)cell_address(&table->cells, number) + offsetof(struct sum_cell, values));
    if (number == next)
        hashset_add(&table->kinds, cell);
    for (uint32_t i = 0; number != next && i < table->model->metric_count; i++)
        sums[i] += cell->values[i];
}

static struct slice cell_slice(const struct sample_table *table, const struct sum_cell *cell)
{
    const int64_t start = table->model->started + cell->slice * table->slice_length;
    return (struct slice){start, start + table->slice_length};
}

static struct sample cell_sample(const struct sum_cell *cell)
{
    return (struct sample){.context = cell->context, .track = cell->track, .state = cell->state};
}

/* The journal */

static void cell_write(struct sample_table *table, const struct sum_cell *cell)
{
    if (!table->journal_error)
        table->journal_error = recording_write(&table->writer, table->model, cell_sample(cell),
                                               cell_slice(table, cell), cell->values);
}

static void journal_end_writing(struct sample_table *table)
{
    if (table->writer.stream.journal) {
        journal_release(&table->journal, table->writer.stream.block);
        journal_close(&table->journal);
    }
    table->writer = (struct recording_writer){0};
}

/* Writes the sums to a new journal, which takes the old one's place only if it is whole. */
static void journal_renew(struct sample_table *table)
{
    journal_end_writing(table);
    /* The command may have removed the folder. Its parents are the command's to make again. */
    char *folder = xstrndup(table->journal_path, basename(table->journal_path) - table->journal_path);
    mkdir(folder, 0777);
    char *draft = xasprintf("%s.draft%s", folder, basename(table->journal_path));
    free(folder);
    const int fd = open(draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    table->journal_error = fd < 0 ? errno : journal_init(&table->journal, fd, "");
    if (!table->journal_error)
        table->writer.stream.journal = &table->journal;
    for (uint32_t i = 0; !table->journal_error && i < table->cells.count; i++) {
        const struct sum_cell cell = cell_get(&table->cells, i);
        cell_write(table, &cell);
    }
    if (!table->journal_error && rename(draft, table->journal_path) != 0)
        table->journal_error = errno;
    if (table->journal_error) {
        journal_end_writing(table);
        unlink(draft);
    }
    table->compact_size = table->journal.size;
    free(draft);
}

static void journal_tend(struct sample_table *table, int64_t now)
{
    if (table->journal_error)
        return;
    journal_flush(&table->journal, table->writer.stream.block);
    if (now < table->next_check)
        return;
    table->next_check = now + JOURNAL_CHECK_INTERVAL;
    struct stat file;
    const bool is_removed = fstat(table->journal.fd, &file) == 0 && file.st_nlink == 0;
    if (is_removed || table->journal.size > 2 * table->compact_size + JOURNAL_SLACK)
        journal_renew(table);
}

/* The table */

void sample_table_init(struct sample_table *table, struct model *model, char *journal_path)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    model->started = now.tv_sec * 1000000000LL + now.tv_nsec;
    *table = (struct sample_table){
        .model = model,
        .origin = launch_clock(),
        .slice_length = FIRST_SLICE_LENGTH,
        .cells = cells_new(model),
        .kinds = {.item_size = offsetof(struct sum_cell, slice),
                  .key_size = offsetof(struct sum_cell, slice)},
        .totals = xcalloc(model->metric_count, sizeof *table->totals),
        .journal_path = journal_path,
    };
    table->next_check = table->origin + JOURNAL_CHECK_INTERVAL;
    journal_renew(table);
}

void sample_table_free(struct sample_table *table)
{
    journal_end_writing(table);
    hashset_free(&table->cells);
    hashset_free(&table->kinds);
    free(table->totals);
    free(table->journal_path);
}

void sample_table_add(struct sample_table *table, const struct charge *charge, const double *values)
{
    const uint32_t count = table->model->metric_count;
    const int64_t length = table->slice_length, to = MAX(charge->to - table->origin, 1);
    const int64_t from = MAX(MIN(charge->from - table->origin, to - 1), 0);
    struct sum_cell cell = {charge->context, charge->track, charge->state, 0, {0}};
    for (cell.slice = from / length; cell.slice * length < to; cell.slice++) {
        const int64_t overlap = MIN(to, (cell.slice + 1) * length) - MAX(from, cell.slice * length);
        const bool is_last = (cell.slice + 1) * length >= to;
        /* A sample is not divided, though what it stands for is. */
        for (uint32_t i = 0; i < count; i++)
            cell.values[i] = table->model->metrics[i].is_sample_count
                                 ? is_last * values[i]
                                 : values[i] * (double)overlap / (double)(to - from);
        cell_add(table, &cell);
        cell_write(table, &cell);
    }
    for (uint32_t i = 0; i < count; i++)
        table->totals[i] += values[i];
}

static void slices_double(struct sample_table *table)
{
    struct hashset old = table->cells;
    table->cells = cells_new(table->model);
    table->slice_length *= 2;
    for (uint32_t i = 0; i < old.count; i++) {
        struct sum_cell cell = cell_get(&old, i);
        cell.slice /= 2;
        cell_add(table, &cell);
    }
    hashset_free(&old);
}

static void slices_coarsen(struct sample_table *table, int64_t now)
{
    while (now - table->origin > SLICES_MAX * table->slice_length ||
           table->cells.count > SPARE_CELLS + (size_t)CELLS_FOR_EACH_KIND * table->kinds.count)
        slices_double(table);
}

void sample_table_tend(struct sample_table *table, int64_t now)
{
    slices_coarsen(table, now);
    journal_tend(table, now);
}

void sample_table_finish(struct sample_table *table, int64_t end)
{
    struct model *model = table->model;
    slices_coarsen(table, end);
    if (!table->journal_error)
        journal_flush(&table->journal, table->writer.stream.block);
    for (uint32_t i = 0; i < table->cells.count; i++) {
        const struct sum_cell cell = cell_get(&table->cells, i);
        const struct slice slice = cell_slice(table, &cell);
        struct sample sample = cell_sample(&cell);
        sample.slice = model_slice(
            model, slice.start, MAX(MIN(slice.end, model->started + end - table->origin), slice.start + 1));
        model_add_sample(model, sample, cell.values);
    }
}
