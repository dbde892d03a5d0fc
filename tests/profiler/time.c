/* `tally record` accounts for all of a program's time, for an ordinary user too. */
#include "folded.h"

#include <stdlib.h>

#define NO_PERF RECORD_UNDER(WITHOUT_PERF_EVENT)

static double milliseconds(const char *pattern)
{
    return weight(pattern) / 1e6;
}

static void ordinary_record(const char *command)
{
    expect(0, "rm -rf p measured");
    next_run_is_ordinary();
    expect(0, RECORD "%s >measured", command);
}

static double state_milliseconds(const char *name)
{
    json_t *states = json_object_get(parse(expect(0, "tally report --json p")->out), "states_ns");
    return json_number_value(json_object_get(states, name)) / 1e6;
}

static void kernel_time_is_on_its_call_path(void **state)
{
    (void)state;
    require_kernel_ticks();
    ordinary_record("profiler_spender kernel 300");
    fold("-e task-clock");
    const double extra = overtime();
    assert_between(milliseconds("scene_kernel;load"), 255, 345 + extra);
    assert_between(milliseconds("scene_kernel;work"), 125, 175 + extra);
    assert_between(state_milliseconds("kernel"), 255, 345 + extra);
    assert_between(state_milliseconds("user"), 125, 175 + extra);
    const char *report = expect(0, "tally report p | head -7")->out;
    assert_contains(report, " user ");
    assert_contains(report, " kernel ");
    assert_contains(report, " waiting ");
}

/* The program links nothing, or has a loader of its own, as one built on an older glibc does. */
static void kernel_time_is_inferred_where_the_timer_cannot_run(void **state)
{
    (void)state;
    require_sampling();
    require_program("cc");
    static const char *const options[] = {"-O2 -static", "-O0 -Wl,--dynamic-linker=$PWD/loader"};
    expect(0, "cp $(ldd /bin/sh | awk '/ld-linux/ { print $1 }') loader");
    for (size_t i = 0; i < sizeof options / sizeof *options; i++) {
        expect(0, "cc -D_GNU_SOURCE -pthread %s " SOURCES "/spender.c -o spender", options[i]);
        ordinary_record("./spender kernel 300");
        fold_noting("-e task-clock", "in the kernel could not be sampled");
        const double extra = overtime();
        assert_between(state_milliseconds("kernel"), 255, 345 + extra);
        assert_between(milliseconds("scene_kernel;work"), 125, 175 + extra);
#ifdef __x86_64__
        assert_between(milliseconds("scene_kernel;load;.*\\[kernel, near here\\]$"), 255, 345 + extra);
        ordinary_record("./spender reads 300");
        fold_noting("-e task-clock", "in the kernel could not be sampled");
        assert_true(milliseconds("scene_reads;[a-z_]*read;") > 200);
#endif
    }
    ordinary_record("./spender fresh_pages");
    fold_noting("-e task-clock", "");
    /* Faults are charged what the cheapest cost. Pages that are new to a hypervisor cost several times that.
     */
    assert_between(milliseconds(";touch"), 0.2 * measured("touch"), 1.4 * measured("touch") + overtime());
#ifdef __x86_64__
    assert_between(milliseconds(";fill;"), 0.6 * measured("fill"), 1.4 * measured("fill") + overtime());
    /* Most of these calls end before the recorder looks. */
    ordinary_record("./spender turns 60");
    fold_noting("-e task-clock", "");
    assert_true(milliseconds("scene_turns;load;.*near here") > 0);
    assert_true(milliseconds("scene_turns;work;.*near here") < state_milliseconds("kernel") / 3);
#endif
}

/* There the timer runs, but only in user mode. */
static void kernel_time_is_inferred_on_an_old_kernel(void **state)
{
    (void)state;
    require_sampling();
    require_program("setarch");
    expect(0, "rm -rf p");
    next_run_is_ordinary();
    expect(0, RECORD_UNDER("setarch \"$(uname -m)\" --uname-2.6") "profiler_spender kernel 300");
    fold_noting("-e task-clock", "On this kernel, only root can sample it");
#ifdef __x86_64__
    assert_between(milliseconds("scene_kernel;load;.*\\[kernel, near here\\]$"), 255, 345 + overtime());
#endif
}

static void kernel_frames_are_shown_where_they_may_be_read(void **state)
{
    (void)state;
    require_sampling();
    require_event("page-faults:k");
    expect(0, RECORD "profiler_spender kernel 100");
    fold("-e task-clock");
    assert_between(milliseconds("scene_kernel;load;.*;vfs_read"), 75, 125 + overtime());
}

/* On a busy machine, each sleep is followed by a wait for a CPU, which is no part of it. */
static void assert_asleep(const char *path, const char *name, double least_share)
{
    char pattern[128];
    snprintf(pattern, sizeof pattern, "%s[^[]*$", path);
    const double known = measured(name);
    assert_between(milliseconds(pattern), least_share * known, (2 - least_share) * known);
}

static void waits_are_on_their_call_paths(void **state)
{
    (void)state;
    ordinary_record("profiler_spender waits 200");
    fold("-e wall");
    /* With no records of switches, the ends of a wait are known only to the nearest look. */
    const double share = perf_event_works() ? 0.9 : 0.6;
    assert_asleep("^_start;.*;main;scene_waits;nap;", "nap", share);
    assert_asleep("contender;.*pthread_mutex_lock", "contender", share);
    /* Only some of these are seen, and each stands for a few others. */
    assert_asleep("^_start;.*;main;scene_waits;short_naps;usleep", "short_naps", share - 0.3);
    assert_true(weight("litter;(.*;)?nap") == 0);
    fold("-e task-clock");
    assert_true(milliseconds("") < 100);
}

static void the_cost_of_switching_is_on_the_call_that_blocks(void **state)
{
    (void)state;
    require_sampling();
    require_event("page-faults:k"); /* a thread that runs for microseconds may miss every tick */
    expect(0, "rm -f measured; " RECORD "profiler_spender switches >measured");
    fold_noting("-e task-clock", "");
    assert_true(milliseconds(";doze;") > 0.75 * measured("doze"));
}

static void time_spent_ready_is_shown_as_such(void **state)
{
    (void)state;
    ordinary_record("profiler_spender rivals");
    fold("-e wall");
    const double ready = measured("rival");
    assert_between(milliseconds("\\[ready to run\\]$"), 0.9 * ready, milliseconds("") - 300);
    assert_true(milliseconds("rival;work;(.*;)?\\[ready to run\\]$") > 0.8 * ready);
    fold("-e task-clock");
    assert_between(milliseconds("rival;work"), 255, 345 + overtime());
}

static void assert_given_away(const char *recording)
{
    expect(0, "rm -rf p measured");
    next_run_is_ordinary();
    expect(0, "%s yields >measured", recording);
    fold_noting("-e wall", "");
    assert_true(milliseconds("scene_yields;yield_often;.*ready to run") > 0.5 * measured("yield_often"));
}

static void time_given_away_is_on_the_yield(void **state)
{
    (void)state;
    assert_given_away(RECORD "profiler_spender");
    assert_given_away(NO_PERF "profiler_spender");
}

static void a_static_programs_yield_is_found_too(void **state)
{
    (void)state;
    require_sampling();
    require_program("cc");
#ifndef __x86_64__
    skip_because("stacks are searched only on x86-64");
#endif
    expect(0, "cc -D_GNU_SOURCE -pthread -O2 -static " SOURCES "/spender.c -o spender");
    assert_given_away(RECORD "./spender");
}

static void the_cost_of_yielding_is_on_the_yield_and_counts_once(void **state)
{
    (void)state;
    require_sampling();
    ordinary_record("profiler_spender handovers");
    const double cpu = measured("turns_cpu"), wall = measured("turns_wall"), stolen = overtime();
    fold_noting("-e task-clock", "");
    /* On a busy machine the threads get little CPU time, and may miss every tick. */
    assert_between(milliseconds(";yield_often"), 0.9 * cpu - 80, 1.1 * cpu + 20 + stolen);
    fold_noting("-e wall", "");
    assert_between(milliseconds(";yield_often"), 0.5 * wall, 1.05 * wall + 20 + stolen);
}

static void threads_that_switch_all_the_time_add_up(void **state)
{
    (void)state;
    require_sampling();
    static const char *const storms[] = {"32 yield", "8 none sleep"};
    for (size_t i = 0; i < sizeof storms / sizeof *storms; i++) {
        expect(0, "rm -rf p measured; " RECORD "profiler_spender storm %s >measured", storms[i]);
        const double cpu = measured("storm"), stolen = overtime();
        fold_noting("-e task-clock", "");
        assert_between(milliseconds(""), 0.97 * cpu, 1.03 * cpu + 8 + stolen);
    }
}

static void short_lives_are_sampled_and_add_up(void **state)
{
    (void)state;
    require_sampling();
    require_program("bash");
    static const char *const kinds[] = {"threads", "processes"};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        char command[128];
        snprintf(command, sizeof command, "bash -c 'profiler_spender brief %s; times >p/.times'", kinds[i]);
        ordinary_record(command);
        const double stolen = overtime();
        const double kernels = strtod(
            expect(0, "tr ms ' ' <p/.times | awk '{ n += $2 + $4 } END { print n * 1000 }'")->out, NULL);
        fold_noting("-e task-clock", "");
        assert_between(milliseconds(";brief"), 180, 400 + stolen);
        /* What `times` gives is rounded down, and lacks the shell's exit. */
        assert_between(milliseconds(""), 0.99 * kernels, 1.03 * kernels + 8 + stolen);
    }
    assert_between(atoi(expect(0, "ls p | wc -l")->out), 2, 64);
    assert_contains(expect(0, "tally report p")->out, " in 402 processes");
}

static void a_steady_run_gets_fewer_samples_and_the_same_times(void **state)
{
    (void)state;
    require_sampling();
    require_kernel_ticks();
    ordinary_record("profiler_spender steady");
    fold_noting("-e task-clock", "");
    const double extra = overtime(), lost = milliseconds("\\[unsampled\\]"),
                 steady = milliseconds("second_stretch");
    assert_between(milliseconds("first_stretch"), 1340 - lost, 1460 + extra);
    assert_between(steady, 360 - lost, 440 + extra);
    assert_between(milliseconds("scene_steady;load"), 160, 240 + extra);
    assert_between(milliseconds("scene_steady;work"), 160, 240 + extra);
    fold_noting("-e samples", "");
    assert_true(weight("second_stretch") <= steady / 3);
    assert_true(weight("scene_steady;work") > 150);
}

static void a_phase_can_be_picked_out(void **state)
{
    (void)state;
    ordinary_record("profiler_spender phases");
    /* When the sleep began depends on the machine. */
    char options[64];
    double middle = 0;
    do {
        assert_true(middle < 60);
        snprintf(options, sizeof options, "-e wall --to %.3f", middle += 0.25);
        fold_noting(options, "This is the part");
    } while (milliseconds(";nap;[^[]*$") < 100);
    snprintf(options, sizeof options, "-e task-clock --to %.3f", middle);
    fold_noting(options, "This is the part");
    assert_true(milliseconds(";work") > 35 && weight("later_work") == 0);
    snprintf(options, sizeof options, "-e task-clock --from %.3f", middle);
    fold_noting(options, "This is the part");
    assert_true(milliseconds(";later_work") > 35 && weight(";work") == 0);
}

static void deep_recursion_is_whole_and_small(void **state)
{
    (void)state;
    ordinary_record("profiler_spender deep");
    fold("-e task-clock");
    assert_true(milliseconds("^_start;.*;main;scene_deep;ping;pong;.*;work") > 50);
    assert_true(
        atoi(expect(0, "tally report --folded p | tr ';' ' ' | awk 'NF > n { n = NF } END { print n }'")
                 ->out) < 1100);
}

static void a_running_process_can_be_profiled(void **state)
{
    (void)state;
    require_sampling();
    /* The command lets the server work, and the server's end is the recording's. */
    expect(0, "rm -f in out; mkfifo in out; profiler_spender server <in >out & exec 3>in 4<out; read line "
              "<&4; " RECORD "-p $! -- sh -c 'sleep 0.2; printf ab >&3; exec sleep 100' && wait $!");
    fold("-e task-clock");
    assert_between(milliseconds("served;work"), 160, 240 + overtime());
    assert_contains(expect(0, "tally report p")->out, "from 3 threads in 1 process");

    expect(0, "rm -f in out; mkfifo in out; profiler_spender server <in >out & exec 3>in 4<out; read line "
              "<&4; while grep -q ') R' /proc/$!/task/*/stat; do sleep 0.01; done; " RECORD
              "-p $! -- sleep 0.2 && printf ab >&3 && wait $!");
    fold_noting("-e wall", "");
    assert_true(milliseconds("served;(__)?(libc_)?read|^\\[waiting\\]") > 190);
    assert_contains(expect(1, RECORD "-p 2147483647")->err, "there is no process 2147483647");
}

static void a_process_has_names_after_its_first_thread_has_exited(void **state)
{
    (void)state;
    require_sampling();
    expect(
        0,
        "rm -f in out; mkfifo in out; profiler_spender headless <in >out & exec 3>in 4<out; read line <&4; "
        "until grep -q ') Z' /proc/$!/stat; do sleep 0.01; done; " RECORD
        "-p $! -- sh -c 'printf a >&3; exec sleep 100' && wait $!");
    fold("-e task-clock");
    assert_true(milliseconds("served;work") > 50);
}

/* There are descriptors for two events a thread and CPU, and for a third where cycles are sampled. */
static void a_process_of_many_threads_can_be_profiled(void **state)
{
    (void)state;
    require_sampling();
    expect(0,
           "rm -f in out; mkfifo in out; profiler_spender crowd <in >out & exec 3>in 4<out; read line <&4; "
           "ulimit -n $((70 * $(getconf _NPROCESSORS_CONF) + 50)); " RECORD "-p $! -- true 3>&-");
    assert_contains(expect(0, "tally report p")->out, " in 1 process");
}

static void a_rank_that_waits_for_a_disk_is_the_slowest(void **state)
{
    (void)state;
    /* Rank 1 is blocked for all of rank 0's life. */
    expect(0,
           "rm -rf p in out; mkfifo in out; PMI_RANK=1 tally record -o p sh -c 'echo >out; read line <in' & "
           "read line <out; PMI_RANK=0 tally record -o p profiler_subject work; sleep 0.2; echo >in; wait");
    assert_contains(expect(0, "tally report p")->out, "the slowest is rank 1 on ");
    assert_contains(expect(0, "tally report -e task-clock p")->out, "the slowest is rank 0 on ");
}

static void a_timer_stands_in_for_perf_event(void **state)
{
    (void)state;
    require_kernel_ticks();
    ticks_await(true);
    expect(0, "rm -f measured; " NO_PERF
              "sh -c 'profiler_spender kernel 200; profiler_spender waits 100' >measured");
    const double extra = overtime();
    ticks_await(false);
    fold_noting("-e task-clock", "CPU time was sampled by timer");
    assert_between(milliseconds("main;scene_kernel;load"), 180, 220 + extra);
    assert_between(milliseconds("main;scene_kernel;work"), 90, 110 + extra);
    fold_noting("-e wall", "by timer");
    assert_true(milliseconds("contender;.*pthread_mutex_lock") > 0.5 * measured("contender"));
    assert_contains(expect(1, NO_PERF "-e context-switches true")->err, "cannot record context-switches");
}

/* The nanoseconds that the recording took, start and end included. */
static double timed_record(const char *recording)
{
    return strtod(expect(0, "start=$(date +%%s%%N); %s && echo $(($(date +%%s%%N) - start))", recording)->out,
                  NULL);
}

#define COMPUTING "awk 'BEGIN { for (i = 0; i < 1e7; i++); }'"

static void a_thread_that_runs_is_not_also_ready(void **state)
{
    (void)state;
    const double elapsed = timed_record(NO_PERF COMPUTING);
    fold_noting("-e wall", "by timer");
    assert_between(weight(""), 20e6, elapsed);
}

static void a_time_namespace_changes_no_time(void **state)
{
    (void)state;
    require_sampling();
    if (run("unshare -T true")->status != 0)
        skip_because("this user may not make namespaces");
    const double elapsed = timed_record(RECORD_UNDER("unshare -fT --monotonic 100000") COMPUTING);
    fold_noting("-e wall", "");
    assert_between(weight(""), 20e6, elapsed);
    assert_true(weight("^\\[unsampled") < weight("") / 2);
}

static void short_children_have_paths_with_only_the_timer(void **state)
{
    (void)state;
    expect(0, NO_PERF "profiler_spender brief processes");
    fold_noting("-e task-clock", "by timer");
    assert_true(weight("^\\[incomplete\\]") <= weight("") / 10);
    fold_noting("-e wall", "the wall time is too low");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernel_time_is_on_its_call_path),
        cmocka_unit_test(kernel_time_is_inferred_where_the_timer_cannot_run),
        cmocka_unit_test(kernel_time_is_inferred_on_an_old_kernel),
        cmocka_unit_test(kernel_frames_are_shown_where_they_may_be_read),
        cmocka_unit_test(waits_are_on_their_call_paths),
        cmocka_unit_test(the_cost_of_switching_is_on_the_call_that_blocks),
        cmocka_unit_test(time_spent_ready_is_shown_as_such),
        cmocka_unit_test(threads_that_switch_all_the_time_add_up),
        cmocka_unit_test(short_lives_are_sampled_and_add_up),
        cmocka_unit_test(a_steady_run_gets_fewer_samples_and_the_same_times),
        cmocka_unit_test(a_phase_can_be_picked_out),
        cmocka_unit_test(deep_recursion_is_whole_and_small),
        cmocka_unit_test(a_running_process_can_be_profiled),
        cmocka_unit_test(a_rank_that_waits_for_a_disk_is_the_slowest),
        cmocka_unit_test(a_timer_stands_in_for_perf_event),
        cmocka_unit_test(a_thread_that_runs_is_not_also_ready),
        cmocka_unit_test(a_time_namespace_changes_no_time),
        cmocka_unit_test(a_process_of_many_threads_can_be_profiled),
        cmocka_unit_test(time_given_away_is_on_the_yield),
        cmocka_unit_test(the_cost_of_yielding_is_on_the_yield_and_counts_once),
        cmocka_unit_test(a_static_programs_yield_is_found_too),
        cmocka_unit_test(a_process_has_names_after_its_first_thread_has_exited),
        cmocka_unit_test(short_children_have_paths_with_only_the_timer),
    };
    return cmocka_run_group_tests(tests, profiler_up, runner_down);
}
