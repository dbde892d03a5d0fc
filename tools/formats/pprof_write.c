/* Protocol buffers laid end to end read as one, so each sample, location and so on goes out as
 * a profile of its own. Memory then does not follow the size of the file. */
#include "formats/pprof.h"

#include "common/alloc.h"
#include "formats/facts.h"
#include "pprof.pb-c.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

struct pprof_writer {
    gzFile out;
    uint8_t *piece;
    size_t piece_room;

    struct model *model;
    struct hashset strings; /* of name_t, in the file's order */
    uint32_t metric;        /* the one whose facts are being written */
    uint64_t *path;
    size_t path_room;
    double carry[PROFILE_EVENTS_MAX]; /* what rounding has left over */
};

static void piece_write(struct pprof_writer *writer, const Pprof__Profile *piece)
{
    const size_t size = pprof__profile__get_packed_size(piece);
    if (size > writer->piece_room)
        writer->piece = xreallocarray(writer->piece, writer->piece_room = 2 * size, 1);
    gzwrite(writer->out, writer->piece, (unsigned)pprof__profile__pack(piece, writer->piece));
}

#define WRITE_ONE(writer, field, item)                                                                       \
    do {                                                                                                     \
        Pprof__Profile piece = PPROF__PROFILE__INIT;                                                         \
        __typeof__(*piece.field) only = (item);                                                              \
        piece.n_##field = 1;                                                                                 \
        piece.field = &only;                                                                                 \
        piece_write(writer, &piece);                                                                         \
    } while (0)

static int64_t string_of(struct pprof_writer *writer, name_t name)
{
    return hashset_add(&writer->strings, &name);
}

__attribute__((format(printf, 2, 3))) static int64_t string_printed(struct pprof_writer *writer,
                                                                    const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    const name_t name = model_name(writer->model, text);
    free(text);
    return string_of(writer, name);
}

#define COMMENT(writer, ...) WRITE_ONE(writer, comments, string_printed(writer, __VA_ARGS__))

static Pprof__Event event_message(struct pprof_writer *writer, const struct metric *metric)
{
    Pprof__Event event = PPROF__EVENT__INIT;
    event.name = string_printed(writer, "%s", metric->name);
    event.unit_name = string_printed(writer, "%s", metric->unit);
    return event;
}

static void fact_write(const char *key, const char *word, void *context)
{
    struct pprof_writer *writer = context;
    COMMENT(writer, "%s.%u=%s", key, writer->metric, word);
}

static void header_write(struct pprof_writer *writer)
{
    const struct model *model = writer->model;
    Pprof__Profile header = PPROF__PROFILE__INIT;
    Pprof__Event period_event;
    COMMENT(writer, "tally=%d", COMMENTS_VERSION);
    for (writer->metric = 0; writer->metric < model->metric_count; writer->metric++) {
        const struct metric *metric = &model->metrics[writer->metric];
        Pprof__Event message = event_message(writer, metric);
        WRITE_ONE(writer, events, &message);
        if (metric->period >= 0)
            COMMENT(writer, "threshold.%u=%lld", writer->metric, (long long)metric->period);
        if (!metric->is_sample_count)
            facts_visit(metric, fact_write, writer);
        if (metric->period > 0 && !header.period) {
            period_event = message;
            header.period_event = &period_event;
            header.period = metric->period;
        }
    }
    header.started = model->started;
    header.main_event_name = string_printed(writer, "%s", model->metrics[model->main_metric].name);
    piece_write(writer, &header);
    if (model->lost_samples > 0)
        COMMENT(writer, "lost=%.0f", model->lost_samples);
    if (model->throttled > 0)
        COMMENT(writer, "throttled=%.0f", model->throttled);
    for (uint32_t i = 0; i < model->notes.count; i++)
        COMMENT(writer, "problem=%s", note_at(model, i));
}

/* Names the process even if it has no sample. After an exec, that is the last program. */
static void process_write(struct pprof_writer *writer)
{
    const struct model *model = writer->model;
    const struct process *process = &model->processes[model->process_count - 1];
    COMMENT(writer, "host=%s", text_of(model, process->host));
    COMMENT(writer, "command=%s", text_of(model, process->command));
    COMMENT(writer, "pid=%d", process->pid);
    if (process->rank >= 0)
        COMMENT(writer, "rank=%d", process->rank);
    if (process->rank >= 0 && model->expected_ranks > 0)
        COMMENT(writer, "ranks=%lld", model->expected_ranks);
}

/* pprof takes the first mapping for the program's own. */
static uint32_t main_mapping(const struct model *model)
{
    for (uint32_t i = 0; i < model->mappings.count; i++) {
        const char *path = text_of(model, mapping_at(model, i)->path);
        if (*path == '/' && !strstr(strrchr(path, '/'), ".so"))
            return i;
    }
    return 0;
}

static void mapping_write(struct pprof_writer *writer, uint32_t number, bool has_symbols)
{
    const struct mapping *mapping = mapping_at(writer->model, number);
    Pprof__Mapping message = PPROF__MAPPING__INIT;
    message.id = number + 1;
    message.start = mapping->start;
    message.end = mapping->start + mapping->size;
    message.offset = mapping->offset;
    message.file_name = string_of(writer, mapping->path);
    message.build_name = string_of(writer, mapping->build_id);
    message.problem_name = string_of(writer, mapping->problem);
    message.has_functions = message.has_files = message.has_lines = message.has_inlines = has_symbols;
    WRITE_ONE(writer, mappings, &message);
    if (mapping->file_size)
        COMMENT(writer, "file=%u %lld %lld", number + 1, (long long)mapping->file_size,
                (long long)mapping->file_time);
}

static uint64_t function_write(struct pprof_writer *writer, struct hashset *written,
                               const struct frame *frame)
{
    const uint32_t next = written->count, number = hashset_add(written, frame);
    if (number == next) {
        Pprof__Function message = PPROF__FUNCTION__INIT;
        message.id = number + 1;
        message.name = string_of(writer, frame->function);
        message.symbol_name = string_of(writer, frame->symbol);
        message.file_name = string_of(writer, frame->file);
        message.file_version_name = string_of(writer, frame->file_version);
        message.declaration_name = string_of(writer, frame->declaration.file);
        message.declaration_line = frame->declaration.line;
        WRITE_ONE(writer, functions, &message);
    }
    return number + 1;
}

static void location_write(struct pprof_writer *writer, struct hashset *functions, uint32_t number)
{
    const struct model *model = writer->model;
    const struct location *location = location_at(model, number);
    Pprof__Location message = PPROF__LOCATION__INIT;
    message.id = number + 1;
    message.address = location->offset;
    if (location->mapping != NONE) {
        const struct mapping *mapping = mapping_at(model, location->mapping);
        message.mapping = location->mapping + 1;
        message.address += mapping->start - mapping->offset;
    }
    for (uint32_t frame = location->frame; frame != NONE; frame = frame_at(model, frame)->outer) {
        Pprof__Line *line = xcalloc(1, sizeof *line);
        pprof__line__init(line);
        line->function = function_write(writer, functions, frame_at(model, frame));
        line->number = frame_at(model, frame)->line;
        message.lines = array_grow(message.lines, message.n_lines, sizeof(void *));
        message.lines[message.n_lines++] = line;
    }
    WRITE_ONE(writer, locations, &message);
    for (size_t i = 0; i < message.n_lines; i++)
        free(message.lines[i]);
    free(message.lines);
}

static void code_write(struct pprof_writer *writer)
{
    const struct model *model = writer->model;
    bool *lacks_symbols = xcalloc(model->mappings.count + 1, sizeof *lacks_symbols);
    struct hashset functions = HASHSET_OF(struct frame, line);
    for (uint32_t i = 0; i < model->locations.count; i++) {
        location_write(writer, &functions, i);
        if (location_at(model, i)->mapping != NONE && location_at(model, i)->frame == NONE)
            lacks_symbols[location_at(model, i)->mapping] = true;
    }
    const uint32_t first = main_mapping(model);
    for (uint32_t i = 0; i < model->mappings.count; i++) {
        const uint32_t number = (first + i) % model->mappings.count;
        mapping_write(writer, number, !lacks_symbols[number]);
    }
    hashset_free(&functions);
    free(lacks_symbols);
}

struct sample_labels {
    Pprof__Label items[9], *pointers[9];
    size_t count;
};

static void label_add(struct pprof_writer *writer, struct sample_labels *labels, const char *key,
                      int64_t value)
{
    Pprof__Label *label = labels->pointers[labels->count] = &labels->items[labels->count];
    labels->count++;
    pprof__label__init(label);
    label->key_name = string_printed(writer, "%s", key);
    label->value_name = value;
}

/* Numbers go as text, since pprof drops a numeric label that is zero. */
static void labels_fill(struct pprof_writer *writer, struct sample_labels *labels,
                        const struct sample *sample)
{
    const struct track track = sample->track;
    const struct slice *slice = slice_at(writer->model, sample->slice);
    const char *thread_name = model_thread_name(writer->model, track);
    const struct process *process = &writer->model->processes[track.process];
    labels->count = 0;
    label_add(writer, labels, "host", string_of(writer, process->host));
    label_add(writer, labels, "command", string_of(writer, process->command));
    label_add(writer, labels, "pid", string_printed(writer, "%d", process->pid));
    if (track.thread >= 0)
        label_add(writer, labels, "thread", string_printed(writer, "%d", track.thread));
    if (process->rank >= 0)
        label_add(writer, labels, "rank", string_printed(writer, "%d", process->rank));
    if (*thread_name)
        label_add(writer, labels, "thread_name", string_printed(writer, "%s", thread_name));
    if (sample->state)
        label_add(writer, labels, "state", string_printed(writer, "%s", thread_state_name(sample->state)));
    if (sample->slice) {
        label_add(writer, labels, "start_ns", string_printed(writer, "%lld", (long long)slice->start));
        label_add(writer, labels, "end_ns", string_printed(writer, "%lld", (long long)slice->end));
    }
}

static void sample_write(struct pprof_writer *writer, uint32_t path, const double *values,
                         struct sample_labels *labels)
{
    const struct model *model = writer->model;
    int64_t rounded[PROFILE_EVENTS_MAX];
    for (uint32_t i = 0; i < model->metric_count; i++) {
        const double exact = values[i] ? fmin(fmax(values[i] + writer->carry[i], -0x1p62), 0x1p62) : 0;
        rounded[i] = llround(exact);
        if (values[i])
            writer->carry[i] = exact - (double)rounded[i];
    }
    Pprof__Sample message = PPROF__SAMPLE__INIT;
    for (; path != NONE; path = context_at(model, path)->parent) {
        if (message.n_locations == writer->path_room)
            writer->path = xreallocarray(writer->path, writer->path_room += 4096, sizeof *writer->path);
        writer->path[message.n_locations++] = context_at(model, path)->location + 1;
    }
    message.locations = writer->path;
    message.n_values = model->metric_count;
    message.values = rounded;
    message.n_labels = labels->count;
    message.labels = labels->pointers;
    WRITE_ONE(writer, samples, &message);
}

static void samples_write(struct pprof_writer *writer)
{
    const struct model *model = writer->model;
    struct sample_labels labels;
    for (size_t i = 0; i < model->sample_count; i++) {
        const struct sample *sample = &model->samples[i];
        if (i == 0 || sample->slice != sample[-1].slice || sample->state != sample[-1].state ||
            memcmp(&sample->track, &sample[-1].track, sizeof sample->track) != 0)
            labels_fill(writer, &labels, sample);
        sample_write(writer, sample->context, values_of(model, i), &labels);
    }
}

static void samples_write_merged(struct pprof_writer *writer)
{
    const struct model *model = writer->model;
    const size_t width = model->metric_count;
    double *sums = xcalloc(model->contexts.count + 1, width * sizeof *sums);
    bool *sampled = xcalloc(model->contexts.count + 1, sizeof *sampled);
    for (size_t i = 0; i < model->sample_count; i++) {
        sampled[model->samples[i].context] = true;
        for (size_t event = 0; event < width; event++)
            sums[model->samples[i].context * width + event] += values_of(model, i)[event];
    }
    for (uint32_t path = 0; path < model->contexts.count; path++)
        if (sampled[path])
            sample_write(writer, path, sums + path * width, &(struct sample_labels){.count = 0});
    free(sums);
    free(sampled);
}

bool pprof_write(struct model *model, bool by_track, int fd)
{
    /* zlib's usual level takes twice the time, for a tenth less. */
    struct pprof_writer writer = {
        .out = gzdopen(dup(fd), "wb3"), .model = model, .strings = HASHSET_OF_WHOLE(name_t)};
    if (!writer.out)
        return false;
    string_of(&writer, 0);
    header_write(&writer);
    code_write(&writer);
    if (by_track) {
        process_write(&writer);
        samples_write(&writer);
    } else {
        if (model->is_partial || model->was_partial || model->missing_ranks)
            COMMENT(&writer, "partial=%d", 1);
        samples_write_merged(&writer);
    }
    for (uint32_t i = 0; i < writer.strings.count; i++) {
        const char *text = text_of(model, ((name_t *)writer.strings.items)[i]);
        WRITE_ONE(&writer, strings, ((ProtobufCBinaryData){strlen(text), (uint8_t *)text}));
    }
    hashset_free(&writer.strings);
    free(writer.piece);
    free(writer.path);
    int error;
    gzerror(writer.out, &error);
    return gzclose(writer.out) == Z_OK && error == Z_OK;
}
