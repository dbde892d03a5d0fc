#include "symbols/kernel_symbols.h"

#include "common/alloc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SYMBOL_SIZE = 128 };

struct kernel_address {
    uint64_t address;
    uint32_t location;
    uint64_t start; /* of the nearest symbol that lies after the address before, or 0 */
    char symbol[SYMBOL_SIZE];
};

static int by_address(const void *a, const void *b)
{
    const struct kernel_address *x = a, *y = b;
    return (x->address > y->address) - (x->address < y->address);
}

/* Each line is ADDRESS TYPE NAME. Modules are in no order, and every address is 0 if we may not know it. */
static void symbols_read(struct kernel_address *addresses, size_t count)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    char *line = NULL, *rest, buffer[16 << 10];
    /* The C library would take it a kilobyte at a time. */
    if (file)
        setvbuf(file, buffer, _IOFBF, sizeof buffer);
    for (size_t room = 0; file && getline(&line, &room, file) > 0;) {
        const uint64_t start = strtoull(line, &rest, 16);
        if (strlen(rest) < sizeof " T " || !strchr("TtWw", rest[1]))
            continue;
        /* The kernel's own come first and in order, and each line is slow to make. */
        if (addresses->start && start > addresses[count - 1].address && !strchr(rest, '['))
            break;
        size_t low = 0;
        for (size_t high = count; low < high;) {
            const size_t middle = (low + high) / 2;
            if (addresses[middle].address < start)
                low = middle + 1;
            else
                high = middle;
        }
        if (low < count && start > addresses[low].start) {
            addresses[low].start = start;
            snprintf(addresses[low].symbol, SYMBOL_SIZE, "%.*s", (int)strcspn(rest + 3, "\t\n"), rest + 3);
        }
    }
    free(line);
    if (file)
        fclose(file);
}

void kernel_symbolize(struct model *model)
{
    const name_t path = model_name(model, KERNEL_MAPPING);
    struct kernel_address *addresses = NULL;
    size_t count = 0;
    for (uint32_t i = 0; i < model->locations.count; i++) {
        const struct location *location = location_at(model, i);
        if (location->mapping != NONE && mapping_at(model, location->mapping)->path == path) {
            addresses = array_grow(addresses, count, sizeof *addresses);
            addresses[count++] = (struct kernel_address){.address = location->offset, .location = i};
        }
    }
    if (count == 0)
        return;
    qsort(addresses, count, sizeof *addresses, by_address);
    symbols_read(addresses, count);
    name_t name = path;
    for (const struct kernel_address *found = addresses; found < addresses + count; found++) {
        name = found->start ? model_name(model, found->symbol) : name;
        location_at(model, found->location)->frame =
            hashset_add(&model->frames, &(struct frame){.function = name, .symbol = name, .outer = NONE});
    }
    free(addresses);
}
