#include "sde/hash_table.h"

#include <stdatomic.h>

enum { FIRST_BUCKETS = 16 };

static size_t bucket_index(const struct hash_table *table, uint64_t hash)
{
    /* The low bits alone depend only on the low bits of each byte. */
    return (hash ^ hash >> 32) & (table->bucket_count - 1);
}

struct hash_link *hash_table_find(const struct hash_table *table, uint64_t hash, hash_entry_matcher *matches,
                                  const void *key)
{
    struct hash_link *entry = table->buckets[bucket_index(table, hash)];
    while (entry && !(entry->hash == hash && matches(entry, key)))
        entry = entry->next;
    return entry;
}

void hash_table_insert(struct hash_table *table, struct hash_link *entry, uint64_t hash)
{
    hash_bucket *const bucket = &table->buckets[bucket_index(table, hash)];
    entry->hash = hash;
    atomic_store_explicit(&entry->next, *bucket, memory_order_relaxed);
    atomic_store_explicit(bucket, entry, memory_order_release);
    table->count++;
}

void hash_table_remove(struct hash_table *table, const struct hash_link *entry)
{
    hash_bucket *place = &table->buckets[bucket_index(table, entry->hash)];
    while (*place != entry)
        place = &(*place)->next;
    atomic_store_explicit(place, entry->next, memory_order_relaxed);
    table->count--;
}

struct hash_link *hash_table_next(const struct hash_table *table, const struct hash_link *entry)
{
    struct hash_link *next = entry ? entry->next : NULL;
    for (size_t i = entry ? bucket_index(table, entry->hash) + 1 : 0; !next && i < table->bucket_count; i++)
        next = table->buckets[i];
    return next;
}

bool hash_table_grow(struct hash_table *table)
{
    struct hash_table larger = {.bucket_count =
                                    table->bucket_count ? 2 * table->bucket_count : FIRST_BUCKETS};
    larger.buckets = calloc(larger.bucket_count, sizeof(hash_bucket));
    if (!larger.buckets)
        return false;
    for (struct hash_link *entry = hash_table_next(table, NULL), *next; entry; entry = next) {
        next = hash_table_next(table, entry);
        hash_table_insert(&larger, entry, entry->hash);
    }
    free(table->buckets);
    *table = larger;
    return true;
}
