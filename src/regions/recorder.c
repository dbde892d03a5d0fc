#include "regions/recorder.h"

#include "os/failure.h"
#include "regions/log.h"
#include "regions/settings.h"
#include "regions/sink.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum { STACK_FIRST = 1536, STACK_LIMIT = 6 << 20 };

struct region_frame {
    uint32_t outer; /* the offset of the frame around this one */
    unsigned epoch;
    uint32_t number; /* NO_PARENT for a region that this process's parent began */
    uint32_t read_count;
    struct region_record *record; /* NULL for that too, and for a region that is lost */
    struct journal_block *block;  /* set once the frame is resting */
    struct others_mark mark;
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

/* NULL for the outermost. */
static struct region_frame *frame_outer(const struct region_recorder *recorder,
                                        const struct region_frame *frame)
{
    return (const char *)frame == recorder->stack ? NULL : frame_at(recorder, frame->outer);
}

static struct region_frame *frame_top(const struct region_recorder *recorder)
{
    return recorder->stack_used ? frame_at(recorder, recorder->top) : NULL;
}

static bool frame_is_lost(const struct region_frame *frame)
{
    return !frame->record && frame->number != NO_PARENT;
}

static bool frame_is_resting(const struct region_recorder *recorder, const struct region_frame *frame)
{
    return (const char *)frame < recorder->stack + recorder->resting;
}

int recorder_create(struct region_recorder *recorder)
{
    const struct settings *const settings = &region_settings;
    *recorder = (struct region_recorder){0};
    const int result =
        counters_create(&recorder->counters, settings->events.columns, settings->events.column_count,
                        settings->events.slot_count, settings->counting);
    if (result != PAPI_OK)
        return result;
    recorder->reading =
        calloc(1, recorder->counters.width * sizeof(union cell) +
                      call_figures_size(settings->events.column_count, settings->counting.multiplex));
    if (!recorder->reading) {
        counters_destroy(&recorder->counters);
        return fail_memory();
    }
    recorder->figures = recorder->reading + recorder->counters.width;
    writer_init(&recorder->writer);
    others_start(&recorder->others, !settings->counting.whole_process);
    timeline_start(&recorder->timeline, settings->counting.whole_process);
    return PAPI_OK;
}

/* A resting block goes with the outermost frame that has its record there. */
static void frame_leave_block(struct region_recorder *recorder, const struct region_frame *frame)
{
    const struct region_frame *const outer = frame_outer(recorder, frame);
    if (outer && outer->record && outer->block == frame->block)
        journal_rest(recorder->writer.stream.journal, frame->block);
    else
        journal_release(recorder->writer.stream.journal, frame->block);
}

void recorder_retire(struct region_recorder *recorder)
{
    counters_destroy(&recorder->counters);
    for (const struct region_frame *frame = frame_top(recorder); frame; frame = frame_outer(recorder, frame))
        if (frame->record && frame_is_resting(recorder, frame))
            frame_leave_block(recorder, frame);
    writer_retire(&recorder->writer);
    timeline_stop(&recorder->timeline);
    free(recorder->reading);
    free(recorder->stack);
    recorder->reading = recorder->figures = NULL;
    recorder->stack = NULL;
}

void recorder_disown(struct region_recorder *recorder)
{
    for (struct region_frame *frame = frame_top(recorder); frame; frame = frame_outer(recorder, frame)) {
        frame->record = NULL;
        frame->number = NO_PARENT;
    }
    counters_close(&recorder->counters);
    writer_disown(&recorder->writer);
    others_start(&recorder->others, !region_settings.counting.whole_process);
    timeline_stop(&recorder->timeline);
    timeline_start(&recorder->timeline, region_settings.counting.whole_process);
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

static void bookkeeping_end(struct region_recorder *recorder, struct bookkeeping saved)
{
    static atomic_bool said;
    if (recorder->writer.error && !atomic_exchange(&said, true)) {
        writer_failure(&recorder->writer);
        say("%s; they are lost until there is room, and TALLY_REGIONS=totals needs less room",
            failure_text());
    }
    log_update();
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

/* Takes the writer's first `count` blocks out of memory. Those that hold open regions stay mapped. An inner
 * region's record is never in an earlier block than an outer one's. */
static void blocks_leave(struct region_recorder *recorder, int count)
{
    struct region_writer *const writer = &recorder->writer;
    struct journal_block *blocks[WRITER_BLOCKS_MAX];
    memcpy(blocks, writer->blocks, sizeof blocks);
    writer_drop(writer, count);
    struct region_frame *frame = frame_top(recorder);
    while (count-- > 0) {
        struct journal_block *const block = blocks[count];
        bool is_needed = false;
        for (; frame && !frame_is_resting(recorder, frame); frame = frame_outer(recorder, frame)) {
            if (frame->record && (uintptr_t)frame->record - (uintptr_t)block >= block->size)
                break;
            frame->block = block;
            is_needed |= frame->record != NULL;
        }
        if (is_needed)
            journal_rest(writer->stream.journal, block);
        else
            journal_release(writer->stream.journal, block);
    }
    recorder->resting = recorder->stack_used;
}

static bool writer_lacks_room(const struct region_writer *writer, size_t size)
{
    return !journal_has_room(&writer->stream, size) && !writer->error;
}

__attribute__((cold, noinline)) static int recorder_make_room(struct region_recorder *recorder,
                                                              size_t frame_size, size_t record_size)
{
    const struct bookkeeping saved = bookkeeping_begin(recorder);
    const int result = stack_make_room(recorder, frame_size);
    if (result == PAPI_OK && writer_lacks_room(&recorder->writer, record_size)) {
        const int count = writer_make_room(&recorder->writer, record_size);
        if (count > 0)
            blocks_leave(recorder, count);
    }
    if (result == PAPI_OK && !recorder->counters.running && frame_size > 0)
        counters_start(&recorder->counters);
    bookkeeping_end(recorder, saved);
    return result;
}

__attribute__((cold, noinline)) static bool recorder_tend(struct region_recorder *recorder)
{
    if (!writer_tending_is_due(&recorder->writer))
        return true;
    const struct bookkeeping saved = bookkeeping_begin(recorder);
    const bool is_safe = writer_tend(&recorder->writer);
    bookkeeping_end(recorder, saved);
    return is_safe;
}

/* Whether the writer's blocks can take a store now. */
static inline bool recorder_can_store(struct region_recorder *recorder)
{
    return !recorder->writer.needs_tending || recorder_tend(recorder);
}

int recorder_begin(struct region_recorder *recorder, const char *name)
{
    const size_t length = strlen(name);
    if (length > REGION_NAME_MAX)
        return fail(PAPI_EINVAL, "the region name '%.40s...' is longer than %d bytes", name, REGION_NAME_MAX);
    struct region_writer *const writer = &recorder->writer;
    const size_t record_size = region_record_size(length) + writer->figures_room;
    const size_t frame_size =
        sizeof(struct region_frame) + recorder->counters.width * sizeof(union cell) + (length | 7) + 1;
    if (recorder->stack_used + frame_size > recorder->stack_capacity || !recorder->counters.running ||
        writer_lacks_room(writer, record_size)) {
        const int result = recorder_make_room(recorder, frame_size, record_size);
        if (result != PAPI_OK)
            return result;
    }

    if (recorder->timeline.lane)
        timeline_enter(&recorder->timeline, name);

    const struct region_frame *const outer = frame_top(recorder);
    const uint32_t parent = outer ? outer->number : NO_PARENT;
    struct region_frame *const frame = frame_at(recorder, recorder->stack_used);
    char *const padded = frame_name(recorder, frame);
    memset(padded + (length & ~(size_t)7), 0, 8);
    memcpy(padded, name, length + 1);
    struct region_record *record = NULL;
    if (!(outer && frame_is_lost(outer)) && recorder_can_store(recorder)) {
        if (writer->keeps_totals)
            record = writer_open_totals(writer, parent, padded, length);
        else if (!writer->error)
            record = writer_open_call(writer, parent, padded, length);
    }
    frame->outer = recorder->top;
    recorder->top = recorder->stack_used;
    recorder->stack_used += frame_size;
    frame->record = record;
    frame->number = record ? record->number : 0;
    frame->read_count = 0;
    frame->epoch = recorder->counters.epoch;
    frame->mark = recorder->others.latest;

    /* The clock is read outside the counters, so that they do not count it. */
    frame->first[0].whole = clock_real_ns();
    if (others_sample_is_due(&recorder->others, frame->first[0].whole)) {
        others_sample(&recorder->others, &frame->mark, frame->first[0].whole);
        frame->first[0].whole = clock_real_ns();
    }
    counters_read(&recorder->counters, frame->first);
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
    struct region_writer *const writer = &recorder->writer;
    if (writer->keeps_totals)
        return PAPI_OK;
    const size_t size = read_record_size(recorder->counters.column_count, recorder->counters.multiplex);
    if (writer_lacks_room(writer, size))
        recorder_make_room(recorder, 0, size);
    const bool can_store = recorder_can_store(recorder);
    counters_read_last(&recorder->counters, recorder->reading);
    const size_t offset = frame_find(recorder, name);
    struct region_frame *const frame = frame_at(recorder, offset);
    if (offset < recorder->discounted)
        counters_discount(&recorder->counters, recorder->reading);
    if (frame->number == NO_PARENT)
        return PAPI_OK;
    frame->read_count++;
    if (!can_store || writer->error || !frame->record)
        return writer_failure(writer);

    struct read_record *const record = journal_end(&writer->stream);
    record->region = frame->number;
    record->number = frame->read_count;
    counters_between(&recorder->counters, frame->first, frame->epoch, recorder->reading, record->figures);
    journal_seal(&record->header, RECORD_READ, size);
    journal_commit(&writer->stream, size);
    return PAPI_OK;
}

static inline void call_seal(const struct region_writer *writer, struct call_record *call,
                             const struct region_frame *frame)
{
    journal_seal(&call->header, frame->read_count ? RECORD_CALL_READ : RECORD_CALL, writer->figures_size);
}

/* Stores the call that is in the recorder's `figures`. */
static void figures_store(struct region_recorder *recorder, const struct region_frame *frame)
{
    const struct region_writer *const writer = &recorder->writer;
    if (writer->keeps_totals) {
        writer_close_totals(writer, frame->record, recorder->figures);
        return;
    }
    struct call_record *const call = figures_of(frame->record);
    memcpy(call->figures, recorder->figures, writer->figures_size - sizeof *call);
    call_seal(writer, call, frame);
}

/* Where a store may need system calls before it and after it. */
__attribute__((cold)) static bool figures_store_carefully(struct region_recorder *recorder,
                                                          const struct region_frame *frame, bool is_resting)
{
    struct region_writer *const writer = &recorder->writer;
    if (!is_resting && !writer_tending_is_due(writer)) {
        figures_store(recorder, frame);
        return true;
    }
    const struct bookkeeping saved = bookkeeping_begin(recorder);
    const bool is_safe =
        is_resting ? journal_wake(frame->record, frame->record->header.size + writer->figures_room) == 0
                   : writer_tend(writer);
    if (is_safe)
        figures_store(recorder, frame);
    if (is_resting)
        frame_leave_block(recorder, frame);
    writer_flush(writer);
    bookkeeping_end(recorder, saved);
    return is_safe;
}

__attribute__((noinline)) static int frame_complete(struct region_recorder *recorder,
                                                    const struct region_frame *frame)
{
    const bool is_resting = frame_is_resting(recorder, frame);
    if (is_resting)
        recorder->resting = recorder->stack_used;
    if (!frame->record)
        return frame_is_lost(frame) ? writer_lose(&recorder->writer) : PAPI_OK;
    counters_between(&recorder->counters, frame->first, frame->epoch, recorder->reading, recorder->figures);
    if (!is_resting && !recorder->writer.needs_tending)
        figures_store(recorder, frame);
    else if (!figures_store_carefully(recorder, frame, is_resting))
        return writer_lose(&recorder->writer);
    return PAPI_OK;
}

__attribute__((noinline)) static void frame_judge(struct region_recorder *recorder,
                                                  struct region_frame *frame, int64_t time)
{
    const char *const name = frame_name(recorder, frame);
    if (frame->record && others_judge(&recorder->others, &frame->mark, name, time)) {
        const struct bookkeeping saved = bookkeeping_begin(recorder);
        log_others(name);
        bookkeeping_end(recorder, saved);
    }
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
    const int64_t time = recorder->reading[0].whole - frame->first[0].whole;

    int result = PAPI_OK;
    const struct region_writer *const writer = &recorder->writer;
    if (!frame->record || writer->keeps_totals || writer->needs_tending ||
        frame_is_resting(recorder, frame)) {
        result = frame_complete(recorder, frame);
    } else {
        struct call_record *const call = figures_of(frame->record);
        counters_between(&recorder->counters, frame->first, frame->epoch, recorder->reading, call->figures);
        call_seal(writer, call, frame);
    }
    if (recorder->timeline.lane)
        timeline_leave(&recorder->timeline);
    if (others_can_judge(&recorder->others, &frame->mark, time))
        frame_judge(recorder, frame, time);
    return result;
}
