#include "common/text.h"

#include "common/alloc.h"
#include "os/text.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

enum { NARROWEST = 60, WIDEST = 120, FILE_COLUMNS = 100, LEAST_WRAPPED = 30 };

static bool is_control(const unsigned char *s)
{
    return s[0] < 0x20 || s[0] == 0x7f || (s[0] == 0xc2 && s[1] < 0xa0);
}

static char *text_clean(const char *bytes, bool escape_controls)
{
    char *clean = xcalloc(strlen(bytes) + 1, 4), *end = clean;
    for (const unsigned char *s = (const unsigned char *)bytes; *s;) {
        size_t length = text_utf8_length((const char *)s);
        if (length == 0)
            end = stpcpy(end, "\xef\xbf\xbd");
        else if (escape_controls && is_control(s))
            end += sprintf(end, "\\x%02x", s[length - 1]);
        else
            end = mempcpy(end, s, length);
        s += length ? length : 1;
    }
    return xreallocarray(clean, end - clean + 1, 1);
}

char *text_valid_utf8(const char *bytes)
{
    return text_clean(bytes, false);
}

char *text_printable(const char *bytes)
{
    return text_clean(bytes, true);
}

size_t text_width(const char *text)
{
    /* The text is UTF-8 whatever the user's locale. Loading a locale is slow, and most text needs none. */
    static locale_t utf8;
    const size_t length = strlen(text);
    size_t plain = 0;
    while (text[plain] && !(text[plain] & 0x80))
        plain++;
    if (plain == length || !(utf8 = utf8 ? utf8 : newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL)))
        return length;
    const locale_t before = uselocale(utf8);
    wchar_t *wide = xcalloc(length + 1, sizeof *wide);
    const int width = mbstowcs(wide, text, length) == (size_t)-1 ? -1 : wcswidth(wide, length);
    free(wide);
    uselocale(before);
    return width < 0 ? length : (size_t)width;
}

bool text_has_style(FILE *out)
{
    const char *no_color = getenv("NO_COLOR"), *term = getenv("TERM");
    return isatty(fileno(out)) && !(no_color && *no_color) && term && strcmp(term, "dumb") != 0;
}

size_t text_columns(FILE *out)
{
    struct winsize size;
    if (ioctl(fileno(out), TIOCGWINSZ, &size) != 0 || size.ws_col == 0)
        return FILE_COLUMNS;
    return size.ws_col < NARROWEST ? NARROWEST : size.ws_col > WIDEST ? WIDEST : size.ws_col;
}

size_t text_line_length(const char *text, size_t room)
{
    size_t fits = 0;
    bool quoted = false;
    for (size_t i = 0;; i++) {
        if (text[i] == '`')
            quoted = !quoted && strchr(text + i + 1, '`');
        if (text[i] && (text[i] != ' ' || quoted))
            continue;
        if (i > room && fits)
            return fits;
        if (!text[i])
            return i;
        fits = i;
    }
}

void text_wrap_open(FILE *out, size_t indent, const char *text)
{
    size_t columns = text_columns(out);
    size_t room = columns > indent + LEAST_WRAPPED ? columns - indent : LEAST_WRAPPED;
    for (;;) {
        size_t length = text_line_length(text, room);
        fprintf(out, "%.*s", (int)length, text);
        text += length + strspn(text + length, " ");
        if (!*text)
            return;
        fprintf(out, "\n%*s", (int)indent, "");
    }
}

void text_wrap(FILE *out, size_t indent, const char *text)
{
    text_wrap_open(out, indent, text);
    fputc('\n', out);
}

void text_append(char **text, const char *separator, const char *item)
{
    size_t length = *text ? strlen(*text) : 0;
    *text = xreallocarray(*text, length + strlen(separator) + strlen(item) + 1, 1);
    stpcpy(stpcpy(*text + length, length ? separator : ""), item);
}

void text_heading(FILE *out, const char *text)
{
    char *clean = text_printable(text);
    fprintf(out, text_has_style(out) ? "\033[1m%s\033[0m\n" : "%s\n", clean);
    free(clean);
}

const char *text_nearest(const char *word, const char *const *candidates, size_t count)
{
    const char *nearest = NULL;
    int limit = strlen(word) > 3 ? 3 : 2;
    for (size_t i = 0; i < count; i++) {
        bool is_prefix = *word && strncmp(word, candidates[i], strlen(word)) == 0;
        int distance =
            is_prefix ? 1 : text_distance(word, strlen(word), candidates[i], strlen(candidates[i]), limit);
        if (distance < limit) {
            limit = distance;
            nearest = candidates[i];
        }
    }
    return nearest;
}
