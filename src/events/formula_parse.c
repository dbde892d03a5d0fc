/* Reads infix and postfix formulas. */
#include "events/formula.h"
#include "events/formula_steps.h"
#include "os/cycles.h"
#include "os/failure.h"
#include "os/text.h"

#include <float.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { HYPHENS_MAX = 8 };

struct parser {
    const char *at;
    formula_lookup *lookup;
    void *context;
    struct formula_draft draft;
    int nesting;
};

static struct step step_whole(long long value)
{
    return (struct step){STEP_RATIO, .numerator = value, .denominator = 1};
}

static struct step step_decimal(const struct decimal *number)
{
    struct step step = step_whole((long long)number->digits);
    bool fits = !number->rounded && number->digits <= LLONG_MAX;
    for (int i = 0; fits && step.numerator && i < number->exponent; i++)
        fits = !__builtin_mul_overflow(step.numerator, 10, &step.numerator);
    for (int i = 0; fits && step.numerator && i > number->exponent; i--)
        fits = !__builtin_mul_overflow(step.denominator, 10, &step.denominator);
    return fits ? step : (struct step){STEP_REAL, .real = decimal_value(number)};
}

/* Returns what follows the number, or NULL if `text` does not start with one. */
static const char *number_scan(const char *text, struct step *step)
{
    struct decimal number = {0};
    const char *const end =
        text_after(text, "0x") ? text_to_unsigned(text, 0, &number.digits) : text_to_decimal(text, &number);
    if (end)
        *step = step_decimal(&number);
    return end;
}

static int number_emit(struct parser *parser, struct step step)
{
    if (step.kind == STEP_REAL && (step.real > DBL_MAX || step.real < -DBL_MAX))
        return fail(PAPI_EINVAL, "the number at '%.40s' is too large", parser->at);
    return draft_append(&parser->draft, step);
}

static int hertz_emit(struct parser *parser)
{
    const double mhz = clock_mhz();
    if (!(mhz > 0))
        return fail(PAPI_ENOEVNT,
                    "the formula needs the CPU's clock rate, which this machine does not report");
    return draft_append(&parser->draft, step_whole((long long)(mhz * 1e6)));
}

static int name_emit(struct parser *parser, const char *start, size_t length)
{
    char name[PAPI_HUGE_STR_LEN];
    if (length >= sizeof name)
        return fail(PAPI_EINVAL, "the name '%.40s...' is longer than %zu bytes", start, sizeof name - 1);
    memcpy(name, start, length);
    name[length] = '\0';
    const struct formula *constant = NULL;
    const int term = parser->lookup(text_trim(name), &constant, parser->context);
    if (term < 0)
        return term;
    if (constant)
        return draft_append_all(&parser->draft, constant, NULL);
    return draft_append(&parser->draft, (struct step){STEP_TERM, .term = term});
}

static void spaces_skip(struct parser *parser)
{
    while (text_is_space(*parser->at))
        parser->at++;
}

static int postfix_token(struct parser *parser, size_t length)
{
    const char *const token = parser->at;
    if (length == 1 && strchr("+-*/%", *token))
        return draft_append(&parser->draft, (struct step){.kind = *token});
    if (length == 1 && *token == '#')
        return hertz_emit(parser);
    if (*token == '{' && token[length - 1] == '}')
        return name_emit(parser, token + 1, length - 2);
    struct step step;
    if (number_scan(token + (*token == '-' || *token == '+'), &step) != token + length)
        return name_emit(parser, token, length);
    if (*token == '-' && step.kind == STEP_REAL)
        step.real = -step.real;
    else if (*token == '-')
        step.numerator = -step.numerator;
    return number_emit(parser, step);
}

static int postfix_parse(struct parser *parser)
{
    int result = PAPI_OK;
    for (spaces_skip(parser); *parser->at && result == PAPI_OK; spaces_skip(parser)) {
        const size_t span = strcspn(parser->at, "|");
        size_t length = span;
        while (length > 0 && text_is_space(parser->at[length - 1]))
            length--;
        if (length > 0)
            result = postfix_token(parser, length);
        parser->at += span + (parser->at[span] == '|');
    }
    return result;
}

static bool is_name_character(char c)
{
    return text_is_letter(c) || text_is_digit(c) || (c && strchr("_.:=", c)) || (c & 0x80);
}

/* A hyphen may be a minus or part of a name, as in page-faults-N1. The longest name wins. */
static int infix_name(struct parser *parser)
{
    const char *const start = parser->at;
    size_t ends[HYPHENS_MAX], length = 0;
    int count = 0;
    do {
        for (length++; is_name_character(start[length]);)
            length++;
        ends[count++] = length;
    } while (count < HYPHENS_MAX && start[length] == '-' && text_is_letter(start[length + 1]));

    struct failure first_failure;
    int first_result = PAPI_OK;
    while (count-- > 0) {
        const int result = name_emit(parser, start, ends[count]);
        if (result == PAPI_OK || result == PAPI_ENOMEM || result == PAPI_ESYS) {
            parser->at += ends[count];
            return result;
        }
        if (first_result == PAPI_OK) {
            first_result = result;
            failure_save(&first_failure);
        }
    }
    return failure_restore(&first_failure);
}

static int infix_unexpected(const struct parser *parser, const char *wanted)
{
    if (!*parser->at)
        return fail(PAPI_EINVAL, "the formula ends where %s should be", wanted);
    return fail(PAPI_EINVAL, "the formula has '%.40s' where %s should be", parser->at, wanted);
}

static int infix_leaf(struct parser *parser)
{
    const char *const start = parser->at;
    if (*start == '#') {
        parser->at++;
        return hertz_emit(parser);
    }
    if (*start == '{') {
        const char *const close = strchr(start, '}');
        if (!close)
            return fail(PAPI_EINVAL, "'%.40s' lacks its closing '}'", start);
        parser->at = close + 1;
        return name_emit(parser, start + 1, close - start - 1);
    }
    struct step step;
    const char *const end = number_scan(start, &step);
    if (end && !is_name_character(*end)) {
        const int result = number_emit(parser, step);
        parser->at = end;
        return result;
    }
    return is_name_character(*start) ? infix_name(parser) : infix_unexpected(parser, "an event or a number");
}

static int infix_sum(struct parser *parser);

static int infix_group(struct parser *parser)
{
    if (++parser->nesting > FORMULA_DEPTH_MAX)
        return fail(PAPI_EINVAL, "the formula nests more than %d deep", FORMULA_DEPTH_MAX);
    parser->at++;
    const int result = infix_sum(parser);
    if (result != PAPI_OK)
        return result;
    if (*parser->at != ')')
        return infix_unexpected(parser, "an operator or ')'");
    parser->at++;
    parser->nesting--;
    return PAPI_OK;
}

static int infix_factor(struct parser *parser)
{
    bool negative = false;
    for (spaces_skip(parser); *parser->at == '-' || *parser->at == '+'; spaces_skip(parser))
        negative ^= *parser->at++ == '-';
    int result = *parser->at == '(' ? infix_group(parser) : infix_leaf(parser);
    if (negative && result == PAPI_OK)
        result = draft_append(&parser->draft, step_whole(-1));
    if (negative && result == PAPI_OK)
        result = draft_append(&parser->draft, (struct step){.kind = '*'});
    spaces_skip(parser);
    return result;
}

/* Operands that `operand` reads, joined from the left by any of `symbols`. */
static int infix_series(struct parser *parser, const char *symbols, int (*operand)(struct parser *))
{
    int result = operand(parser);
    while (result == PAPI_OK && *parser->at && strchr(symbols, *parser->at)) {
        const char symbol = *parser->at++;
        result = operand(parser);
        if (result == PAPI_OK)
            result = draft_append(&parser->draft, (struct step){.kind = symbol});
    }
    return result;
}

static int infix_product(struct parser *parser)
{
    return infix_series(parser, "*/%", infix_factor);
}

static int infix_sum(struct parser *parser)
{
    return infix_series(parser, "+-", infix_product);
}

static int infix_parse(struct parser *parser)
{
    spaces_skip(parser);
    const int result = *parser->at ? infix_sum(parser) : PAPI_OK;
    return result == PAPI_OK && *parser->at ? infix_unexpected(parser, "an operator") : result;
}

int formula_compile(const char *text, enum formula_syntax syntax, formula_lookup *lookup, void *context,
                    struct formula **formula)
{
    struct parser parser = {.at = text, .lookup = lookup, .context = context};
    const int result = syntax == FORMULA_INFIX ? infix_parse(&parser) : postfix_parse(&parser);
    return draft_finish(&parser.draft, result, formula);
}

int formula_lookup_numbered(const char *name, const struct formula **constant, void *context)
{
    (void)constant;
    const int count = *(const int *)context;
    uint64_t number;
    const char *const end = text_lower(*name) == 'n' ? text_to_unsigned(name + 1, 10, &number) : NULL;
    if (!end || *end)
        return fail(PAPI_EINVAL, "'%.80s' is not a number, a constant or one of N0 to N%d", name, count - 1);
    if (number >= (uint64_t)count)
        return fail(PAPI_EINVAL, "the formula uses %.40s, but its events end at N%d", name, count - 1);
    return (int)number;
}
