/* libunwind is given one made-up frame, whose registers and stack hold symbols in place of
 * values. What comes out of a step then spells the rule. It never sees the real stack, and
 * finds its tables through us, so it takes none of the program's locks and cannot fault. */
#include "rules.h"

#include "arch.h"
#include "libc.h"
#include "lock.h"
#include "modules.h"
#include "peek.h"

#include <libunwind.h>
#include <link.h>
#include <string.h>

const uint8_t followed_registers[FOLLOW_COUNT] = {REGISTER_PC, REGISTER_SP, REGISTER_FP, REGISTER_SPARE};

/* libunwind exports this for tools that find the tables themselves, but does not declare it. */
#define unw_search_table UNW_OBJ(dwarf_search_unwind_table)
int unw_search_table(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int, void *);

/* clang-format off */
#define UNWIND_FUNCTIONS(X)                                                                                  \
    X(unw_create_addr_space) X(unw_set_caching_policy) X(unw_init_remote) X(unw_step) X(unw_get_reg)         \
    X(unw_is_signal_frame) X(unw_search_table)
/* clang-format on */

static struct {
#define X(name) __typeof__(name) *(name);
    UNWIND_FUNCTIONS(X)
#undef X
    unw_addr_space_t space;
    uintptr_t start, end;
} unwinder;

/* A symbol is a number in the top bits, with room below for an offset either way. The first
 * numbers are the registers, and the rest are words that were loaded. */
enum { SYMBOL_SHIFT = 48, SYMBOL_FIRST = 0x4000, LOADS_MAX = 64 };

struct lesson {
    const struct module *module;
    uintptr_t address;
    bool described; /* the tables cover the address */
    unw_word_t loads[LOADS_MAX];
    int load_count;
    struct peeker peeker;
};

static unw_word_t symbol(int number)
{
    return (unw_word_t)(SYMBOL_FIRST + number) << SYMBOL_SHIFT | (unw_word_t)1 << 32;
}

/* The number of the symbol that `value` is an offset from, or -1. */
static int symbol_split(const struct lesson *lesson, unw_word_t value, int32_t *offset)
{
    const int number = (int)(value >> SYMBOL_SHIFT) - SYMBOL_FIRST;
    if (number < 0 || number >= REGISTER_COUNT + lesson->load_count)
        return -1;
    *offset = (int32_t)(value - symbol(number));
    return symbol(number) + *offset == value ? number : -1;
}

static struct source source_of(const struct lesson *lesson, unw_word_t value)
{
    int32_t offsets[3] = {0};
    for (int loads = 0; loads < SOURCE_LOST; loads++) {
        const int number = symbol_split(lesson, value, &offsets[loads]);
        if (number < 0)
            break;
        if (number >= REGISTER_COUNT) {
            value = lesson->loads[number - REGISTER_COUNT];
            continue;
        }
        const int32_t second = loads ? offsets[loads - 1] : 0;
        if (second != (int16_t)second || (loads == 2 && offsets[0] != 0))
            break;
        return (struct source){offsets[loads], (int16_t)second, number, loads};
    }
    return (struct source){.loads = SOURCE_LOST};
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                           void *argument)
{
    (void)space;
    const struct lesson *lesson = argument;
    if (write || number < 0 || number >= REGISTER_COUNT)
        return -UNW_EBADREG;
    *value = number == REGISTER_PC ? lesson->address : symbol(number);
    return 0;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                         void *argument)
{
    (void)space;
    struct lesson *lesson = argument;
    int32_t offset;
    if (write)
        return -UNW_EINVAL;
    if (symbol_split(lesson, address, &offset) < 0)
        return peek(&lesson->peeker, address, value, sizeof *value) ? 0 : -UNW_EINVAL;
    if (lesson->load_count == LOADS_MAX)
        return -UNW_ENOMEM;
    *value = symbol(REGISTER_COUNT + lesson->load_count);
    lesson->loads[lesson->load_count++] = address;
    return 0;
}

static int find_procedure(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *procedure,
                          int need_tables, void *argument)
{
    /* The one form of .eh_frame_hdr that linkers write, and that libunwind can search. */
    enum { UDATA4 = 0x03, PCREL_SDATA4 = 0x1b, DATAREL_SDATA4 = 0x3b, ROW_SIZE = 8 };
    struct {
        uint8_t version, frames_encoding, count_encoding, table_encoding;
        uint32_t frames, count;
    } index;
    struct lesson *lesson = argument;
    const struct module *module = lesson->module;
    if (address < module->start || address >= module->end ||
        !peek(&lesson->peeker, module->frame_index, &index, sizeof index) || index.version != 1 ||
        index.frames_encoding != PCREL_SDATA4 || index.count_encoding != UDATA4 ||
        index.table_encoding != DATAREL_SDATA4)
        return -UNW_ENOINFO;
    unw_dyn_info_t table = {
        .start_ip = module->start,
        .end_ip = module->end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = module->frame_index,
                  .table_data = module->frame_index + sizeof index,
                  .table_len = (unw_word_t)index.count * ROW_SIZE / sizeof(unw_word_t)},
    };
    const int result = unwinder.unw_search_table(space, address, &table, procedure, need_tables, argument);
    lesson->described |= result >= 0;
    /* On UNW_ENOINFO a step goes on to guess, which it cannot do from symbols. */
    return result < 0 ? -UNW_EUNSPEC : result;
}

static void release_procedure(unw_addr_space_t space, unw_proc_info_t *procedure, void *argument)
{
    (void)space, (void)procedure, (void)argument;
}

static int find_registered_code(unw_addr_space_t space, unw_word_t *list, void *argument)
{
    (void)space, (void)list, (void)argument;
    return -UNW_ENOINFO;
}

static struct rule rule_learn(const struct module *module, uintptr_t address)
{
    struct rule rule = {
        .offset = address - module->start + module->offset, .image = module->image, .kind = RULE_UNKNOWN};
    /* arm64's signal trampoline has no tables, and is known by the code at its return address. */
    struct lesson lesson = {.module = module, .address = address + 1};
    unw_cursor_t cursor;
    if (unwinder.unw_init_remote(&cursor, unwinder.space, &lesson) < 0)
        return rule;
    const bool trampoline = unwinder.unw_is_signal_frame(&cursor) > 0;
    if (!trampoline) {
        lesson.address = address;
        unwinder.unw_init_remote(&cursor, unwinder.space, &lesson);
    }
    const int stepped = unwinder.unw_step(&cursor);
    if (stepped < 0 || !(lesson.described || trampoline))
        return rule;
    if (stepped == 0) {
        rule.kind = RULE_OUTERMOST;
        return rule;
    }
    for (int i = 0; i < FOLLOW_COUNT; i++) {
        unw_word_t value;
        const int number = i == FOLLOW_PC ? UNW_REG_IP : followed_registers[i];
        rule.sources[i] = source_of(&lesson, unwinder.unw_get_reg(&cursor, number, &value) < 0 ? 0 : value);
    }
    rule.kind = trampoline || unwinder.unw_is_signal_frame(&cursor) > 0 ? RULE_SIGNAL : RULE_CALL;
    return rule;
}

/* Threads share the cache, and read it without the lock. */
enum { CACHE_BITS = 13, CACHE_WAYS = 2 };

static struct cached_rule {
    atomic_ushort version; /* odd while it changes */
    uint16_t module;
    uint32_t serial;
    uintptr_t address;
    struct rule rule;
} cache[1 << CACHE_BITS][CACHE_WAYS] __attribute__((aligned(64)));

static bool cache_read(const struct cached_rule *ways, uintptr_t address, struct rule *rule)
{
    for (const struct cached_rule *way = ways; way < ways + CACHE_WAYS; way++) {
        const unsigned version = atomic_load_explicit(&way->version, memory_order_acquire);
        if (way->address != address)
            continue;
        *rule = way->rule;
        const bool loaded = way->serial && way->serial == modules[way->module].serial;
        atomic_thread_fence(memory_order_acquire);
        if (loaded && version % 2 == 0 &&
            version == atomic_load_explicit(&way->version, memory_order_relaxed))
            return true;
    }
    return false;
}

static void cache_write(struct cached_rule *ways, const struct module *module, uintptr_t address,
                        const struct rule *rule)
{
    /* The ways take turns. */
    struct cached_rule *way = &ways[ways[0].version != ways[1].version];
    way->version++;
    atomic_thread_fence(memory_order_release);
    way->module = module - modules;
    way->serial = module->serial;
    way->address = address;
    way->rule = *rule;
    way->version++;
}

bool rule_find(uintptr_t address, bool certain, struct rule *rule)
{
    struct cached_rule *ways = cache[address * 0x9e3779b97f4a7c15u >> (64 - CACHE_BITS)];
    if (cache_read(ways, address, rule))
        return true;
    sampler_lock();
    const struct module *module = sampler_forking() ? NULL : module_find(address, certain);
    if (module) {
        *rule = rule_learn(module, address);
        cache_write(ways, module, address, rule);
    }
    sampler_unlock();
    return module != NULL;
}

static int locate_library(struct dl_phdr_info *object, size_t size, void *address)
{
    (void)size;
    for (const Elf64_Phdr *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++) {
        const uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (uintptr_t)address - start < segment->p_memsz) {
            unwinder.start = start;
            unwinder.end = start + segment->p_memsz;
            return 1;
        }
    }
    return 0;
}

bool rules_library_holds(const void *address)
{
    return (uintptr_t)address >= unwinder.start && (uintptr_t)address < unwinder.end;
}

#define QUOTE(text) #text

const char *rules_init(void)
{
    /* Linked in the usual way, its _Unwind_* functions would displace those that C++ throws with. */
    void *library = dlopen(LIBUNWIND_SONAME, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return dlerror();
#define X(name)                                                                                              \
    if (!(unwinder.name = (__typeof__(name) *)dlsym(library, QUOTE(name))))                                  \
        return dlerror();
    UNWIND_FUNCTIONS(X)
#undef X
    dl_iterate_phdr(locate_library, (void *)unwinder.unw_step);

    unw_accessors_t accessors = {
        .find_proc_info = find_procedure,
        .put_unwind_info = release_procedure,
        .get_dyn_info_list_addr = find_registered_code,
        .access_mem = access_memory,
        .access_reg = access_register,
    };
    unwinder.space = unwinder.unw_create_addr_space(&accessors, 0);
    if (!unwinder.space)
        return "out of memory";
    /* This also has libunwind set itself up, which is not safe in a handler. */
    unwinder.unw_set_caching_policy(unwinder.space, UNW_CACHE_NONE);
    return NULL;
}
