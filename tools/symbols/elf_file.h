/* An open ELF file: its identity, segments and sections. */
#pragma once

#include "symbols/elfutils.h"

#include <stdint.h>
#include <sys/stat.h>

enum { BUILD_ID_MAX = 64 };

struct elf_file {
    int fd;
    Elf *elf;
    GElf_Ehdr header;
    const uint8_t *bytes;
    size_t size;
    int64_t time;                        /* of its last change, in nanoseconds since 1970 */
    char build_id[2 * BUILD_ID_MAX + 1]; /* in hexadecimal, or empty */
};

/* These give NULL, with errno, unless it is a regular file in ELF. The second takes over the descriptor. */
struct elf_file *elf_file_open(const char *path);
struct elf_file *elf_file_adopt(int fd);
struct elf_file *elf_file_copy(const struct elf_file *file);
void elf_file_close(struct elf_file *file);

/* Whether it has been written to since it was opened. Nothing more may then be read from it. */
bool elf_file_has_changed(const struct elf_file *file);

/* Steps through the sections, from NULL to NULL. */
Elf_Scn *elf_section_next(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header,
                          const char **name);
/* Whether it has a section of this name with something in it. `header` may be NULL. */
bool elf_section_find(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* NULL unless all of them are in the file. */
const uint8_t *elf_bytes_at(const struct elf_file *file, uint64_t offset, uint64_t size);

/* A file of separate debugging information has the second and not the first. */
bool elf_file_has_code(const struct elf_file *file);
bool elf_file_has_dwarf(const struct elf_file *file);

/* False past the last segment. */
bool elf_segment_at(const struct elf_file *file, size_t index, GElf_Phdr *segment);

void build_id_spell(char text[2 * BUILD_ID_MAX + 1], const void *bytes, ssize_t size);

static inline int64_t stat_time(const struct stat *status)
{
    return status->st_mtim.tv_sec * 1000000000LL + status->st_mtim.tv_nsec;
}
