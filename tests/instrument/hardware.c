/* One program, counted by the PMU and by instrumentation. */
#include "command/run.h"
#include "support/pmu.h"

static void instructions_agree_with_the_pmu(void **state)
{
    (void)state;
    skip_on("only the emulated PMU is known to have no flaw");
    const double counted =
        event_value(stat_json("-e instructions:u -- " WORK " sort 30000"), "instructions:u");
    const double instrumented =
        event_value(stat_json("--instrument -e instructions:u -- " WORK " sort 30000"), "instructions:u");
    print_message("%.0f by the PMU, and %.0f by instrumentation\n", counted, instrumented);
    assert_true(counted > 5e6);
    assert_near(instrumented, counted, counted / 1000);
}

int main(void)
{
    require_pmu();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instructions_agree_with_the_pmu),
    };
    return cmocka_run_group_tests(tests, runner_up, runner_down);
}
