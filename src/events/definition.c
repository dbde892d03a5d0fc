#include "events/definition.h"

#include "os/failure.h"

#include <stdlib.h>

static int term_place(struct definition *definition, const struct native *native)
{
    for (int i = 0; i < definition->term_count; i++)
        if (definition->terms[i] == native)
            return i;
    if (definition->term_count == EVENT_TERMS_MAX)
        return fail(PAPI_ECOUNT, "the formula comes to more than %d native events", EVENT_TERMS_MAX);
    definition->terms[definition->term_count] = native;
    return definition->term_count++;
}

static int operand_place(struct definition *definition, const struct definition *operand,
                         struct formula_part *part)
{
    part->formula = operand->formula;
    for (int term = 0; term < operand->term_count; term++)
        if ((part->terms[term] = term_place(definition, operand->terms[term])) < 0)
            return part->terms[term];
    if (operand->data_type == PAPI_DATATYPE_FP64)
        definition->data_type = PAPI_DATATYPE_FP64;
    return PAPI_OK;
}

int definition_compose(struct definition *definition, const struct formula *formula,
                       const struct definition *const *operands, int count)
{
    struct definition made = {.code = definition->code, .name = definition->name};
    if (count <= 0)
        return fail(PAPI_EINVAL, "the formula names no event");
    struct formula_part *const parts = reallocarray(NULL, count, sizeof *parts);
    if (!parts)
        return fail_memory();
    int result = PAPI_OK;
    for (int i = 0; i < count && result == PAPI_OK; i++)
        result = operand_place(&made, operands[i], &parts[i]);
    struct formula *flat;
    if (result == PAPI_OK)
        result = formula_substitute(formula, parts, &flat);
    free(parts);
    if (result != PAPI_OK)
        return result;
    if (made.term_count == 1 && formula_is_first_term(flat) &&
        (made.data_type == PAPI_DATATYPE_FP64) == (made.terms[0]->data_type == PAPI_DATATYPE_FP64)) {
        free(flat);
        made.data_type = made.terms[0]->data_type;
    } else {
        made.formula = flat;
    }
    if (formula_is_first_term(formula)) {
        made.description = operands[0]->description;
        made.units = operands[0]->units;
        made.role = operands[0]->role;
    }
    *definition = made;
    return PAPI_OK;
}

int definition_fail_code(int code)
{
    return fail_as(UNKNOWN_EVENT, IS_PRESET(code) ? PAPI_ENOTPRESET : PAPI_ENOEVNT,
                   "no event has the code %#x" REMEDY "get codes from PAPI_event_name_to_code",
                   (unsigned)code);
}

void definition_release(struct definition *definition)
{
    free((void *)definition->formula);
    free(definition->infix);
    free(definition->infix_terms);
    *definition = (struct definition){.code = definition->code, .name = definition->name};
}
