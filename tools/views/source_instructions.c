#include "views/source_instructions.h"

#include "common/alloc.h"
#include "symbols/disassembly.h"
#include "symbols/jit.h"

#include <stdlib.h>
#include <string.h>

/* A location in the function. In a caller it lies in the call instruction, but not at its start. */
struct sampled_code {
    uint32_t location, mapping;
    uint64_t offset;
    bool is_leaf;
    double *self, *total;
};

struct instruction_reader {
    struct model *model;
    name_t function;
    struct binary *binary;
    struct disassembler *disassembler;
    struct mapping mapping;
    struct machine_code code;
    struct sampled_code *next, *end; /* those of the mapping that no instruction has taken yet */
};

/* The frame of the function among a location's, or NULL. */
static const struct frame *frame_of_function(const struct model *model, uint32_t frame, name_t function)
{
    for (; frame != NONE; frame = frame_at(model, frame)->outer)
        if (frame_at(model, frame)->function == function)
            return frame_at(model, frame);
    return NULL;
}

static int by_mapping_then_offset(const void *a, const void *b)
{
    const struct sampled_code *x = a, *y = b;
    if (x->mapping != y->mapping)
        return x->mapping < y->mapping ? -1 : 1;
    return (x->offset > y->offset) - (x->offset < y->offset);
}

static void values_sum(const struct model *model, struct sampled_code *sampled, const uint32_t *of_location)
{
    /* For each context, the nearest one in the function at or above it. */
    uint32_t *const nearest = xcalloc(model->contexts.count + 1, sizeof *nearest);
    for (uint32_t i = 0; i < model->contexts.count; i++) {
        const struct context *const context = context_at(model, i);
        nearest[i] = of_location[context->location] != NONE ? i
                     : context->parent == NONE              ? NONE
                                                            : nearest[context->parent];
    }
    size_t *const last_sample = xcalloc(model->locations.count + 1, sizeof *last_sample);
    for (size_t sample = 0; sample < model->sample_count; sample++) {
        const uint32_t leaf = model->samples[sample].context;
        for (uint32_t at = nearest[leaf]; at != NONE;) {
            const struct context *const context = context_at(model, at);
            struct sampled_code *const code = &sampled[of_location[context->location]];
            code->is_leaf |= at == leaf;
            for (uint32_t i = 0; last_sample[context->location] != sample + 1 && i < model->metric_count;
                 i++) {
                code->self[i] += at == leaf ? values_of(model, sample)[i] : 0;
                code->total[i] += values_of(model, sample)[i];
            }
            last_sample[context->location] = sample + 1;
            at = context->parent == NONE ? NONE : nearest[context->parent];
        }
    }
    free(last_sample);
    free(nearest);
}

static struct sampled_code *sampled_find(const struct model *model, name_t function, name_t module,
                                         size_t *count)
{
    struct sampled_code *sampled = xcalloc(model->locations.count + 1, sizeof *sampled);
    uint32_t *const of_location = xcalloc(model->locations.count + 1, sizeof *of_location);
    *count = 0;
    for (uint32_t i = 0; i < model->locations.count; i++) {
        const struct location *const location = location_at(model, i);
        of_location[i] = NONE;
        if (location->mapping == NONE || !frame_of_function(model, location->frame, function) ||
            strcmp(basename(text_of(model, mapping_at(model, location->mapping)->path)),
                   text_of(model, module)) != 0)
            continue;
        double *const values = xcalloc(2 * (size_t)model->metric_count, sizeof *values);
        of_location[i] = (uint32_t)*count;
        sampled[(*count)++] = (struct sampled_code){i, location->mapping, location->offset, .self = values,
                                                    .total = values + model->metric_count};
    }
    values_sum(model, sampled, of_location);
    free(of_location);
    qsort(sampled, *count, sizeof *sampled, by_mapping_then_offset);
    return sampled;
}

static uint32_t frame_of_byte(struct instruction_reader *reader, size_t at)
{
    return binary_frames(reader->binary, reader->model, &reader->mapping, reader->code.offset + at);
}

/* The length of an unknown x86 instruction is unknown too, and decoding from the middle of one would invent
 * others. The next line or sample is sure to start an instruction. */
static size_t unknown_size(struct instruction_reader *reader, size_t at)
{
    const size_t left = reader->code.size - at;
    if (reader->code.machine == EM_AARCH64)
        return left < 4 ? left : 4;
    const struct sampled_code *leaf = reader->next;
    while (leaf < reader->end && (!leaf->is_leaf || leaf->offset <= reader->code.offset + at))
        leaf++;
    const uint32_t frame = frame_of_byte(reader, at);
    size_t size = 1;
    while (size < left && !(leaf < reader->end && leaf->offset == reader->code.offset + at + size) &&
           frame_of_byte(reader, at + size) == frame)
        size++;
    return size;
}

static char *text_make(struct instruction_reader *reader, size_t at, size_t *size)
{
    struct disassembled found;
    if (!disassemble(reader->disassembler, &reader->code, at, &found)) {
        *size = unknown_size(reader, at);
        return xasprintf("(%zu bytes that Capstone cannot decode)", *size);
    }
    *size = found.size;
    const bool leaves = found.target && found.target - reader->code.address >= reader->code.size;
    char *const label = leaves ? binary_label(reader->binary, found.target) : NULL;
    char *const text = label ? xasprintf("%s <%s>", found.text, label) : xstrdup(found.text);
    free(label);
    return text;
}

static void values_take(struct instruction_reader *reader, struct annotated_instruction *instruction,
                        uint64_t end)
{
    const size_t width = reader->model->metric_count;
    for (; reader->next < reader->end && reader->next->offset < end; reader->next++) {
        if (!instruction->self) {
            instruction->self = xcalloc(2 * width, sizeof(double));
            instruction->total = instruction->self + width;
        }
        for (size_t i = 0; i < 2 * width; i++)
            instruction->self[i] += reader->next->self[i];
    }
}

/* A frame that was just looked up has not been told from its namesakes, so its name may differ. */
static bool is_within(const struct model *model, uint32_t frame, const struct frame *function)
{
    for (; frame != NONE; frame = frame_at(model, frame)->outer)
        if (frame_at(model, frame)->symbol == function->symbol)
            return true;
    return false;
}

static struct instruction_block block_read(struct instruction_reader *reader)
{
    const struct model *const model = reader->model;
    const struct frame *outermost =
        frame_of_function(model, location_at(model, reader->next->location)->frame, reader->function);
    const struct frame function = *outermost;
    while (outermost->outer != NONE)
        outermost = frame_at(model, outermost->outer);
    struct instruction_block block = {.host =
                                          outermost->function == reader->function ? 0 : outermost->function};
    for (size_t at = 0, size; at < reader->code.size; at += size) {
        struct annotated_instruction instruction = {reader->code.address + at,
                                                    .frame = frame_of_byte(reader, at)};
        instruction.text = text_make(reader, at, &size);
        values_take(reader, &instruction, reader->code.offset + at + size);
        if (block.host && !instruction.self && !is_within(model, instruction.frame, &function)) {
            free(instruction.text);
            continue;
        }
        block.items = array_grow(block.items, block.count, sizeof instruction);
        block.items[block.count++] = instruction;
    }
    return block;
}

/* Returns NULL, or why some of the mapping's code is left out, to free. */
static char *blocks_read(struct instruction_reader *reader, struct instruction_listing *listing)
{
    const char *const path = text_of(reader->model, reader->mapping.path), *why;
    if (path_is_generated(path))
        return xstrdup("it was generated at run time, and a profile keeps no code");
    if (!(reader->binary = binary_get(reader->model, &reader->mapping, &why)))
        return xasprintf("%s %s; --symbols DIR can find a copy", path, why);
    while (reader->next < reader->end) {
        if (!binary_code(reader->binary, reader->next->offset, &reader->code))
            return xasprintf("%s was not found with its code, or does not say where the function starts",
                             path);
        if (!(reader->disassembler = disassembler_open(reader->code.machine, &why)))
            return xstrdup(why);
        listing->blocks = array_grow(listing->blocks, listing->count, sizeof *listing->blocks);
        listing->blocks[listing->count++] = block_read(reader);
        disassembler_close(reader->disassembler);
    }
    return NULL;
}

struct instruction_listing instruction_listing_make(struct model *model, name_t function, name_t module)
{
    struct instruction_listing listing = {0};
    size_t count;
    struct sampled_code *const sampled = sampled_find(model, function, module, &count);
    if (count == 0)
        model_note(model, "%s cannot be disassembled: it is in no binary.", text_of(model, function));
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && sampled[end].mapping == sampled[first].mapping)
            end++;
        struct instruction_reader reader = {model, function,
                                            .mapping = *mapping_at(model, sampled[first].mapping),
                                            .next = sampled + first, .end = sampled + end};
        char *const why = blocks_read(&reader, &listing);
        if (why)
            model_note(model, "%s cannot be disassembled: %s.", text_of(model, function), why);
        free(why);
    }
    for (size_t i = 0; i < count; i++)
        free(sampled[i].self);
    free(sampled);
    return listing;
}

void instruction_listing_free(struct instruction_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        for (size_t item = 0; item < listing->blocks[i].count; item++) {
            free(listing->blocks[i].items[item].text);
            free(listing->blocks[i].items[item].self);
        }
        free(listing->blocks[i].items);
    }
    free(listing->blocks);
}
