/* The cost of the calls that read task-clock, on any PAPI: the event alone, and a region's default events. */
#include "measure.h"

#include <papi.h>

static int set = PAPI_NULL;
static long long value;

static void do_read(void)
{
    MUST(PAPI_read(set, &value));
}

static void do_region(void)
{
    MUST(PAPI_hl_region_begin("default"));
    MUST(PAPI_hl_region_end("default"));
}

int main(void)
{
    MUST(PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT);
    MUST(PAPI_create_eventset(&set));
    MUST(PAPI_add_named_event(set, "perf::TASK-CLOCK"));
    MUST(PAPI_start(set));
    measure("read_clock", do_read, 500);
    MUST(PAPI_stop(set, &value));
    MUST(PAPI_cleanup_eventset(set));
    MUST(PAPI_destroy_eventset(&set));

    /* PAPI's own defaults need a PMU. */
    unsetenv("PAPI_EVENTS");
    if (PAPI_hl_region_begin("default") == PAPI_OK && PAPI_hl_region_end("default") == PAPI_OK)
        measure("region_default", do_region, 150);
    return 0;
}
