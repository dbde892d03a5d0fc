/* One ELF file, with any separate debugging information, as a source of names. */
#pragma once

#include "model/model.h"

struct binary;

/* Opens a mapping's file. NULL, with `why`, if it is gone or is not the one that ran. */
struct binary *binary_open(const struct model *model, const struct mapping *mapping, const char **why);
void binary_close(struct binary *binary);

/* Adds the frames for the code at `offset` in the file, and returns the innermost. */
uint32_t binary_frames(struct binary *binary, struct model *model, uint64_t offset);
