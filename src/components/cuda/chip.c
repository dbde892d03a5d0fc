#include "components/cuda/chip.h"

#include "components/cuda/exit.h"
#include "components/cuda/libraries.h"
#include "os/failure.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct gpu_chip *chips;

const char *chip_known(int index)
{
    struct cupti_chips known = PARAMETERS(cupti_chips, names);
    return !cuda_has_exited() && libcupti.chips(&known) == 0 && index >= 0 && (size_t)index < known.count
               ? known.names[index]
               : NULL;
}

static int metric_add(struct gpu_chip *chip, const char *name, enum gpu_metric_type type)
{
    struct chip_metric *const metric = malloc(sizeof *metric + strlen(name) + 1);
    if (!metric)
        return fail_memory();
    metric->type = type;
    memcpy(metric->name, name, strlen(name) + 1);
    const int row = name_table_add(&chip->metrics, metric->name, metric);
    if (row < 0)
        free(metric);
    return row < 0 ? row : PAPI_OK;
}

static int metrics_load(struct gpu_chip *chip)
{
    int result = chip_host_open(&chip->identity, &chip->host);
    for (enum gpu_metric_type type = 0; result == PAPI_OK && type < METRIC_TYPES; type++) {
        struct cupti_base_metrics list =
            PARAMETERS(cupti_base_metrics, count, .host = chip->host, .type = type);
        result = libcupti_check(libcupti.base_metrics(&list), "list the chip's metrics");
        for (size_t i = 0; result == PAPI_OK && i < list.count; i++)
            result = metric_add(chip, list.names[i], type);
    }
    return result;
}

int chip_open(const char *name, const struct gpu_chip **found)
{
    if (cuda_has_exited())
        return cuda_exit_check();
    for (*found = chips; *found; *found = (*found)->next)
        if (strcmp((*found)->identity.name, name) == 0)
            return PAPI_OK;
    struct gpu_chip *const chip = calloc(1, sizeof *chip);
    if (!chip)
        return fail_memory();
    snprintf(chip->identity.name, sizeof chip->identity.name, "%s", name);
    chip->metrics.any_case = true;
    const int result = metrics_load(chip);
    if (result != PAPI_OK) {
        name_table_clear(&chip->metrics, free);
        chip_host_close(chip->host);
        free(chip);
        return result;
    }
    atomic_bool is_armed = false;
    cuda_exit_arm(&is_armed);
    chip->next = chips;
    *found = chips = chip;
    return PAPI_OK;
}

const struct chip_metric *chip_find(const struct gpu_chip *chip, const char *name)
{
    const int row = name_table_find(&chip->metrics, name);
    return row < 0 ? NULL : chip->metrics.rows[row].item;
}

int chip_describe(const struct gpu_chip *chip, const char *name, const char **description,
                  const char **dimension)
{
    struct cupti_properties properties = PARAMETERS(cupti_properties, type, .host = chip->host, .name = name);
    const int result = libcupti_check(libcupti.properties(&properties), "describe a metric");
    *description = properties.description ? properties.description : "";
    *dimension = properties.dimension ? properties.dimension : "";
    return result;
}
