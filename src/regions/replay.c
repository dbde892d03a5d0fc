#include "regions/replay.h"

#include "os/journal_scan.h"

#include <errno.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* A record that is being written may be copied half old and half new. */
enum { REREADS = 100 };

/* Returns how many bytes there were. */
static size_t file_fetch(struct region_replay *replay, void *bytes, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        const ssize_t got = pread(replay->fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got > 0) {
            done += got;
        } else if (got == 0 || errno != EINTR) {
            replay->error = got == 0 ? replay->error : errno;
            replay->is_damaged |= got < 0;
            break;
        }
    }
    return done;
}

static void *memory_map(size_t size)
{
    void *const memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static void block_list(struct region_replay *replay, uint32_t index, const struct journal_block *header)
{
    struct replay_block *const block = &replay->blocks[index], *const stream =
                                                                   &replay->blocks[header->stream];
    block->offset = header->offset;
    block->used = header->used;
    block->number = header->number;
    block->is_continued = header->is_continued;
    replay->is_damaged |=
        header->number != (stream->last ? replay->blocks[stream->last].number + 1 : 0) && !replay->is_growing;
    *(stream->last ? &replay->blocks[stream->last].next : &stream->first) = index;
    stream->last = index;
    replay->stream_count = MAX(replay->stream_count, header->stream + 1);
    replay->lost_regions += MIN(header->lost_records, UINT64_C(1) << 39);
    if (header->stream == 0)
        replay->description_room += header->used;
}

/* False if the file has nothing but blank pages. */
static bool blocks_list(struct region_replay *replay, uint64_t size)
{
    static const char blank[sizeof JOURNAL_MAGIC - 1];
    uint32_t count = 0;
    struct journal_block header;
    for (uint64_t at = 0; at < size && file_fetch(replay, &header, sizeof header, at) == sizeof header;) {
        if (journal_block_is_sound(&header) && header.offset == at && header.stream < replay->block_room) {
            block_list(replay, ++count, &header);
            at += header.size;
        } else {
            replay->is_damaged |= memcmp(header.magic, blank, sizeof blank) != 0;
            at += JOURNAL_PAGE;
        }
    }
    /* Streams are numbered as they get their first blocks, so none is empty. */
    for (uint32_t i = 0; i < replay->stream_count && !replay->is_growing; i++)
        replay->is_damaged |= !replay->blocks[i].last || replay->blocks[replay->blocks[i].last].is_continued;
    return count > 0 || replay->is_damaged || size % JOURNAL_PAGE != 0;
}

static void window_load(struct region_replay *replay, struct replay_window *window, uint32_t index)
{
    const struct replay_block *const block = &replay->blocks[index];
    window->block = index;
    window->size = file_fetch(replay, window->bytes, block->used, block->offset);
    replay->is_damaged |= window->size < block->used;
}

static struct replay_place block_start(uint32_t block)
{
    return (struct replay_place){block, sizeof(struct journal_block)};
}

struct replay_place replay_stream(const struct region_replay *replay, uint32_t stream)
{
    return block_start(replay->blocks[stream].first);
}

static const struct journal_record *record_next(struct region_replay *replay, struct replay_window *window,
                                                struct replay_place *place)
{
    for (; place->block; *place = block_start(replay->blocks[place->block].next)) {
        if (window->block != place->block)
            window_load(replay, window, place->block);
        bool has_skipped = false;
        const struct journal_record *const record =
            journal_record_find(window->bytes, &place->at, window->size, &has_skipped);
        /* The search for reads passes over figures that may be changing. */
        replay->is_damaged |= has_skipped && window == &replay->regions;
        if (record)
            return record;
    }
    return NULL;
}

/* Whether the record has room for `size` bytes and then text that ends within it. */
static bool has_text_after(const struct journal_record *record, size_t size)
{
    return record->size > size && ((const char *)record)[record->size - 1] == '\0';
}

bool replay_head(const void *bytes, size_t size, struct process_description *process)
{
    struct {
        struct journal_block block;
        struct journal_record record;
        struct process_description process;
    } head;
    if (size < sizeof head)
        return false;
    memcpy(&head, bytes, sizeof head);
    if (!journal_block_is_sound(&head.block) || head.record.kind != RECORD_PROCESS)
        return false;
    head.process.job[sizeof head.process.job - 1] = '\0';
    if (process)
        *process = head.process;
    return true;
}

static bool process_take(struct region_replay *replay, const struct journal_record *record)
{
    struct process_description *const process = &replay->process;
    if (record->size < sizeof *record + sizeof *process)
        return false;
    memcpy(process, record + 1, sizeof *process);
    process->job[sizeof process->job - 1] = process->version[sizeof process->version - 1] = '\0';
    process->host[sizeof process->host - 1] = process->cpu[sizeof process->cpu - 1] = '\0';
    return process->column_count <= COLUMNS_MAX && isfinite(process->cycles_per_ns);
}

static void column_take(struct region_replay *replay, const struct journal_record *record)
{
    const struct column_description *const facts = (const void *)(record + 1);
    if (!has_text_after(record, sizeof *record + sizeof *facts) || facts->index >= COLUMNS_MAX ||
        facts->type > COLUMN_RATIO || !tally_scope_name(facts->scope) || !tally_basis_name(facts->basis))
        return;
    const char *texts[4], *text = facts->texts;
    for (int i = 0; i < 4; text += strlen(text) + 1) {
        if (text >= (const char *)record + record->size)
            return;
        texts[i++] = text;
    }
    if (facts->prefix_length <= strlen(texts[0]))
        replay->columns[facts->index] =
            (struct replayed_column){facts, texts[0], texts[1], texts[2], texts[3]};
}

static int description_read(struct region_replay *replay)
{
    if (!(replay->description = memory_map(++replay->description_room)))
        return errno;
    bool is_whole = false;
    struct replay_place place = replay_stream(replay, 0);
    for (const struct journal_record *found; (found = record_next(replay, &replay->regions, &place));) {
        const struct journal_record *const record =
            memcpy(replay->description + replay->description_size, found, found->size);
        replay->description_size += record->size;
        if (record->kind == RECORD_PROCESS)
            is_whole = process_take(replay, record);
        else if (record->kind == RECORD_COLUMN)
            column_take(replay, record);
        else if (record->kind == RECORD_STREAMS && record->size > sizeof *record && !replay->is_growing)
            replay->is_damaged |= *(const uint32_t *)(record + 1) > replay->stream_count;
    }
    for (uint32_t i = 0; is_whole && i < replay->process.column_count; i++)
        is_whole = replay->columns[i].facts;
    return is_whole ? 0 : replay->is_damaged || replay->stream_count != 1 ? EBADMSG : ENODATA;
}

int replay_open(struct region_replay **opened, int fd, bool is_growing)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return errno;
    if (!S_ISREG(status.st_mode) || status.st_size / JOURNAL_PAGE >= INT32_MAX)
        return S_ISREG(status.st_mode) ? EFBIG : ESPIPE;
    const size_t block_room = status.st_size / JOURNAL_PAGE + 2;
    const size_t size = sizeof **opened + block_room * sizeof(struct replay_block);
    struct region_replay *const replay = memory_map(size);
    if (!replay)
        return errno;
    replay->fd = fd;
    replay->is_growing = is_growing;
    replay->memory_size = size;
    replay->block_room = (uint32_t)block_room;
    int error = blocks_list(replay, status.st_size) ? description_read(replay) : ENODATA;
    if (error) {
        error = replay->error ? replay->error : error;
        replay_close(replay);
    }
    *opened = error ? NULL : replay;
    return error;
}

void replay_close(struct region_replay *replay)
{
    if (replay->description)
        munmap(replay->description, replay->description_room);
    munmap(replay, replay->memory_size);
}

const char *replay_text(const struct region_replay *replay, enum region_kind kind, size_t *at)
{
    while (*at < replay->description_size) {
        const struct journal_record *const record = (const void *)(replay->description + *at);
        *at += record->size;
        if (record->kind == kind && has_text_after(record, sizeof *record))
            return (const char *)(record + 1);
    }
    return NULL;
}

static size_t place_size(const struct region_replay *replay)
{
    const struct process_description *const process = &replay->process;
    return figures_size(process->column_count, process->keeps_totals, process->is_multiplexed);
}

/* Fills in `region` from the places at `at`, and returns how many of them are sound. */
static int figures_take(const struct region_replay *replay, size_t at, struct replayed_region *region)
{
    const bool totals = replay->process.keeps_totals;
    const size_t size = place_size(replay);
    int sound = 0;
    *region = (struct replayed_region){.record = region->record};
    for (int i = 0; i <= totals && at + size <= replay->regions.size; i++, at += size) {
        const struct journal_record *const record = (const void *)(replay->regions.bytes + at);
        const struct totals_record *const sums = (const void *)record;
        if (record->size != size || record->check != journal_check(record, record->kind, size))
            continue;
        if (record->kind == JOURNAL_RESERVED)
            region->is_open = true;
        else if (!totals && (record->kind == RECORD_CALL || record->kind == RECORD_CALL_READ))
            region->call = (const void *)record;
        else if (!totals || record->kind != RECORD_TOTALS)
            continue;
        else if (sums->calls > (region->totals ? region->totals->calls : 0))
            region->totals = sums;
        sound++;
    }
    return sound;
}

bool replay_region(struct region_replay *replay, struct replay_place *place, struct replayed_region *region)
{
    struct replay_window *const window = &replay->regions;
    const int places = replay->process.keeps_totals ? 2 : 1;
    for (const struct journal_record *record; (record = record_next(replay, window, place));) {
        if (record->kind != RECORD_REGION || !has_text_after(record, sizeof *region->record) ||
            record->size > sizeof *region->record + REGION_NAME_MAX + 1)
            continue;
        region->record = (const void *)record;
        int sound = figures_take(replay, place->at, region);
        for (int i = 0; sound < places && replay->is_growing && i < REREADS; i++) {
            const size_t size = MIN(places * place_size(replay), window->size - place->at);
            file_fetch(replay, window->bytes + place->at, size,
                       replay->blocks[place->block].offset + place->at);
            sound = figures_take(replay, place->at, region);
        }
        if (sound < places) {
            replay->is_damaged = true;
            /* A place that is only reserved says nothing of the calls in the other. */
            region->is_open = false;
        } else {
            place->at += places * place_size(replay);
        }
        if (region->is_open || region->call || region->totals)
            return true;
    }
    return false;
}

const struct read_record *replay_read(struct region_replay *replay, struct replay_place *place,
                                      uint32_t region)
{
    for (const struct journal_record *record; (record = record_next(replay, &replay->reads, place));) {
        const struct region_record *const later = (const void *)record;
        const struct read_record *const read = (const void *)record;
        if (record->kind == RECORD_REGION && record->size > sizeof *later &&
            (later->parent == NO_PARENT || later->parent < region))
            break;
        if (record->kind == RECORD_READ &&
            record->size == read_record_size(replay->process.column_count, replay->process.is_multiplexed) &&
            read->region == region)
            return read;
    }
    return NULL;
}
