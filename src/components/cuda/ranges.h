/* Counts metrics on one GPU with CUPTI's range profiler, as a series of ranges whose values are added up.
 *
 * Values exist only once a range has ended, so each reading ends one and begins the next. The profiler
 * follows one context at a time. The first failure lasts, since counts are missing from then on. */
#pragma once

#include "components/cuda/devices.h"

struct range_series;

/* Takes those of the terms that are metrics of `device`. NULL without memory. */
struct range_series *series_create(int device, const struct gpu_term *terms, int count);
/* The position of a metric, or -1. */
int series_find(const struct range_series *series, const char *metric);
/* Pauses it first. */
void series_destroy(struct range_series *series);

/* For a paused series: begins a range in a context on its GPU. */
void series_follow(struct range_series *series, const struct gpu_context *context);
/* The context that it follows, or NULL while it is paused. */
const struct gpu_context *series_context(const struct range_series *series);
/* These wait for the GPU, and add the range's values. With `was_idle`, the range is known to be empty. */
void series_lap(struct range_series *series, bool was_idle);
void series_pause(struct range_series *series, bool was_idle);

bool series_has_failed(const struct range_series *series);
/* PAPI_OK, or its first failure. */
int series_status(const struct range_series *series);
/* Makes the last failure its own, unless it has one. */
void series_fail(struct range_series *series);
long double series_total(const struct range_series *series, int position);
