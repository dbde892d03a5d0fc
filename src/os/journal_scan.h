/* Reads a journal (journal.h). Damage costs only the records that it touches, or the block if it touches
 * the block's header. It uses only libc and never calls malloc. */
#pragma once

#include "os/journal.h"

/* Goes through the records of a stretch of memory, in the order of the file. Start one as
 * {.bytes = bytes, .size = size}. The bytes must begin at a block, and be aligned to 8. */
struct journal_scan {
    const void *bytes;
    size_t size;

    const struct journal_block *block; /* that of the last record */
    bool is_damaged;                   /* something was skipped, or is missing; final once the scan ends */
    uint64_t lost_records;             /* the sum over the blocks so far */

    size_t at, block_end;
    int64_t balance;
};

/* The next sound record, reserved ones included, or NULL at the end. */
const struct journal_record *journal_next(struct journal_scan *scan);

/* Whether this is the header of a block, in this version of the format. */
bool journal_block_is_sound(const struct journal_block *block);

/* The next sound record from `*at` up to `end` of `bytes`, or NULL. It moves `*at` past the record, and sets
 * `*is_damaged` if it skips anything. */
const struct journal_record *journal_record_find(const void *bytes, size_t *at, size_t end, bool *is_damaged);
