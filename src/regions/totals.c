#include "regions/totals.h"

struct region_key {
    const struct totals_index *index;
    uint32_t parent;
    const char *name;
};

static bool record_matches(uint32_t number, const void *wanted)
{
    const struct region_key *const key = wanted;
    const struct region_record *const record = key->index->records[number - 1];
    return record->parent == key->parent && strcmp(record->name, key->name) == 0;
}

static uint32_t *slot_of(const struct totals_index *index, uint32_t parent, const char *name, size_t length)
{
    /* Unless the parent is spread over all the bits, it and the name's first byte can cancel out. */
    const uint64_t hash = hash_add_bytes(parent * 0xc2b2ae3d27d4eb4f, name, length);
    return hash_index_slot(&index->hash, hash, record_matches, &(struct region_key){index, parent, name});
}

struct region_record *totals_find(const struct totals_index *index, uint32_t parent, const char *name,
                                  size_t length)
{
    const uint32_t number = index->count ? *slot_of(index, parent, name, length) : 0;
    return number ? index->records[number - 1] : NULL;
}

void totals_insert(struct totals_index *index, struct region_record *record)
{
    index->records[index->count++] = record;
    *slot_of(index, record->parent, record->name, strlen(record->name)) = (uint32_t)index->count;
}

bool totals_index_grow(struct totals_index *index, size_t more)
{
    const size_t count = index->count, room = count + more;
    if (room <= index->room)
        return true;
    struct region_record **const records = reallocarray(index->records, room, sizeof(struct region_record *));
    if (records)
        index->records = records;
    if (!records || !hash_index_reset(&index->hash, room))
        return false;
    /* Its page faults are taken now, while they are left out of the regions. */
    explicit_bzero(records + count, more * sizeof(struct region_record *));
    index->room = room;
    for (index->count = 0; index->count < count;)
        totals_insert(index, records[index->count]);
    return true;
}

void totals_index_clear(struct totals_index *index)
{
    free(index->hash.slots);
    free(index->records);
    *index = (struct totals_index){0};
}

void totals_clear(struct totals_record *totals, int column_count, bool is_multiplexed)
{
    if (is_multiplexed)
        memset(totals->figures + 1 + column_count, 0, column_count * sizeof(struct estimate_sum));
    for (int i = 0; i <= column_count; i++)
        totals->figures[i] = (struct region_total){.least.whole = NOT_COUNTED};
}

static inline void total_add(struct region_total *total, union cell figure, bool real, int64_t weight)
{
    if (figure.whole == NOT_COUNTED)
        return;
    if (total->least.whole == NOT_COUNTED)
        total->least = total->most = figure;
    if (real ? figure.real < total->least.real : figure.whole < total->least.whole)
        total->least = figure;
    if (real ? figure.real > total->most.real : figure.whole > total->most.whole)
        total->most = figure;
    if (real)
        total->sum.real += figure.real;
    else
        total->sum.whole += figure.whole;
    total->weight += weight;
}

void totals_add(struct totals_record *record, const union cell *figures, const struct column *columns,
                int column_count)
{
    struct region_total *const totals = record->figures;
    const int64_t time = figures[0].whole;
    record->calls++;
    total_add(&totals[0], figures[0], false, time);
    for (int i = 0; i < column_count; i++) {
        union cell figure = figures[1 + i];
        const bool delta = columns[i].type == COLUMN_DELTA;
        /* A sum of readings since the start would soon pass 64 bits. */
        if (!delta && !columns[i].real && figure.whole != NOT_COUNTED)
            figure.real = (double)figure.whole;
        total_add(&totals[1 + i], figure, columns[i].real || !delta, delta ? time : 1);
    }
}

void totals_add_estimates(struct totals_record *record, const union cell *figures,
                          const struct column *columns, int column_count)
{
    struct estimate_sum *const sums = (struct estimate_sum *)(record->figures + 1 + column_count);
    const struct estimate *const estimates = (const struct estimate *)(figures + 1 + column_count);
    for (int i = 0; i < column_count; i++)
        estimate_sum_add(&sums[i], cell_value(figures[1 + i], columns[i].real), (double)figures[0].whole,
                         estimates[i]);
}
