/* Reads JSON that holds a list of flat records. The whole text must be valid (RFC 8259). */
#pragma once

#include <stddef.h>

enum { JSON_FIELDS_MAX = 128 };

/* An object's members, as text. An array is "[" and an object "{"; a null is left out. */
struct json_record {
    struct {
        const char *key, *value;
    } fields[JSON_FIELDS_MAX];
    int count;
    int line; /* on which it opens */
};

/* In any letter case. NULL if it has no such field. */
const char *json_field(const struct json_record *record, const char *key);

typedef int json_visitor(const struct json_record *record, void *context);

/* Visits each object in the list, which is the top-level array or else the member `list_key` of
 * the top-level object. If the text is not JSON, it visits none, and fails with `origin` and the
 * line. `text[length]` must be 0. */
int json_read_records(const char *text, size_t length, const char *origin, const char *list_key,
                      json_visitor *visit, void *context);
