#include "sampling/histogram.h"

#include "os/failure.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    REGIONS_MAX = 65536,
    SCALE_SHIFT = 17, /* a scale of 1 << 17 gives each byte a bucket */
    WEIGHT_MAX = 255,
    DRAWS_MAX = 64,
    KNOWN_FLAGS = PAPI_PROFIL_RANDOM | PAPI_PROFIL_WEIGHTED | PAPI_PROFIL_COMPRESS | PAPI_PROFIL_BUCKETS |
                  PAPI_PROFIL_FORCE_SW,
};

struct histogram {
    int flags;
    unsigned bucket_size;
    uint64_t random;
    int count;
    PAPI_sprofil_t regions[];
};

static int flags_check(int flags)
{
    const int sizes = flags & PAPI_PROFIL_BUCKETS;
    if (flags & (PAPI_PROFIL_DATA_EAR | PAPI_PROFIL_INST_EAR))
        return fail(PAPI_ENOSUPP,
                    "event address registers exist only on Itanium" REMEDY "leave out the EAR flags");
    if ((flags & ~KNOWN_FLAGS) || (sizes & (sizes - 1)))
        return fail(PAPI_EINVAL, "0x%x is not a set of PAPI_PROFIL_* flags with at most one bucket size",
                    (unsigned)flags);
    return PAPI_OK;
}

int histogram_create(const PAPI_sprofil_t *regions, int count, int flags, struct histogram **histogram)
{
    const int status = flags_check(flags);
    if (status != PAPI_OK)
        return status;
    if (!regions || count < 1 || count > REGIONS_MAX)
        return fail(PAPI_EINVAL, "a profile needs from 1 to %d regions", REGIONS_MAX);
    for (int i = 0; i < count; i++)
        if (!regions[i].pr_base || !regions[i].pr_scale || regions[i].pr_scale > 1 << SCALE_SHIFT)
            return fail(PAPI_EINVAL, "region %d of the profile needs a buffer, and a scale from 1 to 0x20000",
                        i);

    struct histogram *const self = malloc(sizeof *self + count * sizeof *regions);
    if (!self)
        return fail_memory();
    self->flags = flags;
    self->bucket_size = flags & PAPI_PROFIL_BUCKET_64 ? 8 : flags & PAPI_PROFIL_BUCKET_32 ? 4 : 2;
    self->random = 0x9e3779b97f4a7c15;
    self->count = count;
    memcpy(self->regions, regions, count * sizeof *regions);
    *histogram = self;
    return PAPI_OK;
}

/* In the region that starts nearest below the address and reaches it; else the overflow bin. */
static char *bucket_find(const struct histogram *self, uintptr_t address)
{
    char *bucket = NULL, *bin = NULL;
    uintptr_t nearest = 0;
    for (const PAPI_sprofil_t *region = self->regions; region < self->regions + self->count; region++) {
        const uintptr_t start = (uintptr_t)region->pr_off;
        const bool is_bin = start == 0 && region->pr_scale == 2;
        const uint64_t index =
            is_bin ? 0 : (unsigned __int128)(address - start) * region->pr_scale >> SCALE_SHIFT;
        if (address < start || index >= region->pr_size / self->bucket_size)
            continue;
        if (is_bin) {
            bin = region->pr_base;
        } else if (start >= nearest) {
            bucket = (char *)region->pr_base + index * self->bucket_size;
            nearest = start;
        }
    }
    return bucket ? bucket : bin;
}

static uint64_t random_next(struct histogram *self)
{
    self->random ^= self->random << 13;
    self->random ^= self->random >> 7;
    return self->random ^= self->random << 17;
}

/* RANDOM drops a quarter of the samples, and COMPRESS the part that the bucket is full.
 * A large batch is judged in equal lots, so that the time taken is bounded. */
static uint64_t samples_keep(struct histogram *self, uint64_t samples, uint64_t value, uint64_t full)
{
    uint64_t kept = 0;
    for (uint64_t draws = samples < DRAWS_MAX ? samples : DRAWS_MAX; draws > 0; draws--) {
        const uint64_t lot = samples / draws;
        samples -= lot;
        const bool dropped = ((self->flags & PAPI_PROFIL_RANDOM) && random_next(self) >> 62 == 0) ||
                             ((self->flags & PAPI_PROFIL_COMPRESS) && (random_next(self) & full) < value);
        kept += dropped ? 0 : lot;
    }
    return kept;
}

void histogram_add(struct histogram *histogram, uintptr_t address, uint64_t overflows, double lateness)
{
    char *const bucket = bucket_find(histogram, address);
    if (!bucket)
        return;
    /* Both ports are little-endian, and the program's buffer need not be aligned. */
    uint64_t value = 0;
    memcpy(&value, bucket, histogram->bucket_size);
    const uint64_t full = UINT64_MAX >> (64 - 8 * histogram->bucket_size);
    uint64_t increment = samples_keep(histogram, overflows, value, full);
    if (increment && lateness > 0 && (histogram->flags & PAPI_PROFIL_WEIGHTED))
        increment = lateness >= 1 ? WEIGHT_MAX : 1 + (uint64_t)(lateness * (WEIGHT_MAX - 1));
    value = increment < full - value ? value + increment : full;
    memcpy(bucket, &value, histogram->bucket_size);
}
