/* Reading version 1 of the journal, which Tally 0.1 left behind when `tally record` was killed. */
#pragma once

#include "model/model.h"

/* Adds a journal and returns NULL, or adds no sample and says what is wrong. */
const char *journal_v1_read(struct model *model, const uint8_t *bytes, size_t size);
