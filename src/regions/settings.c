#include "regions/settings.h"

#include "os/cycles.h"
#include "regions/selection.h"
#include "regions/sink.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct settings region_settings;

static bool switch_read(const char *name, bool otherwise)
{
    const char *const text = secure_getenv(name);
    if (!text || !*text)
        return otherwise;
    return strcmp(text, "0") != 0 && strcasecmp(text, "no") != 0 && strcasecmp(text, "off") != 0 &&
           strcasecmp(text, "false") != 0;
}

static bool totals_wanted(void)
{
    const char *const mode = secure_getenv("TALLY_REGIONS");
    if (!mode || !*mode || strcasecmp(mode, "instances") == 0)
        return false;
    if (strcasecmp(mode, "totals") == 0)
        return true;
    say("TALLY_REGIONS is '%.80s', which is neither 'instances' nor 'totals'; keeping every instance", mode);
    return false;
}

int settings_load(void)
{
    const char *const list = secure_getenv("PAPI_EVENTS");
    struct settings *const settings = &region_settings;
    *settings = (struct settings){
        .off = list && strcasecmp(list, "NONE") == 0,
        .verbose = switch_read("PAPI_HL_VERBOSE", false),
        .print = switch_read("PAPI_REPORT", false),
        .multiplex = switch_read("PAPI_MULTIPLEX", false),
        .one_thread = !switch_read("PAPI_HL_THREAD_MULTIPLE", true),
        .totals = totals_wanted(),
    };
    if (settings->off)
        return PAPI_OK;
    const int result = selection_make(&settings->events, list, settings->multiplex, settings->verbose);
    if (result != PAPI_OK)
        return result;
    for (int i = 0; settings->verbose && i < settings->events.column_count; i++)
        if (!settings->events.columns[i].hidden)
            say("regions count %s", settings->events.columns[i].name);

    /* Taken now, since the report may be written in a signal handler. */
    const PAPI_hw_info_t *const hardware = PAPI_get_hardware_info();
    if (hardware) {
        memcpy(settings->cpu, hardware->model_string, sizeof settings->cpu);
        settings->max_mhz = hardware->cpu_max_mhz;
        settings->min_mhz = hardware->cpu_min_mhz;
    }
    settings->cycles_per_ns = clock_mhz() / 1000;
    return PAPI_OK;
}
