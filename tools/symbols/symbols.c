#include "symbols/symbols.h"

#include "common/alloc.h"
#include "common/message.h"
#include "symbols/binary.h"
#include "symbols/jit.h"
#include "symbols/namesakes.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Nearly every profile has a few samples in a library with no symbols, which need no note. */
#define NOTEWORTHY_SHARE 0.02

bool symbols_add_folder(const char *path)
{
    const char *why = elfutils_open();
    if (!why && !locate_add_folder(path))
        why = strerror(errno);
    return !why || !usage_error("cannot read symbols from %s: %s", path, why);
}

static bool is_binary(const struct model *model, uint32_t mapping)
{
    const char *const path = mapping == NONE ? "" : text_of(model, mapping_at(model, mapping)->path);
    return (*path == '/' && !path_is_generated(path)) || strcmp(path, "[vdso]") == 0;
}

static uint32_t frame_unnamed(struct model *model, const struct location *location)
{
    const char *file = location->mapping == NONE
                           ? "[unknown]"
                           : basename(text_of(model, mapping_at(model, location->mapping)->path));
    char *name = xasprintf("%s+0x%llx", file, (unsigned long long)location->offset);
    const struct frame frame = {.function = model_name(model, name), .outer = NONE};
    free(name);
    return hashset_add(&model->frames, &frame);
}

static int by_mapping(const void *a, const void *b)
{
    const struct location *x = *(struct location *const *)a, *y = *(struct location *const *)b;
    return x->mapping != y->mapping ? (x->mapping < y->mapping ? -1 : 1) : (x > y) - (x < y);
}

/* A frame that the profile came with gives way only to one that says as much. */
static bool is_as_good(const struct model *model, uint32_t frame, uint32_t given)
{
    return frame != NONE &&
           (given == NONE || ((frame_at(model, frame)->symbol || !frame_at(model, given)->symbol) &&
                              (frame_at(model, frame)->line || !frame_at(model, given)->line)));
}

/* Its source file was examined when the profile was made, which is the better evidence. */
static uint32_t versions_keep(struct model *model, uint32_t innermost, uint32_t given)
{
    if (innermost == NONE || given == NONE)
        return innermost;
    struct frame frame = *frame_at(model, innermost);
    const struct frame old = *frame_at(model, given);
    if (frame.file == old.file && old.file_version)
        frame.file_version = old.file_version;
    frame.outer = versions_keep(model, frame.outer, old.outer);
    return hashset_add(&model->frames, &frame);
}

/* The locations share a mapping. */
static void locations_name(struct model *model, struct location *const *locations, size_t count)
{
    struct mapping *const mapping = mapping_at(model, locations[0]->mapping);
    const char *why;
    struct binary *const binary = binary_get(model, mapping, &why);
    if (binary)
        mapping->problem = 0;
    for (size_t i = 0; i < count; i++) {
        struct location *const location = locations[i];
        const uint32_t frame = binary ? binary_frames(binary, model, mapping, location->offset) : NONE;
        if (is_as_good(model, frame, location->frame)) {
            location->frame = versions_keep(model, frame, location->frame);
        } else if (location->frame == NONE && !mapping->problem) {
            char *const text = xasprintf("%s, so its code is shown as offsets; --symbols DIR can find a copy",
                                         binary ? "was not found with its code" : why);
            mapping->problem = model_name(model, text);
            free(text);
        }
    }
}

/* `is_redone` is NULL, or says of each mapping whether to name again what has a frame already. */
static void frames_find(struct model *model, const bool *is_redone)
{
    struct location **wanted = xcalloc(model->locations.count + 1, sizeof(void *));
    size_t count = 0;
    for (uint32_t i = 0; i < model->locations.count; i++) {
        struct location *const location = location_at(model, i);
        if (location->mapping != NONE &&
            (location->frame == NONE || (is_redone && is_redone[location->mapping])) &&
            is_binary(model, location->mapping))
            wanted[count++] = location;
    }
    qsort(wanted, count, sizeof(void *), by_mapping);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && wanted[end]->mapping == wanted[first]->mapping)
            end++;
        locations_name(model, wanted + first, end - first);
    }
    free(wanted);
    jit_symbolize(model);
    for (uint32_t i = 0; i < model->locations.count; i++)
        if (location_at(model, i)->frame == NONE)
            location_at(model, i)->frame = frame_unnamed(model, location_at(model, i));
}

void profile_symbolize(struct model *model)
{
    frames_find(model, NULL);
}

/* How much of the main metric a mapping has in code with no name, with no line, and on any call path. */
struct mapping_gaps {
    double unnamed, without_line, reached;
    bool has_name;
};

static struct mapping_gaps *gaps_measure(const struct model *model)
{
    struct mapping_gaps *const gaps = xcalloc(model->mappings.count + 1, sizeof *gaps);
    double *const self = xcalloc(model->contexts.count + 1, sizeof *self);
    double *const below = xcalloc(model->contexts.count + 1, sizeof *below);
    for (size_t i = 0; i < model->sample_count; i++)
        self[model->samples[i].context] += fabs(values_of(model, i)[model->main_metric]);
    for (uint32_t i = model->contexts.count; i-- > 0;) {
        const struct context *const context = context_at(model, i);
        const struct location *const location = location_at(model, context->location);
        const struct frame *const frame = frame_at(model, location->frame);
        if (context->parent != NONE)
            below[context->parent] += self[i] + below[i];
        if (location->mapping == NONE)
            continue;
        struct mapping_gaps *const gap = &gaps[location->mapping];
        gap->has_name |= frame->symbol || frame->line;
        gap->unnamed += frame->symbol || frame->line ? 0 : self[i];
        gap->without_line += frame->line ? 0 : self[i];
        if (context->parent == NONE ||
            location_at(model, context_at(model, context->parent)->location)->mapping != location->mapping)
            gap->reached += self[i] + below[i];
    }
    free(self);
    free(below);
    return gaps;
}

/* The sampler's library has no lines on purpose, and is not the user's to rebuild. */
static void gaps_note(struct model *model, enum symbol_detail detail)
{
    struct mapping_gaps *const gaps = gaps_measure(model);
    const double least = NOTEWORTHY_SHARE * fabs(model_sampled(model, model->main_metric));
    for (uint32_t i = 0; i < model->mappings.count; i++) {
        const struct mapping *const mapping = mapping_at(model, i);
        const char *const path = text_of(model, mapping->path);
        if (*path != '/' && !path_is_generated(path))
            continue;
        if (mapping->problem)
            model_note(model, "%s %s.", path_is_generated(path) ? "Generated code" : path,
                       text_of(model, mapping->problem));
        else if (path_is_generated(path) || detail == DETAIL_PATHS ||
                 strcmp(basename(path), SAMPLER_FILE) == 0)
            continue;
        else if ((gaps[i].has_name ? gaps[i].unnamed : gaps[i].reached) > least)
            model_note(
                model,
                "%s is stripped, so some of its functions have only addresses for names; --symbols DIR "
                "takes the rest from its debugging files.",
                path);
        else if (detail == DETAIL_LINES && gaps[i].without_line > least)
            model_note(
                model,
                "%s has code with no source lines; compile it with -g, or give its debugging files with "
                "--symbols DIR.",
                path);
    }
    free(gaps);
}

void symbols_resolve(struct model *model, enum symbol_detail detail)
{
    bool *const is_redone = xcalloc(model->mappings.count + 1, sizeof *is_redone);
    for (uint32_t i = 0; i < model->mappings.count; i++) {
        const struct file_identity identity = mapping_identity(model, mapping_at(model, i));
        is_redone[i] = mapping_at(model, i)->problem || locate_folders_have(&identity);
    }
    frames_find(model, is_redone);
    free(is_redone);
    namesakes_rename(model);
    gaps_note(model, detail);
}
