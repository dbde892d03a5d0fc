/* The io component: what a thread or a process reads and writes, by the kernel's accounts. */
#include "components/meter/rows.h"
#include "os/failure.h"
#include "os/file.h"
#include "os/own_io.h"

#include "os/array.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

EVENT_TABLE_DEFINE(events);

enum { RCHAR = 0, SYSCR = 2, FIELD_COUNT = 7, ATTEMPTS = 3 };

static const struct {
    char name[24], units[8], meaning[96];
} fields[FIELD_COUNT] = {
    [RCHAR] = {"rchar", "bytes",
               "Bytes that read and its relatives returned, from disk, cache, pipe or terminal"},
    {"wchar", "bytes", "Bytes that write and its relatives took, wherever they went"},
    [SYSCR] = {"syscr", "", "Calls to read and its relatives"},
    {"syscw", "", "Calls to write and its relatives"},
    {"read_bytes", "bytes", "Bytes fetched from storage"},
    {"write_bytes", "bytes", "Bytes sent to storage, or left in the cache to be sent"},
    {"cancelled_write_bytes", "bytes", "Bytes left in the cache and then deleted before they were sent"},
};

/* A channel that the library's own reads would inflate. */
struct corrected {
    int channel;
    bool bytes; /* rather than calls */
    _Atomic uint64_t highest;
};

struct io {
    counters_t *rows;
    struct own_io *own; /* NULL when the target is another process */
    struct corrected *corrected;
    int corrected_count;
};

static int io_init(void)
{
    char text[512];
    const ssize_t length = file_read(text, sizeof text, "/proc/self/io");
    if (length == -ENOENT)
        return fail(PAPI_ENOSUPP, "there is no /proc/self/io" REMEDY
                                  "mount /proc, on a kernel built with CONFIG_TASK_IO_ACCOUNTING");
    if (length == -EACCES)
        return fail(PAPI_EPERM,
                    "this process may not read /proc/self/io, as happens after a change of user" REMEDY
                    "call prctl(PR_SET_DUMPABLE, 1) first");
    if (length < 0)
        return fail_system((int)-length, "cannot read /proc/self/io");

    for (int i = 0; i < FIELD_COUNT; i++) {
        struct event_spec spec = {.units = fields[i].units, .data_type = PAPI_DATATYPE_UINT64};
        struct row_cell cell = {.multiplier = 1};
        snprintf(cell.label, sizeof cell.label, "%s", fields[i].name);
        snprintf(spec.name, sizeof spec.name, "%s", fields[i].name);
        snprintf(spec.description, sizeof spec.description, "%s", fields[i].meaning);
        event_table_add(&events, &spec, &cell, sizeof cell);
    }
    return event_table_finish(&events, PAPI_OK);
}

static bool io_claims(const char *name)
{
    for (int i = 0; i < FIELD_COUNT; i++)
        if (strcasecmp(name, fields[i].name) == 0)
            return true;
    return false;
}

static void io_describe(PAPI_component_info_t *info)
{
    info->available_granularities = PAPI_GRN_THR;
    info->attach = info->attach_must_ptrace = info->inherit = 1;
}

static int io_create(const struct target *target, counters_t **counters)
{
    if (target->granularity != PAPI_GRN_THR)
        return fail(PAPI_ENOSUPP, "the kernel accounts I/O to threads and processes, not to CPUs" REMEDY
                                  "count io events in a set with thread granularity");
    const pid_t tid = target->tid;
    const bool ours = !target->attached || syscall(SYS_tgkill, getpid(), tid, 0) == 0;

    /* A process's file adds up its threads, past and present, and the children that it has waited for. */
    char path[64];
    if (ours && target->inherit)
        snprintf(path, sizeof path, "/proc/self/io");
    else if (ours)
        snprintf(path, sizeof path, "/proc/self/task/%d/io", tid);
    else if (target->inherit)
        snprintf(path, sizeof path, "/proc/%d/io", tid);
    else
        snprintf(path, sizeof path, "/proc/%d/task/%d/io", tid, tid);

    struct io *const io = calloc(1, sizeof *io);
    if (!io || (ours && !(io->own = own_io_open(target->inherit ? 0 : tid)))) {
        free(io);
        return fail_memory();
    }
    const int result = rows_create(path, &io->rows);
    if (result == PAPI_OK) {
        *counters = io;
        return result;
    }
    if (io->own)
        own_io_close(io->own);
    free(io);
    if (result == PAPI_EPERM)
        return fail(result, "only root or the user who may trace thread %d can read its I/O accounts", tid);
    return result == PAPI_ENOEVNT ? fail_system(ESRCH, "cannot count the I/O of thread %d", tid) : result;
}

static int io_add(counters_t *counters, const struct counter_request *request)
{
    struct io *const io = counters;
    struct corrected *const corrected = array_extend(io->corrected, io->corrected_count, sizeof *corrected);
    if (!corrected)
        return fail_memory();
    io->corrected = corrected;
    const int channel = rows_count(io->rows);
    const int result = rows_add(io->rows, request);

    const char *const label = ((const struct row_cell *)request->native->encoding)->label;
    const bool bytes = strcmp(label, fields[RCHAR].name) == 0;
    if (result > 0 && io->own && (bytes || strcmp(label, fields[SYSCR].name) == 0))
        corrected[io->corrected_count++] = (struct corrected){.channel = channel, .bytes = bytes};
    return result;
}

static int io_start(counters_t *counters)
{
    struct io *const io = counters;
    for (int i = 0; i < io->corrected_count; i++)
        io->corrected[i].highest = 0;
    return rows_start(io->rows);
}

/* A read of ours that the kernel has charged may not be in the account yet, so a total can be a
 * little high for a moment. It must not then be seen to fall. */
static uint64_t corrected_settle(struct corrected *corrected, uint64_t total)
{
    uint64_t highest = corrected->highest;
    while (!highest || (int64_t)(total - highest) > 0)
        if (atomic_compare_exchange_weak(&corrected->highest, &highest, total))
            return total;
    return highest;
}

static int io_read(counters_t *counters, uint64_t *totals, struct coverage *coverage)
{
    struct io *const io = counters;
    if (!io->corrected_count)
        return rows_read(io->rows, totals, coverage);

    /* The kernel writes the file before it charges for reading it, so the account as it stood
     * before is the one that matches, unless some other read of ours came between. */
    uint64_t bytes, calls;
    int attempt = 0;
    do {
        calls = io->own->calls;
        bytes = io->own->bytes;
        const int result = rows_read(io->rows, totals, coverage);
        if (result != PAPI_OK)
            return result;
    } while (io->own->calls - calls > 1 && ++attempt < ATTEMPTS);

    for (int i = 0; i < io->corrected_count; i++) {
        struct corrected *const corrected = &io->corrected[i];
        uint64_t *const total = &totals[corrected->channel];
        *total = corrected_settle(corrected, *total - (corrected->bytes ? bytes : calls));
    }
    return PAPI_OK;
}

static void io_destroy(counters_t *counters, bool forked)
{
    struct io *const io = counters;
    rows_destroy(io->rows, forked);
    if (io->own)
        own_io_close(io->own);
    free(io->corrected);
    free(io);
}

static void io_facts(const struct native *native, const struct target *target,
                     struct tally_event_facts *facts)
{
    (void)native;
    facts->scope = target->inherit ? TALLY_SCOPE_PROCESS : TALLY_SCOPE_THREAD;
}

const struct component io_component = {
    .name = "io",
    .short_name = "io",
    .description = "Bytes and calls of a thread's or a process's reads and writes",
    .init = io_init,
    .claims = io_claims,
    .facts = io_facts,
    .describe = io_describe,
    EVENT_TABLE_OPERATIONS(events),
    .create = io_create,
    .add = io_add,
    .start = io_start,
    .read = io_read,
    .destroy = io_destroy,
};
