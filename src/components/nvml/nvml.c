/* The nvml component: power, energy, load, memory, clocks and temperature of each NVIDIA GPU. */
#include "components/meter/meters.h"
#include "components/nvml/driver.h"
#include "os/failure.h"

#include <stdio.h>
#include <string.h>

EVENT_TABLE_DEFINE(events);

static const struct {
    char name[40], units[12], meaning[80];
} quantities[GPU_QUANTITIES] = {
    [GPU_POWER] = {"power", "mW",
                   "Power drawn by the whole board, over the last second on GPUs after the A100"},
    [GPU_ENERGY] = {"total_energy_consumption", "mJ", "Energy used by the whole board"},
    [GPU_POWER_LIMIT] = {"power_management_limit", "mW", "Power above which the driver slows the board"},
    [GPU_POWER_LIMIT_MIN] = {"power_management_limit_constraint_min", "mW", "Lowest power limit allowed"},
    [GPU_POWER_LIMIT_MAX] = {"power_management_limit_constraint_max", "mW", "Highest power limit allowed"},
    [GPU_BUSY] = {"gpu_utilization", "%", "Share of the driver's last sampling period with a kernel running"},
    [GPU_MEMORY_BUSY] = {"memory_utilization", "%",
                         "Share of the driver's last sampling period with memory busy"},
    [GPU_MEMORY_TOTAL] = {"total_memory", "bytes", "Memory installed"},
    [GPU_MEMORY_FREE] = {"unallocated_memory", "bytes", "Memory free"},
    [GPU_MEMORY_USED] = {"allocated_memory", "bytes", "Memory allocated, or reserved by the driver"},
    [GPU_GRAPHICS_CLOCK] = {"graphics_clock", "MHz", "Graphics clock"},
    [GPU_SM_CLOCK] = {"sm_clock", "MHz", "Multiprocessor clock"},
    [GPU_MEMORY_CLOCK] = {"memory_clock", "MHz", "Memory clock"},
    [GPU_GRAPHICS_CLOCK_MAX] = {"graphics_max_clock", "MHz", "Highest graphics clock"},
    [GPU_SM_CLOCK_MAX] = {"sm_max_clock", "MHz", "Highest multiprocessor clock"},
    [GPU_MEMORY_CLOCK_MAX] = {"memory_max_clock", "MHz", "Highest memory clock"},
    [GPU_TEMPERATURE] = {"temperature", "degrees C", "Temperature of the die"},
    [GPU_FAN] = {"fan_speed", "%", "Speed that the fan is set to"},
    [GPU_STATE] = {"pstate", "", "Performance state, from 0 (fastest) to 15"},
};

static int gpu_prepare(const struct meter_source *source)
{
    return gpu_open(source->gpu.index);
}

static int gpu_get(const struct meter_source *source, int fd, uint64_t *number)
{
    (void)fd;
    return gpu_read(source->gpu.index, source->gpu.quantity, source->place, number);
}

static int gpu_put(const struct meter_source *source, uint64_t number)
{
    return gpu_limit_power(source->gpu.index, source->place, number);
}

static const struct meter_source_type source_gpu = {.open = gpu_prepare, .read = gpu_get, .write = gpu_put};

static void quantity_offer(int index, const char *model, enum gpu_quantity quantity)
{
    struct meter_source source = {.type = &source_gpu, .gpu = {.index = index, .quantity = quantity}};
    snprintf(source.place, sizeof source.place, "device_%d:%s", index, quantities[quantity].name);
    if (source_try(&source) != PAPI_OK)
        return;
    struct event_spec spec = {
        .units = quantities[quantity].units,
        .data_type = PAPI_DATATYPE_UINT64,
        .role = quantity == GPU_ENERGY  ? TALLY_ROLE_ENERGY
                : quantity == GPU_POWER ? TALLY_ROLE_POWER
                                        : TALLY_ROLE_NONE,
        .gauge = quantity != GPU_ENERGY,
        .writable = quantity == GPU_POWER_LIMIT,
    };
    snprintf(spec.name, sizeof spec.name, "%.64s:%s", model, source.place);
    snprintf(spec.description, sizeof spec.description, "%s, on GPU %d", quantities[quantity].meaning, index);
    meter_offer(&events, &spec, &source, 1);

    /* Without the model, one name serves on every machine. */
    snprintf(spec.name, sizeof spec.name, "%s", source.place);
    spec.unlisted = true;
    meter_offer(&events, &spec, &source, 1);
}

static int nvml_init(void)
{
    const int count = driver_open();
    if (count < 0)
        return count;
    for (int index = 0; index < count; index++) {
        char model[GPU_NAME_SIZE];
        /* A batch system may keep some GPUs from this job. */
        if (gpu_open(index) != PAPI_OK || gpu_name(index, model) != PAPI_OK)
            continue;
        for (char *space = model; (space = strchr(space, ' '));)
            *space = '_';
        for (enum gpu_quantity quantity = 0; quantity < GPU_QUANTITIES; quantity++)
            quantity_offer(index, model, quantity);
    }
    const int result = event_table_finish(
        &events, events.entries.count
                     ? PAPI_OK
                     : fail(PAPI_ENOSUPP, "NVIDIA's driver shows no GPU that this process may use" REMEDY
                                          "see what `nvidia-smi -L` lists"));
    if (result != PAPI_OK)
        driver_close();
    return result;
}

static void nvml_shutdown(void)
{
    events_free();
    driver_close();
}

static bool nvml_claims(const char *name)
{
    return strncasecmp(name, "device_", 7) == 0 || strcasestr(name, ":device_");
}

static void nvml_facts(const struct native *native, const struct target *target,
                       struct tally_event_facts *facts)
{
    (void)native, (void)target;
    facts->scope = TALLY_SCOPE_DEVICE;
}

const struct component nvml_component = {
    .name = "nvml",
    .short_name = "nvml",
    .description = "Power, energy, load, memory, clocks and temperature of NVIDIA GPUs",
    .init = nvml_init,
    .shutdown = nvml_shutdown,
    .claims = nvml_claims,
    .facts = nvml_facts,
    .resolve = events_resolve,
    .list = events_list,
    METER_OPERATIONS,
    .unsafe_in_handlers = true,
};
