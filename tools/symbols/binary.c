#include "symbols/binary.h"

#include "common/alloc.h"
#include "common/launch.h"
#include "symbols/debug_info.h"
#include "symbols/declaration.h"
#include "symbols/demangle.h"
#include "symbols/go_table.h"
#include "symbols/source_file.h"
#include "symbols/symtab.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Each holds up to five descriptors. */
enum { BINARIES_MAX = 48 };

struct binary {
    struct file_identity identity; /* its strings are in `names` */
    struct elf_file *code, *debugging;
    bool has_code; /* otherwise `code` has only debugging information, and other offsets */
    struct symtab *symbols;
    struct debug_info *debug_info;
    struct go_table go;

    /* What has been looked up so far. */
    struct model names;
    struct hashset addresses, functions, versions;
};

struct named_address {
    uint64_t address;
    uint32_t frame;
    const char *problem;
};

struct named_function {
    uint64_t address;
    struct frame frame;
};

struct file_version {
    name_t file, version;
};

struct file_identity mapping_identity(const struct model *model, const struct mapping *mapping)
{
    return (struct file_identity){text_of(model, mapping->path), text_of(model, mapping->build_id),
                                  mapping->file_size, mapping->file_time};
}

static struct go_table go_table_of(const struct elf_file *code)
{
    GElf_Shdr table, text;
    if (!(elf_section_find(code, ".gopclntab", &table) ||
          elf_section_find(code, ".data.rel.ro.gopclntab", &table)) ||
        !elf_section_find(code, ".text", &text) || !elf_bytes_at(code, table.sh_offset, table.sh_size))
        return (struct go_table){0};
    return (struct go_table){code->bytes + table.sh_offset, table.sh_size, text.sh_addr, text.sh_size};
}

static struct binary *binary_open(const struct file_identity *identity, struct elf_file *code)
{
    struct binary *const binary = xcalloc(1, sizeof *binary);
    model_init(&binary->names, MODEL_PROFILE);
    binary->addresses = HASHSET_OF(struct named_address, frame);
    binary->functions = HASHSET_OF(struct named_function, frame);
    binary->versions = HASHSET_OF(struct file_version, version);
    binary->identity = *identity;
    binary->identity.path = model_text(&binary->names, identity->path);
    binary->identity.build_id = model_text(&binary->names, identity->build_id);
    binary->code = code;
    binary->has_code = elf_file_has_code(code);
    binary->go = go_table_of(code);

    struct elf_file *const debugging = binary->debugging = locate_debugging(code, identity->path);
    binary->symbols =
        symtab_read(code, debugging && elf_section_find(debugging, ".symtab", NULL) ? debugging : code);
    struct elf_file *const dwarf =
        debugging && elf_file_has_dwarf(debugging) ? elf_file_copy(debugging) : NULL;
    binary->debug_info = dwarf ? debug_info_open(dwarf) : NULL;
    return binary;
}

static void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    debug_info_close(binary->debug_info);
    symtab_free(binary->symbols);
    elf_file_close(binary->debugging);
    elf_file_close(binary->code);
    hashset_free(&binary->addresses);
    hashset_free(&binary->functions);
    hashset_free(&binary->versions);
    model_free(&binary->names);
    free(binary);
}

static bool is_same(const struct file_identity *a, const struct file_identity *b)
{
    return strcmp(a->build_id, b->build_id) == 0 && a->size == b->size && a->time == b->time &&
           strcmp(a->path, b->path) == 0;
}

/* Each has up to four files open, and they may have a quarter of what the process may. */
static size_t binaries_room(void)
{
    static size_t room;
    if (!room)
        room = MAX(MIN(descriptor_limit() / 16, BINARIES_MAX), 2);
    return room;
}

struct binary *binary_get(const struct model *model, const struct mapping *mapping, const char **why)
{
    static struct binary *recent[BINARIES_MAX]; /* the latest first */
    const struct file_identity identity = mapping_identity(model, mapping);
    const size_t room = binaries_room();
    size_t place = 0;
    while (place < room - 1 && recent[place] && !is_same(&recent[place]->identity, &identity))
        place++;
    struct binary *binary = recent[place];
    if (!binary || !is_same(&binary->identity, &identity) || elf_file_has_changed(binary->code) ||
        elf_file_has_changed(binary->debugging)) {
        if (elfutils_open()) {
            *why = "cannot be read without elfutils' libdw";
            return NULL;
        }
        struct elf_file *const code = locate_code(&identity, why);
        if (!code)
            return NULL;
        binary_close(binary);
        binary = binary_open(&identity, code);
    }
    memmove(recent + 1, recent, place * sizeof(void *));
    return recent[0] = binary;
}

static bool segment_holding(const struct binary *binary, uint64_t offset, GElf_Phdr *segment)
{
    for (size_t i = 0; binary->has_code && elf_segment_at(binary->code, i, segment); i++)
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz)
            return true;
    return false;
}

static bool address_of(const struct binary *binary, const struct mapping *mapping, uint64_t offset,
                       uint64_t *address)
{
    GElf_Phdr segment;
    if (segment_holding(binary, offset, &segment)) {
        *address = offset - segment.p_offset + segment.p_vaddr;
        return true;
    }
    /* A file of debugging information has lost the offsets, but a segment is known by its size in pages. */
    for (size_t i = 0; !binary->has_code && elf_segment_at(binary->code, i, &segment); i++) {
        for (uint64_t page = 4096; segment.p_type == PT_LOAD && segment.p_flags & PF_X && page <= 65536;
             page *= 4) {
            const uint64_t start = segment.p_vaddr & -page;
            *address = start + offset - mapping->offset;
            if (((segment.p_vaddr + segment.p_memsz + page - 1) & -page) - start == mapping->size)
                return true;
        }
    }
    return false;
}

static struct frame symbol_describe(struct binary *binary, struct elf_symbol symbol)
{
    struct model *const names = &binary->names;
    struct frame frame = {.outer = NONE};
    char *text = NULL;
    if (symbol.name) {
        /* What looks like a suffix in Go is the name after a package's. */
        const bool is_go = binary->go.bytes && !is_mangled(symbol.name);
        char *const stem =
            xstrndup(symbol.name, is_go ? strlen(symbol.name) : symbol_stem_length(symbol.name));
        frame_name(names, &frame, stem);
        free(stem);
        symbol = symtab_whole(binary->symbols, symbol);
        if (symbol.is_stub)
            text = xasprintf("%s@plt", text_of(names, frame.function));
        else
            frame.declaration = declaration_of_symbol(names, &symbol);
    } else if (symbol.is_stub) {
        text = xstrdup("[plt]");
    } else {
        text = xasprintf("%s+0x%llx", basename(binary->identity.path), (unsigned long long)symbol.low);
    }
    if (text)
        frame.function = model_name(names, text);
    if (symbol.is_stub)
        frame.symbol = frame.function;
    free(text);
    return frame;
}

/* The frame as the symbol tables give it. */
static struct frame frame_of_symbol(struct binary *binary, struct elf_symbol symbol)
{
    /* Code with no symbol can follow a function that shares its unwind rules, and so its start. */
    if (!symbol.name)
        return symbol_describe(binary, symbol);
    const uint32_t next = binary->functions.count,
                   number = hashset_add(&binary->functions, &(struct named_function){.address = symbol.low});
    struct named_function *const function = (struct named_function *)binary->functions.items + number;
    if (number == next)
        function->frame = symbol_describe(binary, symbol);
    return function->frame;
}

static struct named_address address_name(struct binary *binary, uint64_t address)
{
    struct model *const names = &binary->names;
    struct named_address named = {.address = address};
    const struct elf_symbol symbol = symtab_find(binary->symbols, address);
    struct frame frame = frame_of_symbol(binary, symbol);
    if (binary->debug_info && !symbol.is_stub)
        named.problem = debug_info_describe(binary->debug_info, names, address, &frame);
    struct go_place place;
    if (!frame.line && frame.outer == NONE && go_table_find(&binary->go, address, &place)) {
        frame = (struct frame){
            .file = model_name(names, place.file ? place.file : ""), .line = place.line, .outer = NONE};
        frame_name(names, &frame, place.function);
    }
    if (!named.problem && frame.function == frame.symbol && is_mangled(text_of(names, frame.symbol)))
        named.problem = "has names that the libiberty in this build of Tally cannot demangle";
    named.frame = hashset_add(&names->frames, &frame);
    return named;
}

static const char *version_of(struct binary *binary, name_t file)
{
    const uint32_t next = binary->versions.count,
                   number = hashset_add(&binary->versions, &(struct file_version){.file = file});
    struct file_version *const known = (struct file_version *)binary->versions.items + number;
    if (number == next && file) {
        const int64_t built = binary->debugging && binary->debugging->time < binary->code->time
                                  ? binary->debugging->time
                                  : binary->code->time;
        char *const version = source_file_version(text_of(&binary->names, file), built);
        known->version = model_name(&binary->names, version);
        free(version);
    }
    return text_of(&binary->names, known->version);
}

/* Inlining nests only so deep. */
static uint32_t frames_copy(struct binary *binary, struct model *model, uint32_t innermost)
{
    if (innermost == NONE)
        return NONE;
    struct frame frame = *frame_at(&binary->names, innermost);
    frame.file_version = model_name(model, version_of(binary, frame.file));
    name_t *const names[] = {&frame.function, &frame.symbol, &frame.file, &frame.declaration.file};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        *names[i] = model_name(model, text_of(&binary->names, *names[i]));
    frame.outer = frames_copy(binary, model, frame.outer);
    return hashset_add(&model->frames, &frame);
}

uint32_t binary_frames(struct binary *binary, struct model *model, struct mapping *mapping, uint64_t offset)
{
    struct named_address named;
    if (!address_of(binary, mapping, offset, &named.address))
        return NONE;
    const uint32_t number = hashset_find(&binary->addresses, &named);
    named = number != NONE ? ((struct named_address *)binary->addresses.items)[number]
                           : address_name(binary, named.address);
    hashset_add(&binary->addresses, &named);
    if (named.problem)
        mapping->problem = model_name(model, named.problem);
    return frames_copy(binary, model, named.frame);
}

bool binary_code(const struct binary *binary, uint64_t offset, struct machine_code *code)
{
    GElf_Phdr segment;
    if (!segment_holding(binary, offset, &segment))
        return false;
    const uint64_t address = offset - segment.p_offset + segment.p_vaddr,
                   end = segment.p_vaddr + segment.p_filesz;
    struct elf_symbol symbol = symtab_find(binary->symbols, address);
    struct go_place place;
    if (!symbol.name && go_table_find(&binary->go, address, &place))
        symbol = (struct elf_symbol){.low = place.low, .high = place.high};
    if (symbol.low < segment.p_vaddr || symbol.high <= address)
        return false;
    *code = (struct machine_code){.size = (symbol.high < end ? symbol.high : end) - symbol.low,
                                  .offset = offset - (address - symbol.low),
                                  .address = symbol.low,
                                  .machine = binary->code->header.e_machine};
    return (code->bytes = elf_bytes_at(binary->code, code->offset, code->size));
}

char *binary_label(struct binary *binary, uint64_t address)
{
    const struct elf_symbol symbol = symtab_find(binary->symbols, address);
    if (!symbol.name)
        return NULL;
    const char *const name = text_of(&binary->names, frame_of_symbol(binary, symbol).function);
    return address == symbol.low ? xstrdup(name)
                                 : xasprintf("%s+0x%llx", name, (unsigned long long)(address - symbol.low));
}
