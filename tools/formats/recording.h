/* A profile in a journal (os/journal.h), where `tally record` keeps it until it has written its pprof files.
 *
 * Each of the model's strings, mappings, locations, contexts and processes is a record that comes before the
 * first sample to use it. */
#pragma once

#include "model/model.h"
#include "os/journal.h"

/* A journal's name is this, anything, and JOURNAL_SUFFIX. Version 1 had a folder of them under such a name.
 */
#define RECORDING_PREFIX ".recording-"

/* Start one as {.stream.journal = journal}. */
struct recording_writer {
    struct journal_stream stream;
    uint32_t strings, metrics, mappings, locations, contexts, processes, notes; /* those written so far */
};

/* Adds a sample, with whatever is new in the model. Its `slice` is given apart. Returns 0 or errno. */
int recording_write(struct recording_writer *writer, const struct model *model, struct sample sample,
                    struct slice slice, const double *values);

/* Adds a journal of any version and returns NULL, or adds no sample and says what is wrong. The bytes must be
 * aligned to 8. */
const char *recording_read(struct model *model, const uint8_t *bytes, size_t size);
