/* `tally record` takes nothing from the program, and loses nothing of the profile. */
#include "folded.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define SPIN "int main(void) { for (volatile long i = 0; i < 50000000; i++); }"

static void fragile_programs_run_as_they_do_alone(void **state)
{
    (void)state;
    static const char *const scenes[] = {"calls",         "tiny_stack",   "seccomp",
                                         "address_space", "set_ids",      "next_symbol",
                                         "origin",        "loader_error", "large_handler"};
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        expect(0, RECORD "profiler_fragile %s", scenes[i]);
}

static void a_sandboxed_program_is_still_profiled(void **state)
{
    (void)state;
    require_sampling();
    expect(0, RECORD "profiler_fragile seccomp");
    fold("");
    assert_true(weight("main;scene_seccomp;spin") > 0 && weight("confined_thread") > 0);
}

static void a_filter_may_be_installed_without_the_c_library(void **state)
{
    (void)state;
    static const char *const commands[] = {
        "profiler_sandbox", "profiler_sandbox_unoptimised", "profiler_sandbox_by_dlsym",
        "sh -c 'profiler_sandbox && profiler_sandbox'",
        "profiler_fragile library_sandbox \"$PROGRAMS/profiler_sandbox_library.so\""};
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        expect(0, RECORD "%s", commands[i]);
        fold_noting("", perf_event_works() ? "" : "may install a seccomp filter");
        assert_true(weight(perf_event_works() ? "sandbox_run" : "^\\[unsampled\\]") > 10e6);
    }
}

static void a_library_may_install_a_filter_however_it_is_loaded(void **state)
{
    (void)state;
    require_program("cc");
    static const struct {
        const char *options, *command;
    } cases[] = {
        {"-DAT_LOAD", "./linked"},
        {"-DAT_LOAD -DBY_LIBC", "./linked"},
        {"-DAT_LOAD", "profiler_fragile library_sandbox ./sandbox.so"},
        {"", "profiler_fragile library_sandbox ./sandbox.so forked"},
        {"-DBY_LIBC", "profiler_fragile library_sandbox ./sandbox.so deep"},
        {"-DBY_LIBC", "profiler_fragile library_sandbox ./sandbox.so apart"},
        {"-DPADDING='\"20000000\"'", "profiler_fragile library_sandbox ./sandbox.so"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        expect(0,
               "cc -O2 -shared -fPIC %s " SOURCES "/sandbox.c -o sandbox.so && "
               "cc -Wl,-z,now,--no-as-needed ./sandbox.so -o linked",
               cases[i].options);
        /* Only for an ordinary user does the timer go on for the whole run. */
        expect(0, "rm -rf p");
        next_run_is_ordinary();
        expect(0, RECORD "%s", cases[i].command);
    }
}

static void a_library_is_not_called_before_its_constructor(void **state)
{
    (void)state;
    require_program("cc");
    expect(0, "cc -O2 -D_GNU_SOURCE -shared -fPIC -pthread " SOURCES "/wrapper.c -o wrapper.so -ldl && "
              "cc ./wrapper.so -o wrapped && " RECORD "./wrapped");
    fold_noting("", "");
    assert_true(weight("pool_work") > 50e6);
}

static void a_librarys_own_functions_are_still_called(void **state)
{
    (void)state;
    require_program("cc");
    expect(0,
           "cc -O2 -D_GNU_SOURCE -DLIBRARY -shared -fPIC " SOURCES "/interposer.c -o interposer.so -ldl && "
           "cc -O2 -D_GNU_SOURCE " SOURCES "/interposer.c ./interposer.so -o interposed && ./interposed");
    expect(0, RECORD "./interposed");
}

static void a_signal_reaches_the_program_once(void **state)
{
    (void)state;
    require_program("setsid");
    static const int numbers[] = {SIGTERM, SIGUSR1};
    static const char *const tools[] = {"record -o p", "stat -o counts"}, *const targets[] = {"", "-"};
    for (int i = 0; i < 8; i++)
        expect(1,
               "rm -rf p ready; setsid tally %s profiler_fragile signals %d & "
               "until test -e ready; do sleep 0.01; done; kill -%d %s$!; wait $!",
               tools[i / 4], numbers[i % 2], numbers[i % 2], targets[i / 2 % 2]);
}

static void a_program_that_locks_its_memory_need_not_lock_ours(void **state)
{
    (void)state;
    const double alone = strtod(expect(0, "profiler_fragile locks")->out, NULL);
    expect(0, "rm -rf p");
    next_run_is_ordinary();
    assert_between(strtod(expect(0, "ulimit -l 64; " RECORD "profiler_fragile locks")->out, NULL), alone,
                   alone + 200);
}

static void low_limits_cost_no_profile(void **state)
{
    (void)state;
    expect(0, "ulimit -s 128; " RECORD "profiler_subject work 60");
    fold("");
    assert_true(weight(";work") > 0);
    expect(0, "for i in $(seq 80); do cp /bin/true true$i; done; ulimit -n $((40 + 8 * $(getconf "
              "_NPROCESSORS_CONF))); " RECORD
              "sh -c 'for program in ./true*; do $program; done; profiler_subject work 60'");
    fold_noting("", "");
    assert_true(weight("main;(scene_work;)?work") > 0);
}

static void each_folder_has_one_command_of_every_task_of_an_array(void **state)
{
    (void)state;
    expect(0, "rm -rf p p-*; for task in 0 1 2; do for command in 1 2; do SLURM_ARRAY_JOB_ID=7 "
              "SLURM_ARRAY_TASK_ID=$task tally record -o p true; done; done");
    assert_string_equal(
        expect(0, "for folder in p p-*; do echo $folder $(ls $folder | cut -d- -f1); done")->out,
        "p task0 task1 task2\np-array7-1 task0 task1 task2\n");
}

static void the_program_sees_its_own_environment_and_limits(void **state)
{
    (void)state;
    expect(0,
           "echo 'env | grep -v ^_=; ulimit -a; ls /proc/self/fd; grep SigBlk /proc/self/status; "
           /* Signal 33 is libc's own, which no program can ask about, and the timer borrows it. */
           "echo $((0x$(grep SigIgn /proc/self/status | cut -f2) & ~(1 << 32)))' >look; "
           "export ASAN_OPTIONS=verify_asan_link_order=0:$ASAN_OPTIONS; " /* in a sanitized build of tally */
           "for preload in X=1 LD_PRELOAD= LD_PRELOAD=libm.so.6; do rm -rf p; env $preload sh look >alone && "
           "env $preload tally record -o p sh look >recorded && diff alone recorded || exit; done");
}

static void a_small_address_space_is_the_programs_own(void **state)
{
    (void)state;
    static const char command[] =
        "sh -c 'ulimit -v 50000; exec awk \"/VmSize/ { print \\$2 }\" /proc/self/status'";
    const double alone = strtod(expect(0, "%s", command)->out, NULL);
    assert_between(strtod(expect(0, RECORD "%s", command)->out, NULL), alone, alone + 512); /* kilobytes */
}

static void other_kinds_of_program_run_in_silence(void **state)
{
    (void)state;
    require_sampling();
    require_program("musl-gcc");
    expect(0, "echo 'const char *__asan_default_options(void) { return \"\"; } " SPIN "' >spin.c");
    static const char *const compilers[] = {"musl-gcc", "cc -static-pie", "cc -fsanitize=address",
                                            "cc -fsanitize=address -static-libasan",
                                            "cc -O1 -g -fno-asynchronous-unwind-tables -fno-unwind-tables"};
    for (size_t i = 0; i < sizeof compilers / sizeof *compilers; i++) {
        expect(0, "%s spin.c -o spin", compilers[i]);
        assert_string_equal(expect(0, RECORD "sh -c 'ASAN_OPTIONS=detect_leaks=0 ./spin 2>&1'")->out, "");
        fold_noting("", "");
        assert_true(weight("start.*;main") > 5e6);
    }
}

static void another_user_is_followed_in_silence(void **state)
{
    (void)state;
    require_sampling();
    require_program("setpriv");
    if (geteuid() != 0)
        skip_because("only root can change its user");
    /* That user cannot read the sampler there. */
    assert_string_equal(
        expect(0, "built=$(dirname \"$(command -v tally)\")/..; rm -rf p; mkdir -p closed/bin closed/lib; "
                  "chmod 700 closed; "
                  "cp \"$built/bin/tally\" closed/bin; cp -P \"$built\"/lib/lib*.so* closed/lib; "
                  "cp \"$PROGRAMS/profiler_subject\" open; closed/bin/tally record -o p "
                  "sh -c 'setpriv --reuid=65534 --regid=65534 --clear-groups ./open work 2>&1'")
            ->out,
        "");
    fold("");
    assert_between(weight("main;(scene_work;)?work") / 1e6, 15, 45);
}

static void a_second_run_sets_the_first_aside(void **state)
{
    (void)state;
    expect(0, "rm -rf p p-*; mkdir p; echo mine >p/notes; tally record -o p profiler_subject work 1");
    assert_contains(expect(0, "tally record -o p true")->err, "the earlier profile is now in ");
    assert_lacks(expect(0, "tally report p")->out, "profiler_subject");
    assert_contains(expect(0, "test -f p/notes && tally report p-*")->out, "profiler_subjec");

    /* One job's ranks share the folder even if one ends before the next starts. */
    expect(0, "rm -rf p p-*; for job in a b; do for rank in 0 1 2; do "
              "PMI_KVSNAME=$job PMI_SIZE=3 PMI_RANK=$rank tally record -o p true || exit; done; done");
    assert_string_equal(expect(0, "ls p | wc -l; ls p-* | wc -l")->out, "3\n3\n");
    /* With no name for the job, a rank's second file shows a new one. */
    expect(0, "rm -rf p p-*; for rank in 0 1 0 1; do PMI_RANK=$rank tally record -o p true || exit; done");
    assert_string_equal(expect(0, "ls p | wc -l; ls p-* | wc -l")->out, "2\n2\n");
}

static void the_command_may_remove_the_folder_and_itself(void **state)
{
    (void)state;
    expect(0, "cp \"$PROGRAMS/profiler_subject\" doomed; " RECORD "sh -c './doomed work 60; rm -r doomed p'");
    fold("");
    assert_between(weight("main;(scene_work;)?work") / 1e6, 30, 90 + overtime());
}

/* The command fills the disk as it starts, and then makes the journal grow. */
static void a_full_disk_loses_nothing(void **state)
{
    (void)state;
    if (run("mkdir small && unshare -Urm mount -t tmpfs -o size=1m none small")->status != 0)
        skip_because("a small file system cannot be mounted in a private namespace");
    const struct outcome *outcome = expect(1, "rm -rf p spare; mkdir spare; TMPDIR=$PWD/spare unshare -Urm "
                                              "sh -c 'mount -t tmpfs -o size=1m none small && "
                                              "tally record -o small/p sh -c \"cat /dev/zero >small/filler; "
                                              "profiler_split 100 3000 && echo ran\"'");
    assert_string_equal(outcome->out, "ran\n");
    assert_contains(outcome->err, "instead");
    expect(0, "mv spare/* p");
    fold_noting("", "");
    assert_true(weight("_quarter") > 170e6);
}

/* The folder cannot be made again. */
static void a_profile_that_does_not_fit_goes_elsewhere(void **state)
{
    (void)state;
    const struct outcome *outcome = expect(1, "rm -rf p spare; mkdir spare; TMPDIR=$PWD/spare tally record "
                                              "-o p sh -c 'profiler_subject work; rm -r p; touch p'");
    assert_contains(outcome->err, "/spare/tally-profile-");
    expect(0, "rm p; mv spare/* p");
    fold("");
    assert_true(weight(";work") > 15e6);

    /* With no room anywhere, the journal has the start of the run, and the program is not stopped. */
    outcome = expect(1, "rm -rf p; (ulimit -f 0; exec tally record -o p sh -c 'profiler_subject work && echo "
                        "ran') 2>&1 | cat; exit 1");
    assert_contains(outcome->out, "ran\n");
    assert_contains(outcome->out, "File too large");
}

static void what_outlives_the_command_is_named_and_unharmed(void **state)
{
    (void)state;
    static const char *const tools[] = {"record -o p", "stat -e task-clock"};
    for (size_t i = 0; i < sizeof tools / sizeof *tools; i++) {
        const struct outcome *outcome =
            expect(0,
                   "rm -rf p go done; mkfifo go done; tally %s sh -c "
                   "'(read line <go; profiler_subject work; echo $? >done) & sleep 0.2'; echo >go; cat done",
                   tools[i]);
        assert_contains(outcome->err, "The command left sh (process ");
        assert_string_equal(outcome->out, "0\n");
    }
    /* cat says when it has started, and ends when the test opens its second file. */
    assert_contains(expect(0, "echo >line; " RECORD
                              "sh -c 'cat line go >done & read line <done' 2>&-; : >go; tally report p 2>&1")
                        ->out,
                    "left cat");
}

static void little_locked_memory_is_enough(void **state)
{
    (void)state;
    require_sampling();
    require_program("prlimit");
    expect(0, "rm -rf p");
    ticks_await(true); /* some ranks will have only the timer */
    next_run_is_ordinary();
    expect(0, "for rank in $(seq 0 7); do PMI_RANK=$rank prlimit --memlock=0 tally record -o p "
              "profiler_subject work 40 & done; wait");
    fold_noting("-e task-clock", "");
    assert_between(weight("main;(scene_work;)?work") / 1e6, 220, 420 + overtime());
    ticks_await(false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fragile_programs_run_as_they_do_alone),
        cmocka_unit_test(a_sandboxed_program_is_still_profiled),
        cmocka_unit_test(a_filter_may_be_installed_without_the_c_library),
        cmocka_unit_test(a_library_may_install_a_filter_however_it_is_loaded),
        cmocka_unit_test(a_library_is_not_called_before_its_constructor),
        cmocka_unit_test(a_librarys_own_functions_are_still_called),
        cmocka_unit_test(a_signal_reaches_the_program_once),
        cmocka_unit_test(a_program_that_locks_its_memory_need_not_lock_ours),
        cmocka_unit_test(low_limits_cost_no_profile),
        cmocka_unit_test(each_folder_has_one_command_of_every_task_of_an_array),
        cmocka_unit_test(the_program_sees_its_own_environment_and_limits),
        cmocka_unit_test(a_small_address_space_is_the_programs_own),
        cmocka_unit_test(other_kinds_of_program_run_in_silence),
        cmocka_unit_test(another_user_is_followed_in_silence),
        cmocka_unit_test(a_second_run_sets_the_first_aside),
        cmocka_unit_test(the_command_may_remove_the_folder_and_itself),
        cmocka_unit_test(a_full_disk_loses_nothing),
        cmocka_unit_test(a_profile_that_does_not_fit_goes_elsewhere),
        cmocka_unit_test(what_outlives_the_command_is_named_and_unharmed),
        cmocka_unit_test(little_locked_memory_is_enough),
    };
    return cmocka_run_group_tests(tests, profiler_up, runner_down);
}
