/* Whose events are counted: domains, inheritance, attaching to a process, and whole CPUs. */
#include "support/work.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* What starting a thread or a process may add, with the sanitizers' own. */
enum { MANY = 5000, BIRTH_FAULTS = 2000 };

static void child_touch(void *unused)
{
    (void)unused;
    pages_touch(MANY);
}

static void *thread_touch(void *unused)
{
    child_touch(unused);
    return NULL;
}

/* The kernel takes these faults, as it copies into fresh pages. */
__attribute__((no_sanitize("address", "thread"))) static void kernel_touch(int pages)
{
    const size_t size = (size_t)pages * getpagesize();
    char *const memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    const int zero = open("/dev/zero", O_RDONLY);
    assert_int_equal(read(zero, memory, size), size);
    close(zero);
    munmap(memory, size);
}

static long long both_modes_count(int set)
{
    assert_ok(PAPI_start(set));
    pages_touch(2 * PAGES);
    kernel_touch(PAGES);
    return set_stop(set);
}

#define assert_about(value, pages) assert_between(value, pages, (pages) + PAGES / 2.0)

static void domains_choose_the_privilege_levels(void **state)
{
    (void)state;
    skip_without_perf_event();
    const bool allowed = !kernel_refusal(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, true, 0, -1);
    const int set = set_of("page-faults");
    PAPI_option_t option = {.domain.eventset = set};
    assert_ok(PAPI_get_opt(PAPI_DOMAIN, &option));
    assert_int_equal(option.domain.domain, PAPI_DOM_USER);
    assert_about(both_modes_count(set), 2 * PAGES);

    assert_ok(set_domain(set, PAPI_DOM_ALL));
    assert_about(both_modes_count(set), (allowed ? 3 : 2) * PAGES);
    assert_about(both_modes_count(set_add(set, "faults:u")), (allowed ? 3 : 2) * PAGES);
    if (allowed) {
        assert_about(both_modes_count(set_of("page-faults:k")), PAGES);
        assert_ok(set_domain(set, PAPI_DOM_KERNEL));
        assert_about(both_modes_count(set), PAGES);
    } else {
        assert_refused(PAPI_add_named_event(set, "page-faults:k"), PAPI_EPERM, "perf_event_paranoid");
        assert_refused(set_domain(set, PAPI_DOM_KERNEL), PAPI_EPERM, "perf_event_paranoid");
        assert_about(both_modes_count(set), 2 * PAGES);
    }

    assert_ok(PAPI_set_domain(PAPI_DOM_ALL)); /* GPTL gives up if this fails */
    assert_about(both_modes_count(set_of("page-faults")), (allowed ? 3 : 2) * PAGES);
    assert_about(both_modes_count(set_of("page-faults:u")), 2 * PAGES);
}

static void only_an_inheriting_set_counts_threads_and_children(void **state)
{
    (void)state;
    const int alone = set_of("page-faults"), family = set_new();
    assert_ok(set_inherit(family));
    PAPI_option_t option = {.inherit.eventset = family};
    assert_ok(PAPI_get_opt(PAPI_INHERIT, &option));
    assert_int_equal(option.inherit.inherit, PAPI_INHERIT_ALL);
    assert_ok(PAPI_start(set_add(family, "page-faults", "task-clock")));
    assert_ok(PAPI_start(alone));
    in_thread(thread_touch, NULL);
    in_child(child_touch, NULL);
    assert_between(set_stop(alone), 0, BIRTH_FAULTS);
    assert_between(set_stop(family), 2 * MANY, 2 * MANY + BIRTH_FAULTS);
}

/* The kernel's own reset leaves in the counts of children that have exited. */
static void an_inheriting_set_restarts_from_zero(void **state)
{
    (void)state;
    const int set = set_of("page-faults");
    assert_ok(set_inherit(set));
    for (int round = 0; round < 3; round++) {
        assert_ok(PAPI_start(set));
        in_child(child_touch, NULL);
        assert_between(set_read(set), MANY, MANY + BIRTH_FAULTS);
        assert_ok(PAPI_reset(set));
        assert_faults(set_read(set), 0);
        in_child(child_touch, NULL);
        assert_between(set_stop(set), MANY, MANY + BIRTH_FAULTS);
    }
}

static void child_pause_and_touch(void *unused)
{
    raise(SIGSTOP);
    child_touch(unused);
}

static pid_t child_paused(void (*function)(void *))
{
    const pid_t child = child_start(function, NULL);
    assert_int_equal(waitpid(child, &(int){0}, WUNTRACED), child);
    return child;
}

static void an_attached_set_counts_the_other_process_alone(void **state)
{
    (void)state;
    skip_without_perf_event();
    const pid_t child = child_paused(child_pause_and_touch);
    const int set = set_of("page-faults", "task-clock");
    const int attached = PAPI_attach(set, child), started = PAPI_start(set);
    pages_touch(MANY);
    const long long before = started == PAPI_OK ? set_read(set) : -1;
    kill(child, SIGCONT);
    child_join(child);
    assert_ok(attached);
    assert_int_equal(before, 0);
    assert_int_equal(set_state(set), PAPI_RUNNING | PAPI_ATTACHED);
    assert_faults(set_stop(set), MANY);

    PAPI_option_t option = {.attach.eventset = set};
    assert_true(PAPI_get_opt(PAPI_ATTACH, &option) >= 0);
    assert_int_equal(option.attach.tid, child);
    assert_ok(PAPI_detach(set));
    assert_int_equal(set_state(set), PAPI_STOPPED);
    assert_ok(PAPI_start(set));
    pages_touch(PAGES);
    assert_faults(set_stop(set), PAGES);
}

static void child_touch_and_exec(void *unused)
{
    child_pause_and_touch(unused);
    execl("/bin/sh", "sh", "-c", ":", NULL);
    _exit(1);
}

static void counting_can_begin_at_an_exec(void **state)
{
    (void)state;
    skip_without_perf_event();
    const pid_t child = child_paused(child_touch_and_exec);
    const int set = set_new(), attached = PAPI_attach(set, child);
    const int started = tally_start_on_exec(set_add(set, "page-faults"));
    kill(child, SIGCONT);
    child_join(child);
    assert_ok(attached);
    assert_ok(started);
    assert_between(set_stop(set), 1, BIRTH_FAULTS);
}

static void a_set_on_a_cpu_counts_everyone_there(void **state)
{
    (void)state;
    skip_without_perf_event();
    cpu_set_t all, one;
    const int cpu = sched_getcpu(), set = set_new();
    sched_getaffinity(0, sizeof all, &all);
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);

    int result = PAPI_set_opt(PAPI_CPU_ATTACH, &(PAPI_option_t){.cpu = {set, cpu}});
    if (result == PAPI_OK)
        result = PAPI_add_named_event(set, "page-faults");
    if (kernel_refusal(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, false, -1, cpu)) {
        assert_refused(result, PAPI_EPERM, "perf_event_paranoid");
        return;
    }
    assert_ok(result);
    assert_int_equal(set_state(set), PAPI_STOPPED | PAPI_CPU_ATTACHED);
    const int everywhere = set_new();
    assert_ok(PAPI_set_opt(PAPI_GRANUL, &(PAPI_option_t){.granularity = {0, everywhere, PAPI_GRN_SYS_CPU}}));
    assert_ok(PAPI_start(set_add(everywhere, "page-faults")));
    assert_ok(PAPI_start(set));
    sched_setaffinity(0, sizeof one, &one);
    in_child(child_touch, NULL);
    sched_setaffinity(0, sizeof all, &all);
    const long long on_one = set_stop(set);
    assert_between(on_one, MANY, 1e9);
    assert_between(set_stop(everywhere), on_one, 1e9);
}

static void cleanup_puts_the_options_back(void **state)
{
    (void)state;
    const int set = set_multiplexed();
    assert_ok(set_inherit(set));
    assert_ok(PAPI_attach(set, getpid()));
    assert_ok(PAPI_cleanup_eventset(set_add(set, "page-faults")));
    assert_int_equal(set_state(set), PAPI_STOPPED);
    assert_ok(PAPI_start(set_add(set, "page-faults")));
    in_thread(thread_touch, NULL);
    assert_between(set_stop(set), 0, BIRTH_FAULTS);
}

static void options_that_describe_the_library(void **state)
{
    (void)state;
    PAPI_option_t option = {0};
    assert_int_equal(PAPI_get_opt(PAPI_LIB_VERSION, NULL), PAPI_VERSION);
    assert_int_equal(PAPI_get_opt(PAPI_MAX_CPUS, NULL), sysconf(_SC_NPROCESSORS_ONLN));
    assert_int_equal(PAPI_get_opt(PAPI_MAX_HWCTRS, NULL), PAPI_num_hwctrs());
    assert_true(PAPI_get_opt(PAPI_MAX_MPX_CTRS, NULL) >= PAPI_num_hwctrs());
    assert_true(PAPI_get_opt(PAPI_CLOCKRATE, NULL) > 0);
    assert_int_equal(PAPI_get_opt(PAPI_DEFDOM, NULL), PAPI_DOM_USER);
    assert_int_equal(PAPI_get_opt(PAPI_DEFGRN, NULL), PAPI_GRN_THR);
    assert_ok(PAPI_get_opt(PAPI_HWINFO, &option));
    assert_ptr_equal(option.hw_info, PAPI_get_hardware_info());
    assert_ok(PAPI_get_cmp_opt(PAPI_COMPONENTINFO, &option, 0));
    assert_string_equal(option.cmp_info->name, "perf_event");
    assert_code(PAPI_get_opt(1000, &option), PAPI_EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        library_test(domains_choose_the_privilege_levels),
        library_test(only_an_inheriting_set_counts_threads_and_children),
        library_test(an_inheriting_set_restarts_from_zero),
        library_test(an_attached_set_counts_the_other_process_alone),
        library_test(counting_can_begin_at_an_exec),
        library_test(a_set_on_a_cpu_counts_everyone_there),
        library_test(cleanup_puts_the_options_back),
        library_test(options_that_describe_the_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
