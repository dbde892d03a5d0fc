#include "symbols/locate.h"

#include "common/alloc.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"

/* The files in the user's folders. */
static struct file_identity *listed;
static size_t listed_count;

static struct file_identity identity_of(const struct elf_file *file)
{
    return (struct file_identity){NULL, file->build_id, (int64_t)file->size, file->time};
}

static bool identity_matches(const struct file_identity *wanted, struct file_identity found)
{
    return *wanted->build_id ? strcasecmp(wanted->build_id, found.build_id) == 0
                             : wanted->size == found.size && wanted->time == found.time;
}

bool locate_add_folder(const char *folder)
{
    if (access(folder, R_OK) != 0)
        return false;
    /* Staying on one file system keeps a container's root from leading into its /proc. */
    FTS *const walk = fts_open((char *[]){(char *)folder, NULL},
                               FTS_COMFOLLOW | FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    if (!walk)
        return false;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        struct elf_file *const file =
            entry->fts_info == FTS_F || entry->fts_info == FTS_SL ? elf_file_open(entry->fts_path) : NULL;
        if (!file)
            continue;
        listed = array_grow(listed, listed_count, sizeof *listed);
        listed[listed_count++] = (struct file_identity){xstrdup(entry->fts_path), xstrdup(file->build_id),
                                                        (int64_t)file->size, file->time};
        elf_file_close(file);
    }
    fts_close(walk);
    return true;
}

void locate_add_descriptor(int fd, const struct file_identity *identity)
{
    listed = array_grow(listed, listed_count, sizeof *listed);
    listed[listed_count++] = (struct file_identity){
        xasprintf("/proc/self/fd/%d", fd), xstrdup(identity->build_id), identity->size, identity->time};
}

bool locate_folders_have(const struct file_identity *identity)
{
    for (size_t i = 0; i < listed_count; i++)
        if (identity_matches(identity, listed[i]))
            return true;
    return false;
}

typedef bool file_test(const struct elf_file *file);

static struct elf_file *listed_open(const struct file_identity *identity, file_test *is_wanted)
{
    for (size_t i = 0; i < listed_count; i++) {
        struct elf_file *const file =
            identity_matches(identity, listed[i]) ? elf_file_open(listed[i].path) : NULL;
        if (file && is_wanted(file))
            return file;
        elf_file_close(file);
    }
    return NULL;
}

static bool has_symbol_table(const struct elf_file *file)
{
    return elf_section_find(file, ".symtab", NULL);
}

static bool has_dwarf_strings(const struct elf_file *file)
{
    return elf_section_find(file, ".debug_str", NULL);
}

/* The kernel's code in every process has no file, but ours is the same if the kernel is. */
static int vdso_open(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    const int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (fd >= 0 && write(fd, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

struct elf_file *locate_code(const struct file_identity *identity, const char **why)
{
    struct elf_file *file =
        strcmp(identity->path, "[vdso]") == 0 ? elf_file_adopt(vdso_open()) : elf_file_open(identity->path);
    if (file && identity_matches(identity, identity_of(file)))
        return file;
    *why = !file                                   ? (errno == ENOENT ? "is gone" : "cannot be read")
           : *identity->build_id || identity->size ? "has been rebuilt or replaced since it ran"
                                                   : "has no build id to show that it is the file that ran";
    elf_file_close(file);
    file = listed_open(identity, elf_file_has_code);
    return file ? file : listed_open(identity, has_symbol_table);
}

/* Frees `path`. With no build id, a link's checksum shows that the file belongs to the code. */
static struct elf_file *candidate_open(char *path, const char *build_id, GElf_Word checksum,
                                       file_test *is_wanted)
{
    struct elf_file *const file = elf_file_open(path);
    free(path);
    if (file && is_wanted(file) &&
        (*build_id ? strcmp(build_id, file->build_id) == 0 : crc32_z(0, file->bytes, file->size) == checksum))
        return file;
    elf_file_close(file);
    return NULL;
}

static struct elf_file *identified_open(const struct file_identity *identity, file_test *is_wanted)
{
    const char *const id = identity->build_id;
    struct elf_file *const file = listed_open(identity, is_wanted);
    return file || !*id ? file
                        : candidate_open(xasprintf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2), id,
                                         0, is_wanted);
}

struct elf_file *locate_supplement(const struct elf_file *linking, const char *link, const char *build_id)
{
    struct elf_file *file = identified_open(&(struct file_identity){.build_id = build_id}, has_dwarf_strings);
    char *const own = xasprintf("/proc/self/fd/%d", linking->fd), *const path = realpath(own, NULL);
    const int folder_length = *link == '/' || !path ? 0 : (int)(basename(path) - path);
    if (!file)
        file = candidate_open(xasprintf("%.*s%s", folder_length, path ? path : "", link), build_id, 0,
                              has_dwarf_strings);
    free(own);
    free(path);
    return file;
}

/* Looks where GDB does. */
static struct elf_file *separate_open(const struct elf_file *code, const char *path, file_test *is_wanted)
{
    const struct file_identity identity = identity_of(code);
    struct elf_file *file = identified_open(&identity, is_wanted);
    GElf_Word checksum;
    const char *const link = elfutils.dwelf_elf_gnu_debuglink(code->elf, &checksum);
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_FOLDER, ""}};
    for (size_t i = 0; link && !file && i < COUNT_OF(places); i++)
        file = candidate_open(
            xasprintf("%s%.*s%s%s", places[i][0], (int)(basename(path) - path), path, places[i][1], link),
            code->build_id, checksum, is_wanted);
    return file;
}

struct elf_file *locate_debugging(const struct elf_file *code, const char *path)
{
    if (elf_file_has_dwarf(code))
        return elf_file_copy(code);
    struct elf_file *const file = separate_open(code, path, elf_file_has_dwarf);
    return file || has_symbol_table(code) ? file : separate_open(code, path, has_symbol_table);
}
