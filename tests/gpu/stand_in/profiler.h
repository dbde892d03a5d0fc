/* What the three parts of CUPTI's stand-in share. */
#pragma once

#include "stand_in.h"

#include <cupti.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

enum { METRICS_SIZE = 4096 };

/* host.c: the metrics in a config image, each between spaces; NULL if CUPTI did not make it. */
const char *config_metrics(const uint8_t *image);

/* profiler.c */
bool is_shared_unit(const char *metric);
void profiler_on_work(CUcontext context, const struct gpu_work *work);
void profiler_on_destroy(CUcontext context);
