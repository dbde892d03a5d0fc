#include "collect/sampler/libraries.h"

#include "collect/sampler/filter_code.h"
#include "collect/sampler/sampler.h"
#include "collect/sampler/system_call.h"
#include "collect/sampler/timers.h"

#include <fcntl.h>
#include <gnu/libc-version.h>
#include <string.h>
#include <sys/auxv.h>

#ifdef __x86_64__
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#endif

/* Libraries with more code are numerical ones, as a rule, and reading them all would hold the program up. */
enum { LIBRARY_CODE_MAX = 8 << 20 };

static bool object_holds(const struct dl_phdr_info *object, uintptr_t address)
{
    for (const ElfW(Phdr) *it = object->dlpi_phdr; it < object->dlpi_phdr + object->dlpi_phnum; it++)
        if (it->p_type == PT_LOAD && address - object->dlpi_addr - it->p_vaddr < it->p_memsz)
            return true;
    return false;
}

static bool object_is_exempt(const struct dl_phdr_info *object)
{
    uint64_t code_size = 0;
    for (const ElfW(Phdr) *it = object->dlpi_phdr; it < object->dlpi_phdr + object->dlpi_phnum; it++)
        code_size += it->p_type == PT_LOAD && it->p_flags & PF_X ? it->p_filesz : 0;
    return *object->dlpi_name &&
           (code_size > LIBRARY_CODE_MAX || object_holds(object, (uintptr_t)gnu_get_libc_version()) ||
            object_holds(object, getauxval(AT_BASE)) || object_holds(object, getauxval(AT_SYSINFO_EHDR)) ||
            object_holds(object, (uintptr_t)&sampler));
}

static uint64_t bytes_hash(uint64_t hash, const void *bytes, size_t size)
{
    for (const uint8_t *byte = bytes; size > 0; size--)
        hash = (hash ^ *byte++) * 0x100000001b3u;
    return hash;
}

/* From its name, its layout and its notes, which have the build id. */
static uint64_t object_hash(const struct dl_phdr_info *object)
{
    uint64_t hash = bytes_hash(0xcbf29ce484222325u, object->dlpi_name, strlen(object->dlpi_name));
    for (const ElfW(Phdr) *it = object->dlpi_phdr; it < object->dlpi_phdr + object->dlpi_phnum; it++) {
        hash = bytes_hash(hash, it, sizeof *it);
        if (it->p_type == PT_NOTE && object_holds(object, object->dlpi_addr + it->p_vaddr))
            hash = bytes_hash(hash, (const void *)(object->dlpi_addr + it->p_vaddr), it->p_filesz);
    }
    return hash;
}

/* Each file is read once in a recording, as long as the mailbox has room to remember it. */
static bool object_may_install_filter(const struct dl_phdr_info *object)
{
    if (object_is_exempt(object))
        return false;
    const uint64_t hash = object_hash(object);
    _Atomic uint64_t *const known = &sampler.mailbox->harmless_files[(hash >> 32) % HARMLESS_FILES_MAX];
    if (*known == hash)
        return false;
    const int fd = (int)CALL(SYS_openat, AT_FDCWD, *object->dlpi_name ? object->dlpi_name : "/proc/self/exe",
                             O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const bool may = code_may_install_filter(fd, object->dlpi_phdr, object->dlpi_phnum);
    CALL(SYS_close, fd);
    *known = may ? 0 : hash;
    return may;
}

/* The loader's lock is held. */
static int object_check(struct dl_phdr_info *object, size_t size, void *is_first)
{
    enum { GO_ON, NOTHING_NEW, FOUND };
    static unsigned long long checked_loads;
    (void)size;
    if (*(bool *)is_first && object->dlpi_adds == checked_loads)
        return NOTHING_NEW;
    *(bool *)is_first = false;
    checked_loads = object->dlpi_adds;
    if (!object_may_install_filter(object))
        return GO_ON;
    timers_stop_for_filter();
    return FOUND;
}

__attribute__((noinline)) void libraries_check(void)
{
    /* The child of a fork may find the loader's list locked, by a thread that it does not have. */
    if (sampler_is_active() && !sampler.is_forked)
        dl_iterate_phdr(object_check, &(bool){true});
}

/* A library that is loaded later is entered through dlsym. That goes by who calls it, so this ends in a jump.
 */
INTERPOSED void *dlsym(void *restrict handle, const char *restrict name)
{
    static __typeof__(&dlsym) _Atomic libc_dlsym;
    if (!libc_dlsym)
        libc_dlsym = (__typeof__(&dlsym))dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
    libraries_check();
    /* Python's ctypes and its like ask the C library itself, which would pass us by. */
    void *const own = handle != RTLD_DEFAULT && handle != RTLD_NEXT ? timers_stand_in(name) : NULL;
    if (!own)
        return libc_dlsym(handle, name);
    void *const libcs = libc_dlsym(RTLD_NEXT, name), *const found = libc_dlsym(handle, name);
    return found == libcs ? own : found;
}
