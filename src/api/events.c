/* The entry points for names, codes, descriptions and enumeration. */
#include "api/api.h"
#include "events/event.h"
#include "events/user_file.h"

#include <tally.h>

/* "No" and "no more" are answers, which PAPI_set_debug must not report or exit on. */
static int api_answer(int result)
{
    return result == PAPI_ENOINIT || result == PAPI_ENOMEM ? api_result(result) : result;
}

int PAPI_event_name_to_code(const char *name, int *code)
{
    if (!name)
        return api_result(fail_null(name));
    if (!code)
        return api_result(fail_null(code));
    const int result = api_ready();
    return api_result(result == PAPI_OK ? event_find(name, code) : result);
}

/* As in PAPI, a preset's name needs no init. */
int PAPI_event_code_to_name(int code, char *name)
{
    if (!name)
        return api_result(fail_null(name));
    const int result = IS_PRESET(code) ? PAPI_OK : api_ready();
    return api_result(result == PAPI_OK ? event_name(code, name) : result);
}

int PAPI_get_event_info(int code, PAPI_event_info_t *info)
{
    if (!info)
        return api_result(fail_null(info));
    const int result = api_ready();
    return api_result(result == PAPI_OK ? event_describe(code, info) : result);
}

int PAPI_query_event(int code)
{
    const int result = api_ready();
    return api_answer(result == PAPI_OK ? event_query(code) : result);
}

int PAPI_query_named_event(const char *name)
{
    if (!name)
        return api_result(fail_null(name));
    int code, result = api_ready();
    if (result == PAPI_OK && (result = event_find(name, &code)) == PAPI_OK)
        result = event_query(code);
    return api_answer(result);
}

int PAPI_enum_event(int *code, int modifier)
{
    if (!code)
        return api_result(fail_null(code));
    const int result = api_ready();
    return api_answer(result == PAPI_OK ? event_next(code, modifier, -1) : result);
}

int PAPI_enum_cmp_event(int *code, int modifier, int component)
{
    if (!code)
        return api_result(fail_null(code));
    if (component < 0)
        return api_result(fail(PAPI_ENOCMP, "there is no component %d; they are numbered from 0", component));
    const int result = api_ready();
    return api_answer(result == PAPI_OK ? event_next(code, modifier, component) : result);
}

int PAPI_get_event_component(int code)
{
    const int result = api_ready();
    return api_result(result == PAPI_OK ? event_component(code) : result);
}

int tally_define_events(const char *text, const char *origin)
{
    if (!text)
        return api_result(fail_null(text));
    const int result = api_ready();
    return api_result(result == PAPI_OK ? user_events_load_text(text, origin ? origin : "definitions")
                                        : result);
}
