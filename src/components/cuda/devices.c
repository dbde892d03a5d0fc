#include "components/cuda/devices.h"

#include "components/cuda/libraries.h"
#include "os/failure.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static struct cuda_device {
    int handle;
    unsigned char uuid[GPU_UUID_SIZE];
    struct chip_identity chip;
    bool is_probed;
    struct failure *refusal; /* one that will not pass */
} devices[CUDA_DEVICES_MAX];

static int device_count;

/* The driver's threads inherit this mask, so the program's signals keep going to the program's threads. */
static sigset_t signals_block(void)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    return before;
}

static int signals_restore(const sigset_t *before, int result)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
    return result;
}

int devices_list(void)
{
    int count = 0, result = device_count ? 0 : libcuda.device_count(&count);
    count = count < CUDA_DEVICES_MAX ? count : CUDA_DEVICES_MAX;
    for (int i = 0; !result && i < count; i++)
        if (!(result = libcuda.device(&devices[i].handle, i)))
            result = libcuda.uuid(devices[i].uuid, devices[i].handle);
    if (!result && count)
        device_count = count;
    return libcuda_check(result ? result : device_count ? 0 : DRIVER_NO_DEVICE, "list the GPUs");
}

int devices_open(void)
{
    const sigset_t before = signals_block();
    int result = libcuda_start();
    if (result == PAPI_OK && (result = devices_list()) == PAPI_OK &&
        (result = libcupti_open(NULL)) == PAPI_OK)
        result = libcupti_check_driver();
    return signals_restore(&before, result);
}

int devices_count(void)
{
    return device_count;
}

const unsigned char *device_uuid(int device)
{
    return devices[device].uuid;
}

/* Counters */

static int profiler_result;

static void profiler_initialize(void)
{
    const sigset_t before = signals_block();
    profiler_result =
        libcupti.initialize(&(struct cupti_initialize){.size = sizeof(struct cupti_initialize)});
    signals_restore(&before, 0);
}

int devices_start_profiler(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const int result = libcupti_prepare_counters();
    if (result != PAPI_OK)
        return result;
    pthread_once(&once, profiler_initialize);
    return libcupti_check(profiler_result, "start CUPTI's profiler");
}

static bool is_lacking(int support)
{
    return support == SUPPORT_ABSENT || support == SUPPORT_DISABLED;
}

static int support_check(int handle)
{
    int is_shared = 0;
    if (libcuda.attribute(&is_shared, DRIVER_ATTRIBUTE_MPS, handle) == 0 && is_shared)
        return fail(PAPI_ENOSUPP, "the GPU is shared through MPS, under which CUPTI has no counters" REMEDY
                                  "stop MPS with `echo quit | nvidia-cuda-mps-control`, or use `tally stat "
                                  "-g gpu`");
    struct cupti_support support = PARAMETERS(cupti_support, api, .device = handle);
    int result = libcupti.support(&support);
    if (result || !is_lacking(support.overall))
        return libcupti_check(result, "ask whether the GPU can be profiled");
    result = support.virtual_gpu == SUPPORT_DISABLED ? RESULT_VIRTUAL_NO_PRIVILEGE
             : is_lacking(support.virtual_gpu)       ? RESULT_VIRTUAL
             : is_lacking(support.sli)               ? RESULT_SLI
             : is_lacking(support.confidential)      ? RESULT_CONFIDENTIAL
             : is_lacking(support.mining)            ? RESULT_MINING
             : is_lacking(support.wsl)               ? RESULT_WSL
                                                     : 0;
    if (result)
        return libcupti_check(result, "profile the GPU");
    return fail(PAPI_ENOSUPP, "this CUPTI has no counters for this model of GPU" REMEDY
                              "use a Turing or later GPU, and a toolkit that is newer than it");
}

/* Keeps a failure, since asking again would be slow and give the same. */
static int refusal_keep(struct cuda_device *device, int result)
{
    if ((result == PAPI_EPERM || result == PAPI_ENOSUPP) &&
        (device->refusal = malloc(sizeof(struct failure))))
        failure_save(device->refusal);
    return result;
}

int device_chip(int index, const struct chip_identity **chip)
{
    struct cuda_device *const device = &devices[index];
    *chip = &device->chip;
    if (device->refusal)
        return failure_restore(device->refusal);
    if (device->chip.name[0])
        return PAPI_OK;
    /* The last of these calls crashes unless the first has succeeded. */
    struct cupti_chip_name name = PARAMETERS(cupti_chip_name, name, .device = index);
    int result = devices_start_profiler();
    if (result == PAPI_OK && (result = support_check(device->handle)) == PAPI_OK &&
        (result = libcupti_check(libcupti.chip_name(&name), "get the GPU's chip")) == PAPI_OK)
        snprintf(device->chip.name, sizeof device->chip.name, "%s", name.name);
    return refusal_keep(device, result);
}

static int availability_fetch(struct cuda_device *device, void *context)
{
    struct cupti_availability asking = PARAMETERS(cupti_availability, image, .context = context);
    if (libcupti_release() >= 1301) {
        asking.size = PARAMETERS_SIZE(cupti_availability, with_device_counters);
        asking.with_device_counters = true;
    }
    int result = libcupti.availability(&asking);
    uint8_t *const image = result ? NULL : malloc(asking.image_size);
    if (!result && !(asking.image = image))
        return fail_memory();
    if (!result && !(result = libcupti.availability(&asking)))
        device->chip.availability = image;
    else
        free(image);
    device->is_probed = !result || result == RESULT_BUSY;
    return device->is_probed ? PAPI_OK : libcupti_check(result, "ask which counters the GPU has");
}

int device_probe(int index, void *context, const struct chip_identity **chip)
{
    struct cuda_device *const device = &devices[index];
    int result = device_chip(index, chip);
    if (result != PAPI_OK || device->chip.availability || (device->is_probed && !context))
        return result;
    if (context)
        return refusal_keep(device, availability_fetch(device, context));
    struct gpu_context own;
    bool is_retained;
    const sigset_t before = signals_block();
    if ((result = context_choose(index, &own, &is_retained)) != PAPI_OK)
        return signals_restore(&before, result);
    if ((result = context_enter(&own)) == PAPI_OK) {
        result = refusal_keep(device, availability_fetch(device, own.handle));
        context_leave();
    }
    if (is_retained)
        context_release(index);
    return signals_restore(&before, result);
}

/* Contexts */

int context_describe(void *handle, struct gpu_context *context)
{
    *context = (struct gpu_context){.handle = handle};
    int device = -1, result = libcuda.context_id(handle, &context->id);
    if (!result && !(result = libcuda.push(handle))) {
        result = libcuda.current_device(&device);
        context_leave();
    }
    while (context->device < device_count && devices[context->device].handle != device)
        context->device++;
    if (!result && context->device == device_count)
        return fail(PAPI_ENOSUPP, "only the first %d GPUs can be counted", CUDA_DEVICES_MAX);
    return libcuda_check(result, "ask for a context's GPU");
}

int context_choose(int device, struct gpu_context *context, bool *is_retained)
{
    void *handle = NULL;
    *is_retained = false;
    if (libcuda.current(&handle) == 0 && handle && context_describe(handle, context) == PAPI_OK &&
        context->device == device)
        return PAPI_OK;
    int result = libcuda_check(libcuda.retain(&handle, devices[device].handle), "make a context on the GPU");
    if (result == PAPI_OK && (result = context_describe(handle, context)) != PAPI_OK)
        context_release(device);
    *is_retained = result == PAPI_OK;
    return result;
}

void context_release(int device)
{
    libcuda.release(devices[device].handle);
}

int context_enter(const struct gpu_context *context)
{
    unsigned long long id;
    if (libcuda.context_id(context->handle, &id) == 0 && id == context->id &&
        libcuda.push(context->handle) == 0)
        return PAPI_OK;
    return fail(PAPI_ECLOST, "the CUDA context was destroyed while it was being counted" REMEDY
                             "stop counting before cudaDeviceReset, cuCtxDestroy or exit");
}

void context_leave(void)
{
    void *handle;
    libcuda.pop(&handle);
}

int context_wait(const struct gpu_context *context)
{
    int result = context_enter(context);
    if (result != PAPI_OK)
        return result;
    result = libcuda_check(libcuda.synchronize(), "wait for the GPU");
    context_leave();
    return result == PAPI_OK ? result : fail_again(PAPI_ECLOST);
}
