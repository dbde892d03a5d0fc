/* The formula engine, for callers' own numbers. */
#include "api/api.h"
#include "events/formula.h"
#include "os/name_table.h"

#include <stdlib.h>
#include <string.h>

struct tally_formula {
    struct formula *compiled;
    struct name_table terms; /* each item is the row's name */
};

static int term_enter(const char *name, const struct formula **constant, void *context)
{
    (void)constant;
    struct name_table *const terms = context;
    int row = name_table_find(terms, name);
    if (row >= 0)
        return row;
    if (!*name)
        return fail(PAPI_EINVAL, "the formula has braces with no name in them");
    if (terms->count == FORMULA_TERMS_MAX)
        return fail(PAPI_ECOUNT, "the formula has more than %d terms", FORMULA_TERMS_MAX);
    char *const copy = strdup(name);
    row = copy ? name_table_add(terms, copy, copy) : fail_memory();
    if (row < 0)
        free(copy);
    return row;
}

int tally_formula_compile(const char *text, struct tally_formula **formula)
{
    if (!text)
        return api_result(fail_null(text));
    if (!formula)
        return api_result(fail_null(formula));
    struct tally_formula *const made = calloc(1, sizeof *made);
    const int result = made ? formula_compile(text, FORMULA_INFIX, term_enter, &made->terms, &made->compiled)
                            : fail_memory();
    if (result != PAPI_OK)
        tally_formula_free(made);
    *formula = result == PAPI_OK ? made : NULL;
    return api_result(result);
}

int tally_formula_term_count(const struct tally_formula *formula)
{
    return formula->terms.count;
}

const char *tally_formula_term(const struct tally_formula *formula, int index)
{
    return index >= 0 && index < formula->terms.count ? formula->terms.rows[index].name : NULL;
}

double tally_formula_evaluate(const struct tally_formula *formula, const double *terms)
{
    struct operand operands[formula->terms.count + 1];
    for (int i = 0; i < formula->terms.count; i++)
        operands[i] = (struct operand){.is_real = true, .real = terms[i]};
    return formula_eval_real(formula->compiled, operands);
}

double tally_formula_interval(const struct tally_formula *formula, const double *terms, const double *lows,
                              const double *highs, double *low, double *high)
{
    const int count = formula->terms.count;
    struct operand operands[count + 1];
    struct bounds of_terms[count + 1];
    for (int i = 0; i < count; i++) {
        operands[i] = (struct operand){.is_real = true, .real = terms[i]};
        of_terms[i] = (struct bounds){lows[i], highs[i]};
    }
    const struct bounds bounds = formula_bounds(formula->compiled, count, operands, of_terms);
    *low = bounds.low;
    *high = bounds.high;
    return formula_eval_real(formula->compiled, operands);
}

void tally_formula_free(struct tally_formula *formula)
{
    if (!formula)
        return;
    free(formula->compiled);
    name_table_clear(&formula->terms, free);
    free(formula);
}
