/* The 95% intervals of multiplexed regions, on simulated phases whose true counts are known. */
#include "simulated.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SETTINGS "PAPI_MULTIPLEX=1 PAPI_EVENTS=r0001,r0002,r0003,r0004,r0005,r0006,r0007,r0008,RATIO"

/* Eight events and the two terms of a ratio share four counters. */
enum { EVENTS = 8, REPEATS = 8 };

static const struct shape {
    const char *name;
    int calls, call_us, phase_us;
    double widest; /* the most that the mean interval may reach to each side, as a share of the count */
} shapes[] = {
    {"short calls", 1500, 400, 20000, 0.9},
    {"calls of a few turns", 100, 15000, 20000, 0.7},
    {"long calls", 20, 100000, 20000, 0.9},
};

/* In a scene the clocks follow the simulation, so that a run is the same on any machine. */
static uint64_t simulated_ns;

int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    if (!simulated_ns || (clock != CLOCK_MONOTONIC && clock != CLOCK_THREAD_CPUTIME_ID))
        return __real_clock_gettime(clock, now);
    *now = (struct timespec){(time_t)(simulated_ns / 1000000000), (long)(simulated_ns % 1000000000)};
    return 0;
}

static void boot(void)
{
    simulated_ns = 1;
    sim_boot(SIM_INTEL);
}

static void stretch_run(const struct shape *shape, uint64_t *rates, uint64_t *truth)
{
    const int step = shape->call_us < 1000 ? shape->call_us : 1000;
    for (int us = 0; us < shape->call_us; us += step) {
        const bool is_new_phase = !rates[0] || drand48() * shape->phase_us < step;
        struct sim_count counts[EVENTS + 2];
        for (int i = 0; i < EVENTS + 2; i++) {
            if (is_new_phase && i < EVENTS)
                rates[i] = 1000 + lrand48() % (lrand48() % 2 ? 1000 : 100000);
            counts[i] = (struct sim_count)SIM_RAW(i < EVENTS ? i + 1 : 0x21 + i - EVENTS, rates[i % EVENTS]);
            truth[i] += rates[i % EVENTS];
        }
        sim_run_counts(0, step * 1000ULL, counts, EVENTS + 2);
        simulated_ns += step * 1000ULL;
    }
}

/* Prints the true counts of each outer region, which are also those of the calls inside it. */
static void phases(void)
{
    boot();
    expect(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
    expect(tally_define_events("EVENT,RATIO,FORMULA,\"r0021 / r0022\"\n", "test") == PAPI_OK);
    const char *const seed = getenv("SEED");
    srand48(seed ? strtol(seed, NULL, 10) : 1);
    for (size_t run = 0; run < REPEATS * sizeof shapes / sizeof *shapes; run++) {
        const struct shape *const shape = &shapes[run / REPEATS];
        uint64_t rates[EVENTS] = {0}, truth[EVENTS + 2] = {0};
        char name[16];
        snprintf(name, sizeof name, "%zu", run);
        begin(name);
        for (int call = 0; call < shape->calls; call++) {
            begin("call");
            stretch_run(shape, rates, truth);
            end("call");
        }
        end(name);
        for (int i = 0; i < EVENTS; i++)
            printf("%llu ", (unsigned long long)truth[i]);
        printf("%f\n", (double)truth[EVENTS] / (double)truth[EVENTS + 1]);
    }
}

static double end_of(json_t *figure, const char *key, double unknown)
{
    assert_non_null(json_object_get(figure, key));
    return json_is_number(json_object_get(figure, key)) ? number(json_object_get(figure, key)) : unknown;
}

static void shape_check(json_t *root, const char *truths, size_t shape, const char *suffix)
{
    int held = 0;
    double width = 0;
    char *rest = (char *)truths;
    for (size_t i = 0; i < shape * REPEATS; i++)
        rest = strchr(rest, '\n') + 1;
    for (size_t run = shape * REPEATS; run < (shape + 1) * REPEATS; run++) {
        char path[32];
        snprintf(path, sizeof path, "%zu%s", run, suffix);
        for (int i = 0; i <= EVENTS; i++) {
            json_t *const figure =
                at(context(root, path), i < EVENTS ? "events/r%04d" : "events/RATIO", i + 1);
            const double truth = strtod(rest, &rest), low = end_of(figure, "low", -INFINITY),
                         high = end_of(figure, "high", INFINITY);
            held += low <= truth && truth <= high;
            width += i < EVENTS ? (high - low) / 2 / truth / (REPEATS * EVENTS) : 0;
        }
    }
    print_message("%s%s: held %.1f%%, mean interval ±%.0f%%\n", shapes[shape].name,
                  *suffix ? "" : ", from outside", 100.0 * held / (REPEATS * (EVENTS + 1)), 100 * width);
    assert_true(held >= 0.9 * REPEATS * (EVENTS + 1));
    assert_between(width, 0.01, shapes[shape].widest);
}

static void coverage_check(const char *variables)
{
    play(variables, "phases");
    char *const truths = strdup(outcome.out);
    json_t *const root = merged(TALLY, "papi_hl_output", 0);
    for (size_t shape = 0; shape < sizeof shapes / sizeof *shapes; shape++) {
        shape_check(root, truths, shape, "");
        shape_check(root, truths, shape, "/call");
    }
    free(truths);
}

static void test_intervals_hold_the_true_count_nine_times_in_ten(void **state)
{
    (void)state;
    coverage_check(SETTINGS);
}

static void test_so_do_those_of_totals(void **state)
{
    (void)state;
    coverage_check("TALLY_REGIONS=totals " SETTINGS);
}

static void steady(void)
{
    boot();
    for (int call = 0; call <= 40; call++) {
        begin(call ? "often" : "once");
        sim_run(100000000, SIM_HW(INSTRUCTIONS, 3000000), SIM_HW(CPU_CYCLES, 2000000), SIM_RAW(1, 1000000));
        simulated_ns += 100000000;
        end(call ? "often" : "once");
    }
    /* It leaves only its journal. */
    if (getenv("DIES"))
        _Exit(0);
}

#define CROWD "PAPI_MULTIPLEX=1 PAPI_EVENTS=PAPI_TOT_INS,PAPI_TOT_CYC,r0001,r0002,r0003,r0004,r0005,r0006"

static void test_every_view_has_them(void **state)
{
    (void)state;
    play(CROWD, "steady");
    assert_true(json_is_string(json_object_get(region(report(), "once"), "r0001")));
    json_t *const root = merged(TALLY, "papi_hl_output", 0), *const once = context(root, "once");
    const double counted = number(at(report(), "threads/0/estimates/0/r0001/1")) * 1000000;
    assert_between(number(at(once, "events/r0001/low")), counted - 2, counted + 2);
    assert_true(json_is_null(at(once, "events/r0001/high")));
    const double high = number(at(context(root, "often"), "events/r0001/high"));
    assert_between(high, 40e6 + 1, 42e6);
    assert_between(number(at(context(root, "often"), "derived_intervals/IPC/low")), 1.3, 1.5 - 1e-6);

    assert_int_equal(shell(TALLY " report --csv | grep '^often,.*,r0001,' | cut -d, -f24"), 0);
    assert_between(strtod(outcome.out, NULL), high - 1, high + 1);
    for (int is_page = 0; is_page < 2; is_page++) {
        assert_int_equal(shell(is_page ? TALLY " report --html page.html && cat page.html" : TALLY " report"),
                         0);
        assert_contains(outcome.out, "% to +");
        assert_contains(outcome.out, "error unknown");
    }
    assert_int_equal(shell(TALLY " diff -e r0001 --region often papi_hl_output papi_hl_output"), 0);
    assert_contains(outcome.out, "cannot tell");

    assert_int_equal(json_dump_file(report(), "sorted.json", JSON_SORT_KEYS), 0);
    assert_between(number(at(context(merged(TALLY, "sorted.json", 0), "often"), "events/r0001/high")),
                   40e6 + 1, 42e6);
    play("DIES=1 PAPI_OUTPUT_DIRECTORY=died " CROWD, "steady");
    assert_is(number(at(context(merged(TALLY, "died/papi_hl_output", 0), "often"), "events/r0001/high")),
              high);
}

int main(int argc, char **argv)
{
    scenes_dispatch((struct scene[]){SCENE(phases), SCENE(steady), {0}}, argc, argv);
    const struct CMUnitTest tests[] = {
        stage_test(test_intervals_hold_the_true_count_nine_times_in_ten),
        stage_test(test_so_do_those_of_totals),
        stage_test(test_every_view_has_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
