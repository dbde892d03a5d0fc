/* The words and numbers that the views share. */
#pragma once

#include "common/number.h"
#include "model/derived.h"

#include <jansson.h>

/* In percent above the mean: where the largest is named, and where it is worth a look. */
enum { IMBALANCE_NOTICEABLE = 5, IMBALANCE_WARNING = 20 };

/* A value for people, under a heading that label_metric gave. */
struct number label_value(const struct model *model, uint32_t metric, long double value);
/* A context's total, after "~" if it was scaled up. */
struct number label_total(const struct model *model, uint32_t context, uint32_t metric);

/* An estimate's interval, relative to its value: "-3% to +5%", or "error unknown". Empty for an exact one. */
struct number label_range(double value, struct estimate_range range);

/* "rank", or "process" if any has no rank. */
const char *label_process_kind(const struct model *model, bool plural);

/* Each is to be freed. */

/* "PAPI_TOT_INS", "POWER (mW, mean)" */
char *label_metric(const struct model *model, uint32_t index);
/* "CPU use (%)" */
char *label_derived(const struct derived *derived);
/* "rank 3 on node17", "rank 3 thread 1", "process 8112" */
char *label_track(const struct model *model, struct track track);
/* "3 threads" */
char *label_count(long long count, const char *one, const char *several);

/* The members that the JSON of regions and of profiles start with. */
json_t *model_json(const struct model *model, const struct derived_list *derived);
/* Null if the spread is empty. */
json_t *spread_json(const struct model *model, const struct spread *spread);

/* Two more fields of a row of CSV. An end that is not known is empty. */
void range_csv(FILE *out, struct estimate_range range);
