#include "os/linked_calls.h"

#include "os/arch/arch.h"
#include "os/loaded_object.h"
#include "os/own_io.h"
#include "os/tid.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>

enum { SEGMENTS_MAX = 64, CHUNK_BYTES = 16384, CHUNKS_PER_CALL = 16 };

struct code_segment {
    uintptr_t start, end, searched;
    bool imports_syscall;
};

static atomic_uint by_name;
static atomic_ullong loads_examined; /* how many objects the loader had loaded by then */
/* The loader's lock keeps two threads from adding at once. */
static struct code_segment segments[SEGMENTS_MAX];
static atomic_int segment_count;

static unsigned kinds_imported(struct imports imports)
{
    static const struct {
        char name[16];
        unsigned kinds;
    } calls[] = {{"unshare", LINKS_LONE_CALL},
                 {"setns", LINKS_LONE_CALL},
                 {"seccomp_load", LINKS_LONE_CALL},
                 {"setuid", LINKS_USER_CHANGE},
                 {"seteuid", LINKS_USER_CHANGE},
                 {"setreuid", LINKS_USER_CHANGE},
                 {"setresuid", LINKS_USER_CHANGE},
                 {"dlopen", LINKS_PLUGINS | LINKS_PERF_EVENTS},
                 {"dlmopen", LINKS_PLUGINS | LINKS_PERF_EVENTS},
                 {"dlsym", LINKS_PERF_EVENTS},
                 {"recvmsg", LINKS_PERF_EVENTS}};
    unsigned kinds = 0;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        kinds |= imports_have(imports, calls[i].name) ? calls[i].kinds : 0;
    return kinds;
}

static void segment_note(struct code_segment segment)
{
    const int count = segment_count;
    for (int i = 0; i < count; i++)
        if (segments[i].start == segment.start && segments[i].end == segment.end)
            return;
    if (count == SEGMENTS_MAX) {
        by_name |= LINKS_UNKNOWN;
        return;
    }
    segments[count] = segment;
    segment_count = count + 1;
}

/* Before glibc 2.34, it came in several files. */
static bool object_is_libc(const struct dl_phdr_info *object)
{
    const char *const name = object->dlpi_name;
    return strstr(name, "/libc.so") || strstr(name, "/libdl.so") || strstr(name, "/libpthread.so");
}

static int object_examine(struct dl_phdr_info *object, size_t info_size, void *unused)
{
    (void)info_size, (void)unused;
    const bool is_program = !*object->dlpi_name, is_ours = object_holds(object, (uintptr_t)object_examine);
    if (object_is_libc(object) || (is_ours && !is_program))
        return 0;
    const struct imports imports = imports_of(object);
    const bool imports_syscall = imports.size <= 1 || imports_have(imports, "syscall");
    /* A program that has this library linked into it imports dlopen for our sake. */
    by_name |= kinds_imported(imports) & ~(is_program && !is_ours ? 0U : LINKS_PLUGINS);
    by_name |= imports_syscall ? LINKS_PERF_EVENTS : 0;
    FOR_EACH_SEGMENT (it, object) {
        const uintptr_t start = object->dlpi_addr + it->p_vaddr;
        if (it->p_type == PT_LOAD && it->p_flags & PF_X && (is_program || imports_syscall))
            segment_note((struct code_segment){start, start + it->p_filesz, start, imports_syscall});
    }
    return 0;
}

static int loads_count(struct dl_phdr_info *object, size_t info_size, void *loads)
{
    (void)info_size;
    *(unsigned long long *)loads = object->dlpi_adds;
    return 1;
}

/* A forked child inherits the loader's lock from a thread that it does not have. It makes do with what its
 * parent found. */
static atomic_bool parent_has_threads, loader_may_be_locked;

static void fork_before(void)
{
    parent_has_threads = !*single_threaded_flag();
}

static void fork_after_in_child(void)
{
    loader_may_be_locked |= parent_has_threads;
}

__attribute__((constructor)) static void forks_watch(void)
{
    loader_may_be_locked = pthread_atfork(fork_before, NULL, fork_after_in_child) != 0;
}

void linked_calls_prepare(void)
{
    unsigned long long loads = 0;
    if (loader_may_be_locked)
        return;
    dl_iterate_phdr(loads_count, &loads);
    if (loads == loads_examined)
        return;
    dl_iterate_phdr(object_examine, NULL);
    loads_examined = loads;
}

unsigned linked_calls_by_name(void)
{
    return loads_examined ? by_name : LINKS_UNKNOWN;
}

/* Searches the next chunk of a segment. It is read through /proc, since its library may have been unloaded.
 */
static bool chunk_has_lone_call(struct code_segment *segment, long memory)
{
    static unsigned char code[CHUNK_BYTES + ARCH_CALL_BYTES];
    const size_t left = segment->end - segment->searched, size = left < sizeof code ? left : sizeof code;
    memset(code, 0, sizeof code);
    const long got =
        arch_syscall6(SYS_pread64, (const long[6]){memory, (long)code, (long)size, (long)segment->searched});
    own_io_note(got);
    segment->searched = got > CHUNK_BYTES ? segment->searched + CHUNK_BYTES : segment->end;
    for (long at = 0; at < got && at < CHUNK_BYTES; at += ARCH_INSTRUCTION_ALIGNMENT) {
        const long number = arch_number_loaded(code + at);
        if ((number == SYS_unshare || number == SYS_setns || number == SYS_seccomp) &&
            arch_load_leads_to_call(code + at, segment->imports_syscall))
            return true;
    }
    return false;
}

unsigned linked_calls_by_number(void)
{
    static int next;
    static bool found;
    if (!found && next < segment_count) {
        const long memory = arch_syscall(SYS_openat, AT_FDCWD, (long)"/proc/self/mem", O_RDONLY | O_CLOEXEC);
        if (memory < 0)
            return LINKS_UNKNOWN;
        for (int chunks = 0; chunks < CHUNKS_PER_CALL && !found && next < segment_count; chunks++) {
            found = chunk_has_lone_call(&segments[next], memory);
            next += segments[next].searched == segments[next].end;
        }
        arch_syscall(SYS_close, memory, 0, 0);
    }
    return found ? LINKS_LONE_CALL : next < segment_count ? LINKS_UNKNOWN : 0;
}
