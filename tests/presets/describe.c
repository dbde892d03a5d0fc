/* The presets' meanings, and any CPU's table, through the public API. */
#include "support/check.h"

#include <stdlib.h>
#include <string.h>

static char formula[PAPI_HUGE_STR_LEN], origin[PAPI_HUGE_STR_LEN];

static void every_preset_has_a_name_and_a_meaning(void **state)
{
    (void)state;
    static PAPI_event_info_t info;
    for (int index = 0; index <= PAPI_VEC_HP_idx; index++) {
        int code;
        assert_ok(PAPI_get_event_info(PAPI_PRESET_MASK | index, &info));
        assert_true(info.short_descr[0] && info.long_descr[0] && info.event_type);
        assert_ok(PAPI_event_name_to_code(info.symbol, &code));
        assert_int_equal(code, PAPI_PRESET_MASK | index);
    }
}

static int walk_last(int modifier)
{
    int code = PAPI_PRESET_MASK;
    while (PAPI_enum_event(&code, modifier) == PAPI_OK)
        continue;
    return code;
}

/* A program built with PAPI 7.2's header may index an array of PAPI_END_idx by what it enumerates. */
static void newer_presets_are_beyond_papi_s_own_walks(void **state)
{
    (void)state;
    assert_int_equal(PAPI_END_idx, 108);
    assert_int_equal(PAPI_HP_OPS, PAPI_PRESET_MASK | 108);
    assert_int_equal(PAPI_VEC_HP, PAPI_PRESET_MASK | 109);
    assert_int_equal(walk_last(PAPI_ENUM_EVENTS), PAPI_REF_CYC);
    assert_int_equal(walk_last(PAPI_PRESET_ENUM_FP), PAPI_VEC_DP);
    assert_int_equal(walk_last(TALLY_ENUM_KNOWN), PAPI_CUDA_FP8_OPS);
}

static void every_model_is_described_in_full_without_init(void **state)
{
    (void)state;
    int models = 0;
    for (const char *model; (model = tally_cpu_model(models)); models++) {
        assert_ok(tally_describe_preset(model, PAPI_TOT_CYC, formula, origin));
        for (int index = 0; index <= PAPI_VEC_HP_idx; index++) {
            const int result = tally_describe_preset(model, PAPI_PRESET_MASK | index, formula, origin);
            assert_code(result, formula[0] ? PAPI_OK : PAPI_ENOEVNT);
            assert_true(strlen(formula) < sizeof formula - 1 && strlen(origin) < sizeof origin - 1);
        }
    }
    assert_true(models >= 30);
    assert_null(tally_cpu_model(-1));
}

static void formulas_are_in_the_vendors_names(void **state)
{
    (void)state;
    assert_ok(tally_describe_preset("a64fx", PAPI_DP_OPS, formula, origin));
    assert_string_equal(formula, "FP_DP_FIXED_OPS_SPEC + 4 * FP_DP_SCALE_OPS_SPEC");
    assert_ok(tally_describe_preset("zen5", PAPI_BR_NTK, formula, origin));
    assert_string_equal(formula, "ex_ret_brn - ex_ret_brn_tkn");
    assert_string_equal(origin, "From the zen5 table; not verified on hardware.");
    assert_ok(tally_describe_preset("haswell", PAPI_LD_INS, formula, origin));
    assert_contains(origin, "Counts micro-operations");
    assert_contains(origin, "HSD29");
    assert_ok(tally_describe_preset("meteor-lake", PAPI_L1_LDM, formula, origin));
    assert_string_equal(formula,
                        "cpu_core(L2_RQSTS.ALL_DEMAND_DATA_RD) + cpu_atom(MEM_LOAD_UOPS_RETIRED.L1_MISS)");
    assert_contains(origin, "On cpu_atom: Counts retired loads");
}

static void models_have_other_names(void **state)
{
    (void)state;
    static const char *const names[][2] = {
        {"SapphireRapids", "sapphire-rapids"}, {"Cascade Lake", "skylake-server"}, {"hsw_ep", "haswell"},
        {"amd64_fam19h_zen4", "zen4"},         {"arm_v2", "neoverse-v2"},          {"adl_glc", "golden-cove"},
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        assert_ok(tally_describe_preset(names[i][0], PAPI_TOT_INS, formula, origin));
        assert_contains(origin, names[i][1]);
    }
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    static char long_name[100001];
    memset(long_name, 'x', sizeof long_name - 1);
    assert_refused(tally_describe_preset("zen9", PAPI_TOT_CYC, formula, origin), PAPI_EINVAL, "'zen9'");
    assert_code(tally_describe_preset("", PAPI_TOT_CYC, formula, origin), PAPI_EINVAL);
    assert_code(tally_describe_preset(long_name, PAPI_TOT_CYC, formula, origin), PAPI_EINVAL);
    assert_code(tally_describe_preset("zen4", PAPI_TOT_CYC, NULL, origin), PAPI_EINVAL);
    assert_code(tally_describe_preset("zen4", PAPI_TOT_CYC, formula, NULL), PAPI_EINVAL);
    assert_code(tally_describe_preset("zen4", PAPI_VEC_HP + 1, formula, origin), PAPI_ENOTPRESET);
    assert_code(tally_describe_preset("zen4", PAPI_NATIVE_MASK, formula, origin), PAPI_ENOTPRESET);
    assert_code(tally_describe_preset(NULL, PAPI_TOT_CYC, formula, origin), PAPI_ENOINIT);
    assert_refused(tally_describe_preset("haswell", PAPI_DP_OPS, formula, origin), PAPI_ENOEVNT,
                   "no events for floating-point");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_model_is_described_in_full_without_init),
        cmocka_unit_test(formulas_are_in_the_vendors_names),
        cmocka_unit_test(models_have_other_names),
        cmocka_unit_test(bad_arguments_are_refused),
        library_test(newer_presets_are_beyond_papi_s_own_walks),
        library_test(every_preset_has_a_name_and_a_meaning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
