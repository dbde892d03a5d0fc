/* Helpers for writing JSON with Jansson. */
#ifndef TOOL_JSON_H
#define TOOL_JSON_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* A string from bytes that may not be UTF-8, which json_string refuses; null for NULL. The second frees them.
 */
json_t *json_text(const char *bytes);
json_t *json_text_owned(char *bytes);

/* A number; null for NaN and infinity, which json_real refuses. The second is a whole number where it can be.
 */
json_t *json_double(double value);
json_t *json_exact(long double value);

/* Sets a member, whose key may be any bytes, and takes over `value`. */
void json_set(json_t *object, const char *key, json_t *value);

/* Writes `value`, indented or on one line, then a newline, and releases it. A failed write
 * shows in ferror(out). */
void json_finish(json_t *value, FILE *out, bool on_one_line);

/* Writes the object `head` with a last member, the array `key`, whose items come one at a time. So a long
 * list is never all in memory. Each releases what it is given. */
void json_list_begin(json_t *head, const char *key, FILE *out);
void json_list_add(json_t *item, bool is_first, FILE *out);
void json_list_end(FILE *out);

#endif
