#include "components/cuda/events.h"

#include "components/cuda/devices.h"
#include "components/cuda/presets.h"
#include "os/failure.h"
#include "os/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    char name[16], unit[8], description[80];
} activities[ACTIVITIES] = {
    [ACTIVITY_KERNELS] = {"kernel_launches", "", "Kernels that the host launched, alone or in graphs"},
    [ACTIVITY_KERNEL_TIME] = {"kernel_time", "ns", "Time that kernels ran, added up even where they overlap"},
    [ACTIVITY_BYTES] = {"bytes_copied", "bytes", "Bytes in CUDA's memory copies, in every direction"},
    [ACTIVITY_BYTES_TO_DEVICE] = {"bytes_to_device", "bytes", "Bytes copied from the host's memory"},
    [ACTIVITY_BYTES_TO_HOST] = {"bytes_to_host", "bytes", "Bytes copied to the host's memory"},
    [ACTIVITY_COPY_TIME] = {"copy_time", "ns", "Time that copies took, added up even where they overlap"},
};

bool cuda_events_claim(const char *name)
{
    return cuda_name_is_metric(name) || (text_after(name, "PAPI_CUDA_") && strchr(name, ':'));
}

static enum gpu_activity activity_find(const char *name)
{
    enum gpu_activity activity = ACTIVITIES - 1;
    while (activity > ACTIVITY_NONE && !text_same(name, activities[activity].name))
        activity--;
    return activity;
}

static int encoding_set(struct native *native, struct cuda_event event, const char *metric)
{
    snprintf(event.term.metric, sizeof event.term.metric, "%s", metric);
    if (!(native->encoding = malloc(sizeof event)))
        return fail_memory();
    memcpy(native->encoding, &event, sizeof event);
    return PAPI_OK;
}

static int formula_set(struct native *native, const char *formula)
{
    return (native->formula = strdup(formula)) ? PAPI_OK : fail_memory();
}

static int activity_resolve(struct native *native, const struct cuda_name *name, enum gpu_activity activity)
{
    char where[24] = "all GPUs";
    if (name->device >= 0)
        snprintf(where, sizeof where, "GPU %d", name->device);
    snprintf(native->description, sizeof native->description, "%s, on %s", activities[activity].description,
             where);
    snprintf(native->units, sizeof native->units, "%s", activities[activity].unit);
    const struct gpu_term term = {
        .device = name->device >= 0 ? name->device : GPU_ALL, .activity = activity, .is_real = name->is_real};
    return encoding_set(native, (struct cuda_event){.term = term}, activities[activity].name);
}

static int chip_of(int device, const struct gpu_chip **chip)
{
    const struct chip_identity *identity;
    const int result = device_chip(device, &identity);
    return result == PAPI_OK ? chip_open(identity->name, chip) : result;
}

/* `name` has a device. */
static int resolve_on(struct native *native, const struct cuda_name *name)
{
    const struct gpu_chip *chip;
    struct metric_meaning meaning;
    const int preset = cuda_preset_find(name->base);
    int result = chip_of(name->device, &chip);
    if (result == PAPI_OK)
        result = preset >= 0 ? cuda_preset_formula(chip, preset, name->device, meaning.formula)
                             : meaning_find(chip, name, &meaning);
    if (result != PAPI_OK)
        return result;
    snprintf(native->description, sizeof native->description, "%s. It counts on GPU %d.",
             preset >= 0 ? cuda_presets[preset].description : meaning.description, name->device);
    snprintf(native->units, sizeof native->units, "%s", preset >= 0 ? "" : meaning.unit);
    if (*meaning.formula)
        return formula_set(native, meaning.formula);
    const struct gpu_term term = {.device = name->device, .is_real = name->is_real};
    return encoding_set(native, (struct cuda_event){term, meaning.refusal}, meaning.metric);
}

/* As in PAPI, a name with no device is for the first GPU that has it. If none has, the first objection
 * stands. */
static int resolve_on_first(struct native *native, struct cuda_name *name)
{
    struct failure objection = {.code = PAPI_OK};
    for (name->device = 0; name->device < devices_count(); name->device++) {
        const int result = resolve_on(native, name);
        if (result == PAPI_OK || result_is_shortage(result))
            return result;
        if (result != NAME_UNKNOWN && !objection.code)
            failure_save(&objection);
    }
    return objection.code ? failure_restore(&objection) : NAME_UNKNOWN;
}

int cuda_events_resolve(struct native *native)
{
    struct cuda_name name;
    const int result = cuda_name_parse(native->name, &name);
    if (result != PAPI_OK)
        return result;
    const enum gpu_activity activity = activity_find(name.base);
    const bool is_metric = cuda_name_is_metric(name.base);
    if (!is_metric && !activity && cuda_preset_find(name.base) < 0)
        return NAME_UNKNOWN;
    if (!is_metric && ((name.stat && name.stat != STAT_SUM) || *name.submetric))
        return fail_as(UNKNOWN_EVENT, PAPI_ENOEVNT,
                       THE_EVENT " has only a sum" REMEDY "give it at most :device=", name.base);
    if (name.device >= devices_count())
        return fail_as(UNKNOWN_EVENT, PAPI_ENOEVNT,
                       "there is no GPU %d: this process sees %d" REMEDY
                       "devices are numbered from 0, after CUDA_VISIBLE_DEVICES",
                       name.device, devices_count());
    native->data_type = name.is_real ? PAPI_DATATYPE_FP64 : PAPI_DATATYPE_INT64;
    if (activity)
        return activity_resolve(native, &name, activity);
    return name.device >= 0 ? resolve_on(native, &name) : resolve_on_first(native, &name);
}

int cuda_events_preset(int preset, const char **formula)
{
    static char text[CUDA_FORMULA_SIZE];
    struct cuda_name name = {0};
    struct native native = {0};
    snprintf(name.base, sizeof name.base, "%s", cuda_presets[preset].name);
    const int result = resolve_on_first(&native, &name);
    snprintf(text, sizeof text, "%s", native.formula ? native.formula : "");
    free(native.formula);
    free(native.encoding);
    *formula = text;
    return result;
}

static int chip_list(const struct gpu_chip *chip, name_visitor *visit, void *context)
{
    int result = PAPI_OK;
    for (int row = 0; row < chip->metrics.count && result == PAPI_OK; row++)
        if (metric_adds_up(chip->metrics.rows[row].item))
            result = visit(chip->metrics.rows[row].name, context);
    return result;
}

/* Only the first GPU with each chip is tried, since that takes a context. */
int cuda_events_list(name_visitor *visit, void *context)
{
    int result = PAPI_OK, listed_count = 0;
    for (enum gpu_activity activity = ACTIVITY_KERNELS; activity < ACTIVITIES && result == PAPI_OK;
         activity++)
        result = visit(activities[activity].name, context);
    const struct gpu_chip *listed[CUDA_DEVICES_MAX];
    for (int device = 0; device < devices_count() && result == PAPI_OK; device++) {
        const struct chip_identity *identity;
        if (chip_of(device, &listed[listed_count]) != PAPI_OK)
            continue;
        int first = 0;
        while (listed[first] != listed[listed_count])
            first++;
        if (first == listed_count && device_probe(device, NULL, &identity) == PAPI_OK)
            result = chip_list(listed[listed_count++], visit, context);
    }
    return result;
}

int cuda_events_list_masks(const struct native *native, name_visitor *visit, void *context)
{
    struct cuda_name name;
    char mask[CUDA_BASE_SIZE + 32];
    int result = cuda_name_parse(native->name, &name);
    const bool is_metric = cuda_name_is_metric(name.base);
    for (int i = 0; is_metric && i < 2 && result == PAPI_OK; i++) {
        snprintf(mask, sizeof mask, "%s:stat=%s", name.base, cuda_stat_word(i ? STAT_SUM : STAT_AVG));
        result = visit(mask, context);
    }
    /* One stands for all, as in PAPI's list. */
    snprintf(mask, sizeof mask, "%s:device=0", name.base);
    return result == PAPI_OK ? visit(mask, context) : result;
}
