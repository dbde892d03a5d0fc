#include "os/thread_hazards.h"

#include "os/arch/arch.h"
#include "os/clock.h"
#include "os/linked_calls.h"
#include "os/plain_read.h"
#include "os/text.h"

#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Far more tasks than a program can make in the 20 ms for which the thread outlives its use. */
    TASKS_SPARE = 1024,
    /* Reading the files costs as much as many starts and stops, so a refusal stands for this long. */
    REFUSAL_NS = 100000000,
};

static atomic_bool in_container;
/* Not on the stack, which may be a signal handler's. */
static char text[8192], path[PATH_MAX];

static bool caller_is_filtered(void)
{
    return arch_syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0) > 0;
}

void thread_hazards_prepare(void)
{
    static atomic_bool looked;
    linked_calls_prepare();
    if (!atomic_exchange(&looked, true) && caller_is_filtered())
        in_container = arch_syscall(SYS_faccessat, 0, (long)"/.dockerenv", F_OK) == 0 ||
                       arch_syscall(SYS_faccessat, 0, (long)"/run/.containerenv", F_OK) == 0;
}

/* The number that follows `label` in a file. */
static bool number_read(const char *file, const char *label, uint64_t *number)
{
    const char *const found = plain_read(text, sizeof text, file) > 0 ? strstr(text, label) : NULL;
    return found && text_to_unsigned(found + strlen(label), 10, number);
}

/* A filter may kill the process for a clone(), and there is no asking it. Docker's and Podman's allow
 * threads, and are the only ones that a container's first process has. Linux counts filters from 5.9 on. */
static bool filter_is_the_containers(void)
{
    static const char label[] = "Seccomp_filters:\t";
    uint64_t own, first;
    return in_container && getpid() != 1 && number_read("/proc/thread-self/status", label, &own) &&
           number_read("/proc/1/status", label, &first) && own == first;
}

/* The thread would inherit the policy and the CPUs, and then never get a turn. */
static bool caller_is_real_time(void)
{
    const long policy = arch_syscall(SYS_sched_getscheduler, 0, 0, 0) & ~SCHED_RESET_ON_FORK;
    return policy != SCHED_OTHER && policy != SCHED_BATCH && policy != SCHED_IDLE;
}

static bool caller_can_change_user(void)
{
    uid_t real, effective, saved;
    return getresuid(&real, &effective, &saved) != 0 || effective == 0 || real != effective || real != saved;
}

/* The kernel does not say how many tasks a user has, so this takes them to be all the machine's. */
static bool user_is_short_of_tasks(void)
{
    struct rlimit limit;
    uint64_t tasks;
    return getrlimit(RLIMIT_NPROC, &limit) != 0 || !number_read("/proc/loadavg", "/", &tasks) ||
           limit.rlim_cur < tasks + TASKS_SPARE;
}

/* Checks the control group of this process that follows `label` in the kernel's list, and all above it. */
static bool cgroup_is_short_of_tasks(const char *label, const char *root)
{
    text[0] = '\n';
    const char *name =
        plain_read(text + 1, sizeof text - 1, "/proc/thread-self/cgroup") > 0 ? strstr(text, label) : NULL;
    if (!name)
        return false;
    name += strlen(label);
    const size_t length = strcspn(name, "\n");
    if (strlen(root) + length + sizeof "/pids.current" > sizeof path)
        return true;
    char *const top = stpcpy(path, root);
    for (char *end = mempcpy(top, name, length); end; end = memrchr(top, '/', end - top)) {
        uint64_t most, tasks;
        memcpy(end, "/pids.max", sizeof "/pids.max");
        if (!number_read(path, "", &most))
            continue;
        memcpy(end, "/pids.current", sizeof "/pids.current");
        if (!number_read(path, "", &tasks) || most < tasks + TASKS_SPARE)
            return true;
    }
    return false;
}

static bool tasks_are_short(void)
{
    return user_is_short_of_tasks() || cgroup_is_short_of_tasks("\n0::", "/sys/fs/cgroup") ||
           cgroup_is_short_of_tasks(":pids:", "/sys/fs/cgroup/pids");
}

/* The folder has two links of its own. */
static bool process_has_other_threads(void)
{
    struct stat folder;
    return stat("/proc/self/task", &folder) == 0 && folder.st_nlink > 3;
}

bool thread_could_harm(void)
{
    static int64_t refused_until;
    const unsigned calls = linked_calls_by_name();
    if (calls & (LINKS_LONE_CALL | LINKS_UNKNOWN) || clock_real_ns() < refused_until)
        return true;
    /* First, since a filter may kill for any other call as well. */
    const bool filtered = caller_is_filtered();
    if ((filtered && !in_container) || caller_is_real_time() ||
        (calls & LINKS_USER_CHANGE && caller_can_change_user()))
        return true;
    if (!filtered || filter_is_the_containers()) {
        /* With threads of its own a program cannot count on being alone, and those are the large programs. */
        if (!process_has_other_threads() && (calls & LINKS_PLUGINS || linked_calls_by_number() != 0))
            return true;
        if (!tasks_are_short())
            return false;
    }
    refused_until = clock_real_ns() + REFUSAL_NS;
    return true;
}
