/* Reads a process's regions back from its journal, thread by thread, in bounded memory. The journal may be
 * damaged, or still growing. It uses only libc and never calls malloc, so it is safe in a signal handler,
 * and the tools compile it in too. */
#pragma once

#include "regions/records.h"

struct replayed_column {
    const struct column_description *facts;
    const char *name, *component, *unit, *formula;
};

/* Copy one to come back to it. Blocks are numbered from 1 in the order of the file, and 0 is the end. */
struct replay_place {
    uint32_t block;
    size_t at;
};

struct replay_window {
    uint32_t block;
    size_t size;
    _Alignas(8) char bytes[JOURNAL_BLOCK_MAX];
};

struct region_replay {
    struct process_description process;
    struct replayed_column columns[COLUMNS_MAX];
    uint64_t lost_regions;
    uint32_t stream_count;
    bool is_growing;
    bool is_damaged; /* in what has been read so far */
    int error;       /* errno of a read that failed */

    int fd;
    size_t memory_size;
    char *description; /* the records of stream 0 */
    size_t description_size, description_room;
    struct replay_window regions, reads;
    uint32_t block_room;
    struct replay_block {
        uint64_t offset;
        uint32_t used, number, is_continued;
        uint32_t next;        /* in its stream */
        uint32_t first, last; /* of the stream that has this index */
    } blocks[];
};

/* What it points to lasts until the next call of replay_region. */
struct replayed_region {
    const struct region_record *record;
    bool is_open;                       /* a call had begun and not ended */
    const struct call_record *call;     /* NULL unless the journal keeps each call, and this one ended */
    const struct totals_record *totals; /* NULL unless it keeps totals, and some call ended */
};

/* Whether a file that starts with these bytes is a journal of regions. If so, and `process` is not NULL, it
 * gets the description. */
enum {
    REPLAY_HEAD_SIZE =
        sizeof(struct journal_block) + sizeof(struct journal_record) + sizeof(struct process_description)
};
bool replay_head(const void *bytes, size_t size, struct process_description *process);

/* Returns 0 or errno: ENODATA if the process ended before it had described itself, and EBADMSG if the
 * description is damaged. `fd` stays the caller's. */
int replay_open(struct region_replay **opened, int fd, bool is_growing);
void replay_close(struct region_replay *replay);

/* The next RECORD_NOTE or RECORD_OTHERS, as `kind` says, or NULL. `*at` starts as 0. */
const char *replay_text(const struct region_replay *replay, enum region_kind kind, size_t *at);

/* Threads have the streams from 1. */
struct replay_place replay_stream(const struct region_replay *replay, uint32_t stream);
/* False at the end of the stream. A region whose figures are damaged is passed over. */
bool replay_region(struct region_replay *replay, struct replay_place *place, struct replayed_region *region);
/* The next read of the region with this number, or NULL. `place` starts as replay_region left it. */
const struct read_record *replay_read(struct region_replay *replay, struct replay_place *place,
                                      uint32_t region);
