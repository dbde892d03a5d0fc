#include "common/json.h"

#include "common/alloc.h"
#include "common/number.h"
#include "common/text.h"

#include <math.h>
#include <stdlib.h>

json_t *json_text(const char *bytes)
{
    if (!bytes)
        return json_null();
    char *clean = text_valid_utf8(bytes);
    json_t *string = must_have(json_string(clean));
    free(clean);
    return string;
}

json_t *json_double(double value)
{
    return isfinite(value) ? must_have(json_real(value)) : json_null();
}

json_t *json_text_owned(char *bytes)
{
    json_t *string = json_text(bytes);
    free(bytes);
    return string;
}

json_t *json_exact(long double value)
{
    return number_is_whole(value) ? json_integer((json_int_t)value) : json_double((double)value);
}

void json_set(json_t *object, const char *key, json_t *value)
{
    char *clean = text_valid_utf8(key);
    json_object_set_new(object, clean, value);
    free(clean);
}

void json_list_begin(json_t *head, const char *key, FILE *out)
{
    fputc('{', out);
    json_dumpf(head, out, JSON_EMBED | JSON_REAL_PRECISION(15));
    json_decref(head);
    fprintf(out, ", \"%s\": [", key);
}

void json_list_add(json_t *item, bool is_first, FILE *out)
{
    fputs(is_first ? "\n" : ",\n", out);
    json_dumpf(item, out, JSON_REAL_PRECISION(15));
    json_decref(item);
}

void json_list_end(FILE *out)
{
    fputs("\n]}\n", out);
}

void json_finish(json_t *value, FILE *out, bool on_one_line)
{
    size_t flags = (on_one_line ? JSON_COMPACT : JSON_INDENT(2)) | JSON_REAL_PRECISION(15);
    char *text = must_have(json_dumps(must_have(value), flags));
    fprintf(out, "%s\n", text);
    free(text);
    json_decref(value);
}
