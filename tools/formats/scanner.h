/* JSON read piece by piece. A report may be gigabytes long, and Jansson would hold all of it.
 * After the first fault every function returns false, and `error` says what and where. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <zlib.h>

struct json_scanner {
    gzFile file;
    unsigned char buffer[1 << 16];
    size_t at, length;
    long line;
    bool opened; /* an object or array has just begun */
    char *text;  /* the last key or scalar, until the next call */
    size_t text_length, text_room;
    char *error;
};

struct scanner_mark {
    off_t offset;
    long line;
};

struct json_scanner *scanner_new(gzFile file);
void scanner_free(struct json_scanner *scanner);

__attribute__((format(printf, 2, 3))) bool scanner_fail(struct json_scanner *scanner, const char *format,
                                                        ...);

/* The first character of what comes next, or EOF. */
int scanner_peek(struct json_scanner *scanner);

/* Enters an object or array, as `bracket` says. `what` names it in an error. */
bool scanner_enter(struct json_scanner *scanner, char bracket, const char *what);
/* Each is true while there is another value to read; the first leaves its key in `text`. */
bool scanner_member(struct json_scanner *scanner);
bool scanner_element(struct json_scanner *scanner);

/* A string, or a number, true, false or null as it is spelt, into `text`. */
bool scanner_scalar(struct json_scanner *scanner);
/* A number, quoted or not; NaN for null. */
bool scanner_number(struct json_scanner *scanner, long double *number);
bool scanner_skip(struct json_scanner *scanner);

/* For coming back to a value. */
struct scanner_mark scanner_mark(const struct json_scanner *scanner);
bool scanner_return(struct json_scanner *scanner, struct scanner_mark mark);
