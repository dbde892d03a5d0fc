/* Asking about components. All of this works before init, as clients expect. */
#include "api/api.h"
#include "api/options.h"
#include "components/registry.h"
#include "events/event.h"
#include "os/lock.h"

int component_check(int index)
{
    return component_at(index)
               ? PAPI_OK
               : fail(PAPI_ENOCMP, "there is no component %d; there are %d", index, component_count());
}

int PAPI_num_components(void)
{
    return component_count();
}

const PAPI_component_info_t *PAPI_get_component_info(int component)
{
    if (api_result(component_check(component)) != PAPI_OK)
        return NULL;
    lock_take(LOCK_CATALOG);
    PAPI_component_info_t *const info = component_info(component);
    /* Stored only when they change, since other threads may be reading the record. */
    if (!info->disabled && (!info->num_native_events || component_at(component)->changes)) {
        const int natives = events_count_natives(component), presets = events_count_presets(component);
        if (natives > 0 && natives != info->num_native_events)
            info->num_native_events = natives;
        if (presets > 0 && presets != info->num_preset_events)
            info->num_preset_events = presets;
    }
    lock_release(LOCK_CATALOG);
    return info;
}

/* Like PAPI_query_event, it gives an answer, which PAPI_set_debug does not print. */
int tally_query_component(int component)
{
    const int result = api_result(component_check(component));
    return result == PAPI_OK ? component_query(component) : result;
}

int PAPI_get_component_index(const char *name)
{
    if (!name)
        return api_result(fail_null(name));
    const int index = component_find(name);
    /* "No" is an answer here, so PAPI_set_debug does not print it. */
    return index >= 0 ? index
                      : fail(PAPI_ENOCMP,
                             "there is no component named '%.80s'" REMEDY "`tally doctor` lists them", name);
}

int PAPI_disable_component(int component)
{
    int status = component_check(component);
    /* The code is PAPI's, though it reads backwards. */
    if (status == PAPI_OK && PAPI_is_initialized())
        status = fail(PAPI_ENOINIT, "a component can be disabled only before PAPI_library_init");
    if (status == PAPI_OK)
        component_disable(component);
    return api_result(status);
}

int PAPI_disable_component_by_name(const char *name)
{
    const int index = PAPI_get_component_index(name);
    return index < 0 ? index : PAPI_disable_component(index);
}

int PAPI_num_cmp_hwctrs(int component)
{
    return PAPI_get_cmp_opt(PAPI_MAX_HWCTRS, NULL, component);
}

int PAPI_num_hwctrs(void)
{
    return PAPI_num_cmp_hwctrs(0);
}
