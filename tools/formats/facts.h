/* A metric's facts as files hold them. Every format uses the same keys and words. */
#pragma once

#include "model/figure.h"
#include "model/model.h"

#include <jansson.h>

/* Sets "scope", "aggregation", "role" or "basis", or adds one of the "modes". False for any other key.
 * A word that this release does not know sets `*is_unknown`, unless nothing would be misread. */
bool fact_set(struct metric *metric, const char *key, const char *word, bool *is_unknown);

/* The message for such a word. It takes the metric's name. */
#define FACT_UNKNOWN "%.80s has a scope, aggregation or basis that this tally does not know; use a newer one"

/* Gives each fact but the unit, with a call for each mode. */
typedef void fact_visitor(const char *key, const char *word, void *context);
void facts_visit(const struct metric *metric, fact_visitor *visit, void *context);

/* Adds them to a JSON object, and returns it. */
json_t *facts_json(json_t *object, const struct metric *metric);

/* The model's notes, as an array. */
json_t *notes_json(const struct model *model);

/* Gives the object of an estimate its "low" and "high", which are null where not known. Returns it. */
json_t *range_json(json_t *object, struct estimate_range range);
