#include "regions/recorder.h"

#include "os/failure.h"
#include "regions/folder.h"
#include "regions/settings.h"
#include "regions/sink.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

/* The journal's limits are sizes that its growth passes through. */
enum { STACK_FIRST = 1536, STACK_LIMIT = 3 << 20, INSTANCES_LIMIT = 160 << 10, TOTALS_LIMIT = 2560 << 10 };

enum { LOSSES_PER_RETRY = 1000 };

/* In place of a position, for a frame with no record. */
#define INHERITED UINT64_MAX
#define LOST      (UINT64_MAX - 1)

struct region_frame {
    uint32_t outer; /* the offset of the frame around this one */
    unsigned epoch;
    int64_t number;
    uint64_t position;
    uint64_t last_link; /* the position of the record whose link the next read takes */
    union cell first[];
    /* After the reading comes the name. */
};

static struct region_frame *frame_at(const struct region_recorder *recorder, size_t offset)
{
    return (struct region_frame *)(recorder->stack + offset);
}

static char *frame_name(const struct region_recorder *recorder, struct region_frame *frame)
{
    return (char *)(frame->first + recorder->counters.width);
}

static int journal_begin(struct region_recorder *recorder)
{
    const int figures = 1 + region_settings.events.column_count;
    return region_settings.totals ? journal_create(&recorder->journal, figures * TOTAL_CELLS, TOTALS_LIMIT)
                                  : journal_create(&recorder->journal, figures, INSTANCES_LIMIT);
}

int recorder_create(struct region_recorder *recorder)
{
    const struct settings *const settings = &region_settings;
    *recorder = (struct region_recorder){0};
    int result = counters_create(&recorder->counters, settings->events.columns, settings->events.column_count,
                                 settings->events.slot_count, settings->multiplex);
    if (result != PAPI_OK)
        return result;
    recorder->reading =
        calloc(recorder->counters.width + 1 + settings->events.column_count, sizeof(union cell));
    result = recorder->reading ? journal_begin(recorder) : fail_memory();
    if (result != PAPI_OK) {
        counters_destroy(&recorder->counters);
        free(recorder->reading);
        return result;
    }
    recorder->figures = recorder->reading + recorder->counters.width;
    return PAPI_OK;
}

void recorder_retire(struct region_recorder *recorder)
{
    counters_destroy(&recorder->counters);
    journal_shrink(&recorder->journal);
    free(recorder->index.slots);
    free(recorder->reading);
    free(recorder->stack);
    recorder->index.slots = NULL;
    recorder->reading = recorder->figures = NULL;
    recorder->stack = NULL;
}

int recorder_disown(struct region_recorder *recorder)
{
    for (size_t offset = recorder->top; recorder->stack_used; offset = frame_at(recorder, offset)->outer) {
        frame_at(recorder, offset)->position = INHERITED;
        frame_at(recorder, offset)->number = -1;
        if (offset == 0)
            break;
    }
    counters_close(&recorder->counters);
    journal_destroy(&recorder->journal);
    free(recorder->index.slots);
    recorder->index.slots = NULL;
    recorder->lost = recorder->retry_at = 0;
    return journal_begin(recorder);
}

/* Work that may allocate or reach the disk goes between these, so that the program sees
 * nothing of it: not in its counts, nor in errno, nor as a point of cancellation. */
struct bookkeeping {
    int error, cancel_state;
};

static struct bookkeeping bookkeeping_begin(struct region_recorder *recorder)
{
    struct bookkeeping saved = {.error = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved.cancel_state);
    counters_pause(&recorder->counters);
    for (size_t end = recorder->stack_used, offset = recorder->top; end > recorder->discounted;) {
        counters_discount(&recorder->counters, frame_at(recorder, offset)->first);
        end = offset;
        offset = frame_at(recorder, offset)->outer;
    }
    recorder->discounted = recorder->stack_used;
    return saved;
}

static int journal_failure(const struct region_journal *journal)
{
    return fail_system(journal->error, "cannot keep more regions in %.300s", folder_path());
}

static void bookkeeping_end(struct region_recorder *recorder, struct bookkeeping saved)
{
    static atomic_bool said;
    if (recorder->journal.error && !atomic_exchange(&said, true)) {
        journal_failure(&recorder->journal);
        say("%s; they are lost until there is room, and TALLY_REGIONS=totals needs less room",
            failure_text());
    }
    counters_resume(&recorder->counters);
    pthread_setcancelstate(saved.cancel_state, NULL);
    errno = saved.error;
}

static int stack_make_room(struct region_recorder *recorder, size_t size)
{
    size_t capacity = recorder->stack_capacity ? recorder->stack_capacity : STACK_FIRST;
    while (capacity < recorder->stack_used + size)
        capacity *= 2;
    if (capacity == recorder->stack_capacity)
        return PAPI_OK;
    if (capacity > STACK_LIMIT)
        return fail_as(BAD_INPUT, PAPI_ENOMEM,
                       "regions nest too deeply: those open on this thread fill %d MB" REMEDY
                       "is a PAPI_hl_region_end missing?",
                       STACK_LIMIT >> 20);
    char *const stack = realloc(recorder->stack, capacity);
    if (!stack)
        return fail_memory();
    memset(stack + recorder->stack_used, 0xff, capacity - recorder->stack_used);
    recorder->stack = stack;
    recorder->stack_capacity = capacity;
    return PAPI_OK;
}

__attribute__((cold, noinline)) static int recorder_make_room(struct region_recorder *recorder,
                                                              size_t frame_size, size_t record_size)
{
    struct region_journal *const journal = &recorder->journal;
    const struct bookkeeping saved = bookkeeping_begin(recorder);
    const int result = stack_make_room(recorder, frame_size);
    if (result == PAPI_OK && !journal->error && !journal_has_room(journal, record_size)) {
        journal_make_room(journal, record_size);
        if (region_settings.totals && !totals_reindex(&recorder->index, journal))
            journal->error = ENOMEM;
    }
    if (result == PAPI_OK && !recorder->counters.running && frame_size > 0)
        counters_start(&recorder->counters);
    bookkeeping_end(recorder, saved);
    return result;
}

/* A record that has gone to disk is changed there. */
__attribute__((cold)) static void record_change_on_disk(struct region_recorder *recorder, uint64_t position,
                                                        size_t size)
{
    const struct bookkeeping saved = bookkeeping_begin(recorder);
    journal_change_on_disk(&recorder->journal, position, size);
    bookkeeping_end(recorder, saved);
}

static inline void record_change(struct region_recorder *recorder, uint64_t position, size_t size)
{
    if (position >= recorder->journal.start)
        journal_change(&recorder->journal, position, size);
    else
        record_change_on_disk(recorder, position, size);
}

static inline struct record *record_draft(struct region_journal *journal, int64_t parent, const char *name,
                                          size_t length)
{
    struct record *const record = journal_record(journal, journal->end);
    *record = (struct record){
        .size = journal_record_size(journal, length), .name_length = length, .parent = parent};
    memcpy(record->cells + journal->cell_count, name, length + 1);
    return record;
}

__attribute__((noinline)) static void totals_enter(struct region_recorder *recorder,
                                                   struct region_frame *frame, int64_t parent,
                                                   const char *name, size_t length)
{
    struct region_journal *const journal = &recorder->journal;
    uint32_t *const slot = totals_find(&recorder->index, journal, parent, name, length);
    if (!*slot) {
        struct record *const record = record_draft(journal, parent, name, length);
        record->link = journal->region_count++;
        totals_clear((struct region_total *)record->cells, region_settings.events.column_count);
        *slot = (uint32_t)(journal_append(journal, record->size) - journal->start + 1);
    }
    frame->position = journal->start + *slot - 1;
    frame->number = (int64_t)journal_record(journal, frame->position)->link;
}

int recorder_begin(struct region_recorder *recorder, const char *name)
{
    const size_t length = strlen(name);
    if (length > REGION_NAME_MAX)
        return fail(PAPI_EINVAL, "the region name '%.40s...' is longer than %d bytes", name, REGION_NAME_MAX);
    struct region_journal *const journal = &recorder->journal;
    const size_t record_size = journal_record_size(journal, length);
    const size_t frame_size =
        sizeof(struct region_frame) + recorder->counters.width * sizeof(union cell) + (length | 7) + 1;
    if (recorder->stack_used + frame_size > recorder->stack_capacity || !recorder->counters.running ||
        (!journal_has_room(journal, record_size) && !journal->error)) {
        const int result = recorder_make_room(recorder, frame_size, record_size);
        if (result != PAPI_OK)
            return result;
    }

    const int64_t parent = recorder->stack_used ? frame_at(recorder, recorder->top)->number : -1;
    struct region_frame *const frame = frame_at(recorder, recorder->stack_used);
    frame->outer = recorder->top;
    recorder->top = recorder->stack_used;
    recorder->stack_used += frame_size;
    memcpy(frame_name(recorder, frame), name, length + 1);
    if (journal->error) {
        frame->position = LOST;
    } else if (region_settings.totals) {
        totals_enter(recorder, frame, parent, name, length);
    } else {
        record_draft(journal, parent, name, length);
        frame->position = frame->last_link = journal_append(journal, record_size);
        frame->number = journal->region_count++;
    }
    frame->epoch = recorder->counters.epoch;
    counters_read_first(&recorder->counters, frame->first);
    return PAPI_OK;
}

/* The innermost open region of that name, or else the innermost of all, as PAPI has it. */
static size_t frame_find(const struct region_recorder *recorder, const char *name)
{
    for (size_t offset = recorder->top;; offset = frame_at(recorder, offset)->outer) {
        if (strcmp(frame_name(recorder, frame_at(recorder, offset)), name) == 0)
            return offset;
        if (offset == 0)
            return recorder->top;
    }
}

static int none_open(const char *function, const char *name)
{
    return fail(PAPI_EINVAL, "%s(\"%.80s\") was called with no region open on this thread", function, name);
}

int recorder_read(struct region_recorder *recorder, const char *name)
{
    if (!recorder->stack_used)
        return none_open("PAPI_hl_read", name);
    if (region_settings.totals)
        return PAPI_OK;
    struct region_journal *const journal = &recorder->journal;
    const size_t size = journal_record_size(journal, 0);
    if (!journal_has_room(journal, size) && !journal->error)
        recorder_make_room(recorder, 0, size);
    counters_read_last(&recorder->counters, recorder->reading);
    const size_t offset = frame_find(recorder, name);
    struct region_frame *const frame = frame_at(recorder, offset);
    if (offset < recorder->discounted)
        counters_discount(&recorder->counters, recorder->reading);
    if (frame->position == INHERITED)
        return PAPI_OK;
    if (journal->error)
        return journal_failure(journal);

    struct record *const record = record_draft(journal, frame->number, "", 0);
    record->is_read = true;
    counters_between(&recorder->counters, frame->first, frame->epoch, recorder->reading, record->cells);
    const uint64_t position = journal_append(journal, size);
    journal->change[0].whole = (int64_t)position;
    record_change(recorder, frame->last_link + offsetof(struct record, link), sizeof record->link);
    frame->last_link = position;
    return PAPI_OK;
}

/* Leaves in the journal's change the calls and totals at `position`, with this call added. */
static bool totals_leave(struct region_recorder *recorder, const struct region_frame *frame,
                         uint64_t position, size_t size)
{
    struct region_journal *const journal = &recorder->journal;
    counters_between(&recorder->counters, frame->first, frame->epoch, recorder->reading, recorder->figures);
    if (position >= journal->start) {
        memcpy(journal->change, journal_record(journal, position), size);
    } else {
        const struct bookkeeping saved = bookkeeping_begin(recorder);
        const int error = journal_fetch(journal, position, journal->change, size);
        if (error)
            journal->error = error;
        bookkeeping_end(recorder, saved);
        if (error)
            return false;
    }
    journal->change[0].whole++;
    totals_add((struct region_total *)(journal->change + 1), recorder->figures,
               region_settings.events.columns, region_settings.events.column_count);
    return true;
}

__attribute__((cold)) static int region_lose(struct region_recorder *recorder)
{
    struct region_journal *const journal = &recorder->journal;
    const int result = journal_failure(journal);
    recorder->lost++;
    /* The disk may have room again. Inside a lost region, a new one would have no parent. */
    const bool in_lost = recorder->stack_used && frame_at(recorder, recorder->top)->position == LOST;
    if (journal->error != ENOMEM && recorder->lost >= recorder->retry_at && !in_lost) {
        recorder->retry_at = recorder->lost + LOSSES_PER_RETRY;
        journal->error = 0;
    }
    return result;
}

__attribute__((noinline)) static int record_complete(struct region_recorder *recorder,
                                                     const struct region_frame *frame)
{
    struct region_journal *const journal = &recorder->journal;
    const uint64_t position = frame->position + offsetof(struct record, calls);
    const size_t size = (1 + journal->cell_count) * sizeof(union cell);
    if (!region_settings.totals) {
        journal->change[0].whole = 1;
        counters_between(&recorder->counters, frame->first, frame->epoch, recorder->reading,
                         journal->change + 1);
    } else if (!totals_leave(recorder, frame, position, size)) {
        return region_lose(recorder);
    }
    record_change(recorder, position, size);
    return PAPI_OK;
}

int recorder_end(struct region_recorder *recorder, const char *name)
{
    counters_read_last(&recorder->counters, recorder->reading);
    if (!recorder->stack_used)
        return none_open("PAPI_hl_region_end", name);
    struct region_frame *const frame = frame_at(recorder, recorder->top);
    if (strcmp(frame_name(recorder, frame), name) != 0)
        return fail(PAPI_EINVAL,
                    "region '%.80s' cannot end: the innermost one open on this thread is '%.80s'", name,
                    frame_name(recorder, frame));
    if (recorder->top < recorder->discounted) {
        counters_discount(&recorder->counters, recorder->reading);
        recorder->discounted = recorder->top;
    }
    recorder->stack_used = recorder->top;
    recorder->top = frame->outer;
    if (frame->position >= LOST)
        return frame->position == LOST ? region_lose(recorder) : PAPI_OK;

    if (region_settings.totals || frame->position < recorder->journal.start)
        return record_complete(recorder, frame);

    /* Nobody looks at the cells until `calls` is set, so they can be written in place. */
    struct record *const record = journal_record(&recorder->journal, frame->position);
    counters_between(&recorder->counters, frame->first, frame->epoch, recorder->reading, record->cells);
    atomic_signal_fence(memory_order_release);
    record->calls = 1;
    return PAPI_OK;
}
