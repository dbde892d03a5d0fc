#include "support/check.h"

#include <string.h>

void check_code(int result, int expected, const char *call, const char *file, int line)
{
    if (result == expected)
        return;
    print_error("%s gave %d, not %d: %s\n", call, result, expected, tally_last_error());
    _fail(file, line);
}

void check_contains(const char *text, const char *words, const char *file, int line)
{
    if (text && strstr(text, words))
        return;
    print_error("\"%s\" is not in: %s\n", words, text ? text : "NULL");
    _fail(file, line);
}

void (*check_show_origin)(void);

void check_between(long double value, long double low, long double high, const char *text, const char *file,
                   int line)
{
    if (value >= low && value <= high)
        return;
    if (check_show_origin)
        check_show_origin();
    print_error("%s is %.19Lg, not from %.19Lg to %.19Lg\n", text, value, low, high);
    _fail(file, line);
}

void check_near(long double value, long double expected, long double margin, const char *text,
                const char *file, int line)
{
    check_between(value, expected - margin, expected + margin, text, file, line);
}

int library_up(void **state)
{
    (void)state;
    /* Only Tally has tally_last_error, so a system PAPI cannot stand in unnoticed. */
    return PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT && tally_last_error() ? 0 : -1;
}

int library_down(void **state)
{
    (void)state;
    PAPI_shutdown();
    return 0;
}
