/* Sends each name and code to its kind of event, and defines the presets. */
#include "events/event.h"

#include "components/registry.h"
#include "events/catalog.h"
#include "events/definition.h"
#include "events/native.h"
#include "events/preset.h"
#include "events/user.h"
#include "os/failure.h"
#include "os/lock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct preset {
    struct definition definition;
    char note[];
};

static struct preset *presets[PRESET_COUNT];

enum tally_role preset_role(int code)
{
    switch (code) {
    case PAPI_TOT_CYC:
        return TALLY_ROLE_CYCLES;
    case PAPI_REF_CYC:
        return TALLY_ROLE_REFERENCE_CYCLES;
    case PAPI_TOT_INS:
        return TALLY_ROLE_INSTRUCTIONS;
    case PAPI_BR_INS:
        return TALLY_ROLE_BRANCHES;
    case PAPI_BR_MSP:
        return TALLY_ROLE_BRANCH_MISSES;
    case PAPI_FP_OPS:
        return TALLY_ROLE_FP_OPERATIONS;
    case PAPI_FP_INS:
        return TALLY_ROLE_FP_INSTRUCTIONS;
    default:
        return TALLY_ROLE_NONE;
    }
}

static int preset_compose(struct definition *definition, struct preset_recipe *recipe)
{
    const struct definition *operands[EVENT_TERMS_MAX];
    for (int i = 0; i < recipe->term_count; i++) {
        int code, result = native_find(recipe->terms[i], &code);
        if (result != PAPI_OK || (result = native_define(code, &operands[i])) != PAPI_OK)
            return result_is_shortage(result)
                       ? result
                       : fail_within(PAPI_ENOEVNT, "%s is unavailable: ", definition->name);
    }
    struct formula *formula;
    int result = formula_compile(recipe->postfix[0] ? recipe->postfix : "N0", FORMULA_POSTFIX,
                                 formula_lookup_numbered, &recipe->term_count, &formula);
    if (result != PAPI_OK)
        return result;
    result = definition_compose(definition, formula, operands, recipe->term_count);
    free(formula);
    return result;
}

static int preset_define(int index, const struct definition **definition)
{
    if (!presets[index]) {
        struct preset_recipe recipe;
        recipe.term_count = 0;
        recipe.postfix[0] = recipe.note[0] = '\0';
        int result = component_ready(component_at(0));
        if (result != PAPI_OK || (result = preset_resolve(index, &recipe)) != PAPI_OK)
            return result;
        const size_t size = strlen(recipe.note) + 1;
        struct preset *const preset = calloc(1, sizeof *preset + size);
        if (!preset)
            return fail_memory();
        memcpy(preset->note, recipe.note, size);
        preset->definition.code = PAPI_PRESET_MASK + index;
        preset->definition.name = preset_meaning(index)->name;
        if ((result = preset_compose(&preset->definition, &recipe)) != PAPI_OK) {
            free(preset);
            return result;
        }
        preset->definition.description = preset_meaning(index)->description;
        preset->definition.role = preset_role(preset->definition.code);
        presets[index] = preset;
    }
    *definition = &presets[index]->definition;
    return PAPI_OK;
}

const char *catalog_preset_note(int index)
{
    return presets[index] ? presets[index]->note : "";
}

int catalog_bad_code(int code)
{
    return fail_as(UNKNOWN_EVENT, IS_PRESET(code) ? PAPI_ENOTPRESET : PAPI_ENOEVNT,
                   "no event has the code %#x" REMEDY "get codes from PAPI_event_name_to_code",
                   (unsigned)code);
}

const char *catalog_name(int code)
{
    if (IS_NATIVE(code))
        return native_name(code);
    const int index = code & PAPI_PRESET_AND_MASK;
    if (IS_PRESET(code) && index < PRESET_COUNT)
        return preset_meaning(index)->name;
    if (IS_USER_DEFINED(code))
        user_events_ready();
    const struct user_event *const user = user_event_of(code);
    if (user)
        return user->definition.name;
    catalog_bad_code(code);
    return NULL;
}

int event_find(const char *name, int *code)
{
    int result = PAPI_OK;
    lock_take(LOCK_CATALOG);
    user_events_ready();
    const int preset = preset_find(name);
    if (preset >= 0)
        *code = PAPI_PRESET_MASK + preset;
    else if (!user_event_find(name, code))
        result = native_find(name, code);
    lock_release(LOCK_CATALOG);
    return result;
}

int event_name(int code, char *name)
{
    int result = PAPI_OK;
    lock_take(LOCK_CATALOG);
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

static int code_define(int code, const struct definition **definition)
{
    if (IS_NATIVE(code))
        return native_define(code, definition);
    user_events_ready();
    const struct user_event *const user = user_event_of(code);
    if (user && user->failure) {
        failure_restore(user->failure);
        return fail_within(user->failure->code, "%s is unavailable: ", user->definition.name);
    }
    if (user) {
        *definition = &user->definition;
        return PAPI_OK;
    }
    const int index = code & PAPI_PRESET_AND_MASK;
    return IS_PRESET(code) && index < PRESET_COUNT ? preset_define(index, definition)
                                                   : catalog_bad_code(code);
}

int event_define(int code, const struct definition **definition)
{
    lock_take(LOCK_CATALOG);
    const int result = code_define(code, definition);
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
    if (!catalog_name(code))
        return failure_code();
    user_events_ready();
    const struct user_event *const user = user_event_of(code);
    return user && !user->failure ? component_index(user->definition.terms[0]->component) : 0;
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
    catalog_forget_lists();
    user_events_shutdown();
    for (int i = 0; i < PRESET_COUNT; i++) {
        if (presets[i])
            definition_release(&presets[i]->definition);
        free(presets[i]);
        presets[i] = NULL;
    }
    presets_shutdown();
    natives_shutdown();
    lock_release(LOCK_CATALOG);
}
