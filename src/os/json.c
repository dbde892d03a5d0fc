#include "os/json.h"

#include "os/failure.h"
#include "os/text.h"

#include <stdlib.h>
#include <string.h>

/* What a value is to the caller. */
enum role { TOP, LIST, RECORD, OTHER };

struct scanner {
    const char *at, *origin, *list_key;
    int line, depth;
    char *space; /* for decoded text, which is never longer than its source */
    json_visitor *visit;
    void *context;
    struct json_record record;
};

const char *json_field(const struct json_record *record, const char *key)
{
    for (int i = 0; i < record->count; i++)
        if (text_same(record->fields[i].key, key))
            return record->fields[i].value;
    return NULL;
}

static int syntax_fail(const struct scanner *scanner, const char *cause)
{
    return fail(PAPI_EINVAL, "%.256s:%d: %s", scanner->origin, scanner->line, cause);
}

static char token_peek(struct scanner *scanner)
{
    for (; *scanner->at && strchr(" \t\r\n", *scanner->at); scanner->at++)
        scanner->line += *scanner->at == '\n';
    return *scanner->at;
}

static bool token_take(struct scanner *scanner, char token)
{
    const bool found = token_peek(scanner) == token;
    scanner->at += found;
    return found;
}

/* The four digits after "\u", or -1. */
static long unit_scan(const char *text)
{
    char digits[5] = "";
    uint64_t unit;
    if (strncmp(text, "\\u", 2) != 0 || strnlen(text, 6) < 6)
        return -1;
    memcpy(digits, text + 2, 4);
    return text_to_unsigned(digits, 16, &unit) == digits + 4 ? (long)unit : -1;
}

static int escape_scan(struct scanner *scanner)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *const letter = scanner->at[1] ? strchr(letters, scanner->at[1]) : NULL;
    if (letter) {
        *scanner->space++ = meanings[letter - letters];
        scanner->at += 2;
        return PAPI_OK;
    }
    long point = unit_scan(scanner->at);
    if (point < 0)
        return syntax_fail(scanner, "a string has a bad escape");
    scanner->at += 6;
    const long low = point >> 10 == 0xd800 >> 10 ? unit_scan(scanner->at) : -1;
    if (low >= 0xdc00 && low <= 0xdfff) {
        point = 0x10000 + ((point & 0x3ff) << 10 | (low & 0x3ff));
        scanner->at += 6;
    } else if (point == 0 || (point >= 0xd800 && point <= 0xdfff)) {
        point = 0xfffd;
    }
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *scanner->space++ = (char)((more ? 0xff80 >> more : 0) | point >> 6 * more);
    while (more-- > 0)
        *scanner->space++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    return PAPI_OK;
}

static int string_scan(struct scanner *scanner, const char **string)
{
    if (!token_take(scanner, '"'))
        return syntax_fail(scanner, "a name in double quotes should be here");
    *string = scanner->space;
    while (*scanner->at != '"') {
        if ((unsigned char)*scanner->at < ' ')
            return syntax_fail(scanner, "a string lacks its closing quote, or has a control character");
        if (*scanner->at != '\\')
            *scanner->space++ = *scanner->at++;
        else if (escape_scan(scanner) != PAPI_OK)
            return PAPI_EINVAL;
    }
    scanner->at++;
    *scanner->space++ = '\0';
    return PAPI_OK;
}

/* What follows one or more digits; NULL if there are none. */
static const char *digits_skip(const char *text)
{
    const size_t count = strspn(text, "0123456789");
    return count ? text + count : NULL;
}

static int number_scan(struct scanner *scanner, const char **string)
{
    const char *end = scanner->at + (*scanner->at == '-');
    end = *end == '0' ? end + 1 : digits_skip(end);
    if (end && *end == '.')
        end = digits_skip(end + 1);
    if (end && text_lower(*end) == 'e')
        end = digits_skip(end + 1 + (end[1] == '+' || end[1] == '-'));
    if (!end)
        return syntax_fail(scanner, *scanner->at ? "a value should be here" : "the text ends too soon");
    *string = scanner->space;
    scanner->space = mempcpy(scanner->space, scanner->at, end - scanner->at);
    *scanner->space++ = '\0';
    scanner->at = end;
    return PAPI_OK;
}

static int value_scan(struct scanner *scanner, enum role role, const char **string);

static int member_scan(struct scanner *scanner, enum role role)
{
    const char *key = NULL, *value = NULL;
    int result = string_scan(scanner, &key);
    if (result != PAPI_OK)
        return result;
    if (!token_take(scanner, ':'))
        return syntax_fail(scanner, "a ':' should be here");
    result = value_scan(scanner, role == TOP && strcmp(key, scanner->list_key) == 0 ? LIST : OTHER, &value);
    if (result != PAPI_OK || role != RECORD || !value)
        return result;
    struct json_record *const record = &scanner->record;
    if (record->count == JSON_FIELDS_MAX)
        return syntax_fail(scanner, "a record has more than 128 fields");
    record->fields[record->count].key = key;
    record->fields[record->count++].value = value;
    return PAPI_OK;
}

static int items_scan(struct scanner *scanner, enum role role, char close)
{
    if (token_take(scanner, close))
        return PAPI_OK;
    do {
        const char *ignored;
        const int result = close == '}'
                               ? member_scan(scanner, role)
                               : value_scan(scanner, role == TOP || role == LIST ? RECORD : OTHER, &ignored);
        if (result != PAPI_OK)
            return result;
    } while (token_take(scanner, ','));
    if (token_take(scanner, close))
        return PAPI_OK;
    return syntax_fail(scanner, close == '}' ? "a ',' or '}' should be here" : "a ',' or ']' should be here");
}

static int value_scan(struct scanner *scanner, enum role role, const char **string)
{
    static const char words[][6] = {"true", "false", "null"};
    const char first = token_peek(scanner);
    for (int i = 0; i < 3; i++) {
        if (strncmp(scanner->at, words[i], strlen(words[i])) == 0) {
            scanner->at += strlen(words[i]);
            *string = first == 'n' ? NULL : words[i];
            return PAPI_OK;
        }
    }
    if (first != '{' && first != '[')
        return first == '"' ? string_scan(scanner, string) : number_scan(scanner, string);
    if (++scanner->depth > JSON_DEPTH_MAX)
        return syntax_fail(scanner, "values nest more than 32 deep");
    const bool is_record = role == RECORD && first == '{';
    if (is_record) {
        scanner->record.count = 0;
        scanner->record.line = scanner->line;
    }
    *string = first == '{' ? "{" : "[";
    char *const space = scanner->space;
    scanner->at++;
    int result = items_scan(scanner, role, first == '{' ? '}' : ']');
    if (result == PAPI_OK && is_record && scanner->visit)
        result = scanner->visit(&scanner->record, scanner->context);
    scanner->space = space;
    scanner->depth--;
    return result;
}

int json_read_records(const char *text, size_t length, const char *origin, const char *list_key,
                      json_visitor *visit, void *context)
{
    char *const space = malloc(length + 2);
    int result = space ? PAPI_OK : fail_memory();
    /* The first pass only checks. */
    for (int pass = 0; pass < 2 && result == PAPI_OK; pass++) {
        struct scanner scanner = {.at = text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0),
                                  .origin = origin,
                                  .list_key = list_key,
                                  .line = 1,
                                  .space = space,
                                  .visit = pass ? visit : NULL,
                                  .context = context};
        const char *ignored;
        result = value_scan(&scanner, TOP, &ignored);
        if (result == PAPI_OK && (token_peek(&scanner) || scanner.at != text + length))
            result = syntax_fail(&scanner, "more follows the end of the JSON text");
    }
    free(space);
    return result;
}
