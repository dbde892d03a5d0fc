#include "sampling/exclusion.h"

#include <stdlib.h>
#include <string.h>

/* A channel's total, or one of its two times. */
struct exclusion_word {
    _Atomic uint64_t latest, amount;
    bool is_count; /* and not a level or a double, which are left as they are */
};

struct exclusion {
    atomic_uint sequence; /* odd while frozen */
    const struct component *component;
    counters_t *counters;
    int channels, width;
    struct exclusion_word words[]; /* the totals, then when multiplexing each channel's coverage */
};

struct exclusion *exclusion_create(const struct eventset *set, const struct part *part)
{
    const int width = (set->target.multiplex ? 3 : 1) * part->channel_count;
    struct exclusion *const self = calloc(1, sizeof *self + width * sizeof *self->words);
    if (!self)
        return NULL;
    self->component = part->component;
    self->counters = part->counters;
    self->channels = part->channel_count;
    self->width = width;
    for (int i = self->channels; i < width; i++)
        self->words[i].is_count = true;
    for (const struct slot *slot = set->slots; slot < set->slots + set->slot_count; slot++)
        for (int i = 0; set->parts + slot->part == part && i < slot->channels; i++)
            self->words[slot->channel + i].is_count =
                !slot->native->gauge && slot->native->data_type != PAPI_DATATYPE_FP64;
    return self;
}

static int counters_read(const struct exclusion *self, uint64_t *raw)
{
    memset(raw, 0, self->width * sizeof *raw);
    struct coverage *const coverage =
        self->width > self->channels ? (struct coverage *)(raw + self->channels) : NULL;
    return self->component->read(self->counters, raw, coverage);
}

/* Other threads and signal handlers read too, and one that was held up must not put a total back. */
static void word_raise(struct exclusion_word *word, uint64_t value)
{
    uint64_t latest = word->latest;
    while ((!word->is_count || (int64_t)(value - latest) > 0) &&
           !atomic_compare_exchange_weak(&word->latest, &latest, value))
        continue;
}

static int latest_update(struct exclusion *self)
{
    const unsigned sequence = self->sequence;
    if (sequence % 2)
        return PAPI_OK;
    uint64_t now[self->width];
    const int status = counters_read(self, now);
    for (int i = 0; i < self->width; i++)
        now[i] -= self->words[i].amount;
    /* If handlers came between, this reading may include them, and their freeze has taken a fresh one. */
    if (status == PAPI_OK && self->sequence == sequence)
        for (int i = 0; i < self->width; i++)
            word_raise(&self->words[i], now[i]);
    return status;
}

int exclusion_read(struct exclusion *exclusion, uint64_t *totals, struct coverage *coverage)
{
    const int status = latest_update(exclusion);
    const struct exclusion_word *word = exclusion->words;
    for (int i = 0; i < exclusion->channels; i++, word++)
        totals[i] = word->latest;
    for (int i = 0; coverage && i < exclusion->channels; i++, word += 2)
        coverage[i] = (struct coverage){word[0].latest, word[1].latest};
    return status;
}

void exclusion_freeze(struct exclusion *exclusion)
{
    exclusion_cancel(exclusion);
    /* If the counters cannot be read, then readers must meet that failure too. */
    if (latest_update(exclusion) == PAPI_OK)
        exclusion->sequence++;
}

void exclusion_thaw(struct exclusion *exclusion)
{
    uint64_t raw[exclusion->width];
    if (exclusion_is_frozen(exclusion) && counters_read(exclusion, raw) == PAPI_OK)
        for (int i = 0; i < exclusion->width; i++)
            if (exclusion->words[i].is_count)
                exclusion->words[i].amount = raw[i] - exclusion->words[i].latest;
    exclusion_cancel(exclusion);
}

void exclusion_cancel(struct exclusion *exclusion)
{
    unsigned sequence = exclusion->sequence;
    if (sequence % 2)
        atomic_compare_exchange_strong(&exclusion->sequence, &sequence, sequence + 1);
}

bool exclusion_is_frozen(const struct exclusion *exclusion)
{
    return exclusion->sequence % 2;
}

uint64_t exclusion_latest(const struct exclusion *exclusion, int channel)
{
    return exclusion->words[channel].latest;
}

uint64_t exclusion_amount(const struct exclusion *exclusion, int channel)
{
    return exclusion->words[channel].amount;
}
