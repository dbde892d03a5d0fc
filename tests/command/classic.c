/* The papi_* tools: the lines that scripts parse, and their exit statuses. */
#include "command/run.h"

#include "common/alloc.h"

#include <regex.h>

static void assert_line(const char *text, const char *pattern)
{
    regex_t line;
    assert_int_equal(regcomp(&line, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);
    int result = regexec(&line, text, 0, NULL, 0);
    regfree(&line);
    if (result != 0)
        fail_msg("no line matches %s in:\n%.800s", pattern, text);
}

static const char *on(const char *machine, const char *command)
{
    next_run_simulates(machine);
    return expect(0, "%s", command)->out;
}

static void each_has_help_and_refuses_nonsense(void **state)
{
    (void)state;
    static const char *const tools[] = {
        "avail",  "native_avail",   "component_avail", "command_line",   "event_chooser",
        "decode", "xml_event_info", "mem_info",        "hardware_avail", "clockres",
        "cost",   "multiplex_cost", "error_codes",     "version"};
    for (size_t i = 0; i < COUNT_OF(tools); i++) {
        assert_contains(expect(0, "papi_%s -h", tools[i])->out, tools[i]);
        assert_contains(expect(2, "papi_%s --nonsense", tools[i])->err, "unknown option --nonsense");
    }
}

static void version_and_error_codes(void **state)
{
    (void)state;
    assert_string_equal(expect(0, "papi_version")->out, "PAPI Version: 7.2.0.0\n");
    const char *text = expect(0, "papi_error_codes")->out;
    assert_line(text, "^Error code  -28: .");
    assert_line(text, "^There are 29 error codes defined$");
}

static void avail_lists_presets(void **state)
{
    (void)state;
    const char *text = on("amd", "papi_avail");
    assert_line(text, "^Number Hardware Counters : 6$");
    assert_line(text, "^PAPI_TOT_CYC 0x8000003b  Yes   No   .");
    assert_line(text, "^PAPI_BR_PRC  0x8000002f  Yes   Yes  .");
    assert_line(text, "^PAPI_CSR_FAL 0x8000001f  No    No   .");
    assert_line(text, "^Of 110 possible events, [1-9][0-9] are available, of which [0-9]+ are derived.$");

    assert_line(on("none", "papi_avail 2>&1"), "^papi_avail: note: .*no PMU");

    text = on("amd", "papi_avail -a --br --tlb");
    assert_line(text, "^PAPI_BR_INS  0x80000037  No   .");
    assert_line(text, "^PAPI_TLB_DM ");
    assert_lacks(text, "PAPI_TOT_CYC");
    assert_line(on("amd", "papi_avail -d"), "^ Native Code\\[1\\]: 0x4[0-9a-f]{7} \\|.+\\|$");
    assert_line(on("amd", "papi_avail -e PAPI_BR_PRC"), "^Derived Type: +\\|DERIVED_[A-Z]+\\|$");

    text = on("none", "papi_avail");
    assert_line(text, "^Number Hardware Counters : 0$");
    assert_line(text, "^Of 110 possible events, 0 are available");
    assert_line(on("none", "papi_avail -e PAPI_TOT_CYC"), "is NOT available");
}

static void avail_shows_another_model(void **state)
{
    (void)state;
    const char *text = on("none", "LIBPFM_FORCE_PMU=skx papi_avail");
    assert_contains(text, "not this machine's");
    assert_line(text, "^PAPI_DP_OPS  0x80000068  Yes   Yes  ");
    assert_contains(expect(1, "LIBPFM_FORCE_PMU=z80 papi_avail")->err, "zen3");
}

static void native_avail_serves_extrae(void **state)
{
    (void)state;
    assert_line(on("none", "papi_native_avail -e perf::TASK-CLOCK"), "^Event name: +perf::TASK-CLOCK$");
    next_run_simulates("none");
    assert_lacks(expect(1, "papi_native_avail -e perf::CYCLES")->out, "Event name:");

    const char *text = on("none", "papi_native_avail --noqual -i -CLOCK -x CPU");
    assert_line(text, "^\\| perf::TASK-CLOCK {61}\\|$");
    assert_line(text, "^Total events reported: 1$");
    assert_line(on("none", "papi_native_avail -c -i CYCLES"), "^\\| perf::CYCLES +<NA>\\|$");
    assert_line(expect(0, "papi_native_avail -sde " SDE_PRODUCER " -i Solver")->out,
                "^\\| sde:::Solver::steps ");
}

static void component_avail_serves_cypapi(void **state)
{
    (void)state;
    const char *text = on("none", "papi_component_avail");
    assert_line(text, "^Compiled-in components:\nName:   perf_event {14}.");
    assert_line(text, "^Name:   rapl .*\n   \\\\-> Disabled: .");
    assert_line(text,
                "^Active components:\nName:   perf_event .*\n +Native: [1-9][0-9]*, Preset: 0, Counters: ");
    assert_lacks(strstr(text, "Active components:"), "rapl");
}

static void command_line_counts(void **state)
{
    (void)state;
    require_event("page-faults");
    const char *text = expect(1, "papi_command_line page-faults nothing")->out;
    assert_line(text, "^Successfully added: page-faults\nFailed adding: nothing\nbecause: .");
    assert_line(text, "^page-faults : \t[1-9][0-9]{3} $");
    assert_line(expect(0, "papi_command_line -x page-faults")->out, "^page-faults : \t0X[0-9A-F]+ $");
}

static void chooser_knows_what_still_fits(void **state)
{
    (void)state;
    const char *text = on("amd,counters=2", "papi_event_chooser PRESET PAPI_TOT_CYC");
    assert_line(text, "^PAPI_TOT_INS 0x80000032  No ");
    assert_lacks(text, "PAPI_BR_PRC");
    assert_line(on("none", "papi_event_chooser NATIVE task-clock"), "^perf::PAGE-FAULTS\t0x4");
    assert_line(on("amd,counters=1", "papi_event_chooser PRESET PAPI_L1_DCA"), "^Total events reported: 0$");
    expect(1, "papi_event_chooser PRESET nothing");
}

static void decode_and_xml_are_well_formed(void **state)
{
    (void)state;
    assert_line(on("amd", "papi_decode -a"), "^PAPI_BR_PRC,DERIVED_[A-Z]+,N0\\|N1\\|");
    const char *text = on("amd", "papi_xml_event_info -c 0 | tee events.xml");
    assert_line(text, "^<component index=\"0\" type=\"CPU\" id=\"perf_event\">$");
    assert_line(text, "^    <event index=\"59\" name=\"PAPI_TOT_CYC\" desc=\".+\">$");
    if (run("python3 -c 'import xml.dom.minidom'")->status != 0)
        skip_because("there is no Python to parse the XML");
    expect(0, "python3 -c 'import xml.dom.minidom as m; m.parse(\"events.xml\")'");
}

static void hardware_is_described(void **state)
{
    (void)state;
    assert_line(expect(0, "papi_hardware_avail")->out, "^Sockets +: [1-9]");
    if (run("test -e /sys/devices/system/cpu/cpu0/cache/index0/size")->status != 0)
        skip_because("this kernel does not describe the caches");
    assert_line(expect(0, "papi_mem_info")->out, "^L1 Data Cache:\n  Total size: +[1-9][0-9]* KB$");
}

static void costs_are_timed(void **state)
{
    (void)state;
    require_event("task-clock");
    const char *text = expect(0, "papi_cost -t 200 -p -s -d -b 5")->out;
    assert_line(text,
                "^Total cost for PAPI_read \\(2 counters\\) over 200 iterations\nmin cycles   : [0-9]+$");
    assert_line(text, "^99% cycles   : [1-9]");
    assert_line(text, "^ *[0-9]+:\\*+ [0-9]+$");
    assert_line(expect(0, "papi_multiplex_cost -t 20 -m 2 -x 3 && cat papi_read.dat")->out,
                "^ +3\t +[0-9]+\t");
    assert_line(expect(0, "papi_clockres")->out, "^PAPI_get_real_cyc : +[0-9.]+ ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_has_help_and_refuses_nonsense),
        cmocka_unit_test(version_and_error_codes),
        cmocka_unit_test(avail_lists_presets),
        cmocka_unit_test(avail_shows_another_model),
        cmocka_unit_test(native_avail_serves_extrae),
        cmocka_unit_test(component_avail_serves_cypapi),
        cmocka_unit_test(command_line_counts),
        cmocka_unit_test(chooser_knows_what_still_fits),
        cmocka_unit_test(decode_and_xml_are_well_formed),
        cmocka_unit_test(hardware_is_described),
        cmocka_unit_test(costs_are_timed),
    };
    return cmocka_run_group_tests(tests, runner_up, runner_down);
}
