#include "events/preset_catalog.h"

#include "components/registry.h"
#include "events/native.h"
#include "events/preset.h"
#include "events/preset_machine.h"
#include "os/failure.h"
#include "os/name_table.h"
#include "os/text.h"

struct defined_preset {
    struct definition definition;
    char note[];
};

static struct name_table defined;

struct preset_range preset_catalog_range(int component)
{
    if (component == 0)
        return (struct preset_range){0, PRESET_COUNT};
    struct preset_range range = {PAPI_MAX_PRESET_EVENTS, PAPI_MAX_PRESET_EVENTS};
    for (int index = 1; index < component_count(); index++) {
        if (index == component)
            return (struct preset_range){range.end, range.end + component_at(index)->preset_count};
        range.end += component_at(index)->preset_count;
    }
    return range;
}

int preset_catalog_owner(int code)
{
    const int index = code & PAPI_PRESET_AND_MASK;
    for (int component = 0; IS_PRESET(code) && component < component_count(); component++) {
        const struct preset_range range = preset_catalog_range(component);
        if (index >= range.first && index < range.end)
            return component;
    }
    return -1;
}

/* Its place among its component's presets. */
static int own_index(int code, int owner)
{
    return (code & PAPI_PRESET_AND_MASK) - preset_catalog_range(owner).first;
}

struct component_preset preset_catalog_label(int code)
{
    const int owner = preset_catalog_owner(code), index = own_index(code, owner);
    if (owner > 0)
        return component_at(owner)->presets[index];
    const struct preset_meaning *const meaning = preset_meaning(index);
    return (struct component_preset){meaning->name, meaning->short_description, meaning->description,
                                     meaning->categories};
}

bool preset_catalog_find(const char *name, int *code)
{
    if (!text_after(name, "PAPI_"))
        return false;
    int found = preset_find(name);
    for (int owner = 1; found < 0 && owner < component_count(); owner++) {
        const struct component *const component = component_at(owner);
        for (int index = 0; found < 0 && index < component->preset_count; index++)
            if (text_same(name, component->presets[index].name))
                found = preset_catalog_range(owner).first + index;
    }
    if (found >= 0)
        *code = PAPI_PRESET_MASK + found;
    return found >= 0;
}

enum tally_role preset_catalog_role(int code)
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

static int unavailable(int result, const char *name)
{
    return result_is_shortage(result) ? result : fail_within(PAPI_ENOEVNT, "%s is unavailable: ", name);
}

static int recipe_compose(struct definition *definition, struct preset_recipe *recipe)
{
    const struct definition *operands[PRESET_RECIPE_TERMS_MAX];
    for (int i = 0; i < recipe->term_count; i++) {
        int code, result = native_find(recipe->terms[i], &code);
        if (result != PAPI_OK || (result = native_define(code, &operands[i])) != PAPI_OK)
            return unavailable(result, definition->name);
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

static int supplied_compose(struct definition *definition, int owner)
{
    const char *formula;
    const struct component *const component = component_at(owner);
    int result = component_ready(component);
    if (result == PAPI_OK &&
        (result = component->preset_formula(own_index(definition->code, owner), &formula)) == PAPI_OK)
        result = native_compose(definition, formula);
    return result == PAPI_OK ? result : unavailable(result, definition->name);
}

static void preset_free(void *item)
{
    struct defined_preset *const preset = item;
    definition_release(&preset->definition);
    free(preset);
}

/* Returns its row. */
static int preset_add(int code)
{
    const int owner = preset_catalog_owner(code);
    const struct component_preset label = preset_catalog_label(code);
    struct preset_recipe recipe;
    recipe.term_count = 0;
    recipe.postfix[0] = recipe.note[0] = '\0';
    int result;
    if (owner == 0 && ((result = component_ready(component_at(0))) != PAPI_OK ||
                       (result = preset_resolve(own_index(code, owner), &recipe)) != PAPI_OK))
        return result;
    const size_t size = strlen(recipe.note) + 1;
    struct defined_preset *const preset = calloc(1, sizeof *preset + size);
    if (!preset)
        return fail_memory();
    memcpy(preset->note, recipe.note, size);
    struct definition *const definition = &preset->definition;
    definition->code = code;
    definition->name = label.name;
    result = owner == 0 ? recipe_compose(definition, &recipe) : supplied_compose(definition, owner);
    definition->description = label.description;
    definition->role = preset_catalog_role(code);
    if (result == PAPI_OK && (result = name_table_add(&defined, label.name, preset)) >= 0)
        return result;
    preset_free(preset);
    return result;
}

int preset_catalog_define(int code, const struct definition **definition)
{
    int row = name_table_find(&defined, preset_catalog_label(code).name);
    if (row < 0 && (row = preset_add(code)) < 0)
        return row;
    *definition = &((const struct defined_preset *)defined.rows[row].item)->definition;
    return PAPI_OK;
}

const char *preset_catalog_note(int code)
{
    const int row = name_table_find(&defined, preset_catalog_label(code).name);
    return row < 0 ? "" : ((const struct defined_preset *)defined.rows[row].item)->note;
}

void preset_catalog_shutdown(void)
{
    name_table_clear(&defined, preset_free);
    presets_shutdown();
}
