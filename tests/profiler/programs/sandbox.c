/* Installs a seccomp filter under which it may only exit, in a way that passes the C library's functions by,
 * and then works. It is built as a program and as a library, with and without optimisation, and with these:
 *
 *   BY_DLSYM, BY_LIBC   it does use the C library, but not so that a preloaded function would be called
 *   AT_LOAD             it all happens in a constructor
 *   PADDING             so many bytes of other code come with it */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#ifdef BY_DLSYM
#include <dlfcn.h>
#define own_call(...) ((long (*)(long, ...))dlsym(dlopen("libc.so.6", RTLD_NOW), "syscall"))(__VA_ARGS__)
#elif defined(BY_LIBC)
#include <unistd.h>
#define own_call syscall
#else
static long own_call(long number, long a, long b, long c, long d, long e)
{
#ifdef __x86_64__
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4) : "memory");
    return x0;
#endif
}

#endif

int sandbox_run(void);

int sandbox_run(void)
{
    struct sock_filter filter[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    const struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    if (own_call(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        own_call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, (long)&program, 0, 0) != 0)
        return 1;
    for (long i = 0; i < 100000000; i++)
        __asm__ volatile("");
    return 0;
}

#ifdef AT_LOAD
/* What is left of a dlopen needs other calls. What is left of a program's start needs none. */
__attribute__((constructor)) static void at_load(int argc)
{
    const int status = sandbox_run();
    if (status != 0 || argc > 1)
        own_call(SYS_exit_group, status, 0, 0, 0, 0);
}
#endif

#ifdef PADDING
__asm__(".text; .skip " PADDING);
#endif

int main(void)
{
#ifdef AT_LOAD
    return 0;
#else
    return sandbox_run();
#endif
}
