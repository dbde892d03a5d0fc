#include "events/catalog.h"

#include "events/native.h"
#include "events/preset_catalog.h"
#include "events/suggest.h"
#include "events/user.h"

int catalog_find(const char *name, int *code)
{
    if (preset_catalog_find(name, code) || user_event_find(name, code))
        return PAPI_OK;
    const int result = native_look_up(name, code);
    return result == NAME_UNKNOWN ? suggest_fail(name) : result;
}

const char *catalog_name(int code)
{
    if (IS_NATIVE(code))
        return native_name(code);
    if (preset_catalog_owner(code) >= 0)
        return preset_catalog_label(code).name;
    const struct user_event *const user = user_event_of(code);
    if (user)
        return user->definition.name;
    definition_fail_code(code);
    return NULL;
}
