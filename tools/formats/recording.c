#include "formats/recording.h"

#include "common/alloc.h"
#include "formats/journal_v1.h"
#include "formats/pprof.h"
#include "os/journal_scan.h"

#include <math.h>
#include <stdlib.h>

enum record_kind {
    KIND_STRING = JOURNAL_PROFILE_KINDS,
    KIND_METRIC,
    KIND_MAPPING,
    KIND_LOCATION,
    KIND_CONTEXT,
    KIND_PROCESS,
    KIND_NOTE,
    KIND_SAMPLE,
};

/* The records of each kind are numbered from 0, and refer to each other by those numbers. A string is its
 * bytes and a zero, and a note is a name_t. */
struct metric_record {
    int64_t period;
    name_t name, unit, formula;
    uint8_t scope, role, basis, modes;
    uint8_t is_sample_count, is_main, unused[6];
};

struct mapping_record {
    name_t path, build_id;
    int64_t file_size, file_time;
    uint64_t offset, start, size;
};

struct location_record {
    uint64_t offset;
    uint32_t mapping; /* or NONE, */
    name_t name;      /* for a frame that stands for no code */
};

struct process_record {
    int64_t started;
    name_t host, command;
    int32_t rank, pid, ranks, unused;
};

/* It ends after the model's number of values. */
struct sample_record {
    struct slice slice;
    uint32_t context, process;
    int32_t thread;
    uint32_t state;
    double values[PROFILE_EVENTS_MAX];
};

/* Writing */

#define RECORD_ADD(writer, kind, record) journal_add(&(writer)->stream, kind, &(record), sizeof(record))

static int metric_write(struct recording_writer *writer, const struct model *model, uint32_t number)
{
    const struct metric *metric = &model->metrics[number];
    const struct metric_record record = {.period = metric->period,
                                         .name = hashset_find(&model->strings, &metric->name),
                                         .unit = hashset_find(&model->strings, &metric->unit),
                                         .formula = hashset_find(&model->strings, &metric->formula),
                                         .scope = metric->scope,
                                         .role = metric->role,
                                         .basis = metric->basis,
                                         .modes = metric->modes,
                                         .is_sample_count = metric->is_sample_count,
                                         .is_main = number == model->main_metric};
    return RECORD_ADD(writer, KIND_METRIC, record);
}

static int code_write(struct recording_writer *writer, const struct model *model)
{
    int error = 0;
    for (; !error && writer->mappings < model->mappings.count; writer->mappings++) {
        const struct mapping *it = mapping_at(model, writer->mappings);
        const struct mapping_record record = {it->path,   it->build_id, it->file_size, it->file_time,
                                              it->offset, it->start,    it->size};
        error = RECORD_ADD(writer, KIND_MAPPING, record);
    }
    for (; !error && writer->locations < model->locations.count; writer->locations++) {
        const struct location *it = location_at(model, writer->locations);
        const struct location_record record = {it->offset, it->mapping,
                                               it->given == NONE ? 0 : frame_at(model, it->given)->function};
        error = RECORD_ADD(writer, KIND_LOCATION, record);
    }
    for (; !error && writer->contexts < model->contexts.count; writer->contexts++)
        error = RECORD_ADD(writer, KIND_CONTEXT, *context_at(model, writer->contexts));
    return error;
}

int recording_write(struct recording_writer *writer, const struct model *model, struct sample sample,
                    struct slice slice, const double *values)
{
    int error = 0;
    for (; !error && writer->strings < model->strings.count; writer->strings++) {
        const char *text = text_of(model, writer->strings);
        error = journal_add(&writer->stream, KIND_STRING, text, strlen(text) + 1);
    }
    for (; !error && writer->metrics < model->metric_count; writer->metrics++)
        error = metric_write(writer, model, writer->metrics);
    error = error ? error : code_write(writer, model);
    for (; !error && writer->processes < model->process_count; writer->processes++) {
        const struct process *it = &model->processes[writer->processes];
        const struct process_record record = {
            model->started, it->host, it->command, it->rank, it->pid, (int32_t)model->expected_ranks, 0};
        error = RECORD_ADD(writer, KIND_PROCESS, record);
    }
    for (; !error && writer->notes < model->notes.count; writer->notes++)
        error = RECORD_ADD(writer, KIND_NOTE, ((const name_t *)model->notes.items)[writer->notes]);
    struct sample_record record = {
        slice, sample.context, sample.track.process, sample.track.thread, sample.state, {0}};
    const size_t size = model->metric_count * sizeof *values;
    memcpy(record.values, values, size);
    return error ? error
                 : journal_add(&writer->stream, KIND_SAMPLE, &record,
                               offsetof(struct sample_record, values) + size);
}

/* Reading */

/* For each record of a kind, its number in the model. */
struct renumbering {
    uint32_t *numbers;
    uint32_t count;
};

struct recording_reader {
    struct model *model;
    struct renumbering strings, mappings, locations, contexts, processes;
    struct metric metrics[PROFILE_EVENTS_MAX];
    uint32_t metric_count, main_metric;
    bool is_unsound, has_other_events;
};

static void number_add(struct renumbering *table, uint32_t number)
{
    table->numbers = array_grow(table->numbers, table->count, sizeof number);
    table->numbers[table->count++] = number;
}

static uint32_t number_of(struct recording_reader *reader, const struct renumbering *table, uint32_t number)
{
    reader->is_unsound |= number >= table->count;
    return number < table->count ? table->numbers[number] : 0;
}

static name_t name_of(struct recording_reader *reader, name_t name)
{
    return number_of(reader, &reader->strings, name);
}

static void metric_read(struct recording_reader *reader, const struct metric_record *record)
{
    const struct model *model = reader->model;
    struct metric metric = metric_plain(text_of(model, name_of(reader, record->name)),
                                        text_of(model, name_of(reader, record->unit)));
    metric.formula = text_of(model, name_of(reader, record->formula));
    metric.period = record->period;
    metric.scope = record->scope;
    metric.role = record->role;
    metric.basis = record->basis;
    metric.modes = record->modes;
    metric.is_sample_count = record->is_sample_count;
    reader->is_unsound |= reader->metric_count == PROFILE_EVENTS_MAX || reader->processes.count > 0 ||
                          !tally_scope_name(metric.scope) || !tally_role_name(metric.role) ||
                          !tally_basis_name(metric.basis);
    if (reader->is_unsound)
        return;
    reader->main_metric = record->is_main ? reader->metric_count : reader->main_metric;
    reader->metrics[reader->metric_count++] = metric;
}

static void mapping_read(struct recording_reader *reader, const struct mapping_record *record)
{
    const struct mapping mapping = {.path = name_of(reader, record->path),
                                    .build_id = name_of(reader, record->build_id),
                                    .file_size = record->file_size,
                                    .file_time = record->file_time,
                                    .offset = record->offset,
                                    .start = record->start,
                                    .size = record->size};
    number_add(&reader->mappings, hashset_add(&reader->model->mappings, &mapping));
}

static void location_read(struct recording_reader *reader, const struct location_record *record)
{
    struct model *model = reader->model;
    const struct frame frame = {.function = name_of(reader, record->name), .outer = NONE};
    const uint32_t mapping =
        record->mapping == NONE ? NONE : number_of(reader, &reader->mappings, record->mapping);
    if (!reader->is_unsound)
        number_add(&reader->locations,
                   model_location(model, mapping, record->offset,
                                  mapping == NONE ? hashset_add(&model->frames, &frame) : NONE));
}

static void context_read(struct recording_reader *reader, const struct context *record)
{
    const uint32_t parent =
        record->parent == NONE ? NONE : number_of(reader, &reader->contexts, record->parent);
    const uint32_t location = number_of(reader, &reader->locations, record->location);
    if (!reader->is_unsound)
        number_add(&reader->contexts, model_context(reader->model, parent, location));
}

static void process_read(struct recording_reader *reader, const struct process_record *record)
{
    struct model *model = reader->model;
    const struct process process = {.host = name_of(reader, record->host),
                                    .command = name_of(reader, record->command),
                                    .rank = record->rank < 0 ? -1 : record->rank,
                                    .pid = record->pid < 0 ? -1 : record->pid};
    reader->is_unsound |= reader->metric_count == 0;
    if (reader->is_unsound)
        return;
    if (reader->processes.count == 0 &&
        !model_use_metrics(model, reader->metrics, reader->metric_count, reader->main_metric)) {
        reader->has_other_events = reader->is_unsound = true;
        return;
    }
    number_add(&reader->processes, model_add_process(model, &process));
    model_note_start(model, record->started);
    model->expected_ranks = record->ranks > model->expected_ranks ? record->ranks : model->expected_ranks;
}

static void sample_read(struct recording_reader *reader, const struct sample_record *record)
{
    struct sample sample = {.context = number_of(reader, &reader->contexts, record->context),
                            .track = {number_of(reader, &reader->processes, record->process), record->thread},
                            .state = record->state};
    reader->is_unsound |=
        record->state >= STATE_COUNT || record->slice.start < 0 || record->slice.end <= record->slice.start;
    for (uint32_t i = 0; i < reader->metric_count; i++)
        reader->is_unsound |= !(fabs(record->values[i]) < 0x1p63);
    if (reader->is_unsound)
        return;
    sample.slice = model_slice(reader->model, record->slice.start, record->slice.end);
    model_add_sample(reader->model, sample, record->values);
}

static void record_read(struct recording_reader *reader, const struct journal_record *record)
{
    const size_t size = record->size - sizeof *record;
    if (record->kind == KIND_STRING) {
        char *text = xstrndup((const char *)(record + 1), strnlen((const char *)(record + 1), size));
        number_add(&reader->strings, model_name(reader->model, text));
        free(text);
        return;
    }
    union {
        struct sample_record sample; /* the largest */
        struct metric_record metric;
        struct mapping_record mapping;
        struct location_record location;
        struct context context;
        struct process_record process;
        name_t note;
    } body = {0};
    memcpy(&body, record + 1, size < sizeof body ? size : sizeof body);
    if (record->kind == KIND_METRIC)
        metric_read(reader, &body.metric);
    else if (record->kind == KIND_MAPPING)
        mapping_read(reader, &body.mapping);
    else if (record->kind == KIND_LOCATION)
        location_read(reader, &body.location);
    else if (record->kind == KIND_CONTEXT)
        context_read(reader, &body.context);
    else if (record->kind == KIND_PROCESS)
        process_read(reader, &body.process);
    else if (record->kind == KIND_NOTE && name_of(reader, body.note))
        model_note(reader->model, "%s", text_of(reader->model, name_of(reader, body.note)));
    else if (record->kind == KIND_SAMPLE)
        sample_read(reader, &body.sample);
}

const char *recording_read(struct model *model, const uint8_t *bytes, size_t size)
{
    if (size < sizeof(struct journal_block) ||
        ((const struct journal_block *)bytes)->version != JOURNAL_VERSION)
        return journal_v1_read(model, bytes, size);
    struct recording_reader reader = {.model = model};
    struct journal_scan scan = {.bytes = bytes, .size = size};
    /* The numbers of the records after a gap are not known. */
    for (const struct journal_record *record;
         !reader.is_unsound && (record = journal_next(&scan)) && !scan.is_damaged;)
        record_read(&reader, record);
    const bool is_damaged = reader.is_unsound || scan.is_damaged, has_any = reader.processes.count > 0;
    struct renumbering *tables[] = {&reader.strings, &reader.mappings, &reader.locations, &reader.contexts,
                                    &reader.processes};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        free(tables[i]->numbers);
    if (!has_any)
        return reader.has_other_events ? EVENTS_DIFFER : is_damaged ? "it is damaged" : NULL;
    model->is_partial |= is_damaged;
    model_note(model, is_damaged
                          ? "A recording's journal is damaged, so the end of its run is missing."
                          : "A recording has not ended, or was killed; it is shown as far as it went.");
    return NULL;
}
