/* Turns one record of an event list in perf's JSON into a PMU's terms, as in "event=0x24,umask=0x3f". */
#pragma once

#include "os/json.h"

#include <papi.h>

/* The caller sets `record`, and the rest to zero. */
struct record_terms {
    const struct json_record *record;
    const char *bad_key; /* a field that is missing or unusable; or NULL */
    char text[PAPI_HUGE_STR_LEN];
};

void record_encode(struct record_terms *terms, const char *name);

/* An empty field is taken as absent. */
const char *field_or(const struct json_record *record, const char *key, const char *otherwise);
