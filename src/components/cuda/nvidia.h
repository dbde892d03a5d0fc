/* The few types and constants of the CUDA driver and CUPTI that Tally uses, so that a build needs nothing of
 * NVIDIA's. tests/gpu/layouts.c holds them to NVIDIA's headers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* CUresult and CUdevice_attribute. */
enum {
    DRIVER_NOT_INITIALIZED = 3,
    DRIVER_STUB_LIBRARY = 34,
    DRIVER_NO_DEVICE = 100,
    DRIVER_ATTRIBUTE_MPS = 133,
};

/* CUptiResult. */
enum {
    RESULT_OUT_OF_MEMORY = 8,
    RESULT_NO_MORE = 12,
    RESULT_NOT_INITIALIZED = 15,
    RESULT_BUSY = 26,
    RESULT_NOT_SUPPORTED = 27,
    RESULT_VIRTUAL = 33,
    RESULT_NO_PRIVILEGE = 35,
    RESULT_SUBSCRIBED = 39,
    RESULT_VIRTUAL_NO_PRIVILEGE = 40,
    RESULT_CONFIDENTIAL = 41,
    RESULT_MINING = 42,
    RESULT_MIG = 43,
    RESULT_SLI = 44,
    RESULT_WSL = 45,
};

enum gpu_metric_type { METRIC_COUNTER, METRIC_RATIO, METRIC_THROUGHPUT, METRIC_TYPES };

enum { SUPPORT_ABSENT = 1, SUPPORT_DISABLED = 2 };
enum { RANGE_BY_USER = 2, REPLAY_BY_USER = 3 };

enum { DOMAIN_DRIVER = 1, DOMAIN_RUNTIME = 2, DOMAIN_RESOURCE = 3 };
enum { CALLBACK_CONTEXT_CREATED = 1, CALLBACK_DEVICE_RESET = 164 };
enum { SITE_ENTER, SITE_EXIT };

enum { RECORD_COPY = 1, RECORD_KERNEL = 10, RECORD_PEER_COPY = 22 };
enum { COPY_HOST_TO_DEVICE = 1, COPY_DEVICE_TO_HOST, COPY_HOST_TO_ARRAY, COPY_ARRAY_TO_HOST };
enum { FLUSH_FORCED = 1 };

/* Each profiling call takes one struct. It starts with its size up to the end of its last field, by which
 * CUPTI tells which release's fields it has. These have the fields of 12.6, unless they say otherwise. */
#define PARAMETERS_HEAD                                                                                      \
    size_t size;                                                                                             \
    void *reserved
#define PARAMETERS_SIZE(tag, last) (offsetof(struct tag, last) + sizeof(__typeof__(((struct tag *)0)->last)))
#define PARAMETERS(tag, last, ...) ((struct tag){.size = PARAMETERS_SIZE(tag, last), __VA_ARGS__})

/* ---- The host API, which needs no GPU ---- */

struct cupti_chips {
    PARAMETERS_HEAD;
    size_t count;
    const char *const *names;
};

struct cupti_host {
    PARAMETERS_HEAD;
    int profiler; /* 0 for ranges */
    const char *chip;
    const uint8_t *availability;
    void *host;
};

/* For every call that takes only a host object or a range profiler. */
struct cupti_object {
    PARAMETERS_HEAD;
    void *object;
};

struct cupti_base_metrics {
    PARAMETERS_HEAD;
    void *host;
    int type;
    const char **names;
    size_t count;
};

struct cupti_properties {
    PARAMETERS_HEAD;
    void *host;
    const char *name, *description, *hardware_unit, *dimension;
    int type;
};

struct cupti_add_metrics {
    PARAMETERS_HEAD;
    void *host;
    const char *const *names;
    size_t count;
};

/* The call that gives the size takes it up to `image_size`. */
struct cupti_config_image {
    PARAMETERS_HEAD;
    void *host;
    size_t image_size;
    uint8_t *image;
};

struct cupti_passes {
    PARAMETERS_HEAD;
    size_t image_size;
    uint8_t *image;
    size_t passes;
};

struct cupti_evaluate {
    PARAMETERS_HEAD;
    void *host;
    const uint8_t *data;
    size_t data_size, range;
    const char *const *names;
    size_t count;
    double *values;
};

/* ---- Devices ---- */

struct cupti_initialize {
    PARAMETERS_HEAD;
};

struct cupti_support {
    PARAMETERS_HEAD;
    int device;
    int overall, architecture, sli, virtual_gpu, confidential, mining, wsl;
    int api; /* 0 for ranges */
};

struct cupti_chip_name {
    PARAMETERS_HEAD;
    size_t device;
    const char *name;
};

struct cupti_availability {
    PARAMETERS_HEAD;
    void *context;
    size_t image_size;
    uint8_t *image;
    bool with_device_counters; /* from 13.1 */
};

/* ---- The range profiler ---- */

struct cupti_enable {
    PARAMETERS_HEAD;
    void *context, *profiler;
};

struct cupti_data_size {
    PARAMETERS_HEAD;
    void *profiler;
    const char *const *names;
    size_t count, ranges;
    uint32_t tree_nodes;
    size_t data_size;
};

struct cupti_data_clear {
    PARAMETERS_HEAD;
    void *profiler;
    size_t data_size;
    uint8_t *data;
};

struct cupti_set_config {
    PARAMETERS_HEAD;
    void *profiler;
    size_t image_size;
    const uint8_t *image;
    size_t data_size;
    uint8_t *data;
    int range_mode, replay_mode;
    size_t ranges;
    uint16_t levels, least_level;
    size_t pass;
    uint16_t level;
};

struct cupti_push {
    PARAMETERS_HEAD;
    void *profiler;
    const char *name;
};

struct cupti_stop {
    PARAMETERS_HEAD;
    void *profiler;
    size_t pass, level;
    uint8_t is_complete;
};

struct cupti_decode {
    PARAMETERS_HEAD;
    void *profiler;
    size_t dropped;
};

struct cupti_data_info {
    PARAMETERS_HEAD;
    const uint8_t *data;
    size_t data_size, ranges;
};

/* ---- Callbacks and activity records: only their first fields, which no release has moved ---- */

struct cupti_api_call {
    int site;
    const char *function;
    const void *arguments;
    const int *result;
    const char *symbol;
    void *context;
};

struct cupti_kernel_record {
    uint32_t kind, unused[3];
    uint64_t start, end, completed;
    uint32_t device;
};

/* Also of a copy between peers. */
struct cupti_copy_record {
    uint32_t kind;
    uint8_t direction, unused[3];
    uint64_t bytes, start, end;
    uint32_t device;
};

typedef void cupti_callback(void *user, int domain, uint32_t id, const void *data);
typedef void cupti_buffer_request(uint8_t **buffer, size_t *size, size_t *most_records);
typedef void cupti_buffer_return(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used);

/* X(field, symbol, parameters...). Each returns 0 for success. */
/* clang-format off */
#define DRIVER_FUNCTIONS(X) \
    X(init, cuInit, unsigned flags) \
    X(version, cuDriverGetVersion, int *version) \
    X(explain, cuGetErrorString, int result, const char **text) \
    X(device_count, cuDeviceGetCount, int *count) \
    X(device, cuDeviceGet, int *device, int ordinal) \
    X(uuid, cuDeviceGetUuid_v2, unsigned char *uuid, int device) \
    X(attribute, cuDeviceGetAttribute, int *value, int attribute, int device) \
    X(retain, cuDevicePrimaryCtxRetain, void **context, int device) \
    X(release, cuDevicePrimaryCtxRelease_v2, int device) \
    X(current, cuCtxGetCurrent, void **context) \
    X(current_device, cuCtxGetDevice, int *device) \
    X(context_id, cuCtxGetId, void *context, unsigned long long *id) \
    X(push, cuCtxPushCurrent_v2, void *context) \
    X(pop, cuCtxPopCurrent_v2, void **context) \
    X(synchronize, cuCtxSynchronize, void)

#define CUPTI_FUNCTIONS(X) \
    X(version, cuptiGetVersion, uint32_t *version) \
    X(explain, cuptiGetResultString, int result, const char **text) \
    X(chips, cuptiProfilerHostGetSupportedChips, struct cupti_chips *) \
    X(host_open, cuptiProfilerHostInitialize, struct cupti_host *) \
    X(host_close, cuptiProfilerHostDeinitialize, struct cupti_object *) \
    X(base_metrics, cuptiProfilerHostGetBaseMetrics, struct cupti_base_metrics *) \
    X(properties, cuptiProfilerHostGetMetricProperties, struct cupti_properties *) \
    X(add_metrics, cuptiProfilerHostConfigAddMetrics, struct cupti_add_metrics *) \
    X(config_size, cuptiProfilerHostGetConfigImageSize, struct cupti_config_image *) \
    X(config_image, cuptiProfilerHostGetConfigImage, struct cupti_config_image *) \
    X(passes, cuptiProfilerHostGetNumOfPasses, struct cupti_passes *) \
    X(evaluate, cuptiProfilerHostEvaluateToGpuValues, struct cupti_evaluate *) \
    X(initialize, cuptiProfilerInitialize, struct cupti_initialize *) \
    X(support, cuptiProfilerDeviceSupported, struct cupti_support *) \
    X(chip_name, cuptiDeviceGetChipName, struct cupti_chip_name *) \
    X(availability, cuptiProfilerGetCounterAvailability, struct cupti_availability *) \
    X(enable, cuptiRangeProfilerEnable, struct cupti_enable *) \
    X(disable, cuptiRangeProfilerDisable, struct cupti_object *) \
    X(data_size, cuptiRangeProfilerGetCounterDataSize, struct cupti_data_size *) \
    X(data_clear, cuptiRangeProfilerCounterDataImageInitialize, struct cupti_data_clear *) \
    X(set_config, cuptiRangeProfilerSetConfig, struct cupti_set_config *) \
    X(start, cuptiRangeProfilerStart, struct cupti_object *) \
    X(push, cuptiRangeProfilerPushRange, struct cupti_push *) \
    X(pop, cuptiRangeProfilerPopRange, struct cupti_object *) \
    X(stop, cuptiRangeProfilerStop, struct cupti_stop *) \
    X(decode, cuptiRangeProfilerDecodeData, struct cupti_decode *) \
    X(data_info, cuptiRangeProfilerGetCounterDataInfo, struct cupti_data_info *) \
    X(subscribe, cuptiSubscribe, void **subscriber, cupti_callback *callback, void *user) \
    X(unsubscribe, cuptiUnsubscribe, void *subscriber) \
    X(enable_domain, cuptiEnableDomain, uint32_t on, void *subscriber, int domain) \
    X(enable_callback, cuptiEnableCallback, uint32_t on, void *subscriber, int domain, uint32_t id) \
    X(register_buffers, cuptiActivityRegisterCallbacks, cupti_buffer_request *, cupti_buffer_return *) \
    X(trace, cuptiActivityEnable, int kind) \
    X(untrace, cuptiActivityDisable, int kind) \
    X(flush, cuptiActivityFlushAll, uint32_t flags) \
    X(next_record, cuptiActivityGetNextRecord, uint8_t *buffer, size_t used, void **record) \
    X(dropped, cuptiActivityGetNumDroppedRecords, void *context, uint32_t stream, size_t *dropped)
/* clang-format on */
