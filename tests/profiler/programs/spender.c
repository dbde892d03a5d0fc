/* Scenes that spend known amounts of time: running, in the kernel, and waiting. */
#include "burn.h"
#include "scenes.h"

#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

BURNER(work)
BURNER(later_work)

KEPT static void load(int milliseconds)
{
    static char buffer[1 << 18];
    const int fd = open("/dev/urandom", O_RDONLY);
    for (const long long end = thread_ns() + milliseconds * 1000000LL; thread_ns() < end;)
        CHECK(read(fd, buffer, sizeof buffer) == sizeof buffer);
    close(fd);
}

/* kernel MILLISECONDS: that long in the kernel, and then half as long in user mode. */
static void scene_kernel(char **arguments)
{
    load(atoi(arguments[0]));
    work(atoi(arguments[0]) / 2);
    NO_TAIL_CALL();
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

KEPT static void *contender(void *unused)
{
    pthread_mutex_lock(&lock);
    NO_TAIL_CALL();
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

/* alloca makes its frame depend on the frame pointer, which is not known of a blocked thread. */
KEPT static void nap(int milliseconds)
{
    volatile char *room = alloca(milliseconds + 500);
    *room = 0;
    usleep(milliseconds * 1000);
    NO_TAIL_CALL();
}

KEPT static void short_naps(int count)
{
    while (count--)
        usleep(1000);
}

/* waits MILLISECONDS: one sleep that long, and as long again in short ones, while a thread waits for a lock.
 */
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

KEPT static void *rival(void *unused)
{
    work(100);
    NO_TAIL_CALL();
    return unused;
}

/* Three threads on one CPU, so that each is ready for longer than it runs. */
static void scene_rivals(char **arguments)
{
    (void)arguments;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&threads[i], NULL, rival, NULL) == 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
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

KEPT static int pong(int depth);

KEPT static int ping(int depth)
{
    if (depth == 0)
        work(100);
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

/* It stays for a while, since a stack this deep is read from the living process. */
static void scene_deep(char **arguments)
{
    (void)arguments;
    ping(8000);
    nap(200);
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

SCENES_MAIN(SCENE(kernel), SCENE(waits), SCENE(rivals), SCENE(brief), SCENE(phases), SCENE(deep),
            SCENE(server))
