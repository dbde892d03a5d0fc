#include "common/launch.h"

#include "common/alloc.h"
#include "common/message.h"
#include "common/threads.h"
#include "common/witness.h"
#include "os/arch/arch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434 /* on every architecture that Tally runs on; older headers lack it */
#endif

#define NS_PER_SECOND 1000000000LL
#define WATCH_STEP_NS 10000000LL

static struct {
    bool are_held;
    sigset_t awaited, original_mask;
    struct sigaction original_sigchld;
} signals;

static int waking_fd = -1;

void launch_wake_on(int fd)
{
    waking_fd = fd;
}

long long launch_clock(void)
{
    /* Not the C library's function, which faketime replaces: this must agree with the kernel's records. */
    struct timespec now = {0};
    arch_syscall(SYS_clock_gettime, CLOCK_MONOTONIC, (long)&now, 0);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

void launch_hold_signals(void)
{
    /* Batch systems warn a job with the last four. */
    static const int passed_on[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};
    if (signals.are_held)
        return;
    signals.are_held = true;
    sigemptyset(&signals.awaited);
    sigaddset(&signals.awaited, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++) {
        struct sigaction action;
        if (sigaction(passed_on[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&signals.awaited, passed_on[i]);
    }
    /* With SIGCHLD ignored, the kernel would throw the exit status away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &signals.original_sigchld);
    /* A file past `ulimit -f` is then a write that fails, as on a full disk. */
    sigset_t blocked = signals.awaited;
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, &signals.original_mask);
}

static bool is_interruption(int number)
{
    return number == SIGINT || number == SIGQUIT || number == SIGTERM || number == SIGHUP;
}

void launch_awaited_signals(sigset_t *set)
{
    *set = signals.awaited;
}

size_t descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

void descriptor_limit_raise(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static struct timespec time_until(long long deadline)
{
    long long left = deadline - launch_clock();
    return left > 0 ? (struct timespec){left / NS_PER_SECOND, left % NS_PER_SECOND} : (struct timespec){0};
}

/* Returns the signal, or 0 at the deadline or on waking. */
static int await_signal(long long deadline, siginfo_t *info)
{
    if (waking_fd >= 0) {
        struct pollfd sources[] = {{.fd = signalfd(-1, &signals.awaited, SFD_CLOEXEC), .events = POLLIN},
                                   {.fd = waking_fd, .events = POLLIN}};
        const struct timespec timeout =
            time_until(sources[0].fd < 0 ? launch_clock() + WATCH_STEP_NS : deadline);
        ppoll(sources, COUNT_OF(sources), deadline == LAUNCH_FOREVER && sources[0].fd >= 0 ? NULL : &timeout,
              NULL);
        if (sources[0].fd >= 0)
            close(sources[0].fd);
        deadline = 0;
    }
    for (;;) {
        struct timespec timeout = time_until(deadline);
        int number = sigtimedwait(&signals.awaited, info, deadline == LAUNCH_FOREVER ? NULL : &timeout);
        if (number > 0 || errno != EINTR)
            return number > 0 ? number : 0;
    }
}

bool launch_watch(pid_t pid, long long deadline)
{
    launch_hold_signals();
    sigset_t interruptions = signals.awaited;
    sigdelset(&interruptions, SIGCHLD);
    struct pollfd sources[] = {{.fd = signalfd(-1, &interruptions, SFD_CLOEXEC), .events = POLLIN},
                               {.fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN},
                               {.fd = waking_fd, .events = POLLIN}};
    /* Before Linux 5.3, or with no descriptor free, look at intervals instead. */
    long long step = sources[0].fd < 0 || sources[1].fd < 0 ? WATCH_STEP_NS : NS_PER_SECOND;
    bool is_over = false, is_due = false;
    while (!is_over && !is_due) {
        long long next = launch_clock() + step;
        is_due = deadline != LAUNCH_FOREVER && deadline <= next;
        struct timespec timeout = time_until(is_due ? deadline : next), at_once = {0};
        is_over = (sources[1].fd < 0 && !process_is_alive(pid)) ||
                  (ppoll(sources, COUNT_OF(sources), &timeout, NULL) > 0 &&
                   (sources[0].revents || sources[1].revents)) ||
                  sigtimedwait(&interruptions, NULL, &at_once) > 0;
        is_due |= sources[2].revents != 0;
    }
    for (size_t i = 0; i < 2; i++)
        if (sources[i].fd >= 0)
            close(sources[i].fd);
    return is_over;
}

static _Noreturn void child_run(int channel, char *const *argv, char *const *environment)
{
    char go;
    send(channel, "", 1, MSG_NOSIGNAL);
    if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) != 1)
        _exit(EXIT_FAILURE);
    sigaction(SIGCHLD, &signals.original_sigchld, NULL);
    sigprocmask(SIG_SETMASK, &signals.original_mask, NULL);
    execvpe(argv[0], argv, environment ? environment : environ);
    int error = errno;
    send(channel, &error, sizeof error, MSG_NOSIGNAL);
    _exit(EXIT_CANNOT_RUN);
}

bool launch_hold(struct launch *launch, char *const *argv, char *const *environment)
{
    int ends[2];
    *launch = (struct launch){.program = argv[0]};
    launch_hold_signals();
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        message_error("cannot start %s: %s", argv[0], strerror(errno));
        return false;
    }
    launch->pid = fork();
    if (launch->pid == 0) {
        close(ends[0]);
        child_run(ends[1], argv, environment);
    }
    if (launch->pid < 0) {
        message_error("cannot start %s: %s", argv[0], strerror(errno));
        close(ends[0]);
    }
    close(ends[1]);
    launch->channel = ends[0];
    witness_start();
    /* Counts that cannot wait for the exec then start from the same point every time. */
    if (launch->pid > 0)
        TEMP_FAILURE_RETRY(read(launch->channel, &(char){0}, 1));
    return launch->pid > 0;
}

void launch_cancel(struct launch *launch)
{
    shutdown(launch->channel, SHUT_RDWR); /* a later child may hold a copy of this end */
    close(launch->channel);
    TEMP_FAILURE_RETRY(waitpid(launch->pid, &launch->status, 0));
}

static bool is_on_path(const char *program)
{
    const char *path = getenv("PATH");
    char *folders = xstrdup(path ? path : "/bin:/usr/bin"), *rest = folders;
    bool is_found = false;
    for (const char *folder; !is_found && (folder = strsep(&rest, ":"));) {
        char *file = xasprintf("%s/%s", *folder ? folder : ".", program);
        is_found = access(file, F_OK) == 0;
        free(file);
    }
    free(folders);
    return is_found;
}

int launch_release(struct launch *launch)
{
    int error;
    send(launch->channel, "", 1, MSG_NOSIGNAL);
    /* A successful exec closes the child's end with nothing sent. */
    if (TEMP_FAILURE_RETRY(read(launch->channel, &error, sizeof error)) != sizeof error) {
        close(launch->channel);
        return 0;
    }
    launch_cancel(launch);
    /* execvp gives EACCES for a missing command too, if a folder on the PATH is closed to this user. */
    bool is_missing =
        (error == ENOENT || error == EACCES) && !strchr(launch->program, '/') && !is_on_path(launch->program);
    bool is_for_shell = (is_missing || error == ENOENT) && strpbrk(launch->program, " =");
    message_error("cannot run %s: %s%s", launch->program, is_missing ? "command not found" : strerror(error),
                  is_for_shell
                      ? "; no shell is used, so put `sh -c` before a quoted line, or `env` before NAME=VALUE"
                      : "");
    return is_missing || error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* The tool may have had children from the start, if a shell replaced itself with it. */
static struct {
    bool are_adopted;
    pid_t *earlier;
    size_t earlier_count;
} orphans;

void launch_adopt_orphans(void)
{
    if (!orphans.are_adopted)
        orphans.earlier_count = thread_children(getpid(), getpid(), &orphans.earlier);
    orphans.are_adopted = prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

char *launch_orphans(void)
{
    pid_t *pids = NULL;
    size_t count = thread_children(getpid(), getpid(), &pids);
    for (size_t i = count; i-- > 0;) {
        bool is_orphan = pids[i] != witness_pid();
        for (size_t earlier = 0; earlier < orphans.earlier_count; earlier++)
            is_orphan &= pids[i] != orphans.earlier[earlier];
        if (!is_orphan)
            pids[i] = pids[--count];
    }
    char *names = processes_name(pids, count);
    free(pids);
    return names;
}

/* As init would, since the command may be waiting for one of them to be gone. */
static void orphans_reap(pid_t command)
{
    for (siginfo_t info = {0};
         orphans.are_adopted && waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         info.si_pid != 0 && info.si_pid != command;
         info.si_pid = 0)
        waitpid(info.si_pid, NULL, 0);
}

static bool has_ended(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

bool launch_wait_unreaped(struct launch *launch, long long deadline)
{
    while (!has_ended(launch->pid)) {
        siginfo_t info;
        int number = await_signal(deadline, &info);
        if (number == 0)
            return false;
        if (number == SIGCHLD) {
            orphans_reap(launch->pid);
            continue;
        }
        launch->interruption = is_interruption(number) ? number : launch->interruption;
        const bool went_to_group = witness_has_had(number) && getpgid(launch->pid) == getpgrp();
        /* A terminal sends its keys to the command too, but a hang-up only to the session's leader. */
        if (!went_to_group && (info.si_code != SI_KERNEL || number == SIGHUP) && info.si_pid != launch->pid)
            kill(launch->pid, number);
    }
    return true;
}

void launch_reap(struct launch *launch)
{
    TEMP_FAILURE_RETRY(wait4(launch->pid, &launch->status, 0, &launch->usage));
    /* A Ctrl-C that ended the command may still be pending here. */
    siginfo_t info;
    for (int number; (number = await_signal(0, &info)) != 0;)
        if (is_interruption(number))
            launch->interruption = number;
}

bool launch_wait(struct launch *launch, long long deadline)
{
    if (!launch_wait_unreaped(launch, deadline))
        return false;
    launch_reap(launch);
    return true;
}

int launch_pass_on(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    int number = WTERMSIG(status);
    fflush(NULL);
    witness_end();
    prctl(PR_SET_DUMPABLE, 0); /* a core of the tool would replace the command's */
    signal(number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return 128 + number;
}
