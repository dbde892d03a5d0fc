/* Which CPU this is: from CPUID on x86-64, from the MIDR register in sysfs on arm64, and from the PVR
 * register in /proc/cpuinfo on POWER. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum cpu_architecture { CPU_UNKNOWN, CPU_X86, CPU_ARM, CPU_POWER };

/*            on x86                      on Arm
 * vendor     "GenuineIntel", ...         "ARM", "Fujitsu", ...; the implementer in hex if unknown
 * family     with the extended family    the implementer
 * model      with the extended model     the part number
 * stepping   the stepping                the revision
 * variant    0                           the variant
 *
 * On POWER the vendor is "IBM", the model is the PVR's version, and the stepping is its revision. */
struct cpu_identity {
    enum cpu_architecture architecture;
    char vendor[24];
    unsigned family, model, stepping, variant;
};

/* Arm cores differ, so `cpu` says which one; -1 takes the first that is online. Nothing is
 * cached. False, with all fields zero, if the CPU cannot be identified. */
bool cpu_identify(int cpu, struct cpu_identity *identity);

/* The same, but says why not: 0, or a negative errno value. */
int cpu_read_identity(int cpu, struct cpu_identity *identity);

bool cpu_is_intel(void);

enum { CPU_BRAND_SIZE = 49 };

/* The marketing name, as in "AMD EPYC 7763 64-Core Processor". False, and "", on Arm. */
bool cpu_brand(char brand[CPU_BRAND_SIZE]);

/* The events of Intel's architectural performance monitoring that CPUID leaf 0xA reports,
 * one bit each in that leaf's order. 0 on other CPUs. */
uint32_t cpu_architectural_events(void);

/* Hygon's CPUs are AMD's design. */
bool cpu_is_amd(const struct cpu_identity *cpu);
