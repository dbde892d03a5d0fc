/* Describes the metrics of any chip that CUPTI knows, with no GPU. The caller holds LOCK_CATALOG, and results
 * are as for the tally_gpu_* calls. */
#pragma once

#include <tally.h>

int survey_chip(int index, const char **name);
int survey_metric(const char *chip, int index, struct tally_gpu_metric *metric);
int survey_passes(const char *chip, const char *const *names, int count);
