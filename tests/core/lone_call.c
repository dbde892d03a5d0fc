/* Loaded by single_threaded.c, and built once for each way of making the call. */
#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

int unshare_nothing(void);

/* It changes nothing and needs no privilege, but has the same condition as CLONE_NEWUSER. Returns 0 or errno.
 */
int unshare_nothing(void)
{
#if defined(BY_NAME)
    return unshare(CLONE_THREAD) == 0 ? 0 : errno;
#elif defined(BY_ASSEMBLY) && defined(__x86_64__)
    long result = SYS_unshare;
    __asm__ volatile("syscall" : "+a"(result) : "D"((long)CLONE_THREAD) : "rcx", "r11", "memory");
    return (int)-result;
#elif defined(BY_ASSEMBLY) && defined(__aarch64__)
    register long number __asm__("x8") = SYS_unshare;
    register long result __asm__("x0") = CLONE_THREAD;
    __asm__ volatile("svc 0" : "+r"(result) : "r"(number) : "memory");
    return (int)-result;
#else
    return syscall(SYS_unshare, CLONE_THREAD) == 0 ? 0 : errno;
#endif
}
