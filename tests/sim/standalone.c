/* Boots the simulated kernel inside its own libpapi.so, so that whole programs can run on it:
 *
 *     LD_LIBRARY_PATH=build/tests/sim/lib TALLY_SIM=intel,power,root tally stat -g energy -- true
 *
 * TALLY_SIM is a machine (none, intel, amd, hybrid, arm64, ppc64), then any of: root, paranoid=N,
 * seccomp, watchdog, counters=N, steal=N, dead=N, dying=N, monitor=N, late-monitor=N (which comes after
 * 100 ms), linux=N (418 for 4.18), little, power, imc, topdown, model=N (of the same
 * vendor and family), midr=N. Events count as sim_tick() says. */
#include "state.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void word_apply(const char *word, long value)
{
    if (strcmp(word, "root") == 0)
        sim_privileged(true);
    else if (strcmp(word, "paranoid") == 0)
        sim_paranoid((int)value);
    else if (strcmp(word, "seccomp") == 0)
        sim_seccomp(EPERM);
    else if (strcmp(word, "watchdog") == 0)
        sim_watchdog(true);
    else if (strcmp(word, "counters") == 0)
        sim_counters((int)value);
    else if (strcmp(word, "steal") == 0)
        sim_steal_counters((int)value);
    else if (strcmp(word, "dead") == 0)
        sim_dead_counters((int)value);
    else if (strcmp(word, "dying") == 0)
        sim_dying_counters((int)value);
    else if (strcmp(word, "monitor") == 0)
        sim_monitor((int)value, 0);
    else if (strcmp(word, "late-monitor") == 0)
        sim_monitor((int)value, 100000000);
    else if (strcmp(word, "linux") == 0)
        sim_linux((int)value / 100, (int)value % 100);
    else if (strcmp(word, "little") == 0)
        sim_add_little();
    else if (strcmp(word, "power") == 0)
        sim_add_power("0", "cores pkg ram");
    else if (strcmp(word, "imc") == 0)
        sim_add_imc(0, "0"), sim_add_imc(1, "0");
    else if (strcmp(word, "topdown") == 0)
        sim_add_topdown(2);
    else if (strcmp(word, "model") == 0 && sim.machine == SIM_AMD)
        sim_pose_x86("AuthenticAMD", 0x19, value, 0);
    else if (strcmp(word, "model") == 0)
        sim_pose_x86("GenuineIntel", 6, value, 0);
    else if (strcmp(word, "midr") == 0)
        sim_pose_arm(value);
    else
        sim_abort("TALLY_SIM: '%s' is unknown", word);
}

__attribute__((constructor(102))) static void boot_from_environment(void)
{
    static const char *const machines[] = {"none", "intel", "amd", "hybrid", "arm64", "ppc64"};
    const char *const setting = getenv("TALLY_SIM");
    char text[256], *rest = text;
    snprintf(text, sizeof text, "%s", setting ? setting : "intel");

    char *word = strsep(&rest, ",");
    enum sim_machine machine = SIM_NO_PMU;
    while (strcmp(word, machines[machine]) != 0)
        if (machine++ == SIM_POWER)
            sim_abort("TALLY_SIM: '%s' is not a machine", word);
    sim_boot(machine);
    for (char *value; (value = strsep(&rest, ","));) {
        word = strsep(&value, "=");
        word_apply(word, value ? strtol(value, NULL, 0) : 0);
    }
    sim_tick();
}
