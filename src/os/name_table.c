#include "os/name_table.h"

#include "os/failure.h"
#include "os/text.h"

struct name_key {
    const struct name_table *table;
    const char *name;
};

static bool row_matches(uint32_t number, const void *context)
{
    const struct name_key *const key = context;
    const char *const held = key->table->rows[number - 1].name;
    return key->table->any_case ? text_same(held, key->name) : strcmp(held, key->name) == 0;
}

static uint32_t *slot_for(const struct name_table *table, const char *name)
{
    uint64_t hash = 1;
    for (const char *c = name; *c; c++)
        hash = hash_add(hash, text_lower(*c));
    return hash_index_slot(&table->index, hash, row_matches, &(struct name_key){table, name});
}

static void row_index(struct name_table *table, int row)
{
    uint32_t *const slot = slot_for(table, table->rows[row].name);
    if (!*slot)
        *slot = row + 1;
}

static int room_double(struct name_table *table)
{
    const int room = table->room ? 2 * table->room : 16;
    struct name_table_row *const rows = reallocarray(table->rows, room, sizeof *rows);
    if (!rows)
        return fail_memory();
    table->rows = rows;
    if (!hash_index_reset(&table->index, room))
        return fail_memory();
    table->room = room;
    for (int row = 0; row < table->count; row++)
        row_index(table, row);
    return PAPI_OK;
}

int name_table_find(const struct name_table *table, const char *name)
{
    return table->count ? (int)*slot_for(table, name) - 1 : -1;
}

int name_table_add(struct name_table *table, const char *name, void *item)
{
    if (table->count == table->room) {
        const int result = room_double(table);
        if (result != PAPI_OK)
            return result;
    }
    table->rows[table->count] = (struct name_table_row){name, item};
    row_index(table, table->count);
    return table->count++;
}

void name_table_clear(struct name_table *table, void (*release)(void *item))
{
    for (int row = 0; release && row < table->count; row++)
        release(table->rows[row].item);
    free(table->rows);
    free(table->index.slots);
    *table = (struct name_table){.any_case = table->any_case};
}
