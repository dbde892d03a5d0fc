/* Writes formulas out, in the forms that formula_parse.c reads. */
#include "events/formula.h"
#include "events/formula_steps.h"
#include "os/failure.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NUMBER_SIZE = 48 };

/* Takes the locale's decimal mark out of printf's "d.ddde+xx". */
static int real_print(double real, const char *suffix, char *text, size_t size)
{
    char printed[NUMBER_SIZE];
    snprintf(printed, sizeof printed, "%.16e", real < 0 ? -real : real);
    return snprintf(text, size, "%s%c.%s%s", real < 0 ? "-" : "", printed[0], strrchr(printed, 'e') - 16,
                    suffix);
}

static int step_print(const struct step *step, char *text, size_t size)
{
    if (step->kind == STEP_TERM)
        return snprintf(text, size, "N%d|", step->term);
    if (step->kind == STEP_REAL)
        return real_print(step->real, "|", text, size);
    if (step->kind != STEP_RATIO)
        return snprintf(text, size, "%c|", step->kind);
    if (step->denominator == 1)
        return snprintf(text, size, "%lld|", step->numerator);
    return snprintf(text, size, "%lld|%lld|/|", step->numerator, step->denominator);
}

bool formula_print(const struct formula *formula, char *text, size_t size)
{
    size_t length = 0;
    for (int i = 0; i < formula->count && length < size; i++)
        length += step_print(&formula->steps[i], text + length, size - length);
    if (length >= size)
        text[0] = '\0';
    return length < size;
}

/* Part of an infix formula, and how tightly its outermost operator binds. */
struct phrase {
    char *text;
    enum { BINDS_AS_SUM, BINDS_AS_PRODUCT, BINDS_AS_OPERAND } binding;
};

static int constant_phrase(const struct step *step, char **text)
{
    if (step->kind == STEP_REAL) {
        char number[2 * NUMBER_SIZE];
        real_print(step->real, "", number, sizeof number);
        return asprintf(text, "%s", number);
    }
    int places = 0;
    for (long long power = step->denominator; power > 1; power /= 10)
        places++;
    const long long size = llabs(step->numerator);
    return asprintf(text, "%s%lld%s%.*lld", step->numerator < 0 ? "-" : "", size / step->denominator,
                    places ? "." : "", places, size % step->denominator);
}

/* Makes `left` the two joined. If that fails, `left` is as it was. */
static bool phrases_join(struct phrase *left, char symbol, const struct phrase *right)
{
    struct phrase joined = {.binding = symbol == '+' || symbol == '-' ? BINDS_AS_SUM : BINDS_AS_PRODUCT};
    const bool wrap_left = left->binding < joined.binding, wrap_right = right->binding <= joined.binding;
    if (asprintf(&joined.text, "%s%s%s %c %s%s%s", wrap_left ? "(" : "", left->text, wrap_left ? ")" : "",
                 symbol, wrap_right ? "(" : "", right->text, wrap_right ? ")" : "") < 0)
        return false;
    free(left->text);
    *left = joined;
    return true;
}

int formula_print_infix(const struct formula *formula, formula_namer *name, const void *context, char **text)
{
    struct phrase stack[FORMULA_DEPTH_MAX] = {{0}};
    int depth = 0;
    bool written = true;
    for (const struct step *step = formula->steps; written && step < formula->steps + formula->count;
         step++) {
        if (step_is_operand(step)) {
            stack[depth].binding = BINDS_AS_OPERAND;
            written =
                (step->kind == STEP_TERM ? asprintf(&stack[depth].text, "{%s}", name(step->term, context))
                                         : constant_phrase(step, &stack[depth].text)) >= 0;
            depth += written;
        } else if (depth >= 2) {
            depth--;
            written = phrases_join(&stack[depth - 1], step->kind, &stack[depth]);
            free(stack[depth].text);
        }
    }
    if (written) {
        *text = stack[0].text;
        return PAPI_OK;
    }
    while (depth > 0)
        free(stack[--depth].text);
    return fail_memory();
}
