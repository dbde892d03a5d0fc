#include "symbols/dwarf_file.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

#define EXPANDED_SIZE_MAX (16ULL << 30)

struct packed_section {
    Elf_Scn *section;
    GElf_Shdr header;
    Elf64_Chdr compression;
    const uint8_t *bytes;
    size_t size;
};

static size_t (*zstd_expand)(void *to, size_t room, const void *from, size_t size);
static int (*zlib_expand)(void *state, const void *from, size_t size, void *to, size_t room, size_t *used);
static void *zlib_state;

static void *function_find(const char *library, const char *name)
{
    void *const handle = dlopen(library, RTLD_NOW);
    return handle ? dlsym(handle, name) : NULL;
}

static bool zstd_open(void)
{
    if (!zstd_expand)
        zstd_expand = (__typeof__(zstd_expand))function_find("libzstd.so.1", "ZSTD_decompress");
    return zstd_expand != NULL;
}

static bool libdeflate_open(void)
{
    static bool has_tried;
    if (!has_tried) {
        void *(*const state_new)(void) =
            (void *(*)(void))function_find("libdeflate.so.0", "libdeflate_alloc_decompressor");
        zlib_expand = (__typeof__(zlib_expand))function_find("libdeflate.so.0", "libdeflate_zlib_decompress");
        zlib_state = state_new && zlib_expand ? state_new() : NULL;
    }
    has_tried = true;
    return zlib_state != NULL;
}

/* Steps to the next section that is ours to expand. Without libdeflate, libelf expands zlib's. */
static bool packed_next(const struct elf_file *file, struct packed_section *it)
{
    for (const char *name; (it->section = elf_section_next(file, it->section, &it->header, &name));) {
        const uint8_t *const bytes = elf_bytes_at(file, it->header.sh_offset, it->header.sh_size);
        if (!(it->header.sh_flags & SHF_COMPRESSED) || !bytes ||
            it->header.sh_size < sizeof it->compression || file->header.e_ident[EI_CLASS] != ELFCLASS64)
            continue;
        memcpy(&it->compression, bytes, sizeof it->compression);
        it->bytes = bytes + sizeof it->compression;
        it->size = it->header.sh_size - sizeof it->compression;
        if (it->compression.ch_type == ELFCOMPRESS_ZSTD || libdeflate_open())
            return true;
    }
    return false;
}

/* Where variables live is of no use to a profile, and is a large part of the whole. */
static void locations_hide(const struct elf_file *file)
{
    GElf_Shdr header;
    const char *name;
    for (Elf_Scn *section = NULL; (section = elf_section_next(file, section, &header, &name));) {
        header.sh_type = SHT_NOBITS;
        header.sh_flags = 0;
        if (strcmp(name, ".debug_loc") == 0 || strcmp(name, ".debug_loclists") == 0)
            elfutils.gelf_update_shdr(section, &header);
    }
}

static const char *section_expand(struct packed_section *packed, void *to)
{
    const size_t size = packed->compression.ch_size;
    if (packed->compression.ch_type != ELFCOMPRESS_ZSTD) {
        if (zlib_expand(zlib_state, packed->bytes, packed->size, to, size, NULL) != 0)
            return "what zlib compressed of it is damaged";
    } else if (!zstd_open()) {
        return "it is compressed with zstd, and libzstd is not installed";
    } else if (zstd_expand(to, size, packed->bytes, packed->size) != size) {
        return "what zstd compressed of it is damaged";
    }
    /* Which of the two libdw asks for depends on its version. */
    Elf_Data *const views[] = {elfutils.elf_getdata(packed->section, NULL),
                               elfutils.elf_rawdata(packed->section, NULL)};
    packed->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    if (!views[0] || !views[1] || !elfutils.gelf_update_shdr(packed->section, &packed->header))
        return "a compressed section's header is damaged";
    *views[0] = *views[1] =
        (Elf_Data){.d_buf = to, .d_type = ELF_T_BYTE, .d_version = EV_CURRENT, .d_size = size, .d_align = 1};
    return NULL;
}

static const char *sections_expand(struct dwarf_file *self)
{
    uint64_t size = 0;
    for (struct packed_section it = {0}; packed_next(self->file, &it);)
        if (it.compression.ch_size > EXPANDED_SIZE_MAX ||
            (size += it.compression.ch_size) > EXPANDED_SIZE_MAX)
            return "it would expand to more than 16 GiB";
    if (size == 0)
        return NULL;
    uint8_t *to = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (to == MAP_FAILED)
        return strerror(errno);
    self->expanded = to;
    self->expanded_size = size;
    const char *why = NULL;
    for (struct packed_section it = {0}; !why && packed_next(self->file, &it); to += it.compression.ch_size)
        why = section_expand(&it, to);
    return why;
}

const char *dwarf_file_open(struct dwarf_file *self, struct elf_file *file)
{
    self->file = file;
    locations_hide(file);
    const char *const why = sections_expand(self);
    if (why)
        return why;
    self->dwarf = elfutils.dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    return self->dwarf ? NULL : elfutils.dwarf_errmsg(-1);
}

void dwarf_file_close(struct dwarf_file *self)
{
    elfutils.dwarf_end(self->dwarf);
    elf_file_close(self->file);
    if (self->expanded)
        munmap(self->expanded, self->expanded_size);
}
