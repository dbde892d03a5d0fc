/* One thread's records, in the order in which their regions began. The newest are in memory
 * and the rest on disk.
 *
 * Only the owning thread changes a journal, and it is whole after every instruction, so a
 * signal handler on that thread may read it once it has called journal_settle. */
#pragma once

#include "regions/column.h"
#include "regions/spill.h"

#include <stdatomic.h>
#include <string.h>

enum { REGION_NAME_MAX = 65535, RECORD_MAX = 112 * 1024 };

/* A region, or with `is_read` the figures that PAPI_hl_read took inside one. */
struct record {
    uint32_t size; /* of all of it, a multiple of 8 */
    uint16_t name_length;
    uint16_t is_read;
    int64_t parent; /* regions are numbered from 0 in the journal's order; -1 for none */
    uint64_t link;  /* the position of the next read, or 0; in totals, its own number */
    uint64_t calls; /* 0 until the region ends */
    union cell cells[];
    /* After the journal's number of cells comes the name, and a zero byte. */
};

/* A change that the disk refused. Nothing on disk is changed twice, so none overlap. */
struct patch {
    struct patch *next;
    uint64_t position;
    size_t size;
    char bytes[];
};

struct region_journal {
    char *buffer;
    size_t capacity, limit;
    uint64_t start, end; /* the positions that `buffer` holds */
    int64_t region_count;
    int cell_count;
    int error; /* errno; while set, it takes no more records */
    struct spill spill;
    struct patch *patches;

    /* A change is put together here and then copied, so that it can be made again. */
    union cell *change;
    uint64_t change_position;
    size_t change_size; /* 0 once it has been made */
};

/* Its memory never passes `limit`. */
int journal_create(struct region_journal *journal, int cell_count, size_t limit);
void journal_destroy(struct region_journal *journal);
/* Gives back the memory that a finished thread no longer needs. */
void journal_shrink(struct region_journal *journal);

static inline size_t journal_record_size(const struct region_journal *journal, size_t name_length)
{
    return sizeof(struct record) + journal->cell_count * sizeof(union cell) + (name_length | 7) + 1;
}

static inline const char *record_name(const struct region_journal *journal, const struct record *record)
{
    return (const char *)(record->cells + journal->cell_count);
}

static inline bool journal_has_room(const struct region_journal *journal, size_t size)
{
    return journal->end - journal->start + size <= journal->capacity;
}

/* Grows the buffer or empties it onto disk, or else sets `error`. */
void journal_make_room(struct region_journal *journal, size_t size);

/* `position` must be from `start` to `end`. */
static inline struct record *journal_record(const struct region_journal *journal, uint64_t position)
{
    return (struct record *)(journal->buffer + (position - journal->start));
}

/* Takes in the record that has been written at `end`, and returns its position. */
static inline uint64_t journal_append(struct region_journal *journal, size_t size)
{
    atomic_signal_fence(memory_order_release);
    journal->end += size;
    return journal->end - size;
}

/* Completes a change that a signal interrupted. A failure sets `error`. */
void journal_settle(struct region_journal *journal);

/* Copies `size` bytes of `change` to `position`. */
static inline void journal_change(struct region_journal *journal, uint64_t position, size_t size)
{
    journal->change_position = position;
    atomic_signal_fence(memory_order_release);
    journal->change_size = size;
    atomic_signal_fence(memory_order_seq_cst);
    journal_settle(journal);
}

/* The same for a position before `start`. If the disk refuses, the change is kept in memory. */
void journal_change_on_disk(struct region_journal *journal, uint64_t position, size_t size);

/* Copies from anywhere before `end`. Returns 0 or errno. */
int journal_fetch(const struct region_journal *journal, uint64_t position, void *bytes, size_t length);
