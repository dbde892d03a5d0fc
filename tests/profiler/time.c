/* `tally record` accounts for all of a program's time, for an ordinary user too. */
#include "folded.h"

#include <stdlib.h>

#define NO_PERF "rm -rf p; timeout -s KILL 60 " WITHOUT_PERF_EVENT " tally record -o p "

static double milliseconds(const char *pattern)
{
    return weight(pattern) / 1e6;
}

static void ordinary_record(const char *command)
{
    require_sampling();
    expect(0, "rm -rf p");
    next_run_is_ordinary();
    expect(0, RECORD "%s", command);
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
    assert_near(milliseconds("scene_kernel;load"), 300, 45);
    assert_near(milliseconds("scene_kernel;work"), 150, 25);
    assert_near(state_milliseconds("kernel"), 300, 45);
    assert_near(state_milliseconds("user"), 150, 25);
    const char *report = expect(0, "tally report p | head -7")->out;
    assert_contains(report, " user ");
    assert_contains(report, " kernel ");
    assert_contains(report, " waiting ");
}

static void kernel_frames_are_shown_where_they_may_be_read(void **state)
{
    (void)state;
    require_sampling();
    require_event("page-faults:k");
    expect(0, RECORD "profiler_spender kernel 100");
    fold("-e task-clock");
    assert_near(milliseconds("scene_kernel;load;.*;vfs_read"), 100, 25);
}

static void waits_are_on_their_call_paths(void **state)
{
    (void)state;
    ordinary_record("profiler_spender waits 200");
    fold("-e wall");
    /* On a busy machine, each sleep is followed by a wait for a CPU. */
    assert_true(milliseconds("^_start;.*;main;scene_waits;nap;usleep") >= 195);
    assert_near(milliseconds(";nap;usleep;[^[]*$"), 200, 20);
    assert_true(milliseconds("^_start;.*;main;scene_waits;short_naps;usleep;[^[]*$") > 120);
    assert_true(milliseconds("contender;.*pthread_mutex_lock") > 300);
    assert_true(weight("litter;.*sleep") == 0);
    fold("-e task-clock");
    assert_true(milliseconds("") < 100);
}

static void time_spent_ready_is_shown_as_such(void **state)
{
    (void)state;
    ordinary_record("profiler_spender rivals");
    fold("-e wall");
    assert_true(milliseconds("rival;work;(.*;)?\\[ready to run\\]$") > 300);
    assert_near(milliseconds("rival;work[^[]*$"), 300, 45);
}

static void short_lives_are_sampled_and_add_up(void **state)
{
    (void)state;
    require_program("bash");
    static const char *const kinds[] = {"threads", "processes"};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        char command[128];
        snprintf(command, sizeof command, "bash -c 'profiler_spender brief %s; times >p/.times'", kinds[i]);
        ordinary_record(command);
        const double kernels = strtod(
            expect(0, "tr ms ' ' <p/.times | awk '{ n += $2 + $4 } END { print n * 1000 }'")->out, NULL);
        fold_noting("-e task-clock", "");
        assert_between(milliseconds(";brief"), 180, 400);
        /* What `times` gives is rounded down, and lacks the shell's exit. */
        assert_between(milliseconds(""), 0.99 * kernels, 1.03 * kernels + 8);
    }
    assert_int_equal(atoi(expect(0, "ls p | wc -l")->out), 64);
    assert_contains(expect(0, "tally report p")->out, " in 402 processes");
}

static void a_phase_can_be_picked_out(void **state)
{
    (void)state;
    ordinary_record("profiler_spender phases");
    /* The sleep is the one stretch whose length is known on any machine. */
    fold("-e wall");
    const double middle = (milliseconds("scene_phases;work") + 300) / 1000;
    char options[64];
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
    assert_near(milliseconds("served;work"), 200, 40);
    assert_contains(expect(0, "tally report p")->out, "from 3 threads in 1 process");

    expect(0, "rm -f in out; mkfifo in out; profiler_spender server <in >out & exec 3>in 4<out; read line "
              "<&4; " RECORD "-p $! -- sleep 0.2 && printf ab >&3 && wait $!");
    fold_noting("-e wall", "");
    assert_true(milliseconds("served;(__)?(libc_)?read|^\\[waiting\\]") > 190);
    assert_contains(expect(1, RECORD "-p 2147483647")->err, "there is no process 2147483647");
}

static void a_rank_that_waits_for_a_disk_is_the_slowest(void **state)
{
    (void)state;
    require_sampling();
    expect(0, "rm -rf p; PMI_RANK=0 tally record -o p profiler_subject work 10 & "
              "PMI_RANK=1 tally record -o p sleep 1; wait");
    assert_contains(expect(0, "tally report p")->out, "the slowest is rank 1 on ");
    assert_contains(expect(0, "tally report -e task-clock p")->out, "the slowest is rank 0 on ");
}

static void a_timer_stands_in_for_perf_event(void **state)
{
    (void)state;
    require_kernel_ticks();
    expect(0, NO_PERF "sh -c 'profiler_spender kernel 200; profiler_spender waits 100'");
    fold_noting("-e task-clock", "CPU time was sampled by timer");
    assert_near(milliseconds("main;scene_kernel;load"), 200, 50);
    assert_near(milliseconds("main;scene_kernel;work"), 100, 35);
    fold_noting("-e wall", "by timer");
    assert_true(milliseconds("contender;.*pthread_mutex_lock") > 100);
    assert_contains(expect(1, NO_PERF "-e context-switches true")->err, "cannot record context-switches");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernel_time_is_on_its_call_path),
        cmocka_unit_test(kernel_frames_are_shown_where_they_may_be_read),
        cmocka_unit_test(waits_are_on_their_call_paths),
        cmocka_unit_test(time_spent_ready_is_shown_as_such),
        cmocka_unit_test(short_lives_are_sampled_and_add_up),
        cmocka_unit_test(a_phase_can_be_picked_out),
        cmocka_unit_test(deep_recursion_is_whole_and_small),
        cmocka_unit_test(a_running_process_can_be_profiled),
        cmocka_unit_test(a_rank_that_waits_for_a_disk_is_the_slowest),
        cmocka_unit_test(a_timer_stands_in_for_perf_event),
    };
    return cmocka_run_group_tests(tests, profiler_up, runner_down);
}
