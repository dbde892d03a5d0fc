/* The reader of JSON records: all of RFC 8259, and nothing else. */
#include "os/json.h"
#include "support/check.h"

#include <stdio.h>
#include <string.h>

static char seen[1024];

static int record_note(const struct json_record *record, void *context)
{
    (void)context;
    for (int i = 0; i <= record->count; i++) {
        const size_t length = strlen(seen);
        if (i < record->count)
            snprintf(seen + length, sizeof seen - length, "%s=%s ", record->fields[i].key,
                     record->fields[i].value);
        else
            snprintf(seen + length, sizeof seen - length, ";");
    }
    return PAPI_OK;
}

static int scan(const char *text)
{
    seen[0] = '\0';
    return json_read_records(text, strlen(text), "f", "Events", record_note, NULL);
}

static void records_are_found_in_both_layouts(void **state)
{
    (void)state;
    assert_ok(
        scan("[{\"a\":\"x\",\"n\":-1.5e3,\"t\":true,\"in\":{\"z\":[{\"q\":1}]},\"b\":0}, 5, [{}], {}]"));
    assert_string_equal(seen, "a=x n=-1.5e3 t=true in={ b=0 ;;");
    assert_ok(scan(
        "\xef\xbb\xbf{\"Header\":{\"v\":1},\"More\":[{\"c\":1}],\r\n\t\"Events\":[{\"a\":1},{\"b\":2}]}\n"));
    assert_string_equal(seen, "a=1 ;b=2 ;");
}

static void escapes_are_decoded(void **state)
{
    (void)state;
    assert_ok(scan("[{\"a\":\"\\\"\\\\\\/\\t\\u0041\\u00e9\\u20ac\\ud83d\\ude00\\ud800\\u0000\"}]"));
    assert_string_equal(seen, "a=\"\\/\tA\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80\xef\xbf\xbd\xef\xbf\xbd ;");
}

static void bad_text_visits_nothing(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "",
        "[{\"a\":1},]",
        "[{\"a\":1,}]",
        "[{a:1}]",
        "[{\"a\" 1}]",
        "[{\"a\":01}]",
        "[{\"a\":1.}]",
        "[{\"a\":-}]",
        "[{\"a\":\"\\x\"}]",
        "[{\"a\":\"\\u12\"}]",
        "[{\"a\":\"\n\"}]",
        "[{\"a\":1}",
        "[{\"a\":1}] x",
        "[{\"a\":tru}]",
        "[\"\\",
        "[{\"a\":1}{}]",
        "// note\n[]",
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        check_code(scan(texts[i]), PAPI_EINVAL, texts[i], __FILE__, __LINE__);
        assert_string_equal(seen, "");
    }
    assert_refused(scan("[\n{\"a\":1}\n{}]"), PAPI_EINVAL, "f:3: expected ',' or ']'");
    assert_refused(json_read_records("[]\0[", 4, "f", "", record_note, NULL), PAPI_EINVAL, "more follows");
    static char deep[100000];
    memset(deep, '[', sizeof deep - 1);
    assert_refused(scan(deep), PAPI_EINVAL, "more than 32 deep");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_are_found_in_both_layouts),
        cmocka_unit_test(escapes_are_decoded),
        cmocka_unit_test(bad_text_visits_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
