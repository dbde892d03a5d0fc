/* The PMUs that the kernel lists in sysfs, read once on first use. */
#pragma once

#include "components/perf_event/encoding.h"

#include <stdbool.h>
#include <stdint.h>

#define PMU_FOLDER "/sys/bus/event_source/devices"

enum { PMU_DEDICATED_MIXES = 8 };

/* What probe.c has learnt. */
struct pmu_findings {
    /* For each mix of dedicated counters, the fewest general ones that have not been seen to move beside it.
     */
    _Atomic int first_untested[PMU_DEDICATED_MIXES];
    _Atomic bool pairs_counters;
};

struct pmu {
    char name[64];
    uint32_t type;
    bool core;        /* counts the instructions of a CPU: "cpu", "cpu_atom", "armv8_pmuv3_0" */
    bool system_wide; /* has a cpumask, and cannot follow a thread */
    bool slots;       /* has Intel's top-down slots counter */
    int *cpus;        /* from `cpus` or `cpumask`; NULL if it has neither */
    int cpu_count;
    uint64_t user_read; /* the config1 bit that asks for user-space reads, on arm64 */
    struct pmu_findings findings;
};

/* These take LOCK_CATALOG themselves. What they return lasts until pmus_forget(). */
int pmu_count(void);
const struct pmu *pmu_at(int index);
const struct pmu *pmu_find(const char *name);
const struct pmu *pmu_of_type(uint32_t type);

/* None in most virtual machines, and one per core type on a hybrid CPU. */
int pmu_core_count(void);
const struct pmu *pmu_core_at(int index);

bool pmu_covers(const struct pmu *pmu, int cpu);
/* The one part of a PMU's record that changes. */
struct pmu_findings *pmu_findings(const struct pmu *pmu);

/* Whether a generic event may name this core PMU in the upper half of its config. Arm's driver
 * allows that from Linux 6.6. */
bool pmu_takes_extended_type(const struct pmu *pmu);
/* The event that counts instructions on this core PMU alone. */
struct perf_lane pmu_instructions(const struct pmu *pmu);

/* These fail if their list is incomplete, for want of memory or descriptors; a later call tries
 * again. The cores come apart because a server has hundreds of others, which few programs need. */
int pmu_cores_ready(void);
int pmus_ready(void);
void pmus_forget(void);
