/* Formulas over the terms of an event: compiled once, then evaluated on the read path. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    FORMULA_TERMS_MAX = 256,  /* a sum over the boxes of a Xeon's cache has a term for each core */
    FORMULA_STEPS_MAX = 1024, /* operands and operators, once nested events are written out */
    FORMULA_DEPTH_MAX = 64,   /* open parentheses, and operands that await their operator */
};

/* One block, released with free(). */
struct formula;

struct operand {
    bool is_real;
    long long whole;
    double real;
};

/* Neither takes a lock nor allocates. The first is exact wherever 64 bits can hold the
 * result, rounds toward zero at the end only, and gives 0 after a division by zero;
 * the second gives NaN then. */
long long formula_eval(const struct formula *formula, const struct operand *terms);
double formula_eval_real(const struct formula *formula, const struct operand *terms);

/* A 95% interval. An end that is not known is infinite. */
struct bounds {
    double low, high;
};

/* The interval of a formula's value, from those of its `count` terms. */
struct bounds formula_bounds(const struct formula *formula, int count, const struct operand *terms,
                             const struct bounds *of_terms);

/* Whether it is a weighted sum or difference of its terms, rather than a ratio. */
bool formula_is_linear(const struct formula *formula);
/* Whether some sum that subtracts has terms both before `term` and from it on. */
bool formula_splits_difference(const struct formula *formula, int term);

enum formula_syntax { FORMULA_INFIX, FORMULA_POSTFIX };

/* Says what a name stands for: returns the number of a term, or sets `*constant` to a formula
 * that has no terms, or fails. */
typedef int formula_lookup(const char *name, const struct formula **constant, void *context);

/* Infix is "({a} + b) * 1.5", and postfix "a|b|+|1.5|*|". The operators are + - * / %, and
 * `#` is the CPU's clock rate in hertz. */
int formula_compile(const char *text, enum formula_syntax syntax, formula_lookup *lookup, void *context,
                    struct formula **formula);

/* The lookup for N0, N1 and so on. `count` points to an int: how many there are. */
formula_lookup formula_lookup_numbered;

/* What takes the place of a term: another formula, with new numbers for its own terms. */
struct formula_part {
    const struct formula *formula; /* NULL for terms[0] alone */
    int terms[FORMULA_TERMS_MAX];
};

int formula_substitute(const struct formula *outer, const struct formula_part *parts,
                       struct formula **formula);

/* Whether it is N0 and nothing more. */
bool formula_is_first_term(const struct formula *formula);
/* Whether it joins N0 to N(count - 1), in order, with the one operator `symbol`. */
bool formula_is_chain(const struct formula *formula, char symbol, int count);
/* Writes it as postfix over N0, N1 and so on. False, and empty, if it does not fit. */
bool formula_print(const struct formula *formula, char *text, size_t size);

typedef const char *formula_namer(int term, const void *context);

/* Writes it as infix, with each term's name in braces. `*text` is released with free(). */
int formula_print_infix(const struct formula *formula, formula_namer *name, const void *context, char **text);
/* The terms that it uses, in the order in which they first appear. Returns how many. */
int formula_list_terms(const struct formula *formula, int *terms);
