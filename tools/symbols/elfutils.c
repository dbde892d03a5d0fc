#include "symbols/elfutils.h"

#include "common/alloc.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <string.h>

struct elfutils elfutils;

const char *elfutils_open(void)
{
    static bool is_open;
    if (is_open)
        return NULL;
    void *library = dlopen("libdw.so.1", RTLD_NOW);
    bool found = library != NULL;
#define X(name) found = found && (elfutils.name = (__typeof__(name) *)dlsym(library, #name));
    ELFUTILS_FUNCTIONS(X)
#undef X
    is_open = found;
    if (found)
        elfutils.elf_version(EV_CURRENT);
    return found ? NULL : dlerror();
}

const char *die_string(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return elfutils.dwarf_formstring(elfutils.dwarf_attr_integrate(die, name, &attribute));
}

const char *die_linkage_name(Dwarf_Die *die)
{
    const char *name = die_string(die, DW_AT_linkage_name);
    return name ? name : die_string(die, DW_AT_MIPS_linkage_name);
}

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

char *unit_path(Dwarf_Die *unit, const char *file)
{
    /* libdw has already put the folder before some names. */
    const char *const folder = die_string(unit, DW_AT_comp_dir);
    const size_t length = folder ? strlen(folder) : 0;
    const bool is_whole =
        *file == '/' || !length || (strncmp(file, folder, length) == 0 && file[length] == '/');
    char *const path = is_whole ? xstrdup(file) : xasprintf("%s/%s", folder, file);
    path_tidy(path);
    return path;
}
