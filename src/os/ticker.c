#include "os/ticker.h"

#include "os/arch/arch.h"

#include <errno.h>
#include <link.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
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

/* What the program may do, to judge by the calls that it links. */
enum {
    NEEDS_ONE_THREAD = 1, /* the kernel refuses the call, or leaves out another thread */
    CHANGES_USER = 2,     /* libc does that only for the threads that it knows */
};

static atomic_uint needs;
static atomic_ullong
    loads_examined;           /* how many objects the loader had loaded by then; 0 before the first look */
static cpu_set_t thread_cpus; /* empty to keep those of its creator */
static volatile pid_t tid;    /* the kernel clears it when the thread exits */
static pid_t process;         /* which a forked child is not */
static tick_function *function;
static _Alignas(64) char stack[STACK_BYTES];
/* Stands in for libc's record of the thread, in which x86's stack protector keeps its canary. */
static _Alignas(64) void *thread_record[32];

static unsigned needs_in(const char *names, size_t size)
{
    static const struct {
        char name[16];
        unsigned need;
    } calls[] = {{"unshare", NEEDS_ONE_THREAD},      {"setns", NEEDS_ONE_THREAD},
                 {"seccomp_load", NEEDS_ONE_THREAD}, {"setuid", CHANGES_USER},
                 {"seteuid", CHANGES_USER},          {"setreuid", CHANGES_USER},
                 {"setresuid", CHANGES_USER}};
    unsigned found = 0;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (memmem(names, size, calls[i].name, strlen(calls[i].name) + 1))
            found |= calls[i].need;
    return found;
}

static int object_examine(struct dl_phdr_info *object, size_t info_size, void *found)
{
    (void)info_size;
    if (strstr(object->dlpi_name, "/libc.so"))
        return 0;
    uintptr_t names = 0;
    size_t size = 0;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++) {
        const ElfW(Dyn) *entry = (const ElfW(Dyn) *)(object->dlpi_addr + segment->p_vaddr);
        for (; segment->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == DT_STRTAB)
                names = entry->d_un.d_ptr;
            if (entry->d_tag == DT_STRSZ)
                size = entry->d_un.d_val;
        }
    }
    /* The loader relocates the address only where it can write, so not in the vDSO. */
    if (names < object->dlpi_addr)
        names += object->dlpi_addr;
    if (names && size > 0)
        *(unsigned *)found |= needs_in((const char *)names, size);
    return 0;
}

static int loads_count(struct dl_phdr_info *object, size_t info_size, void *loads)
{
    (void)info_size;
    *(unsigned long long *)loads = object->dlpi_adds;
    return 1;
}

void ticker_prepare(void)
{
    unsigned long long loads = 0;
    dl_iterate_phdr(loads_count, &loads);
    if (loads == loads_examined)
        return;
    unsigned found = 0;
    dl_iterate_phdr(object_examine, &found);
    needs |= found;
    loads_examined = loads;
}

static void thread_sleep(long ns)
{
    arch_syscall(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = ns}, 0, 0);
}

static int thread_main(void *unused)
{
    (void)unused;
    arch_syscall(SYS_prctl, PR_SET_NAME, (long)"papi-ticker", 0);
    arch_syscall(SYS_sched_setaffinity, 0, sizeof thread_cpus, (long)&thread_cpus);
    do
        thread_sleep(TICK_NS);
    while (function());
    return 0;
}

static bool thread_exists(void)
{
    return tid != 0 && process == getpid();
}

/* The thread would inherit the policy and the CPUs, and then never get a turn. */
static bool caller_is_real_time(void)
{
    const long policy = arch_syscall(SYS_sched_getscheduler, 0, 0, 0) & ~SCHED_RESET_ON_FORK;
    return policy != SCHED_OTHER && policy != SCHED_BATCH && policy != SCHED_IDLE;
}

/* A filter may kill the process for a clone(), and there is no asking it. */
static bool caller_is_filtered(void)
{
    return arch_syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0) > 0;
}

static bool caller_can_change_user(void)
{
    uid_t real, effective, saved;
    return getresuid(&real, &effective, &saved) != 0 || effective == 0 || real != effective || real != saved;
}

static bool thread_could_harm(void)
{
    return !loads_examined || needs & NEEDS_ONE_THREAD || caller_is_filtered() || caller_is_real_time() ||
           (needs & CHANGES_USER && caller_can_change_user());
}

/* On a pinned caller's CPU, each tick would be a context switch in what is being measured. The parent
 * process's CPUs are known to take ordinary work, whereas any other might be isolated. */
static void thread_cpus_choose(void)
{
    cpu_set_t own;
    if (sched_getaffinity(0, sizeof own, &own) != 0 || CPU_COUNT(&own) != 1 ||
        sched_getaffinity(getppid(), sizeof thread_cpus, &thread_cpus) != 0) {
        CPU_ZERO(&thread_cpus);
        return;
    }
    CPU_OR(&thread_cpus, &thread_cpus, &own);
    CPU_XOR(&thread_cpus, &thread_cpus, &own);
}

bool ticker_start(tick_function *tick)
{
    /* pthread_create's own flags, which Valgrind and debuggers expect. */
    const int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
                      CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
    if (thread_could_harm() || thread_exists())
        return false;
    tid = 0;
    process = getpid();
    function = tick;
    thread_record[0] = thread_record;
    const int saved = errno;
    thread_cpus_choose();
    const int made = __clone(thread_main, stack + sizeof stack, flags, NULL, &tid, thread_record, &tid);
    errno = saved;
    return made > 0;
}

void ticker_wait(void)
{
    while (thread_exists())
        thread_sleep(WAIT_NS);
}

#else

void ticker_prepare(void)
{
}

bool ticker_start(tick_function *tick)
{
    (void)tick;
    return false;
}

void ticker_wait(void)
{
}

#endif
