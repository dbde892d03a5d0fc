#include "classic.h"
#include "cost.h"

const char classic_help[] =
    "Usage: papi_cost [OPTION]...\n"
    "Time start and stop, read, accum and reset, in cycles of PAPI_get_real_cyc. The events\n"
    "are cycles and instructions, or two software events on a machine that lacks those.\n\n"
    "  -t COUNT    calls to time for each figure (default 100000)\n"
    "  -p          add percentiles\n"
    "  -s          add how many calls were 0 to 10 standard deviations above the mean\n"
    "  -d          add a histogram\n"
    "  -b BINS     its number of bins (default 100)\n"
    "  -h, --help  show this help\n";

enum { DEVIATIONS = 10, BINS_MAX = 100000, BAR_WIDTH = 60 };

struct cost_options {
    long long iterations, bins;
    bool percentiles, deviations, histogram;
};

static int compare_cycles(const void *a, const void *b)
{
    long long first = *(const long long *)a, second = *(const long long *)b;
    return (first > second) - (first < second);
}

static void percentiles_print(long long *cycles, long long count)
{
    static const int percents[] = {25, 50, 75, 99};
    qsort(cycles, count, sizeof *cycles, compare_cycles);
    for (size_t i = 0; i < COUNT_OF(percents); i++)
        printf("%d%% cycles   : %lld\n", percents[i], cycles[count * percents[i] / 100]);
}

/* How many calls fall in each of `count` bins of `width`, from `first`. Free the result. */
static long long *bins_fill(const long long *cycles, const struct spread *spread, double first, double width,
                            long long count)
{
    long long *bins = xcalloc(count, sizeof *bins);
    for (long long i = 0; i < spread->count; i++) {
        double place = ((double)cycles[i] - first) / width;
        if (place >= 0 && place < (double)count)
            bins[(long long)place]++;
    }
    return bins;
}

static void deviations_print(const long long *cycles, const struct spread *spread)
{
    long long *bins = bins_fill(cycles, spread, spread->mean, spread_deviation(spread), DEVIATIONS);
    puts("\n              --------# Standard Deviations Above the Mean--------\n"
         "0-------1-------2-------3-------4-------5-------6-------7-------8-------9-----10");
    for (int i = 0; i < DEVIATIONS; i++)
        printf("  %lld\t", bins[i]);
    putchar('\n');
    free(bins);
}

static void histogram_print(const long long *cycles, const struct spread *spread, long long count)
{
    long long least = (long long)spread->least, width = ((long long)spread->most - least) / count + 1;
    long long *bins = bins_fill(cycles, spread, spread->least, (double)width, count);
    puts("\nCost distribution profile\n");
    for (long long i = 0; i < count; i++) {
        printf("%8lld:", least + i * width);
        for (long long mark = 0; mark * spread->count < bins[i] * BAR_WIDTH; mark++)
            putchar('*');
        if (bins[i])
            printf(" %lld", bins[i]);
        putchar('\n');
    }
    free(bins);
}

static void cost_print(const char *label, int set, enum cost_call call, const struct cost_options *options)
{
    long long *cycles = xcalloc(options->iterations, sizeof *cycles);
    struct spread spread = cost_measure(set, call, cycles, options->iterations);
    printf("\nTotal cost for %s over %lld iterations\n", label, options->iterations);
    printf("min cycles   : %.0f\nmax cycles   : %.0f\n", spread.least, spread.most);
    printf("mean cycles  : %f\nstd deviation: %f\n", spread.mean, spread_deviation(&spread));
    if (options->percentiles)
        percentiles_print(cycles, options->iterations);
    if (options->deviations)
        deviations_print(cycles, &spread);
    if (options->histogram)
        histogram_print(cycles, &spread, options->bins);
    free(cycles);
}

/* The cost of a read that evaluates a formula. */
static void derived_print(const char *name, const char *kind, const char *formula, char *const *terms,
                          const struct cost_options *options)
{
    char *definition = xasprintf("EVENT,%s,%s,%s%s,%s", name, kind, formula, terms[0], terms[1]);
    classic_require(tally_define_events(definition, "papi_cost"));
    free(definition);
    int set = trial_set_new();
    classic_require(PAPI_add_named_event(set, name));
    cost_print(*formula ? "PAPI_read (1 derived_postfix counter)" : "PAPI_read (1 derived_[add|sub] counter)",
               set, COST_READ, options);
    trial_set_free(set);
}

int classic_main(int argc, char **argv)
{
    static const char *const labels[COST_CALLS] = {"loop latency",
                                                   "PAPI_start/stop (2 counters)",
                                                   "PAPI_read (2 counters)",
                                                   "PAPI_read_ts (2 counters)",
                                                   "PAPI_accum (2 counters)",
                                                   "PAPI_reset (2 counters)"};
    static char *const hardware[] = {"PAPI_TOT_CYC", "PAPI_TOT_INS"};
    static char *const software[] = {"perf::TASK-CLOCK", "perf::PAGE-FAULTS"};
    struct cost_options options = {.iterations = 100000, .bins = 100};
    for (int option; (option = classic_option(argc, argv, ":hb:dpst:", NULL)) != -1;) {
        options.percentiles |= option == 'p';
        options.deviations |= option == 's';
        options.histogram |= option == 'd';
        if ((option == 'b' && !usage_parse_integer("-b", optarg, 1, BINS_MAX, &options.bins)) ||
            (option == 't' &&
             !usage_parse_integer("-t", optarg, 2, COST_ITERATIONS_MAX, &options.iterations)))
            return EXIT_USAGE;
    }
    classic_refuse_operands(argc, argv);

    bool has_pmu = PAPI_query_event(PAPI_TOT_CYC) == PAPI_OK && PAPI_query_event(PAPI_TOT_INS) == PAPI_OK;
    char *const *events = has_pmu ? hardware : software;
    int set = trial_set_of(events, 2);
    printf("The cost of each call, counting %s and %s.\n", events[0], events[1]);
    for (enum cost_call call = COST_NOTHING; call < COST_CALLS; call++)
        cost_print(labels[call], set, call, &options);
    trial_set_free(set);
    derived_print("COST_OF_POSTFIX", "DERIVED_POSTFIX", "N0|N1|2|*|+|,", events, &options);
    derived_print("COST_OF_SUM", "DERIVED_ADD", "", events, &options);
    return EXIT_SUCCESS;
}
