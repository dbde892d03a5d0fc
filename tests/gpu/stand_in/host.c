/* CUPTI's host API, which goes to the real library, REAL_CUPTI. Two things that only a GPU can make must be
 * kept from it: the image of the available counters, and the counts, which profiler.c evaluates. */
#include "profiler.h"

#include <dlfcn.h>
#include <string.h>

enum { HOSTS_MAX = 64 };

static void *real(const char *name)
{
    void *const library = dlopen(REAL_CUPTI, RTLD_NOW | RTLD_LOCAL);
    require(library && driver_is_up() && dlsym(library, name));
    return dlsym(library, name);
}

#define REAL(function) ((__typeof__(function) *)real(#function))
/* NOLINTBEGIN(bugprone-macro-parentheses): one argument is a type. */
#define FORWARD(function, type)                                                                              \
    CUptiResult function(type *parameters)                                                                   \
    {                                                                                                        \
        return REAL(function)(parameters);                                                                   \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

FORWARD(cuptiProfilerHostGetSupportedChips, CUpti_Profiler_Host_GetSupportedChips_Params)
FORWARD(cuptiProfilerHostGetBaseMetrics, CUpti_Profiler_Host_GetBaseMetrics_Params)
FORWARD(cuptiProfilerHostGetMetricProperties, CUpti_Profiler_Host_GetMetricProperties_Params)
FORWARD(cuptiProfilerHostGetConfigImageSize, CUpti_Profiler_Host_GetConfigImageSize_Params)
FORWARD(cuptiProfilerHostGetNumOfPasses, CUpti_Profiler_Host_GetNumOfPasses_Params)

CUptiResult cuptiGetVersion(uint32_t *version)
{
    const CUptiResult result = REAL(cuptiGetVersion)(version);
    if (has_fault("cuda-14"))
        *version = 140000;
    return result;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    return REAL(cuptiGetResultString)(result, text);
}

/* What each host object has been given. */
static struct host_record {
    CUpti_Profiler_Host_Object *host;
    bool has_availability;
    const uint8_t *image;
    char metrics[METRICS_SIZE];
} hosts[HOSTS_MAX];

static struct host_record *record_of(const CUpti_Profiler_Host_Object *host)
{
    struct host_record *record = hosts;
    while (record < hosts + HOSTS_MAX && record->host != host)
        record++;
    require(record < hosts + HOSTS_MAX);
    return record;
}

const char *config_metrics(const uint8_t *image)
{
    for (const struct host_record *record = hosts; record < hosts + HOSTS_MAX; record++)
        if (record->host && record->image == image)
            return record->metrics;
    return NULL;
}

CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params *parameters)
{
    const uint8_t *const availability = parameters->pCounterAvailabilityImage;
    require(!availability || strcmp((const char *)availability, parameters->pChipName) == 0);
    parameters->pCounterAvailabilityImage = NULL;
    const CUptiResult result = REAL(cuptiProfilerHostInitialize)(parameters);
    if (result == CUPTI_SUCCESS)
        *record_of(NULL) = (struct host_record){parameters->pHostObject, availability, NULL, " "};
    return result;
}

CUptiResult cuptiProfilerHostDeinitialize(CUpti_Profiler_Host_Deinitialize_Params *parameters)
{
    record_of(parameters->pHostObject)->host = NULL;
    return REAL(cuptiProfilerHostDeinitialize)(parameters);
}

CUptiResult cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params *parameters)
{
    struct host_record *const record = record_of(parameters->pHostObject);
    for (size_t i = 0; i < parameters->numMetrics; i++) {
        if (record->has_availability && has_fault("mig-withholds") &&
            is_shared_unit(parameters->ppMetricNames[i]))
            return CUPTI_ERROR_INVALID_PARAMETER;
        const size_t used = strlen(record->metrics);
        snprintf(record->metrics + used, sizeof record->metrics - used, "%s ", parameters->ppMetricNames[i]);
    }
    return REAL(cuptiProfilerHostConfigAddMetrics)(parameters);
}

CUptiResult cuptiProfilerHostGetConfigImage(CUpti_Profiler_Host_GetConfigImage_Params *parameters)
{
    record_of(parameters->pHostObject)->image = parameters->pConfigImage;
    return REAL(cuptiProfilerHostGetConfigImage)(parameters);
}
