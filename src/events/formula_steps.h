/* A compiled formula, as a program for a stack machine. For formula*.c only. */
#pragma once

#include <stdbool.h>

/* Any other kind is an operator's own character. */
enum { STEP_TERM = 'N', STEP_RATIO = 'R', STEP_REAL = 'F' };

struct step {
    char kind;
    union {
        int term;
        struct {
            long long numerator, denominator; /* the denominator is a power of ten */
        };
        double real; /* a constant that no such ratio can hold */
    };
};

struct formula {
    bool linear;
    int count;
    struct step steps[];
};

static inline bool step_is_operand(const struct step *step)
{
    return step->kind == STEP_TERM || step->kind == STEP_RATIO || step->kind == STEP_REAL;
}

/* A formula in the making. Starts as zeroes. */
struct formula_draft {
    struct formula *formula;
    int room;
    int depth; /* of the stack, after the steps so far */
};

int draft_append(struct formula_draft *draft, struct step step);
/* Appends all of `formula`, with its terms renumbered through `terms` if that is given. */
int draft_append_all(struct formula_draft *draft, const struct formula *formula, const int *terms);
/* Hands over the formula if `result` is PAPI_OK and it is whole; otherwise releases it. */
int draft_finish(struct formula_draft *draft, int result, struct formula **formula);
