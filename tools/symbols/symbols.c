#include "symbols/symbols.h"

#include "common/alloc.h"
#include "symbols/binary.h"
#include "symbols/elfutils.h"
#include "symbols/namesakes.h"

#include <stdlib.h>
#include <string.h>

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

static struct binary *binary_for(struct model *model, uint32_t number)
{
    if (number == NONE)
        return NULL;
    const struct mapping *mapping = mapping_at(model, number);
    const char *path = text_of(model, mapping->path), *why;
    if (*path != '/' && strcmp(path, "[vdso]") != 0)
        return NULL;
    if ((why = elfutils_open())) {
        model_note(model, "Functions have no names without elfutils' libdw: %s", why);
        return NULL;
    }
    struct binary *binary = binary_open(model, mapping, &why);
    if (!binary && *path == '/')
        model_note(model, "%s %s, so its code is shown as offsets.", path, why);
    return binary;
}

static int by_mapping(const void *a, const void *b)
{
    const struct location *x = *(struct location *const *)a, *y = *(struct location *const *)b;
    return x->mapping != y->mapping ? (x->mapping < y->mapping ? -1 : 1) : (x > y) - (x < y);
}

void profile_symbolize(struct model *model)
{
    struct location **wanted = xcalloc(model->locations.count + 1, sizeof(void *));
    size_t count = 0;
    for (uint32_t i = 0; i < model->locations.count; i++)
        if (location_at(model, i)->frame == NONE)
            wanted[count++] = location_at(model, i);
    qsort(wanted, count, sizeof(void *), by_mapping);

    for (size_t i = 0; i < count;) {
        const uint32_t mapping = wanted[i]->mapping;
        struct binary *binary = binary_for(model, mapping);
        for (; i < count && wanted[i]->mapping == mapping; i++) {
            const uint32_t frame = binary ? binary_frames(binary, model, wanted[i]->offset) : NONE;
            wanted[i]->frame = frame != NONE ? frame : frame_unnamed(model, wanted[i]);
        }
        if (binary)
            binary_close(binary);
    }
    free(wanted);
    namesakes_rename(model);
}
