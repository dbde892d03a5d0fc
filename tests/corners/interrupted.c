/* A signal handler that uses a set, at each instruction of a call on that set. The CPU's trap flag brings it.
 */
#include "support/work.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)

enum { TRAP_FLAG = 0x100, STEPS_MAX = 300000 };

static volatile long steps, due, period, interruptions;
static void (*interruption)(void);
static int set;

/* The trap cannot be blocked, so it raises an ordinary signal, which comes when this returns. */
static void on_step(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    if (++steps == due) {
        raise(SIGUSR1);
        due += period;
    }
    if (steps >= (period ? STEPS_MAX : due))
        ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

static void on_interruption(int signal)
{
    (void)signal;
    interruptions++;
    interruption();
}

static void on_switch(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    greg_t *const flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
    *flags = due ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
}

/* Has `function` interrupt after `first` instructions, and then every `every`, unless that is 0. */
static void stepping_begin(void (*function)(void), long first, long every)
{
    struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};
    sigaddset(&action.sa_mask, SIGUSR1);
    sigaction(SIGTRAP, &action, NULL);
    action.sa_sigaction = on_switch;
    sigaction(SIGUSR2, &action, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_interruption}, NULL);
    interruption = function;
    steps = interruptions = 0;
    due = first;
    period = every;
    kill(getpid(), SIGUSR2);
}

/* Whether there was an interruption before now. */
static bool stepping_end(void)
{
    const bool interrupted = interruptions > 0;
    due = 0;
    kill(getpid(), SIGUSR2);
    return interrupted;
}

static void reset(void)
{
    PAPI_reset(set);
}

static void a_frequent_handler_does_not_starve_a_read(void **state)
{
    (void)state;
    set = set_of("page-faults");
    assert_ok(PAPI_start(set));
    long long value = 0;
    assert_ok(PAPI_accum(set, &value));
    stepping_begin(reset, 1, 20);
    const int read = PAPI_read(set, &value), summed = PAPI_accum(set, &value);
    stepping_end();
    assert_ok(read);
    assert_ok(summed);
    assert_between(steps, 100, STEPS_MAX - 1);
}

static volatile int inner;

static void stop(void)
{
    inner = PAPI_stop(set, NULL);
}

static void a_stop_inside_a_stop_never_waits(void **state)
{
    (void)state;
    set = set_of("page-faults");
    int refusals = 0;
    for (long at = 1;; at += 3 + at / 5) {
        assert_ok(PAPI_start(set));
        const long long begin = PAPI_get_real_nsec();
        stepping_begin(stop, at, 0);
        const int outer = PAPI_stop(set, NULL);
        if (!stepping_end())
            break;
        assert_between(PAPI_get_real_nsec() - begin, 0, 2900LL * MS);
        assert_int_equal((outer == PAPI_OK) + (inner == PAPI_OK), 1);
        refusals += inner == PAPI_EISRUN;
    }
    assert_true(refusals > 0);
}

static long long taken;

/* The kernel counts a thread's writes whether or not the set runs. */
static void write_and_take(void)
{
    taken = 0;
    if (write(STDOUT_FILENO, "", 0) == 0)
        inner = PAPI_accum(set, &taken);
}

static void an_accum_inside_a_stop_takes_nothing_twice(void **state)
{
    (void)state;
    set = set_new();
    if (PAPI_add_named_event(set, "io:::syscw") != PAPI_OK)
        skip_because(tally_last_error());
    for (long at = 1;; at += 20 + at / 15) {
        long long rest;
        assert_ok(PAPI_start(set));
        stepping_begin(write_and_take, at, 0);
        const int stopped = PAPI_stop(set, &rest);
        if (!stepping_end())
            break;
        assert_ok(stopped);
        assert_ok(inner);
        assert_int_equal(rest, 0);
        assert_between(taken, 0, 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        library_test(a_frequent_handler_does_not_starve_a_read),
        library_test(a_stop_inside_a_stop_never_waits),
        library_test(an_accum_inside_a_stop_takes_nothing_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void)
{
    puts("skipped: single-stepping needs x86-64, and no ThreadSanitizer");
    return EXIT_SKIPPED;
}

#endif
