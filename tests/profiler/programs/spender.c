/* Scenes that spend known amounts of time: running, in the kernel, and waiting. Where the scheduler decides
 * how much, they print a name and the nanoseconds. */
#include "burn.h"
#include "scenes.h"

#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

BURNER(work)
BURNER(later_work)

KEPT static void load(int milliseconds)
{
    static char buffer[1 << 18];
    const int fd = open("/dev/urandom", O_RDONLY);
    REPEAT_FOR(milliseconds, CLOCK_ALL_TICKS, CHECK(read(fd, buffer, sizeof buffer) == sizeof buffer));
    close(fd);
}

/* kernel MILLISECONDS: that long in the kernel, and then half as long in user mode. */
static void scene_kernel(char **arguments)
{
    load(atoi(arguments[0]));
    work(atoi(arguments[0]) / 2);
    NO_TAIL_CALL();
}

/* turns ROUNDS: 5 ms in the kernel and 15 ms in user mode, again and again. */
static void scene_turns(char **arguments)
{
    for (int round = atoi(arguments[0]); round > 0; round--) {
        load(5);
        work(15);
    }
}

enum { FRESH_SIZE = 32 << 20, PAGE_SIZE_MIN = 4096 };

static char *fresh_map(void)
{
    char *const pages = mmap(NULL, FRESH_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    madvise(pages, FRESH_SIZE, MADV_NOHUGEPAGE);
    return pages;
}

KEPT static void touch(volatile char *pages)
{
    for (int i = 0; i < FRESH_SIZE; i += PAGE_SIZE_MIN)
        pages[i] = 1;
}

/* Here the kernel takes the page faults itself. */
KEPT static void fill(char *pages)
{
    const int fd = open("/dev/urandom", O_RDONLY);
    CHECK(read(fd, pages, FRESH_SIZE) == FRESH_SIZE && close(fd) == 0);
}

static void scene_fresh_pages(char **arguments)
{
    (void)arguments;
    work(20);
    for (int round = 0; round < 12; round++) {
        const int is_filled = round % 3 == 2;
        char *const pages = fresh_map();
        recorder_await(2);
        const long long start = thread_ns();
        is_filled ? fill(pages) : touch(pages);
        printf("%s %lld\n", is_filled ? "fill" : "touch", thread_ns() - start);
        work(15);
        munmap(pages, FRESH_SIZE);
    }
}

/* The kernel's account of the calling thread, in nanoseconds. */
static long long ready_ns(void)
{
    char text[96] = "";
    const int fd = open("/proc/thread-self/schedstat", O_RDONLY);
    CHECK(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    return atoll(strchr(text, ' '));
}

/* It goes forward only while the thread neither runs nor waits for a CPU. */
static long long asleep_ns(void)
{
    long long ready, rest;
    do {
        ready = ready_ns();
        rest = clock_ns(CLOCK_MONOTONIC) - thread_ns();
    } while (ready != ready_ns());
    return rest - ready;
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

KEPT static void *contender(void *unused)
{
    const long long start = asleep_ns();
    pthread_mutex_lock(&lock);
    printf("contender %lld\n", asleep_ns() - start);
    recorder_await(LOOK_ROUNDS); /* only a living thread shows how long it was ready */
    return unused;
}

/* Leaves return addresses where the next function will have its variables. */
KEPT static void litter(int depth)
{
    volatile char *text = alloca(depth + 32);
    snprintf((char *)text, 32, "%d", depth);
    if (depth > 0)
        litter(depth - 1);
    NO_TAIL_CALL();
}

static sem_t alarm_clock;

/* Rings after that many milliseconds, or when the recorder has had its looks. */
static void *waker(void *milliseconds)
{
    usleep(*(int *)milliseconds * 1000);
    recorder_await(LOOK_ROUNDS);
    sem_post(&alarm_clock);
    return NULL;
}

static pthread_t alarm_set(int *milliseconds)
{
    pthread_t thread;
    CHECK(sem_init(&alarm_clock, 0, 0) == 0 && pthread_create(&thread, NULL, waker, milliseconds) == 0);
    return thread;
}

/* alloca makes its frame depend on the frame pointer, which is not known of a blocked thread. */
KEPT static void nap(int milliseconds)
{
    volatile char *room = alloca(milliseconds + 500);
    *room = 0;
    pthread_detach(alarm_set(&milliseconds));
    const long long start = asleep_ns();
    sem_wait(&alarm_clock);
    printf("nap %lld\n", asleep_ns() - start);
}

KEPT static void short_naps(int count)
{
    const long long start = asleep_ns();
    pthread_detach(alarm_set(&(int){0}));
    while (count-- > 0 || sem_trywait(&alarm_clock) != 0)
        usleep(1000);
    printf("short_naps %lld\n", asleep_ns() - start);
}

/* waits MILLISECONDS: one sleep of at least that long, and as long again in short ones, while a thread waits
 * for a lock. */
static void scene_waits(char **arguments)
{
    pthread_t thread;
    pthread_mutex_lock(&lock);
    CHECK(pthread_create(&thread, NULL, contender, NULL) == 0);
    litter(20);
    nap(atoi(arguments[0]));
    short_naps(atoi(arguments[0]));
    pthread_mutex_unlock(&lock);
    pthread_join(thread, NULL);
}

/* Nearly all of its CPU time goes on leaving the CPU and coming back. */
KEPT static void doze(void)
{
    const long long start = thread_ns();
    while (thread_ns() - start < 150000000)
        for (int i = 0; i < 100; i++)
            usleep(1);
    printf("doze %lld\n", thread_ns() - start);
    recorder_await(LOOK_ROUNDS);
}

static void scene_switches(char **arguments)
{
    (void)arguments;
    doze();
    NO_TAIL_CALL();
}

KEPT static void *rival(void *unused)
{
    work(100);
    printf("rival %lld\n", ready_ns());
    return unused;
}

static void cpu_keep_to_one(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
}

/* Three threads on one CPU, so that each is ready for longer than it runs. */
static void scene_rivals(char **arguments)
{
    (void)arguments;
    cpu_keep_to_one();
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&threads[i], NULL, rival, NULL) == 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static volatile int is_done;

KEPT static void *hog(void *unused)
{
    for (; !is_done;)
        ;
    return unused;
}

KEPT static void yield_often(void)
{
    const long long start = ready_ns();
    for (const long long end = clock_ns(CLOCK_MONOTONIC) + 300000000; clock_ns(CLOCK_MONOTONIC) < end;)
        sched_yield();
    printf("yield_often %lld\n", ready_ns() - start);
}

/* Waits as an MPI rank does on a crowded host, and then works. */
static void scene_yields(char **arguments)
{
    (void)arguments;
    pthread_t thread;
    cpu_keep_to_one();
    CHECK(pthread_create(&thread, NULL, hog, NULL) == 0);
    yield_often();
    is_done = 1;
    pthread_join(thread, NULL);
    later_work(20);
    NO_TAIL_CALL();
}

KEPT static void *turn_taker(void *unused)
{
    usleep(30000);
    const long long start = thread_ns(), began = clock_ns(CLOCK_MONOTONIC);
    yield_often();
    printf("turns_cpu %lld\nturns_wall %lld\n", thread_ns() - start, clock_ns(CLOCK_MONOTONIC) - began);
    usleep(30000);
    NO_TAIL_CALL();
    return unused;
}

/* Two threads that do nothing but hand one CPU to each other, between sleeps. */
static void scene_handovers(char **arguments)
{
    (void)arguments;
    pthread_t thread;
    cpu_keep_to_one();
    CHECK(pthread_create(&thread, NULL, turn_taker, NULL) == 0);
    turn_taker(NULL);
    pthread_join(thread, NULL);
}

static pthread_barrier_t storm_end;

KEPT static void *storm_run(void *pause)
{
    for (const long long end = clock_ns(CLOCK_MONOTONIC) + 600000000; clock_ns(CLOCK_MONOTONIC) < end;) {
        if (strcmp(pause, "yield") == 0)
            sched_yield();
        else if (strcmp(pause, "sleep") == 0)
            usleep(1);
    }
    pthread_barrier_wait(&storm_end);
    pthread_barrier_wait(&storm_end);
    return NULL;
}

/* storm COUNT PAUSE [PAUSE]: COUNT threads on one CPU. Each makes a `yield`, a `sleep` or `none` again and
 * again, and every other one makes the second kind of pause. */
static void scene_storm(char **arguments)
{
    const int count = atoi(arguments[0]);
    pthread_t threads[count];
    cpu_keep_to_one();
    CHECK(pthread_barrier_init(&storm_end, NULL, count + 1) == 0);
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, storm_run, arguments[i % 2 && arguments[2] ? 2 : 1]) == 0);
    pthread_barrier_wait(&storm_end);
    recorder_await(LOOK_ROUNDS);
    pthread_barrier_wait(&storm_end);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("storm %lld\n", clock_ns(CLOCK_PROCESS_CPUTIME_ID));
}

KEPT static void *brief(void *unused)
{
    for (const long long end = thread_ns() + 700000; thread_ns() < end;)
        for (int i = 0; i < 10000; i++)
            __asm__ volatile("");
    return unused;
}

/* brief threads|processes: 400 of them, of 0.7 ms each, four at a time. */
static void scene_brief(char **arguments)
{
    for (int round = 0; round < 100; round++) {
        pthread_t threads[4];
        for (int i = 0; i < 4; i++) {
            if (*arguments[0] == 't')
                CHECK(pthread_create(&threads[i], NULL, brief, NULL) == 0);
            else if (fork() == 0)
                _exit(brief(NULL) != NULL);
        }
        for (int i = 0; i < 4; i++)
            CHECK(*arguments[0] == 't' ? pthread_join(threads[i], NULL) == 0 : wait(NULL) > 0);
        recorder_await(0);
    }
}

/* Works, sleeps for long, and works again. */
static void scene_phases(char **arguments)
{
    (void)arguments;
    work(50);
    nap(600);
    later_work(50);
    NO_TAIL_CALL();
}

/* Unlike burn, it never waits for the recorder, and so may lose samples on a busy machine. */
#define UNBROKEN_BURNER(name)                                                                                \
    KEPT static void name(int milliseconds)                                                                  \
    {                                                                                                        \
        for (const long long end = thread_ns() + milliseconds * 1000000LL; thread_ns() < end;)               \
            for (int i = 0; i < 3000000; i++)                                                                \
                __asm__ volatile("");                                                                        \
    }
UNBROKEN_BURNER(first_stretch)
UNBROKEN_BURNER(second_stretch)

/* reads MILLISECONDS: that long in `read`. Unlike `load`, it makes next to no other calls, among which kernel
 * time that is only inferred would be shared. */
static void scene_reads(char **arguments)
{
    static char buffer[1 << 18];
    const int fd = open("/dev/urandom", O_RDONLY);
    recorder_await(LOOK_ROUNDS);
    first_stretch(30);
    for (const long long end = thread_ns() + atoi(arguments[0]) * 1000000LL; thread_ns() < end;)
        for (int i = 0; i < 50; i++)
            CHECK(read(fd, buffer, sizeof buffer) == sizeof buffer);
}

/* Runs for long without a pause, and then works in the kernel and in user mode after a sleep. */
static void scene_steady(char **arguments)
{
    (void)arguments;
    first_stretch(1400);
    second_stretch(400);
    nap(100);
    recorder_await(2);
    load(200);
    work(200);
    NO_TAIL_CALL();
}

/* A stack this deep is read from the living process. */
KEPT static void work_and_stay(int milliseconds)
{
    work(milliseconds);
    recorder_await(1);
    NO_TAIL_CALL();
}

KEPT static int pong(int depth);

KEPT static int ping(int depth)
{
    if (depth == 0)
        work_and_stay(100);
    const int result = depth ? pong(depth - 1) : 0;
    NO_TAIL_CALL();
    return result;
}

KEPT static int pong(int depth)
{
    const int result = ping(depth - 1);
    NO_TAIL_CALL();
    return result;
}

static void scene_deep(char **arguments)
{
    (void)arguments;
    ping(8000);
    NO_TAIL_CALL();
}

KEPT static void *served(void *unused)
{
    char byte;
    CHECK(read(0, &byte, 1) == 1);
    work(100);
    NO_TAIL_CALL();
    return unused;
}

/* Says that it is ready, and works in two threads once each has read a byte. The second starts after that. */
static void scene_server(char **arguments)
{
    (void)arguments;
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, served, NULL) == 0);
    CHECK(write(1, "\n", 1) == 1);
    pthread_join(thread, NULL);
    CHECK(pthread_create(&thread, NULL, served, NULL) == 0);
    pthread_join(thread, NULL);
}

/* The same, but the work is done after the first thread has exited. */
static void scene_headless(char **arguments)
{
    (void)arguments;
    CHECK(pthread_create(&(pthread_t){0}, NULL, served, NULL) == 0 && write(1, "\n", 1) == 1);
    pthread_exit(NULL);
}

static void *idler(void *unused)
{
    pause();
    return unused;
}

/* Has twenty threads, until its input ends. */
static void scene_crowd(char **arguments)
{
    (void)arguments;
    for (int i = 1; i < 20; i++)
        CHECK(pthread_create(&(pthread_t){0}, NULL, idler, NULL) == 0);
    CHECK(write(1, "\n", 1) == 1 && read(0, &(char){0}, 1) == 0);
}

SCENES_MAIN(SCENE(kernel), SCENE(waits), SCENE(rivals), SCENE(switches), SCENE(brief), SCENE(phases),
            SCENE(steady), SCENE(turns), SCENE(deep), SCENE(server), SCENE(fresh_pages), SCENE(crowd),
            SCENE(yields), SCENE(handovers), SCENE(headless), SCENE(storm), SCENE(reads))
