/* The entries of the procedure linkage tables, which have no symbols. Each is known by the slot that it jumps
 * through, and the slot by its relocation. That holds however a linker lays the tables out. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/spans.h"

struct stub {
    const char *name;  /* of the function that it leads to, or NULL */
    uint64_t resolver; /* with no name, the address of an indirect function, or 0 */
};

struct stubs {
    struct spans spans; /* all of the tables. Each number is that of an item. */
    struct stub *items;
    uint32_t count;
};

/* `stubs` starts as zeroes. The names last as long as the file is open. */
void stubs_collect(struct stubs *stubs, const struct elf_file *file);
void stubs_free(struct stubs *stubs);
