/* The formula compiler, against known answers and against plain fractions on random trees. */
#include "events/formula.h"
#include "support/check.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TERMS = 4, TEXT_SIZE = 8192 };

static int compile(const char *text, enum formula_syntax syntax, struct formula **formula)
{
    return formula_compile(text, syntax, formula_lookup_numbered, &(int){TERMS}, formula);
}

struct answer {
    long long whole;
    double real;
};

static struct answer evaluate(const char *text, enum formula_syntax syntax, const long long values[TERMS])
{
    struct formula *formula = NULL;
    struct operand terms[TERMS];
    for (int i = 0; i < TERMS; i++)
        terms[i] = (struct operand){.whole = values[i]};
    check_code(compile(text, syntax, &formula), PAPI_OK, text, __FILE__, __LINE__);
    const struct answer answer = {formula_eval(formula, terms), formula_eval_real(formula, terms)};
    free(formula);
    return answer;
}

#define infix(text, ...)   evaluate(text, FORMULA_INFIX, (const long long[TERMS]){__VA_ARGS__})
#define postfix(text, ...) evaluate(text, FORMULA_POSTFIX, (const long long[TERMS]){__VA_ARGS__})

static void operators_bind_as_in_c(void **state)
{
    (void)state;
    assert_int_equal(infix("N0 + N1 * N2", 2, 3, 4).whole, 14);
    assert_int_equal(infix("(N0+N1)*N2", 2, 3, 4).whole, 20);
    assert_int_equal(infix("N0-N1-N2", 20, 3, 4).whole, 13);
    assert_int_equal(infix("N0 / N1 / N2", 24, 3, 4).whole, 2);
    assert_int_equal(infix("-N0 * -(N1 - -1)", 2, 3).whole, 8);
    assert_int_equal(infix("N0 % 7 + 0x10 + 1e3 + {N1}", 23, 1).whole, 1019);
    assert_int_equal(postfix(" N0 | N1 | - | -2 | * | ", 2, 7).whole, 10);
}

static void rounding_comes_last(void **state)
{
    (void)state;
    assert_int_equal(infix("N0 / N1 * 100", 1, 3).whole, 33);
    assert_int_equal(infix("N0 / 3 + N0 / 3 + N0 / 3", 1).whole, 1);
    assert_int_equal(infix("N0 * 0.1 * 10", 7).whole, 7);
    assert_int_equal(infix("N0 / N1", -7, 2).whole, -3);
    assert_true(infix("N0 / N1", 7, 2).real == 3.5);
    assert_true(infix("N0 / 2 % 2", 7).real == 1.5);
}

static void large_results_are_exact(void **state)
{
    (void)state;
    const long long odd = (1LL << 62) + 1;
    assert_int_equal(infix("N0 + N1", 1LL << 53, 1).whole, (1LL << 53) + 1);
    assert_int_equal(infix("N0 * N1 / N2", odd, odd - 2, odd).whole, odd - 2);
    assert_int_equal(infix("N0 / N1 * N1 / N2 * N2 / N1 * N1", odd, odd - 2, odd - 4).whole, odd);
    assert_int_equal(infix("N0 + N0 - N0", LLONG_MAX).whole, LLONG_MAX);
    assert_int_equal(infix("N0 - 9007199254740993", 1LL << 53).whole, -1);
}

static void overflow_saturates(void **state)
{
    (void)state;
    assert_int_equal(infix("N0 * 2", LLONG_MAX).whole, LLONG_MAX);
    assert_int_equal(infix("-N0 * N0 * N0 * N0", LLONG_MAX).whole, LLONG_MIN);
    assert_int_equal(infix("N0 / -1", LLONG_MIN).whole, LLONG_MAX);
    assert_true(infix("N0 * N0 * N0 * N0", 1LL << 60).real == 0x1p240);
    assert_int_equal(infix("N0 * N0 * N0 / N0 / N0", 1LL << 60).whole, 1LL << 60);
    assert_true(infix("N0 * 2.3283064365386962890625e-10", 1LL << 33).real == 2);
}

static void division_by_zero_spoils_the_whole(void **state)
{
    (void)state;
    const char *const formulas[] = {"N0 / N1", "5 + N0 / N1", "N0 % N1", "N1 / N1", "1e-30 * N0 / N1 + 1"};
    for (size_t i = 0; i < sizeof formulas / sizeof *formulas; i++) {
        assert_int_equal(infix(formulas[i], 9, 0).whole, 0);
        assert_true(isnan(infix(formulas[i], 9, 0).real));
    }
}

static void real_terms_stay_real(void **state)
{
    (void)state;
    struct formula *formula = NULL;
    assert_ok(compile("N0 * N1", FORMULA_INFIX, &formula));
    struct operand terms[] = {{.is_real = true, .real = 1.25}, {.whole = 3}};
    assert_true(formula_eval_real(formula, terms) == 3.75);
    assert_int_equal(formula_eval(formula, terms), 3);
    terms[0].real = NAN;
    assert_true(isnan(formula_eval_real(formula, terms)));
    assert_int_equal(formula_eval(formula, terms), 0);
    free(formula);
}

static void shapes_are_told_apart(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        bool linear, subtracts;
    } cases[] = {{"N0 + 2 * N1", true, false}, {"(N0 - N1) / 2", true, true}, {"N0 + -1 * N1", true, true},
                 {"N0 / N1", false, false},    {"N0 * N1", false, false},     {"N0 + 1", false, false},
                 {"2 / N0", false, false},     {"N0 % 2", false, false},      {"N0 / (N1 - 1)", false, false},
                 {"N0 / N1 - 1", false, true}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct formula *formula = NULL;
        assert_ok(compile(cases[i].text, FORMULA_INFIX, &formula));
        assert_int_equal(formula_is_linear(formula), cases[i].linear);
        assert_int_equal(formula_splits_difference(formula, 1), cases[i].subtracts);
        free(formula);
    }
}

static void faults_are_named(void **state)
{
    (void)state;
    struct formula *formula;
    assert_refused(compile(" ", FORMULA_INFIX, &formula), PAPI_EINVAL, "empty");
    assert_refused(compile("N0 +", FORMULA_INFIX, &formula), PAPI_EINVAL, "ends where an event or a number");
    assert_refused(compile("(N0 + N1", FORMULA_INFIX, &formula), PAPI_EINVAL, "')'");
    assert_refused(compile("N0 N1", FORMULA_INFIX, &formula), PAPI_EINVAL, "'N1' where an operator");
    assert_refused(compile("{N0", FORMULA_INFIX, &formula), PAPI_EINVAL, "closing '}'");
    assert_refused(compile("N4", FORMULA_INFIX, &formula), PAPI_EINVAL, "end at N3");
    assert_refused(compile("N0 * 1e999", FORMULA_INFIX, &formula), PAPI_EINVAL, "too large");
    assert_refused(compile("N0|+", FORMULA_POSTFIX, &formula), PAPI_EINVAL, "'+' needs two operands");
    assert_refused(compile("N0|N1", FORMULA_POSTFIX, &formula), PAPI_EINVAL, "an operator is missing");
}

static void limits_hold(void **state)
{
    (void)state;
    static char text[400000];
    struct formula *formula;
    memset(text, '(', sizeof text - 1);
    assert_refused(compile(text, FORMULA_INFIX, &formula), PAPI_EINVAL, "more than 64 deep");
    for (size_t i = 0; i + 4 < sizeof text; i += 3)
        memcpy(text + i, "N0|", 4);
    assert_refused(compile(text, FORMULA_POSTFIX, &formula), PAPI_EINVAL, "more than 64 deep");
    for (size_t i = 0; i + 4 < sizeof text; i += 3)
        memcpy(text + i, "N0+", 4);
    assert_refused(compile(text, FORMULA_INFIX, &formula), PAPI_EINVAL, "more than 1024");
    text[512 * 3 - 1] = '\0';
    assert_int_equal(infix(text, 2).whole, 1024);
}

/* Eight leaves of at most 15 bits keep the unreduced fractions within 128 bits. */
struct tree {
    __int128 numerator, denominator; /* 0 after a division by zero */
    char infix[256], postfix[256];
};

static struct tree tree_grow(unsigned *seed, int depth, const long long values[TERMS])
{
    struct tree tree = {.denominator = 1};
    const int pick = rand_r(seed) % 100;
    if (depth == 0 || pick < 10) {
        tree.numerator = pick % 3 ? values[pick % TERMS] : pick;
        snprintf(tree.infix, sizeof tree.infix, pick % 3 ? "N%d" : "%d", pick % 3 ? pick % TERMS : pick);
        snprintf(tree.postfix, sizeof tree.postfix, "%s|", tree.infix);
        return tree;
    }
    const struct tree a = tree_grow(seed, depth - 1, values), b = tree_grow(seed, depth - 1, values);
    const char symbol = "+-*/%"[pick % 5];
    snprintf(tree.infix, sizeof tree.infix, "(%s %c %s)", a.infix, symbol, b.infix);
    snprintf(tree.postfix, sizeof tree.postfix, "%s%s%c|", a.postfix, b.postfix, symbol);
    const __int128 left = a.numerator * b.denominator, right = b.numerator * a.denominator;
    tree.denominator = a.denominator * b.denominator;
    if (symbol == '+' || symbol == '-')
        tree.numerator = symbol == '+' ? left + right : left - right;
    else if (symbol == '*')
        tree.numerator = a.numerator * b.numerator;
    else if (!tree.denominator || !right)
        tree.denominator = 0;
    else if (symbol == '/')
        tree.numerator = left, tree.denominator = right;
    else
        tree.numerator = left - left / right * right;
    return tree;
}

static void answer_check(struct answer answer, const struct tree *tree)
{
    const __int128 whole = tree->denominator ? tree->numerator / tree->denominator : 0;
    const double real = tree->denominator ? (double)tree->numerator / (double)tree->denominator : NAN;
    if (answer.whole != (whole > LLONG_MAX   ? LLONG_MAX
                         : whole < LLONG_MIN ? LLONG_MIN
                                             : whole) ||
        (isnan(real) ? !isnan(answer.real) : !(fabs(answer.real - real) <= 1e-15 * fabs(real))))
        fail_msg("%s gave %lld and %.17g, not %.17g", tree->infix, answer.whole, answer.real, real);
}

static void random_formulas_match_fractions(void **state)
{
    (void)state;
    unsigned seed = 20260101;
    for (int round = 0; round < 20000; round++) {
        long long values[TERMS];
        for (int i = 0; i < TERMS; i++)
            values[i] = (rand_r(&seed) % 40000 - 10000) / (1 << rand_r(&seed) % 16);
        const struct tree tree = tree_grow(&seed, 3, values);
        answer_check(evaluate(tree.infix, FORMULA_INFIX, values), &tree);
        answer_check(evaluate(tree.postfix, FORMULA_POSTFIX, values), &tree);

        struct formula *formula = NULL;
        char printed[TEXT_SIZE];
        assert_ok(compile(tree.infix, FORMULA_INFIX, &formula));
        assert_true(formula_print(formula, printed, sizeof printed));
        assert_string_equal(printed, tree.postfix);
        free(formula);
    }
}

static void random_large_identities_hold(void **state)
{
    (void)state;
    unsigned seed = 7;
    for (int round = 0; round < 5000; round++) {
        long long v[TERMS];
        for (int i = 0; i < TERMS; i++)
            v[i] = ((long long)rand_r(&seed) << 31 | rand_r(&seed)) + 1;
        assert_int_equal(evaluate("N0 * N1 / N1", FORMULA_INFIX, v).whole, v[0]);
        assert_int_equal(evaluate("N0 / N1 * N2 / N2 * N1", FORMULA_INFIX, v).whole, v[0]);
        assert_int_equal(evaluate("(N0 / N1 + N2 / N1 + N3 / N1) * N1 - N2 - N3", FORMULA_INFIX, v).whole,
                         v[0]);
        assert_int_equal(evaluate("N0 * N1 % N2", FORMULA_INFIX, v).whole,
                         (long long)((__int128)v[0] * v[1] % v[2]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_bind_as_in_c),
        cmocka_unit_test(rounding_comes_last),
        cmocka_unit_test(large_results_are_exact),
        cmocka_unit_test(overflow_saturates),
        cmocka_unit_test(division_by_zero_spoils_the_whole),
        cmocka_unit_test(real_terms_stay_real),
        cmocka_unit_test(shapes_are_told_apart),
        cmocka_unit_test(faults_are_named),
        cmocka_unit_test(limits_hold),
        cmocka_unit_test(random_formulas_match_fractions),
        cmocka_unit_test(random_large_identities_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
