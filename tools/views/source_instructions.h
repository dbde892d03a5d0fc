/* A function's instructions with their values and their places in the source. */
#pragma once

#include "model/model.h"

struct annotated_instruction {
    uint64_t address; /* in the binary, as objdump has it */
    char *text;
    uint32_t frame;       /* the innermost, or NONE */
    double *self, *total; /* as for a source line; NULL if it has no sample */
};

/* The code under one symbol: all of it for the function itself, or else the part where that is inlined. */
struct instruction_block {
    name_t host; /* the function that it is inlined into, or 0 */
    struct annotated_instruction *items;
    size_t count;
};

struct instruction_listing {
    struct instruction_block *blocks;
    size_t count;
};

/* Code that cannot be disassembled is left out, with a note in the model. */
struct instruction_listing instruction_listing_make(struct model *model, name_t function, name_t module);
void instruction_listing_free(struct instruction_listing *listing);
