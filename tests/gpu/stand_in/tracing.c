/* CUPTI's callbacks and activity records. A record gets its times only when its context has been waited for.
 */
#include "profiler.h"

#include <stdatomic.h>
#include <string.h>

#if CUPTI_API_VERSION >= 130100
typedef CUpti_ActivityKernel11 kernel_record;
#else
typedef CUpti_ActivityKernel9 kernel_record;
#endif

enum { RECORDS_MAX = 1 << 16 };

union any_record {
    CUpti_Activity any;
    kernel_record kernel;
    CUpti_ActivityMemcpy6 copy;
};

static _Atomic CUpti_CallbackFunc subscriber;
static atomic_bool calls_enabled, creation_enabled;
static _Thread_local bool in_resource_callback;

static CUpti_BuffersCallbackRequestFunc buffer_request;
static CUpti_BuffersCallbackCompleteFunc buffer_complete;
static bool is_traced[CUPTI_ACTIVITY_KIND_COUNT];
static struct pending_record {
    CUcontext context;
    struct gpu_work work;
    int device;
    bool is_finished;
} pending[RECORDS_MAX];
static size_t pending_count, dropped;

static void on_api_call(const char *function, bool is_exit, CUresult result)
{
    const CUpti_CallbackFunc callback = subscriber;
    const CUpti_CallbackData data = {.callbackSite = is_exit ? CUPTI_API_EXIT : CUPTI_API_ENTER,
                                     .functionName = function,
                                     .functionReturnValue = is_exit ? &result : NULL,
                                     .context = driver_context()};
    if (callback && calls_enabled)
        callback(NULL, CUPTI_CB_DOMAIN_DRIVER_API, 0, &data);
}

static void on_context_created(CUcontext context)
{
    const CUpti_CallbackFunc callback = subscriber;
    in_resource_callback = true;
    if (callback && creation_enabled)
        callback(NULL, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
                 &(CUpti_ResourceData){.context = context});
    in_resource_callback = false;
}

static void on_work(CUcontext context, const struct gpu_work *work)
{
    profiler_on_work(context, work);
    if (!is_traced[work->copy_direction ? CUPTI_ACTIVITY_KIND_MEMCPY : CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL])
        return;
    if (pending_count == RECORDS_MAX || has_fault("dropped"))
        dropped++;
    else
        pending[pending_count++] = (struct pending_record){context, *work, context->device, false};
}

static void on_finished(CUcontext context)
{
    for (size_t i = 0; i < pending_count; i++)
        pending[i].is_finished |= pending[i].context == context;
}

static void on_context_destroyed(CUcontext context)
{
    profiler_on_destroy(context);
    for (size_t i = 0; i < pending_count; i++)
        if (pending[i].context == context)
            pending[i].context = NULL;
}

__attribute__((constructor)) static void hooks_set(void)
{
    driver_hooks =
        (struct driver_hooks){on_api_call, on_context_created, on_work, on_finished, on_context_destroyed};
}

/* Callbacks */

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *user)
{
    require(driver_is_up() && callback && !user);
    if (subscriber || has_fault("subscribed"))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    subscriber = callback;
    *handle = (CUpti_SubscriberHandle)&subscriber;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle)
{
    require(subscriber && handle == (CUpti_SubscriberHandle)&subscriber);
    calls_enabled = creation_enabled = false;
    subscriber = NULL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain)
{
    require(subscriber && handle == (CUpti_SubscriberHandle)&subscriber &&
            domain == CUPTI_CB_DOMAIN_DRIVER_API);
    calls_enabled = on;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id)
{
    require(subscriber && handle == (CUpti_SubscriberHandle)&subscriber);
    if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED)
        creation_enabled = on;
    return CUPTI_SUCCESS;
}

/* Records */

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete)
{
    require(subscriber && request && complete);
    buffer_request = request;
    buffer_complete = complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    require(subscriber && buffer_request && kind != CUPTI_ACTIVITY_KIND_KERNEL);
    is_traced[kind] = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    require(is_traced[kind]);
    is_traced[kind] = false;
    return CUPTI_SUCCESS;
}

static union any_record record_make(const struct pending_record *from)
{
    union any_record record;
    const uint64_t start = from->is_finished && !has_fault("untimed") ? 5000 : 0;
    memset(&record, 0xee, sizeof record);
    if (from->work.copy_direction) {
        record.copy.kind = CUPTI_ACTIVITY_KIND_MEMCPY;
        record.copy.copyKind = from->work.copy_direction == 1 ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOD
                                                              : CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
        record.copy.bytes = from->work.bytes;
        record.copy.start = start;
        record.copy.end = start ? start + COPY_NS : 0;
        record.copy.deviceId = from->device;
    } else {
        record.kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
        record.kernel.start = start;
        record.kernel.end = start ? start + KERNEL_NS : 0;
        record.kernel.deviceId = from->device;
    }
    return record;
}

/* Only a forced flush gives up records that are not finished. They come newest first, since they have no
 * order. */
CUptiResult cuptiActivityFlushAll(uint32_t flags)
{
    require(buffer_request && !in_resource_callback && flags == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    if (!driver_is_up())
        return CUPTI_ERROR_NOT_INITIALIZED;
    driver_lock();
    while (pending_count > 0) {
        uint8_t *buffer;
        size_t size, most, used = 0;
        buffer_request(&buffer, &size, &most);
        require(buffer && (uintptr_t)buffer % 8 == 0 && size >= sizeof(union any_record) && most == 0);
        for (; pending_count > 0 && used + sizeof(union any_record) <= size; used += sizeof(union any_record))
            *(union any_record *)(buffer + used) = record_make(&pending[--pending_count]);
        buffer_complete(NULL, 0, buffer, size, used);
    }
    driver_unlock();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **record)
{
    uint8_t *const next = *record ? (uint8_t *)*record + sizeof(union any_record) : buffer;
    *record = (CUpti_Activity *)next;
    return next < buffer + used ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
{
    require(!context && stream == 0);
    *count = dropped;
    dropped = 0;
    return CUPTI_SUCCESS;
}
