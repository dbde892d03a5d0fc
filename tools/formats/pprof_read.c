#include "formats/pprof.h"

#include "common/alloc.h"
#include "formats/facts.h"
#include "formats/importer.h"
#include "formats/input.h"
#include "pprof.pb-c.h"

#include <stdlib.h>
#include <string.h>

#define DAMAGED                                                                                              \
    "it is damaged, or is not a pprof profile, a report on regions or the output of `tally stat --json`"

/* Unpacked messages can be hundreds of times the size of their bytes. */
#define MESSAGE_MEMORY_MAX (2 * INPUT_SIZE_MAX)

enum id_table { MAPPINGS, FUNCTIONS, LOCATIONS };

/* From an id in the file to a place in one of its tables. */
struct pprof_id {
    uint64_t table, id;
    size_t place;
};

struct pprof_reader {
    struct model *model;
    const Pprof__Profile *file; /* without its samples */
    const uint8_t *bytes;
    size_t size;
    ProtobufCAllocator *allocator;
    struct hashset ids, processes;
    name_t *names;
    uint32_t *mappings, *locations; /* in the profile, for each place in the file */
};

/* Each sample spells out its whole path, so together they can be far larger than the tree that they make.
 * They are therefore taken from the file's outermost fields one at a time. */
struct wire_field {
    bool is_sample;
    size_t body, end;
};

static bool varint_read(const uint8_t *bytes, size_t size, size_t *at, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64 && *at < size; shift += 7) {
        *value |= (uint64_t)(bytes[*at] & 0x7f) << shift;
        if (bytes[(*at)++] < 0x80)
            return true;
    }
    return false;
}

static bool field_read(const uint8_t *bytes, size_t size, size_t at, struct wire_field *field)
{
    enum { SAMPLES_FIELD = 2 };
    uint64_t tag, length = 0;
    if (!varint_read(bytes, size, &at, &tag))
        return false;
    const ProtobufCWireType type = tag & 7;
    if (type == PROTOBUF_C_WIRE_TYPE_64BIT || type == PROTOBUF_C_WIRE_TYPE_32BIT)
        length = type == PROTOBUF_C_WIRE_TYPE_64BIT ? 8 : 4;
    else if (!varint_read(bytes, size, &at, &length))
        return false;
    length = type == PROTOBUF_C_WIRE_TYPE_VARINT ? 0 : length;
    *field = (struct wire_field){tag == (SAMPLES_FIELD << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED), at,
                                 at + length};
    return length <= size - at;
}

static void sample_free(const struct pprof_reader *reader, Pprof__Sample *sample)
{
    if (sample)
        pprof__sample__free_unpacked(sample, reader->allocator);
}

/* Replaces `*sample` with the next, or with NULL if that is damaged. False after the last. */
static bool sample_next(const struct pprof_reader *reader, size_t *at, Pprof__Sample **sample)
{
    sample_free(reader, *sample);
    *sample = NULL;
    for (struct wire_field field;
         *at < reader->size && field_read(reader->bytes, reader->size, *at, &field);) {
        *at = field.end;
        if (field.is_sample) {
            *(size_t *)reader->allocator->allocator_data = MESSAGE_MEMORY_MAX;
            *sample =
                pprof__sample__unpack(reader->allocator, field.end - field.body, reader->bytes + field.body);
            return true;
        }
    }
    return false;
}

static Pprof__Profile *unpack_without_samples(ProtobufCAllocator *allocator, const uint8_t *bytes,
                                              size_t size)
{
    uint8_t *const rest = xcalloc(size, 1);
    size_t at = 0, length = 0;
    for (struct wire_field field; at < size && field_read(bytes, size, at, &field); at = field.end) {
        if (!field.is_sample) {
            memcpy(rest + length, bytes + at, field.end - at);
            length += field.end - at;
        }
    }
    Pprof__Profile *const file = at == size ? pprof__profile__unpack(allocator, length, rest) : NULL;
    free(rest);
    return file;
}

static bool is_string(const struct pprof_reader *reader, int64_t string)
{
    return (uint64_t)string < reader->file->n_strings;
}

static size_t place_of(const struct pprof_reader *reader, enum id_table table, uint64_t id)
{
    const uint32_t number = hashset_find(&reader->ids, &(struct pprof_id){.table = table, .id = id});
    const struct pprof_id *const ids = reader->ids.items;
    return ids && number != NONE ? ids[number].place : SIZE_MAX;
}

static bool id_add(struct pprof_reader *reader, enum id_table table, uint64_t id, size_t place)
{
    const uint32_t next = reader->ids.count;
    return id != 0 && hashset_add(&reader->ids, &(struct pprof_id){table, id, place}) == next;
}

static bool location_valid(const struct pprof_reader *reader, const Pprof__Location *location)
{
    for (size_t i = 0; i < location->n_lines; i++)
        if (place_of(reader, FUNCTIONS, location->lines[i]->function) == SIZE_MAX)
            return false;
    return !location->mapping || place_of(reader, MAPPINGS, location->mapping) != SIZE_MAX;
}

static bool sample_valid(const struct pprof_reader *reader, const Pprof__Sample *sample)
{
    for (size_t i = 0; i < sample->n_locations; i++)
        if (place_of(reader, LOCATIONS, sample->locations[i]) == SIZE_MAX)
            return false;
    for (size_t i = 0; i < sample->n_labels; i++)
        if (!is_string(reader, sample->labels[i]->key_name) ||
            !is_string(reader, sample->labels[i]->value_name))
            return false;
    return sample->n_values == reader->file->n_events;
}

/* Checks every reference first, so that nothing of a bad file gets into the profile. */
static bool file_valid(struct pprof_reader *reader)
{
    const Pprof__Profile *file = reader->file;
    bool valid = file->n_strings > 0 && file->strings[0].len == 0 && file->n_events > 0 &&
                 is_string(reader, file->main_event_name);
    for (size_t i = 0; valid && i < file->n_events; i++)
        valid = is_string(reader, file->events[i]->name) && is_string(reader, file->events[i]->unit_name);
    for (size_t i = 0; valid && i < file->n_comments; i++)
        valid = is_string(reader, file->comments[i]);
    for (size_t i = 0; valid && i < file->n_mappings; i++)
        valid = id_add(reader, MAPPINGS, file->mappings[i]->id, i) &&
                is_string(reader, file->mappings[i]->file_name) &&
                is_string(reader, file->mappings[i]->build_name) &&
                is_string(reader, file->mappings[i]->problem_name);
    for (size_t i = 0; valid && i < file->n_functions; i++) {
        const Pprof__Function *function = file->functions[i];
        valid = id_add(reader, FUNCTIONS, function->id, i) && is_string(reader, function->name) &&
                is_string(reader, function->symbol_name) && is_string(reader, function->file_name) &&
                is_string(reader, function->declaration_name) &&
                is_string(reader, function->file_version_name);
    }
    for (size_t i = 0; valid && i < file->n_locations; i++)
        valid = id_add(reader, LOCATIONS, file->locations[i]->id, i) &&
                location_valid(reader, file->locations[i]);
    Pprof__Sample *sample = NULL;
    for (size_t at = 0; valid && sample_next(reader, &at, &sample);)
        valid = sample && sample_valid(reader, sample);
    sample_free(reader, sample);
    return valid;
}

static const char *string_at(const struct pprof_reader *reader, int64_t string)
{
    return text_of(reader->model, reader->names[string]);
}

/* The value in a comment, if it has this key. */
static const char *comment_value(const struct pprof_reader *reader, size_t comment, const char *key)
{
    const char *text = string_at(reader, reader->file->comments[comment]);
    const size_t length = strlen(key);
    return strncmp(text, key, length) == 0 && text[length] == '=' ? text + length + 1 : NULL;
}

static const char *comment_find(const struct pprof_reader *reader, const char *key)
{
    const char *value = NULL;
    for (size_t i = 0; !value && i < reader->file->n_comments; i++)
        value = comment_value(reader, i, key);
    return value ? value : "";
}

/* -1 unless `text` is a number from 0 to `most`. */
static long long number_in(const char *text, long long most)
{
    char *end;
    const long long number = strtoll(text, &end, 10);
    return end == text || *end || number < 0 || number > most ? -1 : number;
}

/* A fact's comment is KEY.N=WORD, for event N. */
static const char *events_read(struct pprof_reader *reader)
{
    const Pprof__Profile *file = reader->file;
    struct metric metrics[PROFILE_EVENTS_MAX];
    bool has_facts[PROFILE_EVENTS_MAX] = {0}, is_unknown = false;
    uint32_t main_metric = (uint32_t)file->n_events - 1;
    for (uint32_t i = 0; i < file->n_events; i++) {
        metrics[i] = metric_plain(string_at(reader, file->events[i]->name),
                                  string_at(reader, file->events[i]->unit_name));
        metrics[i].is_sample_count = strcmp(metrics[i].name, NAME_SAMPLES) == 0;
        if (reader->names[file->events[i]->name] == reader->names[file->main_event_name])
            main_metric = i;
    }
    for (size_t i = 0; i < file->n_comments; i++) {
        const char *const comment = string_at(reader, file->comments[i]);
        char key[16], *word;
        const size_t length = strcspn(comment, ".=");
        const unsigned long index = strtoul(comment + length + (comment[length] == '.'), &word, 10);
        if (comment[length] != '.' || length >= sizeof key || *word++ != '=' || index >= file->n_events)
            continue;
        snprintf(key, sizeof key, "%.*s", (int)length, comment);
        has_facts[index] |= strcmp(key, "aggregation") == 0;
        if (strcmp(key, "threshold") == 0)
            metrics[index].period = number_in(word, INT64_MAX);
        else if (strcmp(key, "formula") == 0)
            metrics[index].formula = word;
        else
            fact_set(&metrics[index], key, word, &is_unknown);
    }
    for (uint32_t i = 0; i < file->n_events; i++) {
        is_unknown |= !metric_is_sum(&metrics[i]);
        if (!has_facts[i])
            importer_guess(&metrics[i], NULL, true);
    }
    if (is_unknown || number_in(comment_find(reader, "tally"), INT64_MAX) > COMMENTS_VERSION)
        return "it is from a later version of Tally";
    return model_use_metrics(reader->model, metrics, (uint32_t)file->n_events, main_metric) ? NULL
                                                                                            : EVENTS_DIFFER;
}

static void mappings_read(struct pprof_reader *reader)
{
    const Pprof__Profile *file = reader->file;
    struct mapping *mappings = xcalloc(file->n_mappings + 1, sizeof *mappings);
    for (size_t i = 0; i < file->n_comments; i++) {
        /* file=MAPPING SIZE TIME */
        char *rest = (char *)comment_value(reader, i, "file");
        const size_t place = rest ? place_of(reader, MAPPINGS, strtoull(rest, &rest, 10)) : SIZE_MAX;
        if (place != SIZE_MAX) {
            mappings[place].file_size = strtoll(rest, &rest, 10);
            mappings[place].file_time = strtoll(rest, &rest, 10);
        }
    }
    for (size_t i = 0; i < file->n_mappings; i++) {
        const Pprof__Mapping *given = file->mappings[i];
        mappings[i].path = reader->names[given->file_name];
        mappings[i].build_id = reader->names[given->build_name];
        mappings[i].offset = given->offset;
        mappings[i].start = given->start;
        mappings[i].size = given->end - given->start;
        reader->mappings[i] = hashset_add(&reader->model->mappings, &mappings[i]);
        if (given->problem_name)
            mapping_at(reader->model, reader->mappings[i])->problem = reader->names[given->problem_name];
    }
    free(mappings);
}

static uint32_t location_read(struct pprof_reader *reader, const Pprof__Location *location)
{
    uint32_t frame = NONE;
    for (size_t i = location->n_lines; i--;) {
        const Pprof__Line *line = location->lines[i];
        const Pprof__Function *function =
            reader->file->functions[place_of(reader, FUNCTIONS, line->function)];
        frame = hashset_add(&reader->model->frames,
                            &(struct frame){.function = reader->names[function->name],
                                            .symbol = reader->names[function->symbol_name],
                                            .file = reader->names[function->file_name],
                                            .file_version = reader->names[function->file_version_name],
                                            .declaration = {reader->names[function->declaration_name],
                                                            (uint32_t)function->declaration_line},
                                            .line = (uint32_t)line->number,
                                            .outer = frame});
    }
    if (!location->mapping)
        return model_location(reader->model, NONE, location->address, frame);
    const size_t place = place_of(reader, MAPPINGS, location->mapping);
    const Pprof__Mapping *mapping = reader->file->mappings[place];
    return model_location(reader->model, reader->mappings[place],
                          location->address - mapping->start + mapping->offset, frame);
}

/* An exec gives a file a second process. */
static uint32_t process_add(struct pprof_reader *reader, const struct process *process)
{
    const uint32_t next = reader->processes.count, number = hashset_add(&reader->processes, process);
    if (number == next)
        model_add_process(reader->model, process);
    return reader->model->process_count - reader->processes.count + number;
}

static enum thread_state state_named(const char *name)
{
    enum thread_state state = STATE_COUNT - 1;
    while (state != STATE_UNKNOWN && strcmp(name, thread_state_name(state)) != 0)
        state--;
    return state;
}

static void sample_read(struct pprof_reader *reader, const Pprof__Sample *sample, struct process process)
{
    struct model *model = reader->model;
    int32_t thread = -1;
    long long start = -1, end = -1;
    name_t thread_name = 0;
    enum thread_state state = STATE_UNKNOWN;
    for (size_t i = 0; i < sample->n_labels; i++) {
        const char *key = string_at(reader, sample->labels[i]->key_name);
        const name_t value = reader->names[sample->labels[i]->value_name];
        int32_t *number = strcmp(key, "thread") == 0 ? &thread
                          : strcmp(key, "pid") == 0  ? &process.pid
                          : strcmp(key, "rank") == 0 ? &process.rank
                                                     : NULL;
        if (number)
            *number = (int32_t)number_in(text_of(model, value), INT32_MAX);
        else if (strcmp(key, "host") == 0)
            process.host = value;
        else if (strcmp(key, "command") == 0)
            process.command = value;
        else if (strcmp(key, "thread_name") == 0)
            thread_name = value;
        else if (strcmp(key, "state") == 0)
            state = state_named(text_of(model, value));
        else if (strcmp(key, "start_ns") == 0 || strcmp(key, "end_ns") == 0)
            *(*key == 's' ? &start : &end) = number_in(text_of(model, value), INT64_MAX);
    }
    uint32_t context = sample->n_locations ? NONE : model_named_context(model, NONE, NAME_INCOMPLETE);
    for (size_t i = sample->n_locations; i--;)
        context = model_context(model, context,
                                reader->locations[place_of(reader, LOCATIONS, sample->locations[i])]);
    double values[PROFILE_EVENTS_MAX];
    for (size_t i = 0; i < sample->n_values; i++)
        values[i] = (double)sample->values[i];
    const struct track track = {process_add(reader, &process), thread};
    if (thread_name)
        model_name_thread(model, track, text_of(model, thread_name));
    model_add_sample(model,
                     (struct sample){context, track,
                                     start >= 0 && end > start ? model_slice(model, start, end) : 0, state},
                     values);
}

static void troubles_read(struct pprof_reader *reader)
{
    struct model *model = reader->model;
    const long long lost = number_in(comment_find(reader, "lost"), INT64_MAX);
    const long long throttled = number_in(comment_find(reader, "throttled"), INT64_MAX);
    const long long ranks = number_in(comment_find(reader, "ranks"), INT32_MAX);
    model->was_partial |= number_in(comment_find(reader, "partial"), 1) == 1;
    model->lost_samples += lost > 0 ? (double)lost : 0;
    model->throttled += throttled > 0 ? (double)throttled : 0;
    model->expected_ranks = ranks > model->expected_ranks ? ranks : model->expected_ranks;
    for (size_t i = 0; i < reader->file->n_comments; i++)
        if (comment_value(reader, i, "problem"))
            model_note(model, "%s", comment_value(reader, i, "problem"));
}

static const char *file_read(struct pprof_reader *reader)
{
    struct model *model = reader->model;
    const Pprof__Profile *file = reader->file;
    if (!file_valid(reader))
        return DAMAGED;
    if (file->n_events > PROFILE_EVENTS_MAX)
        return "it has more than 32 events";
    for (size_t i = 1; i < file->n_strings; i++) {
        char *text =
            xstrndup(file->strings[i].len ? (const char *)file->strings[i].data : "", file->strings[i].len);
        reader->names[i] = model_name(model, text);
        free(text);
    }
    const char *const problem = events_read(reader);
    if (problem)
        return problem;

    mappings_read(reader);
    for (size_t i = 0; i < file->n_locations; i++)
        reader->locations[i] = location_read(reader, file->locations[i]);
    const struct process process = {
        .host = model_name(model, comment_find(reader, "host")),
        .command = model_name(model, comment_find(reader, "command")),
        .rank = (int32_t)number_in(comment_find(reader, "rank"), INT32_MAX),
        .pid = (int32_t)number_in(comment_find(reader, "pid"), INT32_MAX),
    };
    process_add(reader, &process);
    Pprof__Sample *sample = NULL;
    for (size_t at = 0; sample_next(reader, &at, &sample) && sample;)
        sample_read(reader, sample, process);
    model_note_start(model, file->started);
    troubles_read(reader);
    return NULL;
}

static void *budget_allocate(void *budget, size_t size)
{
    size_t *left = budget;
    if (size >= *left) {
        *left = 0;
        return NULL;
    }
    *left -= size;
    return malloc(size);
}

static void budget_release(void *budget, void *pointer)
{
    (void)budget;
    free(pointer);
}

const char *pprof_read(struct model *model, const uint8_t *bytes, size_t size)
{
    if (size == 0)
        return "it is empty";
    size_t budget = MESSAGE_MEMORY_MAX;
    ProtobufCAllocator allocator = {budget_allocate, budget_release, &budget};
    Pprof__Profile *file = unpack_without_samples(&allocator, bytes, size);
    if (!file)
        return budget ? DAMAGED : TOO_LARGE;
    struct pprof_reader reader = {
        .model = model,
        .file = file,
        .bytes = bytes,
        .size = size,
        .allocator = &allocator,
        .ids = HASHSET_OF(struct pprof_id, place),
        .processes = HASHSET_OF_WHOLE(struct process),
        .names = xcalloc(file->n_strings + 1, sizeof *reader.names),
        .mappings = xcalloc(file->n_mappings + 1, sizeof *reader.mappings),
        .locations = xcalloc(file->n_locations + 1, sizeof *reader.locations),
    };
    const char *problem = file_read(&reader);
    hashset_free(&reader.ids);
    hashset_free(&reader.processes);
    free(reader.names);
    free(reader.mappings);
    free(reader.locations);
    pprof__profile__free_unpacked(file, &allocator);
    return problem;
}
