/* The region types of a GPU's events, on a stand-in for NVIDIA's library. */
#include "scene.h"

#include "components/nvml_stand_in.h"

#define POWER  "nvml:::device_0:power"
#define ENERGY "nvml:::device_0:total_energy_consumption"
#define LIMIT  "nvml:::device_0:power_management_limit"

static void kernel(void)
{
    stand_in.energy = 5000000;
    for (int call = 0; call < 2; call++) {
        stand_in.power = 100000;
        stand_in.limit = 250000;
        begin("kernel");
        stand_in.power = call ? 300000 : 200000;
        stand_in.limit = 400000;
        stand_in.energy += 700;
        end("kernel");
    }
}

static const char *type_of(const char *event)
{
    return json_string_value(at(report(), "event_definitions/%s/type", event));
}

static void test_power_is_averaged_and_energy_is_a_change(void **state)
{
    (void)state;
    play("PAPI_EVENTS=" POWER "," ENERGY "," LIMIT, "kernel");
    assert_string_equal(type_of(POWER), "region-average");
    assert_is(count(report(), "kernel", POWER), 150000);
    assert_string_equal(type_of(ENERGY), "delta");
    assert_is(count(report(), "kernel", ENERGY), 700);
    assert_string_equal(type_of(LIMIT), "instant");
    assert_is(count(report(), "kernel", LIMIT), 400000);
    assert_int_equal(shell(TALLY " report papi_hl_output"), 0);

    play("TALLY_REGIONS=totals PAPI_EVENTS=" POWER "," ENERGY, "kernel");
    assert_is(count(report(), "kernel", POWER), 175000);
    assert_is(count(report(), "kernel", ENERGY), 1400);

    play("PAPI_MULTIPLEX=1 PAPI_EVENTS=" POWER, "kernel");
    assert_is(count(report(), "kernel", POWER), 150000);

    play("PAPI_EVENTS=" POWER "=instant", "kernel");
    assert_is(count(report(), "kernel", POWER), 200000);
}

int main(int argc, char **argv)
{
    scenes_dispatch((struct scene[]){SCENE(kernel), {0}}, argc, argv);
    const struct CMUnitTest tests[] = {stage_test(test_power_is_averaged_and_energy_is_a_change)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
