/* Wrong arguments and calls at the wrong time give errors, and never a crash. */
#include "support/work.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define assert_error(call) assert_between(call, -PAPI_NUM_ERRORS + 1, -1)

static void handler(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
}

/* Every call that takes a set. */
static void set_calls_give(int set, int expected)
{
    long long values[4] = {0};
    int code = PAPI_TOT_CYC, number = 1;
    unsigned short buckets[4];
    assert_code(PAPI_add_event(set, code), expected);
    assert_code(PAPI_add_events(set, &code, 1), expected);
    assert_code(PAPI_add_named_event(set, "page-faults"), expected);
    assert_code(PAPI_remove_event(set, code), expected);
    assert_code(PAPI_remove_events(set, &code, 1), expected);
    assert_code(PAPI_remove_named_event(set, "page-faults"), expected);
    assert_code(PAPI_list_events(set, &code, &number), expected);
    assert_code(PAPI_num_events(set), expected);
    assert_code(PAPI_state(set, &number), expected);
    assert_code(PAPI_assign_eventset_component(set, 0), expected);
    assert_code(PAPI_get_eventset_component(set), expected);
    assert_code(PAPI_start(set), expected);
    assert_code(PAPI_read(set, values), expected);
    assert_code(PAPI_read_ts(set, values, &values[1]), expected);
    assert_code(PAPI_accum(set, values), expected);
    assert_code(PAPI_write(set, values), expected);
    assert_code(PAPI_reset(set), expected);
    assert_code(PAPI_stop(set, values), expected);
    assert_code(PAPI_attach(set, getpid()), expected);
    assert_code(PAPI_detach(set), expected);
    assert_code(PAPI_set_multiplex(set), expected);
    assert_code(PAPI_get_multiplex(set), expected);
    assert_code(set_inherit(set), expected);
    assert_code(set_domain(set, PAPI_DOM_USER), expected);
    assert_code(PAPI_overflow(set, code, 10, 0, handler), expected);
    assert_code(PAPI_get_overflow_event_index(set, 1, &code, &number), expected);
    assert_code(PAPI_profil(buckets, sizeof buckets, NULL, 2, set, code, 10, 0), expected);
    assert_code(tally_read(set, values, NULL, NULL), expected);
    assert_code(tally_start_on_exec(set), expected);
    assert_code(tally_overflow_losses(set, values, NULL), expected);
    assert_code(PAPI_cleanup_eventset(set), expected);
    assert_code(PAPI_destroy_eventset(&set), expected);
}

static void nothing_works_without_init(void)
{
    static PAPI_event_info_t info;
    char name[PAPI_MAX_STR_LEN];
    int code = PAPI_TOT_CYC;
    set_calls_give(0, PAPI_ENOINIT);
    assert_refused(PAPI_create_eventset(&(int){PAPI_NULL}), PAPI_ENOINIT, "PAPI_library_init");
    assert_code(PAPI_event_name_to_code("page-faults", &code), PAPI_ENOINIT);
    assert_code(PAPI_query_event(code), PAPI_ENOINIT);
    assert_code(PAPI_query_named_event("page-faults"), PAPI_ENOINIT);
    assert_code(PAPI_enum_event(&code, PAPI_ENUM_FIRST), PAPI_ENOINIT);
    assert_code(PAPI_get_event_info(PAPI_NATIVE_MASK, &info), PAPI_ENOINIT);
    assert_code(PAPI_event_code_to_name(PAPI_NATIVE_MASK, name), PAPI_ENOINIT);
    assert_code(PAPI_register_thread(), PAPI_ENOINIT);
    assert_code(PAPI_set_thr_specific(PAPI_USR1_TLS, name), PAPI_ENOINIT);
    assert_code(PAPI_set_domain(PAPI_DOM_USER), PAPI_ENOINIT);
}

static void calls_before_init_and_after_shutdown(void **state)
{
    (void)state;
    nothing_works_without_init();
    assert_int_equal(library_up(NULL), 0);
    const int set = set_of("page-faults");
    assert_ok(PAPI_start(set));
    PAPI_shutdown();
    nothing_works_without_init();
    assert_int_equal(library_up(NULL), 0);
    set_calls_give(set, PAPI_ENOEVST);
}

static void handles_that_are_stale_or_made_up(void **state)
{
    (void)state;
    static const int handles[] = {PAPI_NULL, 0, 63, 64, 100000, INT_MAX, INT_MIN, -2};
    for (int i = 0; i < LENGTH(handles); i++)
        set_calls_give(handles[i], PAPI_ENOEVST);
    const int stale = set_of("page-faults");
    set_free(stale);
    for (int i = 0; i < 255; i++) {
        const int fresh = set_new();
        assert_code(PAPI_num_events(stale), PAPI_ENOEVST);
        set_free(fresh);
    }
    set_calls_give(stale, PAPI_ENOEVST);
    assert_code(PAPI_create_eventset(&(int){7}), PAPI_EINVAL);
}

static void null_pointers(void **state)
{
    (void)state;
    const int set = set_of("page-faults");
    int code = code_of("page-faults"), one = 1;
    long long value;
    assert_code(PAPI_create_eventset(NULL), PAPI_EINVAL);
    assert_code(PAPI_destroy_eventset(NULL), PAPI_EINVAL);
    assert_code(PAPI_add_named_event(set, NULL), PAPI_EINVAL);
    assert_code(PAPI_remove_named_event(set, NULL), PAPI_EINVAL);
    assert_code(PAPI_add_events(set, NULL, 1), PAPI_EINVAL);
    assert_code(PAPI_remove_events(set, NULL, 1), PAPI_EINVAL);
    assert_code(PAPI_list_events(set, NULL, &one), PAPI_EINVAL);
    assert_code(PAPI_list_events(set, &code, NULL), PAPI_EINVAL);
    assert_code(PAPI_state(set, NULL), PAPI_EINVAL);
    assert_code(PAPI_event_name_to_code(NULL, &code), PAPI_EINVAL);
    assert_code(PAPI_event_name_to_code("page-faults", NULL), PAPI_EINVAL);
    assert_code(PAPI_event_code_to_name(code, NULL), PAPI_EINVAL);
    assert_code(PAPI_get_event_info(code, NULL), PAPI_EINVAL);
    assert_code(PAPI_query_named_event(NULL), PAPI_EINVAL);
    assert_code(PAPI_enum_event(NULL, PAPI_ENUM_FIRST), PAPI_EINVAL);
    assert_code(PAPI_enum_cmp_event(NULL, PAPI_ENUM_FIRST, 0), PAPI_EINVAL);
    assert_error(PAPI_get_component_index(NULL));
    assert_error(PAPI_disable_component_by_name(NULL));
    assert_code(PAPI_thread_init(NULL), PAPI_EINVAL);
    assert_code(PAPI_list_threads(NULL, NULL), PAPI_EINVAL);
    assert_code(PAPI_get_thr_specific(PAPI_USR1_TLS, NULL), PAPI_EINVAL);
    assert_code(PAPI_get_thr_specific(PAPI_USR1_TLS | PAPI_TLS_ALL_THREADS, NULL), PAPI_EINVAL);
    assert_code(PAPI_get_dmem_info(NULL), PAPI_EINVAL);
    assert_code(tally_define_events(NULL, NULL), PAPI_EINVAL);
    assert_code(PAPI_overflow(set, code, 10, 0, NULL), PAPI_EINVAL);
    assert_code(PAPI_get_overflow_event_index(set, 1, NULL, &one), PAPI_EINVAL);
    assert_code(PAPI_get_overflow_event_index(set, 1, &code, NULL), PAPI_EINVAL);
    assert_code(PAPI_profil(NULL, 100, NULL, 2, set, code, 10, 0), PAPI_EINVAL);
    assert_code(PAPI_sprofil(NULL, 1, set, code, 10, 0), PAPI_EINVAL);
    for (int option = -1; option < 40; option++) {
        assert_error(PAPI_set_opt(option, NULL));
        PAPI_get_opt(option, NULL); /* some return a number */
    }
    assert_ok(PAPI_start(set));
    assert_code(PAPI_read(set, NULL), PAPI_EINVAL);
    assert_code(PAPI_read_ts(set, NULL, &value), PAPI_EINVAL);
    assert_code(PAPI_read_ts(set, &value, NULL), PAPI_EINVAL);
    assert_code(PAPI_accum(set, NULL), PAPI_EINVAL);
    assert_code(PAPI_write(set, NULL), PAPI_EINVAL);
    pages_touch(PAGES);
    assert_faults(set_stop(set), PAGES);
}

static void numbers_out_of_range(void **state)
{
    (void)state;
    static PAPI_event_info_t info;
    static const int codes[] = {0, 1, -1, INT_MAX, PAPI_PRESET_MASK | 500, PAPI_NATIVE_MASK | 0xffffff};
    const int set = set_of("page-faults");
    char name[PAPI_MAX_STR_LEN];
    for (int i = 0; i < LENGTH(codes); i++) {
        assert_error(PAPI_add_event(set, codes[i]));
        assert_error(PAPI_remove_event(set, codes[i]));
        assert_error(PAPI_query_event(codes[i]));
        assert_error(PAPI_get_event_info(codes[i], &info));
        assert_error(PAPI_event_code_to_name(codes[i], name));
        assert_error(PAPI_get_event_component(codes[i]));
        assert_error(PAPI_overflow(set, codes[i], 10, 0, handler));
    }
    int code = code_of("task-clock");
    assert_code(PAPI_add_events(set, &code, -1), PAPI_EINVAL);
    assert_code(PAPI_list_events(set, &code, &(int){-1}), PAPI_EINVAL);
    assert_code(PAPI_overflow(set, code_of("page-faults"), -1, 0, handler), PAPI_EINVAL);
    assert_error(PAPI_enum_cmp_event(&code, PAPI_ENUM_FIRST, 1000));
    assert_error(PAPI_enum_event(&code, 1000));
    assert_error(PAPI_num_cmp_hwctrs(-1));
    assert_code(PAPI_lock(PAPI_NUM_LOCK), PAPI_EINVAL);
    assert_code(PAPI_unlock(-1), PAPI_EINVAL);
    assert_code(PAPI_set_thr_specific(PAPI_NUM_TLS + 1, name), PAPI_EINVAL);
    assert_code(PAPI_get_thr_specific(-1, &(void *){NULL}), PAPI_EINVAL);
    assert_code(PAPI_set_domain(0), PAPI_EINVAL);
    assert_code(PAPI_set_domain(0x100), PAPI_EINVAL);
    assert_code(PAPI_set_granularity(0), PAPI_EINVAL);
    assert_code(PAPI_set_granularity(PAPI_GRN_THR | PAPI_GRN_SYS), PAPI_EINVAL);
    assert_error(PAPI_attach(set, 0x7ffffff0));
    assert_error(PAPI_attach(set, 1UL << 32 | getpid())); /* must not be cut down to 32 bits */
    assert_error(PAPI_set_opt(PAPI_CPU_ATTACH, &(PAPI_option_t){.cpu = {set, 1 << 30}}));
    assert_int_equal(set_state(set), PAPI_STOPPED);
    assert_ok(PAPI_start(set));
    pages_touch(PAGES);
    assert_faults(set_stop(set), PAGES);
}

static void names_of_100000_characters(void **state)
{
    (void)state;
    enum { SIZE = 100000 };
    static const char *const starts[] = {
        "",  "perf::", "perf::TASK-CLOCK:", "PAPI_", "perf_event:::", "cpu/", "software/config=",
        "r", "sched:"};
    static const char fillers[] = "a1:/%";
    static char name[SIZE + 1];
    const int set = set_new();
    for (int i = 0; i < LENGTH(starts) * (LENGTH(fillers) - 1); i++) {
        memset(name, fillers[i / LENGTH(starts)], SIZE);
        memcpy(name, starts[i % LENGTH(starts)], strlen(starts[i % LENGTH(starts)]));
        assert_error(PAPI_event_name_to_code(name, &(int){0}));
        assert_error(PAPI_query_named_event(name));
        assert_error(PAPI_add_named_event(set, name));
        assert_between(strlen(tally_last_error()), 10, PAPI_HUGE_STR_LEN);
        assert_error(PAPI_remove_named_event(set, name));
        assert_error(PAPI_get_component_index(name));
    }
    assert_error(PAPI_add_named_event(set, ""));
    assert_refused(PAPI_add_named_event(set, "%s%n%s"), PAPI_ENOEVNT, "%s%n%s");
    assert_int_equal(PAPI_num_events(set), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(calls_before_init_and_after_shutdown, library_down),
        library_test(handles_that_are_stale_or_made_up),
        library_test(null_pointers),
        library_test(numbers_out_of_range),
        library_test(names_of_100000_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
