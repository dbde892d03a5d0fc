/* What a metric's name means on a chip, and how its value over any number of ranges is found.
 *
 * Only what adds up is ever taken from CUPTI. A rate is a formula over such terms, so that it is worked out
 * over the whole interval. What is neither is refused. */
#pragma once

#include "components/cuda/chip.h"
#include "components/cuda/name.h"
#include "components/cuda/protocol.h"

#include <papi.h>

enum { CUDA_FORMULA_SIZE = 3 * (GPU_METRIC_SIZE + 32) };

struct metric_meaning {
    char metric[GPU_METRIC_SIZE];    /* CUPTI's full name */
    char formula[CUDA_FORMULA_SIZE]; /* over cuda events; empty if the metric itself is a term */
    const char *refusal;             /* NULL, or "why it cannot be counted truly; what to do instead" */
    char description[PAPI_HUGE_STR_LEN];
    char unit[PAPI_MIN_STR_LEN];
};

/* Returns PAPI_OK, NAME_UNKNOWN if the chip has no such base metric, or a code from fail(). The terms of a
 * formula get the name's device. */
int meaning_find(const struct gpu_chip *chip, const struct cuda_name *name, struct metric_meaning *meaning);
/* Whether the sum of a base metric can be counted. */
bool metric_adds_up(const struct chip_metric *metric);
/* Appends `before`, and then the event for a full metric that adds up, on `device` unless that is negative.
 */
void formula_append_term(char formula[CUDA_FORMULA_SIZE], const char *before, const char *metric, int device);
