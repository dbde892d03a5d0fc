/* Puts one thread's records (records.h) in the journal. Only that thread calls these, and the journal is
 * valid after every instruction. */
#pragma once

#include "regions/totals.h"

enum { WRITER_BLOCKS_MAX = 32 };

struct region_writer {
    struct journal_stream stream;
    uint32_t region_count;
    int error;                      /* errno; while set, it takes no new records */
    size_t figures_size;            /* of one place */
    size_t figures_room;            /* of all a region's places */
    struct journal_record reserved; /* the header of an empty place */
    bool keeps_totals;

    /* Some file systems need a system call now and then, through writer_tend. */
    bool needs_tending, is_short_of_room;
    int64_t tending_due;

    /* The blocks in memory, of which the stream's is the last. Only totals need more than one. */
    struct journal_block *blocks[WRITER_BLOCKS_MAX];
    int block_count;
    struct totals_index index;

    int64_t lost;     /* regions that ended and could not be kept */
    int64_t retry_at; /* the disk is tried again once that many are */
};

void writer_init(struct region_writer *writer);
/* Leaves the stream to another thread. */
void writer_retire(struct region_writer *writer);
/* In a forked child, which has none of the blocks. */
void writer_disown(struct region_writer *writer);
/* Makes sure that all is in the file. */
void writer_flush(const struct region_writer *writer);

/* Makes room for `size` bytes, or else sets `error`. It returns how many of `blocks`, from the first, must
 * now leave memory. The caller rests or releases each, and then calls writer_drop. */
int writer_make_room(struct region_writer *writer, size_t size);
void writer_drop(struct region_writer *writer, int count);

/* With `needs_tending`, call these before and after storing. False if a store could raise SIGBUS. */
bool writer_tending_is_due(const struct region_writer *writer);
bool writer_tend(struct region_writer *writer);

/* Counts a region that is lost, and returns a code from fail(). */
__attribute__((cold)) int writer_lose(struct region_writer *writer);
__attribute__((cold)) int writer_failure(const struct region_writer *writer);

static inline size_t region_record_size(size_t name_length)
{
    return sizeof(struct region_record) + (name_length | 7) + 1;
}

static inline void *figures_of(struct region_record *record)
{
    return (char *)record + record->header.size;
}

/* Writes a region at the end of the stream, and does not yet commit it. From here on, a `name` is padded with
 * zeros as in the record. */
static inline struct region_record *writer_draft(struct region_writer *writer, uint32_t parent,
                                                 const char *name, size_t length)
{
    struct region_record *const record = journal_end(&writer->stream);
    record->number = writer->region_count++;
    record->parent = parent;
    /* For a short name, this takes fewer instructions than a call of memcpy. */
    for (size_t at = 0; at <= length; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, name + at, sizeof word);
        *(volatile uint64_t *)(record->name + at) = word;
    }
    journal_seal(&record->header, RECORD_REGION, region_record_size(length));
    return record;
}

/* Adds an open call. There must be room. */
static inline struct region_record *writer_open_call(struct region_writer *writer, uint32_t parent,
                                                     const char *name, size_t length)
{
    struct region_record *const record = writer_draft(writer, parent, name, length);
    const size_t size = region_record_size(length);
    *(struct journal_record *)((char *)record + size) = writer->reserved;
    journal_commit(&writer->stream, size + writer->figures_size);
    return record;
}

/* Marks a region's totals as open, adding them if need be. NULL if `error` keeps them out. */
struct region_record *writer_open_totals(struct region_writer *writer, uint32_t parent, const char *name,
                                         size_t length);
/* `figures` are the call's time and columns. */
void writer_close_totals(const struct region_writer *writer, struct region_record *record,
                         const union cell *figures);
