#include "collect/images.h"

#include "common/alloc.h"
#include "common/launch.h"
#include "symbols/locate.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define VDSO    "[vdso]"
#define DELETED " (deleted)"

/* A file that could not be had has the size -1. */
struct image_key {
    uint64_t inode;
    int64_t size, time;
    uint64_t path;
};

struct image {
    struct image_key key;
    int fd;      /* or -1 */
    char *route; /* if there was no descriptor to spare, the name under which to open it each time */
    bool is_vdso, has_tried;
    struct unwind_tables *tables;
    void *vdso;
};

struct image_entry {
    struct image_key key;
    struct image *image;
};

/* The last look at a file, which also holds for any earlier mapping of it. A script maps the same few files
 * thousands of times. */
struct image_check {
    uint64_t inode, path;
    int64_t time;
    struct stat file;
    struct image *image;
};

void image_set_init(struct image_set *set, struct model *model)
{
    *set = (struct image_set){model, HASHSET_OF(struct image_entry, image),
                              HASHSET_OF(struct image_check, time)};
}

void image_set_free(struct image_set *set)
{
    for (uint32_t i = 0; i < set->images.count; i++) {
        struct image *image = ((struct image_entry *)set->images.items)[i].image;
        unwind_tables_close(image->tables);
        if (image->fd >= 0)
            close(image->fd);
        free(image->vdso);
        free(image->route);
        free(image);
    }
    hashset_free(&set->images);
    hashset_free(&set->checks);
}

static bool was_written_since(const struct stat *file, int64_t time)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const int64_t age = now.tv_sec * 1000000000LL + now.tv_nsec - stat_time(file);
    return age >= 0 && age < launch_clock() - time;
}

/* A name under which we can open the mapped file, to free; or NULL. The process may have another root, and
 * the file may have been replaced. An overlay file system may show another inode than the one that is mapped.
 */
static char *route_find(int32_t pid, const struct mapped_file *mapping, const char *path, int64_t time,
                        struct stat *file)
{
    if (stat(path, file) == 0 && file->st_ino == mapping->inode)
        return S_ISREG(file->st_mode) && !was_written_since(file, time) ? xstrdup(path) : NULL;
    char *routes[] = {xasprintf("/proc/%d/root%s", pid, path), xasprintf("/proc/%d/exe", pid),
                      xasprintf("/proc/%d/map_files/%llx-%llx", pid, (unsigned long long)mapping->start,
                                (unsigned long long)mapping->start + mapping->size)};
    char *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(routes); i++)
        if (stat(routes[i], file) == 0 && file->st_ino == mapping->inode)
            found = routes[i];
    if (!found && strcmp(path, mapping->path) == 0 && stat(routes[0], file) == 0)
        found = routes[0];
    found = found && S_ISREG(file->st_mode) && !was_written_since(file, time) ? xstrdup(found) : NULL;
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        free(routes[i]);
    return found;
}

/* A test suite may run more programs than we may have open files, and writing the profile needs some too. */
static bool may_keep_open(int fd)
{
    enum { RESERVE = 256 };
    return (size_t)fd + RESERVE < descriptor_limit();
}

static int file_open(const char *route)
{
    return route ? open(route, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

static struct image *image_identify(struct image_set *set, int32_t pid, const struct mapped_file *mapping,
                                    int64_t time, struct stat *file)
{
    size_t length = strlen(mapping->path);
    if (length > strlen(DELETED) && strcmp(mapping->path + length - strlen(DELETED), DELETED) == 0)
        length -= strlen(DELETED);
    char *path = xstrndup(mapping->path, length);
    char *route = *path == '/' ? route_find(pid, mapping, path, time, file) : NULL;
    struct image_entry entry = {{mapping->inode, route ? file->st_size : -1, route ? stat_time(file) : 0,
                                 model_name(set->model, path)},
                                NULL};
    const uint32_t number = hashset_add(&set->images, &entry);
    struct image **image = &((struct image_entry *)set->images.items)[number].image;
    if (!*image) {
        *image = xcalloc(1, sizeof **image);
        **image =
            (struct image){.key = entry.key, .fd = file_open(route), .is_vdso = strcmp(path, VDSO) == 0};
        if ((*image)->fd >= 0 && !may_keep_open((*image)->fd)) {
            close((*image)->fd);
            (*image)->fd = -1;
            (*image)->route = xstrdup(route);
        }
    }
    free(route);
    free(path);
    return *image;
}

struct image *image_find(struct image_set *set, int32_t pid, const struct mapped_file *mapping, int64_t time)
{
    const uint32_t number =
        hashset_add(&set->checks, &(struct image_check){.inode = mapping->inode,
                                                        .path = model_name(set->model, mapping->path)});
    struct image_check *const last = (struct image_check *)set->checks.items + number;
    if (!last->image || last->time < time || last->image->key.size < 0 ||
        last->file.st_ino != mapping->inode || was_written_since(&last->file, time)) {
        last->time = launch_clock();
        last->image = image_identify(set, pid, mapping, time, &last->file);
    }
    return last->image;
}

/* Every process has the same one as we do. Its section headers come last. */
static struct unwind_tables *vdso_open(struct image *image)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    const size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    image->vdso = memcpy(xcalloc(size, 1), header, size);
    return unwind_tables_open_memory(image->vdso, size);
}

struct unwind_tables *image_tables(struct image *image)
{
    struct stat file;
    if (image->has_tried)
        return image->tables;
    image->has_tried = true;
    const int fd = image->route ? file_open(image->route) : image->fd;
    if (image->is_vdso)
        image->tables = vdso_open(image);
    else if (fstat(fd, &file) == 0 && file.st_size == image->key.size && stat_time(&file) == image->key.time)
        image->tables = unwind_tables_open(fd);
    if (image->route && image->tables)
        unwind_tables_let_file_go(image->tables);
    if (image->route && fd >= 0)
        close(fd);
    return image->tables;
}

bool image_read(const struct image *image, uint64_t offset, void *bytes, size_t size)
{
    const int fd = image->route ? file_open(image->route) : image->fd;
    const bool is_whole = fd >= 0 && pread(fd, bytes, size, (off_t)offset) == (ssize_t)size;
    if (image->route && fd >= 0)
        close(fd);
    return is_whole;
}

uint32_t image_mapping(struct image_set *set, struct image *image, uint64_t start, uint64_t size,
                       uint64_t offset)
{
    const struct unwind_tables *tables = image_tables(image);
    struct mapping mapping = {.path = (name_t)image->key.path,
                              .build_id =
                                  model_name(set->model, tables ? unwind_tables_build_id(tables) : ""),
                              .offset = offset,
                              .start = start,
                              .size = size};
    if (!mapping.build_id && !image->is_vdso) {
        mapping.file_size = image->key.size;
        mapping.file_time = image->key.time;
    }
    const uint32_t next = set->model->mappings.count, number = hashset_add(&set->model->mappings, &mapping);
    struct mapping *added = mapping_at(set->model, number);
    added->size = added->size > size ? added->size : size;
    if (number == next && tables && image->fd >= 0)
        locate_add_descriptor(image->fd, &(struct file_identity){NULL, unwind_tables_build_id(tables),
                                                                 image->key.size, image->key.time});
    return number;
}

bool image_is_copied_at(const struct image *image, uint64_t offset, int32_t pid, uint64_t address)
{
    char in_file[256], in_memory[sizeof in_file];
    const struct iovec to = {in_memory, sizeof in_memory}, from = {(void *)address, sizeof in_memory};
    return !image_read(image, offset, in_file, sizeof in_file) ||
           process_vm_readv(pid, &to, 1, &from, 1, 0) != sizeof in_memory ||
           memcmp(in_file, in_memory, sizeof in_file) == 0;
}
