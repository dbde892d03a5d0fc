#include "components/cuda/presets.h"

#include "os/failure.h"
#include "os/text.h"

#include <stdio.h>

#define FMA(letter) "sm__sass_thread_inst_executed_op_" letter "fma_pred_on"

/* The order gives each its code. */
const struct component_preset cuda_presets[CUDA_PRESETS] = {
    {"PAPI_CUDA_FP16_FMA", "GPU 16-bit FMA instructions",
     "Half-precision FMA instructions of all threads on the GPU. One may work on a pair of numbers, and the "
     "chip does not tell BF16 from FP16",
     PAPI_PRESET_BIT_FP},
    {"PAPI_CUDA_BF16_FMA", "GPU BF16 FMA instructions", "BF16 FMA instructions of all threads on the GPU",
     PAPI_PRESET_BIT_FP},
    {"PAPI_CUDA_FP32_FMA", "GPU FP32 FMA instructions",
     "Single-precision FMA instructions of all threads on the GPU", PAPI_PRESET_BIT_FP},
    {"PAPI_CUDA_FP64_FMA", "GPU FP64 FMA instructions",
     "Double-precision FMA instructions of all threads on the GPU", PAPI_PRESET_BIT_FP},
    {"PAPI_CUDA_FP_FMA", "GPU FMA instructions",
     "FMA instructions of all threads on the GPU, in every precision, without the tensor cores'",
     PAPI_PRESET_BIT_FP},
    {"PAPI_CUDA_FP8_OPS", "GPU FP8 operations", "FP8 operations of the GPU's tensor cores",
     PAPI_PRESET_BIT_FP},
};

static const struct {
    char terms[CUDA_PRESET_TERMS_MAX][48];
    char why_not[144];
} rules[CUDA_PRESETS] = {
    {{FMA("h")}, "has no counter for half-precision FMA instructions"},
    {{""}, "has no counter for BF16 alone; PAPI_CUDA_FP16_FMA has the FMA instructions of both 16-bit types"},
    {{FMA("f")}, "has no counter for single-precision FMA instructions"},
    {{FMA("d")}, "has no counter for double-precision FMA instructions"},
    {{FMA("h"), FMA("f"), FMA("d")}, "lacks a counter for the FMA instructions of some precision"},
    {{"sm__ops_path_tensor_src_fp8"},
     "has no one counter for all FP8 operations and no others; `tally list fp8` shows those that it has"},
};

int cuda_preset_find(const char *name)
{
    int preset = CUDA_PRESETS - 1;
    while (preset >= 0 && !text_same(name, cuda_presets[preset].name))
        preset--;
    return preset;
}

int cuda_preset_terms(const struct gpu_chip *chip, int preset, char terms[][GPU_METRIC_SIZE])
{
    int count = 0;
    do {
        if (!chip_find(chip, rules[preset].terms[count]))
            return fail(PAPI_ENOEVNT, "the %s %s", chip->identity.name, rules[preset].why_not);
        snprintf(terms[count], GPU_METRIC_SIZE, "%s.sum", rules[preset].terms[count]);
    } while (++count < CUDA_PRESET_TERMS_MAX && *rules[preset].terms[count]);
    return count;
}

int cuda_preset_formula(const struct gpu_chip *chip, int preset, int device, char formula[CUDA_FORMULA_SIZE])
{
    char terms[CUDA_PRESET_TERMS_MAX][GPU_METRIC_SIZE];
    const int count = cuda_preset_terms(chip, preset, terms);
    *formula = '\0';
    for (int i = 0; i < count; i++)
        formula_append_term(formula, i ? " + " : "", terms[i], device);
    return count < 0 ? count : PAPI_OK;
}
