/* Names, codes and availability on the real kernel. */
#include "core/offered.h"
#include "support/work.h"

#include <stdio.h>
#include <string.h>

static void whatever_is_offered_counts(void **state)
{
    (void)state;
    assert_int_equal(offers_check() > 0, pmu_present());
}

static void every_spelling_of_an_event_counts_and_comes_back(void **state)
{
    (void)state;
    static const char *const names[] = {
        "page-faults",
        "faults",
        "page-faults:u",
        "PAGE-FAULTS",
        "perf::PAGE-FAULTS",
        "perf::page-faults",
        "perf::FAULTS:u",
        "perf::PAGE-FAULTS:u=1",
        "perf::PAGE-FAULTS:u=1:k=0",
        "PERF_COUNT_SW_PAGE_FAULTS",
        "perf::PERF_COUNT_SW_PAGE_FAULTS_MIN",
    };
    char name[PAPI_MAX_STR_LEN];
    for (int i = 0; i < LENGTH(names); i++) {
        assert_ok(PAPI_event_code_to_name(code_of(names[i]), name));
        assert_string_equal(name, names[i]);
        assert_int_equal(code_of(names[i]), code_of(name));
        assert_int_equal(PAPI_get_event_component(code_of(name)), 0);
        const int set = set_of(name);
        assert_ok(PAPI_start(set));
        pages_touch(PAGES);
        assert_faults(set_stop(set), PAGES);
    }
    assert_ok(PAPI_event_code_to_name(code_of("perf_event:::perf::TASK-CLOCK"), name));
    assert_string_equal(name, "perf::TASK-CLOCK");
}

static void a_name_never_overruns_128_bytes(void **state)
{
    (void)state;
    char name[400] = "perf::TASK-CLOCK", buffer[PAPI_MAX_STR_LEN + 1];
    for (size_t length = strlen(name); length < 200; length += 4) {
        memcpy(name + length, ":u=1", 5);
        int code;
        if (PAPI_event_name_to_code(name, &code) != PAPI_OK)
            continue;
        buffer[PAPI_MAX_STR_LEN] = '#';
        assert_code(PAPI_event_code_to_name(code, buffer),
                    strlen(name) < PAPI_MAX_STR_LEN ? PAPI_OK : PAPI_EBUF);
        assert_int_equal(buffer[PAPI_MAX_STR_LEN], '#');
    }
}

static void info_tells_natives_and_unavailable_presets_apart(void **state)
{
    (void)state;
    static PAPI_event_info_t info;
    assert_ok(PAPI_get_event_info(code_of("task-clock"), &info));
    assert_string_equal(info.symbol, "task-clock");
    assert_true(info.count == 0 && info.derived[0] == '\0' && info.long_descr[0]);

    assert_int_equal(code_of("PAPI_BTAC_M"), PAPI_BTAC_M);
    assert_ok(PAPI_get_event_info(PAPI_BTAC_M, &info));
    assert_string_equal(info.symbol, "PAPI_BTAC_M");
    assert_int_equal(info.count, 0);
    assert_code(PAPI_query_event(PAPI_BTAC_M), PAPI_ENOEVNT);
}

static void a_walk_from_the_bare_mask_sees_every_native_event(void **state)
{
    (void)state;
    int first = PAPI_NATIVE_MASK, bare = PAPI_NATIVE_MASK, result;
    assert_ok(PAPI_enum_event(&first, PAPI_ENUM_FIRST));
    do {
        char names[2][PAPI_MAX_STR_LEN];
        assert_ok(PAPI_event_code_to_name(first, names[0]));
        assert_ok(PAPI_event_code_to_name(bare, names[1]));
        assert_string_equal(names[0], names[1]);
        result = PAPI_enum_event(&first, PAPI_ENUM_EVENTS);
        assert_code(PAPI_enum_event(&bare, PAPI_ENUM_EVENTS), result);
    } while (result == PAPI_OK);
    assert_int_equal(result, PAPI_ENOEVNT);
}

static void an_unknown_name_brings_the_nearest(void **state)
{
    (void)state;
    assert_refused(PAPI_query_named_event("PAPI_TOT_CYCC"), PAPI_ENOEVNT, "PAPI_TOT_CYCC");
    assert_contains(strstr(tally_last_error(), "PAPI_TOT_CYCC") + 1, "PAPI_TOT_CYC");
    assert_code(PAPI_add_named_event(set_new(), "page-falts"), PAPI_ENOEVNT);
    if (!strcasestr(tally_last_error(), "page-faults"))
        fail_msg("no suggestion in: %s", tally_last_error());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        library_test(whatever_is_offered_counts),
        library_test(every_spelling_of_an_event_counts_and_comes_back),
        library_test(a_name_never_overruns_128_bytes),
        library_test(info_tells_natives_and_unavailable_presets_apart),
        library_test(a_walk_from_the_bare_mask_sees_every_native_event),
        library_test(an_unknown_name_brings_the_nearest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
