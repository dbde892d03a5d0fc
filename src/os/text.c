#include "os/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { DISTANCE_LENGTH_MAX = 128, CPUS_MAX = 1 << 16 };

/* Far past the range of a double, and far short of that of an int. */
enum { EXPONENT_MAX = 2000 };

const char *text_after(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (text_lower(*text) != text_lower(*prefix))
            return NULL;
    return text;
}

bool text_same(const char *left, const char *right)
{
    const char *const rest = text_after(left, right);
    return rest && !*rest;
}

bool text_spells(const char *text, size_t length, const char *word)
{
    return text_after(text, word) == text + length;
}

char *text_trim(char *text)
{
    while (text_is_space(*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && text_is_space(text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

static char letter_fold(char c)
{
    return (char)(c == '-' || c == '.' || c == ':' ? '_' : text_lower(c));
}

static bool letters_match(char left, char right)
{
    return letter_fold(left) == letter_fold(right);
}

static int least(int left, int right)
{
    return left < right ? left : right;
}

int text_distance(const char *a, size_t a_size, const char *b, size_t b_size, int limit)
{
    const int a_length = (int)a_size, b_length = (int)b_size;
    if (a_size >= DISTANCE_LENGTH_MAX || b_size >= DISTANCE_LENGTH_MAX || abs(a_length - b_length) >= limit)
        return limit;
    unsigned char rows[3][DISTANCE_LENGTH_MAX] = {{0}};
    for (int j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (int i = 1; i <= a_length; i++) {
        unsigned char *const row = rows[i % 3];
        const unsigned char *const last = rows[(i + 2) % 3], *const older = rows[(i + 1) % 3];
        int lowest = row[0] = i;
        for (int j = 1; j <= b_length; j++) {
            row[j] = least(least(last[j], row[j - 1]) + 1, last[j - 1] + !letters_match(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && letters_match(a[i - 1], b[j - 2]) && letters_match(a[i - 2], b[j - 1]))
                row[j] = least(row[j], older[j - 2] + 1);
            lowest = least(lowest, row[j]);
        }
        if (lowest >= limit)
            return limit;
    }
    return least(rows[a_length % 3][b_length], limit);
}

size_t text_utf8_length(const char *text)
{
    /* The ranges are those of RFC 3629. */
    const unsigned char *const bytes = (const unsigned char *)text, lead = bytes[0];
    if (lead < 0xc2 || lead > 0xf4)
        return lead < 0x80;
    const unsigned char lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    const unsigned char highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    if (bytes[1] < lowest || bytes[1] > highest)
        return 0;
    const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    for (size_t i = 2; i < length; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

static int digit_value(char c)
{
    if (text_is_digit(c))
        return c - '0';
    return text_is_letter(c) ? text_lower(c) - 'a' + 10 : 36;
}

const char *text_to_unsigned(const char *text, int base, uint64_t *number)
{
    if (base == 0) {
        base = text_after(text, "0x") ? 16 : 10;
        text += base == 16 ? 2 : 0;
    }
    if (digit_value(*text) >= base)
        return NULL;
    for (*number = 0; digit_value(*text) < base; text++)
        if (__builtin_mul_overflow(*number, base, number) ||
            __builtin_add_overflow(*number, digit_value(*text), number))
            return NULL;
    return text;
}

static const char *exponent_read(const char *text, int *exponent)
{
    if (text_lower(*text) != 'e')
        return text;
    const bool negative = text[1] == '-';
    const char *digit = text + 1 + (negative || text[1] == '+');
    if (!text_is_digit(*digit))
        return text;
    int size = 0;
    for (; text_is_digit(*digit); digit++)
        size = size < EXPONENT_MAX ? size * 10 + (*digit - '0') : size;
    *exponent += negative ? -size : size;
    return digit;
}

const char *text_to_decimal(const char *text, struct decimal *number)
{
    *number = (struct decimal){0};
    if (!text_is_digit(text[*text == '.']))
        return NULL;
    bool in_fraction = false, full = false;
    for (; text_is_digit(*text) || (*text == '.' && !in_fraction); text++) {
        if (*text == '.') {
            in_fraction = true;
            continue;
        }
        const unsigned digit = *text - '0';
        full = full || number->digits > (UINT64_MAX - digit) / 10;
        if (full) {
            number->rounded |= digit != 0;
            number->exponent += !in_fraction;
        } else {
            number->digits = number->digits * 10 + digit;
            number->exponent -= in_fraction;
        }
    }
    return exponent_read(text, &number->exponent);
}

double decimal_value(const struct decimal *number)
{
    long double power = 1;
    for (int i = 0; i < EXPONENT_MAX && (i < number->exponent || i < -number->exponent); i++)
        power *= 10;
    const long double digits = (long double)number->digits;
    return (double)(number->exponent < 0 ? digits / power : digits * power);
}

int text_to_cpus(const char *text, int *cpus)
{
    int count = 0;
    while (*text) {
        char *end;
        if (!text_is_digit(*text))
            return -EINVAL;
        const long first = strtol(text, &end, 10);
        const long last = *end == '-' && text_is_digit(end[1]) ? strtol(end + 1, &end, 10) : first;
        if (last < first || last >= CPUS_MAX || count + (last - first) >= CPUS_MAX || (*end && *end != ','))
            return -EINVAL;
        for (long cpu = first; cpu <= last; cpu++, count++)
            if (cpus)
                cpus[count] = (int)cpu;
        text = *end ? end + 1 : end;
    }
    return count;
}
