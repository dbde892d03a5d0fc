/* A program or library that ran, with any separate debugging information, as a source of names and code.
 * The most recently used stay open, so that the profiles of many processes share the work. */
#pragma once

#include "model/model.h"
#include "symbols/locate.h"

struct binary;

struct file_identity mapping_identity(const struct model *model, const struct mapping *mapping);

/* A mapping's file, which lasts until the next call. NULL if it cannot be had, with `why` to follow its path
 * in a sentence. */
struct binary *binary_get(const struct model *model, const struct mapping *mapping, const char **why);

/* Adds the frames for the code at `offset` in the file, and returns the innermost, or NONE if no code is
 * there. If something of them is missing, it says so in the mapping. */
uint32_t binary_frames(struct binary *binary, struct model *model, struct mapping *mapping, uint64_t offset);

struct machine_code {
    const uint8_t *bytes;
    size_t size;
    uint64_t offset, address; /* of the first byte */
    uint16_t machine;         /* as in an ELF header */
};

/* The whole function around `offset`. False if its extent is unknown, or if only its symbols were found. */
bool binary_code(const struct binary *binary, uint64_t offset, struct machine_code *code);

/* "name" or "name+0x1c" for an address, to free, or NULL. */
char *binary_label(struct binary *binary, uint64_t address);
