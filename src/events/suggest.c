#include "events/suggest.h"

#include "components/perf_event/names.h"
#include "components/registry.h"
#include "events/listing.h"
#include "events/native.h"
#include "events/preset_catalog.h"
#include "events/user.h"
#include "os/failure.h"
#include "os/text.h"

#include <stdio.h>
#include <string.h>

enum { NAME_SIZE = PAPI_MAX_STR_LEN };

struct name_search {
    const char *wanted;
    int length;
    int distance; /* of the best so far; at first, one more than is worth offering */
    char best[2 * NAME_SIZE];
};

static bool search_improve(struct name_search *search, const char *candidate, size_t length)
{
    const int distance = text_distance(search->wanted, search->length, candidate, length, search->distance);
    if (distance >= search->distance)
        return false;
    search->distance = distance;
    return true;
}

/* People leave out "perf::", "PAPI_" and unit masks. */
static int search_visit(const char *full_name, void *context)
{
    struct name_search *const search = context;
    const char *const separator = strstr(full_name, ":::");
    const char *const name = separator ? separator + 3 : full_name;
    const char *const colons = strstr(name, "::");
    const char *const tail = colons ? colons + 2 : text_after(name, "PAPI_");
    const char *const short_name = tail ? tail : name;
    const char *const mask = strchr(short_name, ':');
    bool nearer = search_improve(search, name, strlen(name));
    nearer |= tail && search_improve(search, tail, strlen(tail));
    nearer |= mask && search_improve(search, short_name, mask - short_name);
    if (nearer)
        snprintf(search->best, sizeof search->best, "%s", full_name);
    return PAPI_OK;
}

static void search_run(struct name_search *search, int only)
{
    for (int code = PAPI_PRESET_MASK; only < 0 && code < PAPI_PRESET_MASK + preset_catalog_range(-1).end;
         code++)
        if (preset_catalog_owner(code) >= 0)
            search_visit(preset_catalog_label(code).name, search);
    for (int i = 0; only < 0 && i < user_event_count(); i++)
        search_visit(user_event_of(PAPI_UE_MASK + i)->definition.name, search);
    for (int index = 0; index < component_count(); index++) {
        const struct component *const component = component_at(index);
        /* A component that can tell that the name is not its own is not started for this. */
        const bool wanted =
            only >= 0 ? index == only : !component->claims || component->claims(search->wanted);
        if (wanted)
            listing_visit(index, search_visit, search);
    }
}

/* The length of "cycles" in "cycles:uk" or "cycles:u=1". */
static int stem_length(const char *name)
{
    int length = (int)strnlen(name, NAME_SIZE);
    for (int at = length - 1; at > 0; at--) {
        const int suffix = length - at - 1;
        if (name[at] == ':' &&
            (memchr(name + at, '=', suffix) || (int)strspn(name + at + 1, "ukhp") >= suffix))
            length = at;
    }
    return length;
}

int suggest_fail(const char *name)
{
    int component;
    const char *bare;
    native_split_prefix(name, &component, &bare);
    char stem[NAME_SIZE + 1];
    struct name_search search = {.wanted = stem, .length = stem_length(bare)};
    snprintf(stem, sizeof stem, "%.*s", search.length, bare);
    search.distance = (search.length / 3 < 6 ? search.length / 3 : 6) + 1;
    if (search.length < NAME_SIZE)
        search_run(&search, component);
    char offer[3 * NAME_SIZE] = "`tally list` shows what can be counted here";
    if (search.best[0])
        snprintf(offer, sizeof offer, "did you mean '%s'?", search.best);
    const char *const hint = component > 0 ? "" : perf_names_hint(stem);
    return fail_as(UNKNOWN_EVENT, PAPI_ENOEVNT, "unknown event" ASIDE(" '%.128s'") REMEDY "%s%s%s", name,
                   hint + strspn(hint, "; "), hint[0] ? "; " : "", offer);
}
