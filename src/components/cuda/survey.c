#include "components/cuda/survey.h"

#include "components/cuda/libraries.h"
#include "components/cuda/mutex.h"
#include "components/cuda/presets.h"
#include "os/failure.h"
#include "os/text.h"

#include <stdio.h>
#include <stdlib.h>

static int chip_name_get(int index, const char **name)
{
    int result = libcupti_open(NULL);
    if (result != PAPI_OK || (result = libcupti_prepare_counters()) != PAPI_OK || (*name = chip_known(index)))
        return result;
    if (index != 0)
        return fail(PAPI_ENOEVNT, "CUPTI knows no more chips");
    return fail(PAPI_ENOSUPP,
                "%.300s knows no chip, as when it lacks its libnvperf_host.so" REMEDY
                "set PAPI_CUDA_PERFWORKS to that file",
                libcupti_path());
}

static int chip_get(const char *name, const struct gpu_chip **chip)
{
    const char *known;
    int result;
    for (int index = 0; (result = chip_name_get(index, &known)) == PAPI_OK; index++)
        if (text_same(name, known))
            return chip_open(known, chip);
    return result != PAPI_ENOEVNT
               ? result
               : fail(PAPI_EINVAL, "%.300s knows no chip called '%.40s'", libcupti_path(), name);
}

static void preset_describe_on(const struct gpu_chip *chip, int preset, struct tally_gpu_metric *metric)
{
    static char text[CUDA_FORMULA_SIZE];
    const bool is_counted = cuda_preset_formula(chip, preset, -1, text) == PAPI_OK;
    if (!is_counted)
        snprintf(text, sizeof text, "%s", failure_text());
    *metric = (struct tally_gpu_metric){.name = cuda_presets[preset].name,
                                        .unit = "",
                                        .description = cuda_presets[preset].description,
                                        .formula = is_counted ? text : NULL,
                                        .refusal = is_counted ? NULL : text,
                                        .is_preset = true};
}

static int metric_get(const char *chip_name, int index, struct tally_gpu_metric *metric)
{
    static const enum cuda_stat usual[METRIC_TYPES] = {STAT_SUM, STAT_RATIO, STAT_AVG};
    static struct metric_meaning meaning;
    const struct gpu_chip *chip;
    int result = chip_get(chip_name, &chip);
    if (result != PAPI_OK)
        return result;
    if (index < 0 || index >= CUDA_PRESETS + chip->metrics.count)
        return fail(PAPI_ENOEVNT, "the %s has no more metrics", chip->identity.name);
    if (index < CUDA_PRESETS) {
        preset_describe_on(chip, index, metric);
        return PAPI_OK;
    }
    const struct chip_metric *const base = chip->metrics.rows[index - CUDA_PRESETS].item;
    struct cuda_name name = {.stat = usual[base->type], .device = -1};
    snprintf(name.base, sizeof name.base, "%s", base->name);
    if ((result = meaning_find(chip, &name, &meaning)) != PAPI_OK)
        return result < 0 ? result : fail(PAPI_EBUG, "the name %.128s... is too long", base->name);
    *metric = (struct tally_gpu_metric){.name = meaning.metric,
                                        .unit = meaning.unit,
                                        .description = meaning.description,
                                        .refusal = meaning.refusal};
    return PAPI_OK;
}

/* Gives the full names of the metrics behind an event, and returns how many. */
static int event_expand(const struct gpu_chip *chip, const char *event, char metrics[][GPU_METRIC_SIZE])
{
    const char *const bare = text_after(event, "cuda:::");
    struct cuda_name name;
    struct metric_meaning meaning;
    int result = cuda_name_parse(bare ? bare : event, &name);
    if (result == PAPI_OK && cuda_preset_find(name.base) >= 0)
        return cuda_preset_terms(chip, cuda_preset_find(name.base), metrics);
    if (result == PAPI_OK && (result = meaning_find(chip, &name, &meaning)) == PAPI_OK)
        return snprintf(metrics[0], GPU_METRIC_SIZE, "%s", meaning.metric) > 0;
    return result < 0 ? result
                      : fail_as(UNKNOWN_EVENT, PAPI_ENOEVNT, "the %s has no metric '%.128s'",
                                chip->identity.name, name.base);
}

static int passes_get(const char *chip_name, const char *const *events, int count)
{
    const struct gpu_chip *chip;
    int result = chip_get(chip_name, &chip), used = 0;
    if (result != PAPI_OK)
        return result;
    char(*const metrics)[GPU_METRIC_SIZE] = calloc(count, CUDA_PRESET_TERMS_MAX * sizeof *metrics);
    if (!metrics)
        return fail_memory();
    for (int i = 0; i < count && (result = event_expand(chip, events[i], metrics + used)) > 0; i++)
        used += result;
    const char *names[GPU_TERMS_MAX * CUDA_PRESET_TERMS_MAX];
    for (int i = 0; i < used; i++)
        names[i] = metrics[i];
    if (result > 0)
        result = gpu_config_passes(&chip->identity, names, used);
    free(metrics);
    return result;
}

int survey_chip(int index, const char **name)
{
    return LOCKED(chip_name_get(index, name));
}

int survey_metric(const char *chip, int index, struct tally_gpu_metric *metric)
{
    return LOCKED(metric_get(chip, index, metric));
}

int survey_passes(const char *chip, const char *const *names, int count)
{
    if (count < 1 || count > GPU_TERMS_MAX)
        return fail(PAPI_EINVAL, "give from 1 to %d events", GPU_TERMS_MAX);
    return LOCKED(passes_get(chip, names, count));
}
