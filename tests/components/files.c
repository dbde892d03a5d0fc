/* coretemp, infiniband, net and stealtime on simulated /sys and /proc trees. The layouts are those of
 * the kernel's hwmon/sysfs-interface.rst, ABI/stable/sysfs-class-infiniband and filesystems/proc.rst. */
#include "helpers.h"
#include "sim/sim.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define HWMON "/sys/class/hwmon/"
#define PORT  "/sys/class/infiniband/mlx5_0/ports/1/"

static int machine_up(void **state)
{
    sim_boot(SIM_NO_PMU);
    return library_up(state);
}

static void absent_components_stay_listed_with_a_fix(void **state)
{
    (void)state;
    static const char *const fixes[][2] = {{"rapl", "modprobe"},
                                           {"powercap", "modprobe"},
                                           {"coretemp", "modprobe"},
                                           {"infiniband", "modprobe"},
                                           {"net", "/proc is mounted"},
                                           {"stealtime", "/proc is mounted"},
                                           {"io", "CONFIG_TASK_IO_ACCOUNTING"},
                                           {"sde", "-lsde"}};
    sim_file_error("/proc/self/io", ENOENT);
    sim_file_remove("/proc/stat");
    for (int i = 0; i < LENGTH(fixes); i++) {
        const PAPI_component_info_t *const info = component_named(fixes[i][0]);
        assert_int_equal(info->num_native_events, 0);
        assert_int_not_equal(info->disabled, 0);
        assert_contains(info->disabled_reason, fixes[i][1]);
    }
}

static void a_name_starts_only_its_own_component(void **state)
{
    (void)state;
    /* If the first look-up started coretemp, it would find no sensors and stay off. */
    assert_code(PAPI_query_named_event("NO_SUCH_EVENT"), PAPI_ENOEVNT);
    assert_ok(PAPI_query_named_event("wchar"));
    sim_file(HWMON "hwmon0/name", "acpitz\n");
    sim_file(HWMON "hwmon0/temp1_input", "27800\n");
    assert_values(running("hwmon0:temp1_input"), 27800);
}

static void every_kind_of_sensor_is_found(void **state)
{
    (void)state;
    sim_file(HWMON "hwmon2/name", "coretemp\n");
    sim_file(HWMON "hwmon2/temp1_input", "45000\n");
    sim_file(HWMON "hwmon2/temp1_label", "Package id 0\n");
    sim_file(HWMON "hwmon2/temp1_crit", "100000\n");
    sim_file(HWMON "hwmon2/temp130_input", "-5500\n");
    sim_file(HWMON "hwmon2/temp3_input", "garbled\n");
    sim_file(HWMON "hwmon10/device/name", "w83627ehf\n");
    sim_file(HWMON "hwmon10/device/in0_input", "1104\n");
    sim_file(HWMON "hwmon10/device/fan1_input", "1200\n");
    sim_file(HWMON "hwmon11/name", "ina238\n");
    sim_file(HWMON "hwmon11/curr1_input", "-20\n");
    sim_file(HWMON "hwmon11/power1_average", "35000000\n");
    sim_file(HWMON "hwmon11/energy1_input", "1000000\n");
    assert_string_equal(component_events("coretemp"),
                        "coretemp:::hwmon2:temp1_input\ncoretemp:::hwmon2:temp130_input\n"
                        "coretemp:::hwmon10:fan1_input\ncoretemp:::hwmon10:in0_input\n"
                        "coretemp:::hwmon11:curr1_input\ncoretemp:::hwmon11:energy1_input\n"
                        "coretemp:::hwmon11:power1_average\n");
    assert_contains(event_info("hwmon2:temp1_input")->long_descr, "Package id 0, from the coretemp driver");
    assert_string_equal(event_info("hwmon2:temp1_input")->units, "millidegrees C");

    const int set = running("hwmon2:temp1_input", "hwmon2:temp130_input", "hwmon10:in0_input",
                            "hwmon11:curr1_input", "hwmon11:energy1_input");
    sim_file(HWMON "hwmon2/temp1_input", "44000\n");
    sim_file(HWMON "hwmon11/energy1_input", "1000250\n");
    assert_values(set, 44000, -5500, 1104, -20, 250);
    sim_file_remove(HWMON "hwmon10");
    assert_refused(read_result(set), PAPI_ECLOST, "in0_input");
}

/* As with a radio's sensor while it is off, and the rated power of most RAPL subzones. */
static void a_file_that_opens_but_gives_nothing_is_an_absent_event(void **state)
{
    (void)state;
    sim_file(HWMON "hwmon0/name", "iwlwifi_1\n");
    sim_file(HWMON "hwmon0/temp1_input/reading_a_folder_fails", "\n");
    assert_refused(PAPI_query_named_event("hwmon0:temp1_input"), PAPI_ENOEVNT, "temp1_input");
}

static void port_add(void)
{
    sim_file(PORT "counters/port_xmit_data", "5000000000\n");
    sim_file(PORT "counters/symbol_error", "65530\n");
    sim_file(PORT "counters/link_downed", "255\n");
    sim_file(PORT "counters/port_xmit_wait", "N/A (no PMA)\n");
    sim_file(PORT "hw_counters/lifespan", "10\n");
    sim_file(PORT "hw_counters/rx_write_requests", "4294967290\n");
}

static void infiniband_ports_have_papis_names(void **state)
{
    (void)state;
    port_add();
    assert_string_equal(component_events("infiniband"),
                        "infiniband:::mlx5_0_1_ext:rx_write_requests\ninfiniband:::mlx5_0_1:port_xmit_data\n"
                        "infiniband:::mlx5_0_1:symbol_error\n");
    assert_string_equal(event_info("mlx5_0_1:port_xmit_data")->units, "4-byte words");
    const int set = running("mlx5_0_1:port_xmit_data", "mlx5_0_1_ext:port_xmit_data");
    sim_file(PORT "counters/port_xmit_data", "15000000000\n");
    assert_values(set, 10000000000, 10000000000);
    sim_file(PORT "counters/port_xmit_data", "3\n");
    assert_refused(read_result(set), PAPI_ECLOST, "went backwards");
    assert_code(PAPI_stop(set, (long long[2]){0}), PAPI_ECLOST);
    assert_values(set_started(set), 0, 0);
}

static void a_full_infiniband_counter_is_an_error(void **state)
{
    (void)state;
    port_add();
    assert_refused(PAPI_query_named_event("mlx5_0_1:link_downed"), PAPI_ENOEVNT, "perfquery -R");
    const int set = running("mlx5_0_1:symbol_error");
    sim_file(PORT "counters/symbol_error", "65534\n");
    assert_values(set, 4);
    sim_file(PORT "counters/symbol_error", "65535\n");
    assert_refused(read_result(set), PAPI_ECLOST, "stopped counting");
}

static void a_drivers_counter_may_have_32_bits_or_64(void **state)
{
    (void)state;
    port_add();
    sim_file(PORT "hw_counters/rx_bytes", "4294967290\n");
    const int set = running("mlx5_0_1_ext:rx_write_requests", "mlx5_0_1_ext:rx_bytes");
    sim_file(PORT "hw_counters/rx_write_requests", "0000000004\n");
    sim_file(PORT "hw_counters/rx_bytes", "4294967300\n");
    assert_values(set, 10, 10);
    sim_file(PORT "hw_counters/rx_write_requests", "0000001004\n");
    assert_values(set, 1010, 10);
    sim_file(PORT "hw_counters/rx_write_requests", "0000000000\n");
    assert_refused(read_result(set), PAPI_ECLOST, "went backwards");
}

static void a_drivers_numbers_of_live_objects_are_levels(void **state)
{
    (void)state;
    sim_file(PORT "hw_counters/active_qps", "12\n");
    sim_file(PORT "hw_counters/watermark_qps", "40\n");
    const int set = running("mlx5_0_1_ext:active_qps", "mlx5_0_1_ext:watermark_qps");
    assert_values(set, 12, 40);
    sim_file(PORT "hw_counters/active_qps", "3\n");
    assert_values(set, 3, 40);
}

/* `before` other interfaces, then eth0 unless `received` is negative. */
static void interfaces_write(int before, long long received)
{
    static char text[1 << 15];
    int length =
        snprintf(text, sizeof text,
                 "Inter-|   Receive                                                |  Transmit\n"
                 " face |bytes    packets errs drop fifo frame compressed multicast|bytes    packets "
                 "errs drop fifo colls carrier compressed\n");
    for (int i = 0; i <= before - (received < 0); i++) {
        char name[16] = "eth0";
        if (i < before)
            snprintf(name, sizeof name, "eth0.%d", i);
        length += snprintf(text + length, sizeof text - length, "%6s:", name);
        for (int column = 0; column < 16; column++)
            length += snprintf(text + length, sizeof text - length, " %7lld",
                               i < before ? 1 : received * (column + 1));
        length += snprintf(text + length, sizeof text - length, "\n");
    }
    sim_file("/proc/net/dev", "%s", text);
}

static void net_finds_each_column_on_any_line(void **state)
{
    (void)state;
    interfaces_write(0, 1000);
    assert_int_equal(component_named("net")->num_native_events, 16);
    const int set = running("eth0:rx:bytes", "eth0:rx:multicast", "eth0:tx:bytes", "eth0:tx:compressed");
    for (int before = 0; before < 100; before++) {
        interfaces_write(before, 1000 + before);
        assert_values(set, before, 8 * before, 9 * before, 16 * before);
    }
}

static void an_interface_that_goes_or_is_replaced_is_an_error(void **state)
{
    (void)state;
    interfaces_write(1, 1000);
    const int gone = running("net:::eth0:rx:bytes"), replaced = running("net:::eth0:rx:bytes");
    interfaces_write(1, -1);
    assert_refused(read_result(gone), PAPI_ECLOST, "eth0 has gone");
    assert_refused(PAPI_query_named_event("eth0:tx:bytes"), PAPI_ENOEVNT, "eth0 has gone");
    interfaces_write(1, 10);
    assert_refused(read_result(replaced), PAPI_ECLOST, "went backwards");
    interfaces_write(1, 5000);
    assert_code(read_result(gone), PAPI_ECLOST);
    assert_code(read_result(replaced), PAPI_ECLOST);

    assert_code(PAPI_stop(gone, (long long[1]){0}), PAPI_ECLOST);
    assert_values(set_started(gone), 0);
    sim_file("/proc/net/dev", "  eth0: 50x0 1\n");
    assert_refused(read_result(gone), PAPI_ECLOST, "does not hold a number");
}

/* The kernel writes the whole file for each reader, and tools ask every component for its events. */
static void listing_many_rows_does_not_read_the_file_for_each(void **state)
{
    (void)state;
    enum { ROWS = 100 };
    char path[128], stat[32 * ROWS] = "";
    for (int i = 0; i < ROWS; i++) {
        snprintf(path, sizeof path, "/proc/sys/net/ipv4/conf/eth0.%d/forwarding", i);
        sim_file(path, "0\n");
        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/core_id", i);
        sim_file(path, "%d\n", i);
        snprintf(stat + strlen(stat), 32, "cpu%d 1 2 3 4 5 6 7 8 9 10\n", i);
    }
    interfaces_write(ROWS, -1);
    sim_file("/proc/stat", "%s", stat);
    const long long before = read_calls();
    assert_int_equal(component_named("net")->num_native_events, 16 * ROWS);
    assert_int_equal(component_named("stealtime")->num_native_events, ROWS);
    assert_in_range(read_calls() - before, 1, ROWS / 2);
}

static void stat_write(int first, int third)
{
    sim_file("/proc/stat",
             "cpu  1 2 3 4 5 6 7 %d 9 10\ncpu0 1 2 3 4 5 6 7 %d 9 10\ncpu2 1 2 3 4 5 6 7 %d 9 10\n"
             "intr %05000d\nctxt 5\n",
             first + third, first, third, 0);
}

static void stealtime_is_in_microseconds_and_numbers_cpus_from_one(void **state)
{
    (void)state;
    const long long tick = 1000000 / sysconf(_SC_CLK_TCK);
    stat_write(100, 200);
    assert_string_equal(component_events("stealtime"),
                        "stealtime:::TOTAL\nstealtime:::CPU1\nstealtime:::CPU3\n");
    const int set = running("TOTAL", "CPU1", "stealtime:::CPU3");
    stat_write(103, 240);
    assert_values(set, 43 * tick, 3 * tick, 40 * tick);
    sim_file("/proc/stat", "cpu  1 2 3 4 5 6 7 400 9 10\ncpu0 1 2 3 4 5 6 7 160 9 10\nintr %05000d\n", 0);
    assert_refused(read_result(set), PAPI_ECLOST, "cpu2 has gone");
}

#define tree_test(function) cmocka_unit_test_setup_teardown(function, machine_up, library_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        tree_test(absent_components_stay_listed_with_a_fix),
        tree_test(a_name_starts_only_its_own_component),
        tree_test(every_kind_of_sensor_is_found),
        tree_test(a_file_that_opens_but_gives_nothing_is_an_absent_event),
        tree_test(infiniband_ports_have_papis_names),
        tree_test(a_full_infiniband_counter_is_an_error),
        tree_test(a_drivers_counter_may_have_32_bits_or_64),
        tree_test(a_drivers_numbers_of_live_objects_are_levels),
        tree_test(net_finds_each_column_on_any_line),
        tree_test(an_interface_that_goes_or_is_replaced_is_an_error),
        tree_test(listing_many_rows_does_not_read_the_file_for_each),
        tree_test(stealtime_is_in_microseconds_and_numbers_cpus_from_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
