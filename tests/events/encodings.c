/* What each spelling that needs no table asks of the kernel. */
#include "helpers.h"

#include <errno.h>
#include <string.h>

static void generic_names_encode(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    static const struct {
        const char *name;
        uint32_t type;
        uint64_t config;
    } cases[] = {
        {"alignment-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS},
        {"PERF::perf_count_sw_page_faults_maj", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
        {"idle-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
        {"dTLB-store-misses", PERF_TYPE_HW_CACHE, 0x10103},
        {"branch-loads", PERF_TYPE_HW_CACHE, 0x00005},
        {"l1d-loads", PERF_TYPE_HW_CACHE, 0x00000},
        {"llc-misses", PERF_TYPE_HW_CACHE, 0x10002},
        {"L1-i-speculative-read-refs", PERF_TYPE_HW_CACHE, 0x00201},
        {"btb-misses-load", PERF_TYPE_HW_CACHE, 0x10005},
        {"Data-TLB-write-miss:P", PERF_TYPE_HW_CACHE, 0x10103},
        {"perf::PERF_COUNT_HW_CACHE_LL:ACCESS:u:WRITE", PERF_TYPE_HW_CACHE, 0x00102},
        {"r1a8", PERF_TYPE_RAW, 0x1a8},
        {"perf_raw::r0x20c4:u", PERF_TYPE_RAW, 0x20c4},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(encoding_of(cases[i].name)->lanes[0].type, cases[i].type);
        assert_config(cases[i].name, cases[i].config);
    }
    assert_true(encoding_of("cs")->in_kernel && encoding_of("software/config=4/")->in_kernel);
    assert_false(encoding_of("faults")->in_kernel);
    assert_bad_name("PERF_COUNT_HW_CACHE_L1D:READ:WRITE", PAPI_EATTR, "exclude each other");
    assert_bad_name("PERF_COUNT_HW_CACHE_ITLB:WRITE", PAPI_EATTR, "no WRITE mask");
    assert_bad_name("r10000000000000000", PAPI_EATTR, "64 bits");
}

static void modifiers_apply_in_both_styles(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    const int user = PAPI_DOM_USER, kernel = PAPI_DOM_KERNEL;
    assert_int_equal(encoding_of("cycles")->domain, 0);
    assert_int_equal(encoding_of("cycles:uk")->domain, user | kernel);
    assert_int_equal(encoding_of("CYCLES:U=1:K=0")->domain, user);
    assert_int_equal(encoding_of("perf::CYCLES:u=0")->domain, kernel);
    assert_int_equal(encoding_of("perf::CYCLES:H")->domain, PAPI_DOM_SUPERVISOR);
    assert_int_equal(encoding_of("cpu/event=0x3c/k")->domain, kernel);
    assert_true(encoding_of("cycles:H")->exclude_guest && encoding_of("CYCLES:mg=1")->exclude_host);
    assert_int_equal(encoding_of("cycles:ppu")->precise, 2);
    const struct perf_encoding *const all =
        encoding_of("CYCLES:period=9:freq=1:excl:cpu=2:pinned=1:precise=3");
    assert_true(all->exclusive && all->cpu == 2 && all->precise == 3 && all->domain == 0);
    assert_int_equal(encoding_of("cycles")->cpu, -1);
    assert_bad_name("cycles:u=0:k=0", PAPI_EATTR, "nothing to count");
    assert_bad_name("cycles:u=2", PAPI_EATTR, "from 0 to 1");
    assert_bad_name("cycles:cpu=-1", PAPI_EATTR, "cpu takes a number");
    assert_bad_name("cycles:", PAPI_EATTR, "modifier ''");
}

static void terms_go_through_the_formats(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    sim_add_event("cpu", "mem-loads", "event=0xcd,umask=0x1,ldlat=3", NULL, NULL);
    sim_add_event("cpu", "open", "event=0x10,umask=?", NULL, NULL);
    assert_config("cpu/event=0xa3,umask=4,cmask=4,inv,edge=1/", 0x048404a3);
    assert_config("cpu/config=0x1234,umask=0xff/", 0xff34);
    assert_config("cpu/r1a8/", 0x1a8);
    assert_int_equal(encoding_of("cpu/event=0xb7,offcore_rsp=0xffffffffffffffff/")->lanes[0].config1,
                     UINT64_MAX);
    assert_int_equal(encoding_of("cpu/config1=5,config2=6/")->lanes[0].config2, 6);
    const char *const aliases[] = {"cpu/mem-loads/", "cpu::MEM-LOADS:u", "mem-loads:u", "perf::mem-loads"};
    for (int i = 0; i < 4; i++) {
        assert_config(aliases[i], 0x1cd);
        assert_int_equal(encoding_of(aliases[i])->lanes[0].config1, 3);
    }
    assert_int_equal(encoding_of("cpu/ldlat=30,mem-loads/")->lanes[0].config1, 30);
    assert_config("cpu/open,umask=2/", 0x210);
    assert_contains(info_of("cpu/event=0xc4,name=1_BR.ALL:X-Y/")->long_descr, "1_BR.ALL:X-Y");

    assert_bad_name("cpu/open/", PAPI_EATTR, "needs a value for umask");
    assert_bad_name("cpu/event=0x100/", PAPI_EATTR, "event=0x100 does not fit: the PMU has 8 bits");
    assert_bad_name("cpu/event=3c/", PAPI_EATTR, "not '3c'");
    assert_bad_name("cpu/evnet=1/", PAPI_ENOEVNT, "its terms are any, cmask");
    assert_bad_name("cpu/mem-loads,instructions/", PAPI_EATTR, "two events");
    assert_bad_name("cpu//", PAPI_EATTR, "empty");
    assert_bad_name("cpu/..=1/", PAPI_EATTR, "malformed");
    assert_bad_name("cpu/event=1", PAPI_ENOEVNT, "closing slash");
    assert_bad_name("gpu/event=1/", PAPI_ENOEVNT, "no PMU named 'gpu'");
}

static void split_ranges_are_filled_in_order(void **state)
{
    (void)state;
    machine_start(SIM_AMD);
    sim_file(PMU_FOLDER "/cpu/format/odd", "config1:1,6-10,44\n");
    sim_file(PMU_FOLDER "/cpu/format/far", "config3:0-63\n");
    assert_config("cpu/event=0x28f,umask=3/", 0x20000038f);
    assert_int_equal(encoding_of("cpu/odd=0x43/")->lanes[0].config1, 1ULL << 44 | 1 << 6 | 1 << 1);
    assert_bad_name("cpu/event=0x1000/", PAPI_EATTR, "12 bits");
    assert_bad_name("cpu/far=1/", PAPI_ENOSUPP, "config3");
}

static void hybrid_names_cover_each_core_type(void **state)
{
    (void)state;
    machine_start(SIM_HYBRID);
    const struct perf_encoding *const both = encoding_of("instructions");
    assert_int_equal(both->lane_count, 2);
    assert_int_not_equal(both->lanes[0].pmu->type, both->lanes[1].pmu->type);
    for (int i = 0; i < 2; i++)
        assert_int_equal(both->lanes[i].config, (uint64_t)both->lanes[i].pmu->type << 32 | 1);
    assert_int_equal(encoding_of("r3c")->lane_count, 2);
    assert_int_equal(encoding_of("cpu_atom/event=0xc0/")->lanes[0].type, 10);
    assert_config("cpu_atom/cycles/", 10ULL << 32);
    assert_contains(info_of("slots")->long_descr, "only while on the cores of cpu_core");
    assert_bad_name("cpu/event=1/", PAPI_ENOEVNT, "cpu_atom, cpu_core");
}

static void hardware_names_resolve_without_a_pmu(void **state)
{
    (void)state;
    machine_start(SIM_NO_PMU);
    const char *const names[] = {"cycles", "LLC-loads", "r3c", "cpu/event=0x3c/u"};
    for (int i = 0; i < 4; i++)
        assert_refused(PAPI_query_event(code_of(names[i])), PAPI_ENOEVNT, "PMU");
}

static void arm_refuses_what_it_does_not_report(void **state)
{
    (void)state;
    machine_start(SIM_ARM64);
    sim_file_remove(PMU_FOLDER "/armv8_pmuv3_0/events/l1i_cache_refill");
    sim_add_event("armv8_pmuv3_0", "stall_backend_mem", "event=0x4005", NULL, NULL);
    const char *const absent[] = {"r6", "r4006", "armv8_pmuv3_0/event=0x3f/", "L1-icache-load-misses"};
    for (int i = 0; i < 4; i++)
        assert_refused(PAPI_query_named_event(absent[i]), PAPI_ENOEVNT, "does not report");
    const char *const present[] = {"r8", "r4005", "r40", "L1D_CACHE:u", "branches", "L1-icache-loads"};
    for (int i = 0; i < 6; i++)
        assert_ok(PAPI_query_named_event(present[i]));

    machine_start(SIM_ARM64);
    sim_file_remove(PMU_FOLDER "/armv8_pmuv3_0/events");
    sim_add_event("armv8_pmuv3_0", "cpu_cycles", "event=0x0011", NULL, NULL);
    assert_ok(PAPI_query_named_event("cycles"));
    assert_refused(PAPI_query_named_event("cache-misses"), PAPI_ENOEVNT, "does not report");
    assert_refused(PAPI_query_named_event("r40"), PAPI_ENOEVNT, "emulated");
    assert_refused(PAPI_query_named_event("L1-dcache-stores"), PAPI_ENOEVNT, "emulated");
}

static void tracepoints_resolve_by_name(void **state)
{
    (void)state;
    machine_start(SIM_NO_PMU);
    assert_bad_name("sched:sched_switch", PAPI_ENOEVNT, "mount -t tracefs");
    sim_add_tracepoint("sched", "sched_switch", 301);
    const struct perf_encoding *const encoding = encoding_of("sched:sched_switch");
    assert_true(encoding->lanes[0].type == PERF_TYPE_TRACEPOINT && encoding->in_kernel);
    assert_config("perf::sched:sched_switch:k", 301);
    assert_bad_name("sched:sched_swich", PAPI_ENOEVNT, "did you mean 'sched:sched_switch'");
    sim_file_error("/sys/kernel/tracing", EACCES);
    assert_bad_name("sched:sched_wakeup", PAPI_EPERM, "cannot read tracefs");
}

static void uncore_names_go_to_their_component(void **state)
{
    (void)state;
    machine_start(SIM_INTEL);
    const uint32_t first = sim_add_imc(0, "0"), second = sim_add_imc(1, "0");
    sim_privileged(true);
    const PAPI_event_info_t *const info = info_of("uncore_imc_1/cas_count_read/");
    assert_int_equal(info->component_index, PAPI_get_component_index("perf_event_uncore"));
    assert_string_equal(info->units, "MiB");
    assert_int_equal(info->data_type, PAPI_DATATYPE_FP64);
    assert_config("uncore_imc_0::cas_count_write", 0xc04);

    int set = PAPI_NULL;
    double values[2];
    assert_ok(PAPI_create_eventset(&set));
    assert_ok(PAPI_add_named_event(set, "uncore_imc/cas_count_read/"));
    assert_ok(PAPI_add_named_event(set, "imc/event=4,umask=0xc/"));
    assert_ok(PAPI_start(set));
    sim_run(1000, SIM_UNCORE(first, 0, 0x304, 16384), SIM_UNCORE(second, 0, 0x304, 8192),
            SIM_UNCORE(first, 0, 0xc04, 5), SIM_UNCORE(second, 0, 0xc04, 6));
    assert_ok(tally_read(set, NULL, values, NULL));
    assert_true(values[0] == 1.5);
    assert_true(values[1] == 11);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        machine_test(generic_names_encode),
        machine_test(modifiers_apply_in_both_styles),
        machine_test(terms_go_through_the_formats),
        machine_test(split_ranges_are_filled_in_order),
        machine_test(hybrid_names_cover_each_core_type),
        machine_test(hardware_names_resolve_without_a_pmu),
        machine_test(arm_refuses_what_it_does_not_report),
        machine_test(tracepoints_resolve_by_name),
        machine_test(uncore_names_go_to_their_component),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
