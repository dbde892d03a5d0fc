#include "regions/totals.h"

struct region_key {
    const struct region_journal *journal;
    int64_t parent;
    const char *name;
    size_t length;
};

static bool record_matches(uint32_t number, const void *wanted)
{
    const struct region_key *const key = wanted;
    const struct record *const record = journal_record(key->journal, key->journal->start + number - 1);
    return record->parent == key->parent && record->name_length == key->length &&
           memcmp(record_name(key->journal, record), key->name, key->length) == 0;
}

uint32_t *totals_find(const struct hash_index *index, const struct region_journal *journal, int64_t parent,
                      const char *name, size_t length)
{
    /* Unless the parent is spread over all the bits, it and the name's first byte can cancel out. */
    const uint64_t hash = hash_add_bytes((uint64_t)parent * 0xc2b2ae3d27d4eb4f, name, length);
    return hash_index_slot(index, hash, record_matches, &(struct region_key){journal, parent, name, length});
}

bool totals_reindex(struct hash_index *index, const struct region_journal *journal)
{
    if (!hash_index_reset(index, journal->capacity / journal_record_size(journal, 0)))
        return false;
    for (uint64_t position = journal->start; position < journal->end;) {
        const struct record *const record = journal_record(journal, position);
        *totals_find(index, journal, record->parent, record_name(journal, record), record->name_length) =
            (uint32_t)(position - journal->start + 1);
        position += record->size;
    }
    return true;
}

void totals_clear(struct region_total *totals, int column_count)
{
    for (int i = 0; i <= column_count; i++)
        totals[i] = (struct region_total){.least.whole = NOT_COUNTED};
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

void totals_add(struct region_total *totals, const union cell *figures, const struct column *columns,
                int column_count)
{
    const int64_t time = figures[0].whole;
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
