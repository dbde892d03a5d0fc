/* Evaluates formulas in ratios of 128-bit integers, so that nothing is rounded before the end.
 * A value that outgrows those, or comes from a real term, continues as a long double. */
#include "events/formula.h"
#include "events/formula_steps.h"

#include <limits.h>

typedef __int128 wide;
typedef unsigned __int128 unsigned_wide;

/* Parts stay below 2^126 in size, so that two can be added, and one negated, unchecked. */
#define WIDE_LIMIT ((wide)1 << 126)

/* Not a union: GCC 8 would load the numerator as a long double, which drops six of its bytes. */
struct partial_result {
    wide numerator;
    wide denominator; /* above 0, or 0 for a real */
    long double real;
};

static wide magnitude(wide number)
{
    return number < 0 ? -number : number;
}

static bool multiply(wide left, wide right, wide *product)
{
    const wide a = magnitude(left), b = magnitude(right);
    if ((a | b) >> 63 && b && a > (WIDE_LIMIT - 1) / b)
        return false;
    *product = left * right;
    return true;
}

static wide common_factor(wide left, wide right)
{
    unsigned_wide a = magnitude(left), b = magnitude(right);
    while (b) {
        const unsigned_wide rest = a % b;
        a = b;
        b = rest;
    }
    return a ? (wide)a : 1;
}

static void cancel(wide *left, wide *right)
{
    const wide factor = common_factor(*left, *right);
    *left /= factor;
    *right /= factor;
}

/* With `reduce`, takes the slow way that keeps the numbers small. False on overflow. */
static bool ratio_apply(struct partial_result a, char symbol, struct partial_result b, bool reduce,
                        struct partial_result *result)
{
    if (reduce) {
        cancel(&a.numerator, &a.denominator);
        cancel(&b.numerator, &b.denominator);
    }
    if (symbol == '/')
        b = (struct partial_result){.numerator = b.numerator < 0 ? -b.denominator : b.denominator,
                                    .denominator = magnitude(b.numerator)};
    if (symbol == '*' || symbol == '/') {
        if (reduce) {
            cancel(&a.numerator, &b.denominator);
            cancel(&b.numerator, &a.denominator);
        }
        return multiply(a.numerator, b.numerator, &result->numerator) &&
               multiply(a.denominator, b.denominator, &result->denominator);
    }
    wide a_only = a.denominator, b_only = b.denominator, left, right;
    if (reduce)
        cancel(&a_only, &b_only);
    if (!multiply(a.numerator, b_only, &left) || !multiply(b.numerator, a_only, &right) ||
        !multiply(a.denominator, b_only, &result->denominator))
        return false;
    if (symbol == '%')
        result->numerator = right ? left % right : 0;
    else
        result->numerator = symbol == '+' ? left + right : left - right;
    return magnitude(result->numerator) < WIDE_LIMIT;
}

static long double value_real(const struct partial_result *value)
{
    if (!value->denominator)
        return value->real;
    return (long double)value->numerator / (long double)value->denominator;
}

static long double real_apply(long double a, char symbol, long double b)
{
    switch (symbol) {
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return a * b;
    case '/':
        return a / b;
    default: {
        /* A quotient this large has no fraction left to cut. */
        const long double quotient = a / b;
        return a - b * (quotient > -0x1p120L && quotient < 0x1p120L ? (long double)(wide)quotient : quotient);
    }
    }
}

/* The compiler has checked the depth of the stack at every step, which the analyzer cannot see.
 * NOLINTBEGIN(clang-analyzer-core.*) */

/* False for a division by zero. */
static bool value_apply(struct partial_result *left, char symbol, const struct partial_result *right)
{
    if ((symbol == '/' || symbol == '%') && (right->denominator ? right->numerator == 0 : right->real == 0))
        return false;
    struct partial_result result = {0};
    if (left->denominator && right->denominator &&
        (ratio_apply(*left, symbol, *right, false, &result) ||
         ratio_apply(*left, symbol, *right, true, &result)))
        *left = result;
    else
        *left = (struct partial_result){.real = real_apply(value_real(left), symbol, value_real(right))};
    return true;
}

static struct partial_result operand_value(const struct step *step, const struct operand *terms)
{
    if (step->kind == STEP_RATIO)
        return (struct partial_result){.numerator = step->numerator, .denominator = step->denominator};
    if (step->kind == STEP_REAL)
        return (struct partial_result){.real = step->real};
    if (terms[step->term].is_real)
        return (struct partial_result){.real = terms[step->term].real};
    return (struct partial_result){.numerator = terms[step->term].whole, .denominator = 1};
}

static bool formula_run(const struct formula *formula, const struct operand *terms,
                        struct partial_result *result)
{
    struct partial_result stack[FORMULA_DEPTH_MAX], *top = stack;
    for (const struct step *step = formula->steps; step < formula->steps + formula->count; step++) {
        if (step_is_operand(step))
            *top++ = operand_value(step, terms);
        else if (top--, !value_apply(top - 1, step->kind, top))
            return false;
    }
    *result = top[-1];
    return true;
}

/* Presets are sums with whole weights, which need only a few instructions a step. False for any
 * other formula, or on overflow. */
static bool formula_run_whole(const struct formula *formula, const struct operand *terms, long long *result)
{
    long long stack[FORMULA_DEPTH_MAX], *top = stack;
    for (const struct step *step = formula->steps; step < formula->steps + formula->count; step++) {
        bool inexact = true;
        if (step->kind == STEP_TERM) {
            inexact = terms[step->term].is_real;
            *top++ = terms[step->term].whole;
        } else if (step->kind == '+') {
            top--;
            inexact = __builtin_add_overflow(top[-1], *top, &top[-1]);
        } else if (step->kind == '-') {
            top--;
            inexact = __builtin_sub_overflow(top[-1], *top, &top[-1]);
        } else if (step->kind == '*') {
            top--;
            inexact = __builtin_mul_overflow(top[-1], *top, &top[-1]);
        } else if (step->kind == STEP_RATIO) {
            inexact = step->denominator != 1;
            *top++ = step->numerator;
        }
        if (inexact)
            return false;
    }
    *result = top[-1];
    return true;
}

/* NOLINTEND(clang-analyzer-core.*) */

long long formula_eval(const struct formula *formula, const struct operand *terms)
{
    long long whole;
    if (formula_run_whole(formula, terms, &whole))
        return whole;
    struct partial_result value;
    if (!formula_run(formula, terms, &value) || (!value.denominator && __builtin_isnan(value.real)))
        return 0;
    if (!value.denominator)
        return value.real >= 0x1p63L ? LLONG_MAX : value.real <= -0x1p63L ? LLONG_MIN : (long long)value.real;
    const wide quotient = value.numerator / value.denominator;
    return quotient > LLONG_MAX ? LLONG_MAX : quotient < LLONG_MIN ? LLONG_MIN : (long long)quotient;
}

double formula_eval_real(const struct formula *formula, const struct operand *terms)
{
    long long whole;
    if (formula_run_whole(formula, terms, &whole))
        return (double)whole;
    struct partial_result value;
    return formula_run(formula, terms, &value) ? (double)value_real(&value) : __builtin_nan("");
}

/* It runs between the two corners where every term pushes the formula the same way. */
struct bounds formula_bounds(const struct formula *formula, int count, const struct operand *terms,
                             const struct bounds *of_terms)
{
    struct operand moved[count + 1], lows[count + 1], highs[count + 1];
    const double value = formula_eval_real(formula, terms);
    if (__builtin_isnan(value))
        return (struct bounds){value, value};
    for (int i = 0; i < count; i++)
        moved[i] = terms[i];
    for (int i = 0; i < count; i++) {
        const double term = terms[i].is_real ? terms[i].real : (double)terms[i].whole;
        moved[i] = (struct operand){.is_real = true, .real = term + __builtin_fabs(term) / 1000 + 1};
        const bool falls = formula_eval_real(formula, moved) < value;
        moved[i] = terms[i];
        lows[i] = (struct operand){.is_real = true, .real = falls ? of_terms[i].high : of_terms[i].low};
        highs[i] = (struct operand){.is_real = true, .real = falls ? of_terms[i].low : of_terms[i].high};
    }
    const double low = formula_eval_real(formula, lows), high = formula_eval_real(formula, highs);
    /* A corner on the wrong side has passed a divisor of zero. */
    const bool is_sound = !(low > value || high < value);
    return (struct bounds){is_sound && low <= value ? low : -__builtin_inf(),
                           is_sound && high >= value ? high : __builtin_inf()};
}
