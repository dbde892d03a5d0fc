#include "components/cuda/meaning.h"

#include "components/component.h"
#include "os/failure.h"

#include <stdio.h>
#include <string.h>

#define DURATION "gpu__time_duration.sum"

/* What a submetric is divided by. */
enum divisor { BY_NOTHING, BY_TIME, BY_ACTIVE_CYCLES, BY_ELAPSED_CYCLES, BY_ACTIVE_PEAK, BY_ELAPSED_PEAK };

#define ACTIVE_PEAK  ".peak_sustained_active"
#define ELAPSED_PEAK ".peak_sustained_elapsed"

/* The two peaks are the most that could have been counted in those cycles, so they add up too. */
static const struct submetric {
    char name[36], dividend[28];
    enum divisor divisor;
    char words[48];
} submetrics[] = {
    {"", "", BY_NOTHING, ""},
    {"per_second", "", BY_TIME, ", per second"},
    {"per_cycle_active", "", BY_ACTIVE_CYCLES, ", per active cycle"},
    {"per_cycle_elapsed", "", BY_ELAPSED_CYCLES, ", per cycle"},
    {"pct_of_peak_sustained_active", "", BY_ACTIVE_PEAK, ", as a share of the peak in active cycles"},
    {"pct_of_peak_sustained_elapsed", "", BY_ELAPSED_PEAK, ", as a share of the peak"},
    {"peak_sustained", ELAPSED_PEAK, BY_ELAPSED_CYCLES, ", at most per cycle"},
    {"peak_sustained_active", ACTIVE_PEAK, BY_NOTHING, ", at most in the active cycles"},
    {"peak_sustained_elapsed", ELAPSED_PEAK, BY_NOTHING, ", at most"},
    {"peak_sustained_active.per_second", ACTIVE_PEAK, BY_TIME, ", at most per second in active cycles"},
    {"peak_sustained_elapsed.per_second", ELAPSED_PEAK, BY_TIME, ", at most per second"},
};

static const struct submetric *submetric_find(const char *name)
{
    for (size_t i = 0; i < sizeof submetrics / sizeof *submetrics; i++)
        if (strcmp(submetrics[i].name, name) == 0)
            return &submetrics[i];
    return NULL;
}

static bool is_share_of_peak(const struct submetric *submetric)
{
    return submetric->divisor == BY_ACTIVE_PEAK || submetric->divisor == BY_ELAPSED_PEAK;
}

static bool is_timestamp(const struct chip_metric *metric)
{
    return strcmp(metric->name, "gpu__time_start") == 0 || strcmp(metric->name, "gpu__time_end") == 0;
}

bool metric_adds_up(const struct chip_metric *metric)
{
    return metric->type == METRIC_COUNTER && !is_timestamp(metric);
}

static int form_check(const struct chip_metric *metric, enum cuda_stat stat,
                      const struct submetric *submetric)
{
    const char *wanted = NULL;
    if (metric->type == METRIC_RATIO && (stat <= STAT_SUM || !submetric || *submetric->name))
        wanted = "a ratio takes .pct, .ratio or .max_rate";
    else if (metric->type == METRIC_THROUGHPUT &&
             (stat > STAT_SUM || !submetric || !is_share_of_peak(submetric)))
        wanted = "a throughput takes .avg or .sum, and then .pct_of_peak_sustained_elapsed or _active";
    else if (metric->type == METRIC_COUNTER && (stat > STAT_SUM || !submetric))
        wanted = "a counter takes .sum or .avg, and then perhaps .per_second, .per_cycle_active, "
                 ".per_cycle_elapsed or .pct_of_peak_sustained_elapsed";
    return !wanted ? PAPI_OK
                   : fail_as(UNKNOWN_EVENT, PAPI_ENOEVNT, THE_EVENT " has no such form" REMEDY "%s",
                             metric->name, wanted);
}

static const char *refusal_find(const struct chip_metric *metric, enum cuda_stat stat)
{
    if (metric->type == METRIC_RATIO)
        return "CUPTI does not give this ratio's terms, so it cannot be worked out over several reads; count "
               "the counters that it divides, and divide them in a formula";
    if (metric->type == METRIC_THROUGHPUT)
        return "a throughput is the highest of several shares, so it cannot be worked out over several "
               "reads; "
               "count a counter's .pct_of_peak_sustained_elapsed";
    if (is_timestamp(metric))
        return "it is a time within one range, and does not add up; count " DURATION;
    if (stat == STAT_MAX || stat == STAT_MIN)
        return "the busiest or idlest unit may be another at each read, so its counts do not add up; use "
               ":stat=sum or :stat=avg";
    return NULL;
}

/* Gives the full name of the divisor, or false if the chip does not count it. */
static bool divisor_name(const struct gpu_chip *chip, const char *base, const char *stat,
                         enum divisor divisor, char name[GPU_METRIC_SIZE])
{
    if (divisor == BY_TIME)
        return snprintf(name, GPU_METRIC_SIZE, DURATION);
    if (divisor == BY_ACTIVE_PEAK || divisor == BY_ELAPSED_PEAK)
        return snprintf(name, GPU_METRIC_SIZE, "%s.%s%s", base, stat,
                        divisor == BY_ACTIVE_PEAK ? ACTIVE_PEAK : ELAPSED_PEAK);
    /* The metrics with dots in their base are divided by cycles that have no name. */
    const char *const middle = strstr(base, "__");
    const int length = snprintf(name, GPU_METRIC_SIZE, "%.*s__cycles_%s", middle ? (int)(middle - base) : 0,
                                base, divisor == BY_ACTIVE_CYCLES ? "active" : "elapsed");
    return !strchr(base, '.') && chip_find(chip, name) &&
           snprintf(name + length, GPU_METRIC_SIZE - length, ".avg");
}

/* Only a plain sum is a whole number. Any other term keeps its fraction, which would be lost at each read. */
void formula_append_term(char formula[CUDA_FORMULA_SIZE], const char *before, const char *metric, int device)
{
    const size_t used = strlen(formula);
    char qualifier[24] = "";
    if (device >= 0)
        snprintf(qualifier, sizeof qualifier, ":device=%d", device);
    snprintf(formula + used, CUDA_FORMULA_SIZE - used, "%s{cuda:::%s%s%s}", before, metric, qualifier,
             strcmp(strrchr(metric, '.'), ".sum") == 0 ? "" : ":real");
}

static void formula_write(const struct gpu_chip *chip, const char *base, const struct cuda_name *name,
                          enum cuda_stat stat, const struct submetric *submetric,
                          struct metric_meaning *meaning)
{
    char dividend[GPU_METRIC_SIZE], divisor[GPU_METRIC_SIZE];
    snprintf(dividend, sizeof dividend, "%s.%s%s", base, cuda_stat_word(stat), submetric->dividend);
    if (submetric->divisor == BY_NOTHING) {
        if (!name->is_real && (stat != STAT_SUM || *submetric->name))
            formula_append_term(meaning->formula, "1 * ", dividend, name->device);
    } else if (divisor_name(chip, base, cuda_stat_word(stat), submetric->divisor, divisor)) {
        const char *const scale = submetric->divisor == BY_TIME ? "1e9 * "
                                  : is_share_of_peak(submetric) ? "100 * "
                                                                : "";
        formula_append_term(meaning->formula, scale, dividend, name->device);
        formula_append_term(meaning->formula, " / ", divisor, name->device);
    } else {
        meaning->refusal =
            "this chip does not give that unit's cycles, so the rate cannot be worked out over "
            "several reads; use .per_second";
    }
}

static void unit_write(const char *dimension, enum cuda_stat stat, const struct submetric *submetric,
                       char unit[PAPI_MIN_STR_LEN])
{
    const char *const word = strcmp(dimension, "byte") == 0         ? "bytes"
                             : strcmp(dimension, "nanosecond") == 0 ? "ns"
                                                                    : dimension;
    if (stat == STAT_PCT || is_share_of_peak(submetric))
        snprintf(unit, PAPI_MIN_STR_LEN, "%%");
    else
        snprintf(unit, PAPI_MIN_STR_LEN, "%s%s", word,
                 submetric->divisor == BY_NOTHING ? ""
                 : submetric->divisor == BY_TIME  ? "/s"
                                                  : "/cycle");
}

static const char *stat_words(enum cuda_stat asked, enum cuda_stat stat)
{
    if (asked == STAT_UNSAID)
        return stat == STAT_AVG
                   ? ". With no :stat= it is, as in PAPI, the average per unit and not the total; "
                     "add :stat=sum for that"
                   : ". With no :stat= it is, as in PAPI, the most that the ratio can be";
    return stat == STAT_AVG ? ", on average per unit" : "";
}

int meaning_find(const struct gpu_chip *chip, const struct cuda_name *name, struct metric_meaning *meaning)
{
    const struct chip_metric *const metric = chip_find(chip, name->base);
    if (!metric)
        return NAME_UNKNOWN;
    /* PAPI takes the first that CUPTI lists. */
    const enum cuda_stat stat = name->stat                     ? name->stat
                                : metric->type == METRIC_RATIO ? STAT_MAX_RATE
                                                               : STAT_AVG;
    const struct submetric *const submetric = submetric_find(
        metric->type == METRIC_THROUGHPUT && !*name->submetric ? "pct_of_peak_sustained_elapsed"
                                                               : name->submetric);
    int result = form_check(metric, stat, submetric);
    if (result != PAPI_OK)
        return result;
    *meaning = (struct metric_meaning){.refusal = refusal_find(metric, stat)};
    snprintf(meaning->metric, sizeof meaning->metric, "%s.%s%s%s", metric->name, cuda_stat_word(stat),
             *submetric->name ? "." : "", submetric->name);
    const char *description, *dimension;
    /* Releases differ in whether a submetric changes the dimension, so ask without one. */
    char plain[GPU_METRIC_SIZE];
    snprintf(plain, sizeof plain, "%s.sum", metric->name);
    if ((result = chip_describe(chip, metric->type == METRIC_COUNTER ? plain : meaning->metric, &description,
                                &dimension)) != PAPI_OK)
        return result;
    snprintf(meaning->description, sizeof meaning->description, "%.800s%s%s",
             *description ? description : "NVIDIA does not describe it", submetric->words,
             stat_words(name->stat, stat));
    unit_write(dimension, stat, submetric, meaning->unit);
    if (!meaning->refusal)
        formula_write(chip, metric->name, name, stat, submetric, meaning);
    return PAPI_OK;
}
