/* cmocka, and assertions that show the library's own account of a failure. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <tally.h>

/* cmocka's fail() would clash with the library's in tests of its insides. */
#undef fail
#undef fail_msg
#define fail_msg(...)                                                                                        \
    (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__), __builtin_abort())

#define assert_ok(call)             assert_code(call, PAPI_OK)
#define assert_code(call, expected) check_code(call, expected, #call, __FILE__, __LINE__)
/* The call fails with `expected`, and tally_last_error() contains `words`. */
#define assert_refused(call, expected, words)                                                                \
    (assert_code(call, expected), assert_contains(tally_last_error(), words))
#define assert_contains(text, words) check_contains(text, words, __FILE__, __LINE__)
/* Each evaluates its arguments once: a bound may be a measurement too. */
#define assert_between(value, low, high)     check_between(value, low, high, #value, __FILE__, __LINE__)
#define assert_near(value, expected, margin) check_near(value, expected, margin, #value, __FILE__, __LINE__)

#define skip_because(reason)                                                                                 \
    do {                                                                                                     \
        print_message("skipped: %s\n", reason);                                                              \
        skip();                                                                                              \
    } while (0)

void check_code(int result, int expected, const char *call, const char *file, int line);
void check_contains(const char *text, const char *words, const char *file, int line);
void check_between(long double value, long double low, long double high, const char *text, const char *file,
                   int line);
void check_near(long double value, long double expected, long double margin, const char *text,
                const char *file, int line);

/* If set, prints where a number came from when it is out of bounds. */
extern void (*check_show_origin)(void);

/* cmocka set-up and tear-down: init, with a check that this is Tally, and shutdown. */
int library_up(void **state);
int library_down(void **state);
#define library_test(function) cmocka_unit_test_setup_teardown(function, library_up, library_down)
