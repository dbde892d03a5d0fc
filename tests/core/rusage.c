/* Counting from the kernel's accounts, under a real seccomp filter that refuses perf_event_open. */
#include "support/work.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CLOCK, FAULTS, SWITCHES, EVENTS };
enum { SLEEPS = 10, SPIN = 30 * MS, FORK_FAULTS = 900 };

static void work(void *unused)
{
    (void)unused;
    pages_touch(PAGES);
    cpu_spin(SPIN);
    /* A sleep that is over before the thread leaves the CPU is no switch. */
    for (int i = 0; i < 2 * SLEEPS; i++)
        usleep(1000);
}

static void *work_in_thread(void *unused)
{
    work(unused);
    return NULL;
}

static int all_add(int set)
{
    return set_add(set, "task-clock", "page-faults", "context-switches");
}

/* Each thread or process beyond the first adds faults of its own. */
static void assert_work(const long long values[EVENTS], int times)
{
    assert_between(values[CLOCK], times * (SPIN - 10 * MS), times * (SPIN + 200 * MS));
    assert_between(values[FAULTS], times * PAGES, times * PAGES + FORK_FAULTS + (sanitized() ? 5000 : 0));
    assert_between(values[SWITCHES], times * SLEEPS, 5000);
}

static struct tally_event_facts facts_of(int set, const char *name)
{
    struct tally_event_facts facts = {.size = sizeof facts};
    assert_ok(tally_event_facts(set, code_of(name), &facts));
    return facts;
}

/* Runs before the filter is in place. Both count one thread, over the same work. */
static void filtered_midway(void *error)
{
    long long by_perf[2], by_rusage[2];
    const int first = set_of("task-clock", "page-faults");
    assert_false(facts_of(first, "page-faults").from_rusage);
    assert_ok(PAPI_start(first));
    assert_ok(PAPI_stop(first, by_perf));
    assert_true(perf_event_refuse((int)(intptr_t)error));
    const int second = set_of("task-clock", "page-faults");
    assert_true(facts_of(second, "page-faults").from_rusage);
    assert_ok(PAPI_start(second));
    assert_ok(PAPI_start(first));
    work(NULL);
    assert_ok(PAPI_stop(first, by_perf));
    assert_ok(PAPI_stop(second, by_rusage));
    assert_faults(by_rusage[FAULTS], by_perf[FAULTS]);
    /* Only perf's clock runs on while a hypervisor has the CPU. */
    assert_between(by_rusage[CLOCK], SPIN, by_perf[CLOCK] * 1.25);
}

static void it_agrees_with_perf_event(void **state)
{
    (void)state;
    skip_without_perf_event();
    in_child(filtered_midway, (void *)EPERM);
    in_child(filtered_midway, (void *)ENOSYS);
}

static void every_spelling_counts(void **state)
{
    (void)state;
    static const char *const names[][3] = {
        {"task-clock", "page-faults", "context-switches"},
        {"cpu-clock", "faults", "cs"},
        {"perf::TASK-CLOCK:u=1:k=0", "perf::PAGE-FAULTS:u", "perf::CS"},
        {"PERF_COUNT_SW_TASK_CLOCK", "PERF_COUNT_SW_PAGE_FAULTS", "PERF_COUNT_SW_CONTEXT_SWITCHES"},
        {"perf_event:::perf::CPU-CLOCK", "minor-faults", "perf_event:::cs:k"},
    };
    for (int i = 0; i < LENGTH(names); i++) {
        const int set = i % 2 ? set_multiplexed() : set_new();
        if (i == 0)
            assert_ok(PAPI_assign_eventset_component(set, 0));
        set_add(set, names[i][CLOCK], names[i][FAULTS], names[i][SWITCHES], "major-faults");
        long long values[EVENTS + 1];
        assert_ok(PAPI_start(set));
        work(NULL);
        assert_ok(PAPI_stop(set, values));
        assert_work(values, 1);
        assert_between(values[EVENTS], 0, STRAY_FAULTS);
    }
    assert_int_equal(perf_descriptors_open(), 0);
}

static void the_facts_say_what_is_counted(void **state)
{
    (void)state;
    const struct tally_event_facts facts = facts_of(PAPI_NULL, "page-faults:u");
    assert_true(facts.from_rusage && !facts.can_interrupt && !facts.needs_children_ended);
    assert_int_equal(facts.modes, PAPI_DOM_USER | PAPI_DOM_KERNEL);
    assert_int_equal(facts.role, TALLY_ROLE_PAGE_FAULTS);
    assert_int_equal(PAPI_get_component_info(0)->disabled, 0);
    assert_true(PAPI_get_component_info(0)->partially_disabled);
    assert_ok(set_domain(set_of("page-faults"), PAPI_DOM_USER | PAPI_DOM_KERNEL));
}

static void what_the_accounts_lack_is_refused(void **state)
{
    (void)state;
    assert_refused(PAPI_query_named_event("page-faults:k"), PAPI_EPERM, "cannot be told from the rest");
    assert_refused(set_domain(set_of("page-faults"), PAPI_DOM_KERNEL), PAPI_EPERM, "seccomp");
    assert_refused(PAPI_query_named_event("cpu-migrations"), PAPI_EPERM, "seccomp");
    assert_refused(PAPI_query_named_event("task-clock:cpu=0"), PAPI_EPERM, "seccomp");
    const int set = set_of("cpu-clock");
    assert_refused(PAPI_set_opt(PAPI_CPU_ATTACH, &(PAPI_option_t){.cpu = {set, 0}}), PAPI_EPERM, "seccomp");
}

static void *work_and_read(void *set)
{
    long long values[EVENTS];
    work(NULL);
    assert_ok(PAPI_read(*(int *)set, values));
    assert_work(values, 1);
    assert_between(values[FAULTS], PAGES, 2 * PAGES - 1);
    return NULL;
}

static void another_thread_reads_the_owners_counts(void **state)
{
    (void)state;
    int set = all_add(set_new());
    /* /proc puts the name before the numbers, unquoted. */
    assert_int_equal(prctl(PR_SET_NAME, "a) R 7 (8\n9)"), 0);
    assert_ok(PAPI_start(set));
    work(NULL);
    in_thread(work_and_read, &set);
}

static int gate[2];

static void gate_await(void)
{
    assert_int_equal(read(gate[0], &(char){0}, 1), 1);
}

static void gate_open(void)
{
    assert_int_equal(write(gate[1], "", 1), 1);
}

static void work_when_told(void *unused)
{
    gate_await();
    work(unused);
}

static void end_await(pid_t child)
{
    assert_int_equal(waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
}

static void an_attached_thread_counts_until_it_is_waited_for(void **state)
{
    (void)state;
    const pid_t child = child_start(work_when_told, NULL);
    const int set = all_add(set_new());
    assert_ok(PAPI_attach(set, child));
    long long values[EVENTS];
    assert_ok(PAPI_start(set));
    gate_open();
    end_await(child);
    assert_ok(PAPI_read(set, values));
    assert_work(values, 1);
    child_join(child);
    assert_refused(PAPI_read(set, values), PAPI_ECLOST, "went with it when it ended");
    assert_refused(PAPI_attach(set_of("task-clock"), child), PAPI_EINVAL, "there is no thread");
}

static void family_work(void *unused)
{
    work(unused);
    in_thread(work_in_thread, NULL);
    in_child(work, NULL);
}

static void inheritance_adds_threads_and_children(void **state)
{
    (void)state;
    const int set = set_new();
    assert_ok(set_inherit(set));
    long long values[EVENTS];
    assert_ok(PAPI_start(all_add(set)));
    family_work(NULL);
    assert_ok(PAPI_stop(set, values));
    assert_work(values, 3);
}

static void family_work_when_told(void *unused)
{
    gate_await();
    family_work(unused);
}

static void a_command_is_counted_whole_when_it_has_ended(void **state)
{
    (void)state;
    const pid_t child = child_start(family_work_when_told, NULL);
    const int set = set_new();
    assert_ok(set_inherit(set));
    assert_ok(PAPI_attach(set, child));
    long long values[EVENTS];
    assert_true(facts_of(all_add(set), "cs").needs_children_ended);
    assert_ok(tally_start_on_exec(set));
    assert_refused(PAPI_read(set, values), PAPI_ECLOST, "only once it has ended");
    gate_open();
    end_await(child);
    assert_ok(PAPI_stop(set, values));
    assert_work(values, 3);
    child_join(child);
}

static void work_and_stop(void *unused)
{
    work(unused);
    raise(SIGSTOP);
}

static pid_t stopped_child_start(void)
{
    const pid_t child = child_start(work_and_stop, NULL);
    assert_int_equal(waitpid(child, &(int){0}, WUNTRACED), child);
    return child;
}

static void a_child_counts_while_it_lives_and_after_it_leaves(void **state)
{
    (void)state;
    const int set = set_new();
    assert_ok(set_inherit(set));
    assert_ok(PAPI_start(set_add(set, "page-faults")));
    const pid_t child = stopped_child_start();
    const long long with_child = set_read(set);
    assert_between(with_child, PAGES, PAGES + FORK_FAULTS);

    /* With SIGCHLD ignored, the kernel drops the child's accounts. */
    signal(SIGCHLD, SIG_IGN);
    kill(child, SIGKILL);
    assert_int_equal(waitpid(child, NULL, 0), -1);
    signal(SIGCHLD, SIG_DFL);
    while (kill(child, 0) == 0)
        usleep(1000);
    assert_faults(set_read(set), with_child);
    pages_touch(PAGES);
    assert_between(set_stop(set), with_child + PAGES, with_child + PAGES + FORK_FAULTS);
}

static void *inherit_too_late(void *unused)
{
    assert_refused(set_inherit(set_of("task-clock")), PAPI_ENOSUPP, "already has");
    return unused;
}

static void inheritance_that_would_count_others_is_refused(void **state)
{
    (void)state;
    in_thread(inherit_too_late, NULL);
    const pid_t child = child_start(work_when_told, NULL);
    inherit_too_late(NULL);
    gate_open();
    child_join(child);
}

static volatile sig_atomic_t overflows;

static void overflow_count(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    overflows++;
    pages_touch(PAGES);
}

static void overflows_come_by_timer_and_their_handlers_are_left_out(void **state)
{
    (void)state;
    const int set = set_of("task-clock", "page-faults");
    assert_ok(PAPI_overflow(set, code_of("task-clock"), 10 * MS, 0, overflow_count));
    assert_ok(PAPI_start(set));
    for (int spins = 0; spins < 500 && overflows < 5; spins++)
        cpu_spin(10 * MS);
    long long values[2];
    assert_ok(PAPI_stop(set, values));
    assert_between(overflows, 5, values[CLOCK] / (10.0 * MS));
    assert_between(values[FAULTS], 0, PAGES - 1);
    assert_refused(PAPI_overflow(set, code_of("task-clock"), MS, PAPI_OVERFLOW_HARDWARE, overflow_count),
                   PAPI_ENOSUPP, "cannot interrupt");
}

static int filter_up(void **state)
{
    (void)state;
    return pipe(gate) == 0 && perf_event_refuse(EPERM) ? 0 : -1;
}

int main(void)
{
    const struct CMUnitTest unfiltered[] = {library_test(it_agrees_with_perf_event)};
    const struct CMUnitTest filtered[] = {
        library_test(inheritance_adds_threads_and_children),
        library_test(a_command_is_counted_whole_when_it_has_ended),
        library_test(every_spelling_counts),
        library_test(a_child_counts_while_it_lives_and_after_it_leaves),
        library_test(the_facts_say_what_is_counted),
        library_test(what_the_accounts_lack_is_refused),
        library_test(another_thread_reads_the_owners_counts),
        library_test(an_attached_thread_counts_until_it_is_waited_for),
        library_test(inheritance_that_would_count_others_is_refused),
        library_test(overflows_come_by_timer_and_their_handlers_are_left_out),
    };
    return cmocka_run_group_tests(unfiltered, NULL, NULL) + cmocka_run_group_tests(filtered, filter_up, NULL);
}
