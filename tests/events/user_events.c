/* Definition files, counted on a simulated Skylake-SP. */
#include "helpers.h"
#include "os/cycles.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CYCLES = 2000, INSTRUCTIONS = 3000, BRANCHES = 700, FAULTS = 11 };

struct reading {
    long long count;
    double value;
};

static struct reading measure(const char *name)
{
    int set = PAPI_NULL;
    struct reading reading;
    assert_ok(PAPI_create_eventset(&set));
    check_code(PAPI_add_named_event(set, name), PAPI_OK, name, __FILE__, __LINE__);
    assert_ok(PAPI_start(set));
    sim_run(1000, SIM_HW(CPU_CYCLES, CYCLES), SIM_HW(INSTRUCTIONS, INSTRUCTIONS),
            SIM_HW(BRANCH_INSTRUCTIONS, BRANCHES), SIM_SW(PAGE_FAULTS, FAULTS));
    assert_ok(tally_read(set, NULL, &reading.value, NULL));
    assert_ok(PAPI_stop(set, &reading.count));
    assert_ok(PAPI_cleanup_eventset(set));
    assert_ok(PAPI_destroy_eventset(&set));
    return reading;
}

#define assert_counts(name, expected) assert_int_equal(measure(name).count, expected)
#define assert_defines(text)          assert_ok(tally_define_events(text, "text"))
#define assert_bad_line(text, words)  assert_refused(tally_define_events(text, "text"), PAPI_EINVAL, words)

static void the_classic_format_loads(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    assert_defines("# a comment\n"
                   "#define K 4\n"
                   "#define HALF_K (K / 2) # another\n"
                   "SUM, papi_tot_ins|perf::CYCLES|+\n"
                   "scaled , sum | K | * | HALF_K | - |   # and another\n"
                   "REST, PAPI_TOT_INS|faults|%\n"
                   "RAW, cpu/event=0xc4,umask=0/|0.5|*\n"
                   "SAME, faults\n");
    assert_counts("SUM", INSTRUCTIONS + CYCLES);
    assert_counts("SCALED", (INSTRUCTIONS + CYCLES) * 4 - 2);
    assert_counts("REST", INSTRUCTIONS % FAULTS);
    assert_counts("RAW", BRANCHES / 2);
    assert_counts("same", FAULTS);
    assert_int_equal(code_of("SUM"), PAPI_UE_MASK);
    assert_string_equal(walk_names(PAPI_UE_MASK, PAPI_ENUM_FIRST, PAPI_ENUM_EVENTS),
                        "|SUM|scaled|REST|RAW|SAME|");
}

static void every_derived_type_counts(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    assert_defines(
        "#define K 3\n"
        "EVENT,PLAIN,NOT_DERIVED,PAPI_BR_INS\n"
        "PRESET,ADD,DERIVED_ADD,cycles,cpu/event=0xc4,umask=0/,faults,faults\n"
        "EVENT,SUB,DERIVED_SUB,instructions,cycles,faults\n"
        "EVENT,CMPD,DERIVED_CMPD,branches,cycles\n"
        "EVENT,PS,DERIVED_PS,cycles,instructions\n"
        "EVENT,ADD_PS,DERIVED_ADD_PS,cycles,instructions,branches\n"
        "EVENT,POST,DERIVED_POSTFIX,N0|N1|K|*|-|,instructions,branches\n"
        "EVENT,CLOCKED,DERIVED_POSTFIX,N0 | # | * | N1 | /,instructions,cycles\n"
        "event, IN, derived_infix, (N0 + N1) * K - N2, ADD, SUB, faults,,,\n"
        "EVENT,OURS,FORMULA,\"page-faults-{cpu/event=0xc4,umask=0/}*-2 + cycles:u-PAPI_TOT_CYC\"\n");
    const long long add = CYCLES + BRANCHES + 2 * FAULTS, sub = INSTRUCTIONS - CYCLES - FAULTS;
    const long long hertz = (long long)(clock_mhz() * 1e6);
    assert_counts("PLAIN", BRANCHES);
    assert_counts("ADD", add);
    assert_counts("SUB", sub);
    assert_counts("CMPD", BRANCHES);
    assert_counts("PS", INSTRUCTIONS * hertz / CYCLES);
    assert_counts("CLOCKED", INSTRUCTIONS * hertz / CYCLES);
    assert_counts("ADD_PS", (INSTRUCTIONS + BRANCHES) * hertz / CYCLES);
    assert_counts("POST", INSTRUCTIONS - 3 * BRANCHES);
    assert_counts("IN", (add + sub) * 3 - FAULTS);
    assert_counts("OURS", FAULTS + 2 * BRANCHES);
    assert_string_equal(info_of("PLAIN")->derived, "NOT_DERIVED");
    assert_string_equal(info_of("SUB")->derived, "DERIVED_SUB");
    assert_string_equal(info_of("CMPD")->derived, "DERIVED_CMPD");
    assert_string_equal(info_of("POST")->postfix, "N0|N1|3|*|-|");
    assert_string_equal(info_of("POST")->name[1], "branches");
}

static void ratios_and_large_sums_are_exact(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    assert_defines("IPC, PAPI_TOT_INS|PAPI_TOT_CYC|/\nPERCENT, ipc|100|*\nVOID, faults|major-faults|/\n"
                   "BIG, faults|9007199254740992|+");
    assert_counts("IPC", 1);
    assert_true(measure("IPC").value == 1.5);
    assert_counts("PERCENT", 150);
    assert_counts("VOID", 0);
    assert_true(isnan(measure("VOID").value));
    assert_counts("BIG", (1LL << 53) + FAULTS);
}

static void operands_may_come_from_two_components(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    const uint32_t imc = sim_add_imc(0, "0");
    sim_privileged(true);
    assert_defines("EVENT,PER_FAULT,FORMULA,\"{uncore_imc_0/event=4,umask=3/} / faults\"");
    int set = PAPI_NULL;
    long long count;
    assert_ok(PAPI_create_eventset(&set));
    assert_ok(PAPI_add_named_event(set, "PER_FAULT"));
    assert_ok(PAPI_start(set));
    sim_run(1000, SIM_UNCORE(imc, 0, 0x304, 600), SIM_SW(PAGE_FAULTS, 20));
    assert_ok(PAPI_stop(set, &count));
    assert_int_equal(count, 30);
}

static void descriptions_are_kept(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    assert_defines("EVENT,A,DERIVED_ADD,faults,cycles,LDESC,\"Long, with a # and \"quotes\"\",SDESC,'Short',"
                   "NOTE,It's plain,UNITS,things\n"
                   "EVENT,B,NOT_DERIVED,task-clock,SDESC,"
                   "0123456789012345678901234567890123456789012345678901234567890\xe2\x82\xac");
    const PAPI_event_info_t *info = info_of("a");
    assert_string_equal(info->symbol, "A");
    assert_string_equal(info->long_descr, "Long, with a # and \"quotes\"");
    assert_string_equal(info->short_descr, "Short");
    assert_string_equal(info->note, "It's plain");
    assert_string_equal(info->units, "things");
    assert_string_equal(info->derived, "DERIVED_ADD");
    assert_int_equal(info->count, 2);
    info = info_of("B");
    assert_string_equal(info->units, "ns");
    assert_int_equal(strlen(info->short_descr), 61);
}

static void descriptions_need_no_quotes(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    assert_defines("EVENT,A,NOT_DERIVED,faults,LDESC,Faults, of any kind, sdesc ,<a, b>,NOTE,(a) or (b),,");
    assert_string_equal(info_of("A")->long_descr, "Faults, of any kind");
    assert_string_equal(info_of("A")->short_descr, "a, b");
    assert_string_equal(info_of("A")->note, "(a) or (b)");
    assert_bad_line("EVENT,B,NOT_DERIVED,faults,LDESC,\"text\",SDSEC,more", "found 'SDSEC'");
}

static void cpu_lines_choose(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    assert_defines("X, faults\n"
                   "CPU,no_such_cpu\nEVENT,X,NOT_DERIVED,ITS_OWN_EVENT\nY, faults\n"
                   "CPU,skx\n# between\nCPU,no_such_cpu\nEVENT,X,NOT_DERIVED,branches\n"
                   "CPU,perf\nZ, X|2|*");
    assert_counts("Z", 2 * BRANCHES);
    assert_string_equal(walk_names(PAPI_UE_MASK, PAPI_ENUM_FIRST, PAPI_ENUM_EVENTS), "|X|Z|");
}

static void a_preset_line_replaces_the_preset(void **state)
{
    (void)state;
    machine_start(SIM_NO_PMU);
    assert_bad_line("EVENT,PAPI_TLB_DM,NOT_DERIVED,faults", "redefine it on a PRESET line");
    assert_defines("PRESET,PAPI_TLB_DM,NOT_DERIVED,faults");
    assert_int_equal(code_of("PAPI_TLB_DM"), PAPI_TLB_DM);
    assert_counts("PAPI_TLB_DM", FAULTS);
    machine_start(SIM_NO_PMU);
    assert_code(PAPI_query_event(PAPI_TLB_DM), PAPI_ENOEVNT);
}

static void a_missing_operand_makes_it_unavailable(void **state)
{
    (void)state;
    machine_start(SIM_NO_PMU);
    assert_defines("A, PAPI_TOT_INS|faults|+\nB, A|2|*\nC, cycles|faults|+");
    const char *const names[] = {"A", "B", "C"};
    for (int i = 0; i < 3; i++) {
        assert_refused(PAPI_query_named_event(names[i]), PAPI_ENOEVNT, "PMU");
        assert_int_equal(info_of(names[i])->count, 0);
        assert_contains(info_of(names[i])->note, "PMU");
    }
}

static void an_operand_out_of_reach_makes_it_unavailable(void **state)
{
    (void)state;
    static const struct {
        const char *operand, *reason;
        int result;
    } cases[] = {
        {"rapl:::PACKAGE_ENERGY:PACKAGE0", "needs the component rapl", PAPI_ENOEVNT},
        {"DRAM_ENERGY:PACKAGE0", "needs the component rapl", PAPI_ENOEVNT},
        {"rapl::RAPL_ENERGY_PKG:cpu=0", "power PMU", PAPI_ENOEVNT},
        {"uncore_imc/cas_count_read/", "no PMU named 'uncore_imc'", PAPI_ENOEVNT},
        {"MEMORY_READ_BYTES", "memory controller", PAPI_ENOEVNT},
        {"sched:sched_switch", "cannot read tracefs", PAPI_EPERM},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        machine_start(SIM_NO_PMU);
        sim_add_tracepoint("sched", "sched_switch", 7);
        sim_file_error("/sys/kernel/tracing", EACCES);
        char text[200];
        snprintf(text, sizeof text, "A, %s|faults|/\nEVENT,B,FORMULA,\"2 * A - {%s}\"", cases[i].operand,
                 cases[i].operand);
        assert_defines(text);
        assert_refused(PAPI_query_named_event("A"), cases[i].result, cases[i].reason);
        assert_refused(PAPI_query_named_event("B"), cases[i].result, cases[i].reason);
        assert_bad_name(cases[i].operand, cases[i].result, cases[i].reason);
    }
    assert_defines("hwmon_like, faults|3|*\nEVENT,REST,FORMULA,hwmon_like-faults");
    assert_counts("REST", 2 * FAULTS);
    assert_bad_line("C, ralp:::PACKAGE_ENERGY:PACKAGE0", "no component is named");
    assert_bad_line("C, uncore_imc/cas_count_read", "closing slash");
    assert_bad_line("C, fualts", "did you mean");
    assert_bad_line("C, DRAM_ENERGY:PACKAGE0|fualts|+", "did you mean");
}

static void the_look_of_a_file_changes_nothing(void **state)
{
    (void)state;
    static char text[300000];
    static const char *const endings[] = {"\n", "\r\n", "\r"};
    for (int i = 0; i < 3; i++) {
        machine_start(SIM_INTEL);
        const char *const end = endings[i];
        snprintf(text, sizeof text,
                 "\xef\xbb\xbf#define\tK\t2 %s%s \t%s#%100000s%s\tA\t,\tfaults\t|%100000sK|*%s"
                 "\"EVENT\",\"B\",\"DERIVED_ADD\",\"A\",\"faults\"",
                 end, end, end, "x", end, "", end);
        setenv("PAPI_USER_EVENTS_FILE", scratch_file("events.txt", text), 1);
        assert_counts("B", 3 * FAULTS);
    }
}

static void bad_lines_are_named(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    static const char *const cases[][2] = {
        {"\r\n\r\nX, fualts|2|*", "text:3: unknown event 'fualts'; did you mean 'perf::FAULTS'"},
        {"X faults", "is not a definition"},
        {"X,", "empty"},
        {", faults", "needs a name"},
        {"12, faults", "needs a name"},
        {"A B, faults", "has a space"},
        {"X, 1|2|+", "names no event"},
        {"X, faults|+", "needs two operands"},
        {"#define K", "a name and a value"},
        {"#define K faults", "not a number"},
        {"CPU,", "CPU needs a name"},
        {"EVENT,X", "a name, a type and events"},
        {"EVENT,X,DERIVED_MUL,faults", "unknown type 'DERIVED_MUL'"},
        {"EVENT,X,NOT_DERIVED,faults,cycles", "takes 1 event, not 2"},
        {"EVENT,X,DERIVED_ADD", "at least 1 event"},
        {"EVENT,X,DERIVED_INFIX", "needs a formula"},
        {"EVENT,X,DERIVED_INFIX,N0+N1,faults", "uses N1"},
        {"EVENT,X,NOT_DERIVED,faults,LDESC", "LDESC needs a text"},
        {"EVENT,X,FORMULA,faults, cycles", "in quotes"},
        {"X, \x1b[2J", "'?[2J'"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_bad_line(cases[i][0], cases[i][1]);
    assert_code(PAPI_enum_event(&(int){PAPI_UE_MASK}, PAPI_ENUM_FIRST), PAPI_ENOEVNT);
    assert_bad_line("A, faults\nbad\nworse\nB, A|A|+", "the first of 2 bad lines");
    assert_counts("B", 2 * FAULTS);
}

static void names_look_up(void)
{
    PAPI_query_named_event("faults");
    PAPI_query_named_event("cycles");
}

static PAPI_option_t option;
static int option_result;

static void option_set(void)
{
    option_result = PAPI_set_opt(PAPI_USER_EVENTS_FILE, &option);
}

static void files_report_on_stderr_and_load_the_rest(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    const char *const path =
        scratch_file("events.txt", "A, faults\nB, faults|+\nC, A|2|*\nD, nothing_like_it\n");
    setenv("PAPI_USER_EVENTS_FILE", path, 1);
    const char *const report = stderr_capture(names_look_up);
    assert_contains(report, "events.txt:2: '+' needs two operands");
    assert_contains(report, "events.txt:4: unknown event");
    assert_string_equal(stderr_capture(names_look_up), "");
    assert_counts("C", 2 * FAULTS);

    option.events_file = (char *)scratch_file("more.txt", "A, faults\nE, C|1|+\n");
    assert_string_equal(stderr_capture(option_set), "");
    assert_ok(option_result);
    assert_counts("E", 2 * FAULTS + 1);
    option.events_file = "/nonexistent";
    assert_contains(stderr_capture(option_set), "cannot read the user events file /nonexistent");
    assert_code(option_result, PAPI_ESYS);

    machine_start(SIM_INTEL);
    setenv("PAPI_USER_EVENTS_FILE", "/nonexistent", 1);
    assert_contains(stderr_capture(names_look_up), "/nonexistent");
    assert_counts("faults", FAULTS);
}

static void cycles_are_refused(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    assert_bad_line("SELF, self|1|+", "cycle");
    assert_bad_line("PING, PONG|1|+\nPONG, PING|1|+", "2 bad lines");
    assert_bad_line("A, faults\nA, A|1|+", "cycle");
    assert_bad_line("B, A|1|+\nA, B|1|+", "cycle");
    assert_bad_line("PRESET,PAPI_TOT_INS,DERIVED_ADD,PAPI_TOT_INS,faults", "cycle");
    assert_counts("B", FAULTS + 1);
}

static void a_running_set_keeps_its_definition(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    int set = PAPI_NULL;
    long long count;
    assert_defines("A, faults|2|*");
    assert_ok(PAPI_create_eventset(&set));
    assert_ok(PAPI_add_named_event(set, "A"));
    assert_ok(PAPI_start(set));
    assert_defines("A, faults|3|*");
    sim_run(1000, SIM_SW(PAGE_FAULTS, 5));
    assert_ok(PAPI_stop(set, &count));
    assert_int_equal(count, 10);
    assert_counts("A", 3 * FAULTS);
}

static void limits_hold(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    static char text[1 << 20];
    char *end = text + sprintf(text, "D0, faults\n");
    for (int i = 1; i < 70; i++)
        end += sprintf(end, "D%d, D%d|1|+\n", i, i - 1);
    assert_bad_line(text, "text:65: 'D64' nests events more than 64 deep");
    assert_counts("D63", FAULTS + 63);

    end = text + sprintf(text, "W0, faults\n");
    for (int i = 1; i < 60; i++)
        end += sprintf(end, "W%d, W%d|W%d|+\n", i, i - 1, i - 1);
    assert_bad_line(text, "text:11: the formula, with the events in it written out, has more than 1024");

    end = text + sprintf(text, "EVENT,WIDE,DERIVED_ADD");
    for (int i = 0; i < 257; i++)
        end += sprintf(end, ",r%x", 0x100 + i);
    assert_bad_line(text, "at most 256 events");

    end = text;
    for (int i = 0; i < 17000; i++)
        end += sprintf(end, "M%d, faults|%d|*\n", i, i);
    assert_bad_line(text, "already 16384 user-defined events");
    assert_counts("M16000", 16000 * FAULTS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        machine_test(the_classic_format_loads),
        machine_test(every_derived_type_counts),
        machine_test(ratios_and_large_sums_are_exact),
        machine_test(operands_may_come_from_two_components),
        machine_test(descriptions_are_kept),
        machine_test(descriptions_need_no_quotes),
        machine_test(cpu_lines_choose),
        machine_test(a_preset_line_replaces_the_preset),
        machine_test(a_missing_operand_makes_it_unavailable),
        machine_test(an_operand_out_of_reach_makes_it_unavailable),
        machine_test(the_look_of_a_file_changes_nothing),
        machine_test(bad_lines_are_named),
        machine_test(files_report_on_stderr_and_load_the_rest),
        machine_test(cycles_are_refused),
        machine_test(a_running_set_keeps_its_definition),
        machine_test(limits_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
