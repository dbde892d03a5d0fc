/* `tally record` on programs whose answers are known. */
#include "folded.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define CLOCK "-e task-clock "
/* Many more samples, to land in every awkward place. */
#define FAST "-e task-clock@100000 "
/* The programs work for 30 ms at a time. */
#define assert_worked(pattern, times)                                                                        \
    assert_between(weight(pattern) / 1e6, 15 * (times), 45 * (times) + overtime())

static void a_known_split_under_deep_stacks(void **state)
{
    (void)state;
    expect(0, RECORD CLOCK "profiler_split 400");
    fold("");
    /* An ordinary user's kernel time is placed at the kernel's tick, so a short run leaves some unplaced. */
    const double placed = 1 - percent("^\\[(kernel|unsampled|exits and switches)\\]") / 100;
    assert_true(placed > 0.9);
    assert_near(percent("three_quarters") / placed, 75, 3 + overtime() / 8);
    assert_near(percent("one_quarter") / placed, 25, 3 + overtime() / 8);
    assert_true(percent("^[^[;]+;[^;]+;worker;(descend;){200}[a-z]+_quarter") / placed > 98);
    assert_int_equal(profiles_in_p(), 1);
    assert_true(atoi(expect(0, "cat p/* | wc -c")->out) < 40000);
    fold("--split thread");
    assert_near(percent("^profiler_split [0-9]+ on [^;]*, thread [0-9]+;"), 100, 5);
    assert_contains(expect(0, "tally report p")->out, " in 1 process");
}

static void a_stack_past_the_limit_is_marked(void **state)
{
    (void)state;
    /* Unwinding so deep can take half a millisecond, and sampling slows down if it takes half the time. */
    expect(0, RECORD "-e task-clock@5000000 profiler_split 80 9000");
    fold("");
    assert_true(percent("^\\[too deep\\];descend;") > 50);
}

static void every_way_to_end_keeps_the_profile(void **state)
{
    (void)state;
    static const struct {
        const char *how;
        int status;
    } endings[] = {{"exit", 3},     {"_exit", 4},    {"2", -SIGINT},        {"15", -SIGTERM},
                   {"6", -SIGABRT}, {"9", -SIGKILL}, {"wait 15", -SIGTERM}, {"wait 2", -SIGINT}};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        expect(endings[i].status, "rm -rf p; exec tally record -o p " CLOCK "profiler_subject end %s",
               endings[i].how);
        /* To wait, it starts a second process, which may outlive it, and is too short for a timer. */
        assert_between(profiles_in_p(), *endings[i].how == 'w' && perf_event_works() ? 2 : 1,
                       *endings[i].how == 'w' ? 2 : 1);
        fold_noting("", "");
        assert_worked("main;scene_end;work", 1);
    }
    /* With the tool itself killed, the report reads the journal. */
    expect(-SIGKILL, "rm -rf p; exec tally record -o p " CLOCK "profiler_subject end wait 9");
    fold_noting("", "has not ended, or was killed");
    assert_worked("main;scene_end;work", 1);
}

static void forks_spawns_and_execs_are_followed(void **state)
{
    (void)state;
    expect(0, RECORD CLOCK "\"$PROGRAMS/profiler_subject\" family");
    assert_int_equal(profiles_in_p(), 3);
    fold("");
    assert_worked("scene_family;other_work", 2);
    assert_worked("main;(scene_work;)?work", 2);
}

static void a_library_at_anothers_address_keeps_its_own_samples(void **state)
{
    (void)state;
    if (!strstr(expect(0, RECORD CLOCK "profiler_subject plugins \"$PROGRAMS\"/profiler_plugin_?.so")->out,
                "reused"))
        skip_because("the loader did not reuse the address");
    fold("");
    assert_between(weight("plugin_run;work_a") / 1e6, 104, 136 + overtime());
    assert_between(weight("plugin_run;work_b") / 1e6, 28, 52 + overtime());
}

static void malloc_dlopen_and_fork_do_not_deadlock(void **state)
{
    (void)state;
    expect(0, RECORD FAST "profiler_subject locks \"$PROGRAMS\"/profiler_plugin_?.so");
    require_sampling(); /* a timer may miss processes this short */
    /* The threads can map libraries faster than a recorder that waits for a CPU can follow. It says so. */
    if (!strstr(expect(0, "tally report p 2>&1")->out, "dropped records"))
        assert_int_equal(profiles_in_p(), 21);
    expect(0, "tally report --folded p | grep -q 'churn;.*dlopen'");
}

static void exceptions_are_thrown_and_names_demangled(void **state)
{
    (void)state;
    require_program("profiler_thrower");
    expect(0, RECORD FAST "profiler_thrower");
    require_sampling(); /* its threads read their clocks so often that they may miss every tick */
    assert_contains(expect(0, "tally report --folded p")->out,
                    "shapes::Box<int>::fail(int);__cxa_throw;_Unwind_RaiseException");
}

static void lambdas_are_told_apart(void **state)
{
    (void)state;
    require_program("profiler_thrower");
    expect(0, RECORD CLOCK "profiler_thrower lambdas");
    assert_string_equal(expect(0, "tally report --csv p | grep -c 'lambdas_run[^,]*::.*::operator()'")->out,
                        "2\n");
}

static void the_programs_signals_stay_its_own(void **state)
{
    (void)state;
    expect(0, RECORD CLOCK "profiler_subject signals");
    fold("");
    assert_worked("scene_signals;work", 2);
    assert_worked("main;scene_signals;.*;on_user_signal;other_work", 1);
}

static void the_program_may_have_no_room_for_signals(void **state)
{
    (void)state;
    require_sampling();
    require_program("prlimit");
    expect(0, RECORD CLOCK "prlimit --sigpending=0 profiler_subject work");
    fold("");
    assert_worked(";work", 1);
}

static void the_program_may_close_everything(void **state)
{
    (void)state;
    expect(0, RECORD CLOCK "-e page-faults@0 profiler_subject descriptors");
    fold("");
    assert_worked("scene_descriptors;work", 3);
}

static void many_threads_leave_the_program_its_descriptors(void **state)
{
    (void)state;
    require_program("prlimit");
    expect(0, RECORD CLOCK "prlimit --nofile=32:32 profiler_subject crowd");
    assert_contains(expect(0, "tally report p")->out, "from 101 threads");
}

static void alternate_stacks_neither_kill_nor_hide(void **state)
{
    (void)state;
    expect(0, RECORD CLOCK "profiler_subject alternate_stack");
    require_sampling(); /* the timer keeps off such a thread */
    fold("");
    assert_worked(";work", 3);
    assert_worked(";other_work", 3);
}

static void children_are_followed_from_an_empty_environment(void **state)
{
    (void)state;
    expect(0, "rm -rf \"it's\"; tally record -o \"it's\" " CLOCK
              "\"$PROGRAMS/profiler_subject\" bare_environment && rm -rf p && mv \"it's\" p");
    fold("");
    assert_worked(";work", 3);
}

static void a_thread_that_never_ends_has_its_kernel_time(void **state)
{
    (void)state;
    require_sampling();
    expect(0, RECORD CLOCK "profiler_subject unjoined");
    fold_noting("", "");
    assert_worked("reading_thread;(__)?read|^\\[kernel\\]$", 160 / 30.0);
}

static void a_line_break_in_a_programs_name_is_no_obstacle(void **state)
{
    (void)state;
    expect(0, "cp \"$PROGRAMS/profiler_subject\" 'a\nb'; " RECORD CLOCK "'./a\nb' work");
    fold("");
    assert_worked(";work", 1);
}

static void a_small_stack_is_enough(void **state)
{
    (void)state;
    expect(0, RECORD CLOCK "profiler_subject small_stack");
    fold("");
    assert_worked("coroutine;work", 1);
}

static void the_program_may_use_papi(void **state)
{
    (void)state;
    skip_on(sample_rate_flaw(1500));
    assert_between(atoi(expect(0, RECORD CLOCK "profiler_counter")->out), 50, 150);
    require_sampling(); /* the program has this build's sanitizers, which keep the timer out */
    fold("");
    assert_worked("counted_work", 70 / 30.0);
    assert_worked("work_after_shutdown", 1);
}

static void inlined_calls_and_lines_are_named(void **state)
{
    (void)state;
    char pattern[128];
    snprintf(pattern, sizeof pattern, "scene_inlined subject.c:%d;inlined_step subject.c:[0-9]+;burn burn.h:",
             atoi(expect(0, RECORD CLOCK "profiler_subject inlined")->out));
    fold("--lines");
    assert_worked(pattern, 1);
    assert_contains(expect(0, "tally report --top-down p")->out, "inlined_step (inlined)");
}

static void thresholds_and_proxies_count_exactly(void **state)
{
    (void)state;
    require_sampling();
    expect(0, RECORD "-e papi::page-faults@10 profiler_subject faults 2000");
    fold("-e page-faults");
    assert_near(weight("touch"), 2000, 10);

    /* Nothing is charged for the sampler's own faults, and nothing of the program's is dropped. */
    expect(0, RECORD FAST "-e page-faults@0 -e 'twice=2 * page-faults' profiler_subject faults 1");
    fold("-e page-faults");
    const double base = weight("");
    expect(0, RECORD FAST "-e page-faults@0 -e 'twice=2 * page-faults' profiler_subject faults 2000");
    fold("-e page-faults");
    const double faults = weight("");
    assert_near(faults - base, 1999, 10);
    assert_true(weight("touch") > 1800);
    fold("-e twice");
    assert_near(weight(""), 2 * faults, 0);
}

static void user_events_get_a_clock(void **state)
{
    (void)state;
    const char *said =
        expect(
            0,
            "echo 'EVENT,MINE,FORMULA,\"3 * page-faults\"' >mine; export PAPI_USER_EVENTS_FILE=mine; " RECORD
            "-e MINE@5 sh -c 'cd / && exec profiler_subject faults 1000'")
            ->err;
    assert_contains(said, "MINE cannot interrupt the program, so it is sampled by proxy");
    assert_contains(said, "the clock task-clock is added");
    fold("");
    assert_between(weight(""), 3000, 6000);
}

static void a_threads_io_is_charged_once(void **state)
{
    (void)state;
    require_event("io:::wchar");
    expect(0, RECORD CLOCK "-e io:::wchar,io:::rchar profiler_subject write 40");
    fold("-e io:::wchar");
    assert_near(weight(""), 40000, 0);
    /* Only the dynamic loader reads, which falls to the first sample. So a shorter run reads as much. */
    fold("-e io:::rchar");
    const double bytes = weight("");
    assert_between(bytes, 0, 8000);
    expect(0, "rm -rf p; " RECORD CLOCK "-e io:::wchar,io:::rchar profiler_subject write 4");
    fold("-e io:::rchar");
    assert_near(weight(""), bytes, 1000);
}

/* The simulated package draws 20 W, whatever runs. */
static void energy_is_charged_once_among_threads_and_ranks(void **state)
{
    (void)state;
    require_sampling();
    next_run_simulates("none,power,root");
    const struct outcome *outcome =
        expect(0, "rm -rf p; begin=$(date +%%s%%N); for rank in 0 1; do PMI_RANK=$rank tally record -o p "
                  "-e rapl:::PACKAGE_ENERGY:PACKAGE0 profiler_split 150 3 & done; wait; echo $(($(date "
                  "+%%s%%N) - begin))");
    const double most = 20 * strtod(outcome->out, NULL);
    assert_contains(outcome->err, "counts the whole package");
    assert_int_equal(profiles_in_p(), 2);
    fold("--split rank");
    assert_between(weight(""), 20 * 0.1e9, most);
    assert_true(weight("^rank 0;.*worker") > 0 && weight("^rank 1;.*worker") > 0);
    assert_contains(expect(0, "tally report p")->out, "the whole package's");
}

static void memory_does_not_follow_the_number_of_threads(void **state)
{
    (void)state;
    require_sampling();
    expect(0, RECORD "-e page-faults@1 profiler_subject threads 1500");
    fold("--split thread");
    assert_near(weight("brief_thread;touch$"), 1500, 10);
    assert_contains(expect(0, "tally report p")->out, "over 1,024 threads");
}

static void an_ordinary_user_can_record(void **state)
{
    (void)state;
    expect(0, "rm -rf p");
    next_run_is_ordinary();
    expect(0, RECORD CLOCK "profiler_subject work");
    fold("");
    assert_worked(";work", 1);
}

static void a_static_program_is_profiled(void **state)
{
    (void)state;
    require_sampling();
    require_program("cc");
    if (run("echo 'int main(void) { for (volatile long i = 0; i < 50000000; i++); }' | "
            "cc -static -xc - -o lone")
            ->status != 0)
        skip_because("there is no static libc");
    expect(0, RECORD CLOCK "sh -c './lone; true'");
    fold("");
    assert_true(percent("^_start;.*;main") > 60);
}

static void mistakes_are_named_and_nothing_runs(void **state)
{
    (void)state;
    static const struct {
        const char *options, *words;
        int status;
    } mistakes[] = {
        {"-e no-such-event", "cannot record no-such-event", 1},
        {"-e task-clock@", "must be a whole number", 2},
        {"-e task-clock@-5", "must be a whole number", 2},
        {"-e task-clock@99999999999", "must be a whole number", 2},
        {"-e task-clock@500", "at least 10000", 2},
        {"-e task-clock,task-clock", "beside the events before it", 1},
        {"-e 'rate=page-faults / task-clock'", "is not a sum of counts", 1},
        {"-o /dev/null/p", "cannot write to /dev/null/p", 1},
    };
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
        assert_contains(expect(mistakes[i].status, RECORD "%s touch ran", mistakes[i].options)->err,
                        mistakes[i].words);
        assert_int_not_equal(access("ran", F_OK), 0);
    }
    assert_contains(expect(127, RECORD "no-such-program")->err, "command not found");
    assert_int_equal(profiles_in_p(), 0);
}

static void a_limit_on_file_size_is_the_programs_alone(void **state)
{
    (void)state;
    expect(0, RECORD CLOCK "sh -c 'ulimit -f 0; exec profiler_split 30 2000'");
    fold("");
    assert_worked("_quarter", 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_known_split_under_deep_stacks),
        cmocka_unit_test(a_stack_past_the_limit_is_marked),
        cmocka_unit_test(every_way_to_end_keeps_the_profile),
        cmocka_unit_test(forks_spawns_and_execs_are_followed),
        cmocka_unit_test(a_library_at_anothers_address_keeps_its_own_samples),
        cmocka_unit_test(malloc_dlopen_and_fork_do_not_deadlock),
        cmocka_unit_test(exceptions_are_thrown_and_names_demangled),
        cmocka_unit_test(lambdas_are_told_apart),
        cmocka_unit_test(the_programs_signals_stay_its_own),
        cmocka_unit_test(the_program_may_have_no_room_for_signals),
        cmocka_unit_test(the_program_may_close_everything),
        cmocka_unit_test(many_threads_leave_the_program_its_descriptors),
        cmocka_unit_test(alternate_stacks_neither_kill_nor_hide),
        cmocka_unit_test(children_are_followed_from_an_empty_environment),
        cmocka_unit_test(a_thread_that_never_ends_has_its_kernel_time),
        cmocka_unit_test(a_line_break_in_a_programs_name_is_no_obstacle),
        cmocka_unit_test(a_small_stack_is_enough),
        cmocka_unit_test(the_program_may_use_papi),
        cmocka_unit_test(inlined_calls_and_lines_are_named),
        cmocka_unit_test(thresholds_and_proxies_count_exactly),
        cmocka_unit_test(user_events_get_a_clock),
        cmocka_unit_test(a_threads_io_is_charged_once),
        cmocka_unit_test(energy_is_charged_once_among_threads_and_ranks),
        cmocka_unit_test(memory_does_not_follow_the_number_of_threads),
        cmocka_unit_test(an_ordinary_user_can_record),
        cmocka_unit_test(a_static_program_is_profiled),
        cmocka_unit_test(mistakes_are_named_and_nothing_runs),
        cmocka_unit_test(a_limit_on_file_size_is_the_programs_alone),
    };
    return cmocka_run_group_tests(tests, profiler_up, runner_down);
}
