/* Names, codes and listings on the kernel at hand, through the public API. */
#include "support/work.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static bool libpfm_is_loaded(void)
{
    char line[4096];
    bool found = false;
    FILE *const maps = fopen("/proc/self/maps", "r");
    assert_non_null(maps);
    while (fgets(line, sizeof line, maps))
        found |= strstr(line, "libpfm") != NULL;
    fclose(maps);
    return found;
}

/* Runs first: the library stays loaded once a name has needed it. */
static void common_names_need_no_libpfm(void **state)
{
    (void)state;
    assert_ok(PAPI_query_named_event("perf::TASK-CLOCK"));
    PAPI_query_named_event("PAPI_TOT_INS");
    PAPI_query_named_event("cycles:u");
    assert_false(libpfm_is_loaded());
}

static void names_come_back_as_spelt(void **state)
{
    (void)state;
    static const char *const names[] = {"TASK-CLOCK",   "perf::task-clock", "perf::TASK-CLOCK:u=1",
                                        "page-faults",  "cycles:uk",        "r11",
                                        "PAPI_TOT_CYC", "perf::LLC-LOADS"};
    char back[PAPI_MAX_STR_LEN];
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        assert_ok(PAPI_event_code_to_name(code_of(names[i]), back));
        assert_string_equal(back, names[i]);
        assert_int_equal(PAPI_get_event_component(code_of(names[i])), 0);
    }
    assert_int_equal(code_of("perf_event:::TASK-CLOCK"), code_of("TASK-CLOCK"));
    assert_int_equal(code_of("papi_tot_cyc"), PAPI_TOT_CYC);
}

static void a_long_name_never_overruns(void **state)
{
    (void)state;
    char name[200] = "task-clock", back[PAPI_MAX_STR_LEN + 1];
    for (size_t length = strlen(name); length < 180; length += 2)
        memcpy(name + length, ":u", 3);
    back[PAPI_MAX_STR_LEN] = '!';
    assert_refused(PAPI_event_code_to_name(code_of(name), back), PAPI_EBUF, "128 bytes");
    assert_int_equal(back[PAPI_MAX_STR_LEN], '!');
    PAPI_event_info_t info;
    assert_ok(PAPI_get_event_info(code_of(name), &info));
    assert_string_equal(info.symbol, name);
}

static void bad_names_and_codes_are_explained(void **state)
{
    (void)state;
    int code = 7;
    assert_refused(PAPI_event_name_to_code("PAPI_TOT_CYK", &code), PAPI_ENOEVNT,
                   "did you mean 'PAPI_TOT_CYC'");
    assert_refused(PAPI_event_name_to_code("page-fualts", &code), PAPI_ENOEVNT, "'perf::PAGE-FAULTS'");
    assert_refused(PAPI_event_name_to_code("taskclock:uk", &code), PAPI_ENOEVNT, "'perf::TASK-CLOCK'");
    assert_refused(PAPI_event_name_to_code("TOT_INS", &code), PAPI_ENOEVNT, "'PAPI_TOT_INS'");
    assert_refused(PAPI_event_name_to_code("ZZZZQQQQ", &code), PAPI_ENOEVNT, "tally list");
    assert_refused(PAPI_event_name_to_code("nothing:::x", &code), PAPI_ENOEVNT,
                   "no component is named 'nothing'");
    assert_refused(PAPI_event_name_to_code("task-clock:z", &code), PAPI_EATTR, "modifier 'z'");
    assert_refused(PAPI_event_name_to_code("", &code), PAPI_ENOEVNT, "empty");
    static char huge[100001];
    memset(huge, 'a', sizeof huge - 1);
    assert_refused(PAPI_query_named_event(huge), PAPI_ENOEVNT, "longer than 1023");
    assert_int_equal(code, 7);

    char name[PAPI_MAX_STR_LEN];
    PAPI_event_info_t info;
    const int codes[] = {0, -1, 12345, PAPI_NATIVE_MASK | 0xffffff, PAPI_UE_MASK};
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++) {
        assert_refused(PAPI_event_code_to_name(codes[i], name), PAPI_ENOEVNT, "no event has the code");
        assert_code(PAPI_get_event_info(codes[i], &info), PAPI_ENOEVNT);
        assert_code(PAPI_query_event(codes[i]), PAPI_ENOEVNT);
        assert_code(PAPI_get_event_component(codes[i]), PAPI_ENOEVNT);
    }
    assert_code(PAPI_get_event_info(PAPI_VEC_HP + 1, &info), PAPI_ENOTPRESET);
    assert_code(PAPI_event_name_to_code(NULL, &code), PAPI_EINVAL);
    assert_code(PAPI_event_name_to_code("cycles", NULL), PAPI_EINVAL);
    assert_code(PAPI_event_code_to_name(PAPI_TOT_CYC, NULL), PAPI_EINVAL);
    assert_code(PAPI_get_event_info(PAPI_TOT_CYC, NULL), PAPI_EINVAL);
    assert_code(PAPI_query_named_event(NULL), PAPI_EINVAL);
    assert_code(PAPI_enum_event(NULL, PAPI_ENUM_FIRST), PAPI_EINVAL);
    assert_code(tally_define_events(NULL, NULL), PAPI_EINVAL);
}

static void codes_outlast_shutdown_and_fork(void **state)
{
    const int code = code_of("Minor-Faults");
    PAPI_shutdown();
    assert_code(PAPI_query_event(code), PAPI_ENOINIT);
    assert_int_equal(library_up(state), 0);
    assert_ok(PAPI_query_event(code));
    const pid_t child = fork();
    if (child == 0)
        _exit(library_up(state) != 0 || PAPI_query_event(code) != PAPI_OK);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(code_of("Minor-Faults"), code);
}

static void natives_describe_themselves(void **state)
{
    (void)state;
    PAPI_event_info_t info;
    assert_ok(PAPI_get_event_info(code_of("task-clock"), &info));
    assert_string_equal(info.units, "ns");
    assert_contains(info.long_descr, "kernel, whatever the domain");
    assert_string_equal(info.short_descr, "Time that the thread spent running");
    assert_string_equal(info.derived, "");
    assert_int_equal(info.count, 0);
}

static long long count_once(int code)
{
    int set = PAPI_NULL;
    long long value;
    assert_ok(PAPI_create_eventset(&set));
    assert_ok(PAPI_add_event(set, code));
    assert_ok(PAPI_start(set));
    for (volatile int i = 0; i < 2000;)
        i = i + 1;
    assert_ok(PAPI_stop(set, &value));
    assert_ok(PAPI_cleanup_eventset(set));
    assert_ok(PAPI_destroy_eventset(&set));
    return value;
}

/* The emulator has stall events, and truly never stalls. */
static void whatever_is_listed_counts(void **state)
{
    (void)state;
    const bool emulated = pmu_emulated();
    int code = PAPI_NATIVE_MASK, count = 0, hardware = 0;
    do {
        PAPI_event_info_t info;
        assert_ok(PAPI_get_event_info(code, &info));
        assert_int_equal(code_of(info.symbol), code);
        assert_true(info.long_descr[0]);
        const long long value = count_once(code);
        count++;
        if (!emulated || strstr(info.long_descr, "PERF_COUNT_SW") || strcasestr(info.long_descr, "stall"))
            continue;
        hardware++;
        if (value < 2000)
            fail_msg("%s is offered, and counted %lld", info.symbol, value);
    } while (PAPI_enum_event(&code, PAPI_ENUM_EVENTS) == PAPI_OK);
    assert_int_equal(count, PAPI_get_component_info(0)->num_native_events);
    assert_true(count >= (perf_event_works() ? 15 : 10));
    assert_true(!emulated || hardware >= 7);
}

static void a_tracepoint_counts_exactly(void **state)
{
    (void)state;
    int set = PAPI_NULL;
    long long calls;
    assert_ok(PAPI_create_eventset(&set));
    if (PAPI_add_named_event(set, "syscalls:sys_enter_getppid") != PAPI_OK)
        skip_because(tally_last_error());
    assert_ok(PAPI_start(set));
    for (int i = 0; i < 100; i++)
        getppid();
    assert_ok(PAPI_stop(set, &calls));
    assert_int_equal(calls, 100);
}

enum { THREADS = 4, SPELLINGS = 300 };

static void *spellings_look_up(void *codes)
{
    for (int i = 0; i < SPELLINGS; i++) {
        char name[64];
        snprintf(name, sizeof name, "task-clock:period=%d", i);
        if (PAPI_event_name_to_code(name, (int *)codes + i) != PAPI_OK)
            return NULL;
    }
    return codes;
}

static void racing_threads_get_the_same_codes(void **state)
{
    (void)state;
    static int codes[THREADS][SPELLINGS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, spellings_look_up, codes[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
        assert_memory_equal(codes[i], codes[0], sizeof codes[0]);
    }
    assert_int_not_equal(codes[0][0], codes[0][SPELLINGS - 1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        library_test(common_names_need_no_libpfm),       library_test(names_come_back_as_spelt),
        library_test(a_long_name_never_overruns),        library_test(bad_names_and_codes_are_explained),
        library_test(codes_outlast_shutdown_and_fork),   library_test(natives_describe_themselves),
        library_test(whatever_is_listed_counts),         library_test(a_tracepoint_counts_exactly),
        library_test(racing_threads_get_the_same_codes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
