#include "events/event.h"

#include "components/registry.h"
#include "events/catalog.h"
#include "events/listing.h"
#include "events/native.h"
#include "events/preset_catalog.h"
#include "events/user.h"
#include "events/user_file.h"
#include "os/failure.h"
#include "os/lock.h"

#include <stdio.h>

int event_find(const char *name, int *code)
{
    lock_take(LOCK_CATALOG);
    user_events_ready();
    const int result = catalog_find(name, code);
    lock_release(LOCK_CATALOG);
    return result;
}

int event_name(int code, char *name)
{
    int result = PAPI_OK;
    lock_take(LOCK_CATALOG);
    if (IS_USER_DEFINED(code))
        user_events_ready();
    const char *const known = catalog_name(code);
    if (!known)
        result = failure_code();
    else if (snprintf(name, PAPI_MAX_STR_LEN, "%s", known) >= PAPI_MAX_STR_LEN)
        result =
            fail(PAPI_EBUF,
                 "the name '%.40s...' does not fit in %d bytes" REMEDY "PAPI_get_event_info gives it whole",
                 known, PAPI_MAX_STR_LEN);
    lock_release(LOCK_CATALOG);
    return result;
}

int event_define(int code, const struct definition **definition)
{
    lock_take(LOCK_CATALOG);
    if (!IS_NATIVE(code))
        user_events_ready();
    const int result = user_or_library_define(code, definition);
    lock_release(LOCK_CATALOG);
    return result;
}

int event_query(int code)
{
    const struct definition *definition = NULL;
    const int result = event_define(code, &definition);
    return result == PAPI_OK ? component_probe(definition->terms, definition->term_count) : result;
}

static int code_component(int code)
{
    if (IS_NATIVE(code)) {
        const struct native *native;
        const int result = native_resolve(code, &native);
        return result == PAPI_OK ? component_index(native->component) : result;
    }
    user_events_ready();
    if (!catalog_name(code))
        return failure_code();
    const struct user_event *const user = user_event_of(code);
    if (!user)
        return preset_catalog_owner(code);
    return user->failure ? 0 : component_index(user->definition.terms[0]->component);
}

int event_component(int code)
{
    lock_take(LOCK_CATALOG);
    const int result = code_component(code);
    lock_release(LOCK_CATALOG);
    return result;
}

void events_shutdown(void)
{
    lock_take(LOCK_CATALOG);
    listings_forget();
    user_events_forget_environment();
    user_events_shutdown();
    preset_catalog_shutdown();
    natives_shutdown();
    lock_release(LOCK_CATALOG);
}
