#include "regions/sink.h"

#include "os/text.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void say(const char *format, ...)
{
    char line[1536] = "Tally: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    length = strlen(line);
    line[length] = '\n';

    const int saved = errno;
    write_fully(STDERR_FILENO, line, length + 1, -1);
    errno = saved;
}

int sink_flush(struct sink *sink)
{
    if (!sink->error)
        sink->error = write_fully(sink->fd, sink->buffer, sink->used, -1);
    sink->used = 0;
    return sink->error;
}

void sink_bytes(struct sink *sink, const char *bytes, size_t length)
{
    while (length > 0) {
        if (sink->used == sizeof sink->buffer)
            sink_flush(sink);
        const size_t room = sizeof sink->buffer - sink->used;
        const size_t part = length < room ? length : room;
        memcpy(sink->buffer + sink->used, bytes, part);
        sink->used += part;
        bytes += part;
        length -= part;
    }
}

void sink_text(struct sink *sink, const char *text)
{
    sink_bytes(sink, text, strlen(text));
}

/* Writes the digits so that they finish at `end`, and returns where they start. */
static char *digits_before(char *end, uint64_t value)
{
    do
        *--end = (char)('0' + value % 10);
    while (value /= 10);
    return end;
}

void sink_whole(struct sink *sink, int64_t value)
{
    char text[24];
    char *const end = text + sizeof text;
    char *start = digits_before(end, value < 0 ? -(uint64_t)value : (uint64_t)value);
    if (value < 0)
        *--start = '-';
    sink_bytes(sink, start, end - start);
}

void sink_real(struct sink *sink, double value)
{
    if (value == 0 || !isfinite(value)) {
        sink_text(sink, value == 0 ? "0" : "null");
        return;
    }
    if (value < 0)
        sink_text(sink, "-");

    /* The value is significand * 10^exponent. */
    long double scaled = value < 0 ? -value : value;
    int exponent = 0;
    for (; scaled >= 1e15L; exponent++)
        scaled /= 10;
    for (; scaled < 1e14L; exponent--)
        scaled *= 10;
    uint64_t significand = (uint64_t)(scaled + 0.5L);
    for (; significand % 10 == 0 && exponent < 0; exponent++)
        significand /= 10;

    char text[24];
    char *const end = text + sizeof text;
    char *start = digits_before(end, significand);
    const int decimals = exponent < 0 && exponent > -20 ? -exponent : 0;
    while (end - start <= decimals)
        *--start = '0';
    sink_bytes(sink, start, end - start - decimals);
    if (decimals) {
        sink_text(sink, ".");
        sink_bytes(sink, end - decimals, decimals);
    } else if (exponent) {
        sink_text(sink, "e");
        sink_whole(sink, exponent);
    }
}

static bool is_plain(unsigned char byte)
{
    return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

void sink_escaped(struct sink *sink, const char *text)
{
    static const char hex[] = "0123456789abcdef";
    const unsigned char *next = (const unsigned char *)text;
    while (*next) {
        size_t length = 0;
        while (is_plain(next[length]))
            length++;
        if (length == 0 && *next >= 0x80)
            length = text_utf8_length((const char *)next);
        if (length > 0) {
            sink_bytes(sink, (const char *)next, length);
            next += length;
            continue;
        }
        const unsigned char byte = *next++;
        if (byte == '"' || byte == '\\') {
            sink_bytes(sink, (char[]){'\\', (char)byte}, 2);
        } else {
            sink_text(sink, byte < 0x80 ? "\\u00" : "\\\\x");
            sink_bytes(sink, (char[]){hex[byte >> 4], hex[byte & 15]}, 2);
        }
    }
}
