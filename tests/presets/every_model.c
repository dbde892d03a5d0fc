/* Every preset of every table is found, added and read on the simulated kernel. */
#include "pose.h"

#include "events/preset.h"
#include "events/preset_machine.h"
#include "sim/sim.h"
#include "support/check.h"

#include <stdlib.h>
#include <string.h>

static uint64_t field(const struct preset_term *term, const char *key)
{
    const char *found = strstr(term->fields, key);
    return found ? strtoull(found + strlen(key), NULL, 0) : 0;
}

/* From the manuals' register layouts, not from the format files that the library reads. */
static uint64_t config_of(const struct preset_term *term, const struct pose *pose)
{
    const uint64_t event = field(term, "event="), umask = field(term, "umask=");
    if (!strstr(term->fields, "umask="))
        return event;
    const uint64_t high = strcmp(pose->vendor, "AuthenticAMD") == 0 ? event >> 8 << 32 : umask >> 8 << 40;
    return (event & 0xff) | (umask & 0xff) << 8 | field(term, "inv=") << 23 | field(term, "cmask=") << 24 |
           high;
}

/* Runs on each type of core in turn, with a different count for each term. */
static long long run_parts(const struct preset_part *parts, int count, const struct pose *pose)
{
    static const int first_cpu[PRESET_CORES_MAX] = {0, 2, 3};
    long long expected = 0;
    for (int core = 0; core < count; core++) {
        const struct preset_rule *rule = &parts[core].rule;
        struct sim_count counts[PRESET_TERMS_MAX];
        for (int i = 0; i < rule->term_count; i++) {
            const struct preset_term *term = &rule->terms[i];
            const long long events = (term->weight > 0 ? 1000003 : 1009) * (1 + i + 10 * core);
            counts[i] = (struct sim_count)SIM_RAW(config_of(term, pose), events);
            /* POWER has several codes for these, and the kernel's is not always the list's. */
            if (pose_is_power(pose) && term->generic[0])
                counts[i] = strcmp(term->generic, "CYCLES") == 0
                                ? (struct sim_count)SIM_HW(CPU_CYCLES, events)
                                : (struct sim_count)SIM_HW(INSTRUCTIONS, events);
            expected += term->weight * events;
        }
        sim_migrate(first_cpu[core]);
        sim_run_counts(0, 1000000, counts, rule->term_count);
    }
    sim_migrate(0);
    return expected;
}

static void check_preset(const struct preset_table *table, const struct pose *pose, int index)
{
    static struct preset_part parts[PRESET_CORES_MAX];
    static PAPI_event_info_t info;
    const int code = PAPI_PRESET_MASK | index;
    const int count = preset_model_parts(table, index, parts);
    const int result = PAPI_query_event(code);
    if (result != (count > 0 ? PAPI_OK : PAPI_ENOEVNT))
        fail_msg("%s on %s gave %d: %s", preset_meaning(index)->name, table->name, result,
                 tally_last_error());
    assert_ok(PAPI_get_event_info(code, &info));
    assert_int_equal(info.count > 0, count > 0);
    if (count < 0)
        return;
    assert_contains(info.note, parts[0].core.table.name);
    assert_int_equal(info.note[strlen(info.note) - 1], '.');

    const int set = preset_start(code);
    const long long expected = run_parts(parts, count, pose);
    const long long value = preset_finish(set);
    if (value != expected)
        fail_msg("%s on %s read %lld, not %lld", info.symbol, table->name, value, expected);
}

static void every_preset_counts_its_formula(void **state)
{
    struct preset_table table;
    struct pose poses[POSES_MAX] = {0};
    int cpus = 0;
    for (int i = 0; preset_table_at(i, &table); i++) {
        if (poses_of(&table, poses) == 0)
            continue;
        pose_start(table.name);
        for (int index = 0; index < PRESET_COUNT; index++)
            check_preset(&table, &poses[0], index);
        cpus++;
    }
    library_down(state);
    assert_true(cpus >= 32);
}

static void every_model_number_finds_its_table(void **state)
{
    struct preset_table table;
    struct pose poses[POSES_MAX] = {0};
    char formula[PAPI_HUGE_STR_LEN], here[PAPI_HUGE_STR_LEN], there[PAPI_HUGE_STR_LEN];
    for (int i = 0; preset_table_at(i, &table); i++) {
        const int count = poses_of(&table, poses);
        if (count > 0)
            pose_boot(&table, &poses[0]);
        for (int model = 0; model < count; model++) {
            pose_take(&poses[model]);
            library_up(state);
            assert_ok(tally_describe_preset(NULL, PAPI_TOT_CYC, formula, here));
            assert_ok(tally_describe_preset(table.name, PAPI_TOT_CYC, formula, there));
            assert_string_equal(here, there);
            assert_true(preset_cpu_matches(table.name));
            library_down(state);
        }
    }
}

/* Runs a mix of FP_ARITH instructions. Each counter gets those that its unit mask selects. */
static long long count_mix(int code, const long long mix[8])
{
    const int set = preset_start(code);
    struct sim_count counts[16];
    size_t length = 0;
    for (int i = 0; sim_opened(i); i++) {
        const uint64_t config = sim_opened(i)->attr.config;
        if ((config & 0xff) != 0xc7 || sim_opened(i)->pmu != PERF_TYPE_RAW)
            continue;
        counts[length] = (struct sim_count)SIM_RAW(config, 0);
        for (int bit = 0; bit < 8; bit++)
            counts[length].count += config >> (8 + bit) & 1 ? mix[bit] : 0;
        length++;
    }
    sim_run_counts(0, 1000000, counts, length);
    return preset_finish(set);
}

static void intel_flops_are_weighted_by_width(void **state)
{
    static const struct {
        const char *name;
        bool wide;
    } models[] = {{"broadwell", false},     {"skylake", false},        {"skylake-server", true},
                  {"ice-lake", true},       {"sapphire-rapids", true}, {"emerald-rapids", true},
                  {"granite-rapids", true}, {"meteor-lake", false},    {"lunar-lake", false},
                  {"panther-lake", false}};
    for (size_t i = 0; i < sizeof models / sizeof *models; i++) {
        /* Double then single: scalar, 128, 256 and 512 bits. Each has two digits of the result. */
        const long long wide = models[i].wide;
        const long long mix[8] = {
            1, 100, 10000, 1000000, 100000000, 10000000000, wide * 1000000000000, wide * 100000000000000};
        const long long doubles = 400020001 + wide * 8000000000000;
        const long long singles = 80004000100 + wide * 1600000000000000;
        pose_start(models[i].name);
        assert_int_equal(count_mix(PAPI_DP_OPS, mix), doubles);
        assert_int_equal(count_mix(PAPI_SP_OPS, mix), singles);
        assert_int_equal(count_mix(PAPI_FP_OPS, mix), doubles + singles);
        assert_int_equal(count_mix(PAPI_VEC_DP, mix), mix[2] + mix[4] + mix[6]);
    }
    library_down(state);
}

static void half_precision_is_weighted_by_width(void **state)
{
    pose_start("sapphire-rapids");
    int set = preset_start(PAPI_HP_OPS);
    sim_run(1000, SIM_RAW(0x01cf, 1), SIM_RAW(0x02cf, 10), SIM_RAW(0x04cf, 100), SIM_RAW(0x08cf, 1000),
            SIM_RAW(0x10cf, 100000), SIM_RAW(0x02c7, 7));
    assert_int_equal(preset_finish(set), 3216821);
    static const char *const models[] = {"monaka", "a64fx"};
    for (int i = 0; i < 2; i++) {
        pose_start(models[i]);
        set = preset_start(PAPI_HP_OPS);
        sim_run(1000, SIM_RAW(0x80c2, 100), SIM_RAW(0x80c3, 7));
        assert_int_equal(preset_finish(set), i ? 407 : 207);
    }
    library_down(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_preset_counts_its_formula),
        cmocka_unit_test(every_model_number_finds_its_table),
        cmocka_unit_test(intel_flops_are_weighted_by_width),
        cmocka_unit_test(half_precision_is_weighted_by_width),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
