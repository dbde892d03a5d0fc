/* The journal: a file of records that is valid at every instant, so that no way of ending a process loses
 * what it has measured. Regions and samples are kinds of record. journal_scan.h reads it.
 *
 * The file is a series of blocks, each a whole number of pages. A block belongs to one stream, and a stream
 * has one writer at a time, so threads share the file without a lock. The writer maps its block and stores
 * records in it. The disk has given the room before that, so a full disk is an error and not SIGBUS.
 * Numbers are in the writer's byte order.
 *
 * This uses only libc and never calls malloc, so the tools compile it in too. Failures are errno values. */
#pragma once

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

#define JOURNAL_MAGIC  "TALLYJNL"
#define JOURNAL_SUFFIX ".journal"

enum {
    JOURNAL_VERSION = 2, /* 1 was a profile's alone, and had no blocks */
    JOURNAL_PAGE = 4096, /* every block starts at a multiple of this */
    JOURNAL_BLOCK_MAX = 1 << 20,
    JOURNAL_RECORD_MAX = JOURNAL_BLOCK_MAX - JOURNAL_PAGE,
};

/* Each user numbers its kinds of record from its own base. A reader skips kinds that it does not know. */
enum {
    JOURNAL_RESERVED = 1, /* room for a record that is not yet written */
    JOURNAL_REGION_KINDS = 0x100,
    JOURNAL_PROFILE_KINDS = 0x200,
};

/* Begins every record. */
struct journal_record {
    _Alignas(8) uint32_t size; /* with this header; a multiple of 8 */
    uint16_t kind;
    uint16_t check;
};

/* Begins every block, and so the file. Records follow it. */
struct journal_block {
    char magic[8];
    uint32_t version;
    uint32_t size;
    uint64_t offset;               /* in the file */
    uint32_t stream, number;       /* streams, and the blocks of each, are numbered from 0 */
    uint64_t check;                /* of all the above */
    uint32_t used;                 /* bytes, up to the end of the last record */
    uint32_t is_continued;         /* the stream has a later block */
    _Atomic uint64_t lost_records; /* for the user to count those that found no room */
};

struct journal {
    atomic_int fd;
    dev_t device;
    ino_t inode;
    char path[PATH_MAX]; /* to open it again if the program closes the descriptor */
    _Atomic uint64_t size;
    uint64_t size_limit; /* 0 for none */
    _Atomic uint32_t stream_count;

    /* Some file systems cannot map a file. A block there is private memory, and reaches the file only when
     * it is flushed or released. */
    bool is_mapped;

    /* Others need new room each time that a page is changed after it has gone to disk. A writer that may
     * store long after journal_extend calls journal_wake first, whenever journal_is_short_of_room. */
    bool copies_on_write;
};

/* Start one as {.journal = journal}. The first to get a block is stream 0. */
struct journal_stream {
    struct journal *journal;
    struct journal_block *block; /* the latest, or NULL */
};

/* Takes over `fd`, an empty file open for reading and writing, and closes it on failure. `path` may be
 * empty. A forked child has none of the blocks, and may only call journal_close. */
int journal_init(struct journal *journal, int fd, const char *path);
/* Blocks that have not been released stay valid. */
void journal_close(struct journal *journal);
/* Its descriptor, opened again if need be, or -errno. */
int journal_descriptor(struct journal *journal);
/* Whether some process still has this file open as a journal. False if the file system has no locks. */
bool journal_is_being_written(int fd);

/* Adds a record that holds `size` bytes, padded with zeros. It releases each block that it fills. */
int journal_add(struct journal_stream *stream, unsigned kind, const void *bytes, size_t size);
/* Makes sure that the block is in the file. It costs nothing where files can be mapped. */
int journal_flush(struct journal *journal, const struct journal_block *block);
/* Flushes and unmaps it. */
int journal_release(struct journal *journal, struct journal_block *block);

/* The rest is for a writer that builds its records in place: journal_extend unless journal_has_room, fill
 * in the record at journal_end, journal_seal or journal_reserve, and journal_commit. */

/* Gives the stream a new block with room for `size` bytes. The last one stays mapped until it is released. */
int journal_extend(struct journal_stream *stream, size_t size);
/* Gives back the memory of a block that will be changed again only much later, after journal_wake. */
void journal_rest(struct journal *journal, struct journal_block *block);
bool journal_is_short_of_room(struct journal *journal);
/* Makes these bytes of a block ready for a store. */
int journal_wake(void *bytes, size_t size);

static inline bool journal_has_room(const struct journal_stream *stream, size_t size)
{
    return stream->block && stream->block->used + size <= stream->block->size;
}

static inline void *journal_end(const struct journal_stream *stream)
{
    return (char *)stream->block + stream->block->used;
}

static inline void journal_commit(struct journal_stream *stream, size_t size)
{
    __atomic_store_n(&stream->block->used, stream->block->used + (uint32_t)size, __ATOMIC_RELEASE);
}

/* A sum of `size` bytes, a multiple of 8. Its high bits depend on every bit of them. */
static inline uint64_t journal_sum(uint64_t sum, const void *bytes, size_t size)
{
    for (const char *at = bytes, *const end = at + size; at != end; at += sizeof sum) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        sum = sum * 0x9e3779b97f4a7c15 + word;
    }
    return (sum ^ sum >> 32) * 0x9e3779b97f4a7c15;
}

static inline uint16_t journal_check(const struct journal_record *record, unsigned kind, size_t size)
{
    const size_t checked = kind == JOURNAL_RESERVED ? 0 : size - sizeof *record;
    return (uint16_t)(journal_sum((uint64_t)kind << 32 | size, record + 1, checked) >> 48);
}

/* Writes the header of a record whose contents are complete, in one store. */
static inline void journal_seal(struct journal_record *record, unsigned kind, size_t size)
{
    struct journal_record header = {(uint32_t)size, (uint16_t)kind, journal_check(record, kind, size)};
    __atomic_store(record, &header, __ATOMIC_RELEASE);
}

/* Lets the contents be written, or written again, at any time before the record is sealed. */
static inline void journal_reserve(struct journal_record *record, size_t size)
{
    journal_seal(record, JOURNAL_RESERVED, size);
    atomic_signal_fence(memory_order_seq_cst);
}
