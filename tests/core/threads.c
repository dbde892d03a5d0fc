/* Threads need no registration, count only themselves, and leave nothing behind. */
#include "support/work.h"

#include <pthread.h>
#include <string.h>

enum { THREADS = 8 };

/* A new thread's stack and a sanitizer's records of it are fresh pages too. */
#define assert_about(value, pages) assert_between(value, pages, (pages) + PAGES / 2.0)

static pthread_barrier_t barrier;

/* Runs `function` on THREADS threads, each given its number, and `meanwhile` on this one. */
static void together(void *(*function)(void *), void (*meanwhile)(void))
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS + (meanwhile != NULL));
    for (intptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, function, (void *)i), 0);
    if (meanwhile) {
        pthread_barrier_wait(&barrier);
        meanwhile();
        pthread_barrier_wait(&barrier);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&barrier);
}

static int codes[THREADS];

static void *init_and_count(void *argument)
{
    const intptr_t number = (intptr_t)argument;
    pthread_barrier_wait(&barrier);
    assert_code(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
    codes[number] = code_of("perf::PAGE-FAULTS");
    PAPI_query_event(PAPI_TOT_INS);
    assert_non_null(PAPI_get_component_info(0));
    const int set = set_of("perf::PAGE-FAULTS", "task-clock"), pages = PAGES * (int)(number % 2 + 1);
    assert_ok(PAPI_start(set));
    pthread_barrier_wait(&barrier);
    pages_touch(pages);
    assert_about(set_stop(set), pages);
    return NULL;
}

static void threads_race_through_init_and_count_themselves(void **state)
{
    (void)state;
    for (int round = 0; round < 5; round++) {
        together(init_and_count, NULL);
        for (int i = 1; i < THREADS; i++)
            assert_int_equal(codes[i], codes[0]);
        PAPI_shutdown();
    }
}

static void *count_and_leave(void *set)
{
    assert_ok(PAPI_start(*(int *)set));
    pages_touch(PAGES);
    return NULL;
}

static void a_set_counts_the_thread_that_starts_it_and_stops_at_its_exit(void **state)
{
    (void)state;
    int set = set_of("page-faults");
    in_thread(count_and_leave, &set);
    assert_int_equal(perf_descriptors_open(), 0);
    assert_int_equal(set_state(set), PAPI_STOPPED);
    pages_touch(PAGES);
    assert_about(set_read(set), PAGES);

    assert_ok(PAPI_start(set));
    pages_touch(2 * PAGES);
    assert_about(set_stop(set), 2 * PAGES);
}

static void *count_and_stop(void *set)
{
    count_and_leave(set);
    assert_ok(PAPI_stop(*(int *)set, NULL));
    return NULL;
}

/* Score-P stops each thread's set from the main thread, after the join. */
static void the_first_stop_after_the_exit_gives_the_threads_counts(void **state)
{
    (void)state;
    int set = set_of("page-faults");
    in_thread(count_and_leave, &set);
    pages_touch(PAGES);
    assert_about(set_stop(set), PAGES);
    assert_code(PAPI_stop(set, NULL), PAPI_ENOTRUN);

    in_thread(count_and_stop, &set);
    assert_code(PAPI_stop(set, NULL), PAPI_ENOTRUN);

    in_thread(count_and_leave, &set);
    count_and_stop(&set);
    assert_code(PAPI_stop(set, NULL), PAPI_ENOTRUN);

    in_thread(count_and_leave, &set);
    assert_ok(PAPI_cleanup_eventset(set));
    assert_code(PAPI_stop(set, NULL), PAPI_ENOTRUN);
}

static void *touch_and_read(void *set)
{
    const int own = set_of("page-faults");
    assert_ok(PAPI_start(own));
    pages_touch(3 * PAGES);
    assert_about(set_read(*(int *)set), PAGES);
    assert_about(set_read(own), 3 * PAGES);
    return NULL;
}

static void reading_another_threads_set_gives_that_threads_counts(void **state)
{
    (void)state;
    int set = set_of("page-faults");
    assert_ok(PAPI_start(set));
    pages_touch(PAGES);
    in_thread(touch_and_read, &set);
    assert_int_equal(set_state(set), PAPI_RUNNING);
}

static void *count_briefly(void *unused)
{
    const int set = set_of("page-faults", "task-clock");
    assert_ok(PAPI_set_thr_specific(PAPI_USR1_TLS, &barrier));
    assert_int_not_equal(PAPI_add_named_event(set, "task-clock"), PAPI_OK);
    assert_ok(PAPI_start(set));
    assert_ok(PAPI_stop(set, NULL));
    set_free(set);
    return unused;
}

static void threads_that_come_and_go_leave_nothing(void **state)
{
    (void)state;
    for (int i = 0; i < 300; i++) /* until handles are reused */
        in_thread(count_briefly, NULL);
    const size_t heap = heap_used();
    for (int i = 0; i < 300; i++)
        in_thread(count_briefly, NULL);
    assert_between(heap_used(), 0, heap + 4096);
    assert_int_equal(perf_descriptors_open(), 0);
    int number = 0;
    assert_ok(PAPI_list_threads(NULL, &number));
    assert_between(number, 0, 1);
}

static void *mistake_make(void *unused)
{
    assert_null(strstr(tally_last_error(), "mistake-one"));
    assert_refused(PAPI_query_named_event("mistake-two"), PAPI_ENOEVNT, "mistake-two");
    return unused;
}

static void each_thread_has_its_own_last_error(void **state)
{
    (void)state;
    assert_code(PAPI_query_named_event("mistake-one"), PAPI_ENOEVNT);
    in_thread(mistake_make, NULL);
    assert_contains(tally_last_error(), "mistake-one");
}

static _Thread_local unsigned long own_id;

static unsigned long id_get(void)
{
    return own_id;
}

static void *register_and_wait(void *number)
{
    void *data = &data;
    own_id = (uintptr_t)number + 1;
    assert_ok(PAPI_register_thread());
    assert_int_equal(PAPI_thread_id(), own_id);
    assert_ok(PAPI_get_thr_specific(PAPI_USR2_TLS, &data));
    assert_null(data);
    assert_ok(PAPI_set_thr_specific(PAPI_USR2_TLS, &codes[own_id - 1]));
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    assert_ok(PAPI_get_thr_specific(PAPI_USR2_TLS, &data));
    assert_ptr_equal(data, &codes[own_id - 1]);
    assert_ok(PAPI_unregister_thread());
    return NULL;
}

static struct {
    unsigned long listed[THREADS + 2], ids[THREADS + 2];
    void *data[THREADS + 2];
    int number;
    PAPI_all_thr_spec_t all;
} census;

static void census_take(void)
{
    census.number = THREADS + 2;
    census.all = (PAPI_all_thr_spec_t){THREADS + 2, census.ids, census.data};
    PAPI_list_threads(census.listed, &census.number);
    PAPI_get_thr_specific(PAPI_USR2_TLS | PAPI_TLS_ALL_THREADS, (void **)&census.all);
}

/* GPTL numbers its threads with omp_get_thread_num, so 0 is an id like any other. */
static void threads_have_ids_and_their_own_data(void **state)
{
    (void)state;
    assert_ok(PAPI_thread_init(id_get));
    assert_int_equal(PAPI_thread_id(), 0);
    together(register_and_wait, census_take);
    assert_int_equal(census.number, THREADS + 1);
    assert_int_equal(census.all.num, THREADS + 1);
    unsigned seen = 0;
    for (int i = 0; i <= THREADS; i++) {
        seen |= 1U << census.listed[i];
        assert_ptr_equal(census.data[i], census.ids[i] ? &codes[census.ids[i] - 1] : NULL);
    }
    assert_int_equal(seen, (2U << THREADS) - 1);
}

static volatile int guarded;

static void *add_under_lock(void *unused)
{
    for (int i = 0; i < 200; i++) {
        assert_ok(PAPI_lock(PAPI_USR1_LOCK));
        const int before = guarded;
        if (i % 50 == 0)
            sched_yield();
        guarded = before + 1;
        assert_ok(PAPI_unlock(PAPI_USR1_LOCK));
    }
    return unused;
}

static void locks_exclude_and_are_independent(void **state)
{
    (void)state;
    assert_ok(PAPI_lock(PAPI_USR2_LOCK));
    together(add_under_lock, NULL);
    assert_ok(PAPI_unlock(PAPI_USR2_LOCK));
    assert_int_equal(guarded, THREADS * 200);
}

static void *count_through_shutdown(void *unused)
{
    const int set = set_of("page-faults");
    assert_ok(PAPI_start(set));
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    if ((intptr_t)unused % 2)
        assert_ok(PAPI_start(set_of("page-faults")));
    return NULL;
}

static int open_after_shutdown;

static void library_restart(void)
{
    PAPI_shutdown();
    open_after_shutdown = perf_descriptors_open();
    library_up(NULL);
}

static void threads_outlive_a_shutdown(void **state)
{
    (void)state;
    together(count_through_shutdown, library_restart);
    assert_int_equal(open_after_shutdown, 0);
    assert_int_equal(perf_descriptors_open(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(threads_race_through_init_and_count_themselves, library_down),
        library_test(a_set_counts_the_thread_that_starts_it_and_stops_at_its_exit),
        library_test(the_first_stop_after_the_exit_gives_the_threads_counts),
        library_test(reading_another_threads_set_gives_that_threads_counts),
        library_test(threads_that_come_and_go_leave_nothing),
        library_test(each_thread_has_its_own_last_error),
        library_test(threads_have_ids_and_their_own_data),
        library_test(locks_exclude_and_are_independent),
        library_test(threads_outlive_a_shutdown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
