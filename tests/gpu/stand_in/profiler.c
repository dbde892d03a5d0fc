/* CUPTI's range profiler. A range counts the work that its context is given between the push and the pop. The
 * chip has UNITS of every unit, each with a peak of PEAK for each cycle, and runs at 2 GHz. */
#include "profiler.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { UNITS = 3, PEAK = 4096, EMPTY_RANGE_NS = 100, DEVICES_MAX = 8 };

/* Only the header's own size will do, or that of an older release where the struct has since grown. */
#define require_head(type)                                                                                   \
    require(driver_is_up() && parameters->structSize == type##_STRUCT_SIZE && !parameters->pPriv)
#define require_older_head(type, last)                                                                       \
    require(driver_is_up() && !parameters->pPriv &&                                                          \
            (parameters->structSize == type##_STRUCT_SIZE ||                                                 \
             parameters->structSize == CUPTI_PROFILER_STRUCT_SIZE(type, last)))

struct range_counts {
    uint64_t kernels, threads, ffma, dfma;
};

struct counter_image {
    char mark[8];
    size_t ranges;
    struct range_counts counts;
    char metrics[METRICS_SIZE];
};

enum profiler_stage { ABSENT, ENABLED, CONFIGURED, STARTED, PUSHED, POPPED, STOPPED };

static struct CUpti_RangeProfiler_Object {
    enum profiler_stage stage;
    CUcontext context;
    int lock;
    struct counter_image *image;
    char metrics[METRICS_SIZE];
    struct range_counts counts;
} profilers[DEVICES_MAX];

static bool is_initialized;

bool is_shared_unit(const char *metric)
{
    return strncmp(metric, "lts__", 5) == 0 || strncmp(metric, "dram__", 6) == 0;
}

void profiler_on_work(CUcontext context, const struct gpu_work *work)
{
    CUpti_RangeProfiler_Object *const profiler = &profilers[context->device];
    if (profiler->stage != PUSHED || profiler->context != context || work->copy_direction)
        return;
    profiler->counts.kernels++;
    profiler->counts.threads += work->threads;
    profiler->counts.ffma += work->ffma;
    profiler->counts.dfma += work->dfma;
}

static void profiler_end(CUpti_RangeProfiler_Object *profiler)
{
    if (profiler->lock >= 0)
        close(profiler->lock);
    profiler->stage = ABSENT;
}

void profiler_on_destroy(CUcontext context)
{
    if (profilers[context->device].stage != ABSENT && profilers[context->device].context == context)
        profiler_end(&profilers[context->device]);
}

static void stage_move(CUpti_RangeProfiler_Object *profiler, enum profiler_stage from, enum profiler_stage to)
{
    driver_lock();
    require(profiler->stage == from && profiler->context == driver_context());
    profiler->stage = to;
    driver_unlock();
}

/* Devices */

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params *parameters)
{
    require_head(CUpti_Profiler_Initialize_Params);
    is_initialized = !has_fault("permission-at-once");
    return is_initialized ? CUPTI_SUCCESS : CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
}

CUptiResult cuptiProfilerDeviceSupported(CUpti_Profiler_DeviceSupported_Params *parameters)
{
    /* NOLINTNEXTLINE(misc-redundant-expression): the two sizes are the same in one release. */
    require_older_head(CUpti_Profiler_DeviceSupported_Params, api);
    require(is_initialized && parameters->api == CUPTI_PROFILER_RANGE_PROFILING &&
            parameters->cuDevice >= 100);
    const CUpti_Profiler_Support_Level yes = CUPTI_PROFILER_CONFIGURATION_SUPPORTED;
    parameters->architecture = parameters->sli = parameters->confidentialCompute = yes;
    parameters->cmp = parameters->wsl = yes;
    parameters->vGpu = has_fault("virtual") ? CUPTI_PROFILER_CONFIGURATION_DISABLED : yes;
    parameters->isSupported = has_fault("virtual") ? CUPTI_PROFILER_CONFIGURATION_UNSUPPORTED : yes;
    return has_fault("mig") ? CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED : CUPTI_SUCCESS;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params *parameters)
{
    require_head(CUpti_Device_GetChipName_Params);
    require(is_initialized && parameters->deviceIndex < DEVICES_MAX);
    parameters->pChipName = driver_chip((int)parameters->deviceIndex);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerGetCounterAvailability(CUpti_Profiler_GetCounterAvailability_Params *parameters)
{
    require_head(CUpti_Profiler_GetCounterAvailability_Params);
    require(is_initialized && parameters->ctx && parameters->ctx->id);
    if (has_fault("permission"))
        return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
    if (has_fault("busy") || profilers[parameters->ctx->device].stage != ABSENT)
        return CUPTI_ERROR_HARDWARE_BUSY;
    const char *const chip = driver_chip(parameters->ctx->device);
    require(!parameters->pCounterAvailabilityImage ||
            parameters->counterAvailabilityImageSize > strlen(chip));
    if (parameters->pCounterAvailabilityImage)
        memcpy(parameters->pCounterAvailabilityImage, chip, strlen(chip) + 1);
    parameters->counterAvailabilityImageSize = strlen(chip) + 1;
    return CUPTI_SUCCESS;
}

/* Ranges */

static bool lock_take(CUpti_RangeProfiler_Object *profiler, int device)
{
    char path[4096];
    profiler->lock = -1;
    if (!getenv("STAND_IN_LOCKS"))
        return true;
    snprintf(path, sizeof path, "%s/gpu%d", getenv("STAND_IN_LOCKS"), driver_board(device));
    profiler->lock = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0666);
    require(profiler->lock >= 0);
    if (flock(profiler->lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    close(profiler->lock);
    return false;
}

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params *parameters)
{
    require_head(CUpti_RangeProfiler_Enable_Params);
    require(is_initialized && parameters->ctx && parameters->ctx->id);
    CUpti_RangeProfiler_Object *const profiler = &profilers[parameters->ctx->device];
    if (profiler->stage != ABSENT || has_fault("busy") || !lock_take(profiler, parameters->ctx->device))
        return CUPTI_ERROR_HARDWARE_BUSY;
    profiler->context = parameters->ctx;
    stage_move(profiler, ABSENT, ENABLED);
    parameters->pRangeProfilerObject = profiler;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerGetCounterDataSize(CUpti_RangeProfiler_GetCounterDataSize_Params *parameters)
{
    require_head(CUpti_RangeProfiler_GetCounterDataSize_Params);
    require(parameters->numMetrics > 0 && parameters->maxNumOfRanges == 1 &&
            parameters->maxNumRangeTreeNodes >= 1);
    stage_move(parameters->pRangeProfilerObject, ENABLED, ENABLED);
    parameters->counterDataSize = sizeof(struct counter_image);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerCounterDataImageInitialize(
    CUpti_RangeProfiler_CounterDataImage_Initialize_Params *parameters)
{
    require_head(CUpti_RangeProfiler_CounterDataImage_Initialize_Params);
    const enum profiler_stage stage = parameters->pRangeProfilerObject->stage;
    require((stage == ENABLED || stage == CONFIGURED) &&
            parameters->counterDataSize == sizeof(struct counter_image));
    *(struct counter_image *)parameters->pCounterData = (struct counter_image){.mark = "cleared"};
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params *parameters)
{
    require_head(CUpti_RangeProfiler_SetConfig_Params);
    require(parameters->range == CUPTI_UserRange && parameters->replayMode == CUPTI_UserReplay);
    require(parameters->maxRangesPerPass == 1 && parameters->numNestingLevels == 1 &&
            parameters->minNestingLevel == 1);
    require(parameters->passIndex == 0 && parameters->targetNestingLevel == 1);
    require(strcmp((const char *)parameters->pCounterDataImage, "cleared") == 0 &&
            config_metrics(parameters->pConfig));
    CUpti_Profiler_Host_GetNumOfPasses_Params passes = {CUpti_Profiler_Host_GetNumOfPasses_Params_STRUCT_SIZE,
                                                        NULL, parameters->configSize,
                                                        (uint8_t *)parameters->pConfig, 0};
    require(cuptiProfilerHostGetNumOfPasses(&passes) == CUPTI_SUCCESS && passes.numOfPasses == 1);
    CUpti_RangeProfiler_Object *const profiler = parameters->pRangeProfilerObject;
    stage_move(profiler, ENABLED, CONFIGURED);
    profiler->image = (struct counter_image *)parameters->pCounterDataImage;
    snprintf(profiler->metrics, sizeof profiler->metrics, "%s", config_metrics(parameters->pConfig));
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params *parameters)
{
    require_head(CUpti_RangeProfiler_Start_Params);
    stage_move(parameters->pRangeProfilerObject, CONFIGURED, STARTED);
    parameters->pRangeProfilerObject->counts = (struct range_counts){0};
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerPushRange(CUpti_RangeProfiler_PushRange_Params *parameters)
{
    require_head(CUpti_RangeProfiler_PushRange_Params);
    require(parameters->pRangeName && *parameters->pRangeName);
    stage_move(parameters->pRangeProfilerObject, STARTED, PUSHED);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerPopRange(CUpti_RangeProfiler_PopRange_Params *parameters)
{
    require_head(CUpti_RangeProfiler_PopRange_Params);
    stage_move(parameters->pRangeProfilerObject, PUSHED, POPPED);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params *parameters)
{
    require_head(CUpti_RangeProfiler_Stop_Params);
    stage_move(parameters->pRangeProfilerObject, POPPED, STOPPED);
    parameters->isAllPassSubmitted = 1;
    return CUPTI_SUCCESS;
}

/* An image that was not cleared keeps its old range, and drops the new one. */
CUptiResult cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params *parameters)
{
    require_head(CUpti_RangeProfiler_DecodeData_Params);
    CUpti_RangeProfiler_Object *const profiler = parameters->pRangeProfilerObject;
    stage_move(profiler, STOPPED, CONFIGURED);
    /* Other threads get time to launch what no range would count. */
    usleep(200);
    parameters->numOfRangeDropped = profiler->image->ranges > 0 || has_fault("dropped");
    if (cuCtxSynchronize() != CUDA_SUCCESS)
        return CUPTI_ERROR_UNKNOWN;
    if (parameters->numOfRangeDropped || (has_fault("no-empty-ranges") && profiler->counts.kernels == 0))
        return CUPTI_SUCCESS;
    profiler->image->ranges = 1;
    profiler->image->counts = profiler->counts;
    memcpy(profiler->image->metrics, profiler->metrics, METRICS_SIZE);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerGetCounterDataInfo(CUpti_RangeProfiler_GetCounterDataInfo_Params *parameters)
{
    require_head(CUpti_RangeProfiler_GetCounterDataInfo_Params);
    require(parameters->counterDataImageSize == sizeof(struct counter_image));
    parameters->numTotalRanges = ((const struct counter_image *)parameters->pCounterDataImage)->ranges;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params *parameters)
{
    require_head(CUpti_RangeProfiler_Disable_Params);
    CUpti_RangeProfiler_Object *const profiler = parameters->pRangeProfilerObject;
    require(profiler->stage == ENABLED || profiler->stage == CONFIGURED || profiler->stage == STOPPED);
    driver_lock();
    profiler_end(profiler);
    driver_unlock();
    return CUPTI_SUCCESS;
}

/* Values */

static double sum_of(const char *metric, const struct range_counts *counts, double nanoseconds)
{
    if (strstr(metric, "peak_sustained_elapsed"))
        return 2 * nanoseconds * UNITS * PEAK;
    if (strstr(metric, "peak_sustained_active"))
        return 2.0 * KERNEL_NS * (double)counts->kernels * UNITS * PEAK;
    return strstr(metric, "_op_ffma_")            ? (double)counts->ffma
           : strstr(metric, "_op_dfma_")          ? (double)counts->dfma
           : strstr(metric, "__inst_executed.")   ? (double)(counts->ffma + counts->dfma) / 32
           : strstr(metric, "dram__bytes_read.")  ? 8.0 * (double)counts->threads
           : strstr(metric, "__ctas_launched.")   ? (double)counts->threads / 256
           : strstr(metric, "__cycles_elapsed.")  ? 2 * nanoseconds * UNITS
           : strstr(metric, "__cycles_active.")   ? 2.0 * KERNEL_NS * (double)counts->kernels * UNITS
           : strstr(metric, "gpu__time_duration") ? nanoseconds
                                                  : 0;
}

static double value_of(const char *metric, const struct counter_image *image)
{
    char word[256];
    snprintf(word, sizeof word, " %s ", metric);
    if (image->ranges == 0 || !strstr(image->metrics, word) ||
        (has_fault("mig-nan") && is_shared_unit(metric)))
        return NAN;
    /* Whatever does not add up over ranges would be a wrong number. */
    require((strstr(metric, ".sum") || strstr(metric, ".avg")) && !strstr(metric, ".per_") &&
            !strstr(metric, ".pct"));
    const double sum =
        sum_of(metric, &image->counts, EMPTY_RANGE_NS + KERNEL_NS * (double)image->counts.kernels);
    return strstr(metric, ".avg") && !strstr(metric, "gpu__") ? sum / UNITS : sum;
}

CUptiResult cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params *parameters)
{
    require_head(CUpti_Profiler_Host_EvaluateToGpuValues_Params);
    require(parameters->pHostObject && parameters->rangeIndex == 0);
    for (size_t i = 0; i < parameters->numMetrics; i++)
        parameters->pMetricValues[i] = value_of(parameters->ppMetricNames[i],
                                                (const struct counter_image *)parameters->pCounterDataImage);
    return CUPTI_SUCCESS;
}
