#include "regions/log.h"

#include "os/clock.h"
#include "os/failure.h"
#include "os/hash.h"
#include "os/lock.h"
#include "regions/folder.h"
#include "regions/notes.h"
#include "regions/records.h"
#include "regions/settings.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { IN_MEMORY_MAX = 16 << 20, OTHERS_MAX = 16 };

struct spare_stream {
    struct journal_block *block;
    struct spare_stream *next;
};

static struct journal journal;
static _Atomic(struct journal_block *) first_block; /* it counts the lost regions, and so stays mapped */

/* Under LOCK_LEAF. */
static struct log_state {
    struct journal_stream description;
    const char *_Atomic last_note;
    _Atomic uint32_t stream_count;
    uint64_t lost_before; /* while there was no journal */
    struct spare_stream *spares;
    uint64_t others[OTHERS_MAX]; /* the hashes of the names */
} state;

struct journal *log_journal(void)
{
    return first_block ? &journal : NULL;
}

/* The description's blocks are few, and are never released. */
static int description_add(enum region_kind kind, const void *bytes, size_t size)
{
    const size_t room = sizeof(struct journal_record) + size + 7;
    int error = journal_has_room(&state.description, room)
                    ? journal_wake(state.description.block, state.description.block->size)
                    : journal_extend(&state.description, room);
    if (!error)
        error = journal_add(&state.description, kind, bytes, size);
    return error ? error : journal_flush(&journal, state.description.block);
}

static int process_describe(void)
{
    const struct settings *const settings = &region_settings;
    const struct job *const job = folder_job();
    struct process_description process = {
        .started = clock_ns(CLOCK_REALTIME),
        .task = job->task,
        .cycles_per_ns = settings->cycles_per_ns,
        .pid = getpid(),
        .rank = job->rank,
        .ranks = job->size,
        .array_index = job->array_index,
        .max_mhz = settings->max_mhz,
        .min_mhz = settings->min_mhz,
        .column_count = settings->events.column_count,
        .keeps_totals = settings->totals,
        .is_multiplexed = settings->counting.multiplex,
        .version = TALLY_VERSION,
    };
    launcher_ancestry(process.ancestry);
    memcpy(process.job, job->run, sizeof process.job);
    memcpy(process.cpu, settings->cpu, sizeof process.cpu);
    struct utsname system;
    if (uname(&system) == 0)
        snprintf(process.host, sizeof process.host, "%s", system.nodename);
    return description_add(RECORD_PROCESS, &process, sizeof process);
}

/* The facts are those of the figures, which "=instant" or "=delta" may have changed. */
static int column_describe(int index)
{
    const struct column *const column = &region_settings.events.columns[index];
    const char *const texts[] = {column->name, column->component, column->unit,
                                 column->formula ? column->formula : ""};
    size_t size = offsetof(struct column_description, texts);
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        size += strlen(texts[i]) + 1;
    struct column_description *const facts = malloc(size);
    if (!facts)
        return ENOMEM;
    const bool is_level = column->type == COLUMN_INSTANT || column->type == COLUMN_AVERAGE;
    *facts = (struct column_description){
        .index = index,
        .prefix_length = column->event - column->name,
        .type = column->type,
        .is_real = column->real,
        .is_hidden = column->hidden,
        .scope = column->scope,
        .role = column->gauge == is_level ? column->role : TALLY_ROLE_NONE,
        .basis = column->basis,
        .modes = column->modes,
    };
    char *end = facts->texts;
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        end = stpcpy(end, texts[i]) + 1;
    const int error = description_add(RECORD_COLUMN, facts, size);
    free(facts);
    return error;
}

/* `fd` may be -errno. */
static int journal_begin(int fd, const char *path)
{
    int error = fd < 0 ? -fd : journal_init(&journal, fd, path);
    if (error)
        return error;
    state.description = (struct journal_stream){.journal = &journal};
    error = process_describe();
    struct journal_block *const first = state.description.block;
    for (int i = 0; !error && i < region_settings.events.column_count; i++)
        error = column_describe(i);
    if (error) {
        journal_release(&journal, first);
        journal_close(&journal);
        return error;
    }
    first->lost_records = state.lost_before;
    first_block = first;
    return 0;
}

/* Without a file, regions still reach PAPI_REPORT, and the folder is tried again at exit. */
static int journal_make(void)
{
    struct folder_claim claim;
    const int fd = folder_claim(&claim);
    const int error = journal_begin(fd, claim.path);
    if (!error) {
        if (!journal.is_mapped)
            note_keep("%.300s is on a file system that cannot map files, so a process that is killed may "
                      "lose its latest regions",
                      folder_path());
        return 0;
    }
    if (fd >= 0)
        folder_abandon(&claim);
    if (journal_begin(memfd_create("regions", MFD_CLOEXEC), "") != 0)
        return error;
    journal.size_limit = IN_MEMORY_MAX;
    fail_system(error, "cannot keep regions in %.300s", folder_path());
    note_say(
        "%s; they are in memory until a clean exit; set PAPI_OUTPUT_DIRECTORY to a place that can be written",
        failure_text());
    return 0;
}

int log_take_stream(struct journal_stream *stream)
{
    lock_take(LOCK_LEAF);
    const int error = first_block ? 0 : journal_make();
    struct spare_stream *const spare = state.spares;
    if (!error)
        *stream = (struct journal_stream){&journal, spare ? spare->block : NULL};
    if (spare)
        state.spares = spare->next;
    lock_release(LOCK_LEAF);
    free(spare);
    return error;
}

void log_return_stream(struct journal_stream *stream)
{
    struct spare_stream *const spare = stream->block ? malloc(sizeof *spare) : NULL;
    if (spare) {
        journal_flush(&journal, stream->block);
        lock_take(LOCK_LEAF);
        *spare = (struct spare_stream){stream->block, state.spares};
        state.spares = spare;
        lock_release(LOCK_LEAF);
    } else {
        journal_release(&journal, stream->block);
    }
    *stream = (struct journal_stream){0};
}

void log_update(void)
{
    struct journal_block *const first = first_block;
    if (first && first->lost_records)
        journal_flush(&journal, first);
    if (!first || (!note_next(state.last_note) && state.stream_count == journal.stream_count))
        return;
    lock_take(LOCK_LEAF);
    for (const char *note;
         (note = note_next(state.last_note)) && description_add(RECORD_NOTE, note, strlen(note) + 1) == 0;)
        state.last_note = note;
    const uint32_t count = journal.stream_count;
    if (state.stream_count != count && description_add(RECORD_STREAMS, &count, sizeof count) == 0)
        state.stream_count = count;
    lock_release(LOCK_LEAF);
}

void log_others(const char *name)
{
    const uint64_t hash = hash_add_bytes(1, name, strlen(name)) | 1;
    lock_take(LOCK_LEAF);
    int i = 0;
    while (i < OTHERS_MAX && state.others[i] && state.others[i] != hash)
        i++;
    if (first_block && i < OTHERS_MAX && !state.others[i] &&
        description_add(RECORD_OTHERS, name, strlen(name) + 1) == 0)
        state.others[i] = hash;
    lock_release(LOCK_LEAF);
}

void log_lose(void)
{
    if (!first_block) {
        lock_take(LOCK_LEAF);
        state.lost_before++;
        lock_release(LOCK_LEAF);
    }
    struct journal_block *const first = first_block;
    if (first && (!journal.copies_on_write || journal_wake(first, sizeof *first) == 0))
        first->lost_records++;
}

void log_disown(void)
{
    if (first_block)
        journal_close(&journal);
    first_block = NULL;
    /* The list of spare streams is left, since another thread may have been changing it. */
    static void *volatile inherited;
    inherited = state.spares ? state.spares : inherited;
    state = (struct log_state){0};
}
