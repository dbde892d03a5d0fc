#include "regions/writer.h"

#include "os/clock.h"
#include "os/failure.h"
#include "regions/folder.h"
#include "regions/log.h"
#include "regions/settings.h"

#include <errno.h>

enum { TOTALS_MEMORY = 2560 << 10, LOSSES_PER_RETRY = 1000, TENDING_INTERVAL_NS = 100000000 };

void writer_init(struct region_writer *writer)
{
    const bool totals = region_settings.totals;
    const size_t size =
        figures_size(region_settings.events.column_count, totals, region_settings.counting.multiplex);
    *writer = (struct region_writer){
        .figures_size = size, .figures_room = totals ? 2 * size : size, .keeps_totals = totals};
    journal_reserve(&writer->reserved, size);
}

void writer_disown(struct region_writer *writer)
{
    totals_index_clear(&writer->index);
    writer_init(writer);
}

void writer_retire(struct region_writer *writer)
{
    const int count = writer->block_count;
    writer->block_count = 0;
    for (int i = 0; i < count - 1; i++)
        journal_release(writer->stream.journal, writer->blocks[i]);
    log_return_stream(&writer->stream);
    writer_disown(writer);
}

void writer_flush(const struct region_writer *writer)
{
    for (int i = 0; i < writer->block_count; i++)
        journal_flush(writer->stream.journal, writer->blocks[i]);
}

static size_t blocks_size(const struct region_writer *writer)
{
    size_t size = 0;
    for (int i = 0; i < writer->block_count; i++)
        size += writer->blocks[i]->size;
    return size;
}

int writer_make_room(struct region_writer *writer, size_t size)
{
    struct journal_stream *const stream = &writer->stream;
    if (!stream->journal && (writer->error = log_take_stream(stream)))
        return 0;
    writer->needs_tending = !stream->journal->is_mapped || stream->journal->copies_on_write;
    if (stream->block && writer->block_count == 0)
        writer->blocks[writer->block_count++] = stream->block;
    if (!journal_has_room(stream, size)) {
        writer->error =
            writer->region_count > NO_PARENT - JOURNAL_BLOCK_MAX ? EOVERFLOW : journal_extend(stream, size);
        if (writer->error)
            return 0;
        writer->blocks[writer->block_count++] = stream->block;
    }
    if (!writer->keeps_totals)
        return writer->block_count - 1;

    const bool is_full = writer->block_count == WRITER_BLOCKS_MAX || blocks_size(writer) > TOTALS_MEMORY;
    if (is_full)
        totals_index_clear(&writer->index);
    if (!totals_index_grow(&writer->index,
                           stream->block->size / (region_record_size(0) + writer->figures_room)))
        writer->error = ENOMEM;
    return is_full ? writer->block_count - 1 : 0;
}

void writer_drop(struct region_writer *writer, int count)
{
    writer->block_count -= count;
    for (int i = 0; i < writer->block_count; i++)
        writer->blocks[i] = writer->blocks[count + i];
}

bool writer_tending_is_due(const struct region_writer *writer)
{
    return writer->is_short_of_room || clock_real_ns() >= writer->tending_due;
}

bool writer_tend(struct region_writer *writer)
{
    const int64_t now = clock_real_ns();
    if (now >= writer->tending_due) {
        writer_flush(writer);
        writer->is_short_of_room = journal_is_short_of_room(writer->stream.journal);
        writer->tending_due = now + TENDING_INTERVAL_NS;
    }
    for (int i = 0; writer->is_short_of_room && i < writer->block_count; i++) {
        const int error = journal_wake(writer->blocks[i], writer->blocks[i]->size);
        if (error) {
            writer->error = error;
            return false;
        }
    }
    return true;
}

int writer_failure(const struct region_writer *writer)
{
    return fail_system(writer->error ? writer->error : ENOSPC, "cannot keep more regions in %.300s",
                       folder_path());
}

int writer_lose(struct region_writer *writer)
{
    log_lose();
    const int result = writer_failure(writer);
    /* The disk may have room again. */
    if (writer->error != ENOMEM && ++writer->lost >= writer->retry_at) {
        writer->retry_at = writer->lost + LOSSES_PER_RETRY;
        writer->error = 0;
    }
    return result;
}

/* The place with fewer calls is the next to be written. */
static struct totals_record *totals_place(const struct region_writer *writer, struct region_record *record,
                                          bool is_next)
{
    struct totals_record *const first = figures_of(record), *const second = (void *)((char *)first +
                                                                                     writer->figures_size);
    return (first->calls < second->calls) == is_next ? first : second;
}

struct region_record *writer_open_totals(struct region_writer *writer, uint32_t parent, const char *name,
                                         size_t length)
{
    struct region_record *record = totals_find(&writer->index, parent, name, length);
    if (record) {
        journal_reserve(&totals_place(writer, record, true)->header, writer->figures_size);
    } else if (!writer->error) {
        record = writer_draft(writer, parent, name, length);
        struct totals_record *const first = figures_of(record);
        totals_clear(first, region_settings.events.column_count, region_settings.counting.multiplex);
        journal_seal(&first->header, RECORD_TOTALS, writer->figures_size);
        journal_reserve(&totals_place(writer, record, true)->header, writer->figures_size);
        journal_commit(&writer->stream, record->header.size + writer->figures_room);
        totals_insert(&writer->index, record);
    }
    return record;
}

void writer_close_totals(const struct region_writer *writer, struct region_record *record,
                         const union cell *figures)
{
    const struct totals_record *const last = totals_place(writer, record, false);
    struct totals_record *const next = totals_place(writer, record, true);
    memcpy(&next->calls, &last->calls, writer->figures_size - offsetof(struct totals_record, calls));
    totals_add(next, figures, region_settings.events.columns, region_settings.events.column_count);
    if (region_settings.counting.multiplex)
        totals_add_estimates(next, figures, region_settings.events.columns,
                             region_settings.events.column_count);
    journal_seal(&next->header, RECORD_TOTALS, writer->figures_size);
}
