/* Where a function is defined, which is what tells it from others of its name. */
#pragma once

#include "model/model.h"
#include "symbols/elfutils.h"

struct declaration declaration_of_die(struct model *model, Dwarf_Die *die);

/* A symbol table lists local symbols under their source file, which it names with no folder. */
struct symbol_source {
    const char *name; /* NULL for a symbol that is not local */
    unsigned repeat;  /* how many earlier files have that name */
};

/* The source for a table's next STT_FILE symbol. `seen` is a set of symbol_source, by name. */
struct symbol_source symbol_source_note(struct hashset *seen, const char *name);

struct declaration declaration_of_symbol(struct model *model, const char *symbol,
                                         struct symbol_source source);
