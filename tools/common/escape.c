#include "common/escape.h"

#include "common/alloc.h"
#include "common/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void escape_csv(FILE *out, const char *text)
{
    char *clean = text_valid_utf8(text);
    char first = clean[strspn(clean, " ")];
    bool is_formula = first && strchr("=+-@\t\r\n", first);
    if (is_formula || strpbrk(clean, ",;\"\t\r\n")) {
        fputs(is_formula ? "\"'" : "\"", out);
        for (const char *c = clean; *c; c++) {
            if (*c == '"')
                fputc('"', out);
            fputc(*c, out);
        }
        fputc('"', out);
    } else {
        fputs(clean, out);
    }
    free(clean);
}

void csv_text(FILE *out, const char *text)
{
    fputc(',', out);
    escape_csv(out, text);
}

void csv_number(FILE *out, long double value)
{
    fputc(',', out);
    if (isfinite(value))
        fprintf(out, fabsl(value) < 1e30L && value == truncl(value) ? "%.0Lf" : "%.15Lg", value);
}

void escape_html(FILE *out, const char *text)
{
    static const char special[] = "&<>\"'";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
    char *clean = text_valid_utf8(text);
    for (const char *c = clean; *c; c++) {
        const char *found = strchr(special, *c);
        if (found)
            fputs(entities[found - special], out);
        else if ((unsigned char)*c < ' ' && !strchr("\t\r\n", *c))
            fputs("&#xfffd;", out); /* XML has no way to write these */
        else
            fputc(*c, out);
    }
    free(clean);
}

char *escape_command(char *const *argv)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_";
    size_t size = 1;
    for (char *const *word = argv; *word; word++)
        size += 4 * strlen(*word) + 3;
    char *command = xcalloc(size, 1), *end = command;
    for (char *const *word = argv; *word; word++) {
        if (word != argv)
            *end++ = ' ';
        if (**word && !(*word)[strspn(*word, plain)]) {
            end = stpcpy(end, *word);
            continue;
        }
        *end++ = '\'';
        for (const char *c = *word; *c; c++)
            end = *c == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, c, 1);
        *end++ = '\'';
    }
    return command;
}
