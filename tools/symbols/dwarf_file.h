/* Opening a file's DWARF, which may be compressed.
 *
 * libelf knows zstd only from version 0.189 on, and zlib takes most of the time that naming a short run's
 * code does. So the sections are expanded here, with libzstd and libdeflate, before libdw sees them. */
#pragma once

#include "symbols/elf_file.h"

/* Start one with zeros. */
struct dwarf_file {
    struct elf_file *file;
    Dwarf *dwarf;
    void *expanded; /* the sections, end to end */
    size_t expanded_size;
};

/* Takes over the file. Returns NULL, or why it cannot be read. Close it in either case. */
const char *dwarf_file_open(struct dwarf_file *self, struct elf_file *file);
void dwarf_file_close(struct dwarf_file *self);
