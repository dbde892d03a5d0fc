#include "symbols/go_table.h"

#include <string.h>

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

struct go_header {
    uint32_t magic;
    uint8_t padding[2], instruction_size, pointer_size;
    uint64_t function_count, file_count, text;
    uint64_t names, units, files, programs, functions; /* where each part starts */
};

struct go_function {
    uint32_t entry, name, arguments, defer_return;
    uint32_t stack_program, file_program, line_program;
    uint32_t program_count, unit;
};

static bool table_copy(const struct go_table *table, uint64_t at, void *to, size_t size)
{
    return at <= table->size && size <= table->size - at && memcpy(to, table->bytes + at, size);
}

static const char *table_string(const struct go_table *table, uint64_t at)
{
    return at < table->size && memchr(table->bytes + at, 0, table->size - at)
               ? (const char *)table->bytes + at
               : NULL;
}

static bool varint_read(const struct go_table *table, uint64_t *at, uint32_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 32 && *at < table->size; shift += 7) {
        const uint8_t byte = table->bytes[(*at)++];
        *value |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* A program is pairs of a change in the value, in zigzag form, and the length of code that has that value. */
static bool program_run(const struct go_table *table, const struct go_header *header, uint32_t program,
                        uint64_t offset, uint32_t *value)
{
    *value = UINT32_MAX;
    uint32_t change, length;
    for (uint64_t at = header->programs + program, reached = 0; program && varint_read(table, &at, &change) &&
                                                                (change || !reached) &&
                                                                varint_read(table, &at, &length);) {
        *value += change & 1 ? ~(change >> 1) : change >> 1;
        reached += (uint64_t)length * header->instruction_size;
        if (offset < reached)
            return true;
    }
    return false;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_place *place)
{
    struct go_header header;
    if (!table_copy(table, 0, &header, sizeof header) || header.pointer_size != 8 ||
        (header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) || header.function_count > table->size)
        return false;
    /* If C code shares the section, there is no telling where in it Go's starts. */
    enum { PADDING_MAX = 32 };
    uint32_t end;
    if (!table_copy(table, header.functions + 8 * header.function_count, &end, sizeof end) ||
        (!header.text && table->text_size - end > PADDING_MAX))
        return false;
    const uint64_t text = header.text ? header.text : table->text, offset = address - text;

    /* Each row has a function's entry and the place of its details. A last one has the end of the code. */
    struct {
        uint32_t entry, details, next_entry;
    } row;
    for (uint64_t low = 0, high = header.function_count;;) {
        const uint64_t middle = (low + high) / 2;
        if (low == high || !table_copy(table, header.functions + 8 * middle, &row, sizeof row))
            return false;
        if (offset < row.entry)
            high = middle;
        else if (offset >= row.next_entry)
            low = middle + 1;
        else
            break;
    }
    struct go_function function;
    if (!table_copy(table, header.functions + row.details, &function, sizeof function))
        return false;
    *place = (struct go_place){table_string(table, header.names + function.name), .low = text + row.entry,
                               .high = text + row.next_entry};
    uint32_t file, name, line;
    if (program_run(table, &header, function.file_program, offset - row.entry, &file) &&
        table_copy(table, header.units + 4 * ((uint64_t)function.unit + file), &name, sizeof name) &&
        program_run(table, &header, function.line_program, offset - row.entry, &line)) {
        place->file = table_string(table, header.files + name);
        place->line = line;
    }
    return place->function && *place->function;
}
