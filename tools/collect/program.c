#include "collect/program.h"

#include "common/alloc.h"
#include "common/executable.h"
#include "common/message.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { INTERPRETERS_MAX = 4 };

static bool is_static(int fd, const Elf64_Ehdr *header)
{
    Elf64_Phdr segment;
    for (size_t i = 0; i < header->e_phnum; i++)
        if (pread(fd, &segment, sizeof segment, (off_t)(header->e_phoff + i * sizeof segment)) !=
                sizeof segment ||
            segment.p_type == PT_INTERP)
            return false;
    return true;
}

static bool file_check(const char *path, int interpreters)
{
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || interpreters > INTERPRETERS_MAX)
        return true;
    union {
        Elf64_Ehdr header;
        char text[256];
    } start = {.text = ""};
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const bool is_elf = fd >= 0 &&
                        read(fd, start.text, sizeof start.text - 1) >= (ssize_t)sizeof start.header &&
                        memcmp(start.text, ELFMAG, SELFMAG) == 0;
    const bool is_foreign = is_elf && start.header.e_ident[EI_CLASS] != ELFCLASS64;
    /* The loader has no loader either, but preloads when it is run as a command. */
    const bool is_linked_statically =
        is_elf && !is_foreign && is_static(fd, &start.header) && strncmp(basename(path), "ld-linux", 8) != 0;
    if (fd >= 0)
        close(fd);
    if (strncmp(start.text, "#!", 2) == 0) {
        char *interpreter = start.text + 2 + strspn(start.text + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        return file_check(interpreter, interpreters + 1);
    }

    const char *privileged = executable_privilege(path);
    if (privileged)
        message_error(
            "cannot profile %s: %s, so the loader will not preload the sampler; profile a plain copy, or "
            "run as its owner",
            path, privileged);
    else if (is_foreign)
        message_error("cannot profile %s: it is not a 64-bit program; count it with 'tally stat'", path);
    else if (is_linked_statically)
        message_error(
            "cannot profile %s: it is statically linked, so the sampler cannot be preloaded; link it "
            "dynamically, or count it with 'tally stat'",
            path);
    else if (file.st_mode & S_ISUID)
        message_note("%s is set-uid; it can be profiled only because you own it", path);
    return !privileged && !is_foreign && !is_linked_statically;
}

bool program_check(const char *command)
{
    char *path = executable_find(command);
    const bool fit = !path || file_check(path, 0);
    free(path);
    return fit;
}
