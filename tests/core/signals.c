/* Overflows arrive however the program, or a tool in front of it, has arranged its signals. */
#include "support/work.h"

#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { THRESHOLD = PAGES / 10, TOUCH_CODE_SIZE = 512 };

static volatile int calls, at_a_fault, urgent;
static int published, kept_open;

/* The library's calls come here, as they do under HPCToolkit's libmonitor. */
int pthread_sigmask(int how, const sigset_t *newmask, sigset_t *oldmask)
{
    sigset_t changed;
    if (newmask && kept_open && how != SIG_UNBLOCK) {
        changed = *newmask;
        sigdelset(&changed, kept_open);
        newmask = &changed;
    }
    return (int)-syscall(SYS_rt_sigprocmask, how, newmask, oldmask, NSIG / 8);
}

static void handler(int set, void *address, long long vector, void *context)
{
    (void)set, (void)vector, (void)context;
    calls++;
    at_a_fault += (uintptr_t)address - (uintptr_t)pages_touch < TOUCH_CODE_SIZE;
}

static int set_armed(const char *name)
{
    const int set = set_of(name);
    assert_ok(PAPI_overflow(set, code_of(name), THRESHOLD, 0, handler));
    return set;
}

static void all_block(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
}

static void held_overflows_arrive(int set)
{
    assert_ok(PAPI_start(set));
    signal_mask(SIG_BLOCK, published);
    pages_touch(PAGES);
    assert_int_equal(calls, 0);
    signal_mask(SIG_UNBLOCK, published);
    assert_true(calls > 0);
}

static void blocking_the_published_signal_postpones_calls(void)
{
    held_overflows_arrive(set_armed("page-faults"));
}

static void but_only_a_few_of_them(void)
{
    const int set = set_armed("page-faults");
    assert_ok(PAPI_start(set));
    signal_mask(SIG_BLOCK, published);
    pages_touch(5 * PAGES);
    signal_mask(SIG_UNBLOCK, published);
    long long lost;
    assert_ok(PAPI_stop(set, NULL));
    assert_ok(tally_overflow_losses(set, &lost, NULL));
    assert_int_equal(calls, 32);
    assert_int_equal(lost, 50 - 32);
}

static void on_urgent(int number)
{
    (void)number;
    urgent++;
}

static void the_programs_sigurg_is_left_alone(void)
{
    const int set = set_armed("page-faults");
    signal(SIGURG, on_urgent);
    held_overflows_arrive(set);
    assert_int_equal(urgent, 0);
    PAPI_shutdown();
    assert_ptr_equal(signal(SIGURG, SIG_DFL), on_urgent);
}

/* The calls may have to wait for the timer, but not for a stop. */
static void ten_more_calls_arrive(void)
{
    const int wanted = calls + 10;
    pages_touch(PAGES);
    for (int waited = 0; calls < wanted && waited < 400; waited++)
        cpu_spin(5 * MS);
    assert_int_equal(calls, wanted);
}

static void a_thread_may_let_in_only_the_published_signal(void)
{
    const int set = set_armed("page-faults");
    all_block();
    signal_mask(SIG_UNBLOCK, published);
    assert_ok(PAPI_start(set));
    ten_more_calls_arrive();
    assert_int_equal(at_a_fault, 10);
}

static void it_may_do_so_after_the_start(void)
{
    all_block();
    assert_ok(PAPI_start(set_armed("page-faults")));
    signal_mask(SIG_UNBLOCK, published);
    ten_more_calls_arrive();
}

static void a_tool_may_keep_the_published_signal_open(void)
{
    kept_open = published;
    assert_ok(PAPI_start(set_armed("page-faults")));
    all_block();
    ten_more_calls_arrive();
}

static void published_name(void)
{
    published = SIGRTMIN + 7;
    assert_ok(PAPI_set_opt(PAPI_DEF_ITIMER, &(PAPI_option_t){.itimer.itimer_sig = published}));
}

static void a_signal_that_the_program_names_is_the_one_used(void)
{
    published_name();
    assert_ok(PAPI_start(set_armed("page-faults")));
    all_block();
    signal_mask(SIG_UNBLOCK, published);
    ten_more_calls_arrive();
}

static void the_signal_may_be_named_after_the_threshold(void)
{
    const int set = set_armed("page-faults");
    published_name();
    held_overflows_arrive(set);
}

/* What a program may do that would keep the counters' signal from us. */

static void urgent_handle(void)
{
    signal(SIGURG, on_urgent);
}

static void urgent_ignore(void)
{
    signal(SIGURG, SIG_IGN);
}

static void urgent_reset(void)
{
    signal(SIGURG, SIG_DFL);
}

static void (*replaced)(int);

/* The old handler is given one argument, so the registers for any others hold what they happen to. */
static void on_urgent_pass_on(int number)
{
    urgent++;
    if (replaced != SIG_DFL && replaced != SIG_IGN)
        ((void (*)(int, long, long))(void (*)(void))replaced)(number, 1, 1);
}

static void urgent_handle_and_pass_on(void)
{
    replaced = signal(SIGURG, on_urgent_pass_on);
}

static void urgent_save_and_restore(void)
{
    signal(SIGURG, signal(SIGURG, SIG_IGN));
}

static void urgent_block(void)
{
    signal_mask(SIG_BLOCK, SIGURG);
}

static void others_handle(void)
{
    for (int number = 1; number < NSIG; number++)
        if (number != published && number != SIGABRT && number != SIGSEGV)
            sigaction(number, &(struct sigaction){.sa_handler = on_urgent}, NULL);
}

static void others_block(void)
{
    all_block();
    signal_mask(SIG_UNBLOCK, published);
}

static void *handle_from_here(void *unused)
{
    urgent_handle();
    return unused;
}

static void urgent_handle_on_another_thread(void)
{
    in_thread(handle_from_here, NULL);
}

static void published_keep_open(void)
{
    kept_open = published;
}

static void (*const takeovers[])(void) = {urgent_handle,
                                          others_block,
                                          urgent_handle_and_pass_on,
                                          urgent_save_and_restore,
                                          urgent_ignore,
                                          urgent_reset,
                                          urgent_block,
                                          others_handle,
                                          urgent_handle_on_another_thread};
static void (*takeover)(void);

static void sampling_goes_on_after_a_takeover_before_the_start(void)
{
    takeover();
    assert_ok(PAPI_start(set_armed("page-faults")));
    ten_more_calls_arrive();
    assert_int_equal(at_a_fault, 10);
    assert_int_equal(urgent, 0);
}

static void sampling_goes_on_after_a_takeover_while_the_set_runs(void)
{
    assert_ok(PAPI_start(set_armed("page-faults")));
    takeover();
    sigset_t before, after;
    struct sigaction action_before, action_after;
    pthread_sigmask(SIG_BLOCK, NULL, &before);
    sigaction(SIGURG, NULL, &action_before);
    ten_more_calls_arrive();
    at_a_fault = 0;
    ten_more_calls_arrive();
    assert_int_equal(at_a_fault, 10);

    /* Nothing tells us of a new handler, so it gets the signal that the counter then pauses on. */
    assert_between(urgent, 0, 1);
    pthread_sigmask(SIG_BLOCK, NULL, &after);
    sigaction(SIGURG, NULL, &action_after);
    assert_int_equal(sigismember(&before, SIGURG), sigismember(&after, SIGURG));
    assert_true(action_before.sa_handler == SIG_DFL || action_before.sa_handler == action_after.sa_handler);
}

/* How a handler gets its arguments depends on the CPU, so this runs under the emulator too. */
static void the_program_may_restore_or_call_the_handler_that_it_replaced(void)
{
    assert_ok(PAPI_start(set_armed("page-faults")));
    urgent_save_and_restore();
    ten_more_calls_arrive();
    urgent_handle_and_pass_on();
    ten_more_calls_arrive();
}

static struct sigaction displaced;
static void *stray_arguments[2];

static void on_urgent_once(int number)
{
    urgent++;
    sigaction(number, &displaced, NULL);
    ((void (*)(int, void *, void *))(void (*)(void))displaced.sa_handler)(number, stray_arguments[0],
                                                                          stray_arguments[1]);
}

static void a_handler_may_put_ours_back_and_call_it_with_one_argument(void)
{
    char *const stack = __builtin_frame_address(0);
    void *const strays[][2] = {{NULL, NULL},
                               {(void *)1, (void *)1},
                               {(void *)4096, (void *)8192},
                               {(void *)0x7654321000, (void *)0x7654321400},
                               {stack, (void *)64},
                               {stack - 30000, stack - 30160},
                               {&displaced, (char *)&displaced + 128}};
    assert_ok(PAPI_start(set_armed("page-faults")));
    for (int i = 0; i < LENGTH(strays); i++) {
        ten_more_calls_arrive();
        memcpy(stray_arguments, strays[i], sizeof stray_arguments);
        sigaction(SIGURG, &(struct sigaction){.sa_handler = on_urgent_once}, &displaced);
        raise(SIGURG);
        assert_int_equal(urgent, i + 1);
    }
    ten_more_calls_arrive();
}

static void on_urgent_pass_on_whole(int number, siginfo_t *info, void *context)
{
    urgent++;
    displaced.sa_sigaction(number, info, context);
}

static void a_handler_that_passes_everything_on_is_soon_left_alone(void)
{
    const int set = set_of("page-faults");
    assert_ok(PAPI_overflow(set, code_of("page-faults"), 10, 0, handler));
    assert_ok(PAPI_start(set));
    pages_touch(15);
    sigaction(SIGURG, &(struct sigaction){.sa_sigaction = on_urgent_pass_on_whole, .sa_flags = SA_SIGINFO},
              &displaced);
    pages_touch(PAGES);
    assert_between(urgent, 0, 40);
}

static void a_stop_makes_the_calls_that_a_takeover_held_back(void)
{
    const int set = set_armed("page-faults");
    assert_ok(PAPI_start(set));
    takeover();
    pages_touch(PAGES);
    assert_ok(PAPI_stop(set, NULL));
    assert_int_equal(calls, 10);
}

static void a_clock_loses_no_samples_to_a_takeover(void)
{
    const int set = set_of("task-clock");
    assert_ok(PAPI_overflow(set, code_of("task-clock"), 2 * MS, 0, handler));
    assert_ok(PAPI_start(set));
    takeover();
    cpu_spin(80 * MS);
    const long long counted = set_stop(set);
    assert_between(calls, sample_rate_flaw(500) ? 1 : 32, counted / (2.0 * MS) + 1);
}

static void interrupts_come_back_when_the_thread_lets_them_in(void)
{
    assert_ok(PAPI_start(set_armed("page-faults")));
    others_block();
    ten_more_calls_arrive();
    signal_mask(SIG_UNBLOCK, SIGURG);
    ten_more_calls_arrive();
    pages_touch(PAGES);
    assert_int_equal(calls, 30);
}

/* The sampling counter may be a few events behind the set, so a tick can see an overflow in the count
 * before its sample is written. */
static void an_overflow_that_a_tick_found_first_gets_one_call(void)
{
    const int set = set_armed("page-faults");
    others_block();
    assert_ok(PAPI_start(set));
    long long faults = 0;
    for (int overflows = 2; overflows <= 10; overflows += 2) {
        while (assert_ok(PAPI_read(set, &faults)), faults < overflows * THRESHOLD)
            pages_touch(1);
        cpu_spin(30 * MS);
        pages_touch(THRESHOLD / 4);
        cpu_spin(30 * MS);
        assert_ok(PAPI_read(set, &faults));
        assert_between(calls, 0, (double)faults / THRESHOLD);
    }
    assert_true(calls >= 9);
}

static void a_profile_has_the_true_addresses_when_only_the_timer_can_signal(void)
{
    const int set = set_of("page-faults");
    unsigned short buckets[TOUCH_CODE_SIZE] = {0};
    assert_ok(PAPI_profil(buckets, sizeof buckets, (vptr_t)(uintptr_t)pages_touch, 0x20000, set,
                          code_of("page-faults"), THRESHOLD, 0));
    others_block();
    assert_ok(PAPI_start(set));
    pages_touch(PAGES);
    assert_ok(PAPI_stop(set, NULL));
    int sum = 0;
    for (int i = 0; i < LENGTH(buckets); i++)
        sum += buckets[i];
    assert_int_equal(sum, 10);
}

static void sigio_is_left_to_the_program(void)
{
    assert_ok(PAPI_start(set_armed("page-faults")));
    assert_ptr_equal(signal(SIGIO, SIG_DFL), SIG_DFL);
    setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0});
    ten_more_calls_arrive();
}

/* Since Linux 6.13, a timer's pending signal goes when the timer is stopped. */
static void postponed_calls_do_not_rely_on_another_sets_timer(void)
{
    const int timed = set_of("major-faults");
    assert_ok(PAPI_overflow(timed, code_of("major-faults"), INT_MAX, PAPI_OVERFLOW_FORCE_SW, handler));
    assert_ok(PAPI_start(timed));
    assert_ok(PAPI_start(set_armed("page-faults")));
    signal_mask(SIG_BLOCK, published);
    cpu_spin(30 * MS);
    pages_touch(4 * PAGES);
    assert_ok(PAPI_stop(timed, NULL));
    signal_mask(SIG_UNBLOCK, published);
    assert_true(calls > 0);
}

static atomic_bool started, finished;

static void *overflow_while_blocked(void *unused)
{
    const int set = set_of("page-faults");
    assert_ok(PAPI_overflow(set, code_of("page-faults"), 1, 0, handler));
    assert_ok(PAPI_start(set));
    for (started = true; !finished;) {
        signal_mask(SIG_BLOCK, published);
        pages_touch(1);
        signal_mask(SIG_UNBLOCK, published);
    }
    return unused;
}

static void nothing_is_postponed_past_a_shutdown(void)
{
    for (int round = 0; round < (pmu_emulated() ? 2 : 100); round++) {
        pthread_t thread;
        started = finished = false;
        assert_int_equal(pthread_create(&thread, NULL, overflow_while_blocked, NULL), 0);
        while (!started)
            usleep(100);
        PAPI_shutdown();
        finished = true;
        pthread_join(thread, NULL);
        assert_int_equal(library_up(NULL), 0);
    }
    assert_true(calls > 0);
}

/* What cannot be postponed is lost, and the counter must not stay paused. */
static void sampling_goes_on_when_no_signal_can_be_queued(void)
{
    assert_ok(PAPI_start(set_armed("page-faults")));
    setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0});
    signal_mask(SIG_BLOCK, published);
    pages_touch(5 * PAGES);
    signal_mask(SIG_UNBLOCK, published);
    assert_int_equal(calls, 0);
    pages_touch(PAGES);
    assert_int_equal(calls, 10);
}

static void exec_self(void)
{
    execl("/proc/self/exe", "signals", "after exec", NULL);
    abort();
}

static void an_exec_survives_overflows_that_are_held(void)
{
    takeover();
    const int set = set_armed("page-faults");
    assert_ok(PAPI_start(set));
    ten_more_calls_arrive();
    kept_open = 0;
    all_block();
    pages_touch(PAGES);
    cpu_spin(pmu_emulated() ? MS : 30 * MS);
    exec_self();
}

/* Such a counter is bound to overflow inside execve. */
static void an_exec_survives_a_counter_of_kernel_mode(void)
{
    takeover();
    const int set = set_new();
    assert_ok(PAPI_assign_eventset_component(set, 0));
    assert_ok(set_domain(set, PAPI_DOM_ALL));
    assert_ok(PAPI_overflow(set_add(set, "task-clock"), code_of("task-clock"), 50000, 0, handler));
    assert_ok(PAPI_start(set));
    exec_self();
}

static unsigned long hundreds;

/* The emulated PMU's interrupts for instructions come late, so most of these fall inside execve. */
static void an_exec_survives_an_interrupt_that_skids_into_it(void)
{
    takeover();
    const int set = set_of("PAPI_TOT_INS");
    assert_ok(PAPI_overflow(set, PAPI_TOT_INS, 20000, 0, handler));
    assert_ok(PAPI_start(set));
    instructions_run(hundreds);
    exec_self();
}

static void case_run(void *function)
{
    assert_int_equal(library_up(NULL), 0);
    published = PAPI_get_component_info(0)->hardware_intr_sig;
    ((void (*)(void))function)();
}

static void with_each_takeover(void **function)
{
    /* The emulator is slow, and the first two leave the counters another signal and none. */
    for (int i = 0; i < (pmu_emulated() ? 2 : LENGTH(takeovers)); i++) {
        takeover = takeovers[i];
        in_child(case_run, *function);
    }
}

/* These are the programs that depend on the published signal. */
static void with_each_arrangement(void **function)
{
    static void (*const arrangements[])(void) = {urgent_reset, urgent_handle,  others_handle,
                                                 others_block, published_name, published_keep_open};
    for (int i = 0; i < LENGTH(arrangements); i++) {
        takeover = arrangements[i];
        in_child(case_run, *function);
    }
}

static void in_kernel_mode(void **function)
{
    if (kernel_refusal(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, true, 0, -1))
        skip_because("this user may not count kernel mode");
    with_each_arrangement(function);
}

static void at_each_distance(void **function)
{
    if (!pmu_present())
        skip_because("this machine has no PMU");
    skip_on(pmu_interrupt_flaw());
    for (hundreds = 190; hundreds < 210; hundreds += 2)
        with_each_arrangement(function);
}

static void apart(void **function)
{
    in_child(case_run, *function);
}

// clang-format off
#define run_by(runner, function) {#function, runner, NULL, NULL, (void *)(function)}
#define in_own_process(function) run_by(apart, function)
// clang-format on

static void late_calls_have_the_address_of_their_sample(void)
{
    const int set = set_armed("page-faults");
    assert_ok(PAPI_start(set));
    urgent_block();
    pages_touch(PAGES / 2);
    signal_mask(SIG_UNBLOCK, SIGURG);
    assert_true(calls >= PAGES / 2 / THRESHOLD - 1);
    assert_true(at_a_fault >= calls - 1);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1) { /* the program after an exec */
        sigset_t none;
        sigemptyset(&none);
        pthread_sigmask(SIG_SETMASK, &none, NULL);
        cpu_spin(MS);
        return 0;
    }
    require_counting();
    const struct CMUnitTest tests[] = {
        in_own_process(blocking_the_published_signal_postpones_calls),
        in_own_process(but_only_a_few_of_them),
        in_own_process(the_programs_sigurg_is_left_alone),
        in_own_process(a_thread_may_let_in_only_the_published_signal),
        in_own_process(it_may_do_so_after_the_start),
        in_own_process(a_tool_may_keep_the_published_signal_open),
        in_own_process(a_signal_that_the_program_names_is_the_one_used),
        in_own_process(the_signal_may_be_named_after_the_threshold),
        in_own_process(postponed_calls_do_not_rely_on_another_sets_timer),
        in_own_process(nothing_is_postponed_past_a_shutdown),
        in_own_process(sampling_goes_on_when_no_signal_can_be_queued),
        run_by(with_each_takeover, sampling_goes_on_after_a_takeover_before_the_start),
        run_by(with_each_takeover, sampling_goes_on_after_a_takeover_while_the_set_runs),
        run_by(with_each_takeover, a_stop_makes_the_calls_that_a_takeover_held_back),
        run_by(with_each_takeover, a_clock_loses_no_samples_to_a_takeover),
        in_own_process(the_program_may_restore_or_call_the_handler_that_it_replaced),
        in_own_process(a_handler_may_put_ours_back_and_call_it_with_one_argument),
        in_own_process(a_handler_that_passes_everything_on_is_soon_left_alone),
        in_own_process(interrupts_come_back_when_the_thread_lets_them_in),
        in_own_process(an_overflow_that_a_tick_found_first_gets_one_call),
        in_own_process(a_profile_has_the_true_addresses_when_only_the_timer_can_signal),
        in_own_process(late_calls_have_the_address_of_their_sample),
        in_own_process(sigio_is_left_to_the_program),
        run_by(with_each_arrangement, an_exec_survives_overflows_that_are_held),
        run_by(in_kernel_mode, an_exec_survives_a_counter_of_kernel_mode),
        run_by(at_each_distance, an_exec_survives_an_interrupt_that_skids_into_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
