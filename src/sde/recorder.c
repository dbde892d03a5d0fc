#include "sde/recorder.h"

#include <sde_lib.h>
#include <stdlib.h>
#include <string.h>

struct sde_recorder {
    size_t size, count, room;
    char *values;
    value_order *compare;
    char *sorted; /* kept between quantiles, until the next change */
};

struct sde_recorder *recorder_create(size_t size, value_order *compare)
{
    struct sde_recorder *const recorder = malloc(sizeof *recorder);
    if (recorder)
        *recorder = (struct sde_recorder){.size = size, .compare = compare};
    return recorder;
}

void recorder_free(struct sde_recorder *recorder)
{
    if (!recorder)
        return;
    free(recorder->values);
    free(recorder->sorted);
    free(recorder);
}

static void sorted_forget(struct sde_recorder *recorder)
{
    free(recorder->sorted);
    recorder->sorted = NULL;
}

int recorder_append(struct sde_recorder *recorder, const void *value, size_t size)
{
    if (size > recorder->size)
        return SDE_EINVAL;
    if (recorder->count == recorder->room) {
        const size_t room = recorder->room ? 2 * recorder->room : 16;
        char *const values = reallocarray(recorder->values, room, recorder->size);
        if (!values)
            return SDE_ENOMEM;
        recorder->values = values;
        recorder->room = room;
    }
    char *const slot = recorder->values + recorder->count++ * recorder->size;
    memcpy(slot, value, size);
    if (size < recorder->size)
        memset(slot + size, 0, recorder->size - size);
    if (recorder->sorted)
        sorted_forget(recorder);
    return SDE_OK;
}

void recorder_clear(struct sde_recorder *recorder)
{
    recorder->count = 0;
    sorted_forget(recorder);
}

static int bytes_copy(const void *bytes, size_t size, void **copy)
{
    *copy = size ? malloc(size) : NULL;
    if (*copy)
        memcpy(*copy, bytes, size);
    return *copy || !size ? SDE_OK : SDE_ENOMEM;
}

int recorder_copy(const struct sde_recorder *recorder, void **copy)
{
    return bytes_copy(recorder->values, recorder->count * recorder->size, copy);
}

/* The least and the greatest need no sort. */
static const char *extreme_find(const struct sde_recorder *recorder, int direction)
{
    const char *best = recorder->values;
    for (size_t i = 1; i < recorder->count; i++) {
        const char *const value = recorder->values + i * recorder->size;
        const int order = recorder->compare(value, best);
        if (direction < 0 ? order < 0 : order > 0)
            best = value;
    }
    return best;
}

int recorder_quantile(struct sde_recorder *recorder, int percent, void **copy)
{
    *copy = NULL;
    if (!recorder->count)
        return SDE_OK;
    if (percent == 0 || percent == 100)
        return bytes_copy(extreme_find(recorder, percent - 50), recorder->size, copy);
    if (!recorder->sorted) {
        void *sorted;
        if (recorder_copy(recorder, &sorted) != SDE_OK || !sorted)
            return SDE_ENOMEM;
        qsort(sorted, recorder->count, recorder->size, recorder->compare);
        recorder->sorted = sorted;
    }
    return bytes_copy(recorder->sorted + recorder->count * percent / 100 * recorder->size, recorder->size,
                      copy);
}
