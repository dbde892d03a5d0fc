#include "components/cuda/config.h"

#include "components/cuda/exit.h"
#include "components/cuda/libraries.h"
#include "os/failure.h"

#include <stdlib.h>

int chip_host_open(const struct chip_identity *chip, void **host)
{
    *host = NULL;
    if (cuda_has_exited())
        return cuda_exit_check();
    struct cupti_host opening =
        PARAMETERS(cupti_host, host, .chip = chip->name, .availability = chip->availability);
    const int result = libcupti.host_open(&opening);
    *host = result ? NULL : opening.host;
    if (!result || result == RESULT_OUT_OF_MEMORY)
        return libcupti_check(result, "load the chip's metrics");
    return fail(PAPI_ENOSUPP,
                "CUPTI is too old for the %s, or lacks its libnvperf_host.so: %.300s gives error %d" REMEDY
                "set PAPI_CUDA_ROOT to a whole toolkit that is newer than the GPU",
                chip->name, libcupti_path(), result);
}

void chip_host_close(void *host)
{
    if (host && !cuda_has_exited())
        libcupti.host_close(&PARAMETERS(cupti_object, object, .object = host));
}

static int metrics_add(const struct chip_identity *chip, void *host, const char *const *names, int count)
{
    const int result = libcupti.add_metrics(
        &PARAMETERS(cupti_add_metrics, count, .host = host, .names = names, .count = count));
    if (result == RESULT_NOT_SUPPORTED && count > 1)
        return fail(PAPI_EMULPASS, "CUPTI does not count a link's metrics beside the chip's own" REMEDY
                                   "count them in separate runs");
    if (result && result != RESULT_OUT_OF_MEMORY && count == 1 && chip->availability)
        return fail(PAPI_ENOEVNT,
                    "this GPU does not offer " THE_EVENT ", as when MIG instances share its unit" REMEDY
                    "use a whole GPU, or a MIG instance that has its memory to itself",
                    names[0]);
    return libcupti_check(result, "schedule the metrics");
}

static int image_make(struct gpu_config *config)
{
    struct cupti_config_image image = PARAMETERS(cupti_config_image, image_size, .host = config->host);
    int result = libcupti.config_size(&image);
    if (!result && !(config->image = malloc(image.image_size)))
        return fail_memory();
    config->image_size = image.image_size;
    image = PARAMETERS(cupti_config_image, image, .host = config->host, .image_size = config->image_size,
                       .image = config->image);
    struct cupti_passes passes =
        PARAMETERS(cupti_passes, passes, .image_size = config->image_size, .image = config->image);
    if (!result && !(result = libcupti.config_image(&image)))
        result = libcupti.passes(&passes);
    config->passes = (int)passes.passes;
    return libcupti_check(result, "schedule the metrics");
}

int gpu_config_make(const struct chip_identity *chip, const char *const *names, int count,
                    struct gpu_config *config)
{
    *config = (struct gpu_config){0};
    int result = chip_host_open(chip, &config->host);
    if (result == PAPI_OK && (result = metrics_add(chip, config->host, names, count)) == PAPI_OK)
        result = image_make(config);
    static atomic_bool is_armed;
    cuda_exit_arm(&is_armed);
    if (result != PAPI_OK)
        gpu_config_free(config);
    return result;
}

void gpu_config_free(struct gpu_config *config)
{
    chip_host_close(config->host);
    free(config->image);
    *config = (struct gpu_config){0};
}

int gpu_config_passes(const struct chip_identity *chip, const char *const *names, int count)
{
    struct gpu_config config;
    const int result = gpu_config_make(chip, names, count, &config), passes = config.passes;
    gpu_config_free(&config);
    return result == PAPI_OK ? passes : result;
}
