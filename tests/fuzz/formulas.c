/* The input is a formula, tried as infix and as postfix. What compiles must print as postfix, and as
 * infix, that gives the same answers. */
#include "events/formula.h"
#include "fuzz/fuzz.h"

#include <limits.h>
#include <papi.h>

static const struct operand terms[] = {
    {.whole = 7}, {.whole = 0}, {.whole = LLONG_MAX}, {.whole = LLONG_MIN}, {.is_real = true, .real = -2.5},
};

static int compile(const char *text, enum formula_syntax syntax, struct formula **formula)
{
    return formula_compile(text, syntax, formula_lookup_numbered, &(int){sizeof terms / sizeof *terms},
                           formula);
}

static const char *term_name(int term, const void *context)
{
    (void)context;
    static const char names[][3] = {"N0", "N1", "N2", "N3", "N4"};
    return names[term];
}

static void formula_check(const char *text, enum formula_syntax syntax)
{
    static char printed[64 * FORMULA_STEPS_MAX];
    struct formula *formula, *again;
    if (compile(text, syntax, &formula) != PAPI_OK)
        return;
    const long long whole = formula_eval(formula, terms);
    const double real = formula_eval_real(formula, terms);
    require(__builtin_isnan(real) ? whole == 0 : (whole <= 0 || real > 0) && (whole >= 0 || real < 0));
    require(formula_print(formula, printed, sizeof printed));
    /* A fraction prints as three steps, which may pass the limits; a real, in 17 digits. */
    if (!strchr(printed, 'e') && compile(printed, FORMULA_POSTFIX, &again) == PAPI_OK) {
        require(formula_eval(again, terms) == whole);
        free(again);
    }
    char *infix;
    require(formula_print_infix(formula, term_name, NULL, &infix) == PAPI_OK);
    /* Infix may need more parentheses, or more steps for its signs, than the limits allow. */
    if (compile(infix, FORMULA_INFIX, &again) == PAPI_OK) {
        require(strchr(infix, 'e') || formula_eval(again, terms) == whole);
        free(again);
    } else {
        require(strlen(infix) > 2 * FORMULA_DEPTH_MAX);
    }
    free(infix);
    free(formula);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *const text = input_text(data, size);
    formula_check(text, FORMULA_INFIX);
    formula_check(text, FORMULA_POSTFIX);
    free(text);
    return 0;
}
