/* The tools' one hash table: an array of distinct items, with an index.
 * An item's number is its place, and never changes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NONE UINT32_MAX

struct hashset {
    void *items;
    uint32_t count;
    size_t item_size;
    size_t key_size; /* the leading bytes that identify an item, with no padding; 0 for a `char *` */
    uint32_t *slots;
    size_t slot_count;
};

#define HASHSET_OF(type, first_field_after_key)                                                              \
    ((struct hashset){.item_size = sizeof(type), .key_size = offsetof(type, first_field_after_key)})
#define HASHSET_OF_STRINGS     ((struct hashset){.item_size = sizeof(char *)})
#define HASHSET_OF_WHOLE(type) ((struct hashset){.item_size = sizeof(type), .key_size = sizeof(type)})

/* The number of the item with the same key, or NONE. */
uint32_t hashset_find(const struct hashset *set, const void *item);
/* The same, but adds a copy if there is none, which may move `items`. */
uint32_t hashset_add(struct hashset *set, const void *item);
void hashset_free(struct hashset *set);
