#include "components/meter/rows.h"

#include "components/meter/sysfile.h"
#include "components/meter/wrap.h"
#include "os/array.h"
#include "os/descriptor.h"
#include "os/failure.h"
#include "os/kernel.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_SIZE = 2048 };

struct watched_cell {
    const struct row_cell *cell;
    _Atomic uint64_t last;
    atomic_bool lost; /* it fell, or its row went, since the start */
};

struct rows {
    char path[64];
    int fd;
    atomic_flag fd_in_use;
    struct watched_cell *cells;
    int count;
};

static bool line_visit(const char *line, const char *end, row_visitor *visit, void *context)
{
    char label[ROW_LABEL_SIZE];
    size_t length = 0;
    while (line < end && *line == ' ')
        line++;
    for (; line < end && *line != ' ' && *line != ':'; line++) {
        if (length == sizeof label - 1)
            return true;
        label[length++] = *line;
    }
    label[length] = '\0';
    return visit(label, line + (line < end), end, context);
}

/* A line longer than a chunk is passed over, as is a last line with no end. */
static int file_walk(int fd, const char *path, row_visitor *visit, void *context)
{
    char text[CHUNK_SIZE];
    size_t kept = 0;
    bool overlong = false;
    for (off_t offset = 0;;) {
        const ssize_t length = sysfile_read(fd, path, text + kept, sizeof text - kept, offset);
        if (length <= 0)
            return (int)length;
        offset += length;
        const char *line = text;
        const char *const end = text + kept + length;
        for (const char *newline; (newline = memchr(line, '\n', end - line)); line = newline + 1) {
            if (!overlong && !line_visit(line, newline, visit, context))
                return PAPI_OK;
            overlong = false;
        }
        kept = end - line;
        if (kept == sizeof text) {
            overlong = true;
            kept = 0;
        }
        memmove(text, line, kept);
    }
}

int rows_walk(const char *path, row_visitor *visit, void *context)
{
    const int fd = sysfile_open(path, O_RDONLY);
    if (fd < 0)
        return fd;
    const int result = file_walk(fd, path, visit, context);
    sysfile_close(fd);
    return result;
}

bool row_column(const char *rest, const char *end, int column, uint64_t *number)
{
    for (int i = 0; i <= column; i++)
        if (!sysfile_take_number(&rest, end, number))
            return false;
    return true;
}

/* The kernel keeps one place and one buffer per descriptor, so two readers on it would tear each
 * other's lines. The second, on another thread or in a signal handler, opens its own. */
static int rows_visit(struct rows *rows, row_visitor *visit, void *context)
{
    if (atomic_flag_test_and_set(&rows->fd_in_use)) {
        const int result = rows_walk(rows->path, visit, context);
        return result == PAPI_ENOEVNT ? fail(PAPI_ECLOST, "%s has gone", rows->path) : result;
    }
    const int result = file_walk(rows->fd, rows->path, visit, context);
    atomic_flag_clear(&rows->fd_in_use);
    return result;
}

struct cell_search {
    const struct watched_cell *cells;
    int count, missing;
    uint64_t *numbers;
    bool *found;
    bool garbled;
};

static bool search_row(const char *label, const char *rest, const char *end, void *context)
{
    struct cell_search *const search = context;
    for (int i = 0; i < search->count; i++) {
        const struct row_cell *const cell = search->cells[i].cell;
        if (search->found[i] || strcmp(cell->label, label) != 0)
            continue;
        if (!row_column(rest, end, cell->column, &search->numbers[i])) {
            search->garbled = true;
            return false;
        }
        search->found[i] = true;
        search->missing--;
    }
    return search->missing > 0;
}

/* Reads `count` cells, at least one. */
static int cells_fetch(struct rows *rows, struct watched_cell *cells, int count, uint64_t *numbers)
{
    bool found[count];
    memset(found, 0, sizeof found);
    struct cell_search search = {
        .cells = cells, .count = count, .missing = count, .numbers = numbers, .found = found};
    /* A row can be missed once, when one above it goes between two chunks. */
    for (int pass = 0; pass < 2 && search.missing; pass++) {
        const int result = rows_visit(rows, search_row, &search);
        if (result != PAPI_OK)
            return result;
        if (search.garbled)
            return fail(PAPI_ECLOST, "%s does not hold a number where one belongs", rows->path);
    }
    for (int i = 0; i < count; i++)
        if (!found[i]) {
            cells[i].lost = true;
            return fail(PAPI_ECLOST, "%s has gone from %s", cells[i].cell->label, rows->path);
        }
    return PAPI_OK;
}

int rows_create(const char *path, counters_t **counters)
{
    struct rows *const rows = calloc(1, sizeof *rows);
    if (!rows)
        return fail_memory();
    snprintf(rows->path, sizeof rows->path, "%s", path);
    const int fd = rows->fd = sysfile_open(path, O_RDONLY);
    if (fd < 0) {
        free(rows);
        return fd;
    }
    *counters = rows;
    return PAPI_OK;
}

static bool cell_is_witnessed(const struct row_cell *cell)
{
    const int fd = cell->witness[0] ? descriptor_keep(kernel_open(cell->witness, O_RDONLY)) : -1;
    if (fd >= 0)
        sysfile_close(fd);
    return fd >= 0;
}

int rows_add(counters_t *counters, const struct counter_request *request)
{
    struct rows *const rows = counters;
    struct watched_cell *const cells = array_extend(rows->cells, rows->count, sizeof *cells);
    if (!cells)
        return fail_memory();
    rows->cells = cells;
    struct watched_cell *const added = &cells[rows->count];
    *added = (struct watched_cell){.cell = request->native->encoding};
    uint64_t number;
    const int result = cell_is_witnessed(added->cell) ? PAPI_OK : cells_fetch(rows, added, 1, &number);
    if (result != PAPI_OK)
        return result == PAPI_ECLOST ? fail_as(UNSUPPORTED, PAPI_ENOEVNT, "%s", failure_text()) : result;
    rows->count++;
    return 1;
}

int rows_count(const counters_t *counters)
{
    return ((const struct rows *)counters)->count;
}

int rows_start(counters_t *counters)
{
    struct rows *const rows = counters;
    /* The reading that the set takes next is the first of this run. */
    for (int i = 0; i < rows->count; i++) {
        rows->cells[i].last = 0;
        rows->cells[i].lost = false;
    }
    return PAPI_OK;
}

int rows_read(counters_t *counters, uint64_t *totals, struct coverage *coverage)
{
    (void)coverage;
    struct rows *const rows = counters;
    const int count = rows->count;
    if (!count)
        return PAPI_OK;
    /* Loaded first, so that a later reading by someone else is not mistaken for a fall. */
    uint64_t before[count];
    for (int i = 0; i < count; i++)
        before[i] = rows->cells[i].last;
    const int result = cells_fetch(rows, rows->cells, count, totals);
    if (result != PAPI_OK)
        return result;

    for (int i = 0; i < count; i++) {
        struct watched_cell *const watched = &rows->cells[i];
        if (before[i] && (int64_t)(totals[i] - before[i]) < 0)
            watched->lost = true;
        if (watched->lost) {
            char what[sizeof rows->path + ROW_LABEL_SIZE + 32];
            snprintf(what, sizeof what, "the count for %s in %s", watched->cell->label, rows->path);
            return wrap_explain(WRAP_FELL, what);
        }
        watched->last = totals[i];
        totals[i] *= watched->cell->multiplier;
    }
    return PAPI_OK;
}

void rows_destroy(counters_t *counters, bool forked)
{
    (void)forked;
    struct rows *const rows = counters;
    sysfile_close(rows->fd);
    free(rows->cells);
    free(rows);
}
