/* Walks and counts events. The only state of a walk is the code that the caller holds. */
#include "components/registry.h"
#include "events/event.h"
#include "events/listing.h"
#include "events/native.h"
#include "events/preset_catalog.h"
#include "events/user.h"
#include "events/user_file.h"
#include "os/failure.h"
#include "os/lock.h"
#include "os/text.h"

#include <stdio.h>
#include <string.h>
#include <tally.h>

enum { FOUND = 1 };

static int walk_end(void)
{
    return fail(PAPI_ENOEVNT, "there are no more events of this kind");
}

/* FOUND, or PAPI_OK to pass over it. A shortage that says nothing of the event ends the walk. */
static int event_try(int code, bool known_only)
{
    const struct native *native;
    const int result = known_only ? native_resolve(code, &native) : event_query(code);
    if (result_is_shortage(result))
        return result;
    return result == PAPI_OK ? FOUND : PAPI_OK;
}

static int walk_finish(int result, int found, int *code)
{
    if (result != FOUND)
        return result == PAPI_OK ? walk_end() : result;
    *code = found;
    return PAPI_OK;
}

/* The length of a name before its masks and modifiers. */
static size_t stem_length(const char *name)
{
    const char *at = name;
    while ((at = strchrnul(at, ':'))[0] && at[1] == ':')
        at += strspn(at, ":");
    return at - name;
}

/* A mask, or another spelling, stands where its event does. 0 if that is not listed either. */
static int listing_place(const struct listing *listing, int code)
{
    if (*native_place(code))
        return *native_place(code);
    char stem[EVENT_NAME_MAX + 1];
    snprintf(stem, sizeof stem, "%.*s", (int)stem_length(native_name(code)), native_name(code));
    int place = listing->count;
    for (; place > 0; place--) {
        const char *const name = native_name(listing->codes[place - 1]);
        if (text_spells(name, stem_length(name), stem))
            break;
    }
    return place;
}

static int native_next(int *code, int component, bool first, bool known)
{
    const struct listing *const listing = listing_of(component);
    int result = listing_fill(component, first, known);
    if (result != PAPI_OK)
        return result;
    int at = first ? 0 : listing_place(listing, *code);
    if (!first && at == 0)
        return fail(PAPI_ENOEVNT, "no event follows '%.128s', since that spelling is not in the list",
                    native_name(*code));
    for (const int end = known ? listing->count : listing->probed_count; at < end && result == PAPI_OK;
         at++) {
        result = event_try(listing->codes[at], known || component_at(component)->lists_untried);
        /* Instrumentation takes some of the CPU's events over. A step from one would start the walk again. */
        if (result == FOUND && native_owner(listing->codes[at]) != component)
            result = PAPI_OK;
    }
    return walk_finish(result, result == FOUND ? listing->codes[at - 1] : 0, code);
}

struct mask_walk {
    const char *current;
    bool passed;
    int component, found;
};

static int mask_locate(const char *name, void *context)
{
    const struct mask_walk *const walk = context;
    return text_same(name, walk->current) ? FOUND : PAPI_OK;
}

static int mask_visit(const char *name, void *context)
{
    struct mask_walk *const walk = context;
    if (!walk->passed) {
        walk->passed = text_same(name, walk->current);
        return PAPI_OK;
    }
    const int result = native_enrol(walk->component, name, &walk->found);
    return result == PAPI_OK ? event_try(walk->found, component_at(walk->component)->lists_untried) : result;
}

/* From an event, its first mask; from a mask, the next. */
static int mask_next(int *code)
{
    const struct native *native;
    int result = native_resolve(*code, &native);
    if (result != PAPI_OK)
        return result;
    const struct component *const component = native->component;
    if (!component->list_masks)
        return walk_end();
    struct mask_walk walk = {.current = native->name, .component = component_index(component)};
    if ((result = component->list_masks(native, mask_locate, &walk)) < 0)
        return result;
    walk.passed = result != FOUND;
    result = component->list_masks(native, mask_visit, &walk);
    return walk_finish(result, walk.found, code);
}

/* Clients end a walk only on the codes that PAPI gives. A component that starts but may not count, as
 * for want of permission, still has `known` names. */
static int component_check_listable(int index, bool known)
{
    const struct component *const component = component_at(index);
    const int result = known ? component_ready(component) : component_query(index);
    return result == PAPI_OK || result_is_shortage(result)
               ? result
               : fail_within(PAPI_ENOCMP, "%s is disabled: ", component->name);
}

static int natives_step(int *code, int modifier, int component)
{
    const bool known = modifier == TALLY_ENUM_FIRST_KNOWN || modifier == TALLY_ENUM_KNOWN;
    bool first = modifier == PAPI_ENUM_FIRST || modifier == TALLY_ENUM_FIRST_KNOWN;
    if (!first || component < 0) {
        const int own = *code == PAPI_NATIVE_MASK ? 0 : event_component(*code);
        if (own < 0)
            return own == PAPI_ECMP_DISABLED ? fail_again(PAPI_ENOCMP) : own;
        first |= component >= 0 && component != own;
        component = component < 0 ? own : component;
    }
    if (modifier == PAPI_NTV_ENUM_UMASKS || modifier == PAPI_NTV_ENUM_UMASK_COMBOS)
        return mask_next(code);
    if (modifier >= PAPI_NTV_ENUM_IARR && modifier <= PAPI_NTV_ENUM_GROUPS)
        return fail(PAPI_ENOEVNT, "no event here has the Itanium or POWER feature that modifier %d asks for",
                    modifier);
    /* Native events that are listed are all available. */
    if (!known && modifier != PAPI_ENUM_FIRST && modifier != PAPI_ENUM_EVENTS &&
        modifier != PAPI_PRESET_ENUM_AVAIL)
        return fail(PAPI_EINVAL, "modifier %d does not apply to native events", modifier);
    return native_next(code, component, first, known);
}

static int derived_try(int code, int modifier)
{
    if (IS_PRESET(code) && preset_catalog_owner(code) < 0)
        return PAPI_OK;
    if (modifier == PAPI_PRESET_ENUM_AVAIL || modifier == PAPI_PRESET_ENUM_CPU_AVAIL)
        return event_try(code, false);
    if (modifier < PAPI_PRESET_ENUM_MSC || modifier > PAPI_PRESET_ENUM_FP)
        return FOUND;
    return IS_PRESET(code) && preset_catalog_label(code).categories >> modifier & 1 ? FOUND : PAPI_OK;
}

/* A walk that starts among the CPU's presets ends with the last that PAPI 7.2 has, since a program built
 * for that may have no room for more. Only one for `known` presets goes on. */
static struct preset_range presets_walked(int code, int modifier, int component)
{
    const struct preset_range supplied = preset_catalog_range(-1);
    if (component > 0)
        return preset_catalog_range(component);
    if (modifier == TALLY_ENUM_KNOWN)
        return component == 0 ? preset_catalog_range(0) : (struct preset_range){0, supplied.end};
    const bool of_cpu = component == 0 || modifier == PAPI_ENUM_FIRST || modifier == TALLY_ENUM_FIRST_KNOWN ||
                        modifier == PAPI_PRESET_ENUM_CPU || modifier == PAPI_PRESET_ENUM_CPU_AVAIL ||
                        (code & PAPI_PRESET_AND_MASK) < supplied.first;
    return of_cpu && modifier != PAPI_PRESET_ENUM_FIRST_COMP ? (struct preset_range){0, PAPI_END_idx}
                                                             : supplied;
}

/* Presets and user events. */
static int derived_step(int *code, int modifier, int component)
{
    const bool first = modifier == PAPI_ENUM_FIRST || modifier == PAPI_PRESET_ENUM_FIRST_COMP ||
                       modifier == TALLY_ENUM_FIRST_KNOWN;
    if (!first && modifier != TALLY_ENUM_KNOWN && (modifier < 0 || modifier > PAPI_NTV_ENUM_GROUPS))
        return fail(PAPI_EINVAL, "%d is not a modifier of PAPI_enum_event", modifier);
    if (modifier == PAPI_PRESET_ENUM_FIRST_COMP && !IS_PRESET(*code))
        return walk_end();
    if (modifier >= PAPI_NTV_ENUM_UMASKS && modifier <= PAPI_NTV_ENUM_GROUPS)
        return fail(PAPI_ENOEVNT, "only native events have unit masks");
    user_events_ready();
    const int base = *code & PAPI_UE_MASK;
    const struct preset_range range = base == PAPI_UE_MASK ? (struct preset_range){0, user_event_count()}
                                                           : presets_walked(*code, modifier, component);
    int at = (*code & PAPI_UE_AND_MASK) + 1, result = PAPI_OK;
    for (at = first || at < range.first ? range.first : at; at < range.end && result == PAPI_OK; at++)
        result = derived_try(base + at, modifier);
    return walk_finish(result, base + (at - 1), code);
}

int event_next(int *code, int modifier, int component)
{
    if (component < -1 || component >= component_count())
        return fail(PAPI_ENOCMP, "there is no component %d" REMEDY "PAPI_num_components gives their number",
                    component);
    if (!(*code & PAPI_UE_MASK))
        return fail(PAPI_EINVAL,
                    "%#x is not an event code" REMEDY
                    "start from PAPI_PRESET_MASK, PAPI_NATIVE_MASK or PAPI_UE_MASK",
                    (unsigned)*code);
    lock_take(LOCK_CATALOG);
    const int owner = component < 0 && IS_NATIVE(*code) ? native_owner(*code) : component;
    const bool known = modifier == TALLY_ENUM_FIRST_KNOWN || modifier == TALLY_ENUM_KNOWN;
    int result = owner < 0 ? PAPI_OK : component_check_listable(owner, known);
    if (result == PAPI_OK)
        result = IS_NATIVE(*code) ? natives_step(code, modifier, component)
                                  : derived_step(code, modifier, component);
    lock_release(LOCK_CATALOG);
    return result;
}

int events_count_natives(int component)
{
    struct listing *const listing = listing_of(component);
    lock_take(LOCK_CATALOG);
    const bool listed = listing_fill(component, true, false) == PAPI_OK;
    if (listed && !listing->has_countable) {
        listing->countable = 0;
        listing->has_countable = true;
        for (int i = 0; i < listing->probed_count; i++) {
            const int result =
                component_at(component)->lists_untried ? FOUND : event_try(listing->codes[i], false);
            listing->countable += result == FOUND;
            listing->has_countable &= result >= 0;
        }
    }
    const int count = listed ? listing->countable : 0;
    lock_release(LOCK_CATALOG);
    return count;
}

int events_count_presets(int component)
{
    const struct preset_range range = presets_walked(PAPI_PRESET_MASK, PAPI_ENUM_EVENTS, component);
    int count = 0;
    for (int index = range.first; index < range.end; index++)
        count += event_query(PAPI_PRESET_MASK + index) == PAPI_OK;
    return count;
}
