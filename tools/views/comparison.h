/* The views of a comparison. */
#pragma once

#include "model/comparison.h"
#include "views/document.h"

void comparison_document(const struct comparison *comparison, struct document *document);
void comparison_csv(const struct comparison *comparison, FILE *out);
void comparison_json(const struct comparison *comparison, FILE *out);
