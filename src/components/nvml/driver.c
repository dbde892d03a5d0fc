#include "components/nvml/driver.h"

#include "os/failure.h"
#include "os/local.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#define LIBRARY "libnvidia-ml.so.1"

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NO_PERMISSION = 4, FUNCTION_NOT_FOUND = 13 };
enum { STATE_UNKNOWN = 32, DEVICES_MAX = 256 };

/* The forms of NVML's queries. */
enum form {
    ONE,        /* (device, unsigned *) */
    ONE_WIDE,   /* (device, unsigned long long *) */
    CHOSEN,     /* (device, int part, unsigned *) */
    TWO,        /* (device, unsigned *, unsigned *) */
    STRUCT,     /* (device, struct of two unsigned *) */
    STRUCT_WIDE /* (device, struct of three unsigned long long *) */
};

static const struct query {
    char function[48];
    enum form form;
    int part;
} queries[GPU_QUANTITIES] = {
    [GPU_POWER] = {"nvmlDeviceGetPowerUsage", ONE, 0},
    [GPU_ENERGY] = {"nvmlDeviceGetTotalEnergyConsumption", ONE_WIDE, 0},
    [GPU_POWER_LIMIT] = {"nvmlDeviceGetPowerManagementLimit", ONE, 0},
    [GPU_POWER_LIMIT_MIN] = {"nvmlDeviceGetPowerManagementLimitConstraints", TWO, 0},
    [GPU_POWER_LIMIT_MAX] = {"nvmlDeviceGetPowerManagementLimitConstraints", TWO, 1},
    [GPU_BUSY] = {"nvmlDeviceGetUtilizationRates", STRUCT, 0},
    [GPU_MEMORY_BUSY] = {"nvmlDeviceGetUtilizationRates", STRUCT, 1},
    [GPU_MEMORY_TOTAL] = {"nvmlDeviceGetMemoryInfo", STRUCT_WIDE, 0},
    [GPU_MEMORY_FREE] = {"nvmlDeviceGetMemoryInfo", STRUCT_WIDE, 1},
    [GPU_MEMORY_USED] = {"nvmlDeviceGetMemoryInfo", STRUCT_WIDE, 2},
    [GPU_GRAPHICS_CLOCK] = {"nvmlDeviceGetClockInfo", CHOSEN, 0},
    [GPU_SM_CLOCK] = {"nvmlDeviceGetClockInfo", CHOSEN, 1},
    [GPU_MEMORY_CLOCK] = {"nvmlDeviceGetClockInfo", CHOSEN, 2},
    [GPU_GRAPHICS_CLOCK_MAX] = {"nvmlDeviceGetMaxClockInfo", CHOSEN, 0},
    [GPU_SM_CLOCK_MAX] = {"nvmlDeviceGetMaxClockInfo", CHOSEN, 1},
    [GPU_MEMORY_CLOCK_MAX] = {"nvmlDeviceGetMaxClockInfo", CHOSEN, 2},
    [GPU_TEMPERATURE] = {"nvmlDeviceGetTemperature", CHOSEN, 0},
    [GPU_FAN] = {"nvmlDeviceGetFanSpeed", ONE, 0},
    [GPU_STATE] = {"nvmlDeviceGetPerformanceState", ONE, 0},
};

static struct {
    int (*init)(void);
    int (*shutdown)(void);
    const char *(*explain)(int status);
    int (*count)(unsigned *count);
    int (*find)(unsigned index, void **device);
    int (*name)(void *device, char *name, unsigned size);
    int (*limit_power)(void *device, unsigned milliwatts);
    void *queries[GPU_QUANTITIES]; /* NULL where the driver is too old */
} nvml;

/* A start of NVML, and its handles, serve only the process that made it. */
static _Atomic pid_t started_in;
static void *_Atomic devices[DEVICES_MAX];

/* NVML takes locks, so a signal handler must not enter it on a thread that is already inside. */
static THREAD_LOCAL volatile sig_atomic_t inside;

static int status_explain(int status, const char *what)
{
    if (status == SUCCESS)
        return PAPI_OK;
    if (status == NOT_SUPPORTED || status == FUNCTION_NOT_FOUND)
        return fail(PAPI_ENOEVNT, "this GPU or its driver does not provide %s", what);
    if (status == NO_PERMISSION)
        return fail(PAPI_EPERM, "NVIDIA's driver refuses %s to this user" REMEDY "run as root", what);
    return fail(PAPI_ECLOST, "NVIDIA's driver gives no answer for %s: %s", what, nvml.explain(status));
}

/* The library is never unloaded: it may have started threads. */
static int library_load(void)
{
    const char *const chosen = secure_getenv("PAPI_NVML_MAIN");
    void *const library = dlopen(chosen && *chosen ? chosen : LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fail(PAPI_ENOSUPP,
                    "%.300s; it comes with NVIDIA's driver, and a container must be given the GPUs",
                    dlerror());
    nvml.init = dlsym(library, "nvmlInit_v2");
    nvml.shutdown = dlsym(library, "nvmlShutdown");
    nvml.explain = dlsym(library, "nvmlErrorString");
    nvml.count = dlsym(library, "nvmlDeviceGetCount_v2");
    nvml.find = dlsym(library, "nvmlDeviceGetHandleByIndex_v2");
    nvml.name = dlsym(library, "nvmlDeviceGetName");
    nvml.limit_power = dlsym(library, "nvmlDeviceSetPowerManagementLimit");
    for (int i = 0; i < GPU_QUANTITIES; i++)
        nvml.queries[i] = dlsym(library, queries[i].function);
    if (!nvml.init || !nvml.shutdown || !nvml.explain || !nvml.count || !nvml.find || !nvml.name)
        return fail(PAPI_ENOSUPP,
                    LIBRARY " lacks the functions that list GPUs" REMEDY "install a newer NVIDIA driver");
    return PAPI_OK;
}

/* Returns the number of GPUs. */
static int driver_start(void)
{
    unsigned count = 0;
    int status = nvml.init();
    if (status == SUCCESS && (status = nvml.count(&count)) != SUCCESS)
        nvml.shutdown();
    if (status != SUCCESS)
        return fail(status == NO_PERMISSION ? PAPI_EPERM : PAPI_ENOSUPP,
                    "NVIDIA's management library did not start: %s" REMEDY "`nvidia-smi` must work first",
                    nvml.explain(status));
    started_in = getpid();
    return count < DEVICES_MAX ? (int)count : DEVICES_MAX;
}

int driver_open(void)
{
    const int result = library_load();
    return result == PAPI_OK ? driver_start() : result;
}

void driver_close(void)
{
    if (started_in == getpid())
        nvml.shutdown();
    started_in = 0;
}

int gpu_open(int index)
{
    const int result = started_in == getpid() ? PAPI_OK : driver_start();
    if (result < 0)
        return result;
    void *device;
    const int status = nvml.find(index, &device);
    if (status == SUCCESS)
        devices[index] = device;
    return status_explain(status, "a GPU");
}

int gpu_name(int index, char name[GPU_NAME_SIZE])
{
    return status_explain(nvml.name(devices[index], name, GPU_NAME_SIZE), "a GPU's name");
}

static int query_run(const struct query *query, void *function, void *device, uint64_t *value)
{
    unsigned narrow[2] = {0};
    unsigned long long wide[3] = {0};
    int status;
    if (query->form == ONE_WIDE || query->form == STRUCT_WIDE) {
        status = ((int (*)(void *, void *))function)(device, wide);
        *value = wide[query->part];
    } else if (query->form == CHOSEN) {
        status = ((int (*)(void *, int, unsigned *))function)(device, query->part, narrow);
        *value = narrow[0];
    } else {
        status = query->form == TWO
                     ? ((int (*)(void *, unsigned *, unsigned *))function)(device, &narrow[0], &narrow[1])
                     : ((int (*)(void *, void *))function)(device, narrow);
        *value = narrow[query->part];
    }
    return status;
}

int gpu_read(int index, enum gpu_quantity quantity, const char *what, uint64_t *value)
{
    if (!nvml.queries[quantity])
        return status_explain(FUNCTION_NOT_FOUND, what);
    if (inside)
        return fail_as(WRONG_STATE, PAPI_ECNFLCT,
                       "%s cannot be read by a signal handler that interrupts another such read", what);
    const int saved = errno;
    inside = true;
    int status = query_run(&queries[quantity], nvml.queries[quantity], devices[index], value);
    inside = false;
    errno = saved;
    if (status == SUCCESS && quantity == GPU_STATE && *value == STATE_UNKNOWN)
        status = NOT_SUPPORTED;
    return status_explain(status, what);
}

int gpu_limit_power(int index, const char *what, uint64_t milliwatts)
{
    int status = !nvml.limit_power ? FUNCTION_NOT_FOUND : INVALID_ARGUMENT;
    if (nvml.limit_power && milliwatts <= UINT_MAX) {
        inside = true;
        status = nvml.limit_power(devices[index], (unsigned)milliwatts);
        inside = false;
    }
    if (status == INVALID_ARGUMENT)
        return fail(PAPI_EINVAL, "%s must lie between its _constraint_min and _constraint_max events, in mW",
                    what);
    return status_explain(status, what);
}
