#include "components/meter/roster.h"

#include "os/failure.h"
#include "os/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct roster_entry {
    struct event_facts facts;
    size_t size;
    char encoding[];
};

void roster_add(struct roster *roster, const struct event_facts *facts, const void *encoding, size_t size)
{
    struct roster_entry *const entry = malloc(sizeof *entry + size);
    if (entry) {
        entry->facts = *facts;
        entry->size = size;
        memcpy(entry->encoding, encoding, size);
    }
    if (!entry || table_add(&roster->entries, entry->facts.name, entry) < 0) {
        free(entry);
        roster->short_of_memory = true;
    }
}

int roster_finish(struct roster *roster, int result)
{
    if (roster->short_of_memory)
        result = fail_memory();
    if (result != PAPI_OK)
        roster_free(roster);
    return result;
}

static const struct roster_entry *roster_find(const struct roster *roster, const char *name)
{
    const struct table *const entries = &roster->entries;
    int row = table_find(entries, name);
    for (int i = 0; i < entries->count && row < 0; i++)
        if (text_same(entries->rows[i].name, name))
            row = i;
    return row < 0 ? NULL : entries->rows[row].item;
}

int roster_resolve(const struct roster *roster, struct native *native)
{
    const struct roster_entry *const entry = roster_find(roster, native->name);
    if (!entry)
        return NAME_UNKNOWN;
    native->encoding = malloc(entry->size);
    if (!native->encoding)
        return fail_memory();
    memcpy(native->encoding, entry->encoding, entry->size);

    const struct event_facts *const facts = &entry->facts;
    snprintf(native->description, sizeof native->description, "%s", facts->description);
    snprintf(native->units, sizeof native->units, "%s", facts->units ? facts->units : "");
    native->data_type = facts->data_type;
    native->location = facts->location;
    native->role = facts->role;
    native->gauge = facts->gauge;
    native->writable = facts->writable;
    return PAPI_OK;
}

int roster_list(const struct roster *roster, name_visitor *visit, void *context)
{
    int result = PAPI_OK;
    for (int i = 0; i < roster->entries.count && result == PAPI_OK; i++) {
        const struct roster_entry *const entry = roster->entries.rows[i].item;
        if (!entry->facts.unlisted)
            result = visit(entry->facts.name, context);
    }
    return result;
}

void roster_free(struct roster *roster)
{
    table_clear(&roster->entries, free);
    *roster = (struct roster){0};
}
