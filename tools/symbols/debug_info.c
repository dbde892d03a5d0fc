/* libdw's own look-ups by address search every entry of a unit each time, and miss units with no
 * .debug_aranges, as Clang leaves them. So we keep sorted tables, and read a unit only once it is needed. */
#include "symbols/debug_info.h"

#include "common/alloc.h"
#include "symbols/declaration.h"
#include "symbols/demangle.h"
#include "symbols/dwarf_file.h"
#include "symbols/locate.h"
#include "symbols/scopes.h"
#include "symbols/spans.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum { NESTING_MAX = 256 };

struct debug_unit {
    Dwarf_Die die; /* with split DWARF, the skeleton, which has the lines */
    bool is_read, lacks_split_file;
    struct spans spans;
    Dwarf_Die *functions;
    uint32_t function_count;
};

/* The calls that are inlined directly into a function, or into another such call. */
struct inlined_calls {
    const void *caller; /* the address of its entry */
    struct spans spans;
    Dwarf_Die *dies;
    uint32_t count;
};

struct debug_info {
    struct dwarf_file main, supplement; /* dwz moves what binaries have in common into a supplement */
    struct spans spans;
    struct debug_unit *units;
    uint32_t unit_count;
    struct hashset inlined_calls;
    char *problem; /* of the whole file */
    char *split_problem, *supplement_problem;
};

static bool spans_add_die(struct spans *spans, Dwarf_Die *die, uint32_t number)
{
    const size_t before = spans->count;
    Dwarf_Addr base, low, high;
    /* Code that the linker discarded is left at address 0, or at 1 in a list of ranges. */
    for (ptrdiff_t next = 0; (next = elfutils.dwarf_ranges(die, next, &base, &low, &high)) > 0;)
        if (low > 1 && low < high)
            spans_add(spans, (struct span){low, high, .number = number});
    return spans->count > before;
}

static void functions_collect(struct debug_unit *unit, Dwarf_Die *parent, int depth)
{
    Dwarf_Die die;
    if (depth == NESTING_MAX || elfutils.dwarf_child(parent, &die) != 0)
        return;
    do {
        if (elfutils.dwarf_tag(&die) == DW_TAG_subprogram &&
            spans_add_die(&unit->spans, &die, unit->function_count)) {
            unit->functions = array_grow(unit->functions, unit->function_count, sizeof die);
            unit->functions[unit->function_count++] = die;
        }
        functions_collect(unit, &die, depth + 1);
    } while (elfutils.dwarf_siblingof(&die, &die) == 0);
}

static void unit_read(struct debug_info *info, struct debug_unit *unit)
{
    uint8_t type = 0;
    Dwarf_Die split = {0};
    elfutils.dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
    unit->is_read = true;
    unit->lacks_split_file = type == DW_UT_skeleton && !split.addr;
    if (!unit->lacks_split_file) {
        functions_collect(unit, type == DW_UT_skeleton ? &split : &unit->die, 0);
        spans_sort(&unit->spans);
    } else if (!info->split_problem) {
        const char *name = die_string(&unit->die, DW_AT_dwo_name);
        name = name ? name : die_string(&unit->die, DW_AT_GNU_dwo_name);
        char *const path = unit_path(&unit->die, name ? name : "");
        info->split_problem = xasprintf("has split DWARF, and %s is missing, out of date or unreadable, so "
                                        "inlined calls are not shown",
                                        path);
        free(path);
    }
}

/* libdw would neither look in the user's folders nor expand what it finds. */
static void supplement_open(struct debug_info *info)
{
    const char *name;
    const void *bytes = NULL;
    char build_id[2 * BUILD_ID_MAX + 1];
    const ssize_t size = elfutils.dwelf_dwarf_gnu_debugaltlink(info->main.dwarf, &name, &bytes);
    build_id_spell(build_id, bytes, size);
    if (!*build_id)
        return;
    struct elf_file *const file = locate_supplement(info->main.file, name, build_id);
    if (file && !dwarf_file_open(&info->supplement, file))
        elfutils.dwarf_setalt(info->main.dwarf, info->supplement.dwarf);
    else
        info->supplement_problem =
            xasprintf("keeps part of its debugging information in %s, which is missing, out of date or "
                      "unreadable, so some inlined calls have no names",
                      name);
}

/* Returns NULL, or why not all could be read. */
static const char *units_collect(struct debug_info *info, struct elf_file *file)
{
    const char *const why = dwarf_file_open(&info->main, file);
    if (why)
        return why;
    supplement_open(info);
    Dwarf_Die die;
    int result;
    for (Dwarf_CU *unit = NULL;
         (result = elfutils.dwarf_get_units(info->main.dwarf, unit, &unit, NULL, NULL, &die, NULL)) == 0;) {
        if (!die.addr || !spans_add_die(&info->spans, &die, info->unit_count))
            continue;
        info->units = array_grow(info->units, info->unit_count, sizeof *info->units);
        info->units[info->unit_count++].die = die;
    }
    spans_sort(&info->spans);
    return result < 0 ? elfutils.dwarf_errmsg(-1) : NULL;
}

struct debug_info *debug_info_open(struct elf_file *file)
{
    struct debug_info *const info = xcalloc(1, sizeof *info);
    info->inlined_calls = HASHSET_OF(struct inlined_calls, spans);
    const char *const why = units_collect(info, file);
    if (why)
        info->problem = xasprintf(
            "has debugging information that cannot be read (%s), so lines and inlined calls are not shown",
            why);
    return info;
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    for (uint32_t i = 0; i < info->unit_count; i++) {
        free(info->units[i].spans.items);
        free(info->units[i].functions);
    }
    for (uint32_t i = 0; i < info->inlined_calls.count; i++) {
        const struct inlined_calls *const calls = (struct inlined_calls *)info->inlined_calls.items + i;
        free(calls->spans.items);
        free(calls->dies);
    }
    hashset_free(&info->inlined_calls);
    dwarf_file_close(&info->main);
    dwarf_file_close(&info->supplement);
    free(info->units);
    free(info->spans.items);
    free(info->problem);
    free(info->split_problem);
    free(info->supplement_problem);
    free(info);
}

static Dwarf_Word die_number(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return elfutils.dwarf_formudata(elfutils.dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

/* A mangled name says the most, and a symbol's also tells an outlined region or a version for one CPU from
 * the function that it came from. Otherwise the name in the source is better than a symbol. */
static const char *best_name(Dwarf_Die *die, const char *symbol)
{
    const char *linkage = die_linkage_name(die), *plain = die_string(die, DW_AT_name);
    if (is_mangled(linkage))
        return strncmp(symbol, linkage, strlen(linkage)) == 0 ? symbol : linkage;
    const bool public_alias = plain && *plain == '_' && *symbol && *symbol != '_';
    return !plain || is_mangled(symbol) || public_alias ? symbol : plain;
}

static void frame_name_by_die(struct model *model, struct frame *frame, Dwarf_Die *die)
{
    const char *const symbol = text_of(model, frame->symbol), *const name = best_name(die, symbol);
    if (!*name)
        return;
    char *scopes = name != symbol && !is_mangled(name) ? scopes_spell(die) : NULL;
    char *whole = xasprintf("%s%.*s", scopes ? scopes : "",
                            (int)(is_mangled(name) ? symbol_stem_length(name) : strlen(name)), name);
    frame_name(model, frame, whole);
    frame->declaration = declaration_of_die(model, die);
    free(whole);
    free(scopes);
}

static void inlined_calls_collect(struct inlined_calls *calls, Dwarf_Die *parent, int depth)
{
    Dwarf_Die die;
    if (depth == NESTING_MAX || elfutils.dwarf_child(parent, &die) != 0)
        return;
    do {
        const int tag = elfutils.dwarf_tag(&die);
        if (tag == DW_TAG_lexical_block) {
            inlined_calls_collect(calls, &die, depth + 1);
        } else if (tag == DW_TAG_inlined_subroutine && spans_add_die(&calls->spans, &die, calls->count)) {
            calls->dies = array_grow(calls->dies, calls->count, sizeof die);
            calls->dies[calls->count++] = die;
        }
    } while (elfutils.dwarf_siblingof(&die, &die) == 0);
}

/* Moves `die` to the inlined call within it that holds `address`. */
static bool inlined_call_enter(struct debug_info *info, Dwarf_Die *die, Dwarf_Addr address)
{
    const uint32_t next = info->inlined_calls.count;
    const uint32_t number = hashset_add(&info->inlined_calls, &(struct inlined_calls){.caller = die->addr});
    struct inlined_calls *const calls = (struct inlined_calls *)info->inlined_calls.items + number;
    if (number == next) {
        inlined_calls_collect(calls, die, 0);
        spans_sort(&calls->spans);
    }
    const struct span *const span = span_holding(&calls->spans, address);
    if (span)
        *die = calls->dies[span->number];
    return span;
}

static void frame_place(struct model *model, struct frame *frame, struct debug_unit *unit, const char *file,
                        Dwarf_Word line)
{
    char *const path = file ? unit_path(&unit->die, file) : NULL;
    frame->file = path ? model_name(model, path) : 0;
    frame->line = (uint32_t)line;
    free(path);
}

const char *debug_info_describe(struct debug_info *info, struct model *model, uint64_t address,
                                struct frame *frame)
{
    const struct span *const span = span_holding(&info->spans, address);
    if (!span)
        return info->problem;
    struct debug_unit *const unit = &info->units[span->number];
    if (!unit->is_read)
        unit_read(info, unit);
    const struct span *const function = span_holding(&unit->spans, address);
    Dwarf_Files *files = NULL;
    const bool has_lines = elfutils.dwarf_getsrcfiles(&unit->die, &files, NULL) == 0;
    if (function) {
        Dwarf_Die die = unit->functions[function->number];
        frame_name_by_die(model, frame, &die);
        for (int depth = 0; depth < NESTING_MAX && inlined_call_enter(info, &die, address); depth++) {
            frame_place(model, frame, unit,
                        elfutils.dwarf_filesrc(files, die_number(&die, DW_AT_call_file), NULL, NULL),
                        die_number(&die, DW_AT_call_line));
            const name_t unknown = model_name(model, "[inlined]");
            *frame = (struct frame){.function = unknown, .outer = hashset_add(&model->frames, frame)};
            frame_name_by_die(model, frame, &die);
        }
    }
    Dwarf_Line *line = elfutils.dwarf_getsrc_die(&unit->die, address);
    int number;
    if (line && elfutils.dwarf_lineno(line, &number) == 0)
        frame_place(model, frame, unit, elfutils.dwarf_linesrc(line, NULL, NULL), number);
    if (!has_lines)
        return "has a table of lines that cannot be read, so some lines are not shown";
    return unit->lacks_split_file ? info->split_problem : info->supplement_problem;
}
