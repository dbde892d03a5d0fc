#include "regions/journal.h"

#include "os/failure.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

enum { FIRST_CAPACITY = 2560, GROWTH = 4 };

int journal_create(struct region_journal *journal, int cell_count, size_t limit)
{
    *journal = (struct region_journal){.cell_count = cell_count, .limit = limit};
    journal->change = calloc(1 + cell_count, sizeof(union cell));
    return journal->change ? PAPI_OK : fail_memory();
}

void journal_destroy(struct region_journal *journal)
{
    for (struct patch *patch; (patch = journal->patches); free(patch))
        journal->patches = patch->next;
    free(journal->buffer);
    free(journal->change);
    *journal = (struct region_journal){0};
}

/* Not realloc, which would leave a moment with no valid buffer. */
static bool journal_resize(struct region_journal *journal, size_t capacity)
{
    char *const old = journal->buffer, *const fresh = malloc(capacity);
    if (!fresh)
        return false;
    const size_t used = journal->end - journal->start;
    if (used)
        memcpy(fresh, old, used);
    /* Its page faults are taken now, while they are left out of the regions. */
    memset(fresh + used, 0xff, capacity - used);
    atomic_signal_fence(memory_order_release);
    journal->buffer = fresh;
    journal->capacity = capacity;
    atomic_signal_fence(memory_order_seq_cst);
    free(old);
    return true;
}

static void journal_empty(struct region_journal *journal)
{
    journal->error =
        spill_write(&journal->spill, journal->start, journal->buffer, journal->end - journal->start);
    atomic_signal_fence(memory_order_release);
    if (!journal->error)
        journal->start = journal->end;
}

void journal_make_room(struct region_journal *journal, size_t size)
{
    while (!journal->error && !journal_has_room(journal, size)) {
        const size_t capacity = journal->capacity ? journal->capacity * GROWTH : FIRST_CAPACITY;
        if (capacity <= journal->limit && journal_resize(journal, capacity))
            continue;
        if (size <= journal->capacity)
            journal_empty(journal);
        else
            journal->error = ENOMEM;
    }
}

void journal_shrink(struct region_journal *journal)
{
    /* A thread that has filled a buffer once can afford one more write. */
    if (journal->start > 0 && !journal->error) {
        journal_empty(journal);
        journal->error = 0;
    }
    journal_resize(journal, journal->end - journal->start + 1);
}

__attribute__((cold, noinline)) static void journal_settle_on_disk(struct region_journal *journal)
{
    const int error =
        spill_write(&journal->spill, journal->change_position, journal->change, journal->change_size);
    if (error)
        journal->error = error;
}

void journal_settle(struct region_journal *journal)
{
    if (!journal->change_size)
        return;
    if (journal->change_position >= journal->start)
        memcpy(journal_record(journal, journal->change_position), journal->change, journal->change_size);
    else
        journal_settle_on_disk(journal);
    atomic_signal_fence(memory_order_release);
    journal->change_size = 0;
}

void journal_change_on_disk(struct region_journal *journal, uint64_t position, size_t size)
{
    const int earlier = journal->error;
    journal->error = 0;
    journal_change(journal, position, size);
    if (!journal->error) {
        journal->error = earlier;
        return;
    }
    /* A file system that copies on write needs room even for this. */
    struct patch *const patch = malloc(sizeof *patch + size);
    if (!patch)
        return;
    *patch = (struct patch){.next = journal->patches, .position = position, .size = size};
    memcpy(patch->bytes, journal->change, size);
    atomic_signal_fence(memory_order_release);
    journal->patches = patch;
}

static int disk_fetch(const struct region_journal *journal, uint64_t position, char *bytes, size_t length)
{
    const int error = spill_read(&journal->spill, position, bytes, length);
    for (const struct patch *patch = journal->patches; patch; patch = patch->next) {
        const uint64_t from = MAX(position, patch->position);
        const uint64_t to = MIN(position + length, patch->position + patch->size);
        if (from < to)
            memcpy(bytes + (from - position), patch->bytes + (from - patch->position), to - from);
    }
    return error;
}

int journal_fetch(const struct region_journal *journal, uint64_t position, void *bytes, size_t length)
{
    const uint64_t on_disk = position < journal->start ? journal->start - position : 0;
    if (length <= on_disk)
        return disk_fetch(journal, position, bytes, length);
    memcpy((char *)bytes + on_disk, journal_record(journal, position + on_disk), length - on_disk);
    return on_disk ? disk_fetch(journal, position, bytes, on_disk) : 0;
}
