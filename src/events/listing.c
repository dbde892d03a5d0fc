#include "events/listing.h"

#include "components/perf_event/names.h"
#include "components/registry.h"
#include "events/native.h"
#include "os/array.h"
#include "os/failure.h"

#include <stdlib.h>

static struct listing listings[COMPONENTS_MAX];

struct listing *listing_of(int component)
{
    return &listings[component];
}

static void listing_clear(struct listing *listing)
{
    for (int i = 0; i < listing->count; i++)
        *native_place(listing->codes[i]) = 0;
    free(listing->codes);
    *listing = (struct listing){0};
}

static int name_enter(const char *name, void *context)
{
    struct listing *const listing = context;
    int code;
    const int result = native_enrol(listing->component, name, &code);
    if (result != PAPI_OK)
        return result;
    if (*native_place(code))
        return PAPI_OK;
    int *const codes = array_extend(listing->codes, listing->count, sizeof *codes);
    if (!codes)
        return fail_memory();
    listing->codes = codes;
    listing->codes[listing->count++] = code;
    *native_place(code) = listing->count;
    return PAPI_OK;
}

int listing_fill(int component, bool afresh, bool with_unprobed)
{
    const struct component *const source = component_at(component);
    struct listing *const listing = &listings[component];
    int result = component_ready(source);
    if (result != PAPI_OK)
        return result;
    if (afresh && source->changes)
        listing_clear(listing);
    listing->component = component;
    if (!listing->has_probed) {
        result = source->list ? source->list(name_enter, listing) : PAPI_OK;
        listing->probed_count = listing->count;
        listing->has_probed = true;
    }
    if (result == PAPI_OK && with_unprobed && component == 0 && !listing->has_unprobed) {
        result = perf_names_list_unprobed(name_enter, listing);
        listing->has_unprobed = true;
    }
    if (result != PAPI_OK)
        listing_clear(listing);
    return result;
}

int listing_visit(int component, name_visitor *visit, void *context)
{
    int result = listing_fill(component, true, true);
    for (int i = 0; i < listings[component].count && result == PAPI_OK; i++)
        result = visit(native_name(listings[component].codes[i]), context);
    return result;
}

void listings_forget(void)
{
    for (int i = 0; i < COMPONENTS_MAX; i++)
        listing_clear(&listings[i]);
}
