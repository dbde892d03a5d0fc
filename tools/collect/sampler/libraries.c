#include "collect/sampler/libraries.h"

#include "collect/sampler/filter_code.h"
#include "collect/sampler/sampler.h"
#include "collect/sampler/stand_ins.h"
#include "collect/sampler/system_call.h"
#include "collect/sampler/timers.h"
#include "os/loaded_object.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>

/* Reading a library with more code would hold the program up. Those are numerical ones, as a rule, and one
 * with a sandbox in it has other uses for prctl. */
enum { LIBRARY_CODE_MAX = 64 << 20 };

/* How many threads may be in a dlopen with RTLD_DEEPBIND, and whether this is one. */
static atomic_int deep_loaders;
static __thread bool loads_deeply __attribute__((tls_model("initial-exec")));

static bool object_is_trusted(const struct dl_phdr_info *object)
{
    return libc_holds(object->dlpi_phdr) || object_holds(object, getauxval(AT_BASE)) ||
           object_holds(object, getauxval(AT_SYSINFO_EHDR)) || object_holds(object, (uintptr_t)&sampler);
}

static bool object_is_too_large(const struct dl_phdr_info *object)
{
    uint64_t code_size = 0;
    FOR_EACH_SEGMENT (it, object)
        code_size += it->p_type == PT_LOAD && it->p_flags & PF_X ? it->p_filesz : 0;
    return *object->dlpi_name && code_size > LIBRARY_CODE_MAX && !imports_have(imports_of(object), "prctl");
}

/* For one that is bound to the C library's functions, and not to ours. */
static bool object_passes_us_by(const struct dl_phdr_info *object)
{
    const struct imports imports = imports_of(object);
    return imports_have(imports, "prctl") || imports_have(imports, "syscall") ||
           imports_have(imports, "sigaltstack");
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
    FOR_EACH_SEGMENT (it, object) {
        hash = bytes_hash(hash, it, sizeof *it);
        if (it->p_type == PT_NOTE && object_holds(object, object->dlpi_addr + it->p_vaddr))
            hash = bytes_hash(hash, (const void *)(object->dlpi_addr + it->p_vaddr), it->p_filesz);
    }
    return hash;
}

/* Each file is read once in a recording, as long as the mailbox has room to remember it. */
static bool object_may_install_filter(const struct dl_phdr_info *object)
{
    const uint64_t hash = object_hash(object);
    _Atomic uint64_t *const known = &sampler.mailbox->harmless_files[(hash >> 32) % HARMLESS_FILES_MAX];
    if (*known == hash)
        return false;
    const char *const path = *object->dlpi_name ? object->dlpi_name : "/proc/self/exe";
    const int fd =
        object_is_too_large(object) ? -1 : (int)CALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    const bool may = fd >= 0 && code_may_install_filter(fd, object->dlpi_phdr, object->dlpi_phnum);
    if (fd >= 0)
        CALL(SYS_close, fd);
    *known = may ? 0 : hash;
    return may;
}

static int object_count(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)object, (void)size;
    ++*(size_t *)count;
    return 0;
}

struct list_walk {
    size_t place, count;
    unsigned long long loads; /* since the last walk; those objects come last */
};

/* The loader's lock is held. */
static int object_check(struct dl_phdr_info *object, size_t size, void *context)
{
    enum { GO_ON, NOTHING_NEW, FOUND };
    static unsigned long long checked_loads;
    struct list_walk *const walk = context;
    const size_t place = walk->place++;
    (void)size;
    if (place == 0) {
        walk->loads = object->dlpi_adds - checked_loads;
        checked_loads = object->dlpi_adds;
        if (walk->loads == 0)
            return NOTHING_NEW;
        dl_iterate_phdr(object_count, &walk->count);
    }
    if (place + walk->loads < walk->count || object_is_trusted(object) ||
        !((deep_loaders && object_passes_us_by(object)) || object_may_install_filter(object)))
        return GO_ON;
    timers_stop_for_filter();
    return FOUND;
}

__attribute__((noinline)) void libraries_check(void)
{
    if (sampler_is_active())
        dl_iterate_phdr(object_check, &(struct list_walk){0});
}

/* A thread's last dlopen has loaded all that it will by the time of its next dlopen or dlsym. */
__attribute__((noinline)) static void loader_call_begin(bool is_deep)
{
    if (!sampler.is_forked)
        libraries_check();
    if (is_deep != loads_deeply)
        deep_loaders += is_deep ? 1 : -1;
    loads_deeply = is_deep;
}

/* These three go by who calls them, so each ends in a jump. */

INTERPOSED void *dlopen(const char *file, int mode)
{
    __typeof__(&dlopen) const libc_dlopen = NEXT(dlopen);
    loader_call_begin(mode & RTLD_DEEPBIND);
    return libc_dlopen(file, mode);
}

/* Another namespace has a C library of its own, and a list of objects that we do not see. */
INTERPOSED void *dlmopen(Lmid_t nsid, const char *file, int mode)
{
    if (nsid != LM_ID_BASE || mode & RTLD_DEEPBIND)
        timers_stop_for_filter();
    return NEXT(dlmopen)(nsid, file, mode);
}

/* A library that was linked without the usual start files is first noticed here. */
INTERPOSED void *dlsym(void *restrict handle, const char *restrict name)
{
    __typeof__(&dlsym) const look_up = NEXT(dlsym);
    loader_call_begin(false);
    /* Python's ctypes and its like ask the C library itself, which would pass us by. */
    void *const own = handle != RTLD_DEFAULT && handle != RTLD_NEXT ? stand_in_named(name) : NULL;
    if (!own)
        return look_up(handle, name);
    void *const found = look_up(handle, name);
    return libc_holds(found) ? own : found;
}
