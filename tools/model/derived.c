#include "model/derived.h"

#include "common/alloc.h"
#include "model/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MPKI(misses) "1000 * " #misses " / PAPI_TOT_INS", ""

/* clang-format off */
static const struct derived_formula definitions[] = {
    {"100 * {task-clock} / time", "%", "CPU use", .needs_kernel = false},
    {"{task-clock} / time", "", .phrase = "CPUs busy"},
    {"PAPI_TOT_INS / PAPI_TOT_CYC", "", "IPC", "per cycle (IPC)", "ipc", "IPC", "Instructions per cycle", false},
    {"PAPI_TOT_CYC / PAPI_TOT_INS", "", .group = "ipc", "CPI", "Cycles per instruction"},
    {"PAPI_TOT_CYC / {task-clock}", "GHz", "clock", "GHz", .needs_kernel = true},
    {"1e9 * {page-faults} / time", "/s", .name = "page faults"},

    {"1000 * PAPI_FP_OPS / time", "M/s", .name = "FP operations"},
    {"1000 * PAPI_SP_OPS / time", "M/s", .name = "SP operations"},
    {"1000 * PAPI_DP_OPS / time", "M/s", .name = "DP operations"},
    {"1000 * PAPI_FP_INS / time", "M/s", .name = "FP instructions"},
    {"1000 * PAPI_VEC_SP / time", "M/s", .name = "SP vector instructions"},
    {"1000 * PAPI_VEC_DP / time", "M/s", .name = "DP vector instructions"},
    {"PAPI_FP_OPS", "", .group = "flops", "FLOPS", "Floating-point operations"},
    {"PAPI_FP_OPS / {task-clock}", "GFLOP/s", .group = "flops", "GFLOPS", "The rate of one busy CPU"},
    {"PAPI_FP_OPS / PAPI_TOT_CYC", "", .group = "flops", "FLOPS_PER_CYCLE", "Floating-point operations per cycle"},
    {"PAPI_DP_OPS / PAPI_TOT_CYC", "", .group = "flops", "DP_FLOPS_PER_CYCLE", "Double-precision operations per cycle"},
    {"PAPI_SP_OPS / PAPI_TOT_CYC", "", .group = "flops", "SP_FLOPS_PER_CYCLE", "Single-precision operations per cycle"},

    {"100 * PAPI_BR_INS / PAPI_TOT_INS", "%", .phrase = "% of instructions",
     "branch", "BRANCH_SHARE", "Instructions that are branches"},
    {"100 * PAPI_BR_MSP / PAPI_BR_INS", "%", "branch misses", "% of branches",
     "branch", "BRANCH_MISS_RATE", "Branches that were mispredicted", false},
    {"100 * PAPI_BR_MSP / PAPI_BR_CN", "%", .name = "branch misses"},
    {MPKI(PAPI_BR_MSP), .group = "branch", "BRANCH_MPKI", "Mispredictions per 1,000 instructions"},

    {"100 * PAPI_L1_DCM / PAPI_L1_DCA", "%", .name = "L1 data misses"},
    {"100 * PAPI_L2_TCM / PAPI_L2_TCA", "%", .name = "L2 misses"},
    {"100 * PAPI_L2_DCM / PAPI_L2_DCA", "%", .name = "L2 data misses"},
    {"100 * PAPI_L3_TCM / PAPI_L3_TCA", "%", .name = "L3 misses"},
    {"100 * {cache-misses} / {cache-references}", "%", "cache misses", .phrase = "% of cache references"},
    {MPKI(PAPI_L1_DCM), "L1 data MPKI", .group = "cache", "L1D_MPKI", "Level 1 data misses per 1,000 instructions"},
    {MPKI(PAPI_L1_LDM), .group = "cache", "L1D_LOAD_MPKI", "Level 1 load misses per 1,000 instructions"},
    {MPKI(PAPI_L1_ICM), .group = "cache", "L1I_MPKI", "Level 1 code misses per 1,000 instructions"},
    {MPKI(PAPI_L2_TCM), .name = "L2 MPKI"},
    {MPKI(PAPI_L2_DCM), .group = "cache", "L2D_MPKI", "Level 2 data misses per 1,000 instructions"},
    {MPKI(PAPI_L3_TCM), "L3 MPKI", .group = "cache", "L3_MPKI", "Level 3 misses per 1,000 instructions"},
    {MPKI(PAPI_L3_DCM), .group = "cache", "L3D_MPKI", "Level 3 data misses per 1,000 instructions"},
    {MPKI(PAPI_TLB_DM), "data TLB MPKI", .group = "tlb", "DTLB_MPKI", "Data TLB misses per 1,000 instructions"},
    {MPKI(PAPI_TLB_IM), .group = "tlb", "ITLB_MPKI", "Instruction TLB misses per 1,000 instructions"},
    {"100 * PAPI_RES_STL / PAPI_TOT_CYC", "%", .name = "stalled cycles"},
};
/* clang-format on */

/* These terms stand for any event with the role. The others stand for themselves. */
static const struct {
    const char *term;
    enum tally_role role;
} roles[] = {
    {"task-clock", TALLY_ROLE_CLOCK},          {"page-faults", TALLY_ROLE_PAGE_FAULTS},
    {"cache-misses", TALLY_ROLE_CACHE_MISSES}, {"cache-references", TALLY_ROLE_CACHE_REFERENCES},
    {"PAPI_TOT_CYC", TALLY_ROLE_CYCLES},       {"PAPI_TOT_INS", TALLY_ROLE_INSTRUCTIONS},
    {"PAPI_BR_INS", TALLY_ROLE_BRANCHES},      {"PAPI_BR_MSP", TALLY_ROLE_BRANCH_MISSES},
};

static const struct metric_group groups[] = {
    {"branch",
     "Each misprediction costs some 10 to 20 cycles, so more than about 5 per 1,000 instructions is "
     "worth attention."},
    {"cache",
     "MPKI is misses per 1,000 instructions: the working set outgrows each level where it stays high, "
     "and one last-level miss costs as much as hundreds of instructions."},
    {"flops",
     "Compare operations per cycle with the core's peak (16 doubles with two 256-bit FMA units): under "
     "2, the code is scalar or waits for memory."},
    {"ipc",
     "IPC is instructions per cycle: below 1 the core mostly waits, usually for memory, and above 2 it is "
     "kept busy."},
    {"tlb",
     "MPKI is misses per 1,000 instructions: above about 1 for data, try huge pages or a denser layout."},
    {"energy",
     "This is the energy of the whole package, with every other process and the idle draw in it. PP0 "
     "(the cores) and PP1 (the GPU) are parts of PACKAGE."},
    {"memory", "This is the whole machine's traffic at the memory controllers. A rate near the most that the "
               "machine can do means that more cores will not help."},
    {"topdown",
     "Retiring, bad speculation, front-end bound and back-end bound share out all the CPU's slots. "
     "Retiring is useful work, and the largest of the other three is what to look at first."},
    {"gpu", "Kernel time well below the elapsed time means that the GPU waits for the host. If copies take "
            "about as long as kernels, keep the data on the GPU, or overlap the two."},
};

const struct derived_formula *derived_formula_at(size_t index)
{
    return index < COUNT_OF(definitions) ? &definitions[index] : NULL;
}

const struct metric_group *metric_group_at(size_t index)
{
    return index < COUNT_OF(groups) ? &groups[index] : NULL;
}

const struct metric_group *metric_group_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (strcasecmp(groups[i].name, name) == 0)
            return &groups[i];
    return NULL;
}

/* The last is any count per second. These formulas are sound, so only a lack of memory can fail them. */
static const struct tally_formula *formula_at(size_t index)
{
    static struct tally_formula *formulas[COUNT_OF(definitions) + 1];
    if (!formulas[index])
        tally_formula_compile(index < COUNT_OF(definitions) ? definitions[index].formula
                                                            : "1e9 * count / time",
                              &formulas[index]);
    return must_have(formulas[index]);
}

static bool term_matches(const struct model *model, const char *term, uint32_t index)
{
    const struct metric *const metric = &model->metrics[index];
    if (strcmp(term, "time") == 0)
        return index == model->elapsed;
    if (!metric_is_shown(metric) || !metric_is_sum(metric) || metric->is_time)
        return false;
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (strcmp(roles[i].term, term) == 0)
            return metric->role == roles[i].role;
    return strcasecmp(metric->name, term) == 0;
}

static double nanosecond_divisor(const struct metric *metric)
{
    const struct unit *const unit = unit_find(metric->unit);
    return unit && *unit->base == 's' ? unit->per_base / 1e9 : 1;
}

static void derived_add(struct derived_list *list, const struct model *model, struct derived derived)
{
    /* A rate under instrumentation would be Valgrind's. */
    for (size_t i = 0; i < DERIVED_TERMS_MAX; i++)
        if (model->metrics[derived.terms[i]].basis == TALLY_BASIS_INSTRUMENTED)
            return;
    for (size_t i = 0; i < DERIVED_TERMS_MAX; i++)
        derived.divisors[i] = nanosecond_divisor(&model->metrics[derived.terms[i]]);
    list->items = array_grow(list->items, list->count, sizeof derived);
    const size_t place = *derived.name ? list->named++ : list->count;
    memmove(list->items + place + 1, list->items + place, (list->count++ - place) * sizeof derived);
    list->items[place] = derived;
}

/* Counts of different modes make no ratio. */
static uint32_t partner_find(const struct model *model, const struct derived_formula *definition,
                             const char *term, const struct metric *first)
{
    const int both = PAPI_DOM_USER | PAPI_DOM_KERNEL;
    if (definition->needs_kernel && first->modes && (first->modes & both) != both)
        return NONE;
    for (uint32_t i = 0; i < model->metric_count; i++) {
        const struct metric *const other = &model->metrics[i];
        if (term_matches(model, term, i) && (other->role == TALLY_ROLE_CLOCK || !other->modes ||
                                             !first->modes || !((other->modes ^ first->modes) & both)))
            return i;
    }
    return NONE;
}

/* A name that is taken, as when cycles are counted in each mode, gets the event's beside it. Empty if the
 * event has a metric of this name already. */
static const char *name_choose(const struct derived_list *list, struct model *model, const char *name,
                               uint32_t first)
{
    bool is_taken = false;
    for (size_t i = 0; name && i < list->named; i++) {
        if (strcmp(list->items[i].name, name) == 0 && list->items[i].terms[0] == first)
            return "";
        is_taken |= strcmp(list->items[i].name, name) == 0;
    }
    char *const longer = is_taken ? xasprintf("%s of %s", name, model->metrics[first].name) : NULL;
    name = model_text(model, longer ? longer : name);
    free(longer);
    return name;
}

static void definition_bind(struct derived_list *list, struct model *model, size_t index)
{
    const struct derived_formula *const definition = &definitions[index];
    const struct tally_formula *const formula = formula_at(index);
    for (uint32_t first = 0; first < model->metric_count; first++) {
        if (!term_matches(model, tally_formula_term(formula, 0), first))
            continue;
        const uint32_t second =
            partner_find(model, definition, tally_formula_term(formula, 1), &model->metrics[first]);
        if (second != NONE)
            derived_add(list, model,
                        (struct derived){name_choose(list, model, definition->name, first),
                                         definition->unit,
                                         definition->phrase,
                                         formula,
                                         {first, second},
                                         .divisor = 1});
    }
}

/* Any count has a rate. Energy's is power, which every report shows. */
static void rate_bind(struct derived_list *list, struct model *model, uint32_t index)
{
    const struct metric *const metric = &model->metrics[index];
    const struct unit *const unit = unit_find(metric->unit);
    if (metric->is_time || !metric_is_shown(metric) || !metric_is_sum(metric) ||
        (unit ? *unit->base == 's' : *metric->unit))
        return;
    const char *const rate = !unit ? "/s" : *unit->base == 'J' ? "W" : "B/s";
    char *const name = *rate == 'W' ? xasprintf("%s power", metric->name) : NULL;
    derived_add(list, model,
                (struct derived){model_text(model, name),
                                 rate,
                                 rate,
                                 formula_at(COUNT_OF(definitions)),
                                 {index, model->elapsed},
                                 .divisor = unit ? unit->per_base : 1});
    free(name);
}

struct derived_list derived_find(struct model *model)
{
    struct derived_list list = {0};
    for (size_t i = 0; i < COUNT_OF(definitions); i++)
        if (definitions[i].name || definitions[i].phrase)
            definition_bind(&list, model, i);
    for (uint32_t i = 0; model->elapsed != NONE && i < model->metric_count; i++)
        rate_bind(&list, model, i);
    return list;
}

const struct derived *derived_beside(const struct derived_list *list, const struct model *model,
                                     uint32_t metric)
{
    for (const struct derived *derived = list->items; derived < list->items + list->count; derived++)
        if (derived->phrase && derived->terms[0] == metric && isfinite(derived_at(derived, model, 0)))
            return derived;
    return NULL;
}

static double terms_evaluate(const struct derived *derived, double first, double second)
{
    const double terms[] = {first / derived->divisors[0], second / derived->divisors[1]};
    return tally_formula_evaluate(derived->formula, terms) / derived->divisor;
}

double derived_value(const struct derived *derived, const double *values)
{
    return terms_evaluate(derived, values[derived->terms[0]], values[derived->terms[1]]);
}

/* In a region, each term is taken over the time in which it was counted. So a rate is that of one thread, and
 * a power that of one package. */
static void terms_at(const struct derived *derived, const struct model *model, uint32_t context,
                     double terms[DERIVED_TERMS_MAX])
{
    const struct figure *const first = figure_at(model, context, derived->terms[0]);
    const struct figure *const second = figure_at(model, context, derived->terms[1]);
    const bool is_of_totals = model->kind == MODEL_COUNTS || first->all.calls == 0 || second->all.calls == 0;
    const double coverage =
        first->all.time > 0 && second->all.time > 0 ? second->all.time / first->all.time : 1;
    terms[0] = (double)(is_of_totals ? first->total : first->all.sum * coverage);
    terms[1] = (double)(is_of_totals ? second->total : second->all.sum);
}

double derived_at(const struct derived *derived, const struct model *model, uint32_t context)
{
    double terms[DERIVED_TERMS_MAX];
    terms_at(derived, model, context, terms);
    return terms_evaluate(derived, terms[0], terms[1]);
}

struct estimate_range derived_range(const struct derived *derived, const struct model *model,
                                    uint32_t context)
{
    double terms[DERIVED_TERMS_MAX], lows[DERIVED_TERMS_MAX], highs[DERIVED_TERMS_MAX], low, high;
    bool is_estimate = false;
    terms_at(derived, model, context, terms);
    for (int i = 0; i < DERIVED_TERMS_MAX; i++) {
        const struct figure *const figure = figure_at(model, context, derived->terms[i]);
        const double scale =
            (terms[i] != 0 && figure->total != 0 ? fabs(terms[i] / (double)figure->total) : 1) /
            derived->divisors[i];
        terms[i] /= derived->divisors[i];
        lows[i] = terms[i] - scale * figure->below;
        highs[i] = terms[i] + scale * figure->above;
        is_estimate |= !isnan(figure_range(figure).low);
    }
    if (!is_estimate)
        return RANGE_NONE;
    tally_formula_interval(derived->formula, terms, lows, highs, &low, &high);
    return (struct estimate_range){low / derived->divisor, high / derived->divisor};
}
