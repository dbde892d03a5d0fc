/* What the fuzz targets of perf maps and jitdumps share. */
#pragma once

#include "common/alloc.h"
#include "fuzz/fuzz.h"
#include "symbols/jit_files.h"

static inline int jit_fuzz(const char *read(FILE *, struct jit_lookup *), const uint8_t *data, size_t size)
{
    struct jit_address addresses[] = {{.address = 0},
                                      {.address = 0x1000},
                                      {.address = 0x1008},
                                      {.address = 0x2000},
                                      {.address = UINT64_MAX}};
    struct model model;
    model_init(&model, MODEL_PROFILE);
    FILE *const file = size ? fmemopen((void *)data, size, "r") : NULL;
    if (file) {
        read(file, &(struct jit_lookup){&model, addresses, COUNT_OF(addresses)});
        fclose(file);
    }
    for (const struct jit_address *found = addresses; found < addresses + COUNT_OF(addresses); found++) {
        require(found->name < model.strings.count && found->file < model.strings.count);
        require(found->name || (!found->file && !found->line && !found->was_reused));
        require(strlen(text_of(&model, found->name)) < size || !found->name);
    }
    model_free(&model);
    return 0;
}
