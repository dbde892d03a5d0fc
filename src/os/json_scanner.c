#include "os/json_scanner.h"

#include "os/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TEXT_MAX = 1 << 20, REPLACEMENT_CHARACTER = 0xfffd };

bool scanner_fail(struct json_scanner *scanner, const char *format, ...)
{
    if (scanner->failed)
        return false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(scanner->fault, sizeof scanner->fault, format, arguments);
    va_end(arguments);
    scanner->failed = true;
    return false;
}

static int byte_peek(struct json_scanner *scanner)
{
    if (scanner->at == scanner->end && scanner->refill)
        scanner->refill(scanner);
    return scanner->at == scanner->end ? JSON_END : (unsigned char)*scanner->at;
}

static int byte_take(struct json_scanner *scanner)
{
    const int byte = byte_peek(scanner);
    scanner->at += byte != JSON_END;
    return byte;
}

int scanner_peek(struct json_scanner *scanner)
{
    for (; !scanner->failed; scanner->at++) {
        const int byte = byte_peek(scanner);
        if (byte == '\n')
            scanner->line++;
        else if (byte != ' ' && byte != '\t' && byte != '\r')
            return byte;
    }
    return JSON_END;
}

static bool cut_short(struct json_scanner *scanner)
{
    return scanner_fail(scanner, "the file is cut short%s",
                        scanner->is_lenient ? "; was its process killed, or is it still writing?" : "");
}

static bool unexpected(struct json_scanner *scanner, const char *expected)
{
    const int byte = scanner_peek(scanner);
    if (byte == JSON_END)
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
        return !scanner->failed;
    if (byte != ',')
        return unexpected(scanner, closing == '}' ? "',' or '}'" : "',' or ']'");
    scanner->at++;
    return true;
}

static bool text_grow(struct json_scanner *scanner)
{
    if (scanner->text_room >= TEXT_MAX)
        return scanner_fail(scanner, "a string is longer than %d bytes", TEXT_MAX);
    const size_t room = scanner->text_room ? 2 * scanner->text_room : 256;
    char *const text = realloc(scanner->text, room);
    if ((scanner->lacked_memory = !text))
        return scanner_fail(scanner, "out of memory");
    scanner->text = text;
    scanner->text_room = room;
    return true;
}

static inline bool text_add(struct json_scanner *scanner, int byte)
{
    if (scanner->text_length + 1 >= scanner->text_room && !text_grow(scanner))
        return false;
    scanner->text[scanner->text_length++] = (char)byte;
    return true;
}

/* A character that a C string cannot hold, or half of a pair, becomes U+FFFD. */
static bool character_add(struct json_scanner *scanner, long point)
{
    static const int leads[] = {0, 0xc0, 0xe0, 0xf0};
    if (point == 0 || (point >= 0xd800 && point < 0xe000))
        point = REPLACEMENT_CHARACTER;
    const int tail = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    text_add(scanner, leads[tail] | (int)(point >> 6 * tail));
    for (int i = tail - 1; i >= 0; i--)
        text_add(scanner, 0x80 | (int)(point >> 6 * i & 0x3f));
    return !scanner->failed;
}

/* The four digits after "\\u", or -1. */
static long unit_take(struct json_scanner *scanner)
{
    char digits[5] = {0};
    uint64_t unit;
    for (int i = 0; i < 4; i++)
        digits[i] = (char)byte_take(scanner);
    return text_to_unsigned(digits, 16, &unit) == digits + 4 ? (long)unit : -1;
}

/* After a backslash. `*high` is the first half of a pair that awaits its second, or 0. */
static bool escape_take(struct json_scanner *scanner, long *high)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const int next = byte_peek(scanner);
    const char *const letter = next > 0 ? strchr(letters, next) : NULL;
    scanner->at += letter || next == 'u';
    const long unit = letter                ? meanings[letter - letters]
                      : next == 'u'         ? unit_take(scanner)
                      : scanner->is_lenient ? '\\'
                                            : -1;
    if (unit < 0)
        return scanner_fail(scanner, "a string has a bad escape");
    const long first = *high;
    *high = unit >> 10 == 0xd800 >> 10 ? unit : 0;
    if (first && unit >> 10 == 0xdc00 >> 10)
        return character_add(scanner, 0x10000 + ((first & 0x3ff) << 10 | (unit & 0x3ff)));
    return (!first || character_add(scanner, first)) && (*high || character_add(scanner, unit));
}

static bool string_take(struct json_scanner *scanner)
{
    scanner->at++;
    for (long high = 0;;) {
        const int byte = byte_take(scanner);
        if (byte == '\\') {
            if (!escape_take(scanner, &high))
                return false;
            continue;
        }
        if (high)
            character_add(scanner, high);
        high = 0;
        if (byte == '"')
            return !scanner->failed;
        if (byte == JSON_END)
            return cut_short(scanner);
        if (byte == 0 || (byte < ' ' && !scanner->is_lenient))
            return scanner_fail(scanner, "a string lacks its closing quote, or has a control character");
        scanner->line += byte == '\n';
        if (!text_add(scanner, byte))
            return false;
    }
}

/* What follows one or more digits; NULL if there are none. */
static const char *digits_skip(const char *text)
{
    const size_t count = strspn(text, "0123456789");
    return count ? text + count : NULL;
}

static bool is_word(const char *text)
{
    const char *end = text + (*text == '-');
    end = *end == '0' ? end + 1 : digits_skip(end);
    if (end && *end == '.')
        end = digits_skip(end + 1);
    if (end && text_lower(*end) == 'e')
        end = digits_skip(end + 1 + (end[1] == '+' || end[1] == '-'));
    return (end && !*end) || strcmp(text, "true") == 0 || strcmp(text, "false") == 0 ||
           strcmp(text, "null") == 0;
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
    if (!scanner->text && !text_grow(scanner))
        return false;
    const bool taken = !scanner->failed && (byte == '"' ? string_take(scanner) : word_take(scanner));
    scanner->text[scanner->text_length] = '\0';
    if (taken && byte != '"' && !scanner->is_lenient && !is_word(scanner->text))
        return scanner_fail(scanner, "expected a value, and found '%.40s'", scanner->text);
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

bool scanner_skip(struct json_scanner *scanner)
{
    char brackets[JSON_DEPTH_MAX];
    int depth = 0;
    do {
        const int byte = scanner_peek(scanner);
        if (byte != '{' && byte != '[') {
            scanner_scalar(scanner);
        } else if (depth == JSON_DEPTH_MAX) {
            return scanner_fail(scanner, "values nest more than %d deep", JSON_DEPTH_MAX);
        } else {
            brackets[depth++] = (char)byte;
            scanner_enter(scanner, (char)byte, "a value");
        }
        while (depth > 0 &&
               !(brackets[depth - 1] == '{' ? scanner_member(scanner) : scanner_element(scanner)))
            depth--;
    } while (depth > 0);
    return !scanner->failed;
}
