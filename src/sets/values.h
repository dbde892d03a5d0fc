/* From two readings to what the caller gets: less the baseline, scaled, and through the formula. */
#pragma once

#include "sets/eventset.h"

struct value {
    long long count;
    double real;  /* NaN after a division by zero, or if it never ran */
    double share; /* 0 if it never ran */
    bool is_real; /* `count` holds the bits of a double */
};

/* Whether one of its events does not exist yet, or no longer. Its count is then -1, as in PAPI. A set that
 * has only such values fails instead. */
static inline bool value_is_absent(const struct value *value)
{
    return value->share == 0 && value->count == -1;
}

enum value_detail {
    VALUES_RAW,    /* for the library's own use: components do not present them */
    VALUES_COUNTS, /* `real` may be left out */
    VALUES_FULL,
};

/* When multiplexing, raises the floors in `baseline` to the new estimates. */
int values_compute(const struct eventset *set, const uint64_t *now, uint64_t *baseline,
                   enum value_detail detail, struct value *values);

/* These two are for a multiplexed set. The first adds a reading to the spans in `baseline`. */
void values_note_spans(const struct eventset *set, const uint64_t *now, uint64_t *baseline);
/* The interval of a member's value, as computed in full from the same readings. */
struct bounds value_bounds(const struct eventset *set, const uint64_t *now, const uint64_t *baseline,
                           const struct member *member, const struct value *value);
/* For a value of which no spans are known. */
struct bounds value_bounds_plain(const struct member *member, const struct value *value);

/* Fails if one of them never ran, or is an estimate in a set that is not multiplexed. */
int values_check(const struct eventset *set, const struct value *values);

/* A stopped set's values are kept in its members. */
void values_keep(struct eventset *set, const struct value *values);
/* The values just kept went to nobody, so the set owns any addresses among them until a recall. */
void values_adopt(struct eventset *set);
void value_release(struct member *member);
int values_recall(const struct eventset *set, struct value *values);
/* Makes them zero; or, unless `outcome` is PAPI_OK, an error to read. */
void values_forget(struct eventset *set, int outcome);

static inline double real_from_bits(uint64_t bits)
{
    return (union {
               uint64_t bits;
               double real;
           }){.bits = bits}
        .real;
}

static inline uint64_t real_to_bits(double real)
{
    return (union {
               double real;
               uint64_t bits;
           }){.real = real}
        .bits;
}
