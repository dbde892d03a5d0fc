#include "collect/address_space.h"

#include "collect/procfs.h"
#include "common/alloc.h"
#include "common/launch.h"
#include "symbols/jit.h"

#include <stdlib.h>
#include <string.h>

static void version_renew(struct address_space *space)
{
    static uint64_t last;
    space->version = ++last;
}

void address_space_clear(struct address_space *space)
{
    free(space->ranges);
    *space = (struct address_space){0};
}

void address_space_copy(struct address_space *space, const struct address_space *parent)
{
    address_space_clear(space);
    space->ranges = xcalloc(parent->count + 1, sizeof *space->ranges);
    for (; space->count < parent->count; space->count++)
        space->ranges[space->count] = parent->ranges[space->count];
    version_renew(space);
}

/* The first range that ends after `address`, or the count. */
static size_t range_after(const struct address_space *space, uint64_t address)
{
    size_t low = 0;
    for (size_t high = space->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (space->ranges[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct code_range *address_space_find(const struct address_space *space, uint64_t address)
{
    const size_t place = range_after(space, address);
    return place < space->count && space->ranges[place].start <= address ? &space->ranges[place] : NULL;
}

/* The kernel does not report an unmapping, so a range stands until another takes its place. */
static void range_put(struct address_space *space, struct code_range range)
{
    const size_t first = range_after(space, range.start);
    size_t end = first, count = 0;
    bool replaces_file = false;
    for (; end < space->count && space->ranges[end].start < range.end; end++)
        replaces_file |= space->ranges[end].image || range.image;
    struct code_range parts[3];
    if (first < end && space->ranges[first].start < range.start) {
        parts[count] = space->ranges[first];
        parts[count++].end = range.start;
    }
    parts[count++] = range;
    if (first < end && space->ranges[end - 1].end > range.end) {
        struct code_range rest = space->ranges[end - 1];
        parts[count++] =
            (struct code_range){range.end, rest.end, rest.offset + range.end - rest.start, rest.image, NONE};
    }
    space->ranges = xreallocarray(space->ranges, space->count + count, sizeof range);
    memmove(space->ranges + first + count, space->ranges + end, (space->count - end) * sizeof range);
    memcpy(space->ranges + first, parts, count * sizeof range);
    space->count += count - (end - first);
    if (replaces_file || !space->version)
        version_renew(space);
}

void address_space_map(struct address_space *space, struct image_set *images, int32_t pid,
                       const struct mapped_file *mapping, int64_t time)
{
    struct code_range range = {mapping->start, mapping->start + mapping->size, mapping->offset, NULL, NONE};
    const struct code_range *there = address_space_find(space, range.start);
    const bool is_within = there && there->end >= range.end;
    const uint64_t offset_there = there ? there->offset + range.start - there->start : 0;
    jit_watch(pid, mapping->path);
    if (!path_is_generated(mapping->path))
        range.image = image_find(images, pid, mapping, time);
    if (is_within && range.image == there->image && (!range.image || range.offset == offset_there))
        return;
    /* A program may move its text onto huge pages, where it is still the file's code. */
    if (is_within && !range.image && image_is_copied_at(there->image, offset_there, pid, range.start))
        return;
    range_put(space, range);
}

struct maps_reader {
    struct address_space *space;
    struct image_set *images;
    int32_t pid;
};

static void mapping_take(const struct mapped_file *mapping, void *context)
{
    const struct maps_reader *reader = context;
    address_space_map(reader->space, reader->images, reader->pid, mapping, launch_clock());
}

void address_space_read(struct address_space *space, struct image_set *images, int32_t pid, int32_t tid)
{
    proc_mappings(pid, tid, mapping_take, &(struct maps_reader){space, images, pid});
}
