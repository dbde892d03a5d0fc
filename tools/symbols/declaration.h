/* Where a function is defined, which is what tells it from others of its name. */
#pragma once

#include "model/model.h"
#include "symbols/symtab.h"

struct declaration declaration_of_die(struct model *model, Dwarf_Die *die);
struct declaration declaration_of_symbol(struct model *model, const struct elf_symbol *symbol);
