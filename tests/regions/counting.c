/* What regions count and keep, on the real kernel's software events. */
#include "scene.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FAULTS   "perf::PAGE-FAULTS"
#define COUNTING "PAPI_EVENTS=perf::TASK-CLOCK," FAULTS
#define TOTALS   COUNTING " TALLY_REGIONS=totals"

/* Page faults that the scene's own code and stack may take. */
enum { SLACK = 12 };

static void nested(void)
{
    begin("outer");
    pages_touch(100);
    for (int i = 1; i <= 3; i++) {
        begin("inner");
        pages_touch(200 * i);
        expect(PAPI_hl_read("inner") == PAPI_OK);
        pages_touch(50);
        expect(PAPI_hl_read("outer") == PAPI_OK);
        end("inner");
    }
    end("outer");
}

static void test_nested_regions_count_their_own_faults(void **state)
{
    (void)state;
    skip_if_sanitized();
    play(COUNTING, "nested");
    assert_string_equal(outcome.err, "");
    json_t *const root = report();
    assert_string_equal(json_string_value(at(root, "tally/format")), "1");
    assert_string_equal(json_string_value(at(root, "event_definitions/" FAULTS "/component")), "perf_event");
    assert_between(count(root, "outer", FAULTS), 1450, 1450 + SLACK);
    assert_is(number(at(root, "threads/0/regions/0/parent_region_id")), -1);
    assert_between(number(at(root, "threads/0/regions/0/" FAULTS "/read_2")), 800, 800 + SLACK);
    for (int i = 1; i <= 3; i++) {
        json_t *const inner = at(root, "threads/0/regions/%d", i);
        assert_is(number(at(inner, "parent_region_id")), 0);
        assert_between(number(at(inner, FAULTS "/read_1")), 200 * i, 200 * i + SLACK);
        assert_between(number(at(inner, FAULTS "/region_value")), 200 * i + 50, 200 * i + 50 + SLACK);
        assert_null(at(inner, FAULTS "/read_2"));
    }
    assert_true(count(root, "outer", "real_time_nsec") > count(root, "inner", "real_time_nsec"));
    assert_true(count(root, "outer", "cycles") > 0);
}

static void test_totals_keep_sum_least_and_most(void **state)
{
    (void)state;
    skip_if_sanitized();
    play(TOTALS, "nested");
    json_t *const root = report(), *const inner = region(root, "inner");
    assert_int_equal(regions_named(root, "inner"), 1);
    assert_is(number(at(inner, "region_count")), 3);
    assert_is(number(at(inner, "parent_region_id")), 0);
    assert_between(number(at(inner, FAULTS "/region_value")), 1350, 1350 + SLACK);
    assert_between(number(at(inner, FAULTS "/min")), 250, 250 + SLACK);
    assert_between(number(at(inner, FAULTS "/max")), 650, 650 + SLACK);
}

static void test_instant_events_are_read_at_the_end(void **state)
{
    (void)state;
    play("PAPI_EVENTS=' " FAULTS "=instant , perf::MINOR-FAULTS=delta,'", "nested");
    json_t *const root = report();
    assert_string_equal(json_string_value(at(root, "event_definitions/" FAULTS "/type")), "instant");
    assert_true(number(at(root, "threads/0/regions/3/" FAULTS "/region_value")) >= 1450);
    assert_between(number(at(root, "threads/0/regions/3/perf::MINOR-FAULTS/region_value")), 650, 1000);
}

static void test_bad_events_are_named_and_the_rest_go_on(void **state)
{
    (void)state;
    play("PAPI_EVENTS=NO_SUCH_EVENT," FAULTS "," FAULTS, "nested");
    assert_contains(outcome.err, "NO_SUCH_EVENT");
    assert_contains(outcome.err, "in the list already");
    assert_int_equal(json_object_size(at(report(), "event_definitions")), 1);

    play("PAPI_EVENTS=software/config=2,name=x/up,no/such,software/config=5,name=y/H", "nested");
    assert_contains(outcome.err, "without no/such from");
    assert_int_equal(json_object_size(at(report(), "event_definitions")), 2);

    play("PAPI_EVENTS=NO_SUCH_EVENT", "nested");
    assert_contains(outcome.err, "default events");
    assert_true(count(report(), "outer", "perf::TASK-CLOCK") > 0);
}

static void test_defaults_work_quietly(void **state)
{
    (void)state;
    play("", "nested");
    assert_string_equal(outcome.err, "");
    assert_string_equal(outcome.out, "");
    assert_true(count(report(), "outer", "perf::TASK-CLOCK") > 0);
}

static void test_switches(void **state)
{
    (void)state;
    play("PAPI_EVENTS=NONE", "nested");
    assert_int_equal(paths_count("*"), 0);

    play(COUNTING " PAPI_REPORT=1 PAPI_HL_VERBOSE=1 PAPI_MULTIPLEX=1", "nested");
    assert_contains(outcome.err, "regions count " FAULTS);
    assert_true(json_equal(at(json_printed(), "threads"), at(report(), "threads")));
    assert_between(count(report(), "inner", FAULTS), 250, 500);
}

static void *lone_end(void *unused)
{
    expect(PAPI_hl_region_end("a") == PAPI_EMISC);
    return unused;
}

static void misuse(void)
{
    expect(PAPI_hl_region_end("a") == PAPI_EMISC);
    expect(PAPI_hl_read("a") == PAPI_EMISC);
    expect(PAPI_hl_stop() == PAPI_ENOEVNT);
    expect(PAPI_hl_region_begin(NULL) == PAPI_EINVAL);
    errno = EDOM;
    begin("a");
    expect(errno == EDOM);
    expect(PAPI_is_initialized() == (PAPI_LOW_LEVEL_INITED | PAPI_THREAD_LEVEL_INITED));
    begin("b");
    expect(PAPI_hl_region_end("a") == PAPI_EINVAL && strstr(tally_last_error(), "'b'"));
    pthread_t thread;
    expect(pthread_create(&thread, NULL, lone_end, NULL) == 0 && pthread_join(thread, NULL) == 0);
    static char name[65537];
    memset(name, 'x', sizeof name - 1);
    expect(PAPI_hl_region_begin(name) == PAPI_EINVAL);
    end("b");
    end("a");
    expect(PAPI_hl_region_end("a") == PAPI_EINVAL);
    expect(PAPI_hl_stop() == PAPI_OK);
    expect(PAPI_hl_stop() == PAPI_ENOEVNT);
    repeat("c", 1);
}

static void test_a_mistake_loses_nothing(void **state)
{
    (void)state;
    play(COUNTING, "misuse");
    assert_int_equal(json_object_size(at(report(), "threads/0/regions")), 3);
}

static const char *const names[][2] = {
    {"", ""},
    {"\"quoted\" \\ back\\u0000slash", "\"quoted\" \\ back\\u0000slash"},
    {"tab\tline\nbell\a\x7f", "tab\tline\nbell\a\x7f"},
    {"caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x98\x80", "caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x98\x80"},
    {"\xff \xc0\x80 \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82",
     "\\xff \\xc0\\x80 \\xed\\xa0\\x80 \\xf4\\x90\\x80\\x80 \\xe2\\x82"},
    {"%s%n", "%s%n"},
};
static char long_name[65536];

static void odd_names(void)
{
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        repeat(names[i][0], 1);
    memset(long_name, '"', sizeof long_name - 1);
    repeat(long_name, 5);
    char reused[] = "first";
    begin(reused);
    strcpy(reused, "other"); // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
    end("first");
}

static void test_any_name_gives_valid_json(void **state)
{
    (void)state;
    memset(long_name, '"', sizeof long_name - 1);
    for (int totals = 0; totals < 2; totals++) {
        play(totals ? TOTALS : COUNTING, "odd_names");
        json_t *const root = report();
        for (size_t i = 0; i < sizeof names / sizeof *names; i++)
            assert_int_equal(regions_named(root, names[i][1]), 1);
        assert_int_equal(regions_named(root, long_name), totals ? 1 : 5);
        assert_non_null(region(root, "first"));
    }
}

enum { DEPTH = 15000 };

static void deep(void)
{
    for (int i = 0; i < DEPTH; i++)
        begin("level");
    for (int i = 0; i < DEPTH; i++)
        end("level");
}

static void test_regions_nest_deeply(void **state)
{
    (void)state;
    for (int totals = 0; totals < 2; totals++) {
        play(totals ? "PAPI_EVENTS=" FAULTS " TALLY_REGIONS=totals" : "PAPI_EVENTS=" FAULTS, "deep");
        json_t *const root = report();
        assert_int_equal(regions_named(root, "level"), DEPTH);
        for (int i = 0; i < DEPTH; i += 97)
            assert_is(number(at(root, "threads/0/regions/%d/parent_region_id", i)), i - 1);
    }
}

static long resident_kb(void)
{
    PAPI_dmem_info_t memory;
    expect(PAPI_get_dmem_info(&memory) == PAPI_OK);
    return memory.high_water_mark;
}

enum { MANY = 24000 };

/* Every call has a long name of its own, which is the worst case for both modes: 7 MB in all. */
static void many(void)
{
    repeat("warm", 1);
    const long before = resident_kb();
    begin("outer");
    for (int i = 0; i < MANY; i++) {
        char name[256];
        snprintf(name, sizeof name, "call %0250d", i);
        repeat(name, 1);
        if (i % (MANY / 4) == 0)
            expect(PAPI_hl_read("outer") == PAPI_OK);
    }
    end("outer");
    printf("%ld\n", resident_kb() - before);
}

static void test_bookkeeping_is_bounded_and_not_charged(void **state)
{
    (void)state;
    skip_if_sanitized();
    for (int totals = 0; totals < 2; totals++) {
        play(totals ? "PAPI_EVENTS=" FAULTS " TALLY_REGIONS=totals" : "PAPI_EVENTS=" FAULTS, "many");
        assert_between(strtod(outcome.out, NULL), 0, 4096);
        json_t *const root = report();
        assert_int_equal(json_object_size(at(root, "threads/0/regions")), MANY + 2);
        assert_between(count(root, "outer", FAULTS), 0, SLACK);
        assert_true(totals || at(root, "threads/0/regions/1/" FAULTS "/read_4"));
        for (int i = 0; i < MANY; i += 999) {
            char name[256];
            snprintf(name, sizeof name, "call %0250d", i);
            assert_string_equal(json_string_value(at(root, "threads/0/regions/%d/name", i + 2)), name);
        }
    }
}

enum { THREADS = 6, THREAD_CALLS = 2500 };

static void *worker(void *unused)
{
    begin("work");
    pages_touch(300);
    repeat("step", THREAD_CALLS);
    end("work");
    return unused;
}

static void threaded(void)
{
    repeat("main", 1);
    const int descriptors = descriptors_open();
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        expect(pthread_create(&threads[i], NULL, worker, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    expect(descriptors_open() <= descriptors);
}

static void test_threads_that_have_exited_are_reported(void **state)
{
    (void)state;
    play(COUNTING, "threaded");
    json_t *const root = report();
    assert_int_equal(json_object_size(at(root, "threads")), THREADS + 1);
    assert_int_equal(regions_named(root, "step"), THREADS * THREAD_CALLS);
    for (int i = 1; i <= THREADS; i++)
        assert_between(number(at(root, "threads/%d/regions/0/" FAULTS, i)), 300, 599);

    play(COUNTING " PAPI_HL_THREAD_MULTIPLE=0", "threaded");
    assert_int_equal(json_object_size(at(report(), "threads")), 1);
}

static void beside_a_set(void)
{
    expect(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
    int set = PAPI_NULL;
    long long faults;
    expect(PAPI_create_eventset(&set) == PAPI_OK && PAPI_add_named_event(set, FAULTS) == PAPI_OK);
    expect(PAPI_start(set) == PAPI_OK);
    begin("both");
    pages_touch(500);
    expect(PAPI_stop(set, &faults) == PAPI_OK && faults >= 500);
    pages_touch(500);
    end("both");

    begin("across");
    PAPI_shutdown();
    end("across");
    expect(PAPI_is_initialized() == PAPI_NOT_INITED);
    begin("after");
    pages_touch(500);
    end("after");
    begin("stopped");
    expect(PAPI_hl_stop() == PAPI_OK);
    repeat("restarted", 1);
    end("stopped");
    PAPI_shutdown();
}

static void test_regions_live_beside_the_low_level_api(void **state)
{
    (void)state;
    play("PAPI_EVENTS=" FAULTS, "beside_a_set");
    json_t *const root = report();
    assert_between(count(root, "both", FAULTS), 1000, 1100);
    assert_between(count(root, "after", FAULTS), 500, 600);
    assert_between(count(root, "restarted", FAULTS), 0, 100);
    assert_true(count(root, "across [not counted: " FAULTS "]", "real_time_nsec") > 0);
    assert_null(at(region(root, "across [not counted: " FAULTS "]"), FAULTS));
    assert_non_null(region(root, "stopped [not counted: " FAULTS "]"));
}

int main(int argc, char **argv)
{
    scenes_dispatch((struct scene[]){SCENE(nested),
                                     SCENE(misuse),
                                     SCENE(odd_names),
                                     SCENE(deep),
                                     SCENE(many),
                                     SCENE(threaded),
                                     SCENE(beside_a_set),
                                     {0}},
                    argc, argv);
    const struct CMUnitTest tests[] = {
        stage_test(test_nested_regions_count_their_own_faults),
        stage_test(test_totals_keep_sum_least_and_most),
        stage_test(test_instant_events_are_read_at_the_end),
        stage_test(test_bad_events_are_named_and_the_rest_go_on),
        stage_test(test_defaults_work_quietly),
        stage_test(test_switches),
        stage_test(test_a_mistake_loses_nothing),
        stage_test(test_any_name_gives_valid_json),
        stage_test(test_regions_nest_deeply),
        stage_test(test_bookkeeping_is_bounded_and_not_charged),
        stage_test(test_threads_that_have_exited_are_reported),
        stage_test(test_regions_live_beside_the_low_level_api),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
