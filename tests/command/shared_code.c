/* tools/common and the smallest parts of tools/model, apart from what the tools' own tests show. */
#include "support/check.h"

#include "common/alloc.h"
#include "common/escape.h"
#include "common/event_list.h"
#include "common/number.h"
#include "common/spread.h"
#include "common/table.h"
#include "common/text.h"
#include "model/units.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void assert_text(char *made, const char *expected)
{
    assert_string_equal(made, expected);
    free(made);
}

static char *split(const char *text)
{
    struct event_list list = {0};
    char *joined = NULL;
    bool ok = event_list_split(&list, text);
    for (size_t i = 0; ok && i < list.count; i++)
        text_append(&joined, " ; ", list.names[i]);
    event_list_free(&list);
    return ok ? joined : xstrdup("refused");
}

static void lists_split_only_between_events(void **state)
{
    (void)state;
    assert_text(split(" cycles:u , page-faults"), "cycles:u ; page-faults");
    assert_text(split("cpu/event=1,umask=2/u,cpu/a=1,b/,x"), "cpu/event=1,umask=2/u ; cpu/a=1,b/ ; x");
    assert_text(split("a=x/y,b=z/w,c=u/k"), "a=x/y ; b=z/w ; c=u/k");
    assert_text(split("a=x/y,b=z/h,c"), "a=x/y ; b=z/h ; c");
    assert_text(split("a=x/y,cpu/e=1,u=2/"), "a=x/y ; cpu/e=1,u=2/");
    assert_text(split("a={cpu/e=1,u=2/}/x,b"), "a={cpu/e=1,u=2/}/x ; b");
    assert_text(split("X:u=1,cpu/e=1,u=2/"), "X:u=1 ; cpu/e=1,u=2/");
    const char *const empty[] = {"", " ", "a,", ",a", "a,,b"};
    for (size_t i = 0; i < COUNT_OF(empty); i++)
        assert_text(split(empty[i]), "refused");
}

static void numbers_have_separators(void **state)
{
    (void)state;
    assert_string_equal(number_integer(999).text, "999");
    assert_string_equal(number_integer(-1000).text, "-1,000");
    assert_string_equal(number_integer(LLONG_MIN).text, "-9,223,372,036,854,775,808");
    assert_string_equal(number_fixed(999999.999, 2).text, "1,000,000.00");
    assert_string_equal(number_fixed(NAN, 2).text, "-");
    assert_string_equal(number_fixed(-1e-9, 2).text, "0.00");
    assert_string_equal(number_fixed(-0.01, 2).text, "-0.01");
    assert_string_equal(number_fixed(1e300, 2).text, "1.000e+300");
    assert_string_equal(number_real(0.0012345).text, "0.00123");
    assert_string_equal(number_scaled(999999, "B/s").text, "1.00 MB/s");
}

static char *escaped(void (*escape)(FILE *, const char *), const char *text)
{
    char *result;
    size_t size;
    FILE *out = open_memstream(&result, &size);
    escape(out, text);
    fclose(out);
    return result;
}

static void text_stays_text(void **state)
{
    (void)state;
    assert_text(escaped(escape_csv, "plain"), "plain");
    assert_text(escaped(escape_csv, "a,\"b\"\n"), "\"a,\"\"b\"\"\n\"");
    assert_text(escaped(escape_csv, " =1+1"), "\"' =1+1\"");
    assert_text(escaped(escape_html, "<a b='&\">\1"), "&lt;a b=&#39;&amp;&quot;&gt;&#xfffd;");
    assert_text(escape_command((char *[]){"sh", "-c", "echo it's", "", NULL}), "sh -c 'echo it'\\''s' ''");
    assert_text(text_printable("\033[2Jé\xc2\x9b"), "\\x1b[2Jé\\x9b");
    /* An overlong form, a surrogate, and a character cut short. */
    assert_text(text_valid_utf8("\xc0\x80|\xed\xa0\x80|\xe2\x82"),
                "\ufffd\ufffd|\ufffd\ufffd\ufffd|\ufffd\ufffd");
}

static void tables_align_and_drop_empty_columns(void **state)
{
    (void)state;
    const char *const rows[][4] = {
        {"Name", "Unused", "N", ""}, {"é", "", "1,000", "ms"}, {"longer", "", "7", ""}};
    struct table *table = table_new("llru");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        (i ? table_row : table_heading)(table);
        for (size_t j = 0; j < 4; j++)
            table_cell(table, "%s", rows[i][j]);
    }
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    table_finish(table, out, 1);
    fclose(out);
    assert_text(text, " Name        N\n é       1,000 ms\n longer      7\n");
}

static void commands_are_not_wrapped(void **state)
{
    (void)state;
    assert_int_equal(text_line_length("run `a b c` now", 8), strlen("run"));
    assert_int_equal(text_line_length("`a b c` now", 4), strlen("`a b c`"));
    assert_int_equal(text_line_length("one ` two three", 9), strlen("one ` two"));
}

static void amounts_take_the_prefix_that_suits_them(void **state)
{
    (void)state;
    assert_string_equal(unit_amount(999999, "ns").text, "1.00 ms");
    assert_string_equal(unit_amount(7, "nanoseconds").text, "7 ns");
    assert_string_equal(unit_amount(7200, "s").text, "7,200.00 s");
    assert_string_equal(unit_amount(0x1p42, "2^-32 Joules").text, "1.02 kJ");
    assert_string_equal(unit_amount(1, "MiB").text, "1.05 MB");
    assert_string_equal(unit_amount(1234567, "count").text, "1,234,567");
    assert_string_equal(unit_amount(12, "packets").text, "12 packets");
    assert_string_equal(unit_amount(NAN, "ns").text, "-");
    assert_string_equal(unit_in_column(1500, "uJ").text, "0.002");
}

static void width_is_what_a_terminal_shows(void **state)
{
    (void)state;
    assert_int_equal(text_width("計算"), 4);
    assert_int_equal(text_width("e\u0301"), 1);
}

static void spread_survives_large_close_values(void **state)
{
    (void)state;
    struct spread spread = {0};
    for (int i = -1; i <= 1; i++)
        spread_add(&spread, 1e15 + 2 * i, (struct track){0});
    assert_true(spread.mean == 1e15 && spread_deviation(&spread) == 2 && spread.most - spread.least == 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_split_only_between_events),
        cmocka_unit_test(numbers_have_separators),
        cmocka_unit_test(text_stays_text),
        cmocka_unit_test(tables_align_and_drop_empty_columns),
        cmocka_unit_test(commands_are_not_wrapped),
        cmocka_unit_test(amounts_take_the_prefix_that_suits_them),
        cmocka_unit_test(width_is_what_a_terminal_shows),
        cmocka_unit_test(spread_survives_large_close_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
