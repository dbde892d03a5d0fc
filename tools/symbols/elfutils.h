/* libdw and libelf, opened on first need so that `tally stat` does not pay to load them. */
#pragma once

#include <elfutils/libdwfl.h>
#include <stdbool.h>

/* clang-format off */
#define ELFUTILS_FUNCTIONS(X)                                                                                \
    X(dwfl_begin) X(dwfl_end) X(dwfl_report_elf) X(dwfl_report_end) X(dwfl_standard_find_debuginfo)          \
    X(dwfl_module_getelf) X(dwfl_module_build_id) X(dwfl_module_getsymtab) X(dwfl_module_getsym_info)        \
    X(dwfl_module_nextcu) X(dwarf_ranges) X(dwarf_child) X(dwarf_siblingof) X(dwarf_tag) X(dwarf_haspc)      \
    X(dwarf_attr) X(dwarf_attr_integrate) X(dwarf_formstring) X(dwarf_formudata) X(dwarf_getsrc_die)         \
    X(dwarf_linesrc) X(dwarf_lineno) X(dwarf_getsrcfiles) X(dwarf_filesrc)                                   \
    X(dwarf_formref_die) X(dwarf_diecu) X(dwarf_dieoffset) X(dwarf_srclang) X(dwarf_cu_die)                  \
    X(elf_getphdrnum) X(gelf_getphdr) X(elf_rawfile)
/* clang-format on */

extern struct elfutils {
#define X(name) __typeof__(name) *(name);
    ELFUTILS_FUNCTIONS(X)
#undef X
} elfutils;

/* NULL, or why it cannot be opened. */
const char *elfutils_open(void);

/* An entry's attribute, or that of its declaration; NULL if there is none. */
const char *die_string(Dwarf_Die *die, unsigned name);
const char *die_linkage_name(Dwarf_Die *die);
