/* Turns the rules for a preset, one per type of core, into a recipe or into words. */
#include "events/preset.h"

#include "components/instrument/instrument.h"
#include "events/preset_machine.h"
#include "os/failure.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(PRESET_RECIPE_TERMS_MAX >= PRESET_CORES_MAX * PRESET_TERMS_MAX,
               "a recipe holds every core's terms");

/* On the heap: a thread with a small stack may be the first to ask for a preset. */
struct plan {
    struct preset_part parts[PRESET_CORES_MAX];
    int count;
};

__attribute__((format(printf, 2, 3))) static void append(char text[PAPI_HUGE_STR_LEN], const char *format,
                                                         ...)
{
    const size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, PAPI_HUGE_STR_LEN - used, format, arguments);
    va_end(arguments);
}

static int plan_create(const char *model, int index, struct plan **plan)
{
    struct preset_table table;
    if (model && !preset_table_find(model, &table))
        return fail(PAPI_EINVAL,
                    "there is no preset table called '%.80s'" REMEDY "tally_cpu_model lists them", model);
    *plan = malloc(sizeof **plan);
    if (!*plan)
        return fail_memory();
    const int count = model ? preset_model_parts(&table, index, (*plan)->parts)
                            : preset_machine_parts(index, (*plan)->parts);
    if (count < 0) {
        free(*plan);
        return count;
    }
    (*plan)->count = count;
    return PAPI_OK;
}

/* ---- In words ---- */

static void write_sum(const struct preset_rule *rule, char text[PAPI_HUGE_STR_LEN])
{
    for (int i = 0; i < rule->term_count; i++) {
        const struct preset_term *term = &rule->terms[i];
        if (i > 0)
            append(text, " %c ", term->weight < 0 ? '-' : '+');
        if (abs(term->weight) != 1)
            append(text, "%d * ", abs(term->weight));
        append(text, "%s", term->name);
    }
}

static void write_formula(const struct plan *plan, char formula[PAPI_HUGE_STR_LEN])
{
    formula[0] = '\0';
    for (int i = 0; i < plan->count; i++) {
        if (plan->count > 1)
            append(formula, "%s%s(", i > 0 ? " + " : "", plan->parts[i].core.pmu);
        write_sum(&plan->parts[i].rule, formula);
        if (plan->count > 1)
            append(formula, ")");
    }
}

static void write_source(const struct preset_part *part, char text[PAPI_HUGE_STR_LEN])
{
    if (part->source == SOURCE_KERNEL)
        append(text, "the kernel's generic events");
    else if (part->source == SOURCE_ARCHITECTURE)
        append(text, "the events that the CPU reports (%s)", part->core.table.name);
    else
        append(text, "the %s table", part->core.table.name);
}

static void write_caveats(const struct plan *plan, const struct preset_part *part,
                          char text[PAPI_HUGE_STR_LEN])
{
    const struct preset_rule *rule = &part->rule;
    bool same_everywhere = true;
    for (int i = 0; i < plan->count; i++)
        same_everywhere &= strcmp(plan->parts[i].rule.note, rule->note) == 0;
    if (rule->note[0] && !same_everywhere)
        append(text, " On %s: %s", part->core.pmu, rule->note);
    else if (rule->note[0] && part == plan->parts)
        append(text, " %s", rule->note);
    for (int i = 0; i < rule->term_count; i++)
        if (rule->terms[i].errata[0])
            append(text, " %s has errata: %s.", rule->terms[i].name, rule->terms[i].errata);
}

static void write_origin(const struct plan *plan, char origin[PAPI_HUGE_STR_LEN])
{
    origin[0] = '\0';
    for (int i = 0; i < plan->count; i++) {
        append(origin, i == 0 ? "From " : " and ");
        write_source(&plan->parts[i], origin);
    }
    append(origin, "; not verified on hardware.");
    for (int i = 0; i < plan->count; i++)
        write_caveats(plan, &plan->parts[i], origin);
}

static int instrumented_describe(int index, char native[PAPI_MAX_STR_LEN], char origin[PAPI_HUGE_STR_LEN])
{
    const int result = instrument_preset(index, native, origin);
    return result == PAPI_OK ? result
                             : fail_within(result, "%s is unavailable: ", preset_meaning(index)->name);
}

int preset_describe(const char *model, int index, char formula[PAPI_HUGE_STR_LEN],
                    char origin[PAPI_HUGE_STR_LEN])
{
    if (!model && instrument_is_active())
        return instrumented_describe(index, formula, origin);
    struct plan *plan;
    const int result = plan_create(model, index, &plan);
    if (result != PAPI_OK)
        return result;
    write_formula(plan, formula);
    write_origin(plan, origin);
    free(plan);
    return PAPI_OK;
}

/* ---- As a recipe ---- */

/* A generic event counts on every type of core at once, so it can stand in for a term only
 * if every core's rule has it, with one weight. */
static bool generic_serves_all(const struct plan *plan, const struct preset_term *term)
{
    int cores = 0;
    for (const struct preset_part *part = plan->parts; part < plan->parts + plan->count; part++)
        for (int i = 0; i < part->rule.term_count; i++)
            cores += strcmp(part->rule.terms[i].generic, term->generic) == 0 &&
                     part->rule.terms[i].weight == term->weight;
    return term->generic[0] && cores == plan->count;
}

/* Adds the next term to the formula, and returns the place for its name. */
static char *recipe_extend(struct preset_recipe *recipe, int weight)
{
    const int number = recipe->term_count++;
    append(recipe->postfix, "N%d|", number);
    if (abs(weight) != 1)
        append(recipe->postfix, "%d|*|", abs(weight));
    if (number > 0)
        append(recipe->postfix, weight < 0 ? "-|" : "+|");
    return recipe->terms[number];
}

static int write_recipe(const struct plan *plan, int index, struct preset_recipe *recipe)
{
    recipe->term_count = 0;
    recipe->postfix[0] = '\0';
    for (const struct preset_part *part = plan->parts; part < plan->parts + plan->count; part++) {
        for (int i = 0; i < part->rule.term_count; i++) {
            const struct preset_term *term = &part->rule.terms[i];
            if (generic_serves_all(plan, term)) {
                if (part == plan->parts)
                    snprintf(recipe_extend(recipe, term->weight), PAPI_MAX_STR_LEN, "perf::%s",
                             term->generic);
            } else if (term->fields[0]) {
                /* The name is only a label, so it gives way to a long PMU name. */
                const int room = PAPI_MAX_STR_LEN - (int)sizeof "/,name=/" - (int)strlen(part->core.pmu) -
                                 (int)strlen(term->fields);
                snprintf(recipe_extend(recipe, term->weight), PAPI_MAX_STR_LEN, "%s/%s,name=%.*s/",
                         part->core.pmu, term->fields, room, term->name);
            } else {
                return fail(PAPI_ENOEVNT,
                            "%s is unavailable: " CAUSE "only the kernel's generic event is known for %s, "
                            "and the other cores count it differently",
                            preset_meaning(index)->name, part->core.pmu);
            }
        }
    }
    write_origin(plan, recipe->note);
    return PAPI_OK;
}

int preset_resolve(int index, struct preset_recipe *recipe)
{
    if (instrument_is_active()) {
        recipe->term_count = 1;
        recipe->postfix[0] = '\0';
        return instrumented_describe(index, recipe->terms[0], recipe->note);
    }
    struct plan *plan;
    int result = plan_create(NULL, index, &plan);
    if (result != PAPI_OK)
        return result;
    result = write_recipe(plan, index, recipe);
    free(plan);
    return result;
}
