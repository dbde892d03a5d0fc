/* The extra cost of one overflow, on any PAPI: page faults with a handler at each, less without. */
#include "measure.h"

#include <papi.h>
#include <sys/mman.h>

enum { PAGES = 200 };

static volatile long calls;

static void handler(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    calls++;
}

static double faults_time(int set)
{
    const size_t page = getpagesize();
    volatile char *const memory =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(memory == MAP_FAILED);
    madvise((void *)memory, PAGES * page, MADV_NOHUGEPAGE);
    MUST(PAPI_start(set));
    const double start = now();
    for (size_t i = 0; i < PAGES; i++)
        memory[i * page] = 1;
    const double taken = now() - start;
    MUST(PAPI_stop(set, NULL));
    munmap((void *)memory, PAGES * page);
    return taken;
}

int main(void)
{
    int set = PAPI_NULL, code;
    double extra[BATCHES];
    MUST(PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT);
    MUST(PAPI_event_name_to_code("perf::PAGE-FAULTS", &code));
    MUST(PAPI_create_eventset(&set));
    MUST(PAPI_add_event(set, code));
    for (int batch = 0; batch < BATCHES; batch++) {
        const double plain = faults_time(set);
        MUST(PAPI_overflow(set, code, 1, 0, handler));
        calls = 0;
        const double sampled = faults_time(set);
        MUST(calls < PAGES * 9 / 10);
        extra[batch] = (sampled - plain) / (double)calls;
        MUST(PAPI_overflow(set, code, 0, 0, handler));
    }
    printf("overflow %.0f\n", median(extra));
    return 0;
}
