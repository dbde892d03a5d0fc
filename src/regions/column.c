#include "regions/column.h"

#include "events/event.h"
#include "os/failure.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static enum column_type type_from(const struct tally_event_facts *facts)
{
    if (facts->aggregation == TALLY_AGGREGATION_RATIO)
        return COLUMN_RATIO;
    if (facts->aggregation == TALLY_AGGREGATION_SUM)
        return COLUMN_DELTA;
    return facts->role == TALLY_ROLE_POWER ? COLUMN_AVERAGE : COLUMN_INSTANT;
}

static bool has_fractions(const struct definition *definition)
{
    bool real = definition->data_type == PAPI_DATATYPE_FP64;
    for (int i = 0; i < definition->term_count; i++)
        real |= definition->terms[i]->data_type == PAPI_DATATYPE_FP64;
    return real;
}

/* The change of a ratio is not the ratio of the changes, and a set would cut off fractions. */
static int column_compute(struct column *column)
{
    const int result = tally_formula_compile(column->formula, &column->computed);
    if (result != PAPI_OK)
        return result;
    column->term_count = tally_formula_term_count(column->computed);
    column->terms = calloc(column->term_count + 1, sizeof *column->terms);
    return column->terms ? PAPI_OK : fail_memory();
}

int column_create(struct column *column, int set, const char *prefix, const char *event)
{
    int code;
    const struct definition *definition;
    struct tally_event_facts facts = {.size = sizeof facts};
    int result = PAPI_event_name_to_code(event, &code);
    if (result != PAPI_OK || (result = event_define(code, &definition)) != PAPI_OK ||
        (result = tally_event_facts(set, code, &facts)) != PAPI_OK)
        return result;

    *column = (struct column){
        .type = type_from(&facts),
        .real = facts.aggregation == TALLY_AGGREGATION_RATIO || has_fractions(definition),
        .gauge = facts.aggregation == TALLY_AGGREGATION_LEVEL,
        .component = definition->terms[0]->component->name,
        .may_be_absent = facts.kind == TALLY_EVENT_PROGRAM,
        .unit = strdup(facts.unit),
        .formula = facts.formula ? strdup(facts.formula) : NULL,
        .scope = facts.scope,
        .role = facts.role,
        .basis = facts.basis,
        .modes = facts.modes,
    };
    if (asprintf(&column->name, "%s%s", prefix, event) < 0)
        column->name = NULL;
    if (!column->name || !column->unit || (facts.formula && !column->formula))
        result = fail_memory();
    else if (column->formula && column->real)
        result = column_compute(column);
    if (result != PAPI_OK) {
        column_destroy(column);
        return result;
    }
    column->event = column->name + strlen(prefix);
    return PAPI_OK;
}

void column_destroy(struct column *column)
{
    free(column->name);
    free(column->unit);
    free(column->formula);
    free(column->terms);
    tally_formula_free(column->computed);
    *column = (struct column){0};
}
