/* JSON read piece by piece, so that a text of any length takes little memory. The tools build it too, so it
 * uses nothing else of the library but text.c. After the first fault every function returns false. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { JSON_DEPTH_MAX = 32, JSON_END = -1 };

/* Set `at`, `end`, `line` and any of the next two, and the rest to zero. Free `text` afterwards. */
struct json_scanner {
    const char *at, *end; /* the bytes at hand */
    long line;
    /* Moves `at` and `end` to the next bytes, which are none at the end of the text. NULL if there are no
     * more. */
    void (*refill)(struct json_scanner *scanner);
    /* PAPI escapes nothing in its reports, so this takes control characters and stray backslashes as they
     * come, and leaves words for the caller to judge. Otherwise the text must follow RFC 8259. */
    bool is_lenient;

    char *text; /* the last key or scalar, until the next call */
    size_t text_length, text_room;
    bool opened; /* an object or array has just begun */
    bool failed, lacked_memory;
    char fault[512]; /* what is wrong, at `line` */
};

__attribute__((format(printf, 2, 3))) bool scanner_fail(struct json_scanner *scanner, const char *format,
                                                        ...);

/* The first character of what comes next, or JSON_END. */
int scanner_peek(struct json_scanner *scanner);

/* Enters an object or array, as `bracket` says. `what` names it in an error. */
bool scanner_enter(struct json_scanner *scanner, char bracket, const char *what);
/* Each is true while there is another value to read; the first leaves its key in `text`. */
bool scanner_member(struct json_scanner *scanner);
bool scanner_element(struct json_scanner *scanner);

/* A string, or a number, true, false or null as it is spelt, into `text`. */
bool scanner_scalar(struct json_scanner *scanner);
/* Any value, of at most JSON_DEPTH_MAX levels. */
bool scanner_skip(struct json_scanner *scanner);
