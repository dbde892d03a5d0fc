/* Takes a sample for each 2 ms of CPU time, as a profiler does, and notes which phase it fell in.
 *
 *     cc -O2 overflow.c $(pkg-config --cflags --libs papi) && ./a.out */
#include <papi.h>
#include <stdio.h>

static volatile sig_atomic_t phase, samples[2];

/* This is a signal handler, so it must not allocate or print. */
static void on_overflow(int set, void *address, long long overflow_vector, void *context)
{
    (void)set, (void)address, (void)overflow_vector, (void)context;
    samples[phase]++;
}

static void spin(int rounds)
{
    for (int round = 0; round < rounds; round++)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
}

int main(void)
{
    int set = PAPI_NULL, clock;
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_create_eventset(&set) != PAPI_OK ||
        PAPI_event_name_to_code("task-clock", &clock) != PAPI_OK || PAPI_add_event(set, clock) != PAPI_OK ||
        PAPI_overflow(set, clock, 2000000, 0, on_overflow) != PAPI_OK || PAPI_start(set) != PAPI_OK) {
        PAPI_perror("overflow");
        return 1;
    }
    spin(50);
    phase = 1;
    spin(200);
    PAPI_stop(set, NULL);
    printf("The short phase got %d samples, and the long one %d.\n", (int)samples[0], (int)samples[1]);
    return samples[1] <= samples[0];
}
