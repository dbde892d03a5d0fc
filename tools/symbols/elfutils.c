#include "symbols/elfutils.h"

#include <dlfcn.h>
#include <dwarf.h>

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
