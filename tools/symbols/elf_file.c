#include "symbols/elf_file.h"

#include "common/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void build_id_spell(char text[2 * BUILD_ID_MAX + 1], const void *bytes, ssize_t size)
{
    *text = '\0';
    for (ssize_t i = 0; size <= BUILD_ID_MAX && i < size; i++)
        sprintf(text + 2 * i, "%02x", ((const uint8_t *)bytes)[i]);
}

struct elf_file *elf_file_adopt(int fd)
{
    if (fd < 0)
        return NULL;
    struct stat status;
    struct elf_file *file = xcalloc(1, sizeof *file);
    file->fd = fd;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
        !(file->elf = elfutils.elf_begin(fd, ELF_C_READ_MMAP, NULL)) ||
        elfutils.elf_kind(file->elf) != ELF_K_ELF || !elfutils.gelf_getehdr(file->elf, &file->header) ||
        !(file->bytes = (const uint8_t *)elfutils.elf_rawfile(file->elf, &file->size))) {
        elf_file_close(file);
        errno = ENOEXEC;
        return NULL;
    }
    file->time = stat_time(&status);
    const void *id = NULL;
    const ssize_t size = elfutils.dwelf_elf_gnu_build_id(file->elf, &id);
    build_id_spell(file->build_id, id, size);
    return file;
}

struct elf_file *elf_file_open(const char *path)
{
    /* Even opening a device can have an effect. */
    struct stat status;
    errno = ENOEXEC;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    return elf_file_adopt(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

struct elf_file *elf_file_copy(const struct elf_file *file)
{
    return elf_file_adopt(fcntl(file->fd, F_DUPFD_CLOEXEC, 0));
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elfutils.elf_end(file->elf);
    close(file->fd);
    free(file);
}

bool elf_file_has_changed(const struct elf_file *file)
{
    struct stat status;
    return file && (fstat(file->fd, &status) != 0 || (size_t)status.st_size != file->size ||
                    stat_time(&status) != file->time);
}

Elf_Scn *elf_section_next(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header, const char **name)
{
    size_t names;
    if (elfutils.elf_getshdrstrndx(file->elf, &names) != 0)
        return NULL;
    while ((section = elfutils.elf_nextscn(file->elf, section)))
        if (elfutils.gelf_getshdr(section, header) &&
            (*name = elfutils.elf_strptr(file->elf, names, header->sh_name)))
            break;
    return section;
}

bool elf_section_find(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    GElf_Shdr unwanted;
    const char *found;
    header = header ? header : &unwanted;
    for (Elf_Scn *section = NULL; (section = elf_section_next(file, section, header, &found));)
        if (strcmp(found, name) == 0 && header->sh_type != SHT_NOBITS)
            return true;
    return false;
}

bool elf_file_has_code(const struct elf_file *file)
{
    GElf_Shdr header;
    const char *name;
    for (Elf_Scn *section = NULL; (section = elf_section_next(file, section, &header, &name));)
        if (header.sh_flags & SHF_EXECINSTR)
            return header.sh_type != SHT_NOBITS;
    return true;
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
    return elf_section_find(file, ".debug_info", NULL) || elf_section_find(file, ".zdebug_info", NULL);
}

const uint8_t *elf_bytes_at(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->size && size <= file->size - offset ? file->bytes + offset : NULL;
}

bool elf_segment_at(const struct elf_file *file, size_t index, GElf_Phdr *segment)
{
    size_t count;
    return elfutils.elf_getphdrnum(file->elf, &count) == 0 && index < count &&
           elfutils.gelf_getphdr(file->elf, (int)index, segment);
}
