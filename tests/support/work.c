#include "support/work.h"

#include <dirent.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int set_new(void)
{
    int set = PAPI_NULL;
    assert_ok(PAPI_create_eventset(&set));
    return set;
}

int set_multiplexed(void)
{
    const int set = set_new();
    assert_ok(PAPI_multiplex_init());
    assert_ok(PAPI_set_multiplex(set));
    return set;
}

int set_add_names(int set, const char *const *names)
{
    for (; *names; names++)
        check_code(PAPI_add_named_event(set, *names), PAPI_OK, *names, __FILE__, __LINE__);
    return set;
}

void set_free(int set)
{
    assert_ok(PAPI_cleanup_eventset(set));
    assert_ok(PAPI_destroy_eventset(&set));
}

int set_state(int set)
{
    int state;
    assert_ok(PAPI_state(set, &state));
    return state;
}

long long set_read(int set)
{
    long long values[64];
    assert_ok(PAPI_read(set, values));
    return values[0];
}

long long set_stop(int set)
{
    long long values[64];
    assert_ok(PAPI_stop(set, values));
    return values[0];
}

int set_inherit(int set)
{
    return PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {set, PAPI_INHERIT_ALL}});
}

int set_domain(int set, int domain)
{
    return PAPI_set_opt(PAPI_DOMAIN, &(PAPI_option_t){.domain = {0, set, domain}});
}

int code_of(const char *name)
{
    int code;
    check_code(PAPI_event_name_to_code(name, &code), PAPI_OK, name, __FILE__, __LINE__);
    return code;
}

/* A sanitizer's shadow memory would take faults of its own, so it must not see any of this. */
__attribute__((no_sanitize("address", "thread"))) void pages_touch(int pages)
{
    const size_t page = getpagesize(), size = page * pages;
    volatile char *const memory =
        (char *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    if (memory == MAP_FAILED)
        abort();
    syscall(SYS_madvise, memory, size, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < size; offset += page)
        memory[offset] = 1;
    syscall(SYS_munmap, memory, size);
}

long long cpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Reading the CPU clock lets the scheduler preempt us between ticks, and on a busy machine CPU-time
 * timers would then never be looked at. So that clock is read seldom, and the wall clock paces. */
void cpu_spin(long long ns)
{
    const long long end = cpu_time() + ns;
    for (long long left = ns; left > 0; left = end - cpu_time())
        for (const long long until = PAPI_get_real_nsec() + left; PAPI_get_real_nsec() < until;)
            instructions_run(10000);
}

long long read_calls(void)
{
    FILE *const file = fopen("/proc/thread-self/io", "r");
    if (!file)
        skip_because("this kernel does not count read calls");
    long long calls = -1;
    assert_int_equal(fscanf(file, "%*s %*d %*s %*d syscr: %lld", &calls), 1);
    fclose(file);
    return calls;
}

bool sanitized(void)
{
#ifdef SANITIZED
    return true;
#else
    return false;
#endif
}

size_t heap_used(void)
{
    /* malloc counts this thread's cache of freed blocks as used, so fill that to its limit. */
    for (size_t size = 24; size <= 1032; size += 16) {
        void *volatile blocks[32];
        for (int i = 0; i < LENGTH(blocks); i++)
            blocks[i] = malloc(size);
        for (int i = 0; i < LENGTH(blocks); i++)
            free(blocks[i]);
    }
#if __GLIBC_PREREQ(2, 33)
    const struct mallinfo2 heap = mallinfo2();
#else
    const struct mallinfo heap = mallinfo();
#endif
    return (size_t)heap.uordblks + (size_t)heap.hblkhd;
}

static int descriptors_to(const char *words)
{
    DIR *const folder = opendir("/proc/self/fd");
    if (!folder)
        fail_msg("cannot list descriptors: %s", strerror(errno));
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char target[256] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0)
            count += strstr(target, words) != NULL;
    }
    closedir(folder);
    return count;
}

int descriptors_open(void)
{
    return descriptors_to("");
}

int perf_descriptors_open(void)
{
    return descriptors_to("[perf_event]");
}

int perf_mappings(void)
{
    FILE *const maps = fopen("/proc/self/maps", "re");
    assert_non_null(maps);
    int count = 0;
    for (char line[4096]; fgets(line, sizeof line, maps);)
        count += strstr(line, "[perf_event]") != NULL;
    fclose(maps);
    return count;
}

void signal_mask(int how, int number)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, number);
    pthread_sigmask(how, &signals, NULL);
}

void in_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, function, argument), 0);
    pthread_join(thread, NULL);
}

pid_t child_start(void (*function)(void *), void *argument)
{
    /* Otherwise a failure or a crash would send the child on to the next test. */
    static char *aborting[] = {"CMOCKA_TEST_ABORT=1", NULL};
    fflush(NULL);
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child)
        return child;
    environ = aborting;
    function(argument);
    _exit(0);
}

void child_join(pid_t child)
{
    int status;
    while (waitpid(child, &status, 0) < 0)
        assert_int_equal(errno, EINTR);
    if (WIFSIGNALED(status))
        fail_msg("the child died: %s", strsignal(WTERMSIG(status)));
    assert_int_equal(WEXITSTATUS(status), 0);
}

void in_child(void (*function)(void *), void *argument)
{
    child_join(child_start(function, argument));
}

/* SplitMix64 */
uint64_t random_next(uint64_t *seed)
{
    uint64_t bits = *seed += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}
