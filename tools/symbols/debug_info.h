/* A binary's DWARF: for an address, the function, the calls that were inlined there, and their lines. */
#pragma once

#include "model/model.h"
#include "symbols/elf_file.h"

struct debug_info;

/* Takes over the file. */
struct debug_info *debug_info_open(struct elf_file *file);
void debug_info_close(struct debug_info *info);

/* `frame` comes with what the symbol tables say of the address, and leaves as its innermost frame. Those that
 * it is inlined into are added to the model. Returns NULL, or what is missing, as the rest of a sentence that
 * starts with the binary's path. */
const char *debug_info_describe(struct debug_info *info, struct model *model, uint64_t address,
                                struct frame *frame);
