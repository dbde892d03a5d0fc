#include "symbols/declaration.h"

#include "common/alloc.h"
#include "symbols/demangle.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

/* Takes out "." and "..", by which each unit may spell the way to a header differently. */
static void path_tidy(char *path)
{
    char *const start = path + (*path == '/'), *end = start;
    for (char *rest = start, *part; (part = strsep(&rest, "/"));) {
        const size_t length = strlen(part);
        if (strcmp(part, "..") == 0) {
            while (end > start && *--end != '/')
                continue;
        } else if (length && strcmp(part, ".") != 0) {
            if (end > start)
                *end++ = '/';
            end = (char *)memmove(end, part, length) + length;
        }
    }
    *end = '\0';
}

struct declaration declaration_of_die(struct model *model, Dwarf_Die *die)
{
    /* An external name is unique, unless the linker knows it by another, as in a Fortran module. */
    Dwarf_Attribute attribute;
    const char *linkage = die_linkage_name(die);
    if (elfutils.dwarf_attr_integrate(die, DW_AT_external, &attribute) && (!linkage || is_mangled(linkage)))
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
    const char *file = elfutils.dwarf_filesrc(files, number, NULL, NULL),
               *folder = die_string(&unit, DW_AT_comp_dir);
    if (!file)
        return (struct declaration){0};
    elfutils.dwarf_formudata(elfutils.dwarf_attr_integrate(die, DW_AT_decl_line, &attribute), &line);
    char *path = *file != '/' && folder ? xasprintf("%s/%s", folder, file) : xstrdup(file);
    path_tidy(path);
    const struct declaration declaration = {model_name(model, path), (uint32_t)line};
    free(path);
    return declaration;
}

/* Even these can be local symbols: hidden ones, and parts such as NAME.cold. Mangling marks a static
 * function with an L before its name's length. */
static bool is_external_cpp(const char *symbol)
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

struct declaration declaration_of_symbol(struct model *model, const char *symbol, struct symbol_source source)
{
    /* Link-time optimisation loses the files, and numbers the namesakes in a suffix instead. */
    const char *suffix = strstr(symbol, ".lto_priv.");
    suffix = suffix ? suffix : strstr(symbol, ".llvm.");
    if (is_external_cpp(symbol) || !(suffix || (source.name && *source.name)))
        return (struct declaration){0};
    char *file = suffix          ? xasprintf("#%llu", strtoull(strchr(suffix + 1, '.') + 1, NULL, 10))
                 : source.repeat ? xasprintf("%s #%u", source.name, source.repeat + 1)
                                 : xstrdup(source.name);
    const struct declaration declaration = {model_name(model, file), 0};
    free(file);
    return declaration;
}

struct symbol_source symbol_source_note(struct hashset *seen, const char *name)
{
    const uint32_t next = seen->count, number = hashset_add(seen, &(struct symbol_source){name, 0});
    struct symbol_source *source = (struct symbol_source *)seen->items + number;
    source->repeat += number != next;
    return *source;
}
