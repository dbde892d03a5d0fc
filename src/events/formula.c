/* Puts formulas together, and answers questions about their shape. */
#include "events/formula.h"

#include "events/formula_steps.h"
#include "os/failure.h"

#include <stdlib.h>

int draft_append(struct formula_draft *draft, struct step step)
{
    const int count = draft->formula ? draft->formula->count : 0;
    if (count == FORMULA_STEPS_MAX)
        return fail(PAPI_EINVAL,
                    "the formula, with the events in it written out, has more than %d operands and "
                    "operators",
                    FORMULA_STEPS_MAX);
    if (!step_is_operand(&step) && draft->depth < 2)
        return fail(PAPI_EINVAL, "'%c' needs two operands before it", step.kind);
    draft->depth += step_is_operand(&step) ? 1 : -1;
    if (draft->depth > FORMULA_DEPTH_MAX)
        return fail(PAPI_EINVAL, "the formula nests more than %d deep", FORMULA_DEPTH_MAX);
    if (!draft->formula || count == draft->room) {
        const int room = count ? 2 * count : 4;
        struct formula *const larger = realloc(draft->formula, sizeof *larger + room * sizeof step);
        if (!larger)
            return fail_memory();
        draft->formula = larger;
        draft->room = room;
    }
    draft->formula->steps[count] = step;
    draft->formula->count = count + 1;
    return PAPI_OK;
}

int draft_append_all(struct formula_draft *draft, const struct formula *formula, const int *terms)
{
    int result = PAPI_OK;
    for (int i = 0; i < formula->count && result == PAPI_OK; i++) {
        struct step step = formula->steps[i];
        if (step.kind == STEP_TERM && terms)
            step.term = terms[step.term];
        result = draft_append(draft, step);
    }
    return result;
}

enum shape { SHAPE_CONSTANT, SHAPE_LINEAR, SHAPE_OTHER };

static enum shape shape_combine(enum shape left, char symbol, enum shape right)
{
    if (left == right && (left == SHAPE_CONSTANT || symbol == '+' || symbol == '-'))
        return left;
    if (right == SHAPE_CONSTANT && (symbol == '*' || symbol == '/'))
        return left;
    return left == SHAPE_CONSTANT && symbol == '*' ? right : SHAPE_OTHER;
}

static void formula_classify(struct formula *formula)
{
    enum shape stack[FORMULA_DEPTH_MAX] = {0};
    int depth = 0;
    for (int i = 0; i < formula->count; i++) {
        const struct step *const step = &formula->steps[i];
        if (step_is_operand(step)) {
            stack[depth++] = step->kind == STEP_TERM ? SHAPE_LINEAR : SHAPE_CONSTANT;
        } else if (depth >= 2) {
            depth--;
            stack[depth - 1] = shape_combine(stack[depth - 1], step->kind, stack[depth]);
        }
    }
    formula->linear = stack[0] == SHAPE_LINEAR;
}

int draft_finish(struct formula_draft *draft, int result, struct formula **formula)
{
    if (result == PAPI_OK && !draft->formula)
        result = fail(PAPI_EINVAL, "the formula is empty");
    if (result == PAPI_OK && draft->depth > 1)
        result = fail(PAPI_EINVAL, "the formula leaves %d values; an operator is missing", draft->depth);
    if (result != PAPI_OK) {
        free(draft->formula);
        return result;
    }
    formula_classify(draft->formula);
    *formula = draft->formula;
    return PAPI_OK;
}

int formula_substitute(const struct formula *outer, const struct formula_part *parts,
                       struct formula **formula)
{
    struct formula_draft draft = {0};
    int result = PAPI_OK;
    for (int i = 0; i < outer->count && result == PAPI_OK; i++) {
        const struct step *const step = &outer->steps[i];
        if (step->kind != STEP_TERM)
            result = draft_append(&draft, *step);
        else if (parts[step->term].formula)
            result = draft_append_all(&draft, parts[step->term].formula, parts[step->term].terms);
        else
            result = draft_append(&draft, (struct step){STEP_TERM, .term = parts[step->term].terms[0]});
    }
    return draft_finish(&draft, result, formula);
}

bool formula_is_linear(const struct formula *formula)
{
    return formula->linear;
}

/* What is known of one operand on the stack. */
struct term_span {
    bool before, after; /* it has terms on that side of the split */
    bool subtracts;     /* in its outermost sum */
};

bool formula_splits_difference(const struct formula *formula, int term)
{
    struct term_span stack[FORMULA_DEPTH_MAX] = {{0}};
    int depth = 0;
    for (const struct step *step = formula->steps; step < formula->steps + formula->count; step++) {
        if (step_is_operand(step)) {
            stack[depth++] = (struct term_span){
                .before = step->kind == STEP_TERM && step->term < term,
                .after = step->kind == STEP_TERM && step->term >= term,
                .subtracts = (step->kind == STEP_RATIO && step->numerator < 0) ||
                             (step->kind == STEP_REAL && step->real < 0),
            };
        } else if (depth >= 2) {
            const struct term_span right = stack[--depth];
            struct term_span *const left = &stack[depth - 1];
            const bool ends_sum = step->kind != '+' && step->kind != '-' && (left->before || left->after) &&
                                  (right.before || right.after);
            *left =
                (struct term_span){left->before || right.before, left->after || right.after,
                                   !ends_sum && (left->subtracts || right.subtracts || step->kind == '-')};
            if (left->subtracts && left->before && left->after)
                return true;
        }
    }
    return false;
}

bool formula_is_first_term(const struct formula *formula)
{
    return formula_is_chain(formula, '+', 1);
}

bool formula_is_chain(const struct formula *formula, char symbol, int count)
{
    if (formula->count != 2 * count - 1)
        return false;
    for (int term = 0; term < count; term++) {
        const struct step *const step = &formula->steps[term ? 2 * term - 1 : 0];
        if (step->kind != STEP_TERM || step->term != term || (term && step[1].kind != symbol))
            return false;
    }
    return true;
}

int formula_list_terms(const struct formula *formula, int *terms)
{
    int count = 0;
    for (const struct step *step = formula->steps; step < formula->steps + formula->count; step++) {
        if (step->kind != STEP_TERM)
            continue;
        int place = 0;
        while (place < count && terms[place] != step->term)
            place++;
        if (place == count)
            terms[count++] = step->term;
    }
    return count;
}
