/* The topdown component: how an Intel core's pipeline slots were spent, in percent.
 *
 * The kernel turns the CPU's 8-bit fractions into counts of slots, so each metric is a formula
 * over those. They are read by system call: rdpmc would race with the kernel's resets. */
#include "components/perf_event/counters.h"
#include "components/perf_event/names.h"
#include "os/failure.h"
#include "os/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each is the kernel's event `whole`, less `part` if there is one. */
static const struct topdown_metric {
    char name[32], whole[16], part[16];
    int level;
    char meaning[72];
} metrics[] = {
    {"TOPDOWN_RETIRING_PERC", "retiring", "", 1, "did work that was kept"},
    {"TOPDOWN_BAD_SPEC_PERC", "bad-spec", "", 1, "went to work that was thrown away"},
    {"TOPDOWN_FE_BOUND_PERC", "fe-bound", "", 1, "stayed empty because no instruction was ready"},
    {"TOPDOWN_BE_BOUND_PERC", "be-bound", "", 1, "stayed empty because the back end could take no more"},
    {"TOPDOWN_HEAVY_OPS_PERC", "heavy-ops", "", 2, "retired instructions of several micro-operations"},
    {"TOPDOWN_LIGHT_OPS_PERC", "retiring", "heavy-ops", 2, "retired instructions of one micro-operation"},
    {"TOPDOWN_BR_MISPREDICT_PERC", "br-mispredict", "", 2, "were lost to mispredicted branches"},
    {"TOPDOWN_MACHINE_CLEARS_PERC", "bad-spec", "br-mispredict", 2, "were lost to other pipeline flushes"},
    {"TOPDOWN_FETCH_LAT_PERC", "fetch-lat", "", 2, "waited while the front end delivered nothing"},
    {"TOPDOWN_FETCH_BAND_PERC", "fe-bound", "fetch-lat", 2,
     "waited while the front end delivered too little"},
    {"TOPDOWN_MEM_BOUND_PERC", "mem-bound", "", 2, "waited for caches or memory"},
    {"TOPDOWN_CORE_BOUND_PERC", "be-bound", "mem-bound", 2, "waited for execution units"},
};

enum { METRICS = sizeof metrics / sizeof *metrics, LEVEL_1_METRICS = 4 };

static const struct pmu *source;
static int deepest;

static bool pmu_has(const struct pmu *pmu, const char *event)
{
    char text[128];
    return file_read(text, sizeof text, PMU_FOLDER "/%s/events/topdown-%s", pmu->name, event) > 0;
}

/* An older kernel in a guest lists the events even where its host gives it no slots counter. A refusal
 * that is not about the event, such as a lack of permission, is left for the add that meets it. */
static int source_probe(void)
{
    char name[PAPI_MAX_STR_LEN];
    snprintf(name, sizeof name, "%s/topdown-bad-spec/", source->name);
    struct native native = {.name = name};
    const struct target caller = {.granularity = PAPI_GRN_THR, .domain = PAPI_DOM_USER, .cpu = -1};
    counters_t *counters;
    int status = sysfs_event_resolve(&native, false);
    if (status == PAPI_OK && (status = perf_counters_create(&caller, &counters)) == PAPI_OK) {
        status = perf_counters_add(counters, &(struct counter_request){.native = &native});
        perf_counters_destroy(counters, false);
    }
    free(native.encoding);
    if (status == PAPI_ENOEVNT)
        return fail(PAPI_ENOCNTR, "the kernel lists top-down events but cannot count them, as in a virtual "
                                  "machine that has no slots counter" REMEDY "use bare metal");
    return result_is_shortage(status) ? status : PAPI_OK;
}

static int topdown_init(void)
{
    const int status = pmu_cores_ready();
    source = NULL;
    /* On a hybrid CPU, the performance cores: their slots and the others' are not comparable. */
    for (int i = 0; i < pmu_core_count(); i++)
        if (pmu_has(pmu_core_at(i), "bad-spec") && (!source || pmu_core_at(i)->slots))
            source = pmu_core_at(i);
    if (status != PAPI_OK)
        return status;
    if (source) {
        deepest = pmu_has(source, "heavy-ops") ? 2 : 1;
        return source_probe();
    }
    return fail(PAPI_ENOCNTR,
                "the kernel offers no top-down events; they need an Intel CPU from Ice Lake on, "
                "Linux 5.10 or later, and bare metal rather than a virtual machine");
}

static void topdown_describe(PAPI_component_info_t *info)
{
    info->attach = info->inherit = info->cpu = info->kernel_multiplex = 1;
    info->available_granularities = PAPI_GRN_THR | PAPI_GRN_SYS | PAPI_GRN_SYS_CPU;
    info->num_cntrs = info->num_mpx_cntrs = deepest == 2 ? METRICS : LEVEL_1_METRICS;
    info->pmu_names[0] = (char *)source->name;
}

static bool topdown_claims(const char *name)
{
    for (int i = 0; i < METRICS; i++)
        if (strcasecmp(name, metrics[i].name) == 0)
            return true;
    return false;
}

static void term_append(char *formula, size_t size, const char *before, const char *event)
{
    const size_t length = strlen(formula);
    snprintf(formula + length, size - length, "%s{topdown:::%s/topdown-%s/}", before, source->name, event);
}

static int metric_define(const struct topdown_metric *metric, struct native *native)
{
    if (metric->level > deepest)
        return fail(PAPI_ENOEVNT,
                    THE_EVENT " is a level 2 metric, which needs Sapphire Rapids, Alder Lake or later",
                    metric->name);
    char formula[PAPI_HUGE_STR_LEN] = "";
    term_append(formula, sizeof formula, "100 * (", metric->whole);
    if (metric->part[0])
        term_append(formula, sizeof formula, " - ", metric->part);
    /* Dividing by the four rather than by `slots` makes them add up to 100 despite rounding. */
    for (int i = 0; i < LEVEL_1_METRICS; i++)
        term_append(formula, sizeof formula, i ? " + " : ") / (", metrics[i].whole);
    if (asprintf(&native->formula, "%s)", formula) < 0) {
        native->formula = NULL;
        return fail_memory();
    }
    native->data_type = PAPI_DATATYPE_FP64;
    snprintf(native->units, sizeof native->units, "%%");
    snprintf(native->description, sizeof native->description, "The share of pipeline slots that %s.%s",
             metric->meaning, pmu_core_count() > 1 ? " Only time on performance cores is covered." : "");
    return PAPI_OK;
}

static int topdown_resolve(struct native *native)
{
    for (int i = 0; i < METRICS; i++)
        if (strcasecmp(native->name, metrics[i].name) == 0)
            return metric_define(&metrics[i], native);
    /* The terms are this component's too, so that a set bound to it can hold them. */
    return strstr(native->name, "/topdown-") ? sysfs_event_resolve(native, false) : NAME_UNKNOWN;
}

static int topdown_list(name_visitor *visit, void *context)
{
    int status = PAPI_OK;
    for (int i = 0; i < METRICS && status == PAPI_OK; i++)
        status = visit(metrics[i].name, context);
    return status;
}

const struct component topdown_component = {
    .name = "topdown",
    .short_name = "topdown",
    .description = "Intel's top-down breakdown of pipeline slots",
    .init = topdown_init,
    .shutdown = perf_names_shutdown,
    .describe = topdown_describe,
    .claims = topdown_claims,
    .resolve = topdown_resolve,
    .list = topdown_list,
    PERF_COUNTER_OPERATIONS,
};
