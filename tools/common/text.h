/* Text from users and files, which may be any bytes, made fit to show. */
#ifndef TOOL_TEXT_H
#define TOOL_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* A copy to free, with U+FFFD for each byte that is not part of a UTF-8 character. */
char *text_valid_utf8(const char *bytes);

/* The same, for a terminal: control characters become \xNN. */
char *text_printable(const char *bytes);

/* The columns that printable text takes on a terminal. */
size_t text_width(const char *text);

/* Whether `out` is a terminal, and the user has not set NO_COLOR or TERM=dumb. */
bool text_has_style(FILE *out);

/* The width to wrap at: the terminal's, within reason, or a fixed one for a file. */
size_t text_columns(FILE *out);

/* The bytes of `text` that go on one line. A `quoted command` stays whole, so that it can be copied. */
size_t text_line_length(const char *text, size_t room);

/* Writes `text` and a newline, with the cursor at column `indent`, to which later lines are indented. */
void text_wrap(FILE *out, size_t indent, const char *text);
/* The same, without the last newline. */
void text_wrap_open(FILE *out, size_t indent, const char *text);

/* Appends to an allocated string, which may be NULL; `separator` goes between items. */
void text_append(char **text, const char *separator, const char *item);

/* A line of its own, in bold on a terminal. */
void text_heading(FILE *out, const char *text);

/* The candidate that `word` is most likely a slip for, or NULL if none is close. */
const char *text_nearest(const char *word, const char *const *candidates, size_t count);

#endif
