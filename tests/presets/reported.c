/* On a real or emulated PMU: cycles and instructions count, and nothing is offered that cannot. */
#include "support/pmu.h"

#include <ctype.h>
#include <glob.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TURNS = 1000000 };

static bool sysfs_has(const char *pattern, const char *name)
{
    char path[256];
    glob_t found;
    snprintf(path, sizeof path, "/sys/bus/event_source/devices/%s%s", pattern, name);
    for (char *letter = path; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    const bool exists = glob(path, 0, NULL, &found) == 0;
    globfree(&found);
    return exists;
}

static bool is_arm(void)
{
    return sysfs_has("arm*/events/", "cpu_cycles");
}

/* Asks sysfs, so that a library which wrongly offers nothing fails rather than skips. */
static void require_core_pmu(void)
{
    if (!is_arm() && !sysfs_has("cpu*/events/", "instructions"))
        skip_because("this machine has no core PMU");
    if (PAPI_query_event(PAPI_TOT_CYC) == PAPI_EPERM)
        skip_because("this user may not count");
}

static long long count_loop(int code)
{
    int set = PAPI_NULL;
    long long value = -1;
    assert_ok(PAPI_create_eventset(&set));
    assert_ok(PAPI_add_event(set, code));
    assert_ok(PAPI_start(set));
    for (volatile int turn = 0; turn < TURNS; turn++)
        continue;
    assert_ok(PAPI_stop(set, &value));
    assert_ok(PAPI_cleanup_eventset(set));
    assert_ok(PAPI_destroy_eventset(&set));
    return value;
}

static void cycles_and_instructions_count(void **state)
{
    (void)state;
    require_core_pmu();
    skip_on(pmu_counting_flaw(2));
    assert_in_range(count_loop(PAPI_TOT_INS), 3 * TURNS, 50 * TURNS);
    assert_in_range(count_loop(PAPI_TOT_CYC), TURNS / 2, 1000 * TURNS);
}

/* An event that no PMU can report must at least be on one that counts more than an emulator. */
static void assert_reported(const char *preset, const char *native)
{
    const char *number = strstr(native, "event="), *label = strstr(native, "name=");
    if (!number || !label) {
        assert_true(strstr(native, "CYCLES") || strstr(native, "INSTRUCTIONS"));
        return;
    }
    char name[PAPI_MAX_STR_LEN];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(label + 5, "/"), label + 5);
    const bool common = (strtoul(number + 6, NULL, 0) & ~0x403fUL) == 0;
    if (!sysfs_has("arm*/events/", common ? name : "inst_spec"))
        fail_msg("%s is offered, but the PMU does not report %s", preset, name);
}

static void what_is_offered_is_reported_and_counts(void **state)
{
    (void)state;
    static PAPI_event_info_t info;
    require_core_pmu();
    for (int index = 0; index <= PAPI_VEC_HP_idx; index++) {
        const int code = PAPI_PRESET_MASK | index;
        assert_ok(PAPI_get_event_info(code, &info));
        if (PAPI_query_event(code) != PAPI_OK) {
            assert_int_equal(info.count, 0);
            continue;
        }
        for (unsigned i = 0; is_arm() && i < info.count; i++)
            assert_reported(info.symbol, info.name[i]);
        const long long value = count_loop(code);
        print_message("%-12s %12lld  %s\n", info.symbol, value, info.name[0]);
        /* A difference of two events that this loop hardly causes is noise, of either sign: the terms are
         * counted at different places in the CPU, and read one after another. */
        const bool subtracts = strcmp(info.derived, "DERIVED_SUB") == 0 || strchr(info.postfix, '-');
        assert_in_range(subtracts ? llabs(value) : value, 0, 1000LL * TURNS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        library_test(cycles_and_instructions_count),
        library_test(what_is_offered_is_reported_and_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
