#include "os/ticker.h"

#include "os/arch/arch.h"
#include "os/clock.h"
#include "os/plain_read.h"
#include "os/text.h"
#include "os/thread_hazards.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* On other CPUs arch_syscall goes through libc, and a sanitizer's code needs threads that it knows. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer) || __has_feature(memory_sanitizer)
#define INSTRUMENTED
#endif
#endif
#if (defined(__x86_64__) || defined(__aarch64__)) && defined(__GLIBC__) && !defined(INSTRUMENTED) &&         \
    !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

/* The name of clone() that a program's own sanitizer does not intercept and take for a fork. */
extern __typeof__(clone) __clone;

enum { STACK_BYTES = 16384, WAIT_NS = 100000 };
/* Longer than the thread lives. After this its number may be that of a thread of the program's. */
static const int64_t TID_LIFE_NS = 5000000000;

static cpu_set_t thread_cpus; /* empty to keep those of its creator */
static volatile pid_t tid;    /* the kernel clears it when the thread exits */
static pid_t process;         /* which a forked child is not */
static _Atomic pid_t last_tid;
static _Atomic int64_t started_ns;
static _Atomic pid_t starting; /* the process, during ticker_start */
static atomic_int suspensions;
static tick_function *function;
static atomic_bool switches_are_counted, has_failed_to_move;
static bool is_caller_pinned;
static _Alignas(64) char stack[STACK_BYTES];
/* Stands in for libc's record of the thread, in which x86's stack protector keeps its canary. */
static _Alignas(64) void *thread_record[32];

void ticker_prepare(void)
{
    thread_hazards_prepare();
}

void ticker_note_switch_counter(void)
{
    switches_are_counted = true;
}

static void thread_sleep(long ns)
{
    arch_syscall(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = ns}, 0, 0);
}

/* A process whose threads all end by the exit system call gets the status of the last, which may be this one.
 * So it takes the main thread's, if that has gone. */
static int exit_status(void)
{
    enum { FIELDS_TO_STATUS = 50 };
    char text[2048];
    /* It has gone if it has no program. Opening a file to ask could take a number that it expects to get. */
    if (arch_syscall6(SYS_readlinkat, (const long[6]){AT_FDCWD, (long)"/proc/self/exe", (long)text, 1}) !=
        -ENOENT)
        return 0;
    const ssize_t length = plain_read(text, sizeof text, "/proc/self/stat");
    uint64_t status = 0;
    for (ssize_t at = 0, fields = 0; at < length; at++) {
        /* The name, in brackets, may hold any character. */
        fields = text[at] == ')' ? 0 : fields + (text[at] == ' ');
        if (text[at] == ' ' && fields == FIELDS_TO_STATUS)
            text_to_unsigned(text + at + 1, 10, &status);
    }
    return (int)(status >> 8);
}

static int thread_main(void *unused)
{
    (void)unused;
    arch_syscall(SYS_prctl, PR_SET_NAME, (long)"papi-ticker", 0);
    const bool has_moved =
        arch_syscall(SYS_sched_setaffinity, 0, sizeof thread_cpus, (long)&thread_cpus) == 0;
    has_failed_to_move = is_caller_pinned && !has_moved;
    do
        thread_sleep(TICK_NS);
    while (function(suspensions > 0 || (has_failed_to_move && switches_are_counted)));
    return exit_status();
}

static bool thread_exists(void)
{
    return tid != 0 && process == getpid();
}

/* On a pinned caller's CPU, each tick would be a context switch in what is being measured. The parent
 * process's CPUs are known to take ordinary work, whereas any other might be isolated. False if there is
 * none, or the control group allows none, and those switches would be counted. */
static bool thread_cpus_choose(void)
{
    cpu_set_t own;
    is_caller_pinned = sched_getaffinity(0, sizeof own, &own) == 0 && CPU_COUNT(&own) == 1;
    if (is_caller_pinned && sched_getaffinity(getppid(), sizeof thread_cpus, &thread_cpus) == 0) {
        CPU_OR(&thread_cpus, &thread_cpus, &own);
        CPU_XOR(&thread_cpus, &thread_cpus, &own);
    } else {
        CPU_ZERO(&thread_cpus);
    }
    return !switches_are_counted || !is_caller_pinned || (CPU_COUNT(&thread_cpus) > 0 && !has_failed_to_move);
}

static bool thread_make(tick_function *tick)
{
    /* pthread_create's own flags, which Valgrind and debuggers expect. */
    const int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
                      CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
    tid = 0;
    process = getpid();
    function = tick;
    thread_record[0] = thread_record;
    const int made = __clone(thread_main, stack + sizeof stack, flags, NULL, &tid, thread_record, &tid);
    last_tid = made;
    started_ns = clock_real_ns();
    return made > 0;
}

/* The kernel lists a thread, and refuses what needs the process to be alone, for a moment after its end. */
static bool thread_is_listed(void)
{
    return last_tid > 0 && process == getpid() && clock_real_ns() - started_ns < TID_LIFE_NS &&
           arch_syscall(SYS_tgkill, process, last_tid, 0) == 0;
}

bool ticker_start(tick_function *tick)
{
    const int saved = errno;
    const pid_t self = getpid();
    if (atomic_exchange(&starting, self) == self)
        return false;
    const bool started = suspensions == 0 && !thread_exists() && !thread_could_harm() &&
                         thread_cpus_choose() && thread_make(tick);
    starting = 0;
    errno = saved;
    return started;
}

void ticker_suspend(void)
{
    suspensions++;
    while ((starting && starting == getpid()) || thread_exists() || thread_is_listed())
        thread_sleep(WAIT_NS);
}

void ticker_resume(void)
{
    suspensions--;
}

#else

void ticker_prepare(void)
{
}

void ticker_note_switch_counter(void)
{
}

bool ticker_start(tick_function *tick)
{
    (void)tick;
    return false;
}

void ticker_suspend(void)
{
}

void ticker_resume(void)
{
}

#endif
