/* Who the CPU and the user are: CPUID, MIDR_EL1, /proc/cpuinfo, topology and permissions. */
#include "state.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

void sim_cpuid(uint32_t leaf, uint32_t subleaf, uint32_t eax, uint32_t ebx, uint32_t ecx, uint32_t edx)
{
    int i = 0;
    while (i < sim.leaf_count && (sim.leaves[i].leaf != leaf || sim.leaves[i].subleaf != subleaf))
        i++;
    if (i == LEAVES_MAX)
        sim_abort("too many CPUID leaves");
    sim.leaf_count += i == sim.leaf_count;
    sim.leaves[i].leaf = leaf;
    sim.leaves[i].subleaf = subleaf;
    memcpy(sim.leaves[i].registers, (uint32_t[]){eax, ebx, ecx, edx}, sizeof sim.leaves[i].registers);
}

static bool leaf_find(uint32_t leaf, uint32_t subleaf, uint32_t registers[4])
{
    memset(registers, 0, 4 * sizeof *registers);
    for (int i = 0; i < sim.leaf_count; i++)
        if (sim.leaves[i].leaf == leaf && sim.leaves[i].subleaf == subleaf)
            return memcpy(registers, sim.leaves[i].registers, 4 * sizeof *registers);
    return false;
}

bool kernel_cpuid(uint32_t leaf, uint32_t subleaf, uint32_t registers[4])
{
    if (!leaf_find(leaf & 0x80000000, 0, registers) || leaf > registers[0])
        return false;
    if (!leaf_find(leaf, subleaf, registers) && leaf == 0x1a && sim.machine == SIM_HYBRID)
        registers[0] = sim_thread_cpu(current_tid()) < 2 ? 0x40000001 : 0x20000001;
    return true;
}

void sim_pose_x86(const char *vendor, unsigned family, unsigned model, unsigned stepping)
{
    const bool intel = strcmp(vendor, "GenuineIntel") == 0, bare = sim.machine != SIM_NO_PMU;
    uint32_t words[3] = {0};
    memcpy(words, vendor, strnlen(vendor, sizeof words));
    const unsigned base = family < 15 ? family : 15;
    sim.leaf_count = 0;
    sim_cpuid(0, 0, intel ? 0x20 : 0x10, words[0], words[2], words[1]);
    sim_cpuid(1, 0, (family - base) << 20 | (model >> 4) << 16 | base << 8 | (model & 15) << 4 | stepping, 0,
              bare ? 0 : 1U << 31, 1 << 4);
    sim_cpuid(7, 0, 0, 0, 0, sim.machine == SIM_HYBRID ? 1 << 15 : 0);
    sim_cpuid(0x80000000, 0, 0x80000008, 0, 0, 0);
    sim_cpuid(0x80000001, 0, 0, 0, !intel && bare ? 1 << 23 : 0, 0);
    if (intel && bare) /* version 4, with 48-bit counters, seven architectural events and three fixed */
        sim_cpuid(0xa, 0, 0x07300004 | (sim.machine == SIM_HYBRID ? 6 : 4) << 8, 0, 0, 0x603);

    char text[SIM_CPUS * 512];
    for (int cpu = 0, length = 0; cpu < SIM_CPUS; cpu++)
        length += snprintf(text + length, sizeof text - length,
                           "processor\t: %d\nvendor_id\t: %.12s\ncpu family\t: %u\nmodel\t\t: %u\n"
                           "model name\t: Simulated CPU @ 2.00GHz\nstepping\t: %u\ncpu MHz\t\t: 2000.000\n"
                           "physical id\t: 0\ncore id\t\t: %d\nflags\t\t: fpu tsc constant_tsc%s\n\n",
                           cpu, vendor, family, model, stepping, cpu, bare ? "" : " hypervisor");
    sim_file("/proc/cpuinfo", "%s", text);
}

void sim_pose_arm(uint32_t midr)
{
    sim.leaf_count = 0;
    char text[SIM_CPUS * 512], path[128];
    for (int cpu = 0, length = 0; cpu < SIM_CPUS; cpu++) {
        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/regs/identification/midr_el1", cpu);
        sim_file(path, "0x%016x\n", midr);
        length += snprintf(text + length, sizeof text - length,
                           "processor\t: %d\nBogoMIPS\t: 50.00\nFeatures\t: fp asimd cpuid\n"
                           "CPU implementer\t: 0x%02x\nCPU architecture: 8\nCPU variant\t: 0x%x\n"
                           "CPU part\t: 0x%03x\nCPU revision\t: %u\n\n",
                           cpu, midr >> 24, midr >> 20 & 15, midr >> 4 & 0xfff, midr & 15);
    }
    sim_file("/proc/cpuinfo", "%s", text);
}

void sim_pose_power(uint32_t pvr)
{
    sim.leaf_count = 0;
    char text[SIM_CPUS * 256];
    for (int cpu = 0, length = 0; cpu < SIM_CPUS; cpu++)
        length += snprintf(text + length, sizeof text - length,
                           "processor\t: %d\ncpu\t\t: POWER (architected), altivec supported\n"
                           "clock\t\t: 2000.000000MHz\nrevision\t: 2.2 (pvr %04x %04x)\n\n",
                           cpu, pvr >> 16, pvr & 0xffff);
    sim_file("/proc/cpuinfo", "%s", text);
}

/* The real status file, but for the lines on permissions. */
static void status_write(void)
{
    char text[16384] = "", line[4096];
    FILE *const real = fopen("/proc/self/status", "re");
    for (size_t length = 0; real && length < sizeof text && fgets(line, sizeof line, real);)
        if (strncmp(line, "Cap", 3) != 0 && strncmp(line, "Seccomp", 7) != 0)
            length += snprintf(text + length, sizeof text - length, "%s", line);
    if (real)
        fclose(real);
    static const char *const paths[] = {"/proc/self/status", "/proc/thread-self/status"};
    for (int i = 0; i < 2; i++)
        sim_file(paths[i], "%sCapEff:\t%016llx\nSeccomp:\t%d\nSeccomp_filters:\t%d\n", text,
                 sim.privileged ? 0x1ffffffffffULL : 0, sim.seccomp ? 2 : 0, sim.seccomp != 0);
}

void sim_privileged(bool on)
{
    sim.privileged = on;
    status_write();
}

void sim_seccomp(int error)
{
    sim.seccomp = error;
    status_write();
}

void sim_paranoid(int level)
{
    sim.paranoid = level;
    sim_file("/proc/sys/kernel/perf_event_paranoid", "%d\n", level);
}
