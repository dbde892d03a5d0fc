/* The cost of each call, through the public API only, so that one source measures any PAPI.
 *
 *   call_cost EVENT1 EVENT2 EVENT3 EVENT4 */
#include "measure.h"

#include <papi.h>

enum { EVENTS = 4 };

static char **names;
static int set = PAPI_NULL, other = PAPI_NULL;
static long long values[EVENTS];
static volatile long long sink;

static void events_add(int handle)
{
    for (int i = 0; i < EVENTS; i++)
        MUST(PAPI_add_named_event(handle, names[i]));
}

static void fill(int *handle)
{
    MUST(PAPI_create_eventset(handle));
    events_add(*handle);
}

static void drop(int *handle)
{
    MUST(PAPI_cleanup_eventset(*handle));
    MUST(PAPI_destroy_eventset(handle));
}

static void do_read(void)
{
    MUST(PAPI_read(set, values));
}

static void do_accum(void)
{
    MUST(PAPI_accum(set, values));
}

static void do_read_reset(void)
{
    MUST(PAPI_read(set, values));
    MUST(PAPI_reset(set));
}

static void do_start_stop(void)
{
    MUST(PAPI_start(set));
    MUST(PAPI_stop(set, values));
}

static void do_switch(void)
{
    do_start_stop();
    MUST(PAPI_start(other));
    MUST(PAPI_stop(other, values));
}

static void do_real_nsec(void)
{
    sink = PAPI_get_real_nsec();
}

static void do_build(void)
{
    int handle = PAPI_NULL;
    fill(&handle);
    drop(&handle);
}

static void do_region(void)
{
    MUST(PAPI_hl_region_begin("r"));
    MUST(PAPI_hl_region_end("r"));
}

/* A whole process: load the library, init, fill a set, take one reading. */
static void do_process(void)
{
    spawn_and_wait("/proc/self/exe",
                   (char *[]){"call_cost", names[0], names[1], names[2], names[3], "once", NULL});
}

int main(int argc, char **argv)
{
    if (argc <= EVENTS) {
        fprintf(stderr, "usage: call_cost EVENT1 EVENT2 EVENT3 EVENT4\n");
        return 2;
    }
    names = argv + 1;
    MUST(PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT);
    fill(&set);
    if (argc > EVENTS + 1) {
        do_start_stop();
        return 0;
    }
    fill(&other);

    measure("process", do_process, 1);
    measure("build_set", do_build, 5);
    measure_rare("start_stop_rare", do_start_stop);
    /* In this order, since Tally's thread outlives quick restarts and makes each system call a little dearer.
     */
    measure("switch_sets", do_switch, 20);
    measure("start_stop", do_start_stop, 100);
    MUST(PAPI_start(set));
    measure("read", do_read, 500);
    measure("accum", do_accum, 250);
    measure("read_reset", do_read_reset, 250);
    MUST(PAPI_stop(set, values));
    measure("real_nsec", do_real_nsec, 1000);
    drop(&set);
    drop(&other);

    /* An attached set is always read through the kernel. PAPI cannot attach without a PMU, but then it
     * reads every set that way. */
    MUST(PAPI_create_eventset(&set));
    MUST(PAPI_assign_eventset_component(set, 0));
    PAPI_attach(set, getpid());
    events_add(set);
    MUST(PAPI_start(set));
    measure("read_attached", do_read, 500);
    MUST(PAPI_stop(set, values));
    drop(&set);

    char list[1024];
    snprintf(list, sizeof list, "%s,%s,%s,%s", names[0], names[1], names[2], names[3]);
    setenv("PAPI_EVENTS", list, 1);
    measure("region_pair", do_region, 150);
    return 0;
}
