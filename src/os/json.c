#include "os/json.h"

#include "os/failure.h"
#include "os/json_scanner.h"
#include "os/text.h"

#include <stdlib.h>
#include <string.h>

struct record_reader {
    struct json_scanner scanner;
    char *space; /* for a record's text, which is never longer than its source */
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

static const char *text_keep(char **space, const struct json_scanner *scanner)
{
    const char *const kept = *space;
    *space = stpcpy(*space, scanner->text) + 1;
    return kept;
}

static int record_read(struct record_reader *reader)
{
    struct json_scanner *const scanner = &reader->scanner;
    struct json_record *const record = &reader->record;
    char *space = reader->space;
    record->count = 0;
    record->line = (int)scanner->line;
    for (scanner_enter(scanner, '{', "a record"); scanner_member(scanner);) {
        const char *const key = text_keep(&space, scanner);
        const int first = scanner_peek(scanner);
        if (!scanner_skip(scanner) || first == 'n')
            continue;
        if (record->count == JSON_FIELDS_MAX) {
            scanner_fail(scanner, "a record has more than %d fields", JSON_FIELDS_MAX);
            break;
        }
        record->fields[record->count].key = key;
        record->fields[record->count++].value = first == '{'   ? "{"
                                                : first == '[' ? "["
                                                               : text_keep(&space, scanner);
    }
    return reader->visit && !scanner->failed ? reader->visit(record, reader->context) : PAPI_OK;
}

/* Any other value is passed over. */
static int list_read(struct record_reader *reader)
{
    struct json_scanner *const scanner = &reader->scanner;
    int result = PAPI_OK;
    if (scanner_peek(scanner) != '[')
        scanner_skip(scanner);
    else
        for (scanner_enter(scanner, '[', "a list"); result == PAPI_OK && scanner_element(scanner);)
            if (scanner_peek(scanner) == '{')
                result = record_read(reader);
            else
                scanner_skip(scanner);
    return result;
}

static int document_read(struct record_reader *reader, const char *list_key)
{
    struct json_scanner *const scanner = &reader->scanner;
    if (scanner_peek(scanner) != '{')
        return list_read(reader);
    int result = PAPI_OK;
    for (scanner_enter(scanner, '{', "the text"); result == PAPI_OK && scanner_member(scanner);)
        if (strcmp(scanner->text, list_key) == 0)
            result = list_read(reader);
        else
            scanner_skip(scanner);
    return result;
}

int json_read_records(const char *text, size_t length, const char *origin, const char *list_key,
                      json_visitor *visit, void *context)
{
    char *const space = malloc(length + 2);
    int result = space ? PAPI_OK : fail_memory();
    /* The first pass only checks. */
    for (int pass = 0; pass < 2 && result == PAPI_OK; pass++) {
        struct record_reader reader = {
            .scanner = {.at = text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0),
                        .end = text + length,
                        .line = 1},
            .space = space,
            .visit = pass ? visit : NULL,
            .context = context};
        struct json_scanner *const scanner = &reader.scanner;
        result = document_read(&reader, list_key);
        if (result == PAPI_OK && scanner_peek(scanner) != JSON_END)
            scanner_fail(scanner, "more follows the end of the JSON text");
        if (result == PAPI_OK && scanner->failed)
            result = scanner->lacked_memory
                         ? fail_memory()
                         : fail(PAPI_EINVAL, "%.256s:%ld: %s", origin, scanner->line, scanner->fault);
        free(scanner->text);
    }
    free(space);
    return result;
}
