/* perf_event_uncore on the simulated kernel: two sockets, whose boxes answer on CPUs 0 and 2. */
#include "sim/sim.h"
#include "support/check.h"

#include <stdio.h>

enum { CAS_READ = 0x0304, CAS_WRITE = 0x0c04 };

static uint32_t imc[2];

static int two_sockets(void **state)
{
    sim_boot(SIM_INTEL);
    imc[0] = sim_add_imc(0, "0,2");
    imc[1] = sim_add_imc(1, "0,2");
    sim_privileged(true);
    return library_up(state);
}

static int set_named(const char *name)
{
    int set = PAPI_NULL;
    assert_ok(PAPI_create_eventset(&set));
    assert_ok(PAPI_add_named_event(set, name));
    return set;
}

static void traffic(void)
{
    sim_run(1000000, SIM_UNCORE(imc[0], 0, CAS_READ, 16384), SIM_UNCORE(imc[0], 2, CAS_READ, 32768),
            SIM_UNCORE(imc[1], 2, CAS_READ, 5), SIM_UNCORE(imc[1], 0, CAS_WRITE, 7));
}

static void memory_bytes_cover_every_box_and_socket(void **state)
{
    (void)state;
    long long bytes[2];
    const int set = set_named("perf_event_uncore:::MEMORY_READ_BYTES");
    assert_ok(PAPI_add_named_event(set, "MEMORY_WRITE_BYTES"));
    assert_int_equal(PAPI_get_eventset_component(set), 1);
    for (int run = 0; run < 2; run++) {
        traffic();
        assert_ok(PAPI_start(set));
        traffic();
        assert_ok(PAPI_stop(set, bytes));
        assert_int_equal(bytes[0], 64 * (16384 + 32768 + 5));
        assert_int_equal(bytes[1], 64 * 7);
    }
}

static void an_alias_has_its_scale_and_unit(void **state)
{
    (void)state;
    int code;
    double mebibytes;
    PAPI_event_info_t info;
    assert_ok(PAPI_event_name_to_code("uncore_imc_0/cas_count_read/", &code));
    assert_ok(PAPI_get_event_info(code, &info));
    assert_string_equal(info.units, "MiB");
    const int set = set_named("uncore_imc_0/cas_count_read/");
    assert_ok(PAPI_start(set));
    traffic();
    assert_ok(tally_read(set, NULL, &mebibytes, NULL));
    assert_true(mebibytes == 3.0);
}

/* TAU's sequence. */
static void a_set_attached_to_a_cpu_counts_its_socket(void **state)
{
    (void)state;
    int set = PAPI_NULL;
    long long count;
    assert_ok(PAPI_create_eventset(&set));
    assert_ok(PAPI_assign_eventset_component(set, 1));
    assert_ok(PAPI_set_opt(PAPI_CPU_ATTACH, &(PAPI_option_t){.cpu = {set, 2}}));
    assert_ok(PAPI_set_opt(PAPI_GRANUL, &(PAPI_option_t){.granularity = {0, set, PAPI_GRN_SYS}}));
    assert_ok(PAPI_set_opt(PAPI_DOMAIN, &(PAPI_option_t){.domain = {0, set, PAPI_DOM_ALL}}));
    assert_ok(PAPI_add_named_event(set, "uncore_imc_0/event=4,umask=3/"));
    assert_ok(PAPI_start(set));
    traffic();
    assert_ok(PAPI_stop(set, &count));
    assert_int_equal(count, 32768);
}

static void it_counts_beside_a_thread_s_own_events(void **state)
{
    (void)state;
    long long counts[2];
    const int set = set_named("PAPI_TOT_INS");
    assert_ok(PAPI_add_named_event(set, "MEMORY_WRITE_BYTES"));
    assert_ok(PAPI_start(set));
    sim_run(1000, SIM_HW(INSTRUCTIONS, 900), SIM_UNCORE(imc[1], 2, CAS_WRITE, 2));
    assert_ok(PAPI_stop(set, counts));
    assert_int_equal(counts[0], 900);
    assert_int_equal(counts[1], 128);
}

static void an_ordinary_user_is_told_the_level(void **state)
{
    (void)state;
    sim_privileged(false);
    assert_refused(PAPI_query_named_event("MEMORY_READ_BYTES"), PAPI_EPERM, "perf_event_paranoid=0");
    const PAPI_component_info_t *const info = PAPI_get_component_info(1);
    assert_int_equal(info->num_native_events, 0);
    assert_contains(info->disabled_reason, "perf_event_paranoid=0");
}

static void amd_s_controllers_count_transfers(void **state)
{
    long long bytes;
    sim_boot(SIM_AMD);
    const uint32_t first = sim_add_pmu("amd_umc_0", "0", 4), second = sim_add_pmu("amd_umc_1", "2", 4);
    const char *const files[] = {"/sys/bus/event_source/devices/amd_umc_0/format/rdwrmask",
                                 "/sys/bus/event_source/devices/amd_umc_1/format/rdwrmask"};
    sim_file(files[0], "config:8-9\n");
    sim_file(files[1], "config:8-9\n");
    sim_privileged(true);
    assert_int_equal(library_up(state), 0);
    const int set = set_named("MEMORY_READ_BYTES");
    assert_ok(PAPI_start(set));
    sim_run(1000, SIM_UNCORE(first, 0, 0x10a, 3), SIM_UNCORE(second, 2, 0x10a, 4),
            SIM_UNCORE(second, 2, 0x20a, 9));
    assert_ok(PAPI_stop(set, &bytes));
    assert_int_equal(bytes, 64 * 7);
}

/* A Xeon Max has 32 channels of HBM in each socket, beside DDR or in place of it. */
static void hbm_check(const char *unit, unsigned model, bool has_ddr, long long read, long long written)
{
    enum { CHANNELS = 32 };
    struct sim_count counts[2 * CHANNELS + 1];
    long long bytes[2];
    PAPI_shutdown();
    sim_boot(SIM_INTEL);
    sim_pose_x86("GenuineIntel", 6, model, 8);
    for (int box = 0; box < CHANNELS; box++) {
        char name[32];
        snprintf(name, sizeof name, "%s_%d", unit, box);
        const uint32_t type = sim_add_pmu(name, "0,2", 4);
        counts[box] = (struct sim_count)SIM_UNCORE(type, 2, 0xcf05, 10);
        counts[CHANNELS + box] = (struct sim_count)SIM_UNCORE(type, 0, 0xf005, 1);
    }
    if (has_ddr)
        counts[CHANNELS + CHANNELS] = (struct sim_count)SIM_UNCORE(sim_add_imc(0, "0,2"), 0, CAS_READ, 1000);
    sim_privileged(true);
    assert_int_equal(library_up(NULL), 0);
    const int set = set_named("MEMORY_READ_BYTES");
    assert_ok(PAPI_add_named_event(set, "MEMORY_WRITE_BYTES"));
    assert_ok(PAPI_start(set));
    sim_run_counts(0, 1000, counts, 2 * CHANNELS + has_ddr);
    assert_ok(PAPI_stop(set, bytes));
    assert_int_equal(bytes[0], read);
    assert_int_equal(bytes[1], written);
}

static void memory_bytes_include_high_bandwidth_memory(void **state)
{
    (void)state;
    hbm_check("uncore_hbm", 0x8f, true, 64000 + 10240, 1024);
    hbm_check("uncore_hbm", 0x8f, false, 10240, 1024);
    hbm_check("uncore_type_14", 0x8f, true, 64000 + 10240, 1024);
    hbm_check("uncore_type_14", 0xad, true, 64000, 0);
}

/* Granite Rapids has a box of its L3 for each core. */
static void a_sum_covers_every_box_of_the_largest_xeon(void **state)
{
    enum { BOXES = 128 };
    struct sim_count counts[2 * BOXES];
    long long values[2];
    sim_boot(SIM_INTEL);
    for (int box = 0; box < BOXES; box++) {
        char name[32];
        snprintf(name, sizeof name, "uncore_cha_%d", box);
        const uint32_t type = sim_add_pmu(name, "0,2", 4);
        counts[box] = (struct sim_count)SIM_UNCORE(type, box % 2 * 2, 0x35, 1 + box);
        counts[BOXES + box] = (struct sim_count)SIM_UNCORE(type, 0, 0x36, 3 * (1 + box));
    }
    sim_privileged(true);
    assert_int_equal(library_up(state), 0);
    assert_ok(
        tally_define_events("EVENT,LATENCY,DERIVED_INFIX,N0/N1,cha/event=0x36/,cha/event=0x35/", "text"));
    const int set = set_named("uncore_cha/event=0x35/");
    assert_ok(PAPI_add_named_event(set, "LATENCY"));
    assert_ok(PAPI_start(set));
    sim_run_counts(0, 1000, counts, sizeof counts / sizeof *counts);
    assert_ok(PAPI_stop(set, values));
    assert_int_equal(values[0], BOXES * (BOXES + 1) / 2);
    assert_int_equal(values[1], 3);
}

static void without_such_pmus_it_stays_listed(void **state)
{
    sim_boot(SIM_NO_PMU);
    assert_int_equal(library_up(state), 0);
    const PAPI_component_info_t *const info = PAPI_get_component_info(1);
    assert_string_equal(info->name, "perf_event_uncore");
    assert_int_equal(info->num_native_events, 0);
    assert_contains(info->disabled_reason, "modprobe");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(memory_bytes_cover_every_box_and_socket, two_sockets, library_down),
        cmocka_unit_test_setup_teardown(an_alias_has_its_scale_and_unit, two_sockets, library_down),
        cmocka_unit_test_setup_teardown(a_set_attached_to_a_cpu_counts_its_socket, two_sockets, library_down),
        cmocka_unit_test_setup_teardown(it_counts_beside_a_thread_s_own_events, two_sockets, library_down),
        cmocka_unit_test_setup_teardown(an_ordinary_user_is_told_the_level, two_sockets, library_down),
        cmocka_unit_test_teardown(amd_s_controllers_count_transfers, library_down),
        cmocka_unit_test_teardown(memory_bytes_include_high_bandwidth_memory, library_down),
        cmocka_unit_test_teardown(a_sum_covers_every_box_of_the_largest_xeon, library_down),
        cmocka_unit_test_teardown(without_such_pmus_it_stays_listed, library_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
