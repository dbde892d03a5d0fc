#include "symbols/declaration.h"

#include "common/alloc.h"
#include "symbols/demangle.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

/* The digits that end a symbol in Rust's first scheme, or NULL. */
static const char *rust_hash(const char *symbol)
{
    enum { DIGITS = 16 };
    const size_t length = symbol_stem_length(symbol);
    const char *const digits =
        is_mangled(symbol) && length > DIGITS + 4 ? symbol + length - DIGITS - 1 : NULL;
    return digits && strncmp(digits - 3, "17h", 3) == 0 ? digits : NULL;
}

struct declaration declaration_of_die(struct model *model, Dwarf_Die *die)
{
    /* An external name is unique, unless the linker knows it by another, as in a Fortran module. Rust's
     * first scheme gives one name to all the closures of a function. */
    Dwarf_Attribute attribute;
    const char *linkage = die_linkage_name(die);
    if (elfutils.dwarf_attr_integrate(die, DW_AT_external, &attribute) &&
        (!linkage || (is_mangled(linkage) && !rust_hash(linkage))))
        return (struct declaration){0};
    /* Not dwarf_decl_file: in elfutils 0.188 it misses file 0, which Clang uses. */
    Dwarf_Word number, line = 0;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (elfutils.dwarf_formudata(elfutils.dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &number) !=
            0 ||
        !elfutils.dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        elfutils.dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return (struct declaration){0};
    const char *file = elfutils.dwarf_filesrc(files, number, NULL, NULL);
    if (!file)
        return (struct declaration){0};
    elfutils.dwarf_formudata(elfutils.dwarf_attr_integrate(die, DW_AT_decl_line, &attribute), &line);
    char *path = unit_path(&unit, file);
    const struct declaration declaration = {model_name(model, path), (uint32_t)line};
    free(path);
    return declaration;
}

/* Even a function that is unique by its mangled name can have local symbols, for its copies and parts. C++
 * marks a static function with an L before its name's length. */
static bool is_unique(const char *symbol)
{
    if (!is_mangled(symbol) || strstr(symbol, "_GLOBAL__N"))
        return false;
    const char *part = symbol + (symbol[2] == 'N' ? 3 : 2);
    while (*part >= '1' && *part <= '9') {
        char *name;
        const size_t length = strtoul(part, &name, 10);
        part = name + strnlen(name, length);
    }
    return *part != 'L';
}

struct declaration declaration_of_symbol(struct model *model, const struct elf_symbol *symbol)
{
    /* Link-time optimisation loses the files, and numbers the namesakes in a suffix instead. */
    const char *suffix = strstr(symbol->name, ".lto_priv.");
    suffix = suffix ? suffix : strstr(symbol->name, ".llvm.");
    const char *const hash = strstr(symbol->name, "closure$") ? rust_hash(symbol->name) : NULL;
    if (!hash && (is_unique(symbol->name) || !(suffix || (symbol->source && *symbol->source))))
        return (struct declaration){0};
    char *file = hash             ? xasprintf("#%.8s", hash)
                 : suffix         ? xasprintf("#%llu", strtoull(strchr(suffix + 1, '.') + 1, NULL, 10))
                 : symbol->repeat ? xasprintf("%s #%u", symbol->source, symbol->repeat + 1)
                                  : xstrdup(symbol->source);
    const struct declaration declaration = {model_name(model, file), 0};
    free(file);
    return declaration;
}
