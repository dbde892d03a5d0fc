/* Questions about a program or a library that the loader has mapped, as dl_iterate_phdr gives it. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): `it` is being declared */
#define FOR_EACH_SEGMENT(it, object)                                                                         \
    for (const ElfW(Phdr) *it = (object)->dlpi_phdr; it < (object)->dlpi_phdr + (object)->dlpi_phnum; it++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline bool object_holds(const struct dl_phdr_info *object, uintptr_t address)
{
    FOR_EACH_SEGMENT (it, object)
        if (it->p_type == PT_LOAD && address - object->dlpi_addr - it->p_vaddr < it->p_memsz)
            return true;
    return false;
}

/* The names of its dynamic symbols. Those that it defines are among them, so a search errs towards yes. */
struct imports {
    const char *names;
    size_t size; /* at most 1 in a static program */
};

static inline struct imports imports_of(const struct dl_phdr_info *object)
{
    uintptr_t names = 0;
    size_t size = 0;
    FOR_EACH_SEGMENT (segment, object) {
        const ElfW(Dyn) *entry = (const ElfW(Dyn) *)(object->dlpi_addr + segment->p_vaddr);
        for (; segment->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == DT_STRTAB)
                names = entry->d_un.d_ptr;
            if (entry->d_tag == DT_STRSZ)
                size = entry->d_un.d_val;
        }
    }
    /* The loader relocates the address only where it can write, so not in the vDSO. */
    if (names && names < object->dlpi_addr)
        names += object->dlpi_addr;
    return (struct imports){(const char *)names, size};
}

static inline bool imports_have(struct imports imports, const char *name)
{
    return imports.names && memmem(imports.names, imports.size, name, strlen(name) + 1);
}
