#include "pose.h"

#include "sim/sim.h"
#include "support/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int poses_of(const struct preset_table *table, struct pose poses[POSES_MAX])
{
    int count = 0;
    for (const char *line = table->text; (line = strstr(line, "\ncpu ")); line++) {
        struct pose pose = {0};
        char family[16], models[64], steppings[16] = "0";
        assert_true(sscanf(line, " cpu %15s family=%15s models=%63s steppings=%15s", pose.vendor, family,
                           models, steppings) >= 3);
        pose.family = strtoul(family, NULL, 0);
        pose.stepping = strtoul(steppings, NULL, 0);
        for (char *cursor = models; *cursor; cursor += *cursor == ',') {
            const unsigned first = strtoul(cursor, &cursor, 0);
            const unsigned last = *cursor == '-' ? strtoul(cursor + 1, &cursor, 0) : first;
            for (pose.model = first; pose.model <= last; pose.model++) {
                assert_true(count < POSES_MAX);
                poses[count++] = pose;
            }
        }
    }
    return count;
}

static bool is_x86(const struct pose *pose)
{
    return strcmp(pose->vendor, "GenuineIntel") == 0 || strcmp(pose->vendor, "AuthenticAMD") == 0;
}

bool pose_is_power(const struct pose *pose)
{
    return strcmp(pose->vendor, "IBM") == 0;
}

void pose_take(const struct pose *pose)
{
    if (is_x86(pose))
        sim_pose_x86(pose->vendor, pose->family, pose->model, pose->stepping);
    else if (pose_is_power(pose))
        sim_pose_power(pose->model << 16 | 0x0200);
    else
        sim_pose_arm(pose->family << 24 | 0xf << 16 | pose->model << 4);
}

static void boot_intel(const struct preset_table *table)
{
    struct preset_core cores[PRESET_CORES_MAX];
    const int count = preset_table_cores(table, cores);
    sim_boot(count ? SIM_HYBRID : SIM_INTEL);
    if (count == 3)
        sim_add_lowpower();
    if (count)
        sim_file("/sys/bus/event_source/devices/cpu_core/format/umask", "config:8-15,40-47\n");
    else if (!strstr("haswell broadwell skylake skylake-server", table->name))
        sim_counters(6);
}

/* The simulated PMU lists Neoverse N1's events. These are the others that the tables use. */
static void boot_arm(void)
{
    sim_boot(SIM_ARM64);
    sim_file("/sys/devices/system/cpu/cpu0/cache/index3/level", "3\n");
    sim_add_event("armv8_pmuv3_0", "ld_retired", "event=0x0006", NULL, NULL);
    sim_add_event("armv8_pmuv3_0", "st_retired", "event=0x0007", NULL, NULL);
    sim_add_event("armv8_pmuv3_0", "l2i_tlb_refill", "event=0x002e", NULL, NULL);
    sim_add_event("armv8_pmuv3_0", "stall", "event=0x003c", NULL, NULL);
    sim_add_event("armv8_pmuv3_0", "cnt_cycles", "event=0x4004", NULL, NULL);
    sim_add_event("armv8_pmuv3_0", "stall_backend_mem", "event=0x4005", NULL, NULL);
}

void pose_boot(const struct preset_table *table, const struct pose *pose)
{
    if (strcmp(pose->vendor, "GenuineIntel") == 0)
        boot_intel(table);
    else if (is_x86(pose))
        sim_boot(SIM_AMD);
    else if (pose_is_power(pose))
        sim_boot(SIM_POWER);
    else
        boot_arm();
    pose_take(pose);
    sim_watchdog(true);
}

void pose_start(const char *name)
{
    struct preset_table table;
    struct pose poses[POSES_MAX] = {0};
    assert_true(preset_table_find(name, &table));
    assert_true(poses_of(&table, poses) > 0);
    PAPI_shutdown();
    pose_boot(&table, &poses[0]);
    library_up(NULL);
}

int preset_start(int code)
{
    int set = PAPI_NULL;
    assert_ok(PAPI_create_eventset(&set));
    assert_ok(PAPI_add_event(set, code));
    assert_ok(PAPI_start(set));
    return set;
}

long long preset_finish(int set)
{
    long long value = -1;
    assert_ok(PAPI_stop(set, &value));
    assert_ok(PAPI_cleanup_eventset(set));
    assert_ok(PAPI_destroy_eventset(&set));
    return value;
}
