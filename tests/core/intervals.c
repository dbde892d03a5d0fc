/* The 95% intervals of multiplexed estimates, on phased workloads whose true counts are known. */
#include "sim/fixture.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Twelve events on four counters, then a sum and a ratio of them. */
enum { EVENTS = 12, SUM = EVENTS, RATIO, VALUES, RUNS = 100 };

struct workload {
    const char *name;
    int phase_ms; /* the mean length of a phase */
    int rarity;   /* an event is busy in one phase of so many */
    int run_ms, read_ms;
    double widest; /* the most that the median interval may reach to each side, as a share of the count */
};

struct estimates {
    double values[VALUES], shares[VALUES], lows[VALUES], highs[VALUES];
};

static int crowd_new(void)
{
    boot(SIM_INTEL);
    assert_ok(tally_define_events("EVENT,SUM,FORMULA,\"r0021 + 2 * r0022\"\n"
                                  "EVENT,RATIO,FORMULA,\"r0023 / r0024\"\n",
                                  "test"));
    const int set = set_multiplexed();
    for (int i = 1; i <= EVENTS; i++) {
        char name[16];
        snprintf(name, sizeof name, "r%04x", i);
        set_add(set, name);
    }
    return set_add(set, "SUM", "RATIO");
}

static struct estimates estimates_read(int set)
{
    struct estimates read;
    assert_ok(tally_read_intervals(set, NULL, read.values, read.shares, read.lows, read.highs));
    return read;
}

/* The formulas' terms occur as often as the first four events. */
static void millisecond_run(const uint64_t *rates)
{
    struct sim_count counts[EVENTS + 4];
    for (int i = 0; i < EVENTS + 4; i++)
        counts[i] = (struct sim_count)SIM_RAW(i < EVENTS ? i + 1 : 0x21 + i - EVENTS, rates[i % EVENTS]);
    sim_run_counts(0, MS, counts, EVENTS + 4);
}

static void phases_run(int set, const struct workload *workload, uint64_t *seed, double *truth)
{
    uint64_t rates[EVENTS];
    for (int ms = 0; ms < workload->run_ms; ms++) {
        const bool is_new_phase = ms == 0 || (random_next(seed) >> 20) % workload->phase_ms == 0;
        for (int i = 0; i < EVENTS; i++) {
            if (is_new_phase)
                rates[i] = 1000 + (random_next(seed) >> 20) %
                                      ((random_next(seed) >> 20) % workload->rarity ? 1000 : 100000);
            truth[i] += (double)rates[i];
        }
        millisecond_run(rates);
        if ((ms + 1) % workload->read_ms == 0)
            assert_ok(tally_read(set, NULL, NULL, NULL));
    }
    truth[SUM] = truth[0] + 2 * truth[1];
    truth[RATIO] = truth[2] / truth[3];
}

static int by_size(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, int count)
{
    qsort(values, count, sizeof *values, by_size);
    return values[count / 2];
}

static void intervals_hold_the_true_count_nine_times_in_ten(void **state)
{
    (void)state;
    static const struct workload workloads[] = {
        {"steady", 1000000, 1, 1000, 10, 0.1},
        {"long phases", 300, 1, 1000, 10, 0.2},
        {"phases of about a round", 50, 2, 1000, 10, 0.7},
        {"phases shorter than a turn", 2, 2, 1000, 10, 0.7},
        {"rare bursts", 5, 20, 1000, 10, 3},
        {"a short run", 50, 2, 300, 10, 2},
        {"a read every millisecond", 50, 2, 500, 1, 2},
        {"ten reads", 50, 2, 1000, 100, 2},
    };
    const int set = crowd_new();
    const char *const given = getenv("SEED");
    uint64_t seed = given ? strtoull(given, NULL, 10) : 15;
    for (const struct workload *workload = workloads; workload < workloads + LENGTH(workloads); workload++) {
        double widths[RUNS * VALUES], errors[RUNS * VALUES];
        int count = 0, held = 0;
        for (int run = 0; run < RUNS; run++) {
            double truth[VALUES] = {0};
            assert_ok(PAPI_start(set));
            phases_run(set, workload, &seed, truth);
            assert_ok(PAPI_stop(set, NULL));
            const struct estimates read = estimates_read(set);
            for (int i = 0; i < VALUES; i++, count++) {
                held += read.lows[i] <= truth[i] && truth[i] <= read.highs[i];
                widths[count] = (read.highs[i] - read.lows[i]) / 2 / truth[i];
                errors[count] = fabs(read.values[i] - truth[i]) / truth[i];
            }
        }
        print_message("%s: held %.1f%%, median interval ±%.1f%%, median error %.1f%%\n", workload->name,
                      100.0 * held / count, 100 * median(widths, count), 100 * median(errors, count));
        assert_between(held, 0.9 * count, count);
        assert_between(median(widths, count), 0, workload->widest);
    }
}

static void steady_run(int set, int ms, int read_ms, uint64_t rate)
{
    uint64_t rates[EVENTS];
    for (int i = 0; i < EVENTS; i++)
        rates[i] = rate;
    for (int i = 1; i <= ms; i++) {
        millisecond_run(rates);
        if (i % read_ms == 0)
            assert_ok(tally_read(set, NULL, NULL, NULL));
    }
}

static void one_read_shows_only_what_was_counted(void **state)
{
    (void)state;
    const int set = crowd_new();
    assert_ok(PAPI_start(set));
    steady_run(set, 500, 10, 1000);
    assert_true(isfinite(estimates_read(set).highs[0]));
    assert_ok(PAPI_reset(set));
    steady_run(set, 500, 500, 1000);
    const struct estimates read = estimates_read(set);
    for (int i = 0; i < EVENTS; i++) {
        assert_near(read.lows[i], read.values[i] * read.shares[i], 2);
        assert_true(read.highs[i] == INFINITY);
    }
    assert_true(read.lows[RATIO] <= 0 && read.highs[RATIO] == INFINITY);
}

static void early_reads_do_not_vouch_for_a_long_stretch_without_any(void **state)
{
    (void)state;
    const int set = crowd_new();
    assert_ok(PAPI_start(set));
    steady_run(set, 400, 10, 1000);
    steady_run(set, 4000, 4000, 1000);
    const struct estimates read = estimates_read(set);
    assert_true(read.highs[0] > 1.5 * read.values[0]);
}

static void an_event_that_was_never_seen_has_no_upper_end(void **state)
{
    (void)state;
    const int set = crowd_new();
    assert_ok(PAPI_start(set));
    steady_run(set, 500, 10, 0);
    const struct estimates read = estimates_read(set);
    assert_true(read.lows[0] == 0 && read.highs[0] == INFINITY);
}

static void exact_and_missing_values_are_their_own_intervals(void **state)
{
    (void)state;
    const int set = crowd_new(), plain = set_of("page-faults");
    assert_ok(PAPI_start(set));
    assert_ok(PAPI_start(plain));
    steady_run(set, 1, 1, 1000);
    sim_run(1, SIM_SW(PAGE_FAULTS, 7));
    struct estimates read = estimates_read(set);
    assert_true(read.lows[0] == 1000 && read.highs[0] == 1000);
    assert_true(read.shares[7] == 0 && isnan(read.lows[7]) && isnan(read.highs[7]));
    read = estimates_read(plain);
    assert_true(read.lows[0] == 7 && read.highs[0] == 7);
    assert_code(tally_read_intervals(plain, NULL, NULL, NULL, read.lows, NULL), PAPI_EINVAL);

    steady_run(set, 500, 10, 1000);
    assert_ok(PAPI_stop(set, NULL));
    assert_ok(PAPI_reset(set));
    read = estimates_read(set);
    assert_true(read.lows[0] == 0 && read.highs[0] == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sim_test(intervals_hold_the_true_count_nine_times_in_ten),
        sim_test(one_read_shows_only_what_was_counted),
        sim_test(early_reads_do_not_vouch_for_a_long_stretch_without_any),
        sim_test(an_event_that_was_never_seen_has_no_upper_end),
        sim_test(exact_and_missing_values_are_their_own_intervals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
