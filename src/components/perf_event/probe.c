#include "components/perf_event/probe.h"

#include "components/perf_event/facts.h"
#include "components/perf_event/group.h"
#include "os/cpu.h"
#include "os/failure.h"

#include <limits.h>

enum {
    COUNTERS_MAX = 64,
    LOOP_ROUNDS = 4096,
    /* Not 1, since a hypervisor adds the few instructions that it emulates even to a dead counter. */
    LEAST_MOVEMENT = LOOP_ROUNDS / 16,
    ZEN_FAMILY = 0x17,
    ZEN_FLOPS_EVENT = 0x003,
    ZEN_ALL_FLOPS = 0xff00 | ZEN_FLOPS_EVENT,
};

#define AMD_EVENT_BITS UINT64_C(0xf000000ff)

enum { INSTRUCTIONS, CYCLES, REFERENCE_CYCLES, DEDICATED_KINDS };

static const struct {
    enum tally_role role;
    uint64_t config;
} dedicated[DEDICATED_KINDS] = {
    [INSTRUCTIONS] = {TALLY_ROLE_INSTRUCTIONS, PERF_COUNT_HW_INSTRUCTIONS},
    [CYCLES] = {TALLY_ROLE_CYCLES, PERF_COUNT_HW_CPU_CYCLES},
    [REFERENCE_CYCLES] = {TALLY_ROLE_REFERENCE_CYCLES, PERF_COUNT_HW_REF_CPU_CYCLES},
};

_Static_assert(1 << DEDICATED_KINDS == PMU_DEDICATED_MIXES, "one finding for each mix");

static bool needs_pair(const struct perf_lane *lane)
{
    struct cpu_identity cpu;
    return lane->type == PERF_TYPE_RAW && (lane->config & AMD_EVENT_BITS) == ZEN_FLOPS_EVENT &&
           cpu_identify(-1, &cpu) && cpu_is_amd(&cpu) && cpu.family >= ZEN_FAMILY;
}

void demand_add(struct counter_demand *demand, const struct perf_lane *lane)
{
    const enum tally_role role = perf_lane_role(lane);
    for (int kind = 0; kind < DEDICATED_KINDS; kind++) {
        if (dedicated[kind].role == role && !(demand->dedicated >> kind & 1)) {
            demand->dedicated |= 1U << kind;
            return;
        }
    }
    demand->general += needs_pair(lane) ? 2 : 1;
}

static struct group probe_group(const struct pmu *pmu)
{
    return (struct group){.pmu = pmu, .cpu = -1, .pinned = true};
}

static int probe_append(struct group *group, uint32_t type, uint64_t config)
{
    const struct perf_event_attr attr = {
        .type = type, .config = config, .exclude_kernel = 1, .exclude_hv = 1};
    return group_append(group, &attr, -1, "a test of the CPU's counters");
}

/* Appends `instructions` until there are `count` more, or the kernel takes no more. */
static int probe_fill(struct group *group, int count)
{
    int status = PAPI_OK;
    for (int i = 0; i < count && group->count < COUNTERS_MAX && status == PAPI_OK; i++)
        status = probe_append(group, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
    return status;
}

static int probe_open(struct group *group, struct counter_demand demand)
{
    /* Or the first stand-in for a general counter would get Intel's fixed one. */
    if (demand.general > 0 && cpu_is_intel())
        demand.dedicated |= 1U << INSTRUCTIONS;
    for (int kind = 0; kind < DEDICATED_KINDS; kind++) {
        const int status = demand.dedicated >> kind & 1
                               ? probe_append(group, PERF_TYPE_HARDWARE, dedicated[kind].config)
                               : PAPI_OK;
        if (result_is_shortage(status))
            return status;
    }
    return probe_fill(group, demand.general);
}

/* Returns how many of the group's counters moved. */
static int probe_run(struct group *group)
{
    uint64_t words[GROUP_READING_WORDS(group)];
    struct group_reading *const reading = (struct group_reading *)words;
    int status = group_toggle(group, true);
    if (status != PAPI_OK)
        return status;
    kernel_spin(LOOP_ROUNDS);
    status = group_read(group, reading);
    if (status != PAPI_OK)
        return status;
    int moved = 0;
    for (int i = 0; i < group->count; i++)
        moved += reading->values[i] >= LEAST_MOVEMENT;
    return moved;
}

static int fail_stuck(const char *name, int moved, bool alone)
{
    if (moved == 0 || alone)
        return fail_as(STUCK_COUNTER, PAPI_ENOEVNT,
                       "cannot count %.128s: " CAUSE "the CPU's counters open but stay at 0, as a virtual "
                       "machine's do when its host keeps them" REMEDY "free them on the host, or count "
                       "software events such as task-clock",
                       name);
    return fail_as(STUCK_COUNTER, PAPI_ECNFLCT,
                   "cannot count %.128s: " CAUSE "the counter that is left for it stays at 0, as a virtual "
                   "machine's does when its host keeps one" REMEDY "count fewer events at once, or turn off "
                   "the host's NMI watchdog",
                   name);
}

int probe_counters_move(const struct pmu *pmu, struct counter_demand demand, const char *name)
{
    _Atomic int *const untested = &pmu_findings(pmu)->first_untested[demand.dedicated];
    if (demand.general < *untested)
        return PAPI_OK;
    struct group group = probe_group(pmu);
    const int opened = probe_open(&group, demand);
    bool every_counter = opened == PAPI_ECNFLCT;
    int moved = result_is_shortage(opened) ? opened : group.count ? probe_run(&group) : 0;
    /* Others hold some of the counters, so test the rest. */
    while (moved == PAPI_ECLOST && group.count > 1) {
        every_counter = true;
        group_truncate(&group, group.count - 1, false);
        moved = probe_run(&group);
    }
    const int tested = group.count;
    group_truncate(&group, 0, false);

    if (moved < 0)
        return result_is_shortage(moved) ? moved : PAPI_OK;
    if (moved < tested)
        return fail_stuck(name, moved, demand.general + __builtin_popcount(demand.dedicated) == 1);
    *untested = every_counter ? INT_MAX : demand.general + 1;
    return PAPI_OK;
}

/* How many events fit in a group with this one. */
static int room_beside(const struct pmu *pmu, uint32_t type, uint64_t config)
{
    struct group group = probe_group(pmu);
    int status = probe_append(&group, type, config);
    if (status == PAPI_OK)
        status = probe_fill(&group, COUNTERS_MAX);
    const int room = group.count - 1;
    group_truncate(&group, 0, false);
    return status == PAPI_OK || status == PAPI_ECNFLCT ? room : status;
}

/* Vendors backport the support, so the kernel's version does not tell. With it, less fits beside the event.
 */
int probe_counter_pair(const struct perf_lane *lane, const char *name)
{
    _Atomic bool *const proven = &pmu_findings(lane->pmu)->pairs_counters;
    if (*proven || !needs_pair(lane))
        return PAPI_OK;
    const int usual = room_beside(lane->pmu, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
    const int left = usual < 0 ? usual : room_beside(lane->pmu, PERF_TYPE_RAW, ZEN_ALL_FLOPS);
    if (left < 0)
        return result_is_shortage(left) ? left : PAPI_OK;
    if (left >= usual)
        return fail(PAPI_ENOEVNT,
                    "cannot count %.128s: " CAUSE "it needs a pair of counters on this CPU, and would "
                    "miscount with the one that this kernel gives it" REMEDY "use Linux 5.6 or later",
                    name);
    *proven = true;
    return PAPI_OK;
}
