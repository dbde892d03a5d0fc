/* Names from $TALLY_EVENT_FILES. The lists here are made up, in Intel's and the kernel's layouts. */
#include "helpers.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Takes JSON with ' for ". */
static const char *list_write(const char *name, const char *text)
{
    char json[4096];
    snprintf(json, sizeof json, "%s", text);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    return scratch_file(name, json);
}

static void folder_use(const char *path)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    setenv("TALLY_EVENT_FILES", dirname(copy), 1);
}

static const char intel[] =
    "{'Header': {'Version': '1'}, 'Events': ["
    "{'EventName': 'WAITS.LONG', 'EventCode': '0xA3', 'UMask': '0x04', 'CounterMask': '10', 'Invert': '1',"
    " 'EdgeDetect': '0', 'MSRIndex': '0x00', 'UMaskExt': '0X00', 'BriefDescription': 'Long waits.'},"
    "{'EventName': 'FAR.READS', 'EventCode': '0xB7, 0xBB', 'UMask': 1, 'MSRIndex': '0x1a6,0x1a7', "
    "'MSRValue': '0x10001'},"
    "{'EventName': 'INST_RETIRED.ANY', 'EventCode': '0x00', 'UMask': '0x01', 'Counter': 'Fixed counter 0'},"
    "{'EventName': 'WIDE.MASK', 'EventCode': '0x10', 'UMask': '0x01', 'UMaskExt': '0x01'},"
    "{'MetricName': 'RATE', 'MetricExpr': 'a / b'}]}";

static void intel_lists_encode(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    setenv("TALLY_EVENT_FILES", list_write("core.json", intel), 1);
    assert_config("WAITS.LONG", 0x0a8004a3);
    assert_int_equal(encoding_of("waits.long:k")->domain, PAPI_DOM_KERNEL);
    assert_config("cpu/waits.long,cmask=2/", 0x028004a3);
    assert_string_equal(info_of("WAITS.LONG")->long_descr, "Long waits.");
    assert_config("FAR.READS", 0x1b7);
    assert_int_equal(encoding_of("FAR.READS")->lanes[0].config1, 0x10001);
    assert_config("INST_RETIRED.ANY", 0xc0);
    assert_bad_name("WIDE.MASK", PAPI_EATTR, "umask=0x101 does not fit");
    assert_bad_name("WAITS.LNOG", PAPI_ENOEVNT, "did you mean 'WAITS.LONG'");
    const char *const names = walk_names(PAPI_NATIVE_MASK, PAPI_ENUM_FIRST, PAPI_ENUM_EVENTS);
    assert_contains(names, "|WAITS.LONG|FAR.READS|");
    assert_null(strstr(names, "WIDE.MASK"));

    machine_start(SIM_NO_PMU);
    setenv("TALLY_EVENT_FILES", list_write("core.json", intel), 1);
    assert_refused(PAPI_query_event(code_of("WAITS.LONG")), PAPI_ENOEVNT, "no PMU");
}

static void each_core_type_gets_its_own_code(void **state)
{
    (void)state;
    machine_start(SIM_HYBRID);
    list_write("a/alderlake_gracemont_core.json", "[{'EventName': 'BY.FILE', 'EventCode': '0x11'}]");
    list_write("a/alderlake_goldencove_core.json", "[{'EventName': 'BY.FILE', 'EventCode': '0x22'}]");
    folder_use(list_write("a/cache.json",
                          "[{'EventName': 'BY.UNIT', 'EventCode': '0x22', 'Unit': 'cpu_core'},"
                          " {'EventName': 'BY.UNIT', 'EventCode': '0x11', 'Unit': 'cpu_atom'}]"));
    char setting[2 * PATH_MAX];
    snprintf(setting, sizeof setting, "%s::cpu_atom=%s", getenv("TALLY_EVENT_FILES"),
             list_write("small.json", "[{'EventName': 'SMALL.ONLY', 'EventCode': '0x33'}]"));
    setenv("TALLY_EVENT_FILES", setting, 1);
    for (int i = 0; i < 4; i++) {
        const struct perf_encoding *const encoding = encoding_of(i < 2 ? "BY.FILE" : "BY.UNIT");
        const struct perf_lane *const lane = &encoding->lanes[i % 2];
        assert_int_equal(encoding->lane_count, 2);
        assert_int_equal(lane->config, strcmp(lane->pmu->name, "cpu_atom") == 0 ? 0x11 : 0x22);
    }
    assert_config("cpu_atom/BY.UNIT/", 0x11);
    assert_contains(info_of("SMALL.ONLY")->long_descr, "only while on the cores of cpu_atom");
}

static void arm_lists_refer_to_the_common_events(void **state)
{
    (void)state;
    machine_start(SIM_ARM64);
    list_write("arm64/common-and-microarch.json",
               "[{'EventName': 'LISTED', 'EventCode': '0x04', "
               "'BriefDescription': 'Common.'}, {'EventName': 'UNLISTED', "
               "'EventCode': '0x06'}, {'EventName': 'UNUSED', 'EventCode': '0x08'}]");
    list_write("arm64/sbsa.json", "[{'MetricName': 'bound', 'MetricExpr': 'a / b'}]");
    list_write("arm64/vendor/model/metrics.json", "[{'ArchStdEvent': 'bound'}]");
    list_write("arm64/recommended.json", "[{'EventName': 'ADVISED', 'EventCode': '0x40'}]");
    folder_use(list_write(
        "arm64/vendor/model/cache.json",
        "[{'ArchStdEvent': 'LISTED'}, {'ArchStdEvent': 'unlisted'}, {'ArchStdEvent': 'ADVISED'}]"));
    assert_config("ADVISED", 0x40);
    assert_string_equal(info_of("LISTED")->long_descr, "Common.");
    assert_refused(PAPI_query_named_event("UNLISTED"), PAPI_ENOEVNT, "does not report");
    assert_bad_name("UNUSED", PAPI_ENOEVNT, "unknown event");
    assert_bad_name("bound", PAPI_ENOEVNT, "unknown event");
    assert_null(strstr(tally_last_error(), "TALLY_EVENT_FILES, "));
}

static void uncore_events_add_up_their_boxes(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    const uint32_t first = sim_add_imc(0, "0"), second = sim_add_imc(1, "0");
    sim_privileged(true);
    folder_use(list_write(
        "uncore.json",
        "[{'EventName': 'UNC_M.BYTES', 'EventCode': '0x4', 'UMask': '0x3', 'Unit': 'iMC', "
        "'ScaleUnit': '64Bytes'}, {'EventName': 'UNC_C.TICKS', 'EventCode': '1', 'Unit': 'CHA'}]"));
    assert_string_equal(info_of("UNC_M.BYTES")->units, "Bytes");
    assert_bad_name("UNC_C.TICKS", PAPI_ENOEVNT, "PMU CHA, which this machine lacks");
    int set = PAPI_NULL;
    double value;
    assert_ok(PAPI_create_eventset(&set));
    assert_ok(PAPI_add_named_event(set, "UNC_M.BYTES"));
    assert_ok(PAPI_start(set));
    sim_run(1000, SIM_UNCORE(first, 0, 0x304, 2), SIM_UNCORE(second, 0, 0x304, 3));
    assert_ok(tally_read(set, NULL, &value, NULL));
    assert_true(value == 320);
}

static void natives_walk(void)
{
    walk_names(PAPI_NATIVE_MASK, PAPI_ENUM_FIRST, PAPI_ENUM_EVENTS);
}

static void each_fault_is_named_with_its_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"[{'EventName': 'LOST.ONE', 'EventCode': '1'},\n]", "a.json:2: expected a string or a number"},
        {"", "a.json:1: the file is cut short"},
        {"{'Event': [{'EventName': 'LOST.ONE', 'EventCode': '1'}]}", "a.json:1: it has no array of events"},
        {"{'EventName': 'LOST.ONE', 'EventCode': '1'}", "a.json:1: it has no array of events"},
        {"[\n\n{'EventName': 'LOST.ONE',\n'EventCode': 'x1'}]",
         "a.json:3: LOST.ONE has a missing or unusable EventCode"},
        {"[{'EventName': 'LOST.ONE'}]", "a.json:1: LOST.ONE has a missing or unusable EventCode"},
        {"[{'EventName': 'LOST.ONE', 'EventCode': '1 2'}]", "unusable EventCode"},
        {"[{'EventName': 'LOST.ONE', 'EventCode': '1', 'UMask': [1]}]", "unusable UMask"},
        {"[{'EventName': 'LOST.ONE', 'EventCode': '1', 'MSRIndex': '0x999'}]", "unusable MSRIndex"},
        {"[\n{'ArchStdEvent': 'LOST.ONE'}]", "a.json:2: no common-and-microarch.json"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        machine_start(SIM_INTEL);
        list_write("a.json", cases[i][0]);
        folder_use(list_write("b.JSON", "[{'eventname': 'LOST.TWO', 'EventCode': '2', 'Invert': true}]"));
        assert_contains(stderr_capture(natives_walk), cases[i][1]);
        assert_string_equal(stderr_capture(natives_walk), "");
        assert_bad_name("LOST.ONE", PAPI_ENOEVNT, cases[i][1]);
        assert_config("LOST.TWO", 0x800002);
    }
}

static const char *report_for(const char *prefix, const char *path)
{
    char setting[2 * PATH_MAX];
    snprintf(setting, sizeof setting, "%s%s", prefix, path);
    PAPI_shutdown();
    setenv("TALLY_EVENT_FILES", setting, 1);
    assert_int_equal(library_up(NULL), 0);
    return stderr_capture(natives_walk);
}

static void every_list_that_is_skipped_is_named(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    const char *const report = report_for("/nonexistent/a.json:", list_write("b.json", "["));
    assert_contains(report, "cannot read /nonexistent/a.json");
    assert_contains(report, "b.json:1: ");
    assert_ok(PAPI_query_named_event("cycles"));

    list_write("text/list.txt", intel);
    assert_contains(report_for("", sim_path("/dev/scratch/text")), "text has no .json file");
    assert_contains(report_for("cpu_atom=", list_write("c.json", intel)), "c.json is for the PMU cpu_atom");
    assert_contains(report_for("", list_write("d.json", "[{'MetricName': 'RATE'}]")), "d.json has no events");
    assert_contains(report_for("", list_write("e.json", "[\n{'Name': 'A', 'EventCode': 1}]")),
                    "e.json:2: an event has no EventName");
    assert_contains(report_for("", list_write("f.json", "[{'EventName': 'A \\u001b', 'EventCode': 1}]")),
                    "f.json:1: the name 'A ?'");
    assert_contains(report_for("", list_write("g.json", "[{}, {}, {}, {}, {}, {}, {}]")),
                    "g.json has 2 more faulty events");
}

/* Vendors' own folders have all of these, and must load in silence. */
static void sound_events_that_cannot_be_counted_are_explained_when_asked_for(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    list_write("metricgroups.json", "{'Backend': 'A group'}");
    list_write("counter.json", "[{'Unit': 'core', 'CountersNumGeneric': '4'}]");
    folder_use(list_write("a.json", "[{'EventName': 'FREE.ONE', 'CounterType': 'FREERUN'},\n"
                                    " {'EventName': 'TIED.ONE', 'EventCode': '1', 'Compat': '0x30'}]"));
    assert_string_equal(stderr_capture(natives_walk), "");
    assert_bad_name("FREE.ONE", PAPI_ENOEVNT, "a.json:1: FREE.ONE is a free-running counter");
    assert_bad_name("tied.one:u", PAPI_ENOEVNT, "a.json:2: TIED.ONE is only for some revisions");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        machine_test(intel_lists_encode),
        machine_test(each_core_type_gets_its_own_code),
        machine_test(arm_lists_refer_to_the_common_events),
        machine_test(uncore_events_add_up_their_boxes),
        machine_test(each_fault_is_named_with_its_line),
        machine_test(every_list_that_is_skipped_is_named),
        machine_test(sound_events_that_cannot_be_counted_are_explained_when_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
