/* From handles to sets, without a lock. Sets never move and their memory is never freed, so a
 * stale handle leads to a set that is not in use rather than to garbage. */
#pragma once

#include "sets/eventset.h"

enum { TABLE_CHUNK = 64, TABLE_CHUNKS = 16384 };

struct set_table {
    /* How many handles have been issued. It lies in memory that a fork wipes, so that a child
     * made without pthread_atfork's knowledge takes the slow path and is noticed. */
    atomic_uint *_Atomic limit;
    struct eventset *chunks[TABLE_CHUNKS];
};

extern __attribute__((visibility("hidden"))) struct set_table table;

/* NULL if the handle is out of range. */
static inline struct eventset *table_find(int handle)
{
    const unsigned index = (unsigned)handle;
    const atomic_uint *const limit = atomic_load_explicit(&table.limit, memory_order_acquire);
    if (__builtin_expect(index >= atomic_load_explicit(limit, memory_order_acquire), 0))
        return NULL;
    return &table.chunks[index / TABLE_CHUNK][index % TABLE_CHUNK];
}

/* The rest take LOCK_SETS themselves. */

/* A set that is not in use, with its handle filled in. A private one, for the library's own use, never has a
 * handle that the program has had. */
int table_claim(struct eventset **set, bool is_private);
void table_release(struct eventset *set);
/* Starts again from handle 0. */
void table_reset(void);

/* Whether this is a child that has not yet called table_revive(). Takes no lock. */
bool table_is_wiped(void);
void table_revive(void);
