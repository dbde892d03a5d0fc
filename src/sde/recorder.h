/* A log of values of one size. The caller keeps two threads from using one at once. */
#pragma once

#include <stddef.h>

typedef int value_order(const void *left, const void *right);

/* NULL without memory. `compare` may be NULL if no quantile will be asked for. */
struct sde_recorder *recorder_create(size_t size, value_order *compare);
void recorder_free(struct sde_recorder *recorder);

/* These return SDE_OK or an SDE_E* code. A short value is padded with zeros. */
int recorder_append(struct sde_recorder *recorder, const void *value, size_t size);
void recorder_clear(struct sde_recorder *recorder);

/* Copies of all the values, or of the one that `percent` of them lie below; NULL if there are none. */
int recorder_copy(const struct sde_recorder *recorder, void **copy);
int recorder_quantile(struct sde_recorder *recorder, int percent, void **copy);
