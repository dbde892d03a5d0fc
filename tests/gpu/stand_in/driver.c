/* libcuda.so.1. To run a kernel is to count the FMA instructions in its PTX. Work finishes only when the
 * program waits for it. */
#include "stand_in.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { DEVICES_MAX = 8, CONTEXTS_MAX = 64, STACK_MAX = 8, FUNCTIONS_MAX = 256 };

struct CUfunc_st {
    uint64_t ffma, dfma;
};

struct driver_hooks driver_hooks;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pid_t started_in;
static atomic_bool is_ready, is_shut_down, is_capturing, is_capture_spoilt;
static char chips[DEVICES_MAX][16];
static int boards[DEVICES_MAX], device_count;
/* Each device's primary context comes first. As in CUDA, a new context may have the address of an old one. */
static struct CUctx_st contexts[CONTEXTS_MAX];
static atomic_ullong last_id;
static _Thread_local CUcontext stack[STACK_MAX];
static _Thread_local int top;

bool has_fault(const char *name)
{
    const char *const fault = getenv("STAND_IN_FAULT");
    return fault && strcmp(fault, name) == 0;
}

bool driver_is_up(void)
{
    return started_in == getpid() && !is_shut_down;
}

void driver_lock(void)
{
    pthread_mutex_lock(&mutex);
}

void driver_unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

CUcontext driver_context(void)
{
    return stack[top];
}

const char *driver_chip(int device)
{
    return chips[boards[device]];
}

int driver_board(int device)
{
    return boards[device];
}

static CUresult driver_state(void)
{
    return is_shut_down                         ? CUDA_ERROR_DEINITIALIZED
           : is_ready && started_in == getpid() ? CUDA_SUCCESS
                                                : CUDA_ERROR_NOT_INITIALIZED;
}

static CUresult context_state(CUcontext context)
{
    return driver_state() ? driver_state()
           : !context     ? CUDA_ERROR_INVALID_CONTEXT
           : context->id  ? CUDA_SUCCESS
                          : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static CUresult call_note(const char *function, bool is_exit, CUresult result)
{
    if (driver_hooks.api_call && driver_is_up())
        driver_hooks.api_call(function, is_exit, result);
    return result;
}

/* Runs `body` between the callbacks, unless `state` is an error. */
#define API_CALL(state, body)                                                                                \
    call_note(__func__, false, CUDA_SUCCESS);                                                                \
    const CUresult result = (state);                                                                         \
    if (result == CUDA_SUCCESS)                                                                              \
        (body);                                                                                              \
    return call_note(__func__, true, result)

static void devices_read(void)
{
    const char *const chosen = getenv("STAND_IN_GPUS");
    const char *text = chosen ? chosen : "GH100";
    const char *const visible = getenv("CUDA_VISIBLE_DEVICES");
    int board_count = 0;
    for (int length;
         board_count < DEVICES_MAX && sscanf(text, "%15[^,]%n", chips[board_count], &length) == 1;) {
        text += length + (text[length] == ',');
        boards[board_count] = board_count;
        board_count++;
    }
    device_count = visible ? 0 : board_count;
    for (const char *digit = visible; digit && *digit; digit++)
        if (*digit >= '0' && *digit < '0' + board_count)
            boards[device_count++] = *digit - '0';
}

static void shut_down(void)
{
    is_shut_down = true;
}

CUresult cuInit(unsigned int flags)
{
    require(flags == 0);
    if (started_in) {
        require(is_ready); /* and not called from InitializeInjection */
        return driver_state();
    }
    devices_read();
    if (device_count == 0)
        return CUDA_ERROR_NO_DEVICE;
    started_in = getpid();
    const char *const injection = getenv("CUDA_INJECTION64_PATH");
    void *const library = injection ? dlopen(injection, RTLD_NOW) : NULL;
    int (*const initialize)(void) = library ? dlsym(library, "InitializeInjection") : NULL;
    require(!injection || (initialize && initialize() == 1));
    /* A handler that the injected library has just registered would come too late. */
    atexit(shut_down);
    is_ready = true;
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = has_fault("old-driver") ? 11080 : 13010;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    *text = error == CUDA_ERROR_LAUNCH_FAILED ? "unspecified launch failure" : "an error";
    return CUDA_SUCCESS;
}

/* Devices. Their handles differ from their numbers, as they may. */

CUresult cuDeviceGetCount(int *count)
{
    *count = device_count;
    return driver_state();
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = 100 + ordinal;
    return ordinal < device_count ? driver_state() : CUDA_ERROR_INVALID_DEVICE;
}

static int ordinal_of(CUdevice device)
{
    require(device >= 100 && device < 100 + device_count);
    return device - 100;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    memset(uuid->bytes, 'a' + boards[ordinal_of(device)], sizeof uuid->bytes);
    return driver_state();
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    ordinal_of(device);
    *value = attribute == CU_DEVICE_ATTRIBUTE_MPS_ENABLED && has_fault("mps");
    return driver_state();
}

/* Contexts */

static void context_create(CUcontext context, int device)
{
    context->device = device;
    context->id = ++last_id;
    if (driver_hooks.context_created)
        driver_hooks.context_created(context);
}

static void context_destroy(CUcontext context)
{
    driver_lock();
    if (driver_hooks.context_destroyed && context->id)
        driver_hooks.context_destroyed(context);
    context->id = 0;
    driver_unlock();
}

static void primary_retain(CUcontext *context, int device)
{
    static pthread_mutex_t retaining = PTHREAD_MUTEX_INITIALIZER;
    *context = &contexts[device];
    pthread_mutex_lock(&retaining);
    contexts[device].retains++;
    if (!contexts[device].id)
        context_create(*context, device);
    pthread_mutex_unlock(&retaining);
}

static void primary_release(CUcontext context)
{
    require(context->retains > 0);
    if (--context->retains == 0)
        context_destroy(context);
}

static CUcontext context_new(int device)
{
    CUcontext context = &contexts[DEVICES_MAX];
    while (context->id)
        context++;
    context_create(context, device);
    return stack[++top] = context;
}

static void work_finish(void)
{
    driver_lock();
    if (driver_hooks.finished)
        driver_hooks.finished(driver_context());
    driver_unlock();
}

static CUresult waiting_state(void)
{
    if (is_capturing)
        is_capture_spoilt = true;
    return is_capturing                ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
           : has_fault("kernel-fault") ? CUDA_ERROR_LAUNCH_FAILED
                                       : context_state(driver_context());
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    API_CALL(driver_state(), primary_retain(context, ordinal_of(device)));
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    API_CALL(driver_state(), primary_release(&contexts[ordinal_of(device)]));
}

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
    API_CALL(driver_state(), context_destroy(&contexts[ordinal_of(device)]));
}

CUresult cuCtxCreate(CUcontext *context, unsigned int flags, CUdevice device)
{
    (void)flags;
    API_CALL(driver_state(), *context = context_new(ordinal_of(device)));
}

CUresult cuCtxDestroy(CUcontext context)
{
    API_CALL(context_state(context), (context_destroy(context), top -= stack[top] == context));
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    API_CALL(driver_state(), *context = driver_context());
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    API_CALL(driver_state(), stack[top] = context);
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    API_CALL(context_state(driver_context()), *device = 100 + driver_context()->device);
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id)
{
    API_CALL(context_state(context), *id = context->id);
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    require(top + 1 < STACK_MAX);
    API_CALL(context_state(context), stack[++top] = context);
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    require(top > 0);
    API_CALL(driver_state(), *context = stack[top--]);
}

CUresult cuCtxSynchronize(void)
{
    API_CALL(waiting_state(), work_finish());
}

/* Work */

static void work_submit(struct gpu_work work)
{
    driver_lock();
    if (driver_hooks.work && !is_capturing)
        driver_hooks.work(driver_context(), &work);
    driver_unlock();
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    API_CALL(context_state(driver_context()), *module = (CUmodule)image);
}

static uint64_t occurrences(const char *text, const char *end, const char *word)
{
    uint64_t count = 0;
    for (; (text = strstr(text, word)) && text < end; text++)
        count++;
    return count;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    static struct CUfunc_st functions[FUNCTIONS_MAX];
    static atomic_int used;
    char entry[64];
    snprintf(entry, sizeof entry, ".entry %s(", name);
    const char *const start = strstr((const char *)module, entry), *const end =
                                                                       start ? strchr(start, '}') : NULL;
    if (!end)
        return CUDA_ERROR_NOT_FOUND;
    *function = &functions[used++ % FUNCTIONS_MAX];
    **function =
        (struct CUfunc_st){occurrences(start, end, "fma.rn.f32"), occurrences(start, end, "fma.rn.f64")};
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned int grid_x, unsigned int grid_y, unsigned int grid_z,
                        unsigned int block_x, unsigned int block_y, unsigned int block_z, unsigned int shared,
                        CUstream stream, void **arguments, void **extra)
{
    (void)shared, (void)stream, (void)extra;
    require(arguments);
    const uint64_t threads = (uint64_t)grid_x * grid_y * grid_z * block_x * block_y * block_z;
    API_CALL(context_state(driver_context()),
             work_submit((struct gpu_work){
                 .threads = threads, .ffma = threads * function->ffma, .dfma = threads * function->dfma}));
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size)
{
    API_CALL(context_state(driver_context()), *address = size);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size)
{
    require(from && size <= to);
    API_CALL(context_state(driver_context()),
             work_submit((struct gpu_work){.copy_direction = 1, .bytes = size}));
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size)
{
    require(to && size <= from);
    API_CALL(context_state(driver_context()),
             work_submit((struct gpu_work){.copy_direction = 2, .bytes = size}));
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    (void)stream, (void)mode;
    is_capture_spoilt = false;
    API_CALL(context_state(driver_context()), is_capturing = true);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    (void)stream;
    is_capturing = false;
    API_CALL(is_capture_spoilt ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS, *graph = NULL);
}
