#include "common/catalog.h"

#include "common/alloc.h"
#include "common/message.h"
#include "common/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void catalog_open(void)
{
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        exit(message_error("%s", tally_last_error()));
}

struct walk walk_presets(void)
{
    return (struct walk){(int)PAPI_PRESET_MASK, -1, TALLY_ENUM_FIRST_KNOWN, TALLY_ENUM_KNOWN, true};
}

struct walk walk_all_presets(void)
{
    return (struct walk){(int)PAPI_PRESET_MASK, -1, TALLY_ENUM_FIRST_KNOWN, TALLY_ENUM_KNOWN, false};
}

struct walk walk_component_presets(int component)
{
    return (struct walk){(int)PAPI_PRESET_MASK, component, PAPI_ENUM_FIRST, PAPI_ENUM_EVENTS, false};
}

struct walk walk_user_events(void)
{
    return (struct walk){(int)PAPI_UE_MASK, -1, PAPI_ENUM_FIRST, PAPI_ENUM_EVENTS, false};
}

struct walk walk_natives(int component, bool with_uncountable)
{
    if (with_uncountable)
        return (struct walk){PAPI_NATIVE_MASK, component, TALLY_ENUM_FIRST_KNOWN, TALLY_ENUM_KNOWN, false};
    return (struct walk){PAPI_NATIVE_MASK, component, PAPI_ENUM_FIRST, PAPI_ENUM_EVENTS, false};
}

struct walk walk_unit_masks(int code)
{
    return (struct walk){code, -1, PAPI_NTV_ENUM_UMASKS, PAPI_NTV_ENUM_UMASKS, false};
}

bool walk_next(struct walk *walk)
{
    int modifier = walk->modifier;
    walk->modifier = walk->next_modifier;
    if (walk->component < 0)
        return PAPI_enum_event(&walk->code, modifier) == PAPI_OK &&
               !(walk->ends_with_cpu && walk->code >= PAPI_PRESET_MASK + PAPI_MAX_PRESET_EVENTS);
    return PAPI_enum_cmp_event(&walk->code, modifier, walk->component) == PAPI_OK;
}

const PAPI_event_info_t *catalog_describe(int code)
{
    static PAPI_event_info_t info;
    if (PAPI_get_event_info(code, &info) != PAPI_OK) {
        memset(&info, 0, sizeof info);
        info.event_code = code;
        if (PAPI_event_code_to_name(code, info.symbol) != PAPI_OK)
            snprintf(info.symbol, sizeof info.symbol, "%#x", info.event_code);
    }
    return &info;
}

bool catalog_is_derived(const PAPI_event_info_t *info)
{
    return info->count > 0 && strcmp(info->derived, "NOT_DERIVED") != 0;
}

const char *catalog_mask_suffix(const char *name)
{
    const char *colon = strrchr(name, ':');
    return colon ? colon : name;
}

const PAPI_component_info_t *catalog_component(int index)
{
    const PAPI_component_info_t *const component = PAPI_get_component_info(index);
    if (!component || component->disabled != PAPI_EDELAY_INIT)
        return component;
    tally_query_component(index);
    return PAPI_get_component_info(index);
}

char *catalog_pmu_names(const PAPI_component_info_t *component)
{
    char *names = xstrdup("");
    for (size_t i = 0; i < PAPI_PMU_MAX && component->pmu_names[i]; i++)
        text_append(&names, ", ", component->pmu_names[i]);
    return names;
}

int catalog_hardware_counters(void)
{
    const PAPI_component_info_t *cpu = PAPI_get_component_info(0);
    return cpu && !cpu->disabled && !cpu->partially_disabled ? cpu->num_cntrs : 0;
}

bool catalog_knows_model(const char *model)
{
    char formula[PAPI_HUGE_STR_LEN], origin[PAPI_HUGE_STR_LEN];
    if (tally_describe_preset(model, PAPI_TOT_CYC, formula, origin) == PAPI_OK)
        return true;
    char *models = NULL;
    for (int i = 0; tally_cpu_model(i); i++)
        text_append(&models, ", ", tally_cpu_model(i));
    message_error("there is no preset table for '%s'. The models are: %s", model, models ? models : "none");
    free(models);
    return false;
}

double catalog_number(long long value, int data_type)
{
    double real;
    memcpy(&real, &value, sizeof real);
    if (data_type == PAPI_DATATYPE_FP64)
        return real;
    return data_type == PAPI_DATATYPE_INT64 ? (double)value : (double)(unsigned long long)value;
}

int trial_set_new(void)
{
    int set = PAPI_NULL;
    if (PAPI_create_eventset(&set) != PAPI_OK)
        exit(message_error("%s", tally_last_error()));
    return set;
}

void trial_set_free(int set)
{
    int state;
    if (PAPI_state(set, &state) == PAPI_OK && (state & PAPI_RUNNING))
        PAPI_stop(set, NULL);
    PAPI_cleanup_eventset(set);
    PAPI_destroy_eventset(&set);
}

int trial_set_of(char *const *names, size_t count)
{
    int set = trial_set_new();
    for (size_t i = 0; i < count; i++)
        if (PAPI_add_named_event(set, names[i]) != PAPI_OK)
            exit(message_error("%s", tally_last_error()));
    return set;
}

bool trial_set_takes(int set, int code)
{
    return PAPI_add_event(set, code) == PAPI_OK && PAPI_remove_event(set, code) == PAPI_OK;
}
