/* Scenes of the things that programs do, and a profiler must live with. */
#include "burn.h"
#include "scenes.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

enum { SHORT = 30, PAGE = 4096 };

BURNER(work)
BURNER(other_work)

static void child_await(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void scene_work(char **arguments)
{
    work(arguments[0] ? atoi(arguments[0]) : SHORT);
}

static void scene_end(char **arguments)
{
    work(SHORT);
    if (strcmp(arguments[0], "exit") == 0)
        exit(3);
    if (strcmp(arguments[0], "_exit") == 0)
        _exit(4);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    if (strcmp(arguments[0], "wait") != 0)
        raise(atoi(arguments[0]));
    /* As a batch system would, end the tool from a third process. */
    const pid_t tool = getppid();
    recorder_await(1);
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0)
        _exit(kill(tool, atoi(arguments[1])));
    wait(NULL);
    sleep(atoi(arguments[1]) == SIGKILL ? 0 : 20);
}

static void scene_family(char **arguments)
{
    char *const again[] = {arguments[-2], "work", NULL}, *const nothing[] = {NULL};
    pid_t child = fork();
    if (child == 0) {
        other_work(SHORT);
        _exit(0);
    }
    child_await(child);
    CHECK(posix_spawn(&child, again[0], NULL, NULL, again, nothing) == 0);
    child_await(child);
    CHECK(execl("/no/such/program", "none", NULL) == -1 && errno == ENOENT);
    other_work(SHORT);
    execle(again[0], again[0], "work", NULL, nothing);
    CHECK(!"exec");
}

static void scene_plugins(char **arguments)
{
    void *first = NULL;
    for (int round = 0; round < 8; round++) {
        void *plugin = dlopen(arguments[round % 2], RTLD_NOW);
        CHECK(plugin);
        void *run = dlsym(plugin, "plugin_run");
        ((void (*)(int))run)(round % 2 ? 10 : 30);
        recorder_await(1); /* with no perf_event, it finds a library only while that is loaded */
        dlclose(plugin);
        if (run == first)
            puts("reused");
        first = run;
    }
}

static atomic_bool stopping;

static int object_count(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)object, (void)size;
    ++*(int *)count;
    return 0;
}

static void *churn(void *plugin)
{
    for (size_t size = 1; !stopping; size = size * 7 % 100003) {
        void *volatile block = malloc(size);
        dl_iterate_phdr(object_count, &(int){0});
        if (plugin)
            dlclose(dlopen(plugin, RTLD_NOW));
        free(block);
    }
    return NULL;
}

static void scene_locks(char **arguments)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&threads[i], NULL, churn, i < 2 ? arguments[i] : NULL) == 0);
    for (int i = 0; i < 20; i++) {
        const pid_t child = fork();
        if (child == 0) {
            work(2);
            _exit(0);
        }
        child_await(child);
        work(2);
    }
    stopping = true;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static volatile sig_atomic_t received;

static void on_any_signal(int number)
{
    (void)number;
    received++;
}

KEPT static void on_user_signal(int number)
{
    other_work(SHORT);
    received = number;
}

static void scene_signals(char **arguments)
{
    (void)arguments;
    CHECK(signal(SIGIO, SIG_DFL) == SIG_DFL);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        CHECK(signal(number, on_any_signal) == SIG_DFL);
    work(SHORT);
    CHECK(received == 0);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        raise(number);
    CHECK(received == SIGRTMAX - SIGRTMIN + 1);

    struct sigaction action = {.sa_handler = on_user_signal};
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    CHECK(received == SIGUSR1);

    for (int number = 1; number <= SIGRTMAX; number++)
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigprocmask(SIG_SETMASK, &action.sa_mask, NULL);
    pthread_sigmask(SIG_BLOCK, &action.sa_mask, NULL);
    work(SHORT);
    CHECK(sigtimedwait(&action.sa_mask, NULL, &(struct timespec){0, 1000000}) == -1 && errno == EAGAIN);
}

static void *alternate_stack_use(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED && sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = size}, NULL) == 0);
    return memory;
}

static void handle_on_stack(int number, void (*handler)(int), int flags)
{
    const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK | flags};
    CHECK(sigaction(number, &action, NULL) == 0);
}

static jmp_buf landing;

static void on_signal_jump(int number)
{
    longjmp(landing, number);
}

static void scene_alternate_stack(char **arguments)
{
    (void)arguments;
    enum { SIZE = 1 << 17 };
    /* One that is kept for crashes, and freed without a word, does no harm until there is a crash. */
    handle_on_stack(SIGSEGV, on_any_signal, 0);
    munmap(alternate_stack_use(SIZE), SIZE);
    work(SHORT);

    /* One that is in use stays untouched. */
    const char *memory = alternate_stack_use(SIZE);
    handle_on_stack(SIGURG, on_any_signal, 0);
    work(SHORT);
    CHECK(memcmp(memory, memory + 1, SIZE - 1) == 0);

    handle_on_stack(SIGUSR1, on_signal_jump, SA_NODEFER);
    if (!setjmp(landing))
        raise(SIGUSR1);
    work(SHORT);

    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    handle_on_stack(SIGUSR1, on_signal_jump, 0);
    if (!setjmp(landing))
        raise(SIGUSR1);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    other_work(3 * SHORT);
}

static void scene_bare_environment(char **arguments)
{
    char *command;
    CHECK(asprintf(&command, "'%s' work", arguments[-2]) > 0 && clearenv() == 0);
    CHECK(system(command) == 0);             /* NOLINT(cert-env33-c) */
    CHECK(pclose(popen(command, "r")) == 0); /* NOLINT(cert-env33-c) */
#if __GLIBC_PREREQ(2, 34)
    execveat(AT_FDCWD, arguments[-2], (char *[]){arguments[-2], "work", NULL}, (char *[]){NULL}, 0);
#else
    execl(arguments[-2], arguments[-2], "work", NULL);
#endif
    CHECK(!"exec");
}

static pthread_barrier_t gathered;

static void *idle_thread(void *unused)
{
    pthread_barrier_wait(&gathered);
    pause();
    return unused;
}

/* More threads than descriptors. They start one by one. */
static void scene_crowd(char **arguments)
{
    (void)arguments;
    pthread_barrier_init(&gathered, NULL, 2);
    for (int i = 0; i < 100; i++) {
        CHECK(pthread_create(&(pthread_t){0}, NULL, idle_thread, NULL) == 0);
        pthread_barrier_wait(&gathered);
    }
    recorder_await(LOOK_ROUNDS);
    for (int i = 0; i < 24; i++)
        CHECK(open("/dev/null", O_RDONLY) >= 0);
}

/* Most of its time is in the kernel. */
static void *reading_thread(void *unused)
{
    static char buffer[1 << 18];
    const int fd = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 20; i++) {
        REPEAT_FOR(8, CLOCK_ALL_TICKS, CHECK(read(fd, buffer, sizeof buffer) > 0));
        work(2);
    }
    return idle_thread(unused);
}

static void scene_unjoined(char **arguments)
{
    (void)arguments;
    pthread_barrier_init(&gathered, NULL, 2);
    CHECK(pthread_create(&(pthread_t){0}, NULL, reading_thread, NULL) == 0);
    pthread_barrier_wait(&gathered);
}

/* Whatever the sampler did with a number that the program now has would show in the pipe. */
static void scene_descriptors(char **arguments)
{
    (void)arguments;
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
#if __GLIBC_PREREQ(2, 34)
    closefrom(3);
#endif
#ifdef SYS_close_range
    syscall(SYS_close_range, 3, ~0U, 0);
#endif
    for (int fd = 3; fd < 1024; fd++)
        CHECK(syscall(SYS_close, fd) == -1 && errno == EBADF);
    int ends[2];
    CHECK(pipe2(ends, O_NONBLOCK) == 0 && ends[0] == 3 && write(ends[1], "kept", 4) == 4);
    for (int fd = 5; fd < 1000; fd++)
        dup2(ends[0], fd);
    work(3 * SHORT);
    CHECK(read(ends[0], (char[8]){0}, 8) == 4);
}

KEPT static void touch(int pages)
{
    char *memory =
        mmap(NULL, (size_t)pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    madvise(memory, (size_t)pages * PAGE, MADV_NOHUGEPAGE);
    for (int i = 0; i < pages; i++) {
        ((volatile char *)memory)[(size_t)i * PAGE] = 1;
        for (int j = 0; j < 20000; j++)
            __asm__ volatile("");
        if (i % 100 == 99)
            recorder_await(0);
    }
}

static void scene_faults(char **arguments)
{
    recorder_await(0); /* so that its own page faults come here */
    touch(atoi(arguments[0]));
    work(100);
}

KEPT static void scene_write(char **arguments)
{
    const int fd = open("/dev/null", O_WRONLY);
    for (int i = 0; i < atoi(arguments[0]); i++) {
        CHECK(write(fd, (char[1000]){0}, 1000) == 1000);
        work(1);
    }
}

static int brief_thread(void *unused)
{
    (void)unused;
    touch(1);
    return 0;
}

static void scene_threads(char **arguments)
{
    for (int i = 0; i < atoi(arguments[0]); i++) {
        thrd_t thread;
        CHECK(thrd_create(&thread, brief_thread, NULL) == thrd_success &&
              thrd_join(thread, NULL) == thrd_success);
        if (i % 8 == 0)
            recorder_await(0);
    }
}

KEPT static void coroutine(void)
{
    work(SHORT);
    NO_TAIL_CALL();
}

/* The guard page below it catches a sampler that needs much more stack than the kernel's frame. */
static void scene_small_stack(char **arguments)
{
    (void)arguments;
    const size_t guard = getpagesize(), size = (size_t)SIGSTKSZ + 1024;
    char *memory = mmap(NULL, guard + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ucontext_t caller, callee;
    CHECK(memory != MAP_FAILED && mprotect(memory, guard, PROT_NONE) == 0 && getcontext(&callee) == 0);
    callee.uc_stack = (stack_t){.ss_sp = memory + guard, .ss_size = size};
    callee.uc_link = &caller;
    work(1);
    makecontext(&callee, coroutine, 0);
    CHECK(swapcontext(&caller, &callee) == 0);
}

__attribute__((always_inline)) static inline void inlined_step(void)
{
    burn(SHORT);
}

KEPT static void scene_inlined(char **arguments)
{
    (void)arguments;
    inlined_step();
    printf("%d\n", __LINE__ - 1);
}

SCENES_MAIN(SCENE(work), SCENE(end), SCENE(family), SCENE(plugins), SCENE(locks), SCENE(signals),
            SCENE(faults), SCENE(write), SCENE(threads), SCENE(small_stack), SCENE(inlined),
            SCENE(descriptors), SCENE(alternate_stack), SCENE(bare_environment), SCENE(crowd),
            SCENE(unjoined))
