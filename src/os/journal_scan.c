#include "os/journal_scan.h"

#include <stddef.h>
#include <sys/param.h>

/* Checking a long record at every place that might hold one would take quadratic time. */
enum { SEARCH_BYTES_MAX = 4 * JOURNAL_BLOCK_MAX };

bool journal_block_is_sound(const struct journal_block *block)
{
    return memcmp(block->magic, JOURNAL_MAGIC, sizeof block->magic) == 0 &&
           block->version == JOURNAL_VERSION &&
           block->check == journal_sum(0, block, offsetof(struct journal_block, check)) && block->size > 0 &&
           block->size % JOURNAL_PAGE == 0 && block->size <= JOURNAL_BLOCK_MAX &&
           block->used >= sizeof *block && block->used <= block->size && block->is_continued <= 1;
}

const struct journal_record *journal_record_find(const void *bytes, size_t *at, size_t end, bool *is_damaged)
{
    for (size_t searched = 0; *at + sizeof(struct journal_record) <= end && searched < SEARCH_BYTES_MAX;
         *at += sizeof(struct journal_record)) {
        const struct journal_record *const record = (const void *)((const char *)bytes + *at);
        if (record->kind && record->size >= sizeof *record && record->size % 8 == 0 &&
            record->size <= end - *at) {
            if (record->check == journal_check(record, record->kind, record->size)) {
                *at += record->size;
                return record;
            }
            searched += record->size;
        }
        *is_damaged = true;
    }
    *is_damaged |= *at < end;
    *at = end;
    return NULL;
}

/* Moves to the next sound block, and is false if there is none. */
static bool block_find(struct journal_scan *scan)
{
    static const char blank[sizeof scan->block->magic];
    const char *const bytes = scan->bytes;
    size_t at = scan->block ? (size_t)((const char *)scan->block - bytes) + scan->block->size : 0;
    for (; at + sizeof *scan->block <= scan->size; at += JOURNAL_PAGE) {
        const struct journal_block *const block = (const void *)(bytes + at);
        if (journal_block_is_sound(block)) {
            scan->block = block;
            scan->at = at + sizeof *block;
            scan->block_end = MIN(at + block->used, scan->size);
            scan->is_damaged |= at + block->used > scan->size;
            /* Each block takes away its own number and adds the next one's, so a whole stream leaves 0. */
            scan->balance += (block->is_continued ? block->number + 1LL : 0) - block->number;
            scan->lost_records += block->lost_records;
            return true;
        }
        /* A page with no header is a gap if it is blank. */
        const size_t rest = MIN(scan->size - at, JOURNAL_PAGE) - sizeof *block;
        scan->is_damaged |= memcmp(block->magic, blank, sizeof blank) != 0 ||
                            memcmp(bytes + at + sizeof *block, blank, MIN(rest, sizeof blank)) != 0;
    }
    scan->is_damaged |= scan->balance != 0;
    return false;
}

const struct journal_record *journal_next(struct journal_scan *scan)
{
    const struct journal_record *record;
    while (!(record = journal_record_find(scan->bytes, &scan->at, scan->block_end, &scan->is_damaged)))
        if (!block_find(scan))
            return NULL;
    return record;
}
