/* Software-defined events, from libsde to PAPI_read. */
#include "helpers.h"

#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <sde_lib.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static papi_handle_t library;

static int sde_up(void **state)
{
    library = papi_sde_init("lib");
    return library_up(state);
}

static int sde_down(void **state)
{
    return library_down(state) || papi_sde_shutdown(library);
}

static void *counter_create(const char *name, int mode)
{
    void *counter;
    assert_ok(papi_sde_create_counter(library, name, mode, &counter));
    return counter;
}

static long long twice(void *number)
{
    return 2 * *(long long *)number;
}

static void variables_and_callbacks_of_each_type_and_mode(void **state)
{
    (void)state;
    long long wide = 100, values[6];
    int narrow = INT_MAX - 1;
    double real = 1.5;
    float single = 0.25F;
    assert_ok(papi_sde_register_counter(library, "wide", PAPI_SDE_DELTA, PAPI_SDE_long_long, &wide));
    assert_ok(papi_sde_register_counter(library, "level", PAPI_SDE_INSTANT, PAPI_SDE_long_long, &wide));
    assert_ok(papi_sde_register_counter(library, "narrow", PAPI_SDE_DELTA, PAPI_SDE_int, &narrow));
    assert_ok(
        papi_sde_register_counter_cb(library, "twice", PAPI_SDE_DELTA, PAPI_SDE_long_long, twice, &wide));
    assert_ok(papi_sde_register_counter(library, "real", PAPI_SDE_DELTA, PAPI_SDE_double, &real));
    assert_ok(papi_sde_register_counter(library, "single", PAPI_SDE_INSTANT, PAPI_SDE_float, &single));
    const int set = running("sde:::lib::wide", "sde:::lib::level", "sde:::lib::narrow", "lib::twice",
                            "sde:::lib::real", "sde:::lib::single");
    wide -= 7;
    narrow = INT_MIN + 1;
    real += 2;
    assert_values(set, -7, 93, 3, -14);
    assert_ok(PAPI_read(set, values));
    assert_true(as_double(values[4]) == 2 && as_double(values[5]) == 0.25);

    assert_ok(PAPI_reset(set));
    wide++;
    real += 0.5;
    assert_ok(PAPI_stop(set, values));
    assert_memory_equal(values, ((long long[]){1, 94, 0, 2}), 4 * sizeof *values);
    assert_true(as_double(values[4]) == 0.5);
    assert_int_equal(event_info("sde:::lib::real")->data_type, PAPI_DATATYPE_FP64);
}

static void an_int_may_go_round_many_times_in_one_run(void **state)
{
    (void)state;
    unsigned narrow = 0;
    long long sum = 0;
    assert_ok(papi_sde_register_counter(library, "narrow", PAPI_SDE_DELTA, PAPI_SDE_int, &narrow));
    const int set = running("sde:::lib::narrow");
    for (long long i = 1; i <= 10; i++) {
        narrow += 1000000000;
        assert_ok(PAPI_accum(set, &sum));
        assert_int_equal(sum, i * 1000000000);
    }
    assert_ok(PAPI_stop(set, NULL));
}

static void events_are_listed_as_they_come_and_go(void **state)
{
    (void)state;
    assert_string_equal(component_events("sde"), "");
    counter_create("first one", PAPI_SDE_DELTA);
    assert_ok(papi_sde_describe_counter(library, "first one", "100% of %s"));
    assert_string_equal(component_events("sde"), "sde:::lib::first one\n");
    assert_string_equal(event_info("sde:::lib::first one")->long_descr, "100% of %s");
    counter_create("second one", PAPI_SDE_DELTA);
    assert_ok(papi_sde_unregister_counter(library, "first one"));
    assert_string_equal(component_events("sde"), "sde:::lib::second one\n");
    assert_code(PAPI_query_named_event("lib::never"), PAPI_ENOEVNT);
    assert_code(PAPI_query_named_event("sde:::never"), PAPI_ENOEVNT);
}

static void an_event_may_be_added_before_it_is_registered(void **state)
{
    (void)state;
    const int set = running("sde:::lib::late");
    assert_refused(read_result(set), PAPI_ENOEVNT, "no library has registered lib::late");
    double late = 0, value;
    assert_ok(papi_sde_register_counter(library, "late", PAPI_SDE_DELTA, PAPI_SDE_double, &late));
    late = 2.5;
    assert_ok(tally_read(set, NULL, &value, NULL));
    assert_true(value == 2.5);
    assert_ok(PAPI_reset(set));
    late = 3;
    long long bits;
    assert_ok(PAPI_stop(set, &bits));
    assert_true(as_double(bits) == 0.5);
}

static void an_event_that_is_never_registered_leaves_the_set_its_other_values(void **state)
{
    (void)state;
    void *const counter = counter_create("real", PAPI_SDE_DELTA);
    assert_ok(tally_define_events("BOTH, sde:::lib::real|sde:::lib::never|+\n", "test"));
    const int set = running("sde:::lib::never", "sde:::lib::real", "BOTH");
    papi_sde_inc_counter(counter, 7);
    assert_values(set, -1, 7, -1);

    double values[3], shares[3];
    assert_ok(tally_read(set, NULL, values, shares));
    assert_true(isnan(values[0]) && values[1] == 7 && isnan(values[2]));
    assert_true(shares[0] == 0 && shares[1] == 1 && shares[2] == 0);

    long long sums[3] = {10, 10, 10};
    assert_ok(PAPI_accum(set, sums));
    assert_true(sums[0] == 10 && sums[1] == 17 && sums[2] == 10);
    papi_sde_inc_counter(counter, 2);
    assert_ok(PAPI_stop(set, sums));
    assert_true(sums[0] == -1 && sums[1] == 2 && sums[2] == -1);
    assert_values(set, -1, 2, -1);
}

static void so_does_a_recorder_that_was_unregistered_before_the_start(void **state)
{
    (void)state;
    void *recorder;
    assert_ok(papi_sde_create_recorder(library, "gone", sizeof(int), NULL, &recorder));
    papi_sde_inc_counter(counter_create("level", PAPI_SDE_INSTANT), 3);
    const int set = running("sde:::lib::gone", "sde:::lib::level");
    assert_ok(PAPI_stop(set, NULL));
    assert_ok(papi_sde_unregister_counter(library, "gone"));
    assert_values(set_started(set), -1, 3);
    assert_ok(PAPI_stop(set, NULL));
}

static void unregistering_mid_run_is_an_error_even_if_it_comes_back(void **state)
{
    (void)state;
    void *const counter = counter_create("brief", PAPI_SDE_DELTA);
    papi_sde_inc_counter(counter, 50);
    const int set = running("sde:::lib::brief");
    assert_ok(papi_sde_unregister_counter(library, "brief"));
    assert_code(papi_sde_inc_counter(counter, 1), SDE_EINVAL);
    assert_null(papi_sde_get_counter_handle(library, "brief"));
    papi_sde_inc_counter(counter_create("brief", PAPI_SDE_DELTA), 60);
    assert_refused(PAPI_stop(set, (long long[1]){0}), PAPI_ECLOST, "lib::brief was unregistered");
    set_started(set);
    papi_sde_inc_counter(papi_sde_get_counter_handle(library, "brief"), 2);
    assert_values(set, 2);
}

static void unregistering_mid_run_leaves_the_set_its_other_values(void **state)
{
    (void)state;
    void *recorder;
    void *const counter = counter_create("stays", PAPI_SDE_DELTA);
    papi_sde_inc_counter(counter_create("goes", PAPI_SDE_DELTA), 50);
    assert_ok(papi_sde_create_recorder(library, "log", sizeof(int), NULL, &recorder));
    const int set = running("sde:::lib::goes", "sde:::lib::stays", "sde:::lib::log");
    assert_values(set, 0, 0, 0);
    assert_ok(papi_sde_unregister_counter(library, "goes"));
    assert_ok(papi_sde_unregister_counter(library, "log"));
    assert_ok(papi_sde_create_recorder(library, "log", sizeof(int), NULL, &recorder));
    papi_sde_inc_counter(counter, 7);
    long long sums[3] = {10, 10, 10};
    assert_ok(PAPI_accum(set, sums));
    assert_true(sums[0] == 10 && sums[1] == 17 && sums[2] == 10);
    papi_sde_inc_counter(counter, 2);
    /* The set must not take the recorder's -1 for a copy to free. */
    assert_ok(PAPI_stop(set, NULL));
    assert_ok(PAPI_start(set));
    papi_sde_inc_counter(counter, 3);
    assert_values(set, -1, 3, 0);
}

static void groups_combine_their_members_changes(void **state)
{
    (void)state;
    void *const a = counter_create("a", PAPI_SDE_DELTA), *const b = counter_create("b", PAPI_SDE_DELTA);
    void *const level = counter_create("level", PAPI_SDE_INSTANT);
    static const char *const groups[] = {
        [PAPI_SDE_SUM] = "sum", [PAPI_SDE_MAX] = "max", [PAPI_SDE_MIN] = "min"};
    for (uint32_t rule = 0; rule < 3; rule++) {
        assert_ok(papi_sde_add_counter_to_group(library, "a", groups[rule], rule));
        assert_ok(papi_sde_add_counter_to_group(library, "b", groups[rule], rule));
        assert_ok(papi_sde_add_counter_to_group(library, "b", groups[rule], rule));
    }
    assert_ok(papi_sde_add_counter_to_group(library, "sum", "all", PAPI_SDE_SUM));
    assert_ok(papi_sde_add_counter_to_group(library, "level", "all", PAPI_SDE_SUM));
    papi_sde_inc_counter(a, 1000);
    papi_sde_inc_counter(level, 500);

    const int set =
        running("sde:::lib::sum", "sde:::lib::max", "sde:::lib::min", "sde:::lib::all", "sde:::lib::a");
    papi_sde_inc_counter(a, 3);
    papi_sde_inc_counter(b, 10);
    assert_values(set, 13, 10, 3, 513, 3);
    assert_ok(PAPI_reset(set));
    papi_sde_inc_counter(a, 2);
    papi_sde_inc_counter(b, 1);
    assert_values(set, 3, 2, 1, 503, 2);

    assert_ok(papi_sde_unregister_counter(library, "b"));
    assert_values(set, -1, -1, -1, -1, 2);
    assert_ok(PAPI_reset(set));
    assert_ok(PAPI_stop(set, NULL));
    set_started(set);
    papi_sde_inc_counter(a, 4);
    assert_values(set, 4, 4, 4, 504, 4);
}

static void a_group_with_a_real_member_is_real(void **state)
{
    (void)state;
    double half = 0.5;
    long long bits;
    papi_sde_inc_counter(counter_create("whole", PAPI_SDE_INSTANT), 2);
    assert_ok(papi_sde_register_counter(library, "half", PAPI_SDE_INSTANT, PAPI_SDE_double, &half));
    assert_ok(papi_sde_add_counter_to_group(library, "whole", "both", PAPI_SDE_SUM));
    assert_ok(papi_sde_add_counter_to_group(library, "half", "both", PAPI_SDE_SUM));
    assert_ok(PAPI_stop(running("sde:::lib::both"), &bits));
    assert_true(as_double(bits) == 2.5);
}

static void a_recorder_gives_copies_and_quantiles(void **state)
{
    (void)state;
    void *recorder;
    assert_ok(papi_sde_create_recorder(library, "log", sizeof(int), papi_sde_compare_int, &recorder));
    const int set = running("sde:::lib::log:CNT", "sde:::lib::log", "sde:::lib::log:MIN", "sde:::lib::log:Q1",
                            "sde:::lib::log:MED", "sde:::lib::log:Q3", "sde:::lib::log:MAX");
    for (int round = 0; round < 2; round++) {
        assert_values(set, 0, 0, 0, 0, 0, 0, 0);
        for (int i = 0; i < 1000; i++)
            assert_ok(papi_sde_record(recorder, sizeof i, &(int){(i * 7 + 3) % 1000 + round}));
        /* Under a leak checker, this shows that a reset makes no copies. */
        assert_ok(PAPI_reset(set));
        long long values[7];
        assert_ok(PAPI_read(set, values));
        assert_int_equal(values[0], 1000);
        assert_int_equal(GET_SDE_RECORDER_ADDRESS(values[1], int)[999], 996 + round);
        static const int firsts[] = {3, 0, 250, 500, 750, 999};
        for (int i = 0; i < 6; i++) {
            int *const copy = GET_SDE_RECORDER_ADDRESS(values[i + 1], int);
            assert_int_equal(*copy, firsts[i] + round);
            free(copy);
        }
        assert_ok(papi_sde_reset_recorder(recorder));
    }
    assert_ok(PAPI_stop(set, NULL));
    assert_ok(papi_sde_unregister_counter(library, "log"));
    assert_string_equal(component_events("sde"), "");
}

/* A sanitizer's heap is hidden from heap_used, but then its leak checker judges. */
static void copies_that_nobody_was_given_are_freed(void **state)
{
    (void)state;
    static char value[1 << 20] = "first";
    void *recorder, *multiset;
    assert_ok(papi_sde_create_recorder(library, "log", sizeof value, NULL, &recorder));
    assert_ok(papi_sde_record(recorder, sizeof value, value));
    assert_ok(papi_sde_create_counting_set(library, "live", &multiset));
    assert_ok(papi_sde_counting_set_insert(multiset, sizeof value, 8, value, 0));

    const size_t before = heap_used();
    const int set = set_of("sde:::lib::log", "sde:::lib::live");
    for (int round = 0; round < 4; round++) {
        assert_ok(PAPI_start(set));
        assert_ok(PAPI_stop(set, NULL));
        if (round == 0)
            assert_ok(PAPI_reset(set));
    }
    assert_ok(PAPI_remove_named_event(set, "sde:::lib::live"));

    /* Once read, a copy is the reader's, and outlives the set. */
    long long address;
    assert_ok(PAPI_read(set, &address));
    assert_ok(PAPI_start(set));
    assert_ok(PAPI_stop(set, NULL));
    assert_ok(PAPI_cleanup_eventset(set));
    char *const copy = GET_SDE_RECORDER_ADDRESS(address, char);
    assert_string_equal(copy, "first");
    free(copy);
    assert_true(heap_used() < before + sizeof value / 2);
}

static void a_counting_set_agrees_with_an_array_of_counts(void **state)
{
    (void)state;
    enum { KEYS = 500, TYPES = 2 };
    static uint32_t counts[TYPES][KEYS];
    unsigned short seed[3] = {6, 0, 0};
    void *multiset;
    assert_ok(papi_sde_create_counting_set(library, "live", &multiset));
    for (int i = 0; i < 20000; i++) {
        const int element[2] = {(int)(nrand48(seed) % KEYS), i};
        const uint32_t type = nrand48(seed) % TYPES;
        uint32_t *const count = &counts[type][element[0]];
        if (nrand48(seed) % 2) {
            assert_ok(papi_sde_counting_set_insert(multiset, sizeof element, sizeof(int), element, type));
            ++*count;
        } else {
            assert_ok(papi_sde_counting_set_remove(multiset, sizeof(int), element, type));
            *count -= *count > 0;
        }
    }
    long long address;
    assert_ok(PAPI_stop(running("sde:::lib::live"), &address));
    for (cset_list_object_t *node = (cset_list_object_t *)address, *next; node; node = next) {
        uint32_t *const count = &counts[node->type_id][*(int *)node->ptr];
        assert_int_equal(node->type_size, 2 * sizeof(int));
        assert_true(node->count > 0 && node->count == *count);
        *count = 0;
        next = node->next;
        free(node->ptr);
        free(node);
    }
    assert_memory_equal(counts, ((uint32_t[TYPES][KEYS]){{0}}), sizeof counts);
}

static void writable_counters_take_papi_write(void **state)
{
    (void)state;
    int knob = 1, fixed = 2;
    assert_ok(
        papi_sde_register_counter(library, "knob", PAPI_SDE_RW | PAPI_SDE_INSTANT, PAPI_SDE_int, &knob));
    assert_ok(
        papi_sde_register_counter(library, "fixed", PAPI_SDE_RO | PAPI_SDE_INSTANT, PAPI_SDE_int, &fixed));
    const int set = running("sde:::lib::knob", "sde:::lib::fixed");
    assert_ok(PAPI_write(set, (long long[]){-40, 50}));
    assert_refused(PAPI_write(set, (long long[]){1LL << 40, 0}), PAPI_EINVAL, "is an int");
    assert_true(knob == -40 && fixed == 2);
    assert_values(set, -40, 2);
}

static void an_unsigned_level_keeps_its_whole_range(void **state)
{
    (void)state;
    unsigned knob = 3000000000U;
    const int mode = PAPI_SDE_RW | PAPI_SDE_INSTANT | TALLY_SDE_UNSIGNED;
    assert_ok(papi_sde_register_counter(library, "unsigned", mode, PAPI_SDE_int, &knob));
    assert_ok(papi_sde_add_counter_to_group(library, "unsigned", "most", PAPI_SDE_MAX));
    assert_values(running("sde:::lib::unsigned", "sde:::lib::most"), 3000000000, 3000000000);

    const int set = running("sde:::lib::unsigned");
    assert_ok(PAPI_write(set, (long long[]){UINT_MAX}));
    assert_code(PAPI_write(set, (long long[]){-1}), PAPI_EINVAL);
    assert_code(PAPI_write(set, (long long[]){UINT_MAX + 1LL}), PAPI_EINVAL);
    assert_int_equal(knob, UINT_MAX);
    assert_values(set, UINT_MAX);
}

static atomic_int overflows;

static void on_overflow(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    overflows++;
}

static int overflowing(const char *name, int threshold)
{
    const int set = set_of(name);
    overflows = 0;
    assert_ok(PAPI_overflow(set, code_of(name), threshold, 0, on_overflow));
    return set_started(set);
}

static void a_created_counter_overflows_as_it_crosses(void **state)
{
    (void)state;
    /* The first set is started before the counter exists. */
    for (int round = 0; round < 2; round++) {
        const int set = overflowing("sde:::lib::exact", 10);
        void *const counter = counter_create("exact", PAPI_SDE_DELTA);
        for (int i = 1; i <= 1000; i++) {
            papi_sde_inc_counter(counter, 1);
            assert_int_equal(overflows, i / 10);
        }
        assert_ok(PAPI_stop(set, NULL));
        papi_sde_inc_counter(counter, 1003);
        assert_int_equal(overflows, 100);
    }
}

static void a_variable_overflows_by_timer_and_a_recorder_not_at_all(void **state)
{
    (void)state;
    static volatile long long spins;
    assert_ok(
        papi_sde_register_counter(library, "spins", PAPI_SDE_DELTA, PAPI_SDE_long_long, (void *)&spins));
    overflowing("sde:::lib::spins", 1000);
    for (const long long end = PAPI_get_virt_usec() + 5000000; overflows < 3 && PAPI_get_virt_usec() < end;)
        spins++;
    assert_true(overflows >= 3);

    assert_ok(papi_sde_create_recorder(library, "log", 1, NULL, NULL));
    const int code = code_of("sde:::lib::log");
    assert_refused(PAPI_overflow(set_of("sde:::lib::log"), code, 5, 0, on_overflow), PAPI_EINVAL, ":CNT");
}

enum { THREADS = 4, ROUNDS = 20000 };

static void *producer_main(void *unused)
{
    void *counter, *recorder;
    papi_sde_create_counter(library, "shared", PAPI_SDE_DELTA, &counter);
    papi_sde_create_recorder(library, "rounds", sizeof(int), NULL, &recorder);
    for (int i = 0; i < ROUNDS; i++) {
        papi_sde_inc_counter(counter, 1);
        papi_sde_record(recorder, sizeof i, &i);
    }
    return unused;
}

static void child_produces(void *unused)
{
    alarm(60);
    producer_main(unused);
    assert_ok(papi_sde_shutdown(library));
}

static void threads_lose_nothing_and_a_fork_among_them_does_not_hang(void **state)
{
    (void)state;
    const int set = running("sde:::lib::shared", "sde:::lib::rounds:CNT");
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, producer_main, NULL), 0);
#ifndef __SANITIZE_ADDRESS__ /* its allocator is not safe in the child of a threaded program */
    in_child(child_produces, NULL);
#endif
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    in_child(child_produces, NULL);
    assert_values(set, THREADS * ROUNDS, THREADS * ROUNDS);
}

static void misuse_is_refused(void **state)
{
    (void)state;
    static char long_name[100000];
    memset(long_name, 'x', sizeof long_name - 1);
    long long number;
    void *recorder, *const counter = counter_create("counter", PAPI_SDE_DELTA), *handle = &number;
    assert_ok(papi_sde_create_recorder(library, "log", 4, NULL, &recorder));

    assert_null(papi_sde_init(NULL));
    assert_null(papi_sde_init(long_name));
    assert_code(papi_sde_register_counter(library, NULL, 0, 0, &number), SDE_EINVAL);
    assert_code(papi_sde_register_counter(library, long_name, 0, 0, &number), SDE_EINVAL);
    assert_code(papi_sde_register_counter(library, "x", 0, 0, NULL), SDE_EINVAL);
    assert_code(papi_sde_register_counter(library, "x", 0, 4, &number), SDE_EINVAL);
    assert_code(papi_sde_register_counter(library, "x", 2, 0, &number), SDE_EINVAL);
    assert_code(papi_sde_register_counter_cb(library, "x", 0, 0, NULL, NULL), SDE_EINVAL);
    assert_code(papi_sde_create_recorder(library, "x", 0, NULL, NULL), SDE_EINVAL);
    assert_code(papi_sde_create_counting_set(library, "counter", &handle), SDE_EINVAL);
    assert_null(handle);
    assert_code(papi_sde_unregister_counter(library, "x"), SDE_EINVAL);
    assert_code(papi_sde_describe_counter(library, "x", "text"), SDE_EINVAL);
    assert_code(papi_sde_inc_counter(recorder, 1), SDE_EINVAL);
    assert_code(papi_sde_record(counter, 4, &number), SDE_EINVAL);
    assert_code(papi_sde_record(recorder, 8, &number), SDE_EINVAL);
    assert_code(papi_sde_counting_set_insert(recorder, 8, 8, &number, 0), SDE_EINVAL);
    assert_ok(papi_sde_inc_counter(NULL, 1));

    assert_code(papi_sde_add_counter_to_group(library, "log", "inner", PAPI_SDE_SUM), SDE_EINVAL);
    assert_code(papi_sde_add_counter_to_group(library, "counter", "inner", 3), SDE_EINVAL);
    assert_ok(papi_sde_add_counter_to_group(library, "counter", "inner", PAPI_SDE_SUM));
    assert_ok(papi_sde_add_counter_to_group(library, "inner", "outer", PAPI_SDE_SUM));
    assert_code(papi_sde_add_counter_to_group(library, "outer", "inner", PAPI_SDE_SUM), SDE_EINVAL);
    assert_code(papi_sde_add_counter_to_group(library, "counter", "outer", PAPI_SDE_MAX), SDE_EINVAL);

    assert_refused(PAPI_attach(set_of("sde:::lib::counter"), getppid()), PAPI_ENOSUPP, "inside the process");
}

#define sde_test(function) cmocka_unit_test_setup_teardown(function, sde_up, sde_down)

static void regions_count_an_event_only_once_it_is_registered(void **state)
{
    (void)state;
    static long long late;
    char folder[] = "/tmp/tally-sde-XXXXXX", command[256];
    assert_non_null(mkdtemp(folder));
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        setenv("PAPI_OUTPUT_DIRECTORY", folder, 1);
        setenv("PAPI_EVENTS", "sde:::lib::never,sde:::lib::late,sde:::lib::early", 1);
        counter_create("early", PAPI_SDE_DELTA);
        PAPI_hl_region_begin("r");
        papi_sde_register_counter(library, "late", PAPI_SDE_DELTA, PAPI_SDE_long_long, &late);
        late += 7;
        exit(PAPI_hl_region_end("r"));
    }
    int status;
    assert_true(waitpid(child, &status, 0) == child && status == 0);
    snprintf(command, sizeof command,
             "cd %s && grep -qr 'late\":\"7\"' . && ! grep -qr 'never\":\"[0-9-]' .; found=$?; rm -r %s; "
             "exit $found",
             folder, folder);
    assert_int_equal(system(command), 0); // NOLINT(cert-env33-c)
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sde_test(variables_and_callbacks_of_each_type_and_mode),
        sde_test(an_int_may_go_round_many_times_in_one_run),
        sde_test(events_are_listed_as_they_come_and_go),
        sde_test(an_event_may_be_added_before_it_is_registered),
        sde_test(an_event_that_is_never_registered_leaves_the_set_its_other_values),
        sde_test(so_does_a_recorder_that_was_unregistered_before_the_start),
        sde_test(unregistering_mid_run_leaves_the_set_its_other_values),
        sde_test(unregistering_mid_run_is_an_error_even_if_it_comes_back),
        sde_test(groups_combine_their_members_changes),
        sde_test(a_group_with_a_real_member_is_real),
        sde_test(a_recorder_gives_copies_and_quantiles),
        sde_test(copies_that_nobody_was_given_are_freed),
        sde_test(a_counting_set_agrees_with_an_array_of_counts),
        sde_test(writable_counters_take_papi_write),
        sde_test(an_unsigned_level_keeps_its_whole_range),
        sde_test(a_created_counter_overflows_as_it_crosses),
        sde_test(a_variable_overflows_by_timer_and_a_recorder_not_at_all),
        sde_test(threads_lose_nothing_and_a_fork_among_them_does_not_hang),
        sde_test(regions_count_an_event_only_once_it_is_registered),
        sde_test(misuse_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
