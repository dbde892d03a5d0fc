/* The one hash index: open addressing over entries that its user stores. name_table.h builds on it.
 *
 * A slot holds 0, or a number by which the user finds an entry. Nothing is allocated except in
 * hash_index_reset, and all is inline, so that a look-up costs no call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Starts as zeroes. Release `slots` with free(). */
struct hash_index {
    uint32_t *slots;
    size_t mask;
};

/* A hash starts as any number, such as the part of a key that is not text, and takes a byte at a time. */
static inline uint64_t hash_add(uint64_t hash, unsigned char byte)
{
    return (hash ^ byte) * 0x100000001b3; /* as in FNV-1a */
}

static inline uint64_t hash_add_bytes(uint64_t hash, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        hash = hash_add(hash, ((const unsigned char *)bytes)[i]);
    return hash;
}

/* Whether the entry that a slot numbers has this key. */
typedef bool hash_matcher(uint32_t number, const void *key);

/* The slot of the entry with `key`, or the empty one where it belongs. The index has been reset. */
__attribute__((always_inline)) static inline uint32_t *
hash_index_slot(const struct hash_index *index, uint64_t hash, hash_matcher *matches, const void *key)
{
    /* The multiplication carries every bit of the hash into the upper half. */
    for (size_t at = (hash * 0x9e3779b97f4a7c15) >> 32;; at++) {
        uint32_t *const slot = &index->slots[at & index->mask];
        if (!*slot || matches(*slot, key))
            return slot;
    }
}

/* Empties the index and gives it room for `room` entries, which the user then enters again. False, with
 * nothing changed, if memory ran out. */
static inline bool hash_index_reset(struct hash_index *index, size_t room)
{
    size_t count = 16;
    while (count < room + room / 2)
        count *= 2;
    uint32_t *const slots = realloc(index->slots, count * sizeof *slots);
    if (!slots)
        return false;
    /* Unlike a memset, this cannot become a calloc, whose pages would fault later, while counting. */
    explicit_bzero(slots, count * sizeof *slots);
    *index = (struct hash_index){slots, count - 1};
    return true;
}
