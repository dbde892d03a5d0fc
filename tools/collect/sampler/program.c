#include "collect/sampler/program.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

enum { INTERPRETERS_MAX = 4, SEGMENTS_MAX = 20, NAME_SIZE = 256 };

static struct file_id file_identify(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? (struct file_id){file.st_dev, file.st_ino} : (struct file_id){0};
}

struct file_id loader_identify(void)
{
    const Elf64_Phdr *segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
    uintptr_t bias = 0;
    for (size_t i = 0; i < getauxval(AT_PHNUM); i++) {
        if (segments[i].p_type == PT_PHDR)
            bias = (uintptr_t)segments - segments[i].p_vaddr;
        if (segments[i].p_type == PT_INTERP)
            return file_identify((const char *)(bias + segments[i].p_vaddr));
    }
    return (struct file_id){0};
}

static bool read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    return pread(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

/* AddressSanitizer refuses to run behind a preloaded library. Where it is a library, it is the first one. */
static bool needs_sanitizer(int fd, const Elf64_Phdr *segments, size_t count, const Elf64_Phdr *dynamic)
{
    uint64_t strings = 0, first = UINT64_MAX;
    Elf64_Dyn entries[32];
    for (uint64_t at = 0; !strings && at < dynamic->p_filesz; at += sizeof entries) {
        const ssize_t size = pread(fd, entries, sizeof entries, (off_t)(dynamic->p_offset + at));
        for (ssize_t i = 0; i < size / (ssize_t)sizeof *entries && entries[i].d_tag != DT_NULL; i++) {
            strings = entries[i].d_tag == DT_STRTAB ? entries[i].d_un.d_ptr : strings;
            first = entries[i].d_tag == DT_NEEDED && first == UINT64_MAX ? entries[i].d_un.d_val : first;
        }
    }
    char name[32] = "";
    for (size_t i = 0; first != UINT64_MAX && i < count; i++)
        if (segments[i].p_type == PT_LOAD && strings - segments[i].p_vaddr < segments[i].p_filesz &&
            pread(fd, name, sizeof name - 1,
                  (off_t)(strings - segments[i].p_vaddr + segments[i].p_offset + first)) < 0)
            return true;
    return strstr(name, "san.so") || strstr(name, "libclang_rt.");
}

static bool elf_takes_sampler(int fd, const Elf64_Ehdr *header, struct file_id loader)
{
    Elf64_Phdr segments[SEGMENTS_MAX];
    const size_t count = header->e_phnum;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || count > SEGMENTS_MAX ||
        !read_at(fd, segments, count * sizeof *segments, header->e_phoff))
        return false;
    bool has_our_loader = false;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        char path[NAME_SIZE] = "";
        if (segment->p_type == PT_INTERP && segment->p_filesz < sizeof path &&
            read_at(fd, path, segment->p_filesz, segment->p_offset)) {
            const struct file_id own = file_identify(path);
            has_our_loader = own.inode && own.inode == loader.inode && own.device == loader.device;
        }
        if (segment->p_type == PT_DYNAMIC && needs_sanitizer(fd, segments, count, segment))
            return false;
    }
    return has_our_loader;
}

static bool file_takes_sampler(const char *path, struct file_id loader)
{
    union {
        Elf64_Ehdr header;
        char text[NAME_SIZE];
    } start;
    for (int i = 0; i <= INTERPRETERS_MAX; i++) {
        struct stat file;
        if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_mode & (S_ISUID | S_ISGID))
            return false;
        const int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return false;
        memset(&start, 0, sizeof start);
        const bool takes = pread(fd, start.text, sizeof start.text - 1, 0) > 0 &&
                           memcmp(start.text, ELFMAG, SELFMAG) == 0 &&
                           elf_takes_sampler(fd, &start.header, loader);
        close(fd);
        if (strncmp(start.text, "#!", 2) != 0)
            return takes;
        char *interpreter = start.text + 2 + strspn(start.text + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        path = interpreter;
    }
    return false;
}

bool program_takes_sampler(const char *name, const char *search_path, struct file_id loader)
{
    if (!search_path || strchr(name, '/'))
        return file_takes_sampler(name, loader);
    const size_t name_size = strlen(name) + 1;
    for (const char *folder = search_path;; folder++) {
        const size_t length = strcspn(folder, ":");
        if (length + name_size >= PATH_MAX)
            return false;
        char path[length + name_size + 1];
        memcpy(path, folder, length);
        path[length] = '/';
        memcpy(path + length + (length > 0), name, name_size);
        if (access(path, X_OK) == 0)
            return file_takes_sampler(path, loader);
        if (!*(folder += length))
            return false;
    }
}
