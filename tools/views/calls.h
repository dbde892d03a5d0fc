/* The views of a tree of calls, which a profile or regions may give. */
#pragma once

#include "views/document.h"
#include "views/report.h"

#include <jansson.h>

void calls_document(const struct report *report, struct document *document);
void calls_csv(const struct report *report, FILE *out);
/* Releases `head`, which has the members that come before the rows. */
void calls_json(const struct report *report, json_t *head, FILE *out);

/* Lines of "root;...;leaf COUNT". */
void calls_folded(const struct report *report, FILE *out);
