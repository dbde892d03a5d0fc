/* What comes before a profile's functions: who was sampled, the totals, and how evenly the ranks were loaded.
 */
#pragma once

#include "views/document.h"
#include "views/report.h"

#include <jansson.h>

void profile_document(const struct report *report, struct document *document);

/* Adds the same to the head of a JSON report. */
void profile_json(const struct report *report, json_t *head);
