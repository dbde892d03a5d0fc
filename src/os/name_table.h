/* A growing list of named items, with a hash index on the names. */
#pragma once

#include "os/hash.h"

struct name_table_row {
    const char *name;
    void *item;
};

/* Starts as zeroes. */
struct name_table {
    bool any_case; /* names match whatever their letter case */
    struct name_table_row *rows;
    int count, room;
    struct hash_index index; /* of row numbers plus 1 */
};

/* The number of the first row with this name, or -1. */
int name_table_find(const struct name_table *table, const char *name);
/* Returns the new row's number, or fails. `name` is not copied. */
int name_table_add(struct name_table *table, const char *name, void *item);
/* Empties it, and passes each item to `release` if that is given. */
void name_table_clear(struct name_table *table, void (*release)(void *item));
