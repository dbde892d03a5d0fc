#include "classic.h"
#include "cost.h"

#include "common/output.h"

const char classic_help[] =
    "Usage: papi_multiplex_cost [OPTION]...\n"
    "Time the calls on multiplexed sets of growing size, in cycles of PAPI_get_real_cyc. Writes\n"
    "papi_startstop.dat, papi_read.dat, papi_read_ts.dat, papi_accum.dat and papi_reset.dat here.\n"
    "The kernel does all multiplexing, so the columns for software multiplexing hold nan.\n\n"
    "  -m COUNT    the fewest events (default 1)\n"
    "  -x COUNT    the most events (default 10)\n"
    "  -t COUNT    calls to time for each figure (default 10000)\n"
    "  -s          accepted, and changes nothing\n"
    "  -h, --help  show this help\n";

enum { EVENTS_MAX = 1000 };

static const struct {
    const char *title, *path;
} tables[COST_CALLS] = {
    [COST_START_STOP] = {"Multiplexed PAPI_start/stop", "papi_startstop.dat"},
    [COST_READ] = {"Multiplexed PAPI_read()", "papi_read.dat"},
    [COST_READ_TS] = {"Multiplexed PAPI_read_ts()", "papi_read_ts.dat"},
    [COST_ACCUM] = {"Multiplexed PAPI_accum()", "papi_accum.dat"},
    [COST_RESET] = {"Multiplexed PAPI_reset()", "papi_reset.dat"},
};

struct cost_row {
    struct spread calls[COST_CALLS];
};

/* Adds the next of the CPU's events that the set will take. */
static bool set_grow(int set, struct walk *walk)
{
    while (walk_next(walk))
        if (PAPI_add_event(set, walk->code) == PAPI_OK)
            return true;
    return false;
}

static bool table_write(enum cost_call call, const struct cost_row *rows, long long fewest, long long most)
{
    struct output output;
    if (!output_open(&output, tables[call].path, NULL))
        return false;
    fprintf(output.file,
            "###%s\n#number of events\tmin cycles\tmax cycles\tmean cycles\tstd deviation\t"
            "sw min cycles\tsw max cycles\tsw avg cycles\tsw std dev\n",
            tables[call].title);
    for (long long size = fewest; size <= most; size++) {
        const struct spread *cost = &rows[size].calls[call];
        fprintf(output.file, "%20lld\t%10.0f\t%10.0f\t%10f\t%10f\tnan\tnan\tnan\tnan\n", size, cost->least,
                cost->most, cost->mean, spread_deviation(cost));
    }
    if (!output_commit(&output))
        return false;
    printf("Wrote %s\n", tables[call].path);
    return true;
}

int classic_main(int argc, char **argv)
{
    long long fewest = 1, most = 10, iterations = 10000;
    for (int option; (option = classic_option(argc, argv, ":hkm:st:x:", NULL)) != -1;) {
        if (option == 'k')
            return usage_error("-k would leave nothing to time: the kernel does all multiplexing");
        if ((option == 'm' && !usage_parse_integer("-m", optarg, 1, EVENTS_MAX, &fewest)) ||
            (option == 'x' && !usage_parse_integer("-x", optarg, 1, EVENTS_MAX, &most)) ||
            (option == 't' && !usage_parse_integer("-t", optarg, 2, COST_ITERATIONS_MAX, &iterations)))
            return EXIT_USAGE;
    }
    classic_refuse_operands(argc, argv);
    if (fewest > most)
        return usage_error("-m %lld is more than -x %lld", fewest, most);

    int set = trial_set_new();
    classic_require(PAPI_multiplex_init());
    classic_require(PAPI_set_multiplex(set));
    struct cost_row *rows = xcalloc(most + 1, sizeof *rows);
    long long *cycles = xcalloc(iterations, sizeof *cycles), size = 0;
    for (struct walk walk = walk_natives(0, false); size < most && set_grow(set, &walk);) {
        size++;
        for (enum cost_call call = COST_START_STOP; size >= fewest && call < COST_CALLS; call++)
            rows[size].calls[call] = cost_measure(set, call, cycles, iterations);
    }
    if (size < most)
        message_note("this machine has only %lld events to count at once", size);
    bool ok = size >= fewest;
    for (enum cost_call call = COST_START_STOP; ok && call < COST_CALLS; call++)
        ok = table_write(call, rows, fewest, size);
    free(cycles);
    free(rows);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
