/* `tally stat` where a seccomp filter refuses perf_event_open. */
#include "command/run.h"
#include "support/pmu.h"

#include <errno.h>
#include <stdlib.h>

#define THREE_KINDS "\"$SUBJECT\" faults %d thread %d child %d sleeps 30"

static double faults_of(const char *options, int pages)
{
    const char *const sum = strstr(options, "-I") ? "sum += $3" : "sum += $2";
    return strtod(expect(0,
                         "tally stat --csv -e page-faults -o out %s " THREE_KINDS
                         " && awk -F, '/page-faults/ { %s } END { print sum }' out",
                         options, pages, pages, pages, sum)
                      ->out,
                  NULL);
}

static void the_defaults_count_and_say_how(void **state)
{
    (void)state;
    const char *const table = expect(0, "tally stat true")->err;
    assert_contains(table, "getrusage stands in");
    assert_contains(table, "seccomp");
    assert_lacks(table, "user mode only");

    json_t *const report = stat_json(THREE_KINDS, 1000, 1000, 1000);
    assert_true(event_value(report, "context-switches") >= 15);
    assert_true(event_value(report, "task-clock") > 0);
    assert_true(json_is_false(json_object_get(report, "user_only")));
}

static void threads_and_children_count_in_runs_and_intervals(void **state)
{
    (void)state;
    static const char *const options[] = {"", "-r 2", "-I 5"};
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        assert_near(faults_of(options[i], 3000) - faults_of(options[i], 1000), 6000, 300);
}

static void a_running_process_counts_each_thread_once(void **state)
{
    (void)state;
    const char *const report =
        expect(
            0,
            SERVER("crew 2000 crew 2000 ready join child 2000 ready input") "tally stat --json -p $! -- "
                                                                            "sh -c 'printf ab >&3; read line "
                                                                            "<&4'; printf c >&3; wait")
            ->err;
    assert_near(event_value(parse(report), "page-faults"), 6400, 400);
}

static void a_process_that_ends_leaves_its_counts(void **state)
{
    (void)state;
    const char *const report =
        expect(0, SERVER("ready input faults 2000 ready input") "server=$!; (tally stat --json -p $server -- "
                                                                "sh -c \"printf a >&3; read line <&4; sleep "
                                                                "0.5; printf b >&3; "
                                                                "while kill -0 $server 2>/dev/null; do sleep "
                                                                "0.01; done\") & wait")
            ->err;
    assert_contains(report, "last 50 ms are missing");
    assert_near(event_value(parse(report), "page-faults"), 2000, 300);
}

static void what_the_accounts_lack_is_refused(void **state)
{
    (void)state;
    assert_contains(expect(1, "tally stat -I 10 -e cs true")->err, "leave out -I");
    assert_contains(expect(1, "tally stat -e cs -p $$ true; exit $?")->err, "only to its parent");
    assert_contains(expect(1, "tally stat -e page-faults:k true")->err, "count both modes");
}

static int filter_up(void **state)
{
    return perf_event_refuse(EPERM) ? runner_up(state) : -1;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_defaults_count_and_say_how),
        cmocka_unit_test(threads_and_children_count_in_runs_and_intervals),
        cmocka_unit_test(a_running_process_counts_each_thread_once),
        cmocka_unit_test(a_process_that_ends_leaves_its_counts),
        cmocka_unit_test(what_the_accounts_lack_is_refused),
    };
    return cmocka_run_group_tests(tests, filter_up, runner_down);
}
