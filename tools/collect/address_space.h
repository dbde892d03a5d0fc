/* Where a recorded process has its code. */
#pragma once

#include "collect/images.h"

struct code_range {
    uint64_t start, end, offset;
    struct image *image; /* NULL for code made at run time */
    uint32_t mapping;    /* in the model, or NONE until it is needed */
};

/* Start one with zeros. */
struct address_space {
    struct code_range *ranges; /* in order */
    size_t count;
    uint64_t version; /* no other space, and no earlier state of this one, has had the same code under it */
};

void address_space_clear(struct address_space *space);
void address_space_copy(struct address_space *space, const struct address_space *parent);

/* Takes in a mapping that the process made at `time`. */
void address_space_map(struct address_space *space, struct image_set *images, int32_t pid,
                       const struct mapped_file *mapping, int64_t time);
/* Takes in those that it has now. */
void address_space_read(struct address_space *space, struct image_set *images, int32_t pid, int32_t tid);

/* NULL if no code is there. */
struct code_range *address_space_find(const struct address_space *space, uint64_t address);
