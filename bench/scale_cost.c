/* Whether calls cost the same in a crowded process.
 *
 *   scale_cost threads|sets|used_sets|names COUNT
 *
 * Threads each run a set and a region, and then sleep. Sets belong to the measuring thread, hold
 * an event, and are stopped; used ones have run once. Names are of regions, which are entered in turn. */
#include "measure.h"

#include <papi.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>

enum { NAME_SIZE = 24, STACK_SIZE = 1 << 18 };

static int set, name_count = 1;
static char (*names)[NAME_SIZE];
static long long value;
static pthread_barrier_t ready;

static int set_make(void)
{
    int handle = PAPI_NULL;
    MUST(PAPI_create_eventset(&handle));
    MUST(PAPI_add_named_event(handle, "perf::PAGE-FAULTS"));
    return handle;
}

static void *sleeper(void *unused)
{
    MUST(PAPI_start(set_make()));
    MUST(PAPI_hl_region_begin("other"));
    MUST(PAPI_hl_region_end("other"));
    pthread_barrier_wait(&ready);
    pause();
    return unused;
}

static void threads_make(int count)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_SIZE);
    pthread_barrier_init(&ready, NULL, count);
    for (int i = 1; i < count; i++)
        MUST(pthread_create(&thread, &small, sleeper, NULL));
    pthread_barrier_wait(&ready);
}

static void do_read(void)
{
    MUST(PAPI_read(set, &value));
}

static void do_start_stop(void)
{
    MUST(PAPI_start(set));
    MUST(PAPI_stop(set, &value));
}

static void do_create(void)
{
    int handle = PAPI_NULL;
    MUST(PAPI_create_eventset(&handle));
    MUST(PAPI_destroy_eventset(&handle));
}

static void do_region(void)
{
    static int next;
    next = (next + 1) % name_count;
    MUST(PAPI_hl_region_begin(names[next]));
    MUST(PAPI_hl_region_end(names[next]));
}

int main(int argc, char **argv)
{
    const int count = argc == 3 ? (int)strtol(argv[2], NULL, 10) : 0;
    if (count < 1) {
        fprintf(stderr, "usage: scale_cost threads|sets|used_sets|names COUNT\n");
        return 2;
    }
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    setenv("PAPI_EVENTS", "perf::PAGE-FAULTS", 1);
    MUST(PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT);

    if (strcmp(argv[1], "threads") == 0)
        threads_make(count);
    for (int i = 1; strcmp(argv[1], "sets") == 0 && i < count; i++)
        set_make();
    for (int i = 1; strcmp(argv[1], "used_sets") == 0 && i < count; i++) {
        set = set_make();
        do_start_stop();
    }
    if (strcmp(argv[1], "names") == 0)
        name_count = count;
    names = calloc(name_count, sizeof *names);
    MUST(!names);
    for (int i = 0; i < name_count; i++)
        snprintf(names[i], sizeof *names, "region %d", i);

    set = set_make();
    measure("create_destroy", do_create, 2000);
    measure_rare("start_stop_rare", do_start_stop);
    measure("start_stop", do_start_stop, 200);
    MUST(PAPI_start(set));
    measure("read", do_read, 2000);
    MUST(PAPI_stop(set, NULL));
    for (int i = 0; i < name_count; i++)
        do_region();
    measure("region_pair", do_region, 3000);
    /* The report is not wanted. */
    fflush(stdout);
    _exit(0);
}
