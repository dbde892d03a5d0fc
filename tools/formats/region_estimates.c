#include "formats/region_estimates.h"

#include <stdlib.h>
#include <string.h>

enum { VALUE, SHARE, LOW, HIGH, NUMBERS };

struct listed_estimate {
    uint32_t metric;
    long double numbers[NUMBERS];
};

static void numbers_read(struct json_scanner *scanner, long double numbers[NUMBERS])
{
    int count = 0;
    for (scanner_enter(scanner, '[', "an estimate"); scanner_element(scanner); count++)
        if (count < NUMBERS)
            scanner_number(scanner, &numbers[count]);
        else
            scanner_skip(scanner);
    if (scanner->failed || count < NUMBERS || !(numbers[SHARE] >= 0 && numbers[SHARE] <= 1))
        scanner_fail(scanner,
                     "an estimate must be a value, a share from 0 to 1, and the two ends of an interval");
}

/* The time may come after the events, in a file whose keys have been sorted. */
static void call_read(struct json_scanner *scanner, const struct lineage *lineage, uint32_t context)
{
    struct listed_estimate listed[lineage->model->metric_count];
    uint32_t count = 0;
    long double time = 0;
    for (scanner_enter(scanner, '{', "a region's estimates"); scanner_member(scanner);) {
        const uint32_t metric = model_find_metric(lineage->model, scanner->text);
        if (strcmp(scanner->text, "real_time_nsec") == 0) {
            scanner_number(scanner, &time);
        } else if (metric == NONE || count == lineage->model->metric_count) {
            scanner_skip(scanner);
        } else {
            listed[count] = (struct listed_estimate){.metric = metric};
            numbers_read(scanner, listed[count++].numbers);
        }
    }
    for (uint32_t i = 0; i < count && !scanner->failed; i++) {
        const long double *const numbers = listed[i].numbers;
        merge_add_estimate(
            lineage->merge, context, listed[i].metric, (double)numbers[VALUE], fmax((double)time, 0),
            (struct estimate){(double)numbers[SHARE], isnan(numbers[LOW]) ? -INFINITY : (double)numbers[LOW],
                              isnan(numbers[HIGH]) ? INFINITY : (double)numbers[HIGH]});
    }
}

void region_estimates_read(struct json_scanner *scanner, const struct lineage *lineage)
{
    for (scanner_enter(scanner, '{', "the estimates"); scanner_member(scanner);)
        call_read(scanner, lineage, lineage_context(lineage, strtoll(scanner->text, NULL, 10)));
}
