#include "formats/scanner.h"

#include "common/alloc.h"
#include "formats/input.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct file_scanner {
    struct json_scanner scanner;
    gzFile file;
    char buffer[1 << 16];
};

static void buffer_refill(struct json_scanner *scanner)
{
    struct file_scanner *const own = (struct file_scanner *)scanner;
    const int length = gzread(own->file, own->buffer, sizeof own->buffer);
    scanner->at = own->buffer;
    scanner->end = own->buffer + (length > 0 ? length : 0);
    if (length <= 0 && input_error(own->file))
        scanner_fail(scanner, "%s", input_error(own->file));
}

struct json_scanner *scanner_new(gzFile file)
{
    struct file_scanner *const own = xreallocarray(NULL, 1, sizeof *own);
    own->scanner = (struct json_scanner){
        .line = 1, .refill = buffer_refill, .is_lenient = true, .text = xcalloc(256, 1), .text_room = 256};
    own->file = file;
    return &own->scanner;
}

char *scanner_finish(struct json_scanner *scanner)
{
    char *const error = scanner->failed ? xasprintf("line %ld: %s", scanner->line, scanner->fault) : NULL;
    free(scanner->text);
    free(scanner);
    return error;
}

bool scanner_number(struct json_scanner *scanner, long double *number)
{
    if (!scanner_scalar(scanner))
        return false;
    const char *const text = scanner->text;
    if (strcmp(text, "null") == 0) {
        *number = NAN;
        return true;
    }
    char *end;
    *number = (long double)strtoll(text, &end, 10);
    if (*end || scanner->text_length > 18)
        *number = strtold(text, &end);
    /* The bound keeps every sum and product of them finite. */
    if (*end || end == text || strspn(text, "+-.0123456789eE") != scanner->text_length ||
        !(fabsl(*number) < 1e100L))
        return scanner_fail(scanner, "expected a plain number, and found '%.60s'", text);
    return true;
}

struct scanner_mark scanner_mark(const struct json_scanner *scanner)
{
    return (struct scanner_mark){
        gztell(((const struct file_scanner *)scanner)->file) - (scanner->end - scanner->at), scanner->line};
}

bool scanner_return(struct json_scanner *scanner, struct scanner_mark mark)
{
    if (scanner->failed)
        return false;
    if (gzseek(((struct file_scanner *)scanner)->file, mark.offset, SEEK_SET) < 0)
        return scanner_fail(scanner, "keys in this order can be read only from a regular file: %s",
                            strerror(errno));
    scanner->at = scanner->end;
    scanner->line = mark.line;
    return true;
}
