#include "journal.h"

#include "descriptors.h"
#include "lock.h"
#include "os/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    JOURNAL_SIZE_MAX = 1 << 30,
    FIRST_SIZE = 16 << 10,
    GROWTH_MAX = 1 << 20,
    THREADS_APART = 1024, /* later threads share trees, so that memory does not follow their number */
};

static struct journal {
    struct journal_header *header;
    int fd;
    size_t mapped, allocated, limit;
    uint32_t last_image;
    uint32_t retired; /* a list, through sibling[0] */
    unsigned threads;
} journal;

static void *at(uint32_t offset)
{
    return (char *)journal.header + offset;
}

/* Writes real blocks, since a hole in a mapped file is a SIGBUS once the disk is full. */
static bool journal_grow(size_t needed)
{
    static char zeros[FIRST_SIZE];
    const size_t wanted = needed + (journal.allocated < GROWTH_MAX ? journal.allocated : GROWTH_MAX) / 2;
    while (journal.allocated < wanted) {
        errno = EFBIG;
        if (journal.allocated + sizeof zeros > journal.limit ||
            syscall(SYS_pwrite64, journal.fd, zeros, sizeof zeros, journal.allocated) != sizeof zeros)
            break;
        journal.allocated += sizeof zeros;
    }
    return journal.allocated >= needed;
}

/* Room for an entry, which readers see once it is published. Needs the lock. */
static void *entry_add(uint32_t kind, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    const size_t end = journal.header->used + size;
    if (end > journal.allocated && !journal_grow(end)) {
        journal_problem("samples on new call paths were dropped",
                        "the disk is full, or the profile reached the limit on its size");
        return NULL;
    }
    struct journal_entry *entry = at(journal.header->used);
    *entry = (struct journal_entry){kind, size};
    return entry;
}

static uint32_t entry_publish(const struct journal_entry *entry)
{
    return atomic_fetch_add_explicit(&journal.header->used, entry->size, memory_order_release);
}

/* The clock tick at which the process was made: with its id, a name that an exec keeps. */
static unsigned long long process_birth(void)
{
    enum { FIELDS_AFTER_NAME = 20 };
    char text[1024];
    const int fd = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    const ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[length < 0 ? 0 : length] = '\0';
    const char *field = strrchr(text, ')');
    for (int i = 0; field && i < FIELDS_AFTER_NAME; i++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

static int journal_create(const char *folder, const char *host)
{
    const unsigned long long birth = process_birth();
    for (int execs = 0;; execs++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s-%d-%llu.%d" JOURNAL_SUFFIX, folder, host, getpid(), birth, execs);
        const int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd >= 0 || errno != EEXIST)
            return fd;
    }
}

static size_t limited(int resource, size_t parts, size_t size)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur / parts < size ? limit.rlim_cur / parts : size;
}

bool journal_open(const char *folder, const struct recording_settings *settings)
{
    if (journal.header) {
        munmap(journal.header, journal.mapped);
        close(journal.fd);
    }
    journal = (struct journal){.mapped = limited(RLIMIT_AS, 16, JOURNAL_SIZE_MAX)};
    journal.limit = limited(RLIMIT_FSIZE, 1, journal.mapped);

    char host[sizeof journal.header->host] = "";
    gethostname(host, sizeof host - 1);
    for (char *slash; (slash = strchr(host, '/'));)
        *slash = '_';
    journal.fd = journal_create(folder, host);
    if (journal.fd < 0)
        return false;
    /* Tells `tally record` that this program is still running. */
    flock(journal.fd, LOCK_SH);
    journal.fd = descriptor_adopt(journal.fd);
    if (journal.fd < 0)
        return false;

    /* The mapping reaches far past the end of the file, so it never has to move. */
    struct journal_header *header = MAP_FAILED;
    if (journal_grow(sizeof *header))
        header = mmap(NULL, journal.mapped, PROT_READ | PROT_WRITE, MAP_SHARED, journal.fd, 0);
    if (header == MAP_FAILED) {
        const int error = errno;
        close(journal.fd);
        errno = error;
        return false;
    }
    madvise(header, journal.mapped, MADV_DONTDUMP);

    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    header->version = RECORDING_VERSION;
    header->event_count = settings->event_count;
    header->used = sizeof *header;
    header->started = now.tv_sec * 1000000000LL + now.tv_nsec;
    header->pid = getpid();
    header->rank = launcher_job().rank;
    memcpy(header->host, host, sizeof host);
    snprintf(header->command, sizeof header->command, "%s", program_invocation_short_name);
    memcpy(header->events, settings->events, sizeof header->events);
    atomic_thread_fence(memory_order_release);
    memcpy(header->magic, JOURNAL_MAGIC, sizeof header->magic);
    journal.header = header;
    return true;
}

void journal_problem(const char *what, const char *why)
{
    char *text = journal.header->problem, empty = '\0';
    if (!__atomic_compare_exchange_n(text, &empty, what[0], false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        return;
    const char *const parts[] = {what, ": ", why};
    size_t length = 0;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        for (const char *c = parts[i]; *c && length < sizeof journal.header->problem - 1; c++)
            text[length++] = *c;
}

void journal_add_losses(long long lost, long long throttled)
{
    journal.header->lost += lost;
    journal.header->throttled += throttled;
}

static bool image_matches(const struct journal_image *known, const struct journal_image *image,
                          const char *path)
{
    return known->offset == image->offset && known->size == image->size &&
           known->file_size == image->file_size && known->file_time == image->file_time &&
           memcmp(known->build_id, image->build_id, sizeof image->build_id) == 0 &&
           strcmp(known->path, path) == 0;
}

uint32_t journal_image(const struct journal_image *image, const char *path)
{
    for (uint32_t offset = journal.last_image; offset;) {
        const struct journal_image *known = at(offset);
        if (image_matches(known, image, path))
            return offset;
        offset = known->previous;
    }
    const size_t path_size = strlen(path) + 1;
    struct journal_image *added = entry_add(ENTRY_IMAGE, sizeof *added + path_size);
    if (!added)
        return 0;
    const struct journal_entry entry = added->entry;
    *added = *image;
    added->entry = entry;
    added->previous = journal.last_image;
    memcpy(added->path, path, path_size);
    return journal.last_image = entry_publish(&entry);
}

/* Needs the lock. */
static uint32_t node_add(uint32_t parent, struct frame frame)
{
    struct journal_node *node =
        entry_add(ENTRY_NODE, sizeof *node + (1 + journal.header->event_count) * sizeof *node->values);
    if (!node)
        return 0;
    node->parent = parent;
    node->image = frame.image;
    node->offset = frame.offset;
    return entry_publish(&node->entry);
}

uint32_t journal_tree(int thread)
{
    sampler_lock();
    uint32_t tree = journal.retired;
    if (tree) {
        journal.retired = ((struct journal_node *)at(tree))->sibling[0];
    } else {
        const bool apart = journal.threads < THREADS_APART;
        journal.threads += apart;
        tree = node_add(0, (struct frame){.offset = apart ? thread : 0});
    }
    sampler_unlock();
    return tree;
}

void journal_retire(uint32_t tree)
{
    struct journal_node *root = at(tree);
    if (!tree || root->offset != 0)
        return;
    sampler_lock();
    root->sibling[0] = journal.retired;
    journal.retired = tree;
    sampler_unlock();
}

/* The link that holds, or should hold, a parent's child for `frame`. */
static uint32_t *child_link(uint32_t parent, struct frame frame)
{
    uint64_t turns = (frame.offset ^ (uint64_t)frame.image << 32) * 0x9e3779b97f4a7c15u;
    uint32_t *link = &((struct journal_node *)at(parent))->children;
    for (; *link; turns <<= 1) {
        struct journal_node *node = at(*link);
        if (node->offset == frame.offset && node->image == frame.image)
            break;
        link = &node->sibling[turns >> 63];
    }
    return link;
}

void journal_charge(uint32_t tree, const struct frame *frames, size_t depth, const double *values)
{
    uint32_t offset = tree;
    bool locked = false;
    while (offset && depth--) {
        uint32_t *link = child_link(offset, frames[depth]);
        if (!*link) {
            if (!locked)
                sampler_lock();
            locked = true;
            *link = node_add(offset, frames[depth]);
        }
        offset = *link;
    }
    if (locked)
        sampler_unlock();
    if (!offset) {
        journal_add_losses((long long)values[0], 0);
        return;
    }
    struct journal_node *leaf = at(offset);
    for (uint32_t i = 0; i <= journal.header->event_count; i++)
        leaf->values[i] += values[i];
}
