#include "components/instrument/events.h"

#include "components/instrument/instrument.h"
#include "components/instrument/session.h"
#include "components/perf_event/encoding.h"
#include "components/perf_event/pmu.h"
#include "os/failure.h"
#include "os/text.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>

#define ONE(count) COUNT_BIT(COUNT_##count)

#define UNCONDITIONAL COUNT_BITS(COUNT_JUMPS, COUNT_RETURNS - COUNT_JUMPS + 1)
#define MISPREDICTED  (ONE(CONDITIONAL_MISSES) | ONE(INDIRECT_MISSES))
#define TLB_MISSES    (ONE(ITLB_MISSES) | ONE(DTLB_MISSES))

/* Kinds of access, at a level: 0 for all that are made, and then those that miss L1, L2 and L3. */
enum { FETCHES = 1 << ACCESS_FETCH, READS = 1 << ACCESS_READ, WRITES = 1 << ACCESS_WRITE };
enum { DATA = READS | WRITES, ANY = FETCHES | DATA };
#define PAST(level, kinds) ((uint64_t)(kinds) << (COUNT_ACCESSES + (level)*ACCESS_KINDS))

#define SHAPE(name)             (UINT64_C(1) << SHAPE_##name)
#define HALVES                  (SHAPE(HALF) | SHAPE(HALF_VECTOR))
#define SINGLES                 COUNT_BITS(SHAPE_SINGLE, 4)
#define DOUBLES                 COUNT_BITS(SHAPE_DOUBLE, 3)
#define EVERY_SHAPE             COUNT_BITS(0, SHAPES)
#define SCALARS                 (SHAPE(HALF) | SHAPE(SINGLE) | SHAPE(DOUBLE) | SHAPE(X87))
#define FP_INSTRUCTIONS(shapes) ((shapes) << COUNT_FP_INSTRUCTIONS)
#define FP_OPERATIONS(shapes)   ((shapes) << COUNT_FP_OPERATIONS)

enum { NO_PRESET = -1 };
#define P(name) PAPI_##name##_idx

/* clang-format off */
#define BY_SHAPE(name, words) \
    {"FP_" #name "_INSTRUCTIONS", "Arithmetic instructions on " words, NO_PRESET, FP_INSTRUCTIONS(SHAPE(name)), 0}, \
    {"FP_" #name "_OPERATIONS", "Operations on " words, NO_PRESET, FP_OPERATIONS(SHAPE(name)), 0}

#define AT_LEVEL(n) \
    {"L" #n "_ACCESSES", "Accesses that reach L" #n, P(L##n##_TCA), PAST((n) - 1, ANY), 0}, \
    {"L" #n "_MISSES", "Accesses that miss L" #n, P(L##n##_TCM), PAST(n, ANY), 0}, \
    {"L" #n "_HITS", "Accesses that hit L" #n, P(L##n##_TCH), PAST((n) - 1, ANY), PAST(n, ANY)}, \
    {"L" #n "_DATA_ACCESSES", "Data accesses that reach L" #n, P(L##n##_DCA), PAST((n) - 1, DATA), 0}, \
    {"L" #n "_DATA_MISSES", "Data accesses that miss L" #n, P(L##n##_DCM), PAST(n, DATA), 0}, \
    {"L" #n "_DATA_HITS", "Data accesses that hit L" #n, P(L##n##_DCH), PAST((n) - 1, DATA), PAST(n, DATA)}, \
    {"L" #n "_READS", "Data reads that reach L" #n, P(L##n##_DCR), PAST((n) - 1, READS), 0}, \
    {"L" #n "_READ_MISSES", "Data reads that miss L" #n, P(L##n##_LDM), PAST(n, READS), 0}, \
    {"L" #n "_WRITES", "Data writes that reach L" #n, P(L##n##_DCW), PAST((n) - 1, WRITES), 0}, \
    {"L" #n "_WRITE_MISSES", "Data writes that miss L" #n, P(L##n##_STM), PAST(n, WRITES), 0}, \
    {"L" #n "_FETCHES", "Instruction fetches that reach L" #n, P(L##n##_ICA), PAST((n) - 1, FETCHES), 0}, \
    {"L" #n "_FETCH_MISSES", "Instruction fetches that miss L" #n, P(L##n##_ICM), PAST(n, FETCHES), 0}, \
    {"L" #n "_FETCH_HITS", "Instruction fetches that hit L" #n, P(L##n##_ICH), PAST((n) - 1, FETCHES), PAST(n, FETCHES)}, \
    {"L" #n "_READS_AND_FETCHES", "Data reads and instruction fetches that reach L" #n, P(L##n##_TCR), PAST((n) - 1, READS | FETCHES), 0}

static const struct instrument_event {
    char name[32], description[64];
    short preset;
    uint64_t plus, minus;
} events[] = {
    {"INSTRUCTIONS", "Instructions", P(TOT_INS), ONE(INSTRUCTIONS), 0},
    {"CYCLES", "Cycles, from the instructions and the misses", P(TOT_CYC), ONE(INSTRUCTIONS) | PAST(1, ANY) | PAST(2, ANY) | PAST(3, ANY) | TLB_MISSES | MISPREDICTED, 0},
    {"LOADS", "Instructions that read memory", P(LD_INS), ONE(LOADS), 0},
    {"STORES", "Instructions that write memory", P(SR_INS), ONE(STORES), 0},
    {"LOADS_AND_STORES", "Loads plus stores", P(LST_INS), ONE(LOADS) | ONE(STORES), 0},

    {"BRANCHES", "Branches of every kind", P(BR_INS), ONE(CONDITIONAL) | UNCONDITIONAL, 0},
    {"CONDITIONAL_BRANCHES", "Conditional branches", P(BR_CN), ONE(CONDITIONAL), 0},
    {"TAKEN_BRANCHES", "Conditional branches that are taken", P(BR_TKN), ONE(TAKEN), 0},
    {"UNTAKEN_BRANCHES", "Conditional branches that are not taken", P(BR_NTK), ONE(CONDITIONAL), ONE(TAKEN)},
    {"UNCONDITIONAL_BRANCHES", "Jumps, calls and returns", P(BR_UCN), UNCONDITIONAL, 0},
    {"DIRECT_JUMPS", "Unconditional jumps to a fixed address", NO_PRESET, ONE(JUMPS), 0},
    {"INDIRECT_JUMPS", "Jumps through a register or memory", NO_PRESET, ONE(INDIRECT_JUMPS), 0},
    {"DIRECT_CALLS", "Calls of a fixed address", NO_PRESET, ONE(CALLS), 0},
    {"INDIRECT_CALLS", "Calls through a register or memory", NO_PRESET, ONE(INDIRECT_CALLS), 0},
    {"RETURNS", "Returns", NO_PRESET, ONE(RETURNS), 0},
    {"BRANCH_MISSES", "Mispredicted branches of every kind", NO_PRESET, MISPREDICTED, 0},
    {"CONDITIONAL_MISSES", "Mispredicted conditional branches", P(BR_MSP), ONE(CONDITIONAL_MISSES), 0},
    {"CONDITIONAL_HITS", "Rightly predicted conditional branches", P(BR_PRC), ONE(CONDITIONAL), ONE(CONDITIONAL_MISSES)},
    {"INDIRECT_MISSES", "Indirect jumps and calls with a mispredicted target", P(BTAC_M), ONE(INDIRECT_MISSES), 0},

    {"FP_INSTRUCTIONS", "Floating-point arithmetic instructions", P(FP_INS), FP_INSTRUCTIONS(EVERY_SHAPE), 0},
    {"FP_OPERATIONS", "Floating-point operations; a fused multiply-add is two", P(FP_OPS), FP_OPERATIONS(EVERY_SHAPE), 0},
    {"HP_OPERATIONS", "Half-precision operations", P(HP_OPS), FP_OPERATIONS(HALVES), 0},
    {"SP_OPERATIONS", "Single-precision operations", P(SP_OPS), FP_OPERATIONS(SINGLES), 0},
    {"DP_OPERATIONS", "Double-precision operations", P(DP_OPS), FP_OPERATIONS(DOUBLES), 0},
    {"VECTOR_INSTRUCTIONS", "Floating-point arithmetic instructions on vectors", P(VEC_INS), FP_INSTRUCTIONS(EVERY_SHAPE & ~SCALARS), 0},
    {"HP_VECTOR_INSTRUCTIONS", "Arithmetic instructions on half-precision vectors", P(VEC_HP), FP_INSTRUCTIONS(HALVES & ~SCALARS), 0},
    {"SP_VECTOR_INSTRUCTIONS", "Arithmetic instructions on single-precision vectors", P(VEC_SP), FP_INSTRUCTIONS(SINGLES & ~SCALARS), 0},
    {"DP_VECTOR_INSTRUCTIONS", "Arithmetic instructions on double-precision vectors", P(VEC_DP), FP_INSTRUCTIONS(DOUBLES & ~SCALARS), 0},
    {"FP_ADDITIONS", "Instructions that add or subtract", P(FAD_INS), ONE(FP_ADD), 0},
    {"FP_MULTIPLICATIONS", "Instructions that multiply", P(FML_INS), ONE(FP_MULTIPLY), 0},
    {"FP_DIVISIONS", "Instructions that divide", P(FDV_INS), ONE(FP_DIVIDE), 0},
    {"FP_SQUARE_ROOTS", "Instructions that take a square root", P(FSQ_INS), ONE(FP_ROOT), 0},
    {"FP_RECIPROCALS", "Instructions that estimate a reciprocal, or that of a root", P(FNV_INS), ONE(FP_RECIPROCAL), 0},
    {"FP_FUSED", "Instructions that multiply and add in one step", P(FMA_INS), ONE(FP_FUSED), 0},
    BY_SHAPE(HALF, "half-precision scalars"),
    BY_SHAPE(SINGLE, "single-precision scalars"),
    BY_SHAPE(SINGLE_64, "64-bit single-precision vectors"),
    BY_SHAPE(SINGLE_128, "128-bit single-precision vectors"),
    BY_SHAPE(SINGLE_256, "256-bit single-precision vectors"),
    BY_SHAPE(DOUBLE, "double-precision scalars"),
    BY_SHAPE(DOUBLE_128, "128-bit double-precision vectors"),
    BY_SHAPE(DOUBLE_256, "256-bit double-precision vectors"),
    BY_SHAPE(X87, "x87 registers"),

    AT_LEVEL(1),
    AT_LEVEL(2),
    AT_LEVEL(3),
    {"TLB_MISSES", "Accesses that miss either TLB", P(TLB_TL), TLB_MISSES, 0},
    {"DTLB_MISSES", "Data accesses that miss the TLB", P(TLB_DM), ONE(DTLB_MISSES), 0},
    {"ITLB_MISSES", "Instruction fetches that miss the TLB", P(TLB_IM), ONE(ITLB_MISSES), 0},
};

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define CACHE(cache, operation, result) PERF_TYPE_HW_CACHE, \
    PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 | PERF_COUNT_HW_CACHE_RESULT_##result << 16
/* clang-format on */

/* The kernel's generic events. The first to name an event gives it its role. */
static const struct {
    uint32_t type, config;
    char name[20];
    enum tally_role role;
} generics[] = {
    {HARDWARE(INSTRUCTIONS), "INSTRUCTIONS", TALLY_ROLE_INSTRUCTIONS},
    {HARDWARE(CPU_CYCLES), "CYCLES", TALLY_ROLE_CYCLES},
    {HARDWARE(BRANCH_INSTRUCTIONS), "BRANCHES", TALLY_ROLE_BRANCHES},
    {HARDWARE(BRANCH_MISSES), "BRANCH_MISSES", TALLY_ROLE_BRANCH_MISSES},
    {HARDWARE(CACHE_REFERENCES), "L3_ACCESSES", TALLY_ROLE_CACHE_REFERENCES},
    {HARDWARE(CACHE_MISSES), "L3_MISSES", TALLY_ROLE_CACHE_MISSES},
    {CACHE(L1D, READ, ACCESS), "L1_READS", TALLY_ROLE_NONE},
    {CACHE(L1D, READ, MISS), "L1_READ_MISSES", TALLY_ROLE_NONE},
    {CACHE(L1D, WRITE, ACCESS), "L1_WRITES", TALLY_ROLE_NONE},
    {CACHE(L1D, WRITE, MISS), "L1_WRITE_MISSES", TALLY_ROLE_NONE},
    {CACHE(L1I, READ, ACCESS), "L1_FETCHES", TALLY_ROLE_NONE},
    {CACHE(L1I, READ, MISS), "L1_FETCH_MISSES", TALLY_ROLE_NONE},
    {CACHE(LL, READ, ACCESS), "L3_READS", TALLY_ROLE_NONE},
    {CACHE(LL, READ, MISS), "L3_READ_MISSES", TALLY_ROLE_NONE},
    {CACHE(LL, WRITE, ACCESS), "L3_WRITES", TALLY_ROLE_NONE},
    {CACHE(LL, WRITE, MISS), "L3_WRITE_MISSES", TALLY_ROLE_NONE},
    {CACHE(ITLB, READ, MISS), "ITLB_MISSES", TALLY_ROLE_NONE},
    {CACHE(BPU, READ, ACCESS), "BRANCHES", TALLY_ROLE_NONE},
    {CACHE(BPU, READ, MISS), "BRANCH_MISSES", TALLY_ROLE_NONE},
};

/* Presets that mean the same as another, since a program only reads its code. */
static const short synonyms[][2] = {
    {P(L1_ICR), P(L1_ICA)}, {P(L2_ICR), P(L2_ICA)}, {P(L3_ICR), P(L3_ICA)},
    {P(L1_TCW), P(L1_DCW)}, {P(L2_TCW), P(L2_DCW)}, {P(L3_TCW), P(L3_DCW)},
};

#define END_OF(array) ((array) + sizeof(array) / sizeof *(array))

static bool event_is_modelled(const struct instrument_event *event)
{
    return (event->plus | event->minus) & MODELLED_BITS;
}

static int native_fill(struct native *native, const char *name, int domain)
{
    const struct instrument_event *event = events;
    while (event < END_OF(events) && !text_same(event->name, name))
        event++;
    if (event == END_OF(events))
        return NAME_UNKNOWN;
    struct instrument_encoding *const encoding = malloc(sizeof *encoding);
    if (!encoding)
        return fail_memory();
    *encoding =
        (struct instrument_encoding){{event->plus, event->minus, event->preset == P(TOT_CYC)}, domain};
    free(native->encoding);
    native->encoding = encoding;
    native->component = &instrument_component;
    snprintf(native->description, sizeof native->description, "%s. %s by instrumentation.",
             event->description, event_is_modelled(event) ? "Modelled" : "Counted");
    native->role = event->preset == P(FP_OPS)   ? TALLY_ROLE_FP_OPERATIONS
                   : event->preset == P(FP_INS) ? TALLY_ROLE_FP_INSTRUCTIONS
                                                : TALLY_ROLE_NONE;
    for (size_t i = 0; generics + i < END_OF(generics) && !native->role; i++)
        if (text_same(generics[i].name, name))
            native->role = generics[i].role;
    return PAPI_OK;
}

int instrument_resolve(struct native *native)
{
    return native_fill(native, native->name, 0);
}

int instrument_list(name_visitor *visit, void *context)
{
    int result = PAPI_OK;
    for (const struct instrument_event *event = events; event < END_OF(events) && result == PAPI_OK; event++)
        result = visit(event->name, context);
    return result;
}

bool instrument_is_active(void)
{
    return session_find();
}

#define LIST_REMEDY REMEDY "`tally instrument -- tally list` shows what it has"

int instrument_preset(int index, char native[PAPI_MAX_STR_LEN], char origin[PAPI_HUGE_STR_LEN])
{
    for (size_t i = 0; synonyms + i < END_OF(synonyms); i++)
        if (synonyms[i][0] == index)
            index = synonyms[i][1];
    for (const struct instrument_event *event = events; event < END_OF(events); event++) {
        if (event->preset != index)
            continue;
        snprintf(native, PAPI_MAX_STR_LEN, "%s:::%s", instrument_component.name, event->name);
        snprintf(origin, PAPI_HUGE_STR_LEN, "%s",
                 event_is_modelled(event) ? "Modelled by instrumentation; a real CPU's count will differ."
                                          : "Counted by instrumentation.");
        return PAPI_OK;
    }
    return fail(PAPI_ENOEVNT, "instrumentation neither counts nor models it" LIST_REMEDY);
}

int instrument_take_over(struct native *native)
{
    const struct perf_encoding *const encoding = native->encoding;
    if (!encoding || !instrument_is_active())
        return PAPI_OK;
    const struct perf_lane *const lane = encoding->lanes;
    /* The upper half of the config names the type of core. */
    for (size_t i = 0; generics + i < END_OF(generics); i++)
        if (generics[i].type == lane->type && generics[i].config == (uint32_t)lane->config)
            return native_fill(native, generics[i].name, encoding->domain);
    if (lane->type == PERF_TYPE_SOFTWARE || lane->type == PERF_TYPE_TRACEPOINT ||
        (lane->pmu && !lane->pmu->core))
        return PAPI_OK;
    return fail(PAPI_ENOEVNT, "instrumentation neither counts nor models " THE_EVENT LIST_REMEDY,
                native->name);
}
