#include "check/check.h"
#include "check/loops.h"

#include "common/alloc.h"
#include "common/catalog.h"
#include "common/causes.h"
#include "common/workload.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 1000000, PAGES = 1000, ATTEMPTS = 3, TOLERANCE_PERCENT = 1, COPIES_MAX = 64 };

/* clang-format off */
#define BY_SHAPE(shape, work, loop, instructions, operations, can_run) \
    {"instrument:::FP_" shape "_INSTRUCTIONS", work, loop, ROUNDS, instructions, can_run, false}, \
    {"instrument:::FP_" shape "_OPERATIONS", work, loop, ROUNDS, operations, can_run, false}
/* clang-format on */

static const struct question questions[] = {
    {"page-faults", "first touches of pages", workload_page_faults, PAGES, 1, NULL, false},
#ifdef HAVE_LOOPS
    {"PAPI_TOT_INS", "integer instructions", loop_instructions, ROUNDS, 10, NULL, false},
    {"PAPI_TOT_INS", "the same, on every counter", loop_instructions, ROUNDS, 10, NULL, true},
    {"PAPI_BR_INS", "branches", loop_branches, ROUNDS, 3, NULL, false},
    {"PAPI_BR_CN", "conditional branches", loop_branches, ROUNDS, 3, NULL, false},
    {"PAPI_BR_TKN", "branches taken", loop_branches, ROUNDS, 1, NULL, false},
    {"PAPI_BR_NTK", "branches not taken", loop_branches, ROUNDS, 2, NULL, false},
    {"PAPI_LD_INS", "loads", loop_memory, ROUNDS, 3, NULL, false},
    {"PAPI_SR_INS", "stores", loop_memory, ROUNDS, 2, NULL, false},
    {"PAPI_FP_OPS", "scalar doubles", loop_double, ROUNDS, 4, NULL, false},
    {"PAPI_FP_OPS", "vectors of floats", loop_float_vector, ROUNDS, 16, NULL, false},
    {"PAPI_FP_OPS", "fused multiply-adds", loop_fused, ROUNDS, 16, loop_fused_can_run, false},
    {"PAPI_DP_OPS", "scalar doubles", loop_double, ROUNDS, 4, NULL, false},
    {"PAPI_DP_OPS", "vectors of doubles", loop_double_vector, ROUNDS, 8, NULL, false},
    {"PAPI_DP_OPS", "fused multiply-adds", loop_fused, ROUNDS, 16, loop_fused_can_run, false},
    {"PAPI_SP_OPS", "scalar floats", loop_float, ROUNDS, 4, NULL, false},
    {"PAPI_SP_OPS", "vectors of floats", loop_float_vector, ROUNDS, 16, NULL, false},
    {"PAPI_BR_UCN", "jumps, calls and returns", loop_calls, ROUNDS, 11, NULL, false},
    {"PAPI_LST_INS", "loads and stores", loop_memory, ROUNDS, 5, NULL, false},
    {"PAPI_FP_INS", "scalar doubles", loop_double, ROUNDS, 4, NULL, false},
    {"PAPI_VEC_INS", "vectors of floats", loop_float_vector, ROUNDS, 4, NULL, false},
    {"PAPI_VEC_SP", "vectors of floats", loop_float_vector, ROUNDS, 4, NULL, false},
    {"PAPI_VEC_DP", "vectors of doubles", loop_double_vector, ROUNDS, 4, NULL, false},
    {"PAPI_FAD_INS", "additions", loop_double, ROUNDS, 2, NULL, false},
    {"PAPI_FML_INS", "multiplications", loop_double, ROUNDS, 2, NULL, false},
    {"PAPI_FDV_INS", "divisions", loop_divisions, ROUNDS, 1, NULL, false},
    {"PAPI_FSQ_INS", "square roots", loop_divisions, ROUNDS, 2, NULL, false},
    {"PAPI_FNV_INS", "reciprocals", loop_divisions, ROUNDS, 3, NULL, false},
    {"instrument:::DIRECT_JUMPS", "direct jumps", loop_calls, ROUNDS, 1, NULL, false},
    {"instrument:::INDIRECT_JUMPS", "indirect jumps", loop_calls, ROUNDS, 2, NULL, false},
    {"instrument:::DIRECT_CALLS", "direct calls", loop_calls, ROUNDS, 3, NULL, false},
    {"instrument:::INDIRECT_CALLS", "indirect calls", loop_calls, ROUNDS, 1, NULL, false},
    {"instrument:::RETURNS", "returns", loop_calls, ROUNDS, 4, NULL, false},
    BY_SHAPE("SINGLE", "scalar floats", loop_float, 4, 4, NULL),
    BY_SHAPE("DOUBLE", "scalar doubles", loop_double, 4, 4, NULL),
    BY_SHAPE("SINGLE_128", "vectors of floats", loop_float_vector, 4, 16, NULL),
    BY_SHAPE("DOUBLE_128", "vectors of doubles", loop_double_vector, 4, 8, NULL),
#ifdef __x86_64__
    {"PAPI_FMA_INS", "fused multiply-adds", loop_fused, ROUNDS, 2, loop_fused_can_run, false},
    BY_SHAPE("SINGLE_256", "vectors of floats", loop_float_256, 4, 32, loop_fused_can_run),
    BY_SHAPE("DOUBLE_256", "fused multiply-adds", loop_fused, 2, 16, loop_fused_can_run),
    BY_SHAPE("X87", "x87 arithmetic", loop_x87, 4, 4, NULL),
#else
    {"PAPI_FMA_INS", "fused multiply-adds", loop_fused, ROUNDS, 4, loop_fused_can_run, false},
    {"PAPI_HP_OPS", "vectors of halves", loop_half_vector, ROUNDS, 16, loop_half_can_run, false},
    {"PAPI_VEC_HP", "vectors of halves", loop_half_vector, ROUNDS, 2, loop_half_can_run, false},
    BY_SHAPE("HALF", "scalar halves", loop_half, 2, 2, loop_half_can_run),
    BY_SHAPE("SINGLE_64", "vectors of floats", loop_float_64, 4, 8, NULL),
#endif
#endif
};

const struct question *question_at(size_t index)
{
    return index < COUNT_OF(questions) ? &questions[index] : NULL;
}

static int count_rounds(int set, const struct question *question, long rounds, long long *count)
{
    int result = PAPI_start(set);
    if (result != PAPI_OK)
        return result;
    question->run(rounds);
    return PAPI_stop(set, count);
}

/* A set takes a name once, so each copy has its own mix of capitals. */
static void counters_fill(int set)
{
    for (int copy = 1; copy < COPIES_MAX; copy++) {
        char name[] = "perf::INSTRUCTIONS", *letter = name + strlen("perf::");
        for (int bits = copy; bits; bits /= 2, letter++)
            if (bits % 2)
                *letter = (char)tolower(*letter);
        if (PAPI_add_named_event(set, name) != PAPI_OK)
            return;
    }
}

struct attempt {
    long long counted; /* by the counter that is furthest out */
    int idle;          /* how many counters stayed at 0 */
};

/* The difference between a long run and a run of one round leaves out the calls around them. */
static int attempt_make(int set, const struct answer *answer, struct attempt *attempt)
{
    const struct question *question = answer->question;
    long long bare[COPIES_MAX], whole[COPIES_MAX];
    int result = count_rounds(set, question, 1, bare);
    if (result != PAPI_OK || (result = count_rounds(set, question, question->rounds + 1, whole)) != PAPI_OK)
        return result;
    *attempt = (struct attempt){answer->expected, 0};
    for (int i = 0; i < PAPI_num_events(set); i++) {
        if (llabs(whole[i] - bare[i] - answer->expected) > llabs(attempt->counted - answer->expected))
            attempt->counted = whole[i] - bare[i];
        attempt->idle += whole[i] == 0;
    }
    if (attempt->idle)
        attempt->counted = 0;
    return PAPI_OK;
}

/* An interrupt or a migration can spoil one attempt, so the closest stands. */
static int count_closest(int set, struct answer *answer)
{
    struct attempt closest = {0}, attempt;
    for (int i = 0; i < ATTEMPTS; i++) {
        int result = attempt_make(set, answer, &attempt);
        if (result != PAPI_OK)
            return result;
        if (i == 0 || llabs(attempt.counted - answer->expected) < llabs(closest.counted - answer->expected))
            closest = attempt;
    }
    answer->counted = closest.counted;
    if (closest.idle > 0 && closest.idle < PAPI_num_events(set))
        answer->reason = xasprintf(
            "%d of %d counters stayed at 0. A virtual machine is not told when its host keeps one, as the "
            "host's NMI watchdog does; free it there, or count at most %d events at once and do not "
            "multiplex",
            closest.idle, PAPI_num_events(set), PAPI_num_events(set) - closest.idle);
    return PAPI_OK;
}

static int question_ask(int set, struct answer *answer)
{
    if (answer->question->on_every_counter)
        counters_fill(set);
    return count_closest(set, answer);
}

struct answer answer_find(const struct question *question)
{
    struct answer answer = {question, ANSWER_UNAVAILABLE, (long long)question->rounds * question->per_round,
                            0, NULL};
    int set = trial_set_new();
    if (PAPI_add_named_event(set, question->event) != PAPI_OK) {
        answer.reason = xstrdup(cause_of_last_failure());
    } else if (question->can_run && !question->can_run()) {
        answer.reason = xstrdup("this CPU lacks the instructions");
    } else if (question_ask(set, &answer) != PAPI_OK) {
        answer.verdict = ANSWER_FAILED;
        answer.reason = xstrdup(cause_of_last_failure());
    } else {
        bool is_close = llabs(answer.counted - answer.expected) <= answer.expected * TOLERANCE_PERCENT / 100;
        answer.verdict = is_close ? ANSWER_RIGHT : ANSWER_WRONG;
    }
    trial_set_free(set);
    return answer;
}
