#include "nvml_stand_in.h"

#include <stdio.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum { OK, UNINITIALIZED, INVALID_ARGUMENT, NOT_SUPPORTED, NO_PERMISSION, GPU_IS_LOST = 15 };

struct stand_in stand_in;

static const struct gpu {
    const char *name;
    bool modern;
} gpus[] = {{"NVIDIA H100 80GB HBM3", true}, {NULL, false}, {"Quadro K620", false}};

struct utilization {
    unsigned gpu, memory;
};

struct memory {
    unsigned long long total, free, used;
};

static int status(bool supported)
{
    if (!stand_in.users || stand_in.process != getpid())
        return UNINITIALIZED;
    return stand_in.lost ? GPU_IS_LOST : supported ? OK : NOT_SUPPORTED;
}

int nvmlInit_v2(void)
{
    stand_in.process = getpid();
    stand_in.users += stand_in.init_status == OK;
    return stand_in.init_status;
}

int nvmlShutdown(void)
{
    stand_in.users--;
    return OK;
}

const char *nvmlErrorString(int code)
{
    return code == GPU_IS_LOST ? "GPU is lost" : "Driver Not Loaded";
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = sizeof gpus / sizeof *gpus;
    return status(true);
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const struct gpu **gpu)
{
    *gpu = &gpus[index];
    return gpus[index].name ? status(true) : NO_PERMISSION;
}

int nvmlDeviceGetName(const struct gpu *gpu, char *name, unsigned size)
{
    snprintf(name, size, "%s", gpu->name);
    return status(true);
}

int nvmlDeviceGetPowerUsage(const struct gpu *gpu, unsigned *milliwatts)
{
    if (stand_in.during_power)
        stand_in.during_power();
    *milliwatts = stand_in.power ? stand_in.power : 71500;
    return status(gpu->modern);
}

int nvmlDeviceGetTotalEnergyConsumption(const struct gpu *gpu, unsigned long long *millijoules)
{
    *millijoules = stand_in.energy;
    return status(gpu->modern);
}

int nvmlDeviceGetPowerManagementLimit(const struct gpu *gpu, unsigned *milliwatts)
{
    *milliwatts = stand_in.limit;
    return status(gpu->modern);
}

int nvmlDeviceGetPowerManagementLimitConstraints(const struct gpu *gpu, unsigned *least, unsigned *most)
{
    *least = 200000;
    *most = 700000;
    return status(gpu->modern);
}

int nvmlDeviceSetPowerManagementLimit(const struct gpu *gpu, unsigned milliwatts)
{
    if (!stand_in.root)
        return NO_PERMISSION;
    if (milliwatts < 200000 || milliwatts > 700000)
        return INVALID_ARGUMENT;
    stand_in.limit = milliwatts;
    return status(gpu->modern);
}

int nvmlDeviceGetUtilizationRates(const struct gpu *gpu, struct utilization *rates)
{
    *rates = (struct utilization){.gpu = 93, .memory = 41};
    return status(gpu->modern);
}

int nvmlDeviceGetMemoryInfo(const struct gpu *gpu, struct memory *memory)
{
    *memory = (struct memory){.total = 80ULL << 30, .free = 70ULL << 30, .used = 10ULL << 30};
    return status(gpu->modern);
}

int nvmlDeviceGetClockInfo(const struct gpu *gpu, int clock, unsigned *megahertz)
{
    *megahertz = clock == 0 ? 1755 : clock == 1 ? 1760 : 2619;
    return status(gpu->modern);
}

/* nvmlDeviceGetMaxClockInfo is left out, as from a driver that is too old to have it. */

int nvmlDeviceGetTemperature(const struct gpu *gpu, int sensor, unsigned *degrees)
{
    *degrees = gpu->modern ? 58 : 39;
    return sensor == 0 ? status(true) : INVALID_ARGUMENT;
}

int nvmlDeviceGetFanSpeed(const struct gpu *gpu, unsigned *percent)
{
    *percent = 34;
    return status(!gpu->modern);
}

int nvmlDeviceGetPerformanceState(const struct gpu *gpu, int *state)
{
    *state = gpu->modern ? 2 : 32;
    return status(true);
}
