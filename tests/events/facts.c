/* tally_event_facts, on the simulated kernel. */
#include "helpers.h"

#include <math.h>
#include <string.h>

enum { BOTH_MODES = PAPI_DOM_USER | PAPI_DOM_KERNEL };

static struct tally_event_facts facts_in(int set, const char *name)
{
    struct tally_event_facts facts = {.size = sizeof facts};
    assert_ok(tally_event_facts(set, code_of(name), &facts));
    return facts;
}

#define facts_of(name)                facts_in(PAPI_NULL, name)
#define assert_role(name, word)       assert_string_equal(tally_role_name(facts_of(name).role), word)
#define assert_scope(set, name, word) assert_string_equal(tally_scope_name(facts_in(set, name).scope), word)
#define assert_adds_as(name, word)                                                                           \
    assert_string_equal(tally_aggregation_name(facts_of(name).aggregation), word)

static int set_new(void)
{
    int set = PAPI_NULL;
    assert_ok(PAPI_create_eventset(&set));
    assert_ok(PAPI_assign_eventset_component(set, 0));
    return set;
}

static void define(const char *lines)
{
    assert_ok(tally_define_events(lines, "test"));
}

static void every_spelling_has_the_role(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    define("EVENT,TICKS,FORMULA,{PAPI_TOT_CYC}\nEVENT,FLOPS,FORMULA,PAPI_FP_OPS\n"
           "EVENT,my_cycles,FORMULA,2 * cycles\n");
    const char *const cycles[] = {"PAPI_TOT_CYC",
                                  "cycles",
                                  "cycles:k",
                                  "perf::PERF_COUNT_HW_CPU_CYCLES",
                                  "cpu/cpu-cycles/",
                                  "cpu/event=0x3c/",
                                  "r3c",
                                  "r53003c",
                                  "TICKS"};
    for (size_t i = 0; i < sizeof cycles / sizeof *cycles; i++)
        assert_role(cycles[i], "cycles");
    assert_role("my_cycles", "none");
    assert_role("cpu/event=0x3c,cmask=1,name=cycles/", "none");
    assert_role("stalled-cycles-frontend", "none");
    assert_role("PAPI_REF_CYC", "reference-cycles");
    assert_role("rc5", "branch-misses");
    assert_role("FLOPS", "fp-operations");
    assert_role("PAPI_DP_OPS", "none");
    assert_role("perf::PERF_COUNT_SW_TASK_CLOCK", "clock");
    assert_role("cs", "context-switches");
    assert_string_equal(facts_of("perf::PERF_COUNT_HW_CPU_CYCLES").generic_name, "cycles");
    assert_null(facts_of("cycles:k").generic_name);
    assert_role("major-faults", "major-faults");
}

static void a_raw_code_means_what_its_vendor_says(void **state)
{
    (void)state;
    machine_start(SIM_AMD);
    assert_role("r76", "cycles");
    assert_role("r3c", "none");
    machine_start(SIM_ARM64);
    assert_role("r11", "cycles");
    assert_role("armv8_pmuv3_0/inst_retired/", "instructions");
    assert_role("rc0", "none");
    machine_start(SIM_POWER);
    assert_role("r500fa", "instructions");
}

static void a_part_of_the_cycles_has_no_role(void **state)
{
    (void)state;
    machine_start(SIM_HYBRID);
    assert_role("cycles", "cycles");
    assert_role("cpu_core/event=0x3c/", "none");
    assert_role("cycles:cpu=1", "none");
}

static void scope_follows_the_set(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    sim_add_imc(0, "0,2");
    assert_scope(PAPI_NULL, "cycles", "thread");
    assert_scope(PAPI_NULL, "io:::wchar", "thread");
    assert_scope(PAPI_NULL, "uncore_imc_0/cas_count_read/", "machine");
    assert_scope(PAPI_NULL, "uncore_imc_0/cas_count_read/:cpu=2", "package");
    assert_true(facts_of("cycles").can_interrupt);
    assert_false(facts_of("io:::wchar").can_interrupt);

    int set = set_new();
    assert_ok(PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {set, PAPI_INHERIT_ALL}}));
    assert_scope(set, "cycles", "process");
    assert_scope(set, "io:::wchar", "process");
    assert_false(facts_in(set, "cycles").can_interrupt);

    sim_privileged(true);
    set = set_new();
    assert_ok(PAPI_set_opt(PAPI_CPU_ATTACH, &(PAPI_option_t){.cpu = {set, 1}}));
    assert_scope(set, "cycles", "cpu");
    set = set_new();
    assert_ok(PAPI_set_opt(
        PAPI_GRANUL, &(PAPI_option_t){.granularity = {.eventset = set, .granularity = PAPI_GRN_SYS_CPU}}));
    assert_scope(set, "cycles", "machine");
}

static void modes_are_those_really_counted(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    sim_privileged(true);
    sim_add_power("0", "pkg");
    assert_int_equal(facts_of("cycles").modes, PAPI_DOM_USER);
    assert_int_equal(facts_of("cycles:k").modes, PAPI_DOM_KERNEL);
    assert_int_equal(facts_of("task-clock:u").modes, BOTH_MODES);
    assert_int_equal(facts_of("cs").modes, BOTH_MODES);
    assert_int_equal(facts_of("power/energy-pkg/").modes, 0);
    assert_role("power/energy-pkg/", "energy");
    assert_role("rapl:::PACKAGE_ENERGY:PACKAGE0", "energy");
    assert_scope(PAPI_NULL, "rapl:::PACKAGE_ENERGY:PACKAGE0", "package");

    const int set = set_new();
    assert_ok(
        PAPI_set_opt(PAPI_DOMAIN, &(PAPI_option_t){.domain = {.eventset = set, .domain = PAPI_DOM_ALL}}));
    assert_int_equal(facts_in(set, "PAPI_TOT_INS").modes, BOTH_MODES);
    assert_int_equal(facts_in(set, "cycles:u").modes, PAPI_DOM_USER);
}

static void only_what_takes_turns_is_estimated(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    const int set = set_new();
    assert_int_equal(facts_in(set, "cycles").basis, TALLY_BASIS_COUNTED);
    assert_ok(PAPI_set_multiplex(set));
    assert_int_equal(facts_in(set, "cycles").basis, TALLY_BASIS_ESTIMATED);
    assert_int_equal(facts_in(set, "page-faults").basis, TALLY_BASIS_COUNTED);
}

static void a_formula_adds_up_only_if_its_terms_are_alike(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    sim_add_imc(0, "0");
    sim_add_topdown(1);
    sim_file("/sys/class/hwmon/hwmon0/name", "chip");
    sim_file("/sys/class/hwmon/hwmon0/temp1_input", "40000");
    define("EVENT,SUM,FORMULA,cycles + 2 * {page-faults}\nEVENT,IPC,FORMULA,instructions / cycles\n"
           "EVENT,OFFSET,FORMULA,cycles + 1\nEVENT,DEGREES,FORMULA,{hwmon0:temp1_input} / 1000\n"
           "EVENT,UNLIKE,FORMULA,cycles + MEMORY_READ_BYTES\n");
    assert_adds_as("SUM", "sum");
    assert_int_equal(facts_of("SUM").kind, TALLY_EVENT_MIXED);
    assert_adds_as("MEMORY_READ_BYTES", "sum");
    assert_string_equal(facts_of("MEMORY_READ_BYTES").unit, "bytes");
    assert_adds_as("DEGREES", "level");
    assert_adds_as("IPC", "ratio");
    assert_adds_as("OFFSET", "ratio");
    assert_adds_as("UNLIKE", "ratio");
    assert_scope(PAPI_NULL, "UNLIKE", "machine");
    assert_adds_as("TOPDOWN_RETIRING_PERC", "ratio");
    assert_int_equal(facts_of("TOPDOWN_RETIRING_PERC").term_count, 4);
    assert_null(facts_of("cycles").formula);
}

static void the_formula_compiles_to_its_terms(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    define("EVENT,X,DERIVED_POSTFIX,N2|N1|-0.05|N2|*|-|/|,branches,cycles,instructions\n");
    const struct tally_event_facts facts = facts_of("X");
    assert_string_equal(facts.formula, "{instructions} / ({cycles} - -0.05 * {instructions})");
    struct tally_formula *formula;
    assert_ok(tally_formula_compile(facts.formula, &formula));
    assert_int_equal(facts.term_count, 2);
    assert_int_equal(tally_formula_term_count(formula), 2);
    for (int i = 0; i < 2; i++)
        assert_int_equal(facts.terms[i], code_of(tally_formula_term(formula, i)));
    assert_true(fabs(tally_formula_evaluate(formula, (double[]){100, 45}) - 2) < 1e-12);
    tally_formula_free(formula);
}

static void a_ratio_that_needs_multiplexing_is_still_derived(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    sim_counters(2);
    define("EVENT,X,FORMULA,PAPI_DP_OPS / PAPI_TOT_CYC\n");
    assert_code(PAPI_query_named_event("X"), PAPI_ECNFLCT);
    assert_string_equal(info_of("X")->derived, "DERIVED_POSTFIX");
    assert_int_equal(info_of("X")->count, 5);
    assert_contains(info_of("X")->note, "no free counter");
    assert_adds_as("X", "ratio");
}

static void nothing_is_opened_or_written_past_the_size(void **state)
{
    (void)state;
    machine_start(SIM_NO_PMU);
    sim_calls();
    assert_role("cycles", "cycles");
    assert_false(facts_of("cycles").can_interrupt);
    assert_int_equal(sim_calls().open, 0);

    struct tally_event_facts facts = {.size = offsetof(struct tally_event_facts, description), .modes = -1};
    assert_ok(tally_event_facts(PAPI_NULL, code_of("task-clock"), &facts));
    assert_string_equal(facts.unit, "ns");
    assert_int_equal(facts.modes, -1);
    assert_refused(tally_event_facts(PAPI_NULL, PAPI_TOT_CYC, &facts), PAPI_ENOEVNT, "no PMU");
    assert_code(tally_event_facts(7, code_of("task-clock"), &facts), PAPI_ENOEVST);
    facts.size = 0;
    assert_refused(tally_event_facts(PAPI_NULL, code_of("task-clock"), &facts), PAPI_EINVAL, "size");
}

static void each_value_has_its_word(void **state)
{
    (void)state;
    assert_string_equal(tally_scope_name(TALLY_SCOPE_CPU), "cpu");
    assert_null(tally_scope_name(TALLY_SCOPE_CPU + 1));
    assert_string_equal(tally_role_name(TALLY_ROLE_MAJOR_FAULTS), "major-faults");
    assert_null(tally_role_name(TALLY_ROLE_POWER + 1));
    assert_string_equal(tally_basis_name(TALLY_BASIS_MODELLED), "modelled");
    assert_string_equal(tally_event_kind_name(TALLY_EVENT_MIXED), "mixed");
    assert_string_equal(tally_failure_kind_name(TALLY_FAILURE_SYSTEM), "system");
    assert_null(tally_aggregation_name(-1));
}

static void formulas_need_no_init(void **state)
{
    (void)state;
    struct tally_formula *formula;
    assert_ok(tally_formula_compile("100 * {a b} / (branch-misses - {a b})", &formula));
    assert_string_equal(tally_formula_term(formula, 0), "a b");
    assert_string_equal(tally_formula_term(formula, 1), "branch-misses");
    assert_null(tally_formula_term(formula, 2));
    assert_true(tally_formula_evaluate(formula, (double[]){0.5, 2.5}) == 25);
    assert_true(isnan(tally_formula_evaluate(formula, (double[]){1, 1})));
    assert_true(isnan(tally_formula_evaluate(formula, (double[]){NAN, 1})));
    double low, high;
    const double terms[] = {1, 5};
    assert_true(tally_formula_interval(formula, terms, (double[]){1, 3}, (double[]){2, 6}, &low, &high) ==
                25);
    assert_true(low == 20 && high == 200);
    tally_formula_interval(formula, terms, (double[]){1, 0}, (double[]){1, 6}, &low, &high);
    assert_true(low == -INFINITY && high == INFINITY);
    tally_formula_free(formula);
    assert_refused(tally_formula_compile("a +", &formula), PAPI_EINVAL, "ends where");
    assert_refused(tally_formula_compile("{ }", &formula), PAPI_EINVAL, "no name");
    assert_null(formula);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formulas_need_no_init),
        cmocka_unit_test(each_value_has_its_word),
        machine_test(every_spelling_has_the_role),
        machine_test(a_raw_code_means_what_its_vendor_says),
        machine_test(a_part_of_the_cycles_has_no_role),
        machine_test(scope_follows_the_set),
        machine_test(modes_are_those_really_counted),
        machine_test(only_what_takes_turns_is_estimated),
        machine_test(a_formula_adds_up_only_if_its_terms_are_alike),
        machine_test(the_formula_compiles_to_its_terms),
        machine_test(a_ratio_that_needs_multiplexing_is_still_derived),
        machine_test(nothing_is_opened_or_written_past_the_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
