/* Holds the declarations in components/cuda/nvidia.h to NVIDIA's headers. */
#include "components/cuda/nvidia.h"
#include "support/check.h"

#include <cupti.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <dlfcn.h>

#define SIZE_OF(type, field) sizeof(__typeof__(((type *)0)->field))

/* These compare `ours` and `theirs`, which PAIR declares. */
#define PAIR(tag, type)                                                                                      \
    typedef struct tag ours;                                                                                 \
    typedef type theirs
#define SAME(own, other)                                                                                     \
    assert_int_equal(offsetof(ours, own), offsetof(theirs, other));                                          \
    assert_int_equal(SIZE_OF(ours, own), SIZE_OF(theirs, other))
#define HEADED(tag, type)                                                                                    \
    PAIR(tag, type);                                                                                         \
    SAME(size, structSize);                                                                                  \
    SAME(reserved, pPriv)
#define ONLY_OBJECT(type, field)                                                                             \
    {                                                                                                        \
        HEADED(cupti_object, type);                                                                          \
        SAME(object, field);                                                                                 \
        assert_int_equal(sizeof(ours), sizeof(theirs));                                                      \
    }

/* clang-format off */
static void the_host_structs_match(void **state)
{
    (void)state;
    { HEADED(cupti_chips, CUpti_Profiler_Host_GetSupportedChips_Params); SAME(count, numChips); SAME(names, ppChipNames); }
    { HEADED(cupti_host, CUpti_Profiler_Host_Initialize_Params); SAME(profiler, profilerType); SAME(chip, pChipName);
      SAME(availability, pCounterAvailabilityImage); SAME(host, pHostObject); }
    ONLY_OBJECT(CUpti_Profiler_Host_Deinitialize_Params, pHostObject)
    { HEADED(cupti_base_metrics, CUpti_Profiler_Host_GetBaseMetrics_Params); SAME(host, pHostObject);
      SAME(type, metricType); SAME(names, ppMetricNames); SAME(count, numMetrics); }
    { HEADED(cupti_properties, CUpti_Profiler_Host_GetMetricProperties_Params); SAME(host, pHostObject);
      SAME(name, pMetricName); SAME(description, pDescription); SAME(hardware_unit, pHwUnit);
      SAME(dimension, pDimUnit); SAME(type, metricType); }
    { HEADED(cupti_add_metrics, CUpti_Profiler_Host_ConfigAddMetrics_Params); SAME(host, pHostObject);
      SAME(names, ppMetricNames); SAME(count, numMetrics); }
    { HEADED(cupti_config_image, CUpti_Profiler_Host_GetConfigImageSize_Params); SAME(host, pHostObject);
      SAME(image_size, configImageSize); }
    { HEADED(cupti_config_image, CUpti_Profiler_Host_GetConfigImage_Params); SAME(host, pHostObject);
      SAME(image_size, configImageSize); SAME(image, pConfigImage); }
    { HEADED(cupti_passes, CUpti_Profiler_Host_GetNumOfPasses_Params); SAME(image_size, configImageSize);
      SAME(image, pConfigImage); SAME(passes, numOfPasses); }
    { HEADED(cupti_evaluate, CUpti_Profiler_Host_EvaluateToGpuValues_Params); SAME(host, pHostObject);
      SAME(data, pCounterDataImage); SAME(data_size, counterDataImageSize); SAME(range, rangeIndex);
      SAME(names, ppMetricNames); SAME(count, numMetrics); SAME(values, pMetricValues); }
}

static void the_device_structs_match(void **state)
{
    (void)state;
    { HEADED(cupti_initialize, CUpti_Profiler_Initialize_Params); }
    { HEADED(cupti_support, CUpti_Profiler_DeviceSupported_Params); SAME(device, cuDevice); SAME(overall, isSupported);
      SAME(architecture, architecture); SAME(sli, sli); SAME(virtual_gpu, vGpu); SAME(confidential, confidentialCompute);
      SAME(mining, cmp); SAME(wsl, wsl); SAME(api, api); }
    { HEADED(cupti_chip_name, CUpti_Device_GetChipName_Params); SAME(device, deviceIndex); SAME(name, pChipName); }
    { HEADED(cupti_availability, CUpti_Profiler_GetCounterAvailability_Params); SAME(context, ctx);
      SAME(image_size, counterAvailabilityImageSize); SAME(image, pCounterAvailabilityImage);
#if CUPTI_API_VERSION >= 130100
      SAME(with_device_counters, bAllowDeviceLevelCounters);
#endif
    }
}

static void the_range_structs_match(void **state)
{
    (void)state;
    { HEADED(cupti_enable, CUpti_RangeProfiler_Enable_Params); SAME(context, ctx); SAME(profiler, pRangeProfilerObject); }
    ONLY_OBJECT(CUpti_RangeProfiler_Disable_Params, pRangeProfilerObject)
    ONLY_OBJECT(CUpti_RangeProfiler_Start_Params, pRangeProfilerObject)
    ONLY_OBJECT(CUpti_RangeProfiler_PopRange_Params, pRangeProfilerObject)
    { HEADED(cupti_data_size, CUpti_RangeProfiler_GetCounterDataSize_Params); SAME(profiler, pRangeProfilerObject);
      SAME(names, pMetricNames); SAME(count, numMetrics); SAME(ranges, maxNumOfRanges);
      SAME(tree_nodes, maxNumRangeTreeNodes); SAME(data_size, counterDataSize); }
    { HEADED(cupti_data_clear, CUpti_RangeProfiler_CounterDataImage_Initialize_Params);
      SAME(profiler, pRangeProfilerObject); SAME(data_size, counterDataSize); SAME(data, pCounterData); }
    { HEADED(cupti_set_config, CUpti_RangeProfiler_SetConfig_Params); SAME(profiler, pRangeProfilerObject);
      SAME(image_size, configSize); SAME(image, pConfig); SAME(data_size, counterDataImageSize);
      SAME(data, pCounterDataImage); SAME(range_mode, range); SAME(replay_mode, replayMode);
      SAME(ranges, maxRangesPerPass); SAME(levels, numNestingLevels); SAME(least_level, minNestingLevel);
      SAME(pass, passIndex); SAME(level, targetNestingLevel); }
    { HEADED(cupti_push, CUpti_RangeProfiler_PushRange_Params); SAME(profiler, pRangeProfilerObject); SAME(name, pRangeName); }
    { HEADED(cupti_stop, CUpti_RangeProfiler_Stop_Params); SAME(profiler, pRangeProfilerObject); SAME(pass, passIndex);
      SAME(level, targetNestingLevel); SAME(is_complete, isAllPassSubmitted); }
    { HEADED(cupti_decode, CUpti_RangeProfiler_DecodeData_Params); SAME(profiler, pRangeProfilerObject);
      SAME(dropped, numOfRangeDropped); }
    { HEADED(cupti_data_info, CUpti_RangeProfiler_GetCounterDataInfo_Params); SAME(data, pCounterDataImage);
      SAME(data_size, counterDataImageSize); SAME(ranges, numTotalRanges); }
}

#define KERNEL(type) \
    { PAIR(cupti_kernel_record, type); SAME(kind, kind); SAME(start, start); SAME(end, end); SAME(device, deviceId); }
#define COPY(type) \
    { PAIR(cupti_copy_record, type); SAME(kind, kind); SAME(direction, copyKind); SAME(bytes, bytes); \
      SAME(start, start); SAME(end, end); SAME(device, deviceId); }

static void the_records_match(void **state)
{
    (void)state;
    { PAIR(cupti_api_call, CUpti_CallbackData); SAME(site, callbackSite); SAME(function, functionName);
      SAME(result, functionReturnValue); SAME(context, context); }
    KERNEL(CUpti_ActivityKernel9)
#if CUPTI_API_VERSION >= 130100
    KERNEL(CUpti_ActivityKernel10)
    KERNEL(CUpti_ActivityKernel11)
#endif
    COPY(CUpti_ActivityMemcpy5)
    COPY(CUpti_ActivityMemcpy6)
    COPY(CUpti_ActivityMemcpyPtoP4)
}
/* clang-format on */

static void the_constants_match(void **state)
{
    (void)state;
    static const int pairs[][2] = {
        {DRIVER_NOT_INITIALIZED, CUDA_ERROR_NOT_INITIALIZED},
        {DRIVER_STUB_LIBRARY, CUDA_ERROR_STUB_LIBRARY},
        {DRIVER_NO_DEVICE, CUDA_ERROR_NO_DEVICE},
        {DRIVER_ATTRIBUTE_MPS, CU_DEVICE_ATTRIBUTE_MPS_ENABLED},
        {RESULT_OUT_OF_MEMORY, CUPTI_ERROR_OUT_OF_MEMORY},
        {RESULT_NO_MORE, CUPTI_ERROR_MAX_LIMIT_REACHED},
        {RESULT_NOT_INITIALIZED, CUPTI_ERROR_NOT_INITIALIZED},
        {RESULT_BUSY, CUPTI_ERROR_HARDWARE_BUSY},
        {RESULT_NOT_SUPPORTED, CUPTI_ERROR_NOT_SUPPORTED},
        {RESULT_VIRTUAL, CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED},
        {RESULT_NO_PRIVILEGE, CUPTI_ERROR_INSUFFICIENT_PRIVILEGES},
        {RESULT_SUBSCRIBED, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED},
        {RESULT_VIRTUAL_NO_PRIVILEGE, CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES},
        {RESULT_CONFIDENTIAL, CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED},
        {RESULT_MINING, CUPTI_ERROR_CMP_DEVICE_NOT_SUPPORTED},
        {RESULT_MIG, CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED},
        {RESULT_SLI, CUPTI_ERROR_SLI_DEVICE_NOT_SUPPORTED},
        {RESULT_WSL, CUPTI_ERROR_WSL_DEVICE_NOT_SUPPORTED},
        {METRIC_COUNTER, CUPTI_METRIC_TYPE_COUNTER},
        {METRIC_RATIO, CUPTI_METRIC_TYPE_RATIO},
        {METRIC_THROUGHPUT, CUPTI_METRIC_TYPE_THROUGHPUT},
        {METRIC_TYPES, CUPTI_METRIC_TYPE__COUNT},
        {0, CUPTI_PROFILER_TYPE_RANGE_PROFILER},
        {0, CUPTI_PROFILER_RANGE_PROFILING},
        {SUPPORT_ABSENT, CUPTI_PROFILER_CONFIGURATION_UNSUPPORTED},
        {SUPPORT_DISABLED, CUPTI_PROFILER_CONFIGURATION_DISABLED},
        {RANGE_BY_USER, CUPTI_UserRange},
        {REPLAY_BY_USER, CUPTI_UserReplay},
        {DOMAIN_DRIVER, CUPTI_CB_DOMAIN_DRIVER_API},
        {DOMAIN_RUNTIME, CUPTI_CB_DOMAIN_RUNTIME_API},
        {DOMAIN_RESOURCE, CUPTI_CB_DOMAIN_RESOURCE},
        {CALLBACK_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_CREATED},
        {CALLBACK_DEVICE_RESET, CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020},
        {SITE_ENTER, CUPTI_API_ENTER},
        {SITE_EXIT, CUPTI_API_EXIT},
        {RECORD_COPY, CUPTI_ACTIVITY_KIND_MEMCPY},
        {RECORD_KERNEL, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL},
        {RECORD_PEER_COPY, CUPTI_ACTIVITY_KIND_MEMCPY2},
        {COPY_HOST_TO_DEVICE, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD},
        {COPY_DEVICE_TO_HOST, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH},
        {COPY_HOST_TO_ARRAY, CUPTI_ACTIVITY_MEMCPY_KIND_HTOA},
        {COPY_ARRAY_TO_HOST, CUPTI_ACTIVITY_MEMCPY_KIND_ATOH},
        {FLUSH_FORCED, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED},
    };
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        if (pairs[i][0] != pairs[i][1])
            fail_msg("constant %zu is %d, and NVIDIA's is %d", i, pairs[i][0], pairs[i][1]);
}

static void the_real_library_has_every_function(void **state)
{
    (void)state;
    void *const library = dlopen(REAL_CUPTI, RTLD_NOW);
    assert_non_null(library);
#define EXPORTED(field, symbol, ...) assert_non_null(dlsym(library, #symbol));
    CUPTI_FUNCTIONS(EXPORTED)
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_host_structs_match),  cmocka_unit_test(the_device_structs_match),
        cmocka_unit_test(the_range_structs_match), cmocka_unit_test(the_records_match),
        cmocka_unit_test(the_constants_match),     cmocka_unit_test(the_real_library_has_every_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
