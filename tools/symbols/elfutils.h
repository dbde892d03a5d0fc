/* libdw and libelf, opened on first need so that `tally stat` does not pay to load them. */
#pragma once

#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <stdbool.h>

/* clang-format off */
#define ELFUTILS_FUNCTIONS(X)                                                                                \
    X(elf_version) X(elf_begin) X(elf_end) X(elf_kind) X(elf_rawfile) X(elf_getphdrnum) X(elf_nextscn)       \
    X(elf_getscn) X(elf_ndxscn) X(elf_getshdrstrndx) X(elf_strptr) X(elf_getdata) X(gelf_getehdr)            \
    X(gelf_getphdr) X(gelf_getshdr) X(gelf_getrela) X(gelf_getsym) X(dwelf_elf_gnu_build_id)                 \
    X(dwelf_elf_gnu_debuglink) X(dwelf_dwarf_gnu_debugaltlink) X(elf_rawdata) X(gelf_update_shdr)            \
    X(dwfl_begin) X(dwfl_end) X(dwfl_report_elf) X(dwfl_report_end) X(dwfl_module_getsymtab)                 \
    X(dwfl_module_getsym_info) X(elf_cntl)                                                                   \
    X(dwarf_end) X(dwarf_errmsg) X(dwarf_setalt) X(dwarf_get_units) X(dwarf_cu_info)                         \
    X(dwarf_ranges) X(dwarf_child) X(dwarf_siblingof) X(dwarf_tag)                                           \
    X(dwarf_attr) X(dwarf_attr_integrate) X(dwarf_formstring) X(dwarf_formudata) X(dwarf_getsrc_die)         \
    X(dwarf_linesrc) X(dwarf_lineno) X(dwarf_getsrcfiles) X(dwarf_filesrc)                                   \
    X(dwarf_formref_die) X(dwarf_diecu) X(dwarf_dieoffset) X(dwarf_srclang) X(dwarf_cu_die)                  \
    X(elf_memory) X(dwarf_begin_elf) X(dwarf_getcfi) X(dwarf_getcfi_elf) X(dwarf_cfi_end)                    \
    X(dwarf_cfi_addrframe) X(dwarf_frame_info) X(dwarf_frame_cfa) X(dwarf_frame_register)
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

/* The path of a file in a unit's line table, from the root if the unit says where it was compiled. Free it.
 */
char *unit_path(Dwarf_Die *unit, const char *file);
