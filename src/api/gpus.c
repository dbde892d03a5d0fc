/* The entry points that describe NVIDIA's chips. */
#include "api/api.h"
#include "components/cuda/survey.h"
#include "os/lock.h"

int tally_gpu_chip(int index, const char **name)
{
    if (!name)
        return api_result(fail_null(name));
    lock_take(LOCK_CATALOG);
    const int result = survey_chip(index, name);
    lock_release(LOCK_CATALOG);
    /* The end of a list is an answer, which PAPI_set_debug does not print. */
    return result == PAPI_ENOEVNT ? result : api_result(result);
}

int tally_gpu_metric(const char *chip, int index, struct tally_gpu_metric *metric)
{
    if (!chip || !metric)
        return api_result(chip ? fail_null(metric) : fail_null(chip));
    struct tally_gpu_metric whole;
    lock_take(LOCK_CATALOG);
    int result = survey_metric(chip, index, &whole);
    lock_release(LOCK_CATALOG);
    if (result == PAPI_OK && !api_fill_sized(metric, &whole, sizeof whole))
        result =
            fail(PAPI_EINVAL, "the size of `metric` is not set" REMEDY "set metric.size to sizeof metric");
    return result == PAPI_ENOEVNT ? result : api_result(result);
}

int tally_gpu_passes(const char *chip, const char *const *names, int count)
{
    if (!chip || !names)
        return api_result(chip ? fail_null(names) : fail_null(chip));
    for (int i = 0; i < count; i++)
        if (!names[i])
            return api_result(fail_null(names[i]));
    lock_take(LOCK_CATALOG);
    const int result = survey_passes(chip, names, count);
    lock_release(LOCK_CATALOG);
    return api_result(result);
}
