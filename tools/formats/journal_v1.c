#include "formats/journal_v1.h"

#include "common/alloc.h"
#include "formats/importer.h"
#include "os/journal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME_OF_FIELD(model, field) name_of_field(model, field, sizeof(field))

enum { RECORDING_VERSION = 1, RECORDING_EVENTS_MAX = 16 };

/* Who reads an event: each thread for itself, or `tally record` for them all. */
enum event_scope { SCOPE_THREAD, SCOPE_MACHINE };

struct recording_event {
    char name[256];
    char unit[67];
    /* The library's facts, as tally.h numbers them. Most files have these zero. */
    struct {
        uint8_t are_known, scope, role, basis, modes;
    } facts;
    int32_t threshold; /* 0: by proxy */
    int32_t scope;
    double scale; /* from the library's unit to `unit` */
};

/* A journal is this header, then entries. They refer to earlier entries by offset. */
struct journal_header {
    char magic[8];
    uint32_t version;
    uint32_t event_count;
    uint64_t used; /* bytes, up to the end of the last whole entry */
    int64_t lost, throttled;
    int64_t started; /* nanoseconds since 1970 */
    int32_t pid, rank;
    char host[72];
    char command[64];
    char problem[512]; /* the first thing that went wrong, or empty */
    struct recording_event events[RECORDING_EVENTS_MAX];
};

enum { ENTRY_IMAGE = 1, ENTRY_NODE };

struct journal_entry {
    uint32_t kind;
    uint32_t size; /* a multiple of 8 */
};

/* An executable mapping. */
struct journal_image {
    struct journal_entry entry;
    uint64_t start, size, offset;
    int64_t file_size, file_time; /* identify a file that has no build id */
    uint32_t previous;            /* the image before this one */
    uint32_t build_id_size;
    uint8_t build_id[64];
    char path[];
};

/* Frames that stand for no code. */
enum journal_mark {
    MARK_INCOMPLETE, /* the callers could not be found */
    MARK_TOO_DEEP,   /* the callers were past the limit on depth */
    MARK_UNSAMPLED,  /* counts by proxy that no sample came after */
    MARK_COUNT
};

/* A call path. One with no parent is a thread, and `offset` is its id, or 0 for several. */
struct journal_node {
    struct journal_entry entry;
    uint32_t parent;
    uint32_t image;      /* 0 if `offset` is a journal_mark */
    uint64_t offset;     /* in the image's file */
    uint32_t children;   /* the root of a digital search tree of the children, */
    uint32_t sibling[2]; /* and this node's branches in its parent's */
    uint32_t unused;
    double values[]; /* samples, then each event */
};

/* What an entry became in the profile. */
struct known {
    uint64_t place;
    uint32_t kind;
    uint32_t number; /* a mapping, a path, or NONE for a thread */
    int32_t thread;
};

struct journal_reader {
    struct model *model;
    size_t value_count;
    struct hashset known;
};

static name_t name_of_field(struct model *model, const char *field, size_t size)
{
    char *text = xstrndup(field, strnlen(field, size));
    const name_t name = model_name(model, text);
    free(text);
    return name;
}

static const struct known *known_find(const struct journal_reader *reader, uint32_t place, uint32_t kind)
{
    const uint32_t number = hashset_find(&reader->known, &(struct known){.place = place});
    const struct known *known = number == NONE ? NULL : (struct known *)reader->known.items + number;
    return known && known->kind == kind ? known : NULL;
}

static bool image_read(struct journal_reader *reader, const uint8_t *bytes, size_t size, struct known *known)
{
    struct journal_image image;
    if (size <= sizeof image)
        return false;
    memcpy(&image, bytes, sizeof image);
    if (image.build_id_size > sizeof image.build_id)
        return false;
    char build_id[2 * sizeof image.build_id + 1] = "";
    for (size_t i = 0; i < image.build_id_size; i++)
        sprintf(build_id + 2 * i, "%02x", image.build_id[i]);
    struct model *model = reader->model;
    const struct mapping mapping = {
        .path = name_of_field(model, (const char *)bytes + sizeof image, size - sizeof image),
        .build_id = model_name(model, build_id),
        .file_size = image.file_size,
        .file_time = image.file_time,
        .offset = image.offset,
        .start = image.start,
        .size = image.size,
    };
    known->number = hashset_add(&model->mappings, &mapping);
    struct mapping *added = mapping_at(model, known->number);
    added->size = added->size > image.size ? added->size : image.size;
    return true;
}

static bool node_read(struct journal_reader *reader, const uint8_t *bytes, size_t size, struct known *known)
{
    static const char *const marks[MARK_COUNT] = {NAME_INCOMPLETE, NAME_TOO_DEEP, NAME_UNSAMPLED};
    struct model *model = reader->model;
    struct journal_node node;
    double values[1 + RECORDING_EVENTS_MAX];
    if (size != sizeof node + reader->value_count * sizeof *values)
        return false;
    memcpy(&node, bytes, sizeof node);
    memcpy(values, bytes + sizeof node, size - sizeof node);
    if (!node.parent) {
        known->thread = (int32_t)(node.offset & INT32_MAX);
        return true;
    }

    const struct known *parent = known_find(reader, node.parent, ENTRY_NODE);
    const struct known *image = known_find(reader, node.image, ENTRY_IMAGE);
    if (!parent || (node.image ? !image : node.offset >= MARK_COUNT))
        return false;
    known->number =
        image ? model_context(model, parent->number, model_location(model, image->number, node.offset, NONE))
              : model_named_context(model, parent->number, marks[node.offset]);
    known->thread = parent->thread;
    bool any = false;
    for (size_t i = 0; i < reader->value_count; i++) {
        if (!(fabs(values[i]) < 0x1p63))
            return false;
        any |= values[i] != 0;
    }
    if (any)
        model_add_sample(
            model, (struct sample){.context = known->number, .track = {model->process_count, known->thread}},
            values);
    return true;
}

static bool entries_read(struct journal_reader *reader, const uint8_t *bytes, size_t size)
{
    struct journal_entry entry;
    for (size_t place = sizeof(struct journal_header); place < size; place += entry.size) {
        if (size - place < sizeof entry)
            return false;
        memcpy(&entry, bytes + place, sizeof entry);
        struct known known = {.place = place, .kind = entry.kind, .number = NONE};
        if (entry.size > size - place || (entry.kind != ENTRY_IMAGE && entry.kind != ENTRY_NODE) ||
            !(entry.kind == ENTRY_IMAGE ? image_read : node_read)(reader, bytes + place, entry.size, &known))
            return false;
        hashset_add(&reader->known, &known);
    }
    return true;
}

static struct metric metric_of(struct model *model, const struct recording_event *event)
{
    const name_t name = NAME_OF_FIELD(model, event->name), unit = NAME_OF_FIELD(model, event->unit);
    struct metric metric = metric_plain(text_of(model, name), text_of(model, unit));
    metric.period = event->threshold;
    if (event->facts.are_known && tally_scope_name(event->facts.scope) &&
        tally_role_name(event->facts.role) && tally_basis_name(event->facts.basis)) {
        metric.scope = event->facts.scope;
        metric.role = event->facts.role;
        metric.basis = event->facts.basis;
        metric.modes = event->facts.modes;
    } else {
        metric.scope = event->scope == SCOPE_MACHINE ? TALLY_SCOPE_MACHINE : TALLY_SCOPE_THREAD;
        importer_guess(&metric, NULL, true);
    }
    return metric;
}

static bool events_read(struct model *model, const struct journal_header *header)
{
    struct metric metrics[1 + RECORDING_EVENTS_MAX] = {metric_plain(NAME_SAMPLES, "count")};
    metrics->is_sample_count = true;
    for (uint32_t i = 0; i < header->event_count; i++)
        metrics[1 + i] = metric_of(model, &header->events[i]);
    return model_use_metrics(model, metrics, 1 + header->event_count, 1);
}

const char *journal_v1_read(struct model *model, const uint8_t *bytes, size_t size)
{
    struct journal_header header;
    if (size < sizeof header)
        return "it is cut short";
    memcpy(&header, bytes, sizeof header);
    if (memcmp(header.magic, JOURNAL_MAGIC, sizeof header.magic) != 0)
        return "it is not a journal";
    if (header.version != RECORDING_VERSION)
        return "it is from another version of Tally";
    if (header.used > size)
        return "it is cut short";
    if (header.event_count == 0 || header.event_count > RECORDING_EVENTS_MAX || header.used < sizeof header)
        return "it is damaged";
    const bool first = model->metric_count == 0;
    if (!events_read(model, &header))
        return EVENTS_DIFFER;

    struct journal_reader reader = {
        .model = model,
        .value_count = 1 + header.event_count,
        .known = HASHSET_OF(struct known, kind),
    };
    const size_t samples_before = model->sample_count;
    const bool whole = entries_read(&reader, bytes, header.used);
    hashset_free(&reader.known);
    if (!whole) {
        model->sample_count = samples_before;
        if (first) {
            /* Their size followed from events that the next file need not have. */
            free(model->values);
            model->values = NULL;
            model->metric_count = 0;
        }
        return "it is damaged";
    }
    const struct process process = {.host = NAME_OF_FIELD(model, header.host),
                                    .command = NAME_OF_FIELD(model, header.command),
                                    .rank = header.rank < 0 ? -1 : header.rank,
                                    .pid = header.pid};
    model_add_process(model, &process);
    model_note_start(model, header.started);
    model->lost_samples += (double)header.lost;
    model->throttled += (double)header.throttled;
    if (*header.problem)
        model_note(model, "%s: %.*s", text_of(model, process.command), (int)sizeof header.problem,
                   header.problem);
    return NULL;
}
