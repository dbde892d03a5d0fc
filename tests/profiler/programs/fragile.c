/* Scenes that fail if a profiler takes anything from them. */
#include "burn.h"
#include "scenes.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

/* It makes no system call. */
KEPT static void spin(void)
{
    for (long i = 0; i < 100000000; i++)
        __asm__ volatile("");
}

static void scene_calls(char **arguments)
{
    (void)arguments;
    static char buffer[8 << 20];
    const int zeros = open("/dev/zero", O_RDONLY), poller = epoll_create1(0);
    for (const long long end = thread_ns() + 100000000; thread_ns() < end;) {
        CHECK(read(zeros, buffer, sizeof buffer) == sizeof buffer);
        CHECK(usleep(20) == 0 && epoll_wait(poller, &(struct epoll_event){0}, 1, 0) == 0);
    }
}

static void scene_tiny_stack(char **arguments)
{
    (void)arguments;
    static _Alignas(64) char area[32768];
    const size_t below = sizeof area - 1024;
    ucontext_t caller, callee;
    memset(area, 0x5a, sizeof area);
    CHECK(getcontext(&callee) == 0);
    callee.uc_stack = (stack_t){.ss_sp = area + below, .ss_size = 1024};
    callee.uc_link = &caller;
    makecontext(&callee, spin, 0);
    CHECK(swapcontext(&caller, &callee) == 0);
    CHECK(*area == 0x5a && memcmp(area, area + 1, below - 1) == 0);
}

static atomic_bool is_confined;

static void *confined_thread(void *unused)
{
    while (!is_confined)
        ;
    for (;;)
        spin();
    return unused;
}

/* Every thread may only exit. */
static void scene_seccomp(char **arguments)
{
    (void)arguments;
    struct sock_filter filter[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    pthread_t thread;
    clockid_t clock;
    struct timespec used = {0};
    CHECK(pthread_create(&thread, NULL, confined_thread, NULL) == 0 &&
          pthread_getcpuclockid(thread, &clock) == 0);
    while (used.tv_nsec < 10000000)
        CHECK(clock_gettime(clock, &used) == 0);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                  &(struct sock_fprog){sizeof filter / sizeof *filter, filter}) == 0);
    is_confined = 1;
    spin();
    _exit(0);
}

/* library_sandbox FILE */
/* library_sandbox LIBRARY [deep | forked | apart] */
static void scene_library_sandbox(char **arguments)
{
    const char *const way = arguments[1] ? arguments[1] : "";
    int status;
    if (strcmp(way, "forked") == 0 && fork() != 0)
        _exit(wait(&status) < 0 || status != 0);
    void *const library =
        strcmp(way, "apart") == 0
            ? dlmopen(LM_ID_NEWLM, arguments[0], RTLD_NOW)
            : dlopen(arguments[0], RTLD_NOW | (strcmp(way, "deep") == 0 ? RTLD_DEEPBIND : 0));
    CHECK(library);
    _exit(((int (*)(void))dlsym(library, "sandbox_run"))());
}

static void on_signal_use_stack(int number)
{
    volatile char room[512 << 10];
    for (size_t i = sizeof room; i-- > 0;)
        room[i] = (char)number;
}

/* With no alternate stack of its own, the program counts on the thread's. */
static void scene_large_handler(char **arguments)
{
    (void)arguments;
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal_use_stack, .sa_flags = SA_ONSTACK},
                    NULL) == 0);
    raise(SIGUSR1);
}

/* Locks all of its memory, and says how many kilobytes that takes. */
static void scene_locks(char **arguments)
{
    (void)arguments;
    mlockall(MCL_CURRENT);
    CHECK(system("grep VmSize /proc/$PPID/status | tr -cd 0-9") == 0); // NOLINT(cert-env33-c)
}

static volatile sig_atomic_t arrivals;

static void on_signal_count(int number)
{
    (void)number;
    arrivals++;
}

/* signals NUMBER: makes the file `ready`, and exits with how often that signal comes, once it has come. */
static void scene_signals(char **arguments)
{
    sigaction(atoi(arguments[0]), &(struct sigaction){.sa_handler = on_signal_count}, NULL);
    CHECK(close(creat("ready", 0666)) == 0);
    for (int more = 100; more > 0; more -= arrivals > 0)
        usleep(1000);
    _exit(arrivals);
}

static void *thread_idle(void *unused)
{
    return unused;
}

static void scene_loader_error(char **arguments)
{
    (void)arguments;
    CHECK(!dlopen("no such library", RTLD_NOW));
    CHECK(pthread_create(&(pthread_t){0}, NULL, thread_idle, NULL) == 0);
    CHECK(system(":") == 0); // NOLINT(cert-env33-c)
    CHECK(dlerror());
}

/* dlopen takes $ORIGIN from its caller, which must not become the sampler. */
static void scene_origin(char **arguments)
{
    (void)arguments;
    CHECK(dlopen("$ORIGIN/profiler_plugin_a.so", RTLD_NOW));
    CHECK(dlmopen(LM_ID_BASE, "$ORIGIN/profiler_plugin_b.so", RTLD_NOW));
}

/* From a program, the next function of a name is the first library's. From the sampler it would be another.
 */
static void scene_next_symbol(char **arguments)
{
    (void)arguments;
    CHECK(dlsym(RTLD_NEXT, "execv") == dlsym(RTLD_DEFAULT, "execv"));
    CHECK(!dlsym(RTLD_DEFAULT, "no_such_function") && strstr(dlerror(), "profiler_fragile") && !dlerror());
}

static void scene_address_space(char **arguments)
{
    (void)arguments;
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){64 << 20, 64 << 20}) == 0);
    void *volatile block = malloc(32 << 20);
    CHECK(block);
    spin();
    free(block);
}

/* The C library changes the ids of all threads by the signal that the sampler borrows. */
static void scene_set_ids(char **arguments)
{
    (void)arguments;
    CHECK(pthread_create(&(pthread_t){0}, NULL, confined_thread, NULL) == 0);
    for (int i = 0; i < 5; i++) {
        burn(5);
        CHECK(setgid(getgid()) == 0);
    }
    _exit(0);
}

SCENES_MAIN(SCENE(calls), SCENE(tiny_stack), SCENE(seccomp), SCENE(address_space), SCENE(set_ids),
            SCENE(library_sandbox), SCENE(next_symbol), SCENE(origin), SCENE(loader_error),
            SCENE(large_handler), SCENE(locks), SCENE(signals))
