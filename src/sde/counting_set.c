#include "sde/counting_set.h"

#include "sde/hash_table.h"

#include <stdlib.h>
#include <string.h>

struct set_element {
    struct hash_link link;
    size_t size, key_size;
    uint32_t type_id, count;
    char bytes[];
};

struct counting_set {
    struct hash_table table;
};

struct counting_set *counting_set_create(void)
{
    struct counting_set *const set = calloc(1, sizeof *set);
    if (set && hash_table_grow(&set->table))
        return set;
    free(set);
    return NULL;
}

void counting_set_free(struct counting_set *set)
{
    if (!set)
        return;
    for (struct hash_link *entry = hash_table_next(&set->table, NULL), *next; entry; entry = next) {
        next = hash_table_next(&set->table, entry);
        free(entry);
    }
    free(set->table.buckets);
    free(set);
}

static uint64_t key_hash(const struct set_key *key)
{
    return hash_add_bytes(key->size, key->bytes, key->size) + key->type_id;
}

static bool element_matches(const struct hash_link *entry, const void *wanted)
{
    const struct set_element *const element = (const struct set_element *)entry;
    const struct set_key *const key = wanted;
    return element->type_id == key->type_id && element->key_size == key->size &&
           memcmp(element->bytes, key->bytes, key->size) == 0;
}

static struct set_element *element_find(const struct counting_set *set, const struct set_key *key,
                                        uint64_t hash)
{
    return (struct set_element *)hash_table_find(&set->table, hash, element_matches, key);
}

int counting_set_insert(struct counting_set *set, const struct set_key *key, size_t size)
{
    const uint64_t hash = key_hash(key);
    struct set_element *element = element_find(set, key, hash);
    if (element) {
        if (element->count == UINT32_MAX)
            return SDE_EINVAL;
        element->count++;
        return SDE_OK;
    }
    element = size < SIZE_MAX / 2 ? malloc(sizeof *element + size) : NULL;
    if (!element)
        return SDE_ENOMEM;
    *element = (struct set_element){.size = size, .key_size = key->size, .type_id = key->type_id, .count = 1};
    memcpy(element->bytes, key->bytes, size);
    hash_table_insert(&set->table, &element->link, hash);
    /* If this fails, the set only gets slower. */
    if (set->table.count > set->table.bucket_count)
        hash_table_grow(&set->table);
    return SDE_OK;
}

void counting_set_remove(struct counting_set *set, const struct set_key *key)
{
    struct set_element *const element = element_find(set, key, key_hash(key));
    if (!element || --element->count)
        return;
    hash_table_remove(&set->table, &element->link);
    free(element);
}

void counting_set_free_copy(void *copy)
{
    for (cset_list_object_t *list = copy, *next; list; list = next) {
        next = list->next;
        free(list->ptr);
        free(list);
    }
}

int counting_set_copy(const struct counting_set *set, cset_list_object_t **list)
{
    *list = NULL;
    for (const struct hash_link *entry = NULL; (entry = hash_table_next(&set->table, entry));) {
        const struct set_element *const element = (const struct set_element *)entry;
        cset_list_object_t *const node = malloc(sizeof *node);
        void *const bytes = malloc(element->size ? element->size : 1);
        if (!node || !bytes) {
            free(node);
            free(bytes);
            counting_set_free_copy(*list);
            *list = NULL;
            return SDE_ENOMEM;
        }
        *node = (cset_list_object_t){.count = element->count,
                                     .type_id = element->type_id,
                                     .type_size = element->size,
                                     .ptr = memcpy(bytes, element->bytes, element->size),
                                     .next = *list};
        *list = node;
    }
    return SDE_OK;
}
