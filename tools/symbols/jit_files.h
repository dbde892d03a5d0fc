/* The two kinds of file in which a runtime names the code that it generates: perf maps and jitdumps.
 * They can be huge, so they are read once through, for addresses that are known beforehand. */
#pragma once

#include "model/model.h"

#include <stdio.h>

struct jit_address {
    uint64_t address;
    uint32_t location;
    name_t name, file; /* 0 until a file gives them */
    uint32_t line;
    bool was_reused; /* code of another name was there earlier */
};

struct jit_lookup {
    struct model *model;
    struct jit_address *addresses; /* in rising order */
    size_t count;
};

/* These name the addresses that the file covers, each by its last entry for it. They return NULL, or what is
 * wrong with the file. It may end in the middle of an entry, since its writer may have been killed. */
const char *perf_map_read(FILE *file, struct jit_lookup *lookup);
const char *jitdump_read(FILE *file, struct jit_lookup *lookup);
