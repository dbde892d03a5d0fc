/* What the library does without a PMU or perf_event, as under qemu-user: the parts that depend on os/arch.
 * It needs no cmocka, so that it builds with a bare cross compiler. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <tally.h>
#include <unistd.h>

enum { SPIN_CODE_SIZE = 256, OVERFLOWS = 10, MS = 1000000 };

#define CHECK(claim) check(claim, #claim)

static volatile int overflows, overflows_in_spin;

static void check(int holds, const char *claim)
{
    if (holds)
        return;
    printf("FAILED: %s; the library's last error: %s\n", claim, tally_last_error());
    exit(EXIT_FAILURE);
}

static int set_of(const char *event)
{
    int set = PAPI_NULL;
    CHECK(PAPI_create_eventset(&set) == PAPI_OK);
    CHECK(PAPI_add_named_event(set, event) == PAPI_OK);
    return set;
}

static void cycles_advance_at_the_stated_rate(void)
{
    PAPI_get_real_cyc();
    const long long start = PAPI_get_real_nsec(), first = PAPI_get_real_cyc();
    usleep(50000);
    const long long cycles = PAPI_get_real_cyc() - first, ns = PAPI_get_real_nsec() - start;
    const double per_ns = PAPI_get_opt(PAPI_CLOCKRATE, NULL) / 1000.0;
    CHECK(per_ns > 0);
    CHECK(cycles >= 0.99 * per_ns * 50 * MS && cycles <= 1.01 * per_ns * (double)ns);
}

/* Each thread has its own id, and so its own count. */
static void *count_own_writes(void *bytes)
{
    const int set = set_of("io:::wchar"), fd = open("/dev/null", O_WRONLY);
    static const char block[1000];
    long long value;
    CHECK(PAPI_start(set) == PAPI_OK);
    CHECK(write(fd, block, (size_t)bytes) == (ssize_t)bytes);
    CHECK(PAPI_stop(set, &value) == PAPI_OK);
    CHECK(value == (long long)(size_t)bytes);
    close(fd);
    return NULL;
}

static void threads_count_apart(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, count_own_writes, (void *)300) == 0);
    count_own_writes((void *)700);
    CHECK(pthread_join(thread, NULL) == 0);
}

/* It calls nothing, so a timer's signal can only arrive within it. */
__attribute__((noinline)) static void spin(int until)
{
    while (overflows < until)
        continue;
}

static void handler(int set, void *address, long long vector, void *context)
{
    (void)set, (void)vector, (void)context;
    overflows_in_spin += (uintptr_t)address - (uintptr_t)spin < SPIN_CODE_SIZE;
    overflows++;
}

static void an_overflow_gives_the_program_counter(void)
{
    const int set = set_of("io:::syscw"), fd = open("/dev/null", O_WRONLY);
    int code;
    CHECK(PAPI_event_name_to_code("io:::syscw", &code) == PAPI_OK);
    CHECK(PAPI_overflow(set, code, 1, PAPI_OVERFLOW_FORCE_SW, handler) == PAPI_OK);
    CHECK(PAPI_start(set) == PAPI_OK);
    errno = EDOM;
    for (int i = 1; i <= OVERFLOWS; i++) {
        CHECK(write(fd, "x", 1) == 1);
        spin(i);
    }
    CHECK(errno == EDOM);
    CHECK(PAPI_stop(set, NULL) == PAPI_OK);
    CHECK(overflows_in_spin > OVERFLOWS / 2);
    close(fd);
}

int main(void)
{
    alarm(120);
    CHECK(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
    cycles_advance_at_the_stated_rate();
    threads_count_apart();
    an_overflow_gives_the_program_counter();
    printf("%d of %d overflows gave an address in the spinning function\n", overflows_in_spin, overflows);
    PAPI_shutdown();
    return EXIT_SUCCESS;
}
