#include "formats/scanner.h"

#include "common/alloc.h"
#include "formats/input.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { TEXT_MAX = 1 << 20, NESTING_MAX = 64 };

bool scanner_fail(struct json_scanner *scanner, const char *format, ...)
{
    if (scanner->error)
        return false;
    char what[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    scanner->error = xasprintf("line %ld: %s", scanner->line, what);
    return false;
}

static int byte_peek(struct json_scanner *scanner)
{
    if (scanner->at == scanner->length) {
        scanner->at = 0;
        const int length = gzread(scanner->file, scanner->buffer, sizeof scanner->buffer);
        scanner->length = length > 0 ? length : 0;
        if (length <= 0) {
            if (input_error(scanner->file))
                scanner_fail(scanner, "%s", input_error(scanner->file));
            return EOF;
        }
    }
    return scanner->buffer[scanner->at];
}

static int byte_take(struct json_scanner *scanner)
{
    const int byte = byte_peek(scanner);
    scanner->at += byte != EOF;
    return byte;
}

struct json_scanner *scanner_new(gzFile file)
{
    struct json_scanner *const scanner = xcalloc(1, sizeof *scanner);
    scanner->file = file;
    scanner->line = 1;
    scanner->text_room = 256;
    scanner->text = xcalloc(scanner->text_room, 1);
    return scanner;
}

void scanner_free(struct json_scanner *scanner)
{
    free(scanner->text);
    free(scanner->error);
    free(scanner);
}

int scanner_peek(struct json_scanner *scanner)
{
    for (; !scanner->error; scanner->at++) {
        const int byte = byte_peek(scanner);
        if (byte == '\n')
            scanner->line++;
        else if (byte != ' ' && byte != '\t' && byte != '\r')
            return byte;
    }
    return EOF;
}

static bool cut_short(struct json_scanner *scanner)
{
    return scanner_fail(scanner, "the file is cut short; was its process killed, or is it still writing?");
}

static bool unexpected(struct json_scanner *scanner, const char *expected)
{
    const int byte = scanner_peek(scanner);
    if (byte == EOF)
        return cut_short(scanner);
    if (byte < ' ' || byte > '~')
        return scanner_fail(scanner, "expected %s, and found the byte 0x%02x; JSON must be saved as UTF-8",
                            expected, byte);
    return scanner_fail(scanner, "expected %s, and found '%c'", expected, byte);
}

bool scanner_enter(struct json_scanner *scanner, char bracket, const char *what)
{
    if (scanner_peek(scanner) != bracket) {
        char expected[128];
        snprintf(expected, sizeof expected, "'%c' to begin %s", bracket, what);
        return unexpected(scanner, expected);
    }
    scanner->at++;
    scanner->opened = true;
    return true;
}

static bool another(struct json_scanner *scanner, char closing)
{
    const int byte = scanner_peek(scanner);
    const bool first = scanner->opened;
    scanner->opened = false;
    if (byte == closing) {
        scanner->at++;
        return false;
    }
    if (first)
        return !scanner->error;
    if (byte != ',')
        return unexpected(scanner, closing == '}' ? "',' or '}'" : "',' or ']'");
    scanner->at++;
    return true;
}

static bool text_add(struct json_scanner *scanner, int byte)
{
    if (scanner->text_length + 1 == scanner->text_room) {
        if (scanner->text_room >= TEXT_MAX)
            return scanner_fail(scanner, "a string is longer than %d bytes", TEXT_MAX);
        scanner->text_room *= 2;
        scanner->text = xreallocarray(scanner->text, scanner->text_room, 1);
    }
    scanner->text[scanner->text_length++] = (char)byte;
    return true;
}

static long hex_take(struct json_scanner *scanner)
{
    char digits[5] = {0};
    for (int i = 0; i < 4; i++)
        digits[i] = (char)byte_take(scanner);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

/* After \u. */
static bool unicode_take(struct json_scanner *scanner)
{
    long point = hex_take(scanner);
    if (point >= 0xd800 && point < 0xdc00 && byte_take(scanner) == '\\' && byte_take(scanner) == 'u') {
        const long low = hex_take(scanner);
        point = low >= 0xdc00 && low < 0xe000 ? 0x10000 + ((point - 0xd800) << 10) + (low - 0xdc00) : -1;
    }
    if (point <= 0 || (point >= 0xd800 && point < 0xe000))
        return scanner_fail(scanner, "a \\u escape gives no character that a name can hold");
    const int tail = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    static const int leads[] = {0, 0xc0, 0xe0, 0xf0};
    text_add(scanner, leads[tail] | (int)(point >> 6 * tail));
    for (int i = tail - 1; i >= 0; i--)
        text_add(scanner, 0x80 | (int)(point >> 6 * i & 0x3f));
    return !scanner->error;
}

/* PAPI escapes nothing, so control characters and stray backslashes are taken as they come. */
static bool string_take(struct json_scanner *scanner)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    scanner->at++;
    for (int byte; (byte = byte_take(scanner)) != '"';) {
        if (byte == EOF)
            return cut_short(scanner);
        if (byte == 0)
            return scanner_fail(scanner, "a string holds a zero byte");
        scanner->line += byte == '\n';
        const int next = byte == '\\' ? byte_peek(scanner) : 0;
        const char *const letter = next > 0 ? strchr(letters, next) : NULL;
        scanner->at += letter || next == 'u';
        if (!(next == 'u' ? unicode_take(scanner)
                          : text_add(scanner, letter ? meanings[letter - letters] : byte)))
            return false;
    }
    return true;
}

static bool word_take(struct json_scanner *scanner)
{
    for (int byte; (byte = byte_peek(scanner)) > ' ' && byte < 0x7f && !strchr(",:[]{}\"", byte);
         scanner->at++)
        if (!text_add(scanner, byte))
            return false;
    return scanner->text_length > 0 || unexpected(scanner, "a string or a number");
}

bool scanner_scalar(struct json_scanner *scanner)
{
    const int byte = scanner_peek(scanner);
    scanner->text_length = 0;
    const bool taken = !scanner->error && (byte == '"' ? string_take(scanner) : word_take(scanner));
    scanner->text[scanner->text_length] = '\0';
    return taken;
}

bool scanner_member(struct json_scanner *scanner)
{
    if (!another(scanner, '}'))
        return false;
    if (scanner_peek(scanner) != '"')
        return unexpected(scanner, "a key in double quotes");
    if (!scanner_scalar(scanner))
        return false;
    if (scanner_peek(scanner) != ':')
        return unexpected(scanner, "':'");
    scanner->at++;
    return true;
}

bool scanner_element(struct json_scanner *scanner)
{
    return another(scanner, ']');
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

bool scanner_skip(struct json_scanner *scanner)
{
    char brackets[NESTING_MAX];
    int depth = 0;
    do {
        const int byte = scanner_peek(scanner);
        if (byte != '{' && byte != '[') {
            scanner_scalar(scanner);
        } else if (depth == NESTING_MAX) {
            return scanner_fail(scanner, "values nest more than %d deep", NESTING_MAX);
        } else {
            brackets[depth++] = (char)byte;
            scanner_enter(scanner, (char)byte, "a value");
        }
        while (depth > 0 &&
               !(brackets[depth - 1] == '{' ? scanner_member(scanner) : scanner_element(scanner)))
            depth--;
    } while (depth > 0);
    return !scanner->error;
}

struct scanner_mark scanner_mark(const struct json_scanner *scanner)
{
    return (struct scanner_mark){gztell(scanner->file) - (off_t)(scanner->length - scanner->at),
                                 scanner->line};
}

bool scanner_return(struct json_scanner *scanner, struct scanner_mark mark)
{
    if (gzseek(scanner->file, mark.offset, SEEK_SET) < 0)
        return scanner_fail(scanner, "keys in this order can be read only from a regular file: %s",
                            strerror(errno));
    scanner->at = scanner->length = 0;
    scanner->line = mark.line;
    return !scanner->error;
}
