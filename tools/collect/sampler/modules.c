#include "modules.h"

#include "journal.h"
#include "libc.h"
#include "lock.h"
#include "peek.h"
#include "signals.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

struct module modules[MODULES_MAX];
static int module_count;
static uint32_t last_serial;

static atomic_int unloading; /* threads inside dlclose */
/* Calls of dlclose that have ended, and how many of them the last scan came after. */
static atomic_uint unloads, unloads_scanned;

/* A line of /proc/PID/maps. */
struct mapping {
    uintptr_t start, end;
    uint64_t offset, inode;
    bool executable;
    char *path;
};

static uint64_t parse_number(char **text, unsigned base)
{
    uint64_t value = 0;
    for (char c; (c = **text) && (++*text, (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f'));)
        value = value * base + (c <= '9' ? c - '0' : c - 'a' + 10);
    return value;
}

static struct mapping mapping_parse(char *line)
{
    static const char deleted[] = " (deleted)";
    struct mapping mapping = {.start = parse_number(&line, 16)};
    mapping.end = parse_number(&line, 16);
    mapping.executable = line[2] == 'x';
    line += sizeof "rwxp";
    mapping.offset = parse_number(&line, 16);
    parse_number(&line, 16);
    parse_number(&line, 16);
    mapping.inode = parse_number(&line, 10);
    mapping.path = line + strspn(line, " ");
    const size_t length = strlen(mapping.path), tail = sizeof deleted - 1;
    if (length > tail && strcmp(mapping.path + length - tail, deleted) == 0)
        mapping.path[length - tail] = '\0';
    return mapping;
}

static uint64_t mapping_identity(const struct mapping *mapping)
{
    enum { PRIME = 1000003 };
    uint64_t hash = (mapping->end * PRIME + mapping->offset) * PRIME + mapping->inode;
    for (const char *c = mapping->path; *c; c++)
        hash = hash * PRIME + *c;
    return hash;
}

static void find_build_id(struct peeker *peeker, uintptr_t notes, const Elf64_Phdr *segment,
                          struct journal_image *image)
{
    const uintptr_t end = notes + segment->p_memsz, padding = segment->p_align == 8 ? 7 : 3;
    struct {
        Elf64_Nhdr header;
        char name[4];
    } note;
    while (notes + sizeof note <= end && peek(peeker, notes, &note, sizeof note)) {
        const uintptr_t content = (notes + sizeof note.header + note.header.n_namesz + padding) & ~padding;
        const uint32_t size = note.header.n_descsz;
        if (note.header.n_type == NT_GNU_BUILD_ID && memcmp(note.name, "GNU", 4) == 0 &&
            size <= sizeof image->build_id && peek(peeker, content, image->build_id, size))
            image->build_id_size = size;
        notes = (content + size + padding) & ~padding;
    }
}

/* Reads what the loaded file says of itself. `head` is where its first page is mapped. */
static void read_elf(uintptr_t head, uintptr_t address, struct module *module, struct journal_image *image)
{
    struct peeker peeker = {0};
    Elf64_Ehdr header;
    if (!peek(&peeker, head, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return;
    static Elf64_Phdr segments[128];
    const size_t count = header.e_phnum;
    if (count > sizeof segments / sizeof *segments ||
        !peek(&peeker, head + header.e_phoff, segments, count * sizeof *segments))
        return;

    const uint64_t offset = address - module->start + module->offset;
    const Elf64_Phdr *code = segments;
    while (code < segments + count && (code->p_type != PT_LOAD || offset - code->p_offset >= code->p_filesz))
        code++;
    if (code == segments + count)
        return;
    const uintptr_t bias = address - (offset - code->p_offset + code->p_vaddr);
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type == PT_GNU_EH_FRAME)
            module->frame_index = bias + segment->p_vaddr;
        else if (segment->p_type == PT_NOTE)
            find_build_id(&peeker, bias + segment->p_vaddr, segment, image);
    }
}

/* The kernel writes a line break in a path as an escape, but leaves a backslash as it is. */
static void path_unescape(char *path)
{
    static const char escape[] = "\\012";
    struct stat file;
    if (!strstr(path, escape) || syscall(SYS_newfstatat, AT_FDCWD, path, &file, 0) == 0)
        return;
    for (char *found; (found = strstr(path, escape));) {
        const char *rest = found + strlen(escape);
        *found = '\n';
        memmove(found + 1, rest, strlen(rest) + 1);
    }
}

static void module_add(const struct mapping *mapping, uintptr_t head, uintptr_t address)
{
    struct module *module = modules;
    while (module < modules + module_count && module->serial)
        module++;
    if (module == modules + MODULES_MAX)
        return;
    const bool anonymous = !*mapping->path;
    module->start = mapping->start;
    module->end = mapping->end;
    module->offset = anonymous ? mapping->start : mapping->offset;
    module->identity = mapping_identity(mapping);
    module->frame_index = 0;
    module->listed = true;
    path_unescape(mapping->path);

    struct journal_image image = {
        .start = module->start, .size = module->end - module->start, .offset = module->offset};
    if (head && !anonymous)
        read_elf(head, address, module, &image);
    struct stat file;
    if (!image.build_id_size && *mapping->path == '/' &&
        syscall(SYS_newfstatat, AT_FDCWD, mapping->path, &file, 0) == 0 && file.st_ino == mapping->inode) {
        image.file_size = file.st_size;
        image.file_time = file.st_mtim.tv_sec * 1000000000LL + file.st_mtim.tv_nsec;
    }
    module->image = journal_image(&image, anonymous ? "[anonymous]" : mapping->path);
    if (!module->image)
        return;
    module->serial = ++last_serial;
    module_count += module == modules + module_count;
}

struct scan {
    uintptr_t wanted;
    struct mapping head; /* the last mapping of a file's first page */
};

static void scan_line(struct scan *scan, char *line)
{
    const struct mapping mapping = mapping_parse(line);
    if (mapping.offset == 0 && *mapping.path)
        scan->head = mapping;
    if (!mapping.executable)
        return;
    const uint64_t identity = mapping_identity(&mapping);
    for (struct module *module = modules; module < modules + module_count; module++) {
        if (module->serial && module->start == mapping.start && module->identity == identity) {
            module->listed = true;
            return;
        }
    }
    if (scan->wanted >= mapping.start && scan->wanted < mapping.end)
        module_add(&mapping, scan->head.inode == mapping.inode ? scan->head.start : 0, scan->wanted);
}

static time_t seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec;
}

/* Drops the modules that are gone, and adds the one that holds `wanted`. System calls are made
 * directly, because the C library's are points at which the thread can be cancelled. */
static bool modules_scan(uintptr_t wanted)
{
    static char text[4 * PATH_MAX];
    const unsigned unloads_before = unloads;
    const int fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        journal_problem("some call paths are incomplete", "/proc/thread-self/maps could not be opened");
        return false;
    }
    for (int i = 0; i < module_count; i++)
        modules[i].listed = false;
    struct scan scan = {.wanted = wanted};
    size_t kept = 0;
    for (long got; (got = syscall(SYS_read, fd, text + kept, sizeof text - kept)) > 0;) {
        char *line = text, *const end = text + kept + got;
        for (char *newline; (newline = memchr(line, '\n', end - line)); line = newline + 1) {
            *newline = '\0';
            scan_line(&scan, line);
        }
        kept = end - line;
        memmove(text, line, kept);
    }
    syscall(SYS_close, fd);
    for (int i = 0; i < module_count; i++)
        if (!modules[i].listed)
            modules[i].serial = 0;
    unloads_scanned = unloads_before;
    return true;
}

static bool modules_stale(void)
{
    return unloading > 0 || unloads != unloads_scanned;
}

bool modules_refresh(void)
{
    if (!modules_stale())
        return true;
    sampler_lock();
    const bool fresh = !modules_stale() || (!sampler_forking() && modules_scan(0));
    sampler_unlock();
    return fresh;
}

static const struct module *module_known(uintptr_t address)
{
    for (const struct module *module = modules; module < modules + module_count; module++)
        if (module->serial && address >= module->start && address < module->end)
            return module;
    return NULL;
}

const struct module *module_find(uintptr_t address, bool certain)
{
    enum { VAIN_SCANS_A_SECOND = 8 };
    static time_t second;
    static int vain_scans;
    /* Code also goes away without dlclose: the C library's own modules, and a JIT's output. */
    const time_t now = seconds_now();
    const bool due = now != second;
    if (due)
        vain_scans = 0;
    second = now;
    const struct module *module = module_known(address);
    if ((due || (!module && (certain || vain_scans < VAIN_SCANS_A_SECOND))) && modules_scan(address)) {
        module = module_known(address);
        vain_scans += !module;
    }
    return module;
}

void modules_forget(void)
{
    for (int i = 0; i < module_count; i++)
        modules[i].serial = 0;
    unloading = 0;
}

INTERPOSED int dlclose(void *handle)
{
    unloading++;
    const int result = libc()->dlclose(handle);
    const int error = errno;

    /* A scan could not tell this file from one rewritten in place and loaded at the same address. */
    sigset_t mask;
    signals_block(&mask);
    sampler_lock();
    for (struct module *module = modules; module < modules + module_count; module++)
        if (module->serial && syscall(SYS_msync, module->start, 1, MS_ASYNC) != 0)
            module->serial = 0;
    sampler_unlock();
    unloads++;
    if (unloading > 0)
        unloading--;
    signals_restore(&mask);
    errno = error;
    return result;
}
