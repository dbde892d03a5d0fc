/* The functions that an ELF file names in its symbol tables, and the stubs that it calls others through. */
#pragma once

#include "symbols/elf_file.h"

struct elf_symbol {
    const char *name; /* NULL for code that has none */
    uint64_t low, high;
    bool is_stub; /* it only jumps to the function of that name */

    /* A table lists local symbols under their source file, which it names with no folder. */
    const char *source; /* NULL for a symbol that is not local */
    unsigned repeat;    /* how many earlier files have that name */
};

struct symtab;

/* `symbols` is the file with the fullest table, and may be `code`. Both must outlast the result. */
struct symtab *symtab_read(const struct elf_file *code, const struct elf_file *symbols);
void symtab_free(struct symtab *table);

/* The function at an address. If it has no name, its range is that of its unwind rules, or else is empty. */
struct elf_symbol symtab_find(const struct symtab *table, uint64_t address);

/* The function that a part such as NAME.cold was split from, or else the symbol itself. */
struct elf_symbol symtab_whole(const struct symtab *table, struct elf_symbol part);
