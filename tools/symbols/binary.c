/* libdw's own look-ups by address search every symbol and every entry of a unit each time, and
 * miss units with no .debug_aranges, as Clang leaves them. So we keep sorted tables. */
#include "symbols/binary.h"

#include "common/alloc.h"
#include "symbols/declaration.h"
#include "symbols/demangle.h"
#include "symbols/elfutils.h"
#include "symbols/scopes.h"

#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NESTING_MAX = 256 };

struct span {
    uint64_t low, high;
    unsigned preference; /* among those that start together, the highest wins */
    union {
        struct {
            const char *symbol;
            struct symbol_source source;
        };
        Dwarf_Die die;
    };
    struct spans *functions; /* of a unit, once needed */
};

struct spans {
    struct span *items;
    size_t count;
};

struct binary {
    const char *name;
    Dwfl *session;
    Dwfl_Module *module;
    Elf *elf;
    Dwarf_Addr elf_bias, dwarf_bias;
    struct spans symbols, units;
    struct spans starts; /* of functions, by the unwind tables, which even a stripped file has */
};

static void span_add(struct spans *spans, struct span span)
{
    spans->items = array_grow(spans->items, spans->count, sizeof span);
    spans->items[spans->count++] = span;
}

static int span_compare(const void *a, const void *b)
{
    const struct span *x = a, *y = b;
    if (x->low != y->low)
        return x->low < y->low ? -1 : 1;
    return (x->preference > y->preference) - (x->preference < y->preference);
}

static void spans_sort(struct spans *spans)
{
    if (spans->count)
        qsort(spans->items, spans->count, sizeof *spans->items, span_compare);
}

/* The last span that starts at or before `address`. */
static struct span *span_before(const struct spans *spans, uint64_t address)
{
    size_t low = 0;
    for (size_t high = spans->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (spans->items[middle].low <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &spans->items[low - 1] : NULL;
}

static struct span *span_holding(const struct spans *spans, uint64_t address)
{
    struct span *span = span_before(spans, address);
    return span && address < span->high ? span : NULL;
}

static void spans_add_die(struct spans *spans, Dwarf_Die *die)
{
    Dwarf_Addr base, low, high;
    /* Code that the linker discarded is left at address 0. */
    for (ptrdiff_t next = 0; (next = elfutils.dwarf_ranges(die, next, &base, &low, &high)) > 0;)
        if (low != 0 && low < high)
            span_add(spans, (struct span){.low = low, .high = high, .die = *die});
}

static void functions_collect(struct spans *functions, Dwarf_Die *parent, int depth)
{
    Dwarf_Die die;
    if (depth == NESTING_MAX || elfutils.dwarf_child(parent, &die) != 0)
        return;
    do {
        if (elfutils.dwarf_tag(&die) == DW_TAG_subprogram)
            spans_add_die(functions, &die);
        functions_collect(functions, &die, depth + 1);
    } while (elfutils.dwarf_siblingof(&die, &die) == 0);
}

static void symbols_collect(struct binary *binary)
{
    struct hashset sources = {.item_size = sizeof(struct symbol_source)};
    struct symbol_source source = {0};
    const int count = elfutils.dwfl_module_getsymtab(binary->module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        GElf_Word section;
        const char *name =
            elfutils.dwfl_module_getsym_info(binary->module, i, &symbol, &address, &section, NULL, NULL);
        if (name && GELF_ST_TYPE(symbol.st_info) == STT_FILE)
            source = symbol_source_note(&sources, name);
        if (!name || !*name || section == SHN_UNDEF || GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
            continue;
        /* Of aliases, the one that a programmer would write: malloc, not __libc_malloc. */
        const bool is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
        const unsigned preference =
            (symbol.st_size > 0) << 24 | (*name != '_') << 23 | !is_local << 22 | (~strlen(name) & 0xffff);
        address -= binary->elf_bias;
        span_add(&binary->symbols,
                 (struct span){address, address + symbol.st_size, preference, .symbol = name,
                               .source = is_local ? source : (struct symbol_source){0}});
    }
    hashset_free(&sources);
    spans_sort(&binary->symbols);
}

/* The segment of `type` that holds the byte at `offset`, or the first if that is UINT64_MAX. */
static bool segment_find(const struct binary *binary, uint32_t type, uint64_t offset, GElf_Phdr *segment)
{
    size_t count = 0;
    elfutils.elf_getphdrnum(binary->elf, &count);
    for (size_t i = 0; i < count; i++)
        if (elfutils.gelf_getphdr(binary->elf, (int)i, segment) && segment->p_type == type &&
            (offset == UINT64_MAX || offset - segment->p_offset < segment->p_filesz))
            return true;
    return false;
}

static void starts_collect(struct binary *binary)
{
    /* The form of .eh_frame_hdr that linkers write: these four bytes, two words, then pairs of words. */
    static const uint8_t form[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                   DW_EH_PE_datarel | DW_EH_PE_sdata4};
    enum { HEADER_SIZE = 12, ROW_SIZE = 8 };
    GElf_Phdr index;
    size_t size;
    const char *file = elfutils.elf_rawfile(binary->elf, &size);
    if (!file || !segment_find(binary, PT_GNU_EH_FRAME, UINT64_MAX, &index) || index.p_offset > size ||
        index.p_filesz > size - index.p_offset || index.p_filesz < HEADER_SIZE ||
        memcmp(file + index.p_offset, form, sizeof form) != 0)
        return;
    for (size_t row = HEADER_SIZE; row + ROW_SIZE <= index.p_filesz; row += ROW_SIZE) {
        int32_t start;
        memcpy(&start, file + index.p_offset + row, sizeof start);
        span_add(&binary->starts, (struct span){.low = index.p_vaddr + start});
    }
    spans_sort(&binary->starts);
}

/* The kernel's code in every process has no file, but ours is the same if the kernel is. */
static int vdso_open(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    const int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (fd >= 0 && write(fd, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static bool is_file_that_ran(const struct binary *binary, const struct stat *file,
                             const struct mapping *mapping, const char *build_id)
{
    if (!*build_id)
        return mapping->file_size == file->st_size &&
               mapping->file_time == file->st_mtim.tv_sec * 1000000000LL + file->st_mtim.tv_nsec;
    const unsigned char *bytes;
    GElf_Addr address;
    const int size = elfutils.dwfl_module_build_id(binary->module, &bytes, &address);
    if (size <= 0 || strlen(build_id) != 2 * (size_t)size)
        return false;
    for (size_t i = 0; i < (size_t)size; i++) {
        char digits[3];
        sprintf(digits, "%02x", bytes[i]);
        if (strncasecmp(digits, build_id + 2 * i, 2) != 0)
            return false;
    }
    return true;
}

struct binary *binary_open(const struct model *model, const struct mapping *mapping, const char **why)
{
    static Dwfl_Callbacks callbacks;
    callbacks.find_debuginfo = elfutils.dwfl_standard_find_debuginfo;
    const char *path = text_of(model, mapping->path);
    struct stat file;
    int fd = -1;
    errno = ENOEXEC;
    if (strcmp(path, "[vdso]") == 0)
        fd = vdso_open();
    else if (stat(path, &file) == 0 && S_ISREG(file.st_mode))
        fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        *why = errno == ENOENT ? "is gone" : "cannot be read";
        return NULL;
    }
    fstat(fd, &file);

    struct binary *binary = xcalloc(1, sizeof *binary);
    binary->name = basename(path);
    binary->session = must_have(elfutils.dwfl_begin(&callbacks));
    binary->module = elfutils.dwfl_report_elf(binary->session, binary->name, path, fd, 0, true);
    elfutils.dwfl_report_end(binary->session, NULL, NULL);
    if (binary->module)
        binary->elf = elfutils.dwfl_module_getelf(binary->module, &binary->elf_bias);
    else
        close(fd);
    if (!binary->elf || !is_file_that_ran(binary, &file, mapping, text_of(model, mapping->build_id))) {
        *why = mapping->build_id || mapping->file_size
                   ? "has been rebuilt or replaced since the recording"
                   : "has no build id to show that it is the file that ran";
        binary_close(binary);
        return NULL;
    }
    symbols_collect(binary);
    starts_collect(binary);
    for (Dwarf_Die *unit = NULL;
         (unit = elfutils.dwfl_module_nextcu(binary->module, unit, &binary->dwarf_bias));)
        spans_add_die(&binary->units, unit);
    spans_sort(&binary->units);
    return binary;
}

void binary_close(struct binary *binary)
{
    for (size_t i = 0; i < binary->units.count; i++) {
        if (binary->units.items[i].functions)
            free(binary->units.items[i].functions->items);
        free(binary->units.items[i].functions);
    }
    free(binary->units.items);
    free(binary->symbols.items);
    free(binary->starts.items);
    elfutils.dwfl_end(binary->session);
    free(binary);
}

/* A unit has a span for each stretch of its code. They share the table that the first one keeps. */
static const struct spans *unit_functions(struct binary *binary, const struct span *unit)
{
    struct span *first = binary->units.items;
    while (first->die.addr != unit->die.addr)
        first++;
    if (!first->functions) {
        first->functions = xcalloc(1, sizeof *first->functions);
        functions_collect(first->functions, &first->die, 0);
        spans_sort(first->functions);
    }
    return first->functions;
}

static Dwarf_Word die_number(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return elfutils.dwarf_formudata(elfutils.dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

/* A mangled name says the most. A plain one from the source is better than a symbol, to which
 * compilers add suffixes such as ".constprop.0". */
static const char *best_name(Dwarf_Die *die, const char *symbol)
{
    const char *linkage = die_linkage_name(die), *plain = die_string(die, DW_AT_name);
    if (is_mangled(linkage))
        return linkage;
    const bool public_alias = symbol && plain && *plain == '_' && *symbol != '_';
    return !plain || is_mangled(symbol) || public_alias ? symbol : plain;
}

static void frame_name(struct model *model, struct frame *frame, const char *symbol)
{
    char *bare = xstrndup(symbol, is_mangled(symbol) ? symbol_stem_length(symbol) : strcspn(symbol, "@"));
    char *demangled = demangle(bare);
    frame->symbol = model_name(model, bare);
    frame->function = demangled ? model_name(model, demangled) : frame->symbol;
    free(demangled);
    free(bare);
}

static void frame_name_by_die(struct model *model, struct frame *frame, Dwarf_Die *die, const char *symbol)
{
    const char *name = best_name(die, symbol);
    char *scopes = name && name != symbol && !is_mangled(name) ? scopes_spell(die) : NULL;
    char *whole = xasprintf("%s%s", scopes ? scopes : "", name ? name : "[inlined]");
    frame_name(model, frame, whole);
    frame->declaration = declaration_of_die(model, die);
    free(whole);
    free(scopes);
}

/* Moves `die` to the inlined call within it that holds `address`. */
static bool inlined_call_enter(Dwarf_Die *die, Dwarf_Addr address, int depth)
{
    Dwarf_Die child;
    if (depth == NESTING_MAX || elfutils.dwarf_child(die, &child) != 0)
        return false;
    do {
        const int tag = elfutils.dwarf_tag(&child);
        Dwarf_Die inner = child;
        if (tag == DW_TAG_inlined_subroutine
                ? elfutils.dwarf_haspc(&child, address) == 1
                : tag == DW_TAG_lexical_block && inlined_call_enter(&inner, address, depth + 1)) {
            *die = inner;
            return true;
        }
    } while (elfutils.dwarf_siblingof(&child, &child) == 0);
    return false;
}

static void frame_place(struct model *model, struct frame *frame, const char *file, Dwarf_Word line)
{
    frame->file = model_name(model, file ? file : "");
    frame->line = (uint32_t)line;
}

/* Fills `frame` as the innermost at `address`, and adds those that it is inlined into. */
static void frames_from_unit(struct binary *binary, struct model *model, struct span *unit, uint64_t address,
                             const char *symbol, struct frame *frame)
{
    const struct span *function = span_holding(unit_functions(binary, unit), address);
    Dwarf_Files *files = NULL;
    elfutils.dwarf_getsrcfiles(&unit->die, &files, NULL);
    if (function) {
        Dwarf_Die die = function->die;
        if (best_name(&die, symbol))
            frame_name_by_die(model, frame, &die, symbol);
        for (int depth = 0; depth < NESTING_MAX && inlined_call_enter(&die, address, 0); depth++) {
            frame_place(model, frame,
                        elfutils.dwarf_filesrc(files, die_number(&die, DW_AT_call_file), NULL, NULL),
                        die_number(&die, DW_AT_call_line));
            *frame = (struct frame){.outer = hashset_add(&model->frames, frame)};
            frame_name_by_die(model, frame, &die, NULL);
        }
    }
    Dwarf_Line *line = elfutils.dwarf_getsrc_die(&unit->die, address);
    int number;
    if (line && elfutils.dwarf_lineno(line, &number) == 0)
        frame_place(model, frame, elfutils.dwarf_linesrc(line, NULL, NULL), number);
}

uint32_t binary_frames(struct binary *binary, struct model *model, uint64_t offset)
{
    GElf_Phdr segment;
    if (!segment_find(binary, PT_LOAD, offset, &segment))
        return NONE;
    const uint64_t address = offset - segment.p_offset + segment.p_vaddr;
    const struct span *start = span_before(&binary->starts, address);
    const struct span *symbol = span_before(&binary->symbols, address);
    /* In a stripped file, the symbol before an address is usually some other function's. */
    if (symbol && address >= symbol->high &&
        !(symbol->low == symbol->high && start && start->low == symbol->low))
        symbol = NULL;

    struct frame frame = {.outer = NONE};
    if (symbol) {
        frame_name(model, &frame, symbol->symbol);
        frame.declaration = declaration_of_symbol(model, symbol->symbol, symbol->source);
    } else {
        char *name = xasprintf("%s+0x%llx", binary->name, (unsigned long long)(start ? start->low : address));
        frame.function = model_name(model, name);
        free(name);
    }
    const uint64_t dwarf_address = address + binary->elf_bias - binary->dwarf_bias;
    struct span *unit = span_holding(&binary->units, dwarf_address);
    if (unit)
        frames_from_unit(binary, model, unit, dwarf_address, symbol ? symbol->symbol : NULL, &frame);
    return hashset_add(&model->frames, &frame);
}
