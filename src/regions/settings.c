#include "regions/settings.h"

#include "os/cycles.h"
#include "regions/notes.h"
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

static bool choice_read(const char *name, const char *usual, const char *other)
{
    const char *const word = secure_getenv(name);
    if (!word || !*word || strcasecmp(word, usual) == 0)
        return false;
    if (strcasecmp(word, other) == 0)
        return true;
    note_say("%s is '%.80s', which is neither '%s' nor '%s'; using '%s'", name, word, usual, other, usual);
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
        .counting.multiplex = switch_read("PAPI_MULTIPLEX", false),
        .counting.whole_process = choice_read("TALLY_REGION_SCOPE", "thread", "process"),
        .one_thread = !switch_read("PAPI_HL_THREAD_MULTIPLE", true),
        .totals = choice_read("TALLY_REGIONS", "instances", "totals"),
    };
    if (settings->off)
        return PAPI_OK;
    const int result = selection_make(&settings->events, list, settings->counting, settings->verbose);
    if (result != PAPI_OK)
        return result;
    for (int i = 0; settings->verbose && i < settings->events.column_count; i++)
        if (!settings->events.columns[i].hidden)
            say("regions count %s", settings->events.columns[i].name);

    const PAPI_hw_info_t *const hardware = PAPI_get_hardware_info();
    if (hardware) {
        memcpy(settings->cpu, hardware->model_string, sizeof settings->cpu);
        settings->max_mhz = hardware->cpu_max_mhz;
        settings->min_mhz = hardware->cpu_min_mhz;
    }
    settings->cycles_per_ns = clock_mhz() / 1000;
    return PAPI_OK;
}
