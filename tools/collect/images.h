/* The files that recorded processes have mapped as code. Each is held open from when it is first seen, so
 * that it can be read even if it is removed or replaced during the run. Near the limit on open files, only
 * its name is kept. */
#pragma once

#include "collect/observation.h"
#include "model/model.h"
#include "symbols/unwind_tables.h"

struct image;

struct image_set {
    struct model *model;
    struct hashset images, checks;
};

void image_set_init(struct image_set *set, struct model *model);
void image_set_free(struct image_set *set);

/* The file that a process mapped at `time`, on the monotonic clock. */
struct image *image_find(struct image_set *set, int32_t pid, const struct mapped_file *mapping, int64_t time);

/* NULL if the file could not be had, or is not ELF. */
struct unwind_tables *image_tables(struct image *image);

/* False unless all of it could be read. */
bool image_read(const struct image *image, uint64_t offset, void *bytes, size_t size);

/* The model's mapping for this part of the file. */
uint32_t image_mapping(struct image_set *set, struct image *image, uint64_t start, uint64_t size,
                       uint64_t offset);

/* Whether memory that a process has at `address` is a copy of the file from `offset`. True if either cannot
 * be read. */
bool image_is_copied_at(const struct image *image, uint64_t offset, int32_t pid, uint64_t address);
