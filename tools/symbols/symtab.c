/* libdw's own look-up by address searches every symbol each time, so we keep a sorted table. */
#include "symbols/symtab.h"

#include "common/alloc.h"
#include "common/hashset.h"
#include "symbols/spans.h"
#include "symbols/stubs.h"

#include <dwarf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct symtab {
    Dwfl *session; /* it knows the compressed tables of MiniDebugInfo, and files with no section headers */
    struct elf_symbol *symbols;
    uint32_t count;
    struct spans sized, labels; /* a label has no size, and its span ends where its section does */
    struct spans resolvers;     /* of indirect functions, which their stubs refer to by address */
    struct spans starts;        /* of functions, by the unwind tables, which even a stripped file has */
    struct stubs stubs;
    bool is_stripped;
};

struct source_count {
    const char *name;
    unsigned repeat;
};

static struct source_count source_count(struct hashset *seen, const char *name)
{
    const uint32_t next = seen->count, number = hashset_add(seen, &(struct source_count){name, 0});
    struct source_count *const source = (struct source_count *)seen->items + number;
    source->repeat += number != next;
    return *source;
}

/* Where the section ends, if the symbol marks code. Assembly often gives its functions no type. */
static uint64_t code_end(const GElf_Sym *symbol, const char *name, Elf *elf, GElf_Word section)
{
    const int type = GELF_ST_TYPE(symbol->st_info);
    const bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    GElf_Shdr header;
    if (!*name || section == SHN_UNDEF ||
        !(is_function || (type == STT_NOTYPE && *name != '$' && *name != '.')))
        return 0;
    if (elfutils.gelf_getshdr(elfutils.elf_getscn(elf, section), &header) && header.sh_flags & SHF_EXECINSTR)
        return header.sh_addr + header.sh_size;
    return is_function ? symbol->st_value + 1 : 0;
}

static void symbols_collect(struct symtab *table, Dwfl_Module *module)
{
    struct hashset sources = {.item_size = sizeof(struct source_count)};
    struct source_count source = {0};
    const int count = elfutils.dwfl_module_getsymtab(module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        GElf_Word section;
        Elf *elf;
        const char *name =
            elfutils.dwfl_module_getsym_info(module, i, &symbol, &address, &section, &elf, NULL);
        if (name && GELF_ST_TYPE(symbol.st_info) == STT_FILE)
            source = source_count(&sources, name);
        const uint64_t end = name ? code_end(&symbol, name, elf, section) : 0;
        if (!end)
            continue;
        /* Of aliases, the one that a programmer would write: malloc, not __libc_malloc. */
        const bool is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
        const struct span span = {address, symbol.st_size ? address + symbol.st_size : end,
                                  (*name != '_') << 23 | !is_local << 22 | (~strlen(name) & 0xffff),
                                  table->count};
        table->symbols = array_grow(table->symbols, table->count, sizeof *table->symbols);
        table->symbols[table->count++] = (struct elf_symbol){
            name, span.low, span.high, .source = is_local ? source.name : NULL, .repeat = source.repeat};
        spans_add(symbol.st_size ? &table->sized : &table->labels, span);
        if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC)
            spans_add(&table->resolvers, span);
    }
    hashset_free(&sources);
    spans_sort(&table->sized);
    spans_sort(&table->labels);
    spans_sort(&table->resolvers);
}

static void starts_collect(struct symtab *table, const struct elf_file *code)
{
    /* The form of .eh_frame_hdr that linkers write: these four bytes, two words, then pairs of words. */
    static const uint8_t form[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                   DW_EH_PE_datarel | DW_EH_PE_sdata4};
    enum { HEADER_SIZE = 12, ROW_SIZE = 8 };
    GElf_Phdr index;
    for (size_t i = 0; elf_segment_at(code, i, &index); i++) {
        const uint8_t *const bytes = elf_bytes_at(code, index.p_offset, index.p_filesz);
        if (index.p_type != PT_GNU_EH_FRAME || !bytes || index.p_filesz < HEADER_SIZE ||
            memcmp(bytes, form, sizeof form) != 0)
            continue;
        for (size_t row = HEADER_SIZE; row + ROW_SIZE <= index.p_filesz; row += ROW_SIZE) {
            int32_t start;
            memcpy(&start, bytes + row, sizeof start);
            spans_add(&table->starts, (struct span){.low = index.p_vaddr + start});
        }
    }
    spans_sort(&table->starts);
}

static int debuginfo_decline(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                             const char *path, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)path, (void)link, (void)checksum, (void)found;
    return -1;
}

struct symtab *symtab_read(const struct elf_file *code, const struct elf_file *symbols)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = debuginfo_decline};
    struct symtab *const table = xcalloc(1, sizeof *table);
    table->session = must_have(elfutils.dwfl_begin(&callbacks));
    const int fd = fcntl(symbols->fd, F_DUPFD_CLOEXEC, 0);
    Dwfl_Module *const module = elfutils.dwfl_report_elf(table->session, "", "", fd, 0, true);
    elfutils.dwfl_report_end(table->session, NULL, NULL);
    if (module)
        symbols_collect(table, module);
    else
        close(fd);
    table->is_stripped = !elf_section_find(symbols, ".symtab", NULL);
    starts_collect(table, code);
    stubs_collect(&table->stubs, code);
    return table;
}

void symtab_free(struct symtab *table)
{
    elfutils.dwfl_end(table->session);
    free(table->symbols);
    free(table->sized.items);
    free(table->labels.items);
    free(table->resolvers.items);
    free(table->starts.items);
    stubs_free(&table->stubs);
    free(table);
}

/* Where the span after `span` starts, if that is before `limit`. NULL stands for a span before them all. */
static uint64_t next_start(const struct spans *spans, const struct span *span, uint64_t limit)
{
    const size_t next = span ? span - spans->items + 1 : 0;
    return next < spans->count && spans->items[next].low < limit ? spans->items[next].low : limit;
}

static struct elf_symbol stub_symbol(const struct symtab *table, const struct span *span)
{
    const struct stub *const stub = &table->stubs.items[span->number];
    const struct span *const resolver = stub->name ? NULL : span_holding(&table->resolvers, stub->resolver);
    return (struct elf_symbol){resolver ? table->symbols[resolver->number].name : stub->name, span->low,
                               span->high, .is_stub = true};
}

struct elf_symbol symtab_find(const struct symtab *table, uint64_t address)
{
    enum { NESTED_MAX = 8 };
    const struct span *const stub = span_holding(&table->stubs.spans, address);
    if (stub)
        return stub_symbol(table, stub);
    /* A function in assembly may have other entry points inside it. */
    const struct span *const sized = span_before(&table->sized, address);
    for (ptrdiff_t back = 0; sized && back < NESTED_MAX && back <= sized - table->sized.items; back++)
        if (address < sized[-back].high)
            return table->symbols[sized[-back].number];

    /* In a stripped file, the label before an address is usually some other function's. Only the unwind
     * tables can show that it is not, and musl has none. */
    const struct span *const start = span_before(&table->starts, address);
    const struct span *const label = span_holding(&table->labels, address);
    const uint64_t high = next_start(&table->starts, start, next_start(&table->sized, sized, UINT64_MAX));
    if (label && (!start || start->low <= label->low) &&
        (!table->is_stripped || (start && start->low == label->low)) &&
        (!sized || sized->high <= label->low)) {
        struct elf_symbol symbol = table->symbols[label->number];
        symbol.high = next_start(&table->labels, label, high < label->high ? high : label->high);
        return symbol;
    }
    return start ? (struct elf_symbol){.low = start->low, .high = high}
                 : (struct elf_symbol){.low = address, .high = address};
}

struct elf_symbol symtab_whole(const struct symtab *table, struct elf_symbol part)
{
    const char *suffix = strstr(part.name, ".part.");
    if (!part.source || (!suffix && !(suffix = strstr(part.name, ".cold"))))
        return part;
    const size_t length = suffix - part.name;
    struct elf_symbol whole = part;
    for (const struct elf_symbol *other = table->symbols; other < table->symbols + table->count; other++) {
        if (strncmp(other->name, part.name, length) != 0 || other->name[length])
            continue;
        if (other->source == part.source && other->repeat == part.repeat)
            return *other;
        if (!other->source || !*other->source)
            whole = *other;
    }
    return whole;
}
