/* The 95% intervals of multiplexed estimates, with Linux's own rotation. A set that has a counter to itself
 * gives the true count. */
#include "support/work.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

enum { EVENTS = 14, RUNS = 4, RUN_US = 500000, READ_US = 10000 };

/* Phases in user mode alternate with phases in the kernel, where few user instructions are retired. */
static void phases_run(int set, int phase_us, uint64_t *seed)
{
    static char buffer[1 << 16];
    const int zeros = open("/dev/zero", O_RDONLY);
    bool in_kernel = false;
    long long now = PAPI_get_real_usec(), phase_end = now, next_read = now + READ_US;
    for (const long long end = now + RUN_US; now < end; now = PAPI_get_real_usec()) {
        if (now >= phase_end) {
            in_kernel = !in_kernel;
            phase_end = now + (long long)((random_next(seed) >> 20) % (2 * (uint64_t)phase_us));
        }
        if (in_kernel)
            assert_int_equal(read(zeros, buffer, sizeof buffer), sizeof buffer);
        else
            instructions_run(200);
        if (now >= next_read) {
            assert_ok(tally_read(set, NULL, NULL, NULL));
            next_read = now + READ_US;
        }
    }
    close(zeros);
}

static void intervals_hold_the_true_count_nine_times_in_ten(void **state)
{
    (void)state;
    static const int phases_us[] = {3000, 20000, 100000};
    const int exact = set_of("PAPI_TOT_INS"), set = set_multiplexed();
    for (int i = 0; i < EVENTS; i++)
        set_add(set, instructions_spelt(i));
    uint64_t seed = 15;
    int all_held = 0;
    for (int kind = 0; kind < LENGTH(phases_us); kind++) {
        int held = 0;
        double width = 0, error = 0;
        for (int run = 0; run < RUNS; run++) {
            double values[EVENTS], lows[EVENTS], highs[EVENTS];
            assert_ok(PAPI_start(set));
            assert_ok(PAPI_start(exact));
            phases_run(set, phases_us[kind], &seed);
            const double truth = (double)set_stop(exact);
            assert_ok(PAPI_stop(set, NULL));
            assert_ok(tally_read_intervals(set, NULL, values, NULL, lows, highs));
            for (int i = 0; i < EVENTS; i++) {
                held += lows[i] <= truth && truth <= highs[i];
                width += (highs[i] - lows[i]) / 2 / truth / (RUNS * EVENTS);
                error += fabs(values[i] - truth) / truth / (RUNS * EVENTS);
            }
        }
        print_message("phases of %d ms: held %d of %d, mean interval ±%.1f%%, mean error %.1f%%\n",
                      phases_us[kind] / 1000, held, RUNS * EVENTS, 100 * width, 100 * error);
        /* A run of a few long phases may have any width, but must have one. */
        assert_true(kind == 0 ? width < 0.7 : isfinite(width));
        all_held += held;
    }
    assert_between(all_held, 0.9 * LENGTH(phases_us) * RUNS * EVENTS, INFINITY);
}

int main(void)
{
    require_pmu();
    const struct CMUnitTest tests[] = {library_test(intervals_hold_the_true_count_nine_times_in_ten)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
