/* The thread that quick restarts bring does not disturb the program, and keeps away where it would. */
#include "core/lingering.h"

#include <dirent.h>
#include <dlfcn.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void filter_install(unsigned verdict_on_clone)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone, 0, 1),
        BPF_STMT(BPF_RET, verdict_on_clone),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(rules), rules}),
                     0);
}

static void assert_no_thread_starts(void)
{
    for (int i = 0; i < 10; i++) {
        restart_often(set);
        assert_false(any_group_is_enabled());
    }
}

static void restart_under_a_filter_against_threads(void *unused)
{
    (void)unused;
    set = set_of("perf::PAGE-FAULTS");
    linger();
    assert_let_go(millisecond_sleep);
    filter_install(SECCOMP_RET_KILL_PROCESS);
    assert_no_thread_starts();
}

static void a_seccomp_filter_that_kills_for_a_thread_is_not_provoked(void **state)
{
    (void)state;
    /* Before glibc 2.32, a child relies on what its parent has found out about the program. */
    lingering_begin("perf::PAGE-FAULTS");
    in_child(restart_under_a_filter_against_threads, NULL);
}

/* Writes to a file of the kernel's, or makes a plain one. */
static bool file_put(const char *folder, const char *name, const char *text)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *const file = fopen(path, "w");
    if (!file)
        return false;
    fputs(text, file);
    return fclose(file) == 0;
}

/* Runs `function` as the first process of a container, with an empty folder at `private_folder`. */
static void in_container(const char *private_folder, void (*function)(void *))
{
    enum { REFUSED = 77 };
    fflush(NULL);
    const pid_t child = (pid_t)syscall(SYS_clone, CLONE_NEWNS | CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        mkdir(private_folder, 0755);
        if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
            mount("proc", "/proc", "proc", 0, NULL) != 0 ||
            mount("none", private_folder, "tmpfs", 0, NULL) != 0)
            _exit(REFUSED);
        function(NULL);
        _exit(0);
    }
    int status = 0;
    if (child < 0 || (waitpid(child, &status, 0) == child && status == W_EXITCODE(REFUSED, 0)))
        skip_because("this user may not make namespaces");
    assert_int_equal(status, 0);
}

/* The library looks for a container once, so this takes a new program. */
static void exec_contained(void *unused)
{
    (void)unused;
    execl("/proc/self/exe", "ticker", "contained", NULL);
    _exit(1);
}

static void container_start(void *unused)
{
    (void)unused;
    assert_true(file_put("/run", ".containerenv", ""));
    filter_install(SECCOMP_RET_ALLOW);
    in_child(exec_contained, NULL);
}

static void a_containers_own_filter_allows_the_thread_and_a_further_one_does_not(void **state)
{
    (void)state;
    require_leases();
    if (!file_mentions("/proc/self/status", "Seccomp_filters"))
        skip_because("this kernel does not count seccomp filters");
    in_container("/run", container_start);
}

static void restart_near_the_users_limit(void *unused)
{
    (void)unused;
    set = set_of("perf::PAGE-FAULTS");
    assert_int_equal(setrlimit(RLIMIT_NPROC, &(struct rlimit){500, 500}), 0);
    assert_no_thread_starts();
}

static void the_thread_takes_none_of_a_users_last_tasks(void **state)
{
    (void)state;
    lingering_begin("perf::PAGE-FAULTS");
    in_child(restart_near_the_users_limit, NULL);
}

/* The limit is on the topmost control group, which may be above this process's. Both versions' files are made
 * up. */
static void restart_near_a_groups_limit(void *unused)
{
    (void)unused;
    const bool version_1 = file_mentions("/proc/self/cgroup", ":pids:");
    const char *const top = version_1 ? "/sys/fs/cgroup/pids" : "/sys/fs/cgroup";
    mkdir(top, 0755);
    set = set_of("perf::PAGE-FAULTS");
    assert_true(file_put(top, "pids.max", "5000\n") && file_put(top, "pids.current", "10\n"));
    linger();
    assert_let_go(millisecond_sleep);
    assert_true(file_put(top, "pids.current", "4990\n"));
    assert_no_thread_starts();
}

static void the_thread_takes_none_of_a_control_groups_last_tasks(void **state)
{
    (void)state;
    require_leases();
    if (!file_mentions("/proc/self/cgroup", ":pids:") && !file_mentions("/proc/self/cgroup", "0::"))
        skip_because("this process is in no control group that limits tasks");
    in_container("/sys/fs/cgroup", restart_near_a_groups_limit);
}

static void exit_by_system_call(void *unused)
{
    (void)unused;
    prctl(PR_SET_NAME, "a) b c");
    linger();
    syscall(SYS_exit, 42);
}

static void the_exit_system_call_keeps_its_status(void **state)
{
    (void)state;
    lingering_begin("perf::PAGE-FAULTS");
    /* It is lost if the thread is already on its way out, which takes a machine that stalls for 10 ms. */
    int status = 0;
    for (int tries = 0; tries < 5 && status == 0; tries++)
        assert_true(waitpid(child_start(exit_by_system_call, NULL), &status, 0) > 0);
    assert_int_equal(status, W_EXITCODE(42, 0));
}

static void child_restart_alone(void *unused)
{
    (void)unused;
    assert_no_thread_starts();
}

static void there_is_no_thread_for_an_inheriting_set_to_count(void **state)
{
    (void)state;
    lingering_begin("perf::PAGE-FAULTS");
    const int inheriting = set_new();
    assert_ok(set_inherit(inheriting));
    set_add(inheriting, "perf::TASK-CLOCK");
    assert_int_equal(threads_alive(), 1);
    assert_no_thread_starts();
    in_child(child_restart_alone, NULL);
    set_free(inheriting);
    linger();
}

/* 0 if there is none. */
static pid_t ticker_find(void)
{
    DIR *const folder = opendir("/proc/self/task");
    pid_t found = 0;
    for (const struct dirent *entry; !found && (entry = readdir(folder));) {
        const pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        found = tid == getpid() ? 0 : tid;
    }
    closedir(folder);
    return found;
}

static void restart_pinned(void *unused)
{
    (void)unused;
    cpu_set_t cpus;
    const int cpu = sched_getcpu();
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    assert_int_equal(sched_setaffinity(0, sizeof cpus, &cpus), 0);
    for (int tries = 0; CPU_ISSET(cpu, &cpus); tries++) {
        assert_true(tries < 100);
        linger();
        millisecond_sleep();
        sched_getaffinity(ticker_find(), sizeof cpus, &cpus);
    }
}

static void the_thread_keeps_off_a_pinned_programs_cpu(void **state)
{
    (void)state;
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0 || CPU_COUNT(&cpus) < 2)
        skip_because("there is only one CPU to run on");
    lingering_begin("perf::PAGE-FAULTS");
    in_child(restart_pinned, NULL);
}

static void restart_counting_switches(void *unused)
{
    (void)unused;
    set_of("perf::CONTEXT-SWITCHES");
    set = set_of("perf::PAGE-FAULTS");
    assert_no_thread_starts();
}

static void pin_and_fork(void *unused)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    assert_int_equal(sched_setaffinity(0, sizeof cpus, &cpus), 0);
    in_child(restart_counting_switches, unused);
}

static void there_is_no_thread_to_add_to_counted_switches(void **state)
{
    (void)state;
    lingering_begin("perf::PAGE-FAULTS");
    in_child(pin_and_fork, NULL);
}

static void child_exec(void *unused)
{
    (void)unused;
    linger();
    execl("/bin/sh", "sh", "-c", "set -- /proc/$$/task/*; [ $# = 1 ]", NULL);
    _exit(1);
}

static void exec_leaves_no_thread(void **state)
{
    (void)state;
    lingering_begin("perf::PAGE-FAULTS");
    in_child(child_exec, NULL);
}

static void shutdown_leaves_no_thread(void **state)
{
    (void)state;
    lingering_begin("perf::PAGE-FAULTS");
    PAPI_shutdown();
    assert_int_equal(threads_alive(), 1);
}

static void libc_still_takes_the_program_for_single_threaded(void **state)
{
    (void)state;
    const char *const single = dlsym(RTLD_DEFAULT, "__libc_single_threaded");
    if (!single)
        skip_because("this libc does not say");
    lingering_begin("perf::PAGE-FAULTS");
    assert_true(single && *single);
}

static void a_signal_that_the_program_blocks_stays_pending(void **state)
{
    (void)state;
    lingering_begin("perf::PAGE-FAULTS");
    signal_mask(SIG_BLOCK, SIGUSR1);
    kill(getpid(), SIGUSR1);
    restart_often(set);
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    assert_int_equal(sigtimedwait(&wanted, NULL, &(struct timespec){0}), SIGUSR1);
    signal_mask(SIG_UNBLOCK, SIGUSR1);
}

static sem_t lock_is_held, child_has_ended;

static int lock_hold(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object, (void)size, (void)unused;
    sem_post(&lock_is_held);
    while (sem_wait(&child_has_ended) != 0)
        continue;
    return 1;
}

static void *objects_walk(void *unused)
{
    dl_iterate_phdr(lock_hold, NULL);
    return unused;
}

static void child_count(void *unused)
{
    (void)unused;
    alarm(30);
    const int own = set_of("perf::PAGE-FAULTS");
    assert_ok(PAPI_start(own));
    pages_touch(10);
    assert_true(set_stop(own) >= 10);
}

static void a_child_can_count_when_another_thread_had_the_loaders_lock(void **state)
{
    (void)state;
    if (sanitized())
        skip_because("a sanitized library never leaves counters enabled");
    pthread_t walker;
    assert_int_equal(sem_init(&lock_is_held, 0, 0) | sem_init(&child_has_ended, 0, 0), 0);
    assert_int_equal(pthread_create(&walker, NULL, objects_walk, NULL), 0);
    sem_wait(&lock_is_held);
    const pid_t child = child_start(child_count, NULL);
    siginfo_t ending;
    waitid(P_PID, child, &ending, WEXITED | WNOWAIT);
    sem_post(&child_has_ended);
    pthread_join(walker, NULL);
    child_join(child);
}

int main(int argc, char **argv)
{
    (void)argv;
    require_counting();
    if (argc > 1) {
        library_up(NULL);
        restart_under_a_filter_against_threads(NULL);
        return 0;
    }
    const struct CMUnitTest tests[] = {
        library_test(a_seccomp_filter_that_kills_for_a_thread_is_not_provoked),
        library_test(a_containers_own_filter_allows_the_thread_and_a_further_one_does_not),
        library_test(the_thread_takes_none_of_a_users_last_tasks),
        library_test(the_thread_takes_none_of_a_control_groups_last_tasks),
        library_test(the_exit_system_call_keeps_its_status),
        library_test(there_is_no_thread_for_an_inheriting_set_to_count),
        library_test(the_thread_keeps_off_a_pinned_programs_cpu),
        library_test(there_is_no_thread_to_add_to_counted_switches),
        library_test(exec_leaves_no_thread),
        library_test(shutdown_leaves_no_thread),
        library_test(libc_still_takes_the_program_for_single_threaded),
        library_test(a_signal_that_the_program_blocks_stays_pending),
        library_test(a_child_can_count_when_another_thread_had_the_loaders_lock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
