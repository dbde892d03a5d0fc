/* With LIBRARY, a library that has its own versions of functions that the sampler stands in for. Without it,
 * a program that checks that its calls reach them. */
#include "scenes.h"

#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { OWN = 4242 };

#ifdef LIBRARY

int sched_yield(void)
{
    return OWN;
}

int sigaltstack(const stack_t *ss, stack_t *oss)
{
    return ss && !oss ? OWN : -1;
}

int mlockall(int flags)
{
    return OWN + flags;
}

int prctl(int option, ...)
{
    return OWN + option;
}

/* It asks the C library itself for the real one, which must not lead back here. */
long syscall(long sysno, ...)
{
    return OWN + ((long (*)(long, ...))dlsym(dlopen("libc.so.6", RTLD_NOW), "syscall"))(sysno);
}

int execv(const char *path, char *const argv[])
{
    return path == argv[0] ? OWN : -1;
}

int execvp(const char *file, char *const argv[])
{
    return file == argv[0] ? OWN : -1;
}

/* The C library's other execs do not come through here. */
int execvpe(const char *file, char *const argv[], char *const envp[])
{
    return file == argv[0] ? OWN + !*envp : -1;
}

int execle(const char *path, const char *arg, ...)
{
    int count = path == arg;
    va_list list;
    va_start(list, arg);
    while (va_arg(list, char *))
        count++;
    const int result = va_arg(list, char **) == environ + 1 ? OWN + count : -1;
    va_end(list);
    return result;
}

#else

int main(void)
{
    char *const name = "absent";
    CHECK(sched_yield() == OWN);
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == OWN);
    CHECK(prctl(PR_GET_DUMPABLE) == OWN + PR_GET_DUMPABLE);
    CHECK(syscall(SYS_getpid) == OWN + getpid());
    CHECK(execv(name, (char *[]){name, NULL}) == OWN);
    CHECK(execvp(name, (char *[]){name, NULL}) == OWN);
    CHECK(execle(name, name, "2", "3", "4", "5", "6", "7", "8", "9", NULL, environ + 1) == OWN + 9);
    CHECK(execvpe(name, (char *[]){name, NULL}, environ) == OWN);
    CHECK(execlp(name, name, NULL) == -1);
    CHECK(mlockall(MCL_FUTURE) == OWN + MCL_FUTURE);
    return 0;
}

#endif
