/* The extra cost of one overflow, on any PAPI: page faults with a handler, less without. */
#include "measure.h"

#include <papi.h>
#include <sys/mman.h>

enum { OVERFLOWS = 200 };

static volatile long calls;

static void handler(int set, void *address, long long vector, void *context)
{
    (void)set, (void)address, (void)vector, (void)context;
    calls++;
}

static double faults_time(int set, size_t pages)
{
    const size_t page = getpagesize();
    volatile char *const memory =
        mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(memory == MAP_FAILED);
    madvise((void *)memory, pages * page, MADV_NOHUGEPAGE);
    MUST(PAPI_start(set));
    const double start = now();
    for (size_t i = 0; i < pages; i++)
        memory[i * page] = 1;
    const double taken = now() - start;
    MUST(PAPI_stop(set, NULL));
    munmap((void *)memory, pages * page);
    return taken;
}

static void overflow_measure(const char *name, int set, int code, int threshold)
{
    double extra[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        const double plain = faults_time(set, (size_t)OVERFLOWS * threshold);
        MUST(PAPI_overflow(set, code, threshold, 0, handler));
        calls = 0;
        const double sampled = faults_time(set, (size_t)OVERFLOWS * threshold);
        MUST(calls < OVERFLOWS * 9 / 10);
        extra[batch] = (sampled - plain) / (double)calls;
        MUST(PAPI_overflow(set, code, 0, 0, handler));
    }
    printf("%s %.0f\n", name, median(extra));
}

int main(void)
{
    int set = PAPI_NULL, code;
    MUST(PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT);
    MUST(PAPI_event_name_to_code("perf::PAGE-FAULTS", &code));
    MUST(PAPI_create_eventset(&set));
    MUST(PAPI_add_event(set, code));
    overflow_measure("overflow", set, code, 1);
    overflow_measure("overflow_of_4", set, code, 4);
    return 0;
}
