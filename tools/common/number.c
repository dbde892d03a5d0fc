#include "common/number.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

bool number_is_whole(long double value)
{
    return fabsl(value) < 0x1p63L && value == truncl(value);
}

static struct number with_separators(const char *plain)
{
    struct number number = {{0}};
    char *end = number.text;
    if (*plain == '-')
        *end++ = *plain++;
    for (size_t digits = strspn(plain, "0123456789"); digits > 0; digits--) {
        *end++ = *plain++;
        if (digits > 1 && digits % 3 == 1)
            *end++ = ',';
    }
    snprintf(end, number.text + sizeof number.text - end, "%s", plain);
    return number;
}

struct number number_integer(long long value)
{
    char plain[32];
    snprintf(plain, sizeof plain, "%lld", value);
    return with_separators(plain);
}

struct number number_fixed(double value, int decimals)
{
    char plain[32] = "-";
    if (fabs(value) >= 1e20)
        snprintf(plain, sizeof plain, "%.3e", value);
    else if (!isnan(value))
        snprintf(plain, sizeof plain, "%.*f", decimals, value);
    bool is_zero = plain[1] && !plain[strspn(plain, "-0.")];
    return with_separators(plain + (is_zero && *plain == '-'));
}

struct number number_real(double value)
{
    double size = fabs(value);
    if (size > 0 && size < 1e-6) {
        struct number number;
        snprintf(number.text, sizeof number.text, "%.2e", value);
        return number;
    }
    int decimals = size >= 1000 ? 0 : 2;
    for (; size > 0 && size < 1; decimals++)
        size *= 10;
    return number_fixed(value, decimals);
}

struct number number_scaled(double value, const char *unit)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    size_t prefix = 0;
    for (; fabs(value) >= 999.995 && prefix < 6; prefix++)
        value /= 1000;
    struct number number;
    snprintf(number.text, sizeof number.text, "%s %s%s", number_fixed(value, 2).text, prefixes[prefix], unit);
    return number;
}
