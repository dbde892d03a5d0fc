#include "collect/path_finder.h"

#include "collect/sampler/yield_mark.h"
#include "common/alloc.h"
#include "symbols/kernel_symbols.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#define GENERATED_MAPPING "[anonymous]"

enum {
    SITE_CACHE_BITS = 14,
    WINDOW_SIZE = 16 << 10,
    /* Around a stack pointer that is out of date */
    SEARCHED_BELOW = 32 << 10,
    SEARCHED_ABOVE = 8 << 10,
    /* Deeper than this, a frame that repeats is left out. pprof spells out every path in full, so a deep
     * recursion would make a profile as large as the square of its depth. */
    DEPTH_KEPT_WHOLE = 1024,
};

struct cached_site {
    uint64_t address, version;
    struct code_site site;
};

struct path_finder {
    struct image_set *images;
    struct cached_site sites[1 << SITE_CACHE_BITS];
    struct call_path path;

    /* The last path, from its root. The next one mostly starts the same way. */
    struct {
        uint32_t location, context;
    } last[UNWIND_DEPTH_MAX];
    size_t last_depth;
    uint32_t last_root;

    /* The stack that is being unwound */
    struct address_space *space;
    const struct stack_copy *stack;
    int32_t tid;
    uint64_t window_start;
    size_t window_size;
    uint8_t window[WINDOW_SIZE];
    uint8_t searched[SEARCHED_BELOW + SEARCHED_ABOVE];
};

struct path_finder *path_finder_new(struct image_set *images)
{
    struct path_finder *finder = xcalloc(1, sizeof *finder);
    finder->images = images;
    return finder;
}

void path_finder_free(struct path_finder *finder)
{
    free(finder);
}

static size_t live_read(const struct path_finder *finder, uint64_t address, void *bytes, size_t size)
{
    const struct iovec to = {bytes, size}, from = {(void *)address, size};
    const ssize_t length = process_vm_readv(finder->tid, &to, 1, &from, 1, 0);
    return length > 0 ? length : 0;
}

static bool part_copy(void *bytes, size_t size, const uint8_t *whole, size_t whole_size, uint64_t offset)
{
    if (offset >= whole_size || whole_size - offset < size)
        return false;
    memcpy(bytes, whole + offset, size);
    return true;
}

static bool memory_read(void *context, uint64_t address, void *bytes, size_t size)
{
    enum { RED_ZONE = 128 };
    struct path_finder *finder = context;
    const struct stack_copy *stack = finder->stack;
    const uint64_t sp = stack->registers.values[REGISTER_SP];
    if (part_copy(bytes, size, stack->bytes, stack->size, address - sp) ||
        part_copy(bytes, size, finder->window, finder->window_size, address - finder->window_start))
        return true;
    /* What lay just under the stack pointer has long been overwritten. */
    if (sp - address - 1 < RED_ZONE)
        return false;
    /* Code comes from its file where it can, since the process may have gone. */
    const struct code_range *code = address_space_find(finder->space, address);
    if (code)
        return (code->image && image_read(code->image, address - code->start + code->offset, bytes, size)) ||
               live_read(finder, address, bytes, size) == size;
    /* A frame's saved registers lie under its return address, which is read first. */
    finder->window_start = address - sp < 2 * RED_ZONE ? sp : address - RED_ZONE;
    finder->window_size = live_read(finder, finder->window_start, finder->window, sizeof finder->window);
    return part_copy(bytes, size, finder->window, finder->window_size, address - finder->window_start) ||
           live_read(finder, address, bytes, size) == size;
}

/* All such code has one mapping, in which an offset is an address. */
static uint32_t whole_memory_mapping(struct model *model, const char *path)
{
    return hashset_add(&model->mappings,
                       &(struct mapping){.path = model_name(model, path), .size = UINT64_MAX});
}

static struct code_site site_make(struct path_finder *finder, struct code_range *range, uint64_t address)
{
    struct model *model = finder->images->model;
    struct code_site site = {.offset = address};
    uint8_t code[UNWIND_SHAPE_SIZE];
    if (range->mapping == NONE)
        range->mapping = range->image ? image_mapping(finder->images, range->image, range->start,
                                                      range->end - range->start, range->offset)
                                      : whole_memory_mapping(model, GENERATED_MAPPING);
    if (range->image) {
        site.offset = address - range->start + range->offset;
        site.tables = image_tables(range->image);
        site.rule = site.tables ? unwind_tables_rule(site.tables, site.offset) : NULL;
    } else if (live_read(finder, address + 1, code, sizeof code) == sizeof code) {
        site.rule = unwind_generated_rule(code);
    }
    site.location = model_location(model, range->mapping, site.offset, NONE);
    return site;
}

static bool site_find(void *context, uint64_t address, struct code_site *site)
{
    struct path_finder *finder = context;
    const uint64_t version = finder->space->version;
    struct cached_site *cached =
        &finder->sites[(address + version) * 0x9e3779b97f4a7c15u >> (64 - SITE_CACHE_BITS)];
    if (cached->address != address || cached->version != version || !version) {
        struct code_range *range = address_space_find(finder->space, address);
        if (!range)
            return false;
        *cached = (struct cached_site){address, version, site_make(finder, range, address)};
    }
    *site = cached->site;
    return true;
}

/* Every function stays on the path, and the innermost stays last, so no total or own cost changes. */
static void repeats_remove(struct call_path *path)
{
    struct hashset seen = HASHSET_OF_WHOLE(uint32_t);
    uint32_t *const whole = path->locations + path->depth - DEPTH_KEPT_WHOLE, *kept = whole;
    for (const uint32_t *location = whole - 1; location >= path->locations; location--) {
        const uint32_t next = seen.count;
        if (location == path->locations ||
            (location[0] != location[1] && hashset_add(&seen, location) == next))
            *--kept = *location;
    }
    path->depth -= kept - path->locations;
    memmove(path->locations, kept, path->depth * sizeof *kept);
    hashset_free(&seen);
}

static uint32_t context_of(struct path_finder *finder, const struct call_path *path, uint32_t root)
{
    struct model *model = finder->images->model;
    const char *mark = path->end == PATH_TOO_DEEP ? NAME_TOO_DEEP : NAME_INCOMPLETE;
    uint32_t context = path->end == PATH_WHOLE ? root : model_named_context(model, root, mark);
    if (context != finder->last_root)
        finder->last_depth = 0;
    finder->last_root = context;
    for (size_t i = 0; i < path->depth; i++) {
        const uint32_t location = path->locations[path->depth - 1 - i];
        if (i >= finder->last_depth || finder->last[i].location != location) {
            finder->last[i].location = location;
            finder->last[i].context = model_context(model, context, location);
            finder->last_depth = i + 1;
        }
        context = finder->last[i].context;
    }
    return context;
}

uint32_t path_find(struct path_finder *finder, struct address_space *space, int32_t tid,
                   const struct stack_copy *stack, uint32_t root, bool *is_whole)
{
    struct call_path *path = &finder->path;
    *is_whole = false;
    if (!stack->registers.known)
        return NONE;
    finder->space = space;
    finder->stack = stack;
    finder->tid = tid;
    finder->window_size = 0;
    unwind(&(struct unwind_target){site_find, memory_read, finder}, &stack->registers, path);
    *is_whole = path->end != PATH_INCOMPLETE;
    if (path->depth > DEPTH_KEPT_WHOLE)
        repeats_remove(path);
    return path->depth ? context_of(finder, path, root) : NONE;
}

/* False unless this part of a stack shows that its thread is in the sampler's sched_yield. */
static bool yield_registers_find(const struct stack_copy *stack, struct registers *registers)
{
    const uint64_t low = stack->registers.values[REGISTER_SP];
    struct yield_mark mark;
    for (size_t at = -low % sizeof mark.seal; part_copy(&mark, sizeof mark, stack->bytes, stack->size, at);
         at += sizeof mark.seal) {
        if (mark.seal != yield_seal(low + at))
            continue;
        *registers = (struct registers){.values = {[REGISTER_PC] = mark.pc,
                                                   [REGISTER_SP] = mark.sp,
                                                   [REGISTER_FP] = mark.fp,
                                                   [REGISTER_EXTRA] = mark.extra},
                                        .known = REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_SP) |
                                                 REGISTER_BIT(REGISTER_FP) | REGISTER_BIT(REGISTER_EXTRA)};
        return true;
    }
    return false;
}

static bool system_call_search(struct path_finder *finder, enum wanted_call wanted)
{
    const struct unwind_target target = {site_find, memory_read, finder};
    const uint64_t low = finder->stack->registers.values[REGISTER_SP];
    struct registers registers;
    if (!yield_registers_find(finder->stack, &registers))
        return wanted != CALL_MARKED_YIELD &&
               unwind_system_call(&target, wanted, low, low + finder->stack->size, &finder->path);
    unwind(&target, &registers, &finder->path);
    return finder->path.depth > 0;
}

uint32_t path_find_system_call(struct path_finder *finder, struct address_space *space, int32_t tid,
                               enum wanted_call wanted, uint64_t sp, uint32_t root)
{
    struct stack_copy stack = {.bytes = finder->searched};
    const uint64_t low = stack.registers.values[REGISTER_SP] = sp - SEARCHED_BELOW;
    finder->space = space;
    finder->stack = &stack;
    finder->tid = tid;
    finder->window_size = 0;
    stack.size = live_read(finder, low, finder->searched, sizeof finder->searched);
    const bool is_found = stack.size > 0 && system_call_search(finder, wanted);
    finder->stack = NULL;
    return is_found && finder->path.depth <= DEPTH_KEPT_WHOLE ? context_of(finder, &finder->path, root)
                                                              : NONE;
}

uint32_t path_add_kernel(struct path_finder *finder, uint32_t context, const struct stack_copy *stack)
{
    struct model *model = finder->images->model;
    const uint32_t mapping = stack->kernel_depth ? whole_memory_mapping(model, KERNEL_MAPPING) : NONE;
    for (size_t i = stack->kernel_depth; i-- > 0;)
        context = model_context(model, context,
                                model_location(model, mapping, stack->kernel_frames[i] - (i > 0), NONE));
    return context;
}
