/* Offers a name to each spelling in turn, the cheapest first. */
#include "components/perf_event/names.h"

#include "components/perf_event/names_parts.h"
#include "os/failure.h"
#include "os/text.h"

#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct perf_lane *naming_add_lane(struct naming *naming, const struct pmu *pmu, uint32_t type)
{
    if (naming->encoding.lane_count == PERF_LANES_MAX) {
        failure_record(PAPI_ENOEVNT,
                       "this CPU has more than %d types of core" REMEDY "name one PMU, as in pmu/event/",
                       PERF_LANES_MAX);
        return NULL;
    }
    struct perf_lane *const lane = &naming->encoding.lanes[naming->encoding.lane_count++];
    *lane = (struct perf_lane){.type = type, .pmu = pmu};
    return lane;
}

void naming_refuse(struct naming *naming, enum tally_failure_kind kind, const char *remedy,
                   const char *format, ...)
{
    if (naming->refusal[0])
        return;
    naming->encoding.refusal_kind = kind;
    naming->encoding.refusal_remedy = remedy;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(naming->refusal, sizeof naming->refusal, format, arguments);
    va_end(arguments);
}

void naming_describe(struct naming *naming, const char *format, ...)
{
    char *const text = naming->native->description;
    const size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, sizeof naming->native->description - length, format, arguments);
    va_end(arguments);
}

int name_visit(name_visitor *visit, void *context, const char *format, ...)
{
    char name[PAPI_MAX_STR_LEN];
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    /* A listed name must come back from its code. */
    return length < (int)sizeof name ? visit(name, context) : PAPI_OK;
}

/* Also true of PMUs such as msr, which count in every mode and refuse a filter. */
static bool lane_is_in_kernel(const struct perf_lane *lane)
{
    if (lane->type == PERF_TYPE_SOFTWARE)
        return lane->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
               lane->config == PERF_COUNT_SW_CPU_MIGRATIONS || lane->config == SW_CGROUP_SWITCHES;
    return lane->type == PERF_TYPE_TRACEPOINT || (lane->pmu && !lane->pmu->core);
}

static int lanes_finish(struct naming *naming)
{
    struct perf_encoding *const encoding = &naming->encoding;
    for (struct perf_lane *lane = encoding->lanes; lane < encoding->lanes + encoding->lane_count; lane++) {
        if (lane->type == PERF_TYPE_SOFTWARE || lane->type == PERF_TYPE_TRACEPOINT)
            lane->pmu = NULL;
        encoding->in_kernel |= lane_is_in_kernel(lane);
        if (!lane->pmu)
            continue;
        const int result = lane->pmu->core ? arm_check(naming, lane) : energy_check(naming, lane->pmu);
        if (result != PAPI_OK)
            return result;
    }
    const struct pmu *const first = encoding->lanes[0].pmu;
    if (first && first->core && encoding->lane_count < pmu_core_count())
        naming_describe(naming, " Counts only while on the cores of %s%s.", first->name,
                        encoding->lane_count > 1 ? " and some others" : "");
    return PAPI_OK;
}

static int naming_finish(struct naming *naming)
{
    struct native *const native = naming->native;
    if (naming->system_wide)
        native->location = PAPI_LOCATION_UNCORE;
    if (naming->encoding.scale != 0)
        native->data_type = PAPI_DATATYPE_FP64;
    int result = modifiers_finish(naming);
    if (result != PAPI_OK || native->formula || (result = lanes_finish(naming)) != PAPI_OK)
        return result;
    const size_t size = naming->refusal[0] ? strlen(naming->refusal) + 1 : 0;
    struct perf_encoding *const encoding = malloc(sizeof *encoding + size);
    if (!encoding)
        return fail_memory();
    *encoding = naming->encoding;
    if (size)
        encoding->refusal = memcpy(encoding + 1, naming->refusal, size);
    native->encoding = encoding;
    return PAPI_OK;
}

static int name_read(struct naming *naming, const char *name)
{
    int result;
    if (!naming->system_wide && ((result = generic_read(naming, name)) != NAME_UNKNOWN ||
                                 (result = raw_read(naming, name)) != NAME_UNKNOWN))
        return result;
    if ((result = pmus_ready()) != PAPI_OK)
        return result;
    /* libpfm4 files the kernel's aliases and tracepoints under this prefix too. */
    const char *const unprefixed = text_after(name, "perf::");
    if (!unprefixed && (result = sysfs_read(naming, name)) != NAME_UNKNOWN)
        return result;
    if ((result = alias_read(naming, unprefixed ? unprefixed : name)) != NAME_UNKNOWN)
        return result;
    if (!unprefixed && ((result = energy_read(naming, name)) != NAME_UNKNOWN ||
                        (result = libpfm_read(naming, name)) != NAME_UNKNOWN))
        return result;
    return naming->system_wide ? NAME_UNKNOWN : tracepoint_read(naming, unprefixed ? unprefixed : name);
}

int sysfs_event_resolve(struct native *native, bool system_wide)
{
    struct naming naming = {.native = native, .system_wide = system_wide, .encoding.cpu = -1};
    const int result = name_read(&naming, native->name);
    return result == PAPI_OK ? naming_finish(&naming) : result;
}

int sysfs_events_list(bool system_wide, name_visitor *visit, void *context)
{
    int result = pmus_ready();
    if (result == PAPI_OK)
        result = aliases_list(system_wide, visit, context);
    if (result == PAPI_OK)
        result = files_list(system_wide, visit, context);
    return result == PAPI_OK ? libpfm_list(system_wide, visit, context) : result;
}

int perf_names_resolve(struct native *native)
{
    return sysfs_event_resolve(native, false);
}

int perf_names_list(name_visitor *visit, void *context)
{
    int result = generic_list(false, visit, context);
    if (result == PAPI_OK && pmu_core_count() > 0)
        result = generic_list(true, visit, context);
    return result == PAPI_OK ? sysfs_events_list(false, visit, context) : result;
}

int perf_names_list_unprobed(name_visitor *visit, void *context)
{
    const int result = pmu_core_count() > 0 ? PAPI_OK : generic_list(true, visit, context);
    return result == PAPI_OK ? tracepoints_list(visit, context) : result;
}

int perf_names_list_masks(const struct native *native, name_visitor *visit, void *context)
{
    const int result = generic_list_masks(native->name, visit, context);
    return result == PAPI_OK ? libpfm_list_masks(native->name, visit, context) : result;
}

const char *perf_names_hint(const char *name)
{
    if (files_fault(name)[0] || pmu_core_count() == 0 || libpfm_ready())
        return files_fault(name);
    return "; vendors' event names need libpfm4 (libpfm.so.4), or their list in $TALLY_EVENT_FILES";
}

bool perf_names_has_table(const char *name)
{
    return libpfm_has_table(name);
}

void perf_names_shutdown(void)
{
    arm_forget();
    files_forget();
    libpfm_forget();
}
