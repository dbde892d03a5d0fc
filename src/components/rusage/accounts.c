#include "components/rusage/accounts.h"

#include "components/rusage/procfs.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SECOND = 1000000000, GENERATIONS_MAX = 64, WALK_ATTEMPTS = 16 };
enum { FAULT_BITS = 1U << MINOR_FAULTS | 1U << MAJOR_FAULTS };

int task_identify(pid_t tid, struct task_identity *identity)
{
    struct proc_stat stat;
    struct proc_status status;
    int error = proc_read_stat(tid, tid, &stat);
    if (error || (error = proc_read_status(tid, tid, &status)))
        return error;
    *identity = (struct task_identity){status.process, stat.parent, stat.threads, stat.start_time};
    return 0;
}

int task_check_same(pid_t tid, const struct task_identity *identity)
{
    struct proc_stat stat;
    const int error = proc_read_stat(identity->process, tid, &stat);
    return error ? error : stat.start_time == identity->start_time ? 0 : -ESRCH;
}

/* Leaves the child to be waited for. libc's waitid has no argument for the usage. */
static int child_peek(idtype_t type, pid_t pid, siginfo_t *info, struct rusage *usage)
{
    const int saved = errno;
    const long result = syscall(SYS_waitid, type, pid, info, WEXITED | WNOHANG | WNOWAIT | __WALL, usage);
    const int error = result < 0 ? -errno : 0;
    errno = saved;
    return error;
}

bool caller_has_children(void)
{
    siginfo_t info;
    return child_peek(P_ALL, 0, &info, NULL) != -ECHILD;
}

/* The kernel's MAKE_THREAD_CPUCLOCK and MAKE_PROCESS_CPUCLOCK. libc has no call that takes a thread's id. */
static clockid_t cpu_clock(pid_t id, bool of_thread)
{
    enum { SCHEDULER_TIME = 2, PER_THREAD = 4 };
    return (clockid_t)(~(unsigned)id << 3 | SCHEDULER_TIME | (of_thread ? PER_THREAD : 0));
}

static int clock_add(clockid_t clock, struct accounts *sum)
{
    const int saved = errno;
    struct timespec time;
    if (clock_gettime(clock, &time) != 0) {
        const int error = errno == EINVAL ? ESRCH : errno;
        errno = saved;
        return -error;
    }
    sum->of[CPU_NS] += (uint64_t)time.tv_sec * SECOND + time.tv_nsec;
    return 0;
}

static void usage_add(const struct rusage *usage, bool with_time, struct accounts *sum)
{
    if (with_time)
        sum->of[CPU_NS] += (uint64_t)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * SECOND +
                           (uint64_t)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * 1000;
    sum->of[MINOR_FAULTS] += usage->ru_minflt;
    sum->of[MAJOR_FAULTS] += usage->ru_majflt;
    sum->of[CONTEXT_SWITCHES] += usage->ru_nvcsw + usage->ru_nivcsw;
}

/* The times of those that still run are left to the CPU clocks, which are finer. */
static int own_usage_add(int who, struct accounts *sum)
{
    const int saved = errno;
    struct rusage usage;
    if (getrusage(who, &usage) != 0) {
        const int error = errno;
        errno = saved;
        return -error;
    }
    usage_add(&usage, who == RUSAGE_CHILDREN, sum);
    return 0;
}

int accounts_of_caller(unsigned wanted, struct accounts *sum)
{
    const int error = wanted & 1U << CPU_NS ? clock_add(CLOCK_THREAD_CPUTIME_ID, sum) : 0;
    return error || wanted == 1U << CPU_NS ? error : own_usage_add(RUSAGE_THREAD, sum);
}

int accounts_of_own_threads(struct accounts *sum)
{
    const int error = clock_add(CLOCK_PROCESS_CPUTIME_ID, sum);
    return error ? error : own_usage_add(RUSAGE_SELF, sum);
}

int accounts_of_thread(pid_t process, pid_t tid, unsigned wanted, struct accounts *sum)
{
    struct proc_stat stat = {0};
    struct proc_status status = {0};
    uint64_t run_ns = 0;
    int error = 0;
    /* A thread's clock is open only to its own process. */
    if (wanted & 1U << CPU_NS)
        error = process == getpid() ? clock_add(cpu_clock(tid, true), sum)
                                    : proc_read_run_time(process, tid, &run_ns);
    if (!error && wanted & FAULT_BITS)
        error = proc_read_stat(process, tid, &stat);
    if (!error && wanted & 1U << CONTEXT_SWITCHES)
        error = proc_read_status(process, tid, &status);
    sum->of[CPU_NS] += run_ns;
    sum->of[MINOR_FAULTS] += stat.minor_faults;
    sum->of[MAJOR_FAULTS] += stat.major_faults;
    sum->of[CONTEXT_SWITCHES] += status.switches;
    return error;
}

/* Trees of processes */

static void accounts_add(struct accounts *sum, const struct accounts *part)
{
    for (int i = 0; i < ACCOUNTS; i++)
        sum->of[i] += part->of[i];
    if (part->lacks_switches)
        sum->lacks_switches = part->lacks_switches;
    sum->is_short |= part->is_short;
}

/* One process's own accounts, and apart from them those of the children that it has waited for. */
static int process_read(pid_t process, struct accounts *own, struct accounts *reaped)
{
    *own = *reaped = (struct accounts){0};
    int error = clock_add(cpu_clock(process, false), own);
    if (!error && process == getpid())
        return (error = own_usage_add(RUSAGE_SELF, own)) ? error : own_usage_add(RUSAGE_CHILDREN, reaped);
    struct proc_stat stat;
    if (error || (error = proc_read_stat(process, 0, &stat)))
        return error;
    own->of[MINOR_FAULTS] = stat.minor_faults;
    own->of[MAJOR_FAULTS] = stat.major_faults;
    own->lacks_switches = process;
    reaped->of[CPU_NS] = stat.children_ticks * (SECOND / sysconf(_SC_CLK_TCK));
    reaped->of[MINOR_FAULTS] = stat.children_minor_faults;
    reaped->of[MAJOR_FAULTS] = stat.children_major_faults;
    /* Its parent is taking its accounts over at this moment. */
    return stat.state == 'X' ? -ESRCH : 0;
}

bool accounts_of_new_process(pid_t process, struct accounts *accounts)
{
    struct task_identity task;
    struct accounts own, reaped;
    if (task_identify(process, &task) != 0 || task.threads > 1 || process_read(process, &own, &reaped) != 0 ||
        reaped.of[MINOR_FAULTS] > 0 ||
        accounts_of_thread(process, process, 1U << CONTEXT_SWITCHES, &own) != 0)
        return false;
    *accounts = own;
    accounts->lacks_switches = 0;
    return true;
}

static bool ended_child_add(pid_t process, struct accounts *sum)
{
    siginfo_t info = {0};
    struct rusage usage = {0};
    /* A tracer is told of stops too, whatever it asks for. */
    if (child_peek(P_PID, process, &info, &usage) != 0 || info.si_pid != process ||
        (info.si_code != CLD_EXITED && info.si_code != CLD_KILLED && info.si_code != CLD_DUMPED))
        return false;
    usage_add(&usage, true, sum);
    return true;
}

struct tree_walk {
    struct accounts sum;
    int generation;
    bool lost_child;
};

static int tree_add(pid_t process, int generation, struct accounts *sum);

static int child_visit(pid_t child, void *context)
{
    struct tree_walk *const walk = context;
    const int error = tree_add(child, walk->generation + 1, &walk->sum);
    walk->lost_child |= error == -ESRCH;
    return error == -ESRCH ? 0 : error;
}

/* A child that is waited for during the walk could be counted twice or not at all, so it is then redone. */
static int tree_add(pid_t process, int generation, struct accounts *sum)
{
    if (generation > GENERATIONS_MAX)
        return -ELOOP;
    if (ended_child_add(process, sum))
        return 0;
    struct accounts own, reaped, reaped_after;
    struct tree_walk walk;
    int error = process_read(process, &own, &reaped_after), attempts = 0;
    do {
        reaped = reaped_after;
        walk = (struct tree_walk){.generation = generation};
        if (error || (process == getpid() && !caller_has_children()))
            break;
        error = proc_visit_children(process, child_visit, &walk);
        if (!error)
            error = process_read(process, &own, &reaped_after);
    } while (!error && (walk.lost_child || reaped.of[MINOR_FAULTS] != reaped_after.of[MINOR_FAULTS]) &&
             ++attempts < WALK_ATTEMPTS);
    if (error)
        return error;
    accounts_add(sum, &own);
    accounts_add(sum, &reaped);
    accounts_add(sum, &walk.sum);
    sum->is_short |= attempts == WALK_ATTEMPTS;
    return 0;
}

int accounts_of_tree(pid_t process, struct accounts *sum)
{
    return tree_add(process, 0, sum);
}
