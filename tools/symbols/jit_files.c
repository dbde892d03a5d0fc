/* Linux describes both formats in tools/perf/Documentation. */
#include "symbols/jit_files.h"

#include "common/alloc.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_SIZE_MAX = 4096 }; /* a longer name is cut */

/* Names the addresses in a range. Returns the first of them, and sets `end` past the last. */
static size_t range_name(struct jit_lookup *lookup, uint64_t start, uint64_t size, const char *name,
                         size_t *end)
{
    size_t first = 0;
    for (size_t high = lookup->count; first < high;) {
        const size_t middle = (first + high) / 2;
        if (lookup->addresses[middle].address < start)
            first = middle + 1;
        else
            high = middle;
    }
    name_t number = 0;
    for (*end = first; *name && *end < lookup->count && lookup->addresses[*end].address - start < size;
         ++*end) {
        struct jit_address *const found = &lookup->addresses[*end];
        number = number ? number : model_name(lookup->model, name);
        found->was_reused |= found->name && found->name != number;
        found->name = number;
        found->file = found->line = 0;
    }
    return first;
}

/* Reads up to `last`. False if the file ends first. */
static bool text_read(FILE *file, int last, char text[NAME_SIZE_MAX])
{
    size_t length = 0;
    int c;
    while ((c = getc_unlocked(file)) != EOF && c != last)
        if (length < NAME_SIZE_MAX - 1)
            text[length++] = (char)c;
    text[length] = '\0';
    return c != EOF;
}

static bool hexadecimal_read(char **text, uint64_t *value)
{
    if (!isxdigit((unsigned char)**text))
        return false;
    *value = strtoull(*text, text, 16);
    const size_t blanks = strspn(*text, " \t");
    *text += blanks;
    return blanks > 0;
}

const char *perf_map_read(FILE *file, struct jit_lookup *lookup)
{
    const char *problem = NULL;
    char line[NAME_SIZE_MAX];
    for (bool is_whole = true; is_whole;) {
        is_whole = text_read(file, '\n', line);
        line[strcspn(line, "\r")] = '\0';
        char *rest = line + strspn(line, " \t");
        uint64_t start, size;
        size_t end;
        if (hexadecimal_read(&rest, &start) && hexadecimal_read(&rest, &size))
            range_name(lookup, start, size, rest, &end);
        else if (is_whole && *line)
            problem = "has lines that are not START SIZE NAME";
    }
    return problem;
}

enum { JITDUMP_MAGIC = 0x4a695444, CODE_LOAD = 0, CODE_MOVE = 1, CODE_LINES = 2 };

struct jitdump_header {
    uint32_t magic, version, size, machine, reserved, pid;
    uint64_t time, flags;
};

struct jitdump_record {
    uint32_t kind, size;
    uint64_t time;
};

/* A name follows, and then the code. */
struct jitdump_load {
    uint32_t pid, thread;
    uint64_t mapped, address, size, index;
};

struct jitdump_move {
    uint32_t pid, thread;
    uint64_t mapped, old_address, address, size, index;
};

/* It comes before the code that it describes. Each of its lines has a file's name after it. */
struct jitdump_lines {
    uint64_t address, count;
};

struct jitdump_line {
    uint64_t address;
    uint32_t number, discriminator;
};

/* Where in the file a function's name and lines are. */
struct jitdump_function {
    uint64_t index;
    off_t name, lines, lines_end;
};

struct jitdump_reader {
    FILE *file;
    struct jit_lookup *lookup;
    bool is_v8;
    struct hashset functions;
    uint64_t lines_address; /* of the last record of lines */
    off_t lines, lines_end;
};

#define ITEM_READ(reader, item) (fread(&(item), sizeof(item), 1, (reader)->file) == 1)

/* Gives lines to the addresses from `first` to `end` of the function at `start`. False if they make no sense,
 * as when Node 20 writes freed memory in place of a file's name. */
static bool lines_place(struct jitdump_reader *reader, const struct jitdump_function *function,
                        uint64_t start, uint64_t size, struct jit_address *first, struct jit_address *end)
{
    struct jitdump_lines lines;
    if (fseeko(reader->file, function->lines, SEEK_SET) != 0 || !ITEM_READ(reader, lines))
        return false;
    /* V8 and LLVM add the size of the ELF header that `perf inject` will put before the code. */
    enum { ELF_HEADER_SIZE = 64, PADDING_MAX = 8 };
    uint64_t base = lines.address;
    name_t file = 0;
    for (uint64_t i = 0; i < lines.count; i++) {
        struct jitdump_line line;
        char text[NAME_SIZE_MAX];
        if (!ITEM_READ(reader, line) || !text_read(reader->file, '\0', text) ||
            ftello(reader->file) > function->lines_end)
            return false;
        if (i == 0 && (reader->is_v8 || line.address == base + ELF_HEADER_SIZE))
            base += ELF_HEADER_SIZE;
        if (line.address - base > size)
            return false;
        if (strcmp(text, "\xff") != 0) /* which stands for the file before */
            file = model_name(reader->lookup->model, text);
        for (struct jit_address *at = end; at > first && at[-1].address - start >= line.address - base;
             at--) {
            at[-1].file = file;
            at[-1].line = line.number;
        }
    }
    return function->lines_end - ftello(reader->file) <= PADDING_MAX;
}

static void function_place(struct jitdump_reader *reader, const struct jitdump_function *function,
                           uint64_t start, uint64_t size)
{
    char name[NAME_SIZE_MAX];
    if (fseeko(reader->file, function->name, SEEK_SET) != 0 || !text_read(reader->file, '\0', name))
        return;
    size_t end;
    const size_t first = range_name(reader->lookup, start, size, name, &end);
    struct jit_address *const addresses = reader->lookup->addresses;
    if (first < end && function->lines &&
        !lines_place(reader, function, start, size, addresses + first, addresses + end))
        range_name(reader->lookup, start, size, name, &end); /* which takes the lines away again */
}

/* `end` is where the record ends. False if that is too soon. */
static bool record_read(struct jitdump_reader *reader, uint32_t kind, off_t end)
{
    struct jitdump_load load;
    struct jitdump_move move;
    struct jitdump_lines lines;
    const off_t start = ftello(reader->file);
    if (kind == CODE_LINES && ITEM_READ(reader, lines)) {
        reader->lines_address = lines.address;
        reader->lines = start;
        reader->lines_end = end;
    } else if (kind == CODE_LOAD && ITEM_READ(reader, load)) {
        if (end - start <= (off_t)sizeof load)
            return false;
        const struct jitdump_function function = {load.index, start + (off_t)sizeof load,
                                                  reader->lines_address == load.address ? reader->lines : 0,
                                                  reader->lines_end};
        const uint32_t number = hashset_add(&reader->functions, &function);
        ((struct jitdump_function *)reader->functions.items)[number] = function;
        reader->lines = 0;
        function_place(reader, &function, load.address, load.size);
    } else if (kind == CODE_MOVE && ITEM_READ(reader, move)) {
        const uint32_t number = hashset_find(&reader->functions, &move.index);
        if (end - start < (off_t)sizeof move)
            return false;
        const struct jitdump_function *const functions = reader->functions.items;
        if (functions && number != NONE)
            function_place(reader, &functions[number], move.address, move.size);
    }
    return true;
}

const char *jitdump_read(FILE *file, struct jit_lookup *lookup)
{
    struct jitdump_reader reader = {
        .file = file, .lookup = lookup, .functions = HASHSET_OF(struct jitdump_function, name)};
    struct jitdump_header header;
    if (!ITEM_READ(&reader, header))
        return NULL;
    if (header.magic != JITDUMP_MAGIC || header.size < sizeof header)
        return "is not a jitdump";
    reader.is_v8 = header.reserved == 0xdeadbeef;
    bool is_sound = true;
    struct jitdump_record record;
    for (off_t at = header.size; is_sound && fseeko(file, at, SEEK_SET) == 0 && ITEM_READ(&reader, record);
         at += record.size)
        is_sound = record.size >= sizeof record && record_read(&reader, record.kind, at + record.size);
    hashset_free(&reader.functions);
    return is_sound ? NULL : "is damaged";
}
