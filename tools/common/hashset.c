#include "common/hashset.h"

#include "common/alloc.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static const void *item_at(const struct hashset *set, uint32_t number)
{
    return (const char *)set->items + number * set->item_size;
}

static uint64_t word_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 32;
}

static uint64_t key_hash(const struct hashset *set, const void *item)
{
    const char *key = set->key_size ? item : *(char *const *)item;
    uint64_t hash = 0, word;
    size_t left = set->key_size ? set->key_size : strlen(key);
    for (; left >= sizeof word; key += sizeof word, left -= sizeof word) {
        memcpy(&word, key, sizeof word);
        hash = word_mix(hash, word);
    }
    for (word = 0; left > 0;)
        word = word << 8 | (unsigned char)key[--left];
    return word_mix(hash, word);
}

static bool keys_equal(const struct hashset *set, const void *a, const void *b)
{
    return (set->key_size ? memcmp(a, b, set->key_size) : strcmp(*(char *const *)a, *(char *const *)b)) == 0;
}

static uint32_t *slot_for(const struct hashset *set, const void *item)
{
    for (uint64_t place = key_hash(set, item);; place++) {
        uint32_t *slot = &set->slots[place & (set->slot_count - 1)];
        if (*slot == NONE || keys_equal(set, item_at(set, *slot), item))
            return slot;
    }
}

uint32_t hashset_find(const struct hashset *set, const void *item)
{
    return set->count ? *slot_for(set, item) : NONE;
}

uint32_t hashset_add(struct hashset *set, const void *item)
{
    if (set->count >= set->slot_count / 2) {
        set->slot_count = set->slot_count ? 2 * set->slot_count : 16;
        set->items = xreallocarray(set->items, set->slot_count / 2, set->item_size);
        set->slots = xreallocarray(set->slots, set->slot_count, sizeof *set->slots);
        memset(set->slots, 0xff, set->slot_count * sizeof *set->slots);
        /* The items are distinct, so none is compared. */
        for (uint32_t i = 0; i < set->count; i++) {
            uint64_t place = key_hash(set, item_at(set, i));
            while (set->slots[place & (set->slot_count - 1)] != NONE)
                place++;
            set->slots[place & (set->slot_count - 1)] = i;
        }
    }
    uint32_t *slot = slot_for(set, item);
    if (*slot == NONE) {
        memcpy((char *)set->items + set->count * set->item_size, item, set->item_size);
        *slot = set->count++;
    }
    return *slot;
}

void hashset_free(struct hashset *set)
{
    free(set->items);
    free(set->slots);
}
