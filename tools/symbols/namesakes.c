#include "symbols/namesakes.h"

#include "common/alloc.h"

#include <stdlib.h>
#include <string.h>

struct namesake {
    name_t binary, name;
    struct declaration declaration;
    name_t shown;
};

/* A profile that was merged earlier has been through here, so its names may end in their files already. */
static name_t name_before_renaming(struct model *model, const struct frame *frame)
{
    const char *const name = text_of(model, frame->function), *const path =
                                                                  text_of(model, frame->declaration.file);
    const char *const bracket = *path ? strrchr(name, '[') : NULL;
    if (!bracket || bracket == name || bracket[-1] != ' ')
        return frame->function;
    const size_t length = strcspn(bracket + 1, ":]"), whole = strlen(path);
    if (length == 0 || length > whole || strncmp(bracket + 1, path + whole - length, length) != 0)
        return frame->function;
    char *const text = xstrndup(name, bracket - 1 - name);
    const name_t bare = model_name(model, text);
    free(text);
    return bare;
}

/* Copies of a binary in several places must agree on the names. */
static struct namesake function_of(struct model *model, const struct location *location,
                                   const struct frame *frame)
{
    const struct mapping *mapping = mapping_at(model, location->mapping);
    const name_t name = name_before_renaming(model, frame);
    return (struct namesake){mapping->build_id ? mapping->build_id : mapping->path, name, frame->declaration,
                             name};
}

static int by_binary_then_name(const void *a, const void *b)
{
    const struct namesake *x = *(struct namesake *const *)a, *y = *(struct namesake *const *)b;
    if (x->binary != y->binary)
        return x->binary < y->binary ? -1 : 1;
    return (x->name > y->name) - (x->name < y->name);
}

/* The fewest last parts of `path` that `other` does not end in. */
static const char *ending_unlike(const char *path, const char *other)
{
    const char *ending = path + strlen(path);
    for (const char *theirs = other + strlen(other);
         ending > path && theirs > other && ending[-1] == theirs[-1]; theirs--)
        ending--;
    ending -= ending > path;
    while (ending > path && ending[-1] != '/')
        ending--;
    return ending;
}

static void function_rename(struct model *model, struct namesake *function, struct namesake *const *namesakes,
                            size_t count)
{
    const char *path = text_of(model, function->declaration.file), *shown = basename(path);
    bool shares_file = false;
    for (size_t i = 0; i < count; i++) {
        if (namesakes[i]->declaration.file == function->declaration.file) {
            shares_file |= namesakes[i] != function;
        } else {
            const char *ending = ending_unlike(path, text_of(model, namesakes[i]->declaration.file));
            shown = ending < shown ? ending : shown;
        }
    }
    const char *name = text_of(model, function->name);
    char *text = shares_file ? xasprintf("%s [%s:%u]", name, shown, function->declaration.line)
                             : xasprintf("%s [%s]", name, shown);
    function->shown = model_name(model, text);
    free(text);
}

static void functions_rename(struct model *model, const struct hashset *functions)
{
    struct namesake **order = xcalloc(functions->count, sizeof(void *));
    for (uint32_t i = 0; i < functions->count; i++)
        order[i] = (struct namesake *)functions->items + i;
    qsort(order, functions->count, sizeof(void *), by_binary_then_name);
    for (size_t first = 0, end = 0; first < functions->count; first = end) {
        while (end < functions->count && by_binary_then_name(&order[first], &order[end]) == 0)
            end++;
        for (size_t i = first; end - first > 1 && i < end; i++)
            if (order[i]->declaration.file)
                function_rename(model, order[i], order + first, end - first);
    }
    free(order);
}

/* Binaries may share a frame, so a renamed one is a copy. Returns the location's new innermost frame. */
static uint32_t frames_rename(struct model *model, const struct hashset *functions,
                              const struct location *location)
{
    struct frame *frames = NULL;
    size_t count = 0;
    for (uint32_t frame = location->frame; frame != NONE; frame = frame_at(model, frame)->outer) {
        frames = array_grow(frames, count, sizeof *frames);
        frames[count++] = *frame_at(model, frame);
    }
    uint32_t outer = NONE;
    while (count-- > 0) {
        struct frame *const frame = &frames[count];
        const struct namesake function = function_of(model, location, frame);
        frame->function =
            ((const struct namesake *)functions->items)[hashset_find(functions, &function)].shown;
        frame->outer = outer;
        outer = hashset_add(&model->frames, frame);
    }
    free(frames);
    return outer;
}

void namesakes_rename(struct model *model)
{
    struct hashset functions = HASHSET_OF(struct namesake, shown);
    for (uint32_t i = 0; i < model->locations.count; i++) {
        const struct location *location = location_at(model, i);
        if (location->mapping == NONE)
            continue;
        for (uint32_t frame = location->frame; frame != NONE; frame = frame_at(model, frame)->outer) {
            const struct namesake function = function_of(model, location, frame_at(model, frame));
            hashset_add(&functions, &function);
        }
    }
    functions_rename(model, &functions);
    for (uint32_t i = 0; i < model->locations.count; i++) {
        struct location *location = location_at(model, i);
        if (location->mapping != NONE)
            location->frame = frames_rename(model, &functions, location);
    }
    hashset_free(&functions);
}
