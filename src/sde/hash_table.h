/* libsde's hash table: chains of entries that its user allocates, each holding a link.
 *
 * The index in os/hash.h would not do. Counting sets need removal, and signal handlers look up
 * events while other threads register more. That is safe here, as long as the table is never grown
 * and nothing is removed. The user keeps two threads from changing a table at once. */
#pragma once

#include "os/hash.h"

struct hash_link {
    struct hash_link *_Atomic next;
    uint64_t hash;
};

typedef struct hash_link *_Atomic hash_bucket;

struct hash_table {
    hash_bucket *buckets;
    size_t bucket_count; /* a power of two */
    size_t count;
};

typedef bool hash_entry_matcher(const struct hash_link *entry, const void *key);

/* NULL if no entry has this key. */
struct hash_link *hash_table_find(const struct hash_table *table, uint64_t hash, hash_entry_matcher *matches,
                                  const void *key);
void hash_table_insert(struct hash_table *table, struct hash_link *entry, uint64_t hash);
void hash_table_remove(struct hash_table *table, const struct hash_link *entry);

/* The entry after this one, or with NULL the first; NULL at the end. */
struct hash_link *hash_table_next(const struct hash_table *table, const struct hash_link *entry);

/* Doubles the buckets, or gives a table of zeros its first. They are released with free(). False,
 * with nothing changed, if memory ran out. */
bool hash_table_grow(struct hash_table *table);
