/* The kinds of record that regions keep in a process's journal (os/journal.h).
 *
 * Stream 0 describes the process: a PROCESS, a COLUMN for each column, and then notes. Every other stream
 * holds a thread's regions in the order in which they began. A thread that exits leaves its stream to
 * another, whose regions are numbered from 0 again.
 *
 * Right after each REGION is room for its figures, which is reserved while the region is open. With totals
 * there are two such places, written in turn, so that one is whole whenever the process is killed. */
#pragma once

#include "os/journal.h"
#include "os/launcher.h"
#include "regions/column.h"
#include "regions/estimate.h"

enum region_kind {
    RECORD_PROCESS = JOURNAL_REGION_KINDS,
    RECORD_COLUMN,
    RECORD_NOTE,      /* a sentence */
    RECORD_OTHERS,    /* the name of a region during which other threads did most of the work */
    RECORD_STREAMS,   /* how many there are so far, as a uint32_t, so that a reader can miss one */
    RECORD_REGION,    /* struct region_record */
    RECORD_CALL,      /* struct call_record */
    RECORD_CALL_READ, /* the same, for a call that has RECORD_READs after it */
    RECORD_READ,      /* struct read_record */
    RECORD_TOTALS,    /* struct totals_record */
};

enum { REGION_NAME_MAX = 65535 };

/* These two follow a record's header. */
struct process_description {
    int64_t started; /* the first region, in nanoseconds since 1970 */
    int64_t task;
    int64_t ancestry[ANCESTRY_SIZE];
    double cycles_per_ns;
    int32_t pid, rank, ranks, array_index;
    int32_t max_mhz, min_mhz;
    uint32_t column_count;
    uint16_t keeps_totals, is_multiplexed;
    char job[24], version[24], host[72], cpu[128];
};

struct column_description {
    uint16_t index;
    uint16_t prefix_length; /* of the name, before the event's own */
    uint8_t type, is_real, is_hidden;
    uint8_t scope, role, basis, modes; /* as tally.h numbers them */
    char texts[];                      /* the name, component, unit and formula, each with its zero byte */
};

#define NO_PARENT UINT32_MAX

struct region_record {
    struct journal_record header;
    uint32_t number, parent;
    char name[]; /* padded with one or more zeros */
};

/* Figures are the time, and then each column. Under multiplexing a struct estimate for each column follows,
 * or with totals a struct estimate_sum. */
struct call_record {
    struct journal_record header;
    union cell figures[];
};

/* What PAPI_hl_read saw. */
struct read_record {
    struct journal_record header;
    uint32_t region, number; /* a region's reads are numbered from 1 */
    union cell figures[];
};

struct region_total {
    union cell sum, least, most; /* `least` is NOT_COUNTED until a call has been counted */
    int64_t weight;              /* of the calls counted: their time for a delta, else their number */
};

struct totals_record {
    struct journal_record header;
    int64_t calls;
    struct region_total figures[];
};

/* The bytes of one call's figures. */
static inline size_t call_figures_size(size_t column_count, bool is_multiplexed)
{
    return (1 + column_count) * sizeof(union cell) + is_multiplexed * column_count * sizeof(struct estimate);
}

/* The size of one place for a region's figures. */
static inline size_t figures_size(size_t column_count, bool totals, bool is_multiplexed)
{
    return totals ? sizeof(struct totals_record) + (1 + column_count) * sizeof(struct region_total) +
                        is_multiplexed * column_count * sizeof(struct estimate_sum)
                  : sizeof(struct call_record) + call_figures_size(column_count, is_multiplexed);
}

static inline size_t read_record_size(size_t column_count, bool is_multiplexed)
{
    return sizeof(struct read_record) + call_figures_size(column_count, is_multiplexed);
}
