/* Takes apart the name of a cuda event, in PAPI's spelling or in CUPTI's:
 *
 *     BASE[.SUBMETRIC][:stat=STAT][:device=N][:real]
 *     BASE.STAT[.SUBMETRIC][:device=N][:real]
 */
#pragma once

#include <stdbool.h>

enum { CUDA_BASE_SIZE = 128, CUDA_SUBMETRIC_SIZE = 48, CUDA_DEVICE_DIGITS = 4 };

/* The first four roll a counter up over the units of the chip, and the rest go with ratios. */
enum cuda_stat {
    STAT_UNSAID,
    STAT_AVG,
    STAT_MAX,
    STAT_MIN,
    STAT_SUM,
    STAT_MAX_RATE,
    STAT_PCT,
    STAT_RATIO,
    STATS
};

struct cuda_name {
    char base[CUDA_BASE_SIZE];
    enum cuda_stat stat;
    char submetric[CUDA_SUBMETRIC_SIZE]; /* in small letters, with no dot before it; may be empty */
    int device;                          /* -1 if it is not given */
    bool is_real;
};

/* PAPI_OK, or PAPI_ENOEVNT from fail(). It does not know which metrics exist. */
int cuda_name_parse(const char *text, struct cuda_name *name);
/* Whether it starts as every one of CUPTI's metrics does, with a unit and two underscores. */
bool cuda_name_is_metric(const char *text);
const char *cuda_stat_word(enum cuda_stat stat);
