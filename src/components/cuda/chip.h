/* The base metrics of one chip, from CUPTI's host API. It needs no GPU. */
#pragma once

#include "components/cuda/config.h"
#include "components/cuda/nvidia.h"
#include "os/name_table.h"

struct chip_metric {
    enum gpu_metric_type type;
    char name[];
};

struct gpu_chip {
    struct chip_identity identity;
    void *host;
    struct name_table metrics;
    struct gpu_chip *next;
};

/* Results are PAPI_OK or a code from fail(). CUPTI must be open. */

/* The chips that CUPTI knows, from index 0; NULL past the last. */
const char *chip_known(int index);
/* Loads a chip's metrics on first need. They last as long as the process. */
int chip_open(const char *name, const struct gpu_chip **found);

/* In any letter case; NULL if there is none. */
const struct chip_metric *chip_find(const struct gpu_chip *chip, const char *name);
/* `name` is a metric's full name. Both strings last until the next call. */
int chip_describe(const struct gpu_chip *chip, const char *name, const char **description,
                  const char **dimension);
