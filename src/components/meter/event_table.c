#include "components/meter/event_table.h"

#include "os/failure.h"
#include "os/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct event_table_entry {
    struct event_spec spec;
    size_t size;
    char encoding[];
};

void event_table_add(struct event_table *table, const struct event_spec *spec, const void *encoding,
                     size_t size)
{
    struct event_table_entry *const entry = malloc(sizeof *entry + size);
    if (entry) {
        entry->spec = *spec;
        entry->size = size;
        memcpy(entry->encoding, encoding, size);
    }
    if (!entry || name_table_add(&table->entries, entry->spec.name, entry) < 0) {
        free(entry);
        table->short_of_memory = true;
    }
}

int event_table_finish(struct event_table *table, int result)
{
    if (table->short_of_memory)
        result = fail_memory();
    if (result != PAPI_OK)
        event_table_free(table);
    return result;
}

static const struct event_table_entry *event_table_find(const struct event_table *table, const char *name)
{
    const struct name_table *const entries = &table->entries;
    int row = name_table_find(entries, name);
    for (int i = 0; i < entries->count && row < 0; i++)
        if (text_same(entries->rows[i].name, name))
            row = i;
    return row < 0 ? NULL : entries->rows[row].item;
}

int event_table_resolve(const struct event_table *table, struct native *native)
{
    const struct event_table_entry *const entry = event_table_find(table, native->name);
    if (!entry)
        return NAME_UNKNOWN;
    native->encoding = malloc(entry->size);
    if (!native->encoding)
        return fail_memory();
    memcpy(native->encoding, entry->encoding, entry->size);

    const struct event_spec *const spec = &entry->spec;
    snprintf(native->description, sizeof native->description, "%s", spec->description);
    snprintf(native->units, sizeof native->units, "%s", spec->units ? spec->units : "");
    native->data_type = spec->data_type;
    native->location = spec->location;
    native->role = spec->role;
    native->gauge = spec->gauge;
    native->writable = spec->writable;
    return PAPI_OK;
}

int event_table_list(const struct event_table *table, name_visitor *visit, void *context)
{
    int result = PAPI_OK;
    for (int i = 0; i < table->entries.count && result == PAPI_OK; i++) {
        const struct event_table_entry *const entry = table->entries.rows[i].item;
        if (!entry->spec.unlisted)
            result = visit(entry->spec.name, context);
    }
    return result;
}

void event_table_free(struct event_table *table)
{
    name_table_clear(&table->entries, free);
    *table = (struct event_table){0};
}
