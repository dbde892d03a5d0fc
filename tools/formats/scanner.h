/* The JSON scanner, on a file. A report may be gigabytes long, and Jansson would hold all of it. */
#pragma once

#include "os/json_scanner.h"

#include <zlib.h>

struct scanner_mark {
    z_off_t offset;
    long line;
};

struct json_scanner *scanner_new(gzFile file);
/* Frees it. Returns NULL, or what was wrong and where, to free. */
char *scanner_finish(struct json_scanner *scanner);

/* A number, quoted or not; NaN for null. */
bool scanner_number(struct json_scanner *scanner, long double *number);

/* For coming back to a value. */
struct scanner_mark scanner_mark(const struct json_scanner *scanner);
bool scanner_return(struct json_scanner *scanner, struct scanner_mark mark);
