#include "common/postfix.h"

#include "common/alloc.h"
#include "events/formula.h"
#include "os/cycles.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The library's formula compiler is built into the tools, and asks this for the "#" in a formula. */
double clock_mhz(void)
{
    return PAPI_get_opt(PAPI_CLOCKRATE, NULL);
}

/* NULL unless it is a formula over `count` terms. Free it. */
static struct formula *postfix_compile(const char *postfix, unsigned count)
{
    struct formula *formula = NULL;
    int result =
        formula_compile(postfix, FORMULA_POSTFIX, formula_lookup_numbered, &(int){(int)count}, &formula);
    return result == PAPI_ENOMEM ? must_have(NULL) : formula;
}

double postfix_eval(const char *postfix, const double *terms, unsigned count)
{
    struct operand *operands = xcalloc(count, sizeof *operands);
    for (unsigned i = 0; i < count; i++) {
        bool is_whole = fabs(terms[i]) < 0x1p63 && terms[i] == trunc(terms[i]);
        operands[i] = (struct operand){!is_whole, is_whole ? (long long)terms[i] : 0, terms[i]};
    }
    struct formula *formula = postfix_compile(postfix, count);
    double value = formula ? formula_eval_real(formula, operands) : NAN;
    free(formula);
    free(operands);
    return value;
}

bool postfix_is_whole(const char *postfix, unsigned count)
{
    struct formula *formula = postfix_compile(postfix, count);
    bool is_whole = formula != NULL;
    free(formula);
    return is_whole;
}

bool postfix_is_additive(const char *postfix)
{
    struct formula *formula = postfix_compile(postfix, FORMULA_TERMS_MAX);
    bool is_additive = formula && formula_is_linear(formula);
    free(formula);
    return is_additive;
}

struct phrase {
    char *text;
    int tightness; /* 1 for a sum, 2 for a product, 3 for an operand */
};

static struct phrase phrase_join(struct phrase left, char symbol, struct phrase right)
{
    int tightness = strchr("+-", symbol) ? 1 : 2;
    bool wrap_left = left.tightness < tightness;
    bool wrap_right = right.tightness < tightness || (right.tightness == tightness && symbol != '+');
    char *text = xasprintf("%s%s%s %c %s%s%s", wrap_left ? "(" : "", left.text, wrap_left ? ")" : "", symbol,
                           wrap_right ? "(" : "", right.text, wrap_right ? ")" : "");
    free(left.text);
    free(right.text);
    return (struct phrase){text, tightness};
}

char *postfix_to_infix(const PAPI_event_info_t *info)
{
    if (!*info->postfix)
        return xstrdup(info->count == 1 ? info->name[0] : "");
    struct phrase stack[FORMULA_DEPTH_MAX];
    size_t depth = 0;
    char *tokens = xstrdup(info->postfix), *rest;
    for (const char *token = strtok_r(tokens, "|", &rest); token; token = strtok_r(NULL, "|", &rest)) {
        unsigned long term = *token == 'N' ? strtoul(token + 1, NULL, 10) : PAPI_MAX_INFO_TERMS;
        if (depth >= 2 && !token[1] && strchr("+-*/%", *token)) {
            depth--;
            stack[depth - 1] = phrase_join(stack[depth - 1], *token, stack[depth]);
        } else if (depth < FORMULA_DEPTH_MAX) {
            stack[depth++] =
                (struct phrase){xstrdup(term < PAPI_MAX_INFO_TERMS ? info->name[term] : token), 3};
        } else {
            break;
        }
    }
    free(tokens);
    if (depth == 1)
        return stack[0].text;
    while (depth > 0)
        free(stack[--depth].text);
    return xstrdup(info->postfix);
}
