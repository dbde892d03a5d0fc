/* The PAPI_CUDA_* presets, and the metrics that count each on a chip. */
#pragma once

#include "components/component.h"
#include "components/cuda/meaning.h"

enum { CUDA_PRESETS = 6, CUDA_PRESET_TERMS_MAX = 3 };

extern const struct component_preset cuda_presets[CUDA_PRESETS];

/* In any letter case; -1 if there is none. */
int cuda_preset_find(const char *name);

/* Gives the full names of the metrics whose sum it is, and returns how many.
 * A chip that cannot count it truly gives PAPI_ENOEVNT, with the reason. */
int cuda_preset_terms(const struct gpu_chip *chip, int preset, char terms[][GPU_METRIC_SIZE]);
/* The same as a formula over cuda events, on `device` unless that is negative. */
int cuda_preset_formula(const struct gpu_chip *chip, int preset, int device, char formula[CUDA_FORMULA_SIZE]);
