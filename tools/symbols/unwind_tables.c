#include "symbols/unwind_tables.h"

#include "common/alloc.h"
#include "common/hashset.h"
#include "symbols/elf_file.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum { ENTRY_CODE_SIZE = 80, ROWS_IN_FUNCTION_MAX = 64 };

struct known_rule {
    uint64_t offset;
    struct unwind_rule *rule;
};

struct unwind_tables {
    Elf *elf;
    GElf_Phdr *segments;
    size_t segment_count;
    uint64_t entry;
    char build_id[2 * BUILD_ID_MAX + 1];
    /* Each is read on first need, since that takes time for a large file. */
    bool has_tried_eh_frame, has_tried_debug_frame;
    Dwarf_CFI *eh_frame, *debug_frame;
    Dwarf *dwarf;
    struct hashset rules;
};

static bool library_open(void)
{
    return !elfutils_open() && elfutils.elf_version(EV_CURRENT) != EV_NONE;
}

static struct unwind_tables *tables_of(Elf *elf)
{
    GElf_Ehdr header;
    size_t count;
    if (!elf || !elfutils.gelf_getehdr(elf, &header) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        elfutils.elf_getphdrnum(elf, &count) != 0) {
        elfutils.elf_end(elf);
        return NULL;
    }
    struct unwind_tables *tables = xcalloc(1, sizeof *tables);
    *tables = (struct unwind_tables){
        .elf = elf, .entry = header.e_entry, .rules = HASHSET_OF(struct known_rule, rule)};
    GElf_Phdr segment;
    for (size_t i = 0; i < count && elfutils.gelf_getphdr(elf, (int)i, &segment); i++) {
        if (segment.p_type == PT_LOAD) {
            tables->segments = array_grow(tables->segments, tables->segment_count, sizeof segment);
            tables->segments[tables->segment_count++] = segment;
        }
    }
    const void *id = NULL;
    const ssize_t size = elfutils.dwelf_elf_gnu_build_id(elf, &id);
    build_id_spell(tables->build_id, id, size);
    return tables;
}

struct unwind_tables *unwind_tables_open(int fd)
{
    /* It is read rather than mapped, since a mapped file that is cut short raises SIGBUS. */
    return library_open() ? tables_of(elfutils.elf_begin(fd, ELF_C_READ, NULL)) : NULL;
}

struct unwind_tables *unwind_tables_open_memory(void *image, size_t size)
{
    return library_open() ? tables_of(elfutils.elf_memory(image, size)) : NULL;
}

void unwind_tables_close(struct unwind_tables *tables)
{
    if (!tables)
        return;
    for (uint32_t i = 0; i < tables->rules.count; i++) {
        struct unwind_rule *rule = ((struct known_rule *)tables->rules.items)[i].rule;
        if (!rule)
            continue;
        free(rule->cfa.operations);
        free(rule->pc.operations);
        free(rule->fp.operations);
        free(rule->extra.operations);
        free(rule);
    }
    hashset_free(&tables->rules);
    elfutils.dwarf_cfi_end(tables->eh_frame);
    elfutils.dwarf_end(tables->dwarf);
    elfutils.elf_end(tables->elf);
    free(tables->segments);
    free(tables);
}

const char *unwind_tables_build_id(const struct unwind_tables *tables)
{
    return tables->build_id;
}

/* 0 if the offset is in no segment. */
static uint64_t address_of(const struct unwind_tables *tables, uint64_t offset)
{
    for (size_t i = 0; i < tables->segment_count; i++)
        if (offset - tables->segments[i].p_offset < tables->segments[i].p_filesz)
            return offset - tables->segments[i].p_offset + tables->segments[i].p_vaddr;
    return 0;
}

/* Asked first, because libdw reads all of a file's debugging sections at once. */
static bool has_debug_frame(Elf *elf)
{
    size_t names;
    GElf_Shdr header;
    if (elfutils.elf_getshdrstrndx(elf, &names) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elfutils.elf_nextscn(elf, section));) {
        const char *name =
            elfutils.gelf_getshdr(section, &header) ? elfutils.elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && (strcmp(name, ".debug_frame") == 0 || strcmp(name, ".zdebug_frame") == 0))
            return true;
    }
    return false;
}

/* Free the result, which is NULL if neither table covers the address. */
static Dwarf_Frame *row_find(struct unwind_tables *tables, uint64_t address)
{
    Dwarf_Frame *row;
    if (!tables->has_tried_eh_frame)
        tables->eh_frame = elfutils.dwarf_getcfi_elf(tables->elf);
    tables->has_tried_eh_frame = true;
    if (tables->eh_frame && elfutils.dwarf_cfi_addrframe(tables->eh_frame, address, &row) == 0)
        return row;
    if (!tables->has_tried_debug_frame && has_debug_frame(tables->elf) &&
        (tables->dwarf = elfutils.dwarf_begin_elf(tables->elf, DWARF_C_READ, NULL)))
        tables->debug_frame = elfutils.dwarf_getcfi(tables->dwarf);
    tables->has_tried_debug_frame = true;
    if (tables->debug_frame && elfutils.dwarf_cfi_addrframe(tables->debug_frame, address, &row) == 0)
        return row;
    return NULL;
}

void unwind_tables_let_file_go(struct unwind_tables *tables)
{
    /* No table has this address, so a search reads them all. */
    free(row_find(tables, UINT64_MAX));
    elfutils.elf_cntl(tables->elf, ELF_C_FDDONE);
}

static struct unwind_expression expression_of(const Dwarf_Op *operations, size_t count, bool is_address)
{
    const Dwarf_Op first = operations[0];
    if (count == 1 && first.atom == (is_address ? DW_OP_regx : DW_OP_bregx) && first.number < REGISTER_COUNT)
        return (struct unwind_expression){.kind = VALUE_IN_REGISTER,
                                          .number = (int)first.number,
                                          .offset = is_address ? 0 : (int64_t)first.number2};
    if (is_address && first.atom == DW_OP_call_frame_cfa &&
        (count == 1 || (count == 2 && operations[1].atom == DW_OP_plus_uconst)))
        return (struct unwind_expression){.kind = VALUE_SAVED_AT_CFA,
                                          .offset = count == 2 ? (int64_t)operations[1].number : 0};
    if (operations[count - 1].atom == DW_OP_stack_value) {
        is_address = false;
        count--;
    }
    struct unwind_operation *copy = xcalloc(count + 1, sizeof *copy);
    for (size_t i = 0; i < count; i++)
        copy[i] = (struct unwind_operation){operations[i].atom, operations[i].number, operations[i].number2};
    return (struct unwind_expression){
        .kind = VALUE_COMPUTED, .number = (int)count, .operations = copy, .is_address = is_address};
}

static struct unwind_expression cfa_of(Dwarf_Frame *row)
{
    Dwarf_Op *operations;
    size_t count;
    return elfutils.dwarf_frame_cfa(row, &operations, &count) == 0 && count > 0
               ? expression_of(operations, count, false)
               : (struct unwind_expression){.kind = VALUE_LOST};
}

static struct unwind_expression register_of(Dwarf_Frame *row, int number)
{
    Dwarf_Op room[3], *operations;
    size_t count;
    if (elfutils.dwarf_frame_register(row, number, room, &operations, &count) != 0 ||
        (count == 0 && operations))
        return (struct unwind_expression){.kind = VALUE_LOST};
    return count ? expression_of(operations, count, true)
                 : (struct unwind_expression){.kind = VALUE_IN_REGISTER, .number = number};
}

/* A function that does not save one of these leaves it alone, whatever libdw's defaults say. */
static struct unwind_expression preserved_register_of(Dwarf_Frame *row, int number)
{
    const struct unwind_expression expression = register_of(row, number);
    return expression.kind != VALUE_LOST
               ? expression
               : (struct unwind_expression){.kind = VALUE_IN_REGISTER, .number = number};
}

static struct unwind_rule *rule_make(struct unwind_tables *tables, uint64_t address)
{
    Dwarf_Frame *row = row_find(tables, address);
    /* The dynamic loader's entry point has no tables. */
    if (!row && address - tables->entry >= ENTRY_CODE_SIZE)
        return NULL;
    struct unwind_rule *rule = xcalloc(1, sizeof *rule);
    if (row) {
        rule->pc = register_of(row, elfutils.dwarf_frame_info(row, NULL, NULL, &rule->is_signal_frame));
        rule->cfa = cfa_of(row);
        rule->fp = preserved_register_of(row, REGISTER_FP);
        rule->extra = preserved_register_of(row, REGISTER_EXTRA);
    }
    rule->is_outermost = rule->pc.kind == VALUE_LOST;
    free(row);
    return rule;
}

const struct unwind_rule *unwind_tables_rule(struct unwind_tables *tables, uint64_t offset)
{
    const uint32_t next = tables->rules.count;
    const uint32_t number = hashset_add(&tables->rules, &(struct known_rule){offset, NULL});
    struct known_rule *known = (struct known_rule *)tables->rules.items + number;
    const uint64_t address = number == next ? address_of(tables, offset) : 0;
    if (address)
        known->rule = rule_make(tables, address);
    return known->rule;
}

bool unwind_tables_cover(struct unwind_tables *tables, uint64_t from, uint64_t to)
{
    const uint64_t last = address_of(tables, to);
    Dwarf_Addr end = address_of(tables, from);
    Dwarf_Frame *row;
    for (int i = 0; from <= to && i < ROWS_IN_FUNCTION_MAX && (row = row_find(tables, end)); i++) {
        elfutils.dwarf_frame_info(row, NULL, &end, NULL);
        free(row);
        if (end > last)
            return true;
    }
    return false;
}

/* libdw gives the bounds of a row, and not of its function. Going back, the first row is the one that has
 * only the return address on the stack, and is followed by one that has the frame pointer too. */
uint64_t unwind_tables_function_offset(struct unwind_tables *tables, uint64_t offset)
{
    const uint64_t address = address_of(tables, offset);
    Dwarf_Addr start = address + 1;
    int64_t later_depth = 0;
    Dwarf_Frame *row;
    for (int i = 0; i < ROWS_IN_FUNCTION_MAX && (row = row_find(tables, start - 1)); i++) {
        elfutils.dwarf_frame_info(row, &start, NULL, NULL);
        const struct unwind_expression cfa = cfa_of(row);
        free(cfa.operations);
        free(row);
        const int64_t depth = cfa.kind == VALUE_IN_REGISTER && cfa.number == REGISTER_SP ? cfa.offset : 0;
        if (depth == 8 && later_depth == 16)
            return address - start;
        later_depth = depth;
    }
    return 0;
}
