#include "components/perf_event/facts.h"

#include "components/perf_event/encoding.h"
#include "components/perf_event/pmu.h"
#include "os/cpu.h"
#include "os/text.h"

#include <linux/perf_event.h>
#include <string.h>

enum {
    BOTH_MODES = PAPI_DOM_USER | PAPI_DOM_KERNEL,
    /* The user, kernel, interrupt and enable bits, which libpfm4 sets and the kernel ignores. */
    X86_CONTROL_BITS = 0x530000,
    /* These ask for a 64-bit count and for user-space reads. */
    ARM_CONFIG1_OPTIONS = 3,
};

enum code_space { SOFTWARE, GENERIC, INTEL, AMD, ARM, POWER, OTHER_CPU };

/* The raw codes are those of the architectures' manuals, and those that the kernel's drivers give the
 * generic events. */
static const struct {
    uint64_t config;
    enum code_space space;
    enum tally_role role;
} roles[] = {
    {PERF_COUNT_SW_CPU_CLOCK, SOFTWARE, TALLY_ROLE_CLOCK},
    {PERF_COUNT_SW_TASK_CLOCK, SOFTWARE, TALLY_ROLE_CLOCK},
    {PERF_COUNT_SW_PAGE_FAULTS, SOFTWARE, TALLY_ROLE_PAGE_FAULTS},
    {PERF_COUNT_SW_PAGE_FAULTS_MIN, SOFTWARE, TALLY_ROLE_MINOR_FAULTS},
    {PERF_COUNT_SW_PAGE_FAULTS_MAJ, SOFTWARE, TALLY_ROLE_MAJOR_FAULTS},
    {PERF_COUNT_SW_CONTEXT_SWITCHES, SOFTWARE, TALLY_ROLE_CONTEXT_SWITCHES},
    {PERF_COUNT_SW_CPU_MIGRATIONS, SOFTWARE, TALLY_ROLE_MIGRATIONS},

    {PERF_COUNT_HW_CPU_CYCLES, GENERIC, TALLY_ROLE_CYCLES},
    {PERF_COUNT_HW_REF_CPU_CYCLES, GENERIC, TALLY_ROLE_REFERENCE_CYCLES},
    {PERF_COUNT_HW_INSTRUCTIONS, GENERIC, TALLY_ROLE_INSTRUCTIONS},
    {PERF_COUNT_HW_BRANCH_INSTRUCTIONS, GENERIC, TALLY_ROLE_BRANCHES},
    {PERF_COUNT_HW_BRANCH_MISSES, GENERIC, TALLY_ROLE_BRANCH_MISSES},
    {PERF_COUNT_HW_CACHE_REFERENCES, GENERIC, TALLY_ROLE_CACHE_REFERENCES},
    {PERF_COUNT_HW_CACHE_MISSES, GENERIC, TALLY_ROLE_CACHE_MISSES},

    {0x003c, INTEL, TALLY_ROLE_CYCLES},
    {0x0200, INTEL, TALLY_ROLE_CYCLES}, /* on the fixed counter, as are the next two */
    {0x0300, INTEL, TALLY_ROLE_REFERENCE_CYCLES},
    {0x0100, INTEL, TALLY_ROLE_INSTRUCTIONS},
    {0x00c0, INTEL, TALLY_ROLE_INSTRUCTIONS},
    {0x00c4, INTEL, TALLY_ROLE_BRANCHES},
    {0x00c5, INTEL, TALLY_ROLE_BRANCH_MISSES},
    {0x4f2e, INTEL, TALLY_ROLE_CACHE_REFERENCES},
    {0x412e, INTEL, TALLY_ROLE_CACHE_MISSES},

    {0x0076, AMD, TALLY_ROLE_CYCLES},
    {0x100000120, AMD, TALLY_ROLE_REFERENCE_CYCLES},
    {0x00c0, AMD, TALLY_ROLE_INSTRUCTIONS},
    {0x00c2, AMD, TALLY_ROLE_BRANCHES},
    {0x00c3, AMD, TALLY_ROLE_BRANCH_MISSES},
    {0xff60, AMD, TALLY_ROLE_CACHE_REFERENCES},
    {0x0964, AMD, TALLY_ROLE_CACHE_MISSES},

    {0x0011, ARM, TALLY_ROLE_CYCLES},
    {0x4004, ARM, TALLY_ROLE_REFERENCE_CYCLES},
    {0x0008, ARM, TALLY_ROLE_INSTRUCTIONS},
    {0x000c, ARM, TALLY_ROLE_BRANCHES},
    {0x0021, ARM, TALLY_ROLE_BRANCHES},
    {0x0010, ARM, TALLY_ROLE_BRANCH_MISSES},
    {0x0022, ARM, TALLY_ROLE_BRANCH_MISSES},
    {0x0004, ARM, TALLY_ROLE_CACHE_REFERENCES},
    {0x0003, ARM, TALLY_ROLE_CACHE_MISSES},

    {0x0001e, POWER, TALLY_ROLE_CYCLES},
    {0x100f0, POWER, TALLY_ROLE_CYCLES},
    {0x600f4, POWER, TALLY_ROLE_CYCLES},
    {0x00002, POWER, TALLY_ROLE_INSTRUCTIONS},
    {0x100fe, POWER, TALLY_ROLE_INSTRUCTIONS},
    {0x500fa, POWER, TALLY_ROLE_INSTRUCTIONS},
    {0x4d05e, POWER, TALLY_ROLE_BRANCHES},
    {0x400f6, POWER, TALLY_ROLE_BRANCH_MISSES},
};

static enum tally_event_kind lane_kind(const struct perf_lane *lane)
{
    if (lane->type == PERF_TYPE_SOFTWARE)
        return TALLY_EVENT_SOFTWARE;
    if (lane->type == PERF_TYPE_TRACEPOINT)
        return TALLY_EVENT_TRACEPOINT;
    return !lane->pmu || lane->pmu->core ? TALLY_EVENT_HARDWARE : TALLY_EVENT_UNCORE;
}

static enum code_space raw_space(const struct pmu *pmu)
{
    struct cpu_identity cpu;
    if (text_after(pmu->name, "armv"))
        return ARM;
    if (!cpu_identify(-1, &cpu))
        return OTHER_CPU;
    if (cpu.architecture == CPU_POWER)
        return POWER;
    if (strcmp(cpu.vendor, "GenuineIntel") == 0)
        return INTEL;
    return cpu_is_amd(&cpu) ? AMD : OTHER_CPU;
}

static enum tally_role role_find(enum code_space space, uint64_t config)
{
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++)
        if (roles[i].space == space && roles[i].config == config)
            return roles[i].role;
    return TALLY_ROLE_NONE;
}

enum tally_role perf_lane_role(const struct perf_lane *lane)
{
    if (lane->type == PERF_TYPE_SOFTWARE)
        return role_find(SOFTWARE, lane->config);
    /* The upper half names the type of core. */
    if (lane->type == PERF_TYPE_HARDWARE)
        return role_find(GENERIC, (uint32_t)lane->config);
    if (!lane->pmu || lane->type == PERF_TYPE_HW_CACHE)
        return TALLY_ROLE_NONE;
    if (!lane->pmu->core)
        return text_same(lane->pmu->name, "power") || text_same(lane->pmu->name, "power_core")
                   ? TALLY_ROLE_ENERGY
                   : TALLY_ROLE_NONE;
    const enum code_space space = raw_space(lane->pmu);
    if (space == ARM)
        return lane->config1 & ~(uint64_t)ARM_CONFIG1_OPTIONS ? TALLY_ROLE_NONE
                                                              : role_find(space, lane->config);
    return role_find(space, space == POWER ? lane->config : lane->config & ~(uint64_t)X86_CONTROL_BITS);
}

static enum tally_role encoding_role(const struct perf_encoding *encoding, enum tally_event_kind kind)
{
    const enum tally_role role = perf_lane_role(&encoding->lanes[0]);
    if (kind == TALLY_EVENT_UNCORE)
        return role;
    bool whole = encoding->cpu < 0 && !encoding->exclude_host &&
                 (kind != TALLY_EVENT_HARDWARE || encoding->lane_count >= pmu_core_count());
    for (int i = 1; i < encoding->lane_count; i++)
        whole &= perf_lane_role(&encoding->lanes[i]) == role;
    return whole ? role : TALLY_ROLE_NONE;
}

static enum tally_scope encoding_scope(const struct perf_encoding *encoding, const struct target *target)
{
    const struct pmu *const pmu = encoding->lanes[0].pmu;
    const bool one_cpu = encoding->cpu >= 0 || target->granularity == PAPI_GRN_SYS;
    if (pmu && pmu->system_wide)
        return one_cpu ? TALLY_SCOPE_PACKAGE : TALLY_SCOPE_MACHINE;
    if (target->granularity != PAPI_GRN_THR)
        return one_cpu ? TALLY_SCOPE_CPU : TALLY_SCOPE_MACHINE;
    return target->inherit ? TALLY_SCOPE_PROCESS : TALLY_SCOPE_THREAD;
}

void perf_facts(const struct native *native, const struct target *target, struct tally_event_facts *facts)
{
    const struct perf_encoding *const encoding = native->encoding;
    const struct perf_lane *const lane = &encoding->lanes[0];
    facts->kind = lane_kind(lane);
    facts->role = encoding_role(encoding, facts->kind);
    facts->scope = encoding_scope(encoding, target);

    const bool in_hardware = facts->kind == TALLY_EVENT_HARDWARE || facts->kind == TALLY_EVENT_UNCORE;
    const bool is_clock = facts->kind == TALLY_EVENT_SOFTWARE && perf_lane_role(lane) == TALLY_ROLE_CLOCK;
    if (lane->pmu && lane->pmu->system_wide)
        facts->modes = 0;
    else if (encoding->in_kernel || is_clock)
        facts->modes = BOTH_MODES;
    else
        facts->modes = (encoding->domain ? encoding->domain : target->domain) & BOTH_MODES;
    if (target->multiplex && in_hardware)
        facts->basis = TALLY_BASIS_ESTIMATED;
    facts->can_interrupt = !encoding->refusal && (!in_hardware || (lane->pmu && lane->pmu->core));
    facts->in_scheduler =
        facts->kind == TALLY_EVENT_SOFTWARE
            ? encoding->in_kernel
            : facts->kind == TALLY_EVENT_TRACEPOINT &&
                  (text_after(native->name, "sched:") || text_after(native->name, "perf::sched:"));
}
