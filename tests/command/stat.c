/* `tally stat` on the real kernel, where page faults give known answers. */
#include "command/run.h"
#include "support/pmu.h"

#include "common/alloc.h"

#include <stdlib.h>

/* Starting a thread or a process costs some faults too, and more under a sanitizer. */
enum { PAGES = 5000, SLACK = 500 };

static int suite_up(void **state)
{
    if (runner_up(state) != 0)
        return -1;
    if (strstr(run("tally stat -e page-faults true")->err, "cannot count page-faults: ")) {
        print_message("skipped: the kernel lets this user count nothing\n");
        runner_down(state);
        exit(77);
    }
    return 0;
}

static double faults_of(const char *steps)
{
    return event_value(stat_json("-e page-faults -- \"$SUBJECT\" %s", steps), "page-faults");
}

static void counts_threads_and_children(void **state)
{
    (void)state;
    double base = faults_of("faults 1 thread 1 child 1");
    assert_near(faults_of("faults 1001 thread 2001 child 4001") - base, 7000, 50);
}

static void agrees_with_perf(void **state)
{
    (void)state;
    const struct outcome *perf = run("perf stat -x, -e page-faults -- \"$SUBJECT\" child %d", PAGES);
    if (perf->status != 0)
        skip_because("perf does not work here");
    double expected = strtod(perf->err, NULL);
    assert_near(faults_of("child 5000"), expected, expected / 100);
}

static void leaves_the_commands_streams_alone(void **state)
{
    (void)state;
    const struct outcome *outcome = expect(0, "echo hello | tally stat cat");
    assert_string_equal(outcome->out, "hello\n");
    const char *const words[] = {"Counts for cat", "ms  task-clock", "CPUs busy", "context-switches",
                                 "elapsed"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_contains(outcome->err, words[i]);

    const char *probe = "sh -c 'ls /proc/$$/fd; exec grep -E \"SigBlk|SigIgn\" /proc/self/status'";
    expect(0, "trap '' HUP; %s >plain; tally stat -I 999 -o log %s >counted; diff plain counted", probe,
           probe);
}

static void passes_on_how_the_command_ended(void **state)
{
    (void)state;
    assert_contains(expect(42, "tally stat sh -c 'exit 42'")->err, "exited with status 42");
    assert_contains(expect(-SIGUSR1, "exec tally stat sh -c 'kill -USR1 $$'")->err, "page-faults");
    assert_string_equal(expect(127, "tally stat no-such-command")->err,
                        "tally stat: cannot run no-such-command: command not found\n");
    assert_contains(expect(127, "tally stat 'ls -l /'")->err, "put `sh -c` before");
    assert_contains(expect(126, "touch plain-file; tally stat ./plain-file")->err, "Permission denied");
    if (run("env --ignore-signal=CHLD true")->status == 0)
        expect(3, "env --ignore-signal=CHLD tally stat sh -c 'exit 3'");
}

static void reports_after_an_interruption(void **state)
{
    (void)state;
    /* To the whole job, as Ctrl-C does; then to tally alone, which must pass it on. */
    assert_contains(expect(-SIGINT, "exec tally stat sh -c 'kill -INT 0; exec sleep 60'")->err,
                    "page-faults");
    assert_contains(expect(-SIGTERM, "exec tally stat sh -c '(kill $PPID); exec sleep 60'")->err,
                    "signal 15");

    const char *third_run_stops = "echo >>runs; [ $(wc -l <runs) -lt 3 ] || kill -INT 0";
    json_t *report = parse(expect(-SIGINT, "exec tally stat --json -r 9 sh -c '%s'", third_run_stops)->err);
    assert_int_equal(json_integer_value(json_object_get(report, "runs")), 2);
}

static void runs_give_a_mean_and_a_spread(void **state)
{
    (void)state;
    const char *growing = "echo >>sizes; exec \"$SUBJECT\" faults $(wc -l <sizes)000";
    json_t *report = stat_json("-r 3 -e page-faults sh -c '%s'", growing);
    double least = json_number_value(item_field(report, "events", "page-faults", "min"));
    assert_near(event_value(report, "page-faults") - least, 1000, 50);
    assert_near(json_number_value(item_field(report, "events", "page-faults", "stddev")), 1000, 50);
    assert_int_equal(json_array_size(item_field(report, "events", "page-faults", "values")), 3);
    assert_contains(expect(0, "tally stat -r 2 true")->err, "±");
    assert_contains(expect(1, "tally stat -r 2 false")->err, "In 2 of the runs");
}

static void two_commands_take_turns(void **state)
{
    (void)state;
    const struct outcome *outcome =
        expect(1, "tally diff --json --fail-above 10 -e page-faults -r 4 --run "
                  "'printf a; \"$SUBJECT\" faults 5000' 'printf b; \"$SUBJECT\" faults 20000'");
    assert_contains(outcome->err, "abbaabba");
    json_t *change = json_array_get(json_object_get(parse(outcome->out), "counts"), 0);
    assert_near(json_number_value(json_object_get(change, "after")) -
                    json_number_value(json_object_get(change, "before")),
                3 * PAGES, SLACK);
    assert_string_equal(json_string_value(json_object_get(change, "verdict")), "worse");
    assert_contains(expect(2, "tally diff --run true false")->err, "'false' did not succeed");
}

static void intervals_add_up(void **state)
{
    (void)state;
    const char *steps = "faults 5000 sleeps 20 faults 5000 sleeps 20";
    double whole = faults_of(steps), sum = 0;
    char *lines = expect(0, "tally stat --json -I 2 -e page-faults \"$SUBJECT\" %s", steps)->err;
    int count = 0;
    for (char *line; (line = strsep(&lines, "\n")) && *line; count++)
        sum += event_value(parse(line), "page-faults");
    assert_true(count >= 2);
    assert_near(sum, whole, 20);
    assert_contains(expect(0, "tally stat -I 5 true")->err, "task-clock (ms)");
    assert_contains(expect(0, "tally stat -I 5 --csv true")->err, "time,event,value,");
}

static void intervals_end_with_their_total(void **state)
{
    (void)state;
    expect(3, "tally stat -I 2 -o log -e 'page-faults,one=page-faults / page-faults' "
              "sh -c '\"$SUBJECT\" faults 5000 sleeps 20 faults 5000; exit 3'");
    char *end = expect(0, "tr -d , <log | awk '/^ *[0-9]+[.][0-9]+  +[0-9]+ /{ sum += $2 } "
                          "NF > 2 && $2 == \"page-faults\" { total = $1 } END { print sum, total }'")
                    ->out;
    double sum = strtod(end, &end);
    assert_true(sum >= 2 * PAGES);
    assert_near(strtod(end, NULL), sum, 0);
    const char *total = expect(0, "sed -n '/^Counts for/,$p' log")->out;
    assert_contains(total, "elapsed");
    assert_contains(total, "exited with status 3");
    assert_lacks(total, " one"); /* a sum of ratios means nothing */
}

static void counts_each_thread_of_a_running_process(void **state)
{
    (void)state;
    json_t *report =
        parse(expect(0, SERVER("faults 9000 crew 5000 crew 5000 ready input thread 5000 join ready "
                               "input") "tally stat --json -p $! -e "
                                        "'page-faults,minor-faults,one=page-faults / minor-faults' "
                                        "-- sh -c 'printf abc >&3; read line <&4'")
                  ->err);
    assert_near(event_value(report, "page-faults"), 3 * PAGES, SLACK);
    assert_near(event_value(report, "one"), 1, 0.01); /* not the sum of three threads' ratios */
}

static void attaches_while_threads_come_and_go(void **state)
{
    (void)state;
    const char *attempts = "for i in $(seq 20); do tally stat -p $! -o /dev/null "
                           "-e task-clock,page-faults,minor-faults,major-faults,cpu-clock true || exit; done";
    expect(0, SERVER("churn 8 ready input") "%s", attempts);
}

static void refuses_a_program_that_would_read_zero(void **state)
{
    (void)state;
    skip_without_perf_event();
    next_run_is_ordinary();
    const struct outcome *outcome = expect(1, "install -m 111 /bin/echo secret; tally stat ./secret ran");
    assert_contains(outcome->err, "may not read it");
    assert_string_equal(outcome->out, "");

    expect(0, "install -m 4755 \"$(command -v id)\" privileged");
    next_run_is_ordinary();
    bool takes_effect = strstr(expect(0, "./privileged")->out, "euid=");
    next_run_is_ordinary();
    outcome = expect(takes_effect, "tally stat -e page-faults ./privileged");
    assert_contains(outcome->err, takes_effect ? "set-uid" : "Counts for");
}

static void watches_a_process_until_it_ends(void **state)
{
    (void)state;
    skip_without_perf_event();
    /* The first interval shows that counting has begun. */
    const char *tally = "rm -f log; mkfifo log; tally stat -I 5 --csv -e page-faults -o log -p $! 3>&- & ";
    const char *sum = "awk -F, '{ sum += $3 } END { print sum }'";
    const struct outcome *outcome = expect(
        0, SERVER("ready input faults 5000") "%s { read line; printf a >&3; %s; } <log; wait $!", tally, sum);
    assert_near(strtod(outcome->out, NULL), PAGES, SLACK);

    expect(
        0,
        SERVER("ready input") "server=$!; %s { read line; kill $!; cat; } <log; wait $! && kill -0 $server",
        tally);
    assert_contains(expect(1, "tally stat -p 2147483647")->err, "no running process");
}

static void evaluates_formulas(void **state)
{
    (void)state;
    json_t *report = stat_json("-e 'page-faults, half = page-faults / 2, k=1e-3*page-faults' "
                               "-e 'never=page-faults / (page-faults - page-faults)' true");
    assert_near(event_value(report, "half"), event_value(report, "page-faults") / 2, 1e-9);
    assert_near(event_value(report, "k"), event_value(report, "page-faults") / 1000, 1e-9);
    assert_true(json_is_null(item_field(report, "events", "never", "value")));
}

static void follows_the_commands_io(void **state)
{
    (void)state;
    require_event("io:::wchar");
    json_t *report = stat_json("-e io:::wchar sh -c 'head -c 1000000 /dev/zero >/dev/null'");
    assert_near(event_value(report, "io:::wchar"), 1000000, 100);
}

static void serves_an_ordinary_user(void **state)
{
    (void)state;
    next_run_is_ordinary();
    json_t *report = stat_json("\"$SUBJECT\" faults %d sleeps 30", PAGES);
    assert_true(event_value(report, "page-faults") >= PAGES);
    assert_true(event_value(report, "context-switches") >= 30);
    if (json_is_true(json_object_get(report, "user_only")))
        assert_contains(json_string_value(item_field(report, "skipped", "cpu-migrations", "reason")),
                        "paranoid");
}

static void a_closed_folder_on_the_path_hides_no_cause(void **state)
{
    (void)state;
    next_run_is_ordinary();
    expect(127, "mkdir -m 0 closed; PATH=$PWD/closed:$PATH tally stat missing; status=$?; rmdir closed; exit "
                "$status");
    expect(126, "touch not-runnable; PATH=$PWD:$PATH tally stat not-runnable");
}

static void writes_files_whole_or_not_at_all(void **state)
{
    (void)state;
    const struct outcome *outcome =
        expect(0, "mkdir empty; cd empty; tally stat --csv -o r.csv ls -A; cat r.csv");
    assert_string_equal(outcome->err, "");
    assert_ptr_equal(strstr(outcome->out, "event,value,unit,share,"), outcome->out);

    assert_string_equal(expect(0, "echo old >kept; tally stat -o kept no-such-command; cat kept")->out,
                        "old\n");
    assert_string_equal(expect(1, "tally stat -o no/folder echo ran")->out, "");
    outcome = expect(1, "tally stat -o /dev/full true");
    assert_contains(outcome->err, "No space left");
    assert_contains(outcome->err, "page-faults");
    outcome = expect(0, "(ulimit -f 0; tally stat -o kept true 2>&1) | cat; ls -A; cat kept");
    assert_contains(outcome->out, "File too large");
    assert_contains(outcome->out, "\nold\n");
    assert_lacks(outcome->out, ".tally-");
    assert_contains(expect(0, "ln -s kept link; tally stat -o link true; test -L link && cat kept")->out,
                    "elapsed");
}

static void keeps_the_users_text_as_text(void **state)
{
    (void)state;
    json_t *words = json_object_get(stat_json("true '\"\\\xff'"), "command");
    assert_string_equal(json_string_value(json_array_get(words, 1)), "\"\\\ufffd");
    assert_contains(expect(0, "tally stat true '\033[2J'")->err, "'\\x1b[2J'");
    assert_contains(expect(0, "tally stat --csv -e '@SUM=page-faults' true")->err, "\n\"'@SUM\",");
}

static void refuses_before_running_anything(void **state)
{
    (void)state;
    static const struct {
        const char *options, *words;
        int status;
    } cases[] = {
        {"-e page-fault", "did you mean", 1},
        {"-e 'x=page-faults +'", "cannot define 'x'", 1},
        {"-e 'x=page-faults\",LDESC,\"'", "quote", 1},
        {"-e x=page-faults,x=task-clock", "already", 1},
        {"-e a,,b", "empty name", 2},
        {"-g cash", "cache", 2},
        {"-r 0", "-r takes", 2},
        {"-I 1x", "-I takes", 2},
        {"-r 2 -I 5", "cannot go with", 2},
        {"--json --csv", "one of", 2},
        {"--frobnicate", "unknown option --frobnicate", 2},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct outcome *outcome =
            expect(cases[i].status, "tally stat %s -- echo ran", cases[i].options);
        assert_contains(outcome->err, cases[i].words);
        assert_string_equal(outcome->out, "");
    }
    assert_contains(expect(2, "tally stat")->err, "give a command");
    assert_contains(expect(2, "tally stat -e")->err, "-e needs a value");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_threads_and_children),
        cmocka_unit_test(agrees_with_perf),
        cmocka_unit_test(leaves_the_commands_streams_alone),
        cmocka_unit_test(passes_on_how_the_command_ended),
        cmocka_unit_test(reports_after_an_interruption),
        cmocka_unit_test(runs_give_a_mean_and_a_spread),
        cmocka_unit_test(two_commands_take_turns),
        cmocka_unit_test(intervals_add_up),
        cmocka_unit_test(intervals_end_with_their_total),
        cmocka_unit_test(counts_each_thread_of_a_running_process),
        cmocka_unit_test(attaches_while_threads_come_and_go),
        cmocka_unit_test(refuses_a_program_that_would_read_zero),
        cmocka_unit_test(watches_a_process_until_it_ends),
        cmocka_unit_test(evaluates_formulas),
        cmocka_unit_test(follows_the_commands_io),
        cmocka_unit_test(serves_an_ordinary_user),
        cmocka_unit_test(a_closed_folder_on_the_path_hides_no_cause),
        cmocka_unit_test(writes_files_whole_or_not_at_all),
        cmocka_unit_test(keeps_the_users_text_as_text),
        cmocka_unit_test(refuses_before_running_anything),
    };
    return cmocka_run_group_tests(tests, suite_up, runner_down);
}
