/* Event sets on the real kernel. Page faults are the known answer: one for each fresh page. */
#include "support/work.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/resource.h>
#include <unistd.h>

static void page_faults_are_exact(void **state)
{
    (void)state;
    const int set = set_of("page-faults");
    long long least = LLONG_MAX;
    for (int round = 0; round < 5; round++) { /* the first rounds also fault the code in */
        assert_ok(PAPI_start(set));
        pages_touch(PAGES);
        const long long faults = set_stop(set);
        assert_faults(faults, PAGES);
        least = faults < least ? faults : least;
    }
    assert_int_equal(least, PAGES);
}

static void nothing_is_counted_while_stopped(void **state)
{
    (void)state;
    const int set = set_of("page-faults");
    pages_touch(PAGES);
    assert_ok(PAPI_start(set));
    pages_touch(2 * PAGES);
    const long long last = set_stop(set);
    assert_faults(last, 2 * PAGES);
    pages_touch(PAGES);
    assert_int_equal(set_read(set), last);
    assert_ok(PAPI_start(set));
    assert_faults(set_stop(set), 0);
}

static void read_goes_on_and_accum_reset_and_write_begin_again(void **state)
{
    (void)state;
    const int set = set_of("page-faults", "minor-faults");
    long long sums[2] = {5000, -5000};
    assert_ok(PAPI_start(set));
    pages_touch(PAGES);
    assert_faults(set_read(set), PAGES);
    pages_touch(PAGES);
    assert_faults(set_read(set), 2 * PAGES);

    assert_ok(PAPI_accum(set, sums));
    pages_touch(PAGES);
    assert_ok(PAPI_accum(set, sums));
    assert_faults(sums[0], 5000 + 3 * PAGES);
    assert_faults(sums[1], -5000 + 3 * PAGES);

    pages_touch(PAGES);
    assert_ok(PAPI_reset(set));
    assert_faults(set_read(set), 0);

    assert_ok(PAPI_write(set, (long long[]){1LL << 60, -7}));
    pages_touch(PAGES);
    assert_ok(PAPI_stop(set, sums));
    assert_faults(sums[0], (1LL << 60) + PAGES);
    assert_faults(sums[1], PAGES - 7);

    assert_ok(PAPI_reset(set));
    assert_int_equal(set_read(set), 0);
}

static void read_ts_gives_the_cycle_clock(void **state)
{
    (void)state;
    const int set = set_of("page-faults");
    long long faults, cycles;
    assert_ok(PAPI_start(set));
    pages_touch(PAGES);
    const long long before = PAPI_get_real_cyc();
    assert_ok(PAPI_read_ts(set, &faults, &cycles));
    assert_between(cycles, before, PAPI_get_real_cyc());
    assert_faults(faults, PAGES);
}

static void tally_read_gives_doubles_and_full_shares(void **state)
{
    (void)state;
    const int set = set_of("page-faults");
    long long count;
    double value, share;
    assert_ok(PAPI_start(set));
    pages_touch(PAGES);
    assert_ok(tally_read(set, &count, &value, &share));
    assert_faults(count, PAGES);
    assert_true(value == (double)count && share == 1);
    assert_ok(tally_read(set, NULL, NULL, NULL));
}

static void states_and_their_refusals(void **state)
{
    (void)state;
    int set = set_new();
    assert_int_equal(set_state(set), PAPI_STOPPED);
    assert_code(PAPI_start(set), PAPI_EINVAL);
    set_add(set, "page-faults");
    assert_code(PAPI_stop(set, NULL), PAPI_ENOTRUN);
    assert_ok(PAPI_start(set));
    assert_int_equal(set_state(set), PAPI_RUNNING);
    assert_code(PAPI_start(set), PAPI_EISRUN);
    assert_code(PAPI_add_named_event(set, "task-clock"), PAPI_EISRUN);
    assert_code(PAPI_remove_named_event(set, "page-faults"), PAPI_EISRUN);
    assert_code(PAPI_cleanup_eventset(set), PAPI_EISRUN);
    assert_code(PAPI_destroy_eventset(&set), PAPI_EISRUN);
    assert_code(PAPI_set_multiplex(set), PAPI_EISRUN);
    assert_code(set_inherit(set), PAPI_EISRUN);
    assert_ok(PAPI_stop(set, NULL));
    assert_int_equal(set_state(set), PAPI_STOPPED);
    assert_code(PAPI_destroy_eventset(&set), PAPI_EINVAL);
    assert_ok(PAPI_cleanup_eventset(set));
    assert_int_equal(PAPI_num_events(set), 0);
    assert_int_equal(perf_descriptors_open(), 0);
    assert_ok(PAPI_destroy_eventset(&set));
    assert_int_equal(set, PAPI_NULL);
    assert_code(PAPI_state(set, &(int){0}), PAPI_ENOEVST);
    assert_code(PAPI_cleanup_eventset(set), PAPI_ENOEVST);
    assert_code(PAPI_destroy_eventset(&set), PAPI_ENOEVST);
}

static void events_keep_their_order_through_removal(void **state)
{
    (void)state;
    int codes[] = {code_of("task-clock"), code_of("major-faults"), code_of("page-faults")}, listed[3];
    const int set = set_new();
    assert_ok(PAPI_add_events(set, codes, 3));
    int number = 2;
    listed[2] = 0;
    assert_ok(PAPI_list_events(set, listed, &number));
    assert_true(number == 2 && listed[0] == codes[0] && listed[1] == codes[1] && listed[2] == 0);
    number = 0;
    assert_ok(PAPI_list_events(set, NULL, &number));
    assert_int_equal(number, 3);

    assert_ok(PAPI_remove_event(set, codes[0])); /* the group's leader */
    assert_code(PAPI_remove_event(set, codes[0]), PAPI_EINVAL);
    assert_ok(PAPI_list_events(set, listed, &number));
    assert_true(number == 2 && listed[0] == codes[1] && listed[1] == codes[2]);

    long long values[] = {-1, -1, -1};
    assert_ok(PAPI_start(set));
    pages_touch(PAGES);
    assert_ok(PAPI_stop(set, values));
    assert_faults(values[0], 0);
    assert_faults(values[1], PAGES);
    assert_int_equal(values[2], -1);

    assert_ok(PAPI_remove_events(set, &codes[1], 2));
    assert_ok(PAPI_destroy_eventset(&(int){set}));
    assert_int_equal(perf_descriptors_open(), 0);
}

static void a_failed_add_leaves_the_set_as_it_was(void **state)
{
    (void)state;
    const int set = set_new();
    int codes[] = {code_of("page-faults"), code_of("task-clock"), PAPI_NATIVE_MASK | 0xfffff};
    assert_int_equal(PAPI_add_events(set, codes, 3), 2);
    const int descriptors = descriptors_open();
    assert_code(PAPI_add_events(set, &codes[2], 1), PAPI_ENOEVNT);
    assert_code(PAPI_add_event(set, codes[0]), PAPI_ECNFLCT);
    assert_code(PAPI_add_named_event(set, "no-such-event"), PAPI_ENOEVNT);
    assert_code(PAPI_add_event(set, PAPI_BTAC_M), PAPI_ENOEVNT);
    assert_int_equal(PAPI_num_events(set), 2);
    assert_int_equal(descriptors_open(), descriptors);
    assert_ok(PAPI_start(set));
    pages_touch(PAGES);
    assert_faults(set_stop(set), PAGES);
}

static void an_event_added_after_a_run_counts_with_the_others(void **state)
{
    (void)state;
    const int set = set_of("minor-faults");
    long long values[2];
    assert_ok(PAPI_start(set));
    pages_touch(PAGES);
    assert_ok(PAPI_stop(set, NULL));
    assert_ok(PAPI_start(set_add(set, "page-faults")));
    pages_touch(2 * PAGES);
    assert_ok(PAPI_stop(set, values));
    assert_faults(values[0], 2 * PAGES);
    assert_faults(values[1], 2 * PAGES);
}

static void several_sets_run_at_once(void **state)
{
    (void)state;
    const int outer = set_of("page-faults"), inner = set_of("page-faults");
    assert_ok(PAPI_start(outer));
    pages_touch(PAGES);
    assert_ok(PAPI_start(inner));
    pages_touch(PAGES);
    assert_ok(PAPI_reset(inner));
    pages_touch(PAGES);
    assert_faults(set_stop(outer), 3 * PAGES);
    pages_touch(PAGES);
    assert_faults(set_stop(inner), 2 * PAGES);
}

/* The clocks and the other software events are three PMUs, and a group that is toggled in the
 * wrong way loses one of them until the next context switch. */
static void mixed_software_events_lose_nothing(void **state)
{
    (void)state;
    static const char *const names[] = {"task-clock", "page-faults", "cpu-clock"};
    for (int first = 0; first < 3; first++) {
        const int set = set_of(names[first], names[(first + 1) % 3], names[(first + 2) % 3]);
        for (int trial = 0; trial < 50; trial++) {
            long long values[3];
            assert_ok(PAPI_start(set));
            const long long began = cpu_time();
            pages_touch(100);
            const long long spent = cpu_time() - began;
            assert_ok(PAPI_stop(set, values));
            for (int i = 0; i < 3; i++)
                if ((first + i) % 3 == 1)
                    assert_faults(values[i], 100);
                else
                    assert_between(values[i], spent / 2.0, 1e12);
        }
    }
}

static void context_switches_are_counted_for_any_user(void **state)
{
    (void)state;
    static const char *const names[] = {"context-switches", "perf::CS", "perf::CONTEXT-SWITCHES:u"};
    static const int domains[] = {PAPI_DOM_USER, PAPI_DOM_ALL};
    for (int i = 0; i < LENGTH(names) * LENGTH(domains); i++) {
        const int set = set_new();
        assert_ok(set_domain(set, domains[i % 2]));
        assert_ok(PAPI_start(set_add(set, names[i / 2])));
        for (int sleeps = 0; sleeps < 10; sleeps++)
            usleep(1000);
        assert_between(set_stop(set), 5, 1000);
    }
}

static void a_set_bound_to_a_component_says_so(void **state)
{
    (void)state;
    const int set = set_new();
    assert_code(PAPI_get_eventset_component(set), PAPI_ENOCMP);
    assert_code(PAPI_assign_eventset_component(set, 1000), PAPI_ENOCMP);
    assert_ok(PAPI_assign_eventset_component(set, 0));
    assert_int_equal(PAPI_get_eventset_component(set), 0);
    assert_int_equal(PAPI_get_eventset_component(set_of("page-faults")), 0);
}

static void multiplexing_leaves_software_events_exact(void **state)
{
    (void)state;
    const int set = set_add(set_multiplexed(), "page-faults", "task-clock"), late = set_of("page-faults");
    assert_int_equal(PAPI_get_multiplex(late), 0);
    assert_ok(PAPI_set_multiplex(late));
    assert_int_equal(PAPI_get_multiplex(late), 1);
    assert_int_equal(set_state(set), PAPI_STOPPED | PAPI_MULTIPLEXING);
    assert_ok(PAPI_start(set));
    assert_ok(PAPI_start(late));
    pages_touch(PAGES);
    assert_faults(set_stop(late), PAGES);
    assert_faults(set_stop(set), PAGES);
}

static void running_out_of_descriptors_is_explained_and_passes(void **state)
{
    (void)state;
    skip_without_perf_event();
    const int set = set_of("page-faults"), code = code_of("task-clock");
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max});
    const int result = PAPI_add_event(set, code), error = errno;
    setrlimit(RLIMIT_NOFILE, &limit);
    assert_refused(result, PAPI_ESYS, "ulimit -n");
    assert_int_equal(error, EMFILE);
    assert_ok(PAPI_add_event(set, code));
    assert_ok(PAPI_start(set));
    pages_touch(PAGES);
    assert_faults(set_stop(set), PAGES);
}

static void ten_thousand_sets_have_distinct_handles(void **state)
{
    (void)state;
    const int first = set_of("page-faults");
    assert_ok(PAPI_start(first));
    for (int i = 1; i < 10000; i++)
        assert_int_equal(set_new(), i);
    assert_ok(PAPI_reset(first));
    assert_ok(PAPI_start(set_add(9999, "page-faults")));
    pages_touch(PAGES);
    assert_faults(set_stop(9999), PAGES);
    assert_faults(set_stop(first), PAGES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        library_test(page_faults_are_exact),
        library_test(nothing_is_counted_while_stopped),
        library_test(read_goes_on_and_accum_reset_and_write_begin_again),
        library_test(read_ts_gives_the_cycle_clock),
        library_test(tally_read_gives_doubles_and_full_shares),
        library_test(states_and_their_refusals),
        library_test(events_keep_their_order_through_removal),
        library_test(a_failed_add_leaves_the_set_as_it_was),
        library_test(an_event_added_after_a_run_counts_with_the_others),
        library_test(several_sets_run_at_once),
        library_test(mixed_software_events_lose_nothing),
        library_test(context_switches_are_counted_for_any_user),
        library_test(a_set_bound_to_a_component_says_so),
        library_test(multiplexing_leaves_software_events_exact),
        library_test(running_out_of_descriptors_is_explained_and_passes),
        library_test(ten_thousand_sets_have_distinct_handles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
