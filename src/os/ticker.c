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

static _Atomic enum { UNKNOWN, HARMLESS, HARMFUL } verdict;
static volatile pid_t tid; /* the kernel clears it when the thread exits */
static pid_t process;      /* which a forked child is not */
static tick_function *function;
static _Alignas(64) char stack[STACK_BYTES];
/* Stands in for libc's record of the thread, in which x86's stack protector keeps its canary. */
static _Alignas(64) void *thread_record[32];

/* The kernel refuses these calls to a process with a second thread, or may kill it for making one. */
static bool names_need_one_thread(const char *names, size_t size)
{
    static const char calls[][16] = {"unshare", "setns", "seccomp_load"};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (memmem(names, size, calls[i], strlen(calls[i]) + 1))
            return true;
    return false;
}

static int object_needs_one_thread(struct dl_phdr_info *object, size_t info_size, void *unused)
{
    (void)info_size, (void)unused;
    if (strstr(object->dlpi_name, "/libc.so"))
        return false;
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
    return names && size > 0 && names_need_one_thread((const char *)names, size);
}

void ticker_prepare(void)
{
    if (verdict == UNKNOWN)
        verdict = dl_iterate_phdr(object_needs_one_thread, NULL) ? HARMFUL : HARMLESS;
}

static void thread_sleep(long ns)
{
    arch_syscall(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = ns}, 0, 0);
}

static int thread_main(void *unused)
{
    (void)unused;
    arch_syscall(SYS_prctl, PR_SET_NAME, (long)"papi-ticker", 0);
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

bool ticker_start(tick_function *tick)
{
    /* pthread_create's own flags, which seccomp filters, Valgrind and debuggers expect. */
    const int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
                      CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
    if (verdict != HARMLESS || thread_exists() || caller_is_real_time())
        return false;
    tid = 0;
    process = getpid();
    function = tick;
    thread_record[0] = thread_record;
    const int saved = errno;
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
