/* Reading the journals in which the sampler keeps its trees (recording.h). */
#pragma once

#include "model/model.h"

/* Adds a journal and returns NULL, or adds no sample and says what is wrong. */
const char *journal_read(struct model *model, const uint8_t *bytes, size_t size);
