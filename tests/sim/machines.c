/* The ready-made machines and PMUs, with their sysfs files as Linux 6.12 writes them. */
#include "state.h"

#include <stdio.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* The raw codes of the generic events, in the order of PERF_COUNT_HW_*. */
static const uint16_t intel_codes[GENERIC_MAX] = {0x3c, 0xc0, 0x4f2e, 0x412e, 0xc4, 0xc5, 0x13c, 0, 0, 0x300};
static const uint16_t amd_codes[GENERIC_MAX] = {0x76, 0xc0, 0xff60, 0x964, 0xc2, 0xc3, 0, 0xa9};
static const uint16_t arm_codes[GENERIC_MAX] = {0x11, 0x08, 0x04, 0x03, 0x21, 0x10, 0x1d, 0x23, 0x24};

enum { INTEL_FIXED = 1 << FIXED_INSTRUCTIONS | 1 << FIXED_CYCLES | 1 << FIXED_REFERENCE };
enum {
    ALL_CACHES = 0x7f,
    NEAR_CACHES = 0x7f & ~(1 << PERF_COUNT_HW_CACHE_LL | 1 << PERF_COUNT_HW_CACHE_NODE)
};

static void pmu_file(const char *pmu, const char *folder, const char *name, const char *suffix,
                     const char *text)
{
    char path[512];
    snprintf(path, sizeof path, "/sys/bus/event_source/devices/%s/%s%s%s", pmu, folder, name, suffix);
    sim_file(path, "%s\n", text);
}

/* `formats` is a list of "name=bits", separated by spaces. */
static void pmu_formats(const char *pmu, const char *formats)
{
    char name[32], bits[32];
    for (int used; sscanf(formats, " %31[^=]=%31s%n", name, bits, &used) == 2; formats += used)
        pmu_file(pmu, "format/", name, "", bits);
}

static struct sim_pmu *pmu_add(const char *name, uint32_t type, struct sim_pmu model)
{
    if (sim.pmu_count == PMUS_MAX)
        sim_abort("too many PMUs");
    struct sim_pmu *const pmu = &sim.pmus[sim.pmu_count++];
    *pmu = model;
    pmu->type = type;
    snprintf(pmu->name, sizeof pmu->name, "%s", name);
    char text[16];
    snprintf(text, sizeof text, "%u", type);
    pmu_file(name, "", "type", "", text);
    pmu_file(name, "", "perf_event_mux_interval_ms", "", "4");
    return pmu;
}

static struct sim_pmu *pmu_named(const char *name)
{
    for (int i = 0; i < sim.pmu_count; i++)
        if (strcmp(sim.pmus[i].name, name) == 0)
            return &sim.pmus[i];
    sim_abort("there is no PMU named %s", name);
}

uint32_t sim_pmu_type(const char *name)
{
    return pmu_named(name)->type;
}

void sim_add_event(const char *pmu, const char *name, const char *terms, const char *scale, const char *unit)
{
    pmu_file(pmu, "events/", name, "", terms);
    if (scale)
        pmu_file(pmu, "events/", name, ".scale", scale);
    if (unit)
        pmu_file(pmu, "events/", name, ".unit", unit);
}

static void x86_add(const char *name, uint32_t type, struct sim_pmu model)
{
    static const char *const names[GENERIC_MAX] = {"cpu-cycles",
                                                   "instructions",
                                                   "cache-references",
                                                   "cache-misses",
                                                   "branch-instructions",
                                                   "branch-misses",
                                                   "bus-cycles",
                                                   "stalled-cycles-frontend",
                                                   "stalled-cycles-backend",
                                                   "ref-cycles"};
    model.kind = PMU_X86;
    pmu_add(name, type, model);
    pmu_file(name, "", "rdpmc", "", "1");
    pmu_formats(name, "umask=config:8-15 edge=config:18 inv=config:23 cmask=config:24-31");
    pmu_formats(name, model.generic == amd_codes ? "event=config:0-7,32-35"
                                                 : "event=config:0-7 pc=config:19 offcore_rsp=config1:0-63 "
                                                   "ldlat=config1:0-15");
    for (int i = 0; i < GENERIC_MAX; i++) {
        const unsigned code = model.generic[i];
        char terms[32];
        snprintf(terms, sizeof terms, code >> 8 ? "event=0x%02x,umask=0x%02x" : "event=0x%02x", code & 0xff,
                 code >> 8);
        if (code)
            sim_add_event(name, names[i], terms, NULL, NULL);
    }
}

static void topdown_add(const char *pmu, int level)
{
    static const char *const names[] = {"retiring",  "bad-spec",      "fe-bound",  "be-bound",
                                        "heavy-ops", "br-mispredict", "fetch-lat", "mem-bound"};
    pmu_named(pmu)->fixed |= 1 << FIXED_SLOTS;
    sim_add_event(pmu, "slots", "event=0x00,umask=0x4", NULL, NULL);
    for (int i = 0; i < (level > 1 ? 8 : 4); i++) {
        char name[32], terms[32];
        snprintf(name, sizeof name, "topdown-%s", names[i]);
        snprintf(terms, sizeof terms, "event=0x00,umask=0x%x", 0x80 + i);
        sim_add_event(pmu, name, terms, NULL, NULL);
    }
}

void sim_add_topdown(int level)
{
    topdown_add("cpu", level);
}

static void intel_add(const char *name, uint32_t type, unsigned cpus, int counters)
{
    x86_add(name, type,
            (struct sim_pmu){.cpus = cpus,
                             .counters = counters,
                             .fixed = INTEL_FIXED,
                             .generic = intel_codes,
                             .caches = ALL_CACHES});
}

static void hybrid_add(void)
{
    intel_add("cpu_core", PERF_TYPE_RAW, 0x3, 8);
    pmu_file("cpu_core", "", "cpus", "", "0-1");
    pmu_formats("cpu_core", "frontend=config1:0-23");
    topdown_add("cpu_core", 2);
    intel_add("cpu_atom", 10, 0xc, 6);
    pmu_file("cpu_atom", "", "cpus", "", "2-3");
}

void sim_add_lowpower(void)
{
    pmu_named("cpu_atom")->cpus = 0x4;
    pmu_file("cpu_atom", "", "cpus", "", "2");
    intel_add("cpu_lowpower", 11, 0x8, 6);
    pmu_file("cpu_lowpower", "", "cpus", "", "3");
}

static void arm_add(const char *name, uint32_t type, unsigned cpus, const char *cpu_list)
{
    static const char *const events[] = {[0x01] = "l1i_cache_refill",
                                         [0x02] = "l1i_tlb_refill",
                                         [0x03] = "l1d_cache_refill",
                                         [0x04] = "l1d_cache",
                                         [0x05] = "l1d_tlb_refill",
                                         [0x08] = "inst_retired",
                                         [0x09] = "exc_taken",
                                         [0x0a] = "exc_return",
                                         [0x0b] = "cid_write_retired",
                                         [0x10] = "br_mis_pred",
                                         [0x11] = "cpu_cycles",
                                         [0x12] = "br_pred",
                                         [0x13] = "mem_access",
                                         [0x14] = "l1i_cache",
                                         [0x15] = "l1d_cache_wb",
                                         [0x16] = "l2d_cache",
                                         [0x17] = "l2d_cache_refill",
                                         [0x18] = "l2d_cache_wb",
                                         [0x19] = "bus_access",
                                         [0x1a] = "memory_error",
                                         [0x1b] = "inst_spec",
                                         [0x1c] = "ttbr_write_retired",
                                         [0x1d] = "bus_cycles",
                                         [0x20] = "l2d_cache_allocate",
                                         [0x21] = "br_retired",
                                         [0x22] = "br_mis_pred_retired",
                                         [0x23] = "stall_frontend",
                                         [0x24] = "stall_backend",
                                         [0x25] = "l1d_tlb",
                                         [0x26] = "l1i_tlb",
                                         [0x29] = "l3d_cache_allocate",
                                         [0x2a] = "l3d_cache_refill",
                                         [0x2b] = "l3d_cache",
                                         [0x2d] = "l2d_tlb_refill",
                                         [0x2f] = "l2d_tlb",
                                         [0x31] = "remote_access",
                                         [0x34] = "dtlb_walk",
                                         [0x35] = "itlb_walk",
                                         [0x36] = "ll_cache_rd",
                                         [0x37] = "ll_cache_miss_rd"};
    pmu_add(name, type,
            (struct sim_pmu){.kind = PMU_ARM,
                             .cpus = cpus,
                             .counters = 6,
                             .fixed = 1 << FIXED_CYCLES,
                             .generic = arm_codes,
                             .caches = ALL_CACHES & ~(1 << PERF_COUNT_HW_CACHE_NODE)});
    pmu_file(name, "", "cpus", "", cpu_list);
    pmu_formats(name, "event=config:0-15 long=config1:0 threshold_count=config1:2 "
                      "threshold_compare=config1:3-4 threshold=config1:5-16");
    if (sim.release >= RELEASE(5, 17)) {
        pmu_formats(name, "rdpmc=config1:1");
        sim_file("/proc/sys/kernel/perf_user_access", "0\n");
    }
    for (size_t code = 0; code < LENGTH(events); code++) {
        char terms[32];
        snprintf(terms, sizeof terms, "event=0x%04zx", code);
        if (events[code])
            sim_add_event(name, events[code], terms, NULL, NULL);
    }
}

void sim_add_little(void)
{
    pmu_named("armv8_pmuv3_0")->cpus = 0x3;
    pmu_file("armv8_pmuv3_0", "", "cpus", "", "0-1");
    arm_add("armv8_cortex_a55", 9, 0xc, "2-3");
}

void sim_linux(int major, int minor)
{
    sim.release = RELEASE(major, minor);
    if (sim.release < RELEASE(5, 17)) {
        sim_file_remove("/sys/bus/event_source/devices/armv8_pmuv3_0/format/rdpmc");
        sim_file_remove("/proc/sys/kernel/perf_user_access");
    }
    if (sim.release < RELEASE(5, 8))
        sim_file("/proc/sys/kernel/cap_last_cap", "37\n");
    for (int cpu = 0; cpu < SIM_CPUS && sim.release < RELEASE(5, 3); cpu++) {
        char path[128];
        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/die_id", cpu);
        sim_file_remove(path);
    }
}

static void power_add(void)
{
    static const uint16_t codes[GENERIC_MAX] = {0x1e, 0x02};
    pmu_add("cpu", PERF_TYPE_RAW,
            (struct sim_pmu){.kind = PMU_POWER,
                             .cpus = 0xf,
                             .counters = 4,
                             .fixed = 1 << FIXED_INSTRUCTIONS | 1 << FIXED_CYCLES,
                             .generic = codes});
    pmu_formats("cpu", "event=config:0-59 pmcxsel=config:0-7 unit=config:12-15 pmc=config:16-19");
    sim_add_event("cpu", "mem-loads", "event=0x34340401e0", NULL, NULL);
}

static void topology_write(void)
{
    static const char *const lists[] = {"online", "possible", "present"};
    char path[128];
    for (size_t i = 0; i < LENGTH(lists); i++) {
        snprintf(path, sizeof path, "/sys/devices/system/cpu/%s", lists[i]);
        sim_file(path, "0-%d\n", SIM_CPUS - 1);
    }
    static const char *const files[] = {"physical_package_id", "die_id", "core_id", "thread_siblings_list"};
    for (int cpu = 0; cpu < SIM_CPUS; cpu++)
        for (size_t i = 0; i < LENGTH(files); i++) {
            snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/%s", cpu, files[i]);
            sim_file(path, "%d\n", i < 2 ? 0 : cpu);
        }
}

void sim_boot(enum sim_machine machine)
{
    sim_lock();
    sim_state_reset();
    sim_files_reset();
    sim.machine = machine;
    sim.release = RELEASE(6, 12);
    pmu_add("software", PERF_TYPE_SOFTWARE, (struct sim_pmu){.kind = PMU_SOFTWARE});
    pmu_add("tracepoint", PERF_TYPE_TRACEPOINT, (struct sim_pmu){.kind = PMU_SOFTWARE});
    topology_write();
    sim_paranoid(2);
    sim_privileged(false);
    sim_watchdog(false);
    sim_file("/proc/sys/kernel/perf_event_max_sample_rate", "100000\n");
    sim_file("/proc/sys/kernel/perf_event_mlock_kb", "516\n");
    switch (machine) {
    case SIM_INTEL:
        intel_add("cpu", PERF_TYPE_RAW, 0xf, 4);
        pmu_formats("cpu", "any=config:21 frontend=config1:0-23");
        /* fall through */
    case SIM_NO_PMU:
        sim_pose_x86("GenuineIntel", 6, 0x55, 4);
        break;
    case SIM_AMD:
        x86_add("cpu", PERF_TYPE_RAW,
                (struct sim_pmu){
                    .cpus = 0xf, .counters = 6, .amd = true, .generic = amd_codes, .caches = NEAR_CACHES});
        sim_pose_x86("AuthenticAMD", 0x19, 0x01, 1);
        break;
    case SIM_HYBRID:
        hybrid_add();
        sim_pose_x86("GenuineIntel", 6, 0x97, 2);
        break;
    case SIM_POWER:
        power_add();
        sim_pose_power(0x004e1202);
        break;
    case SIM_ARM64:
        arm_add("armv8_pmuv3_0", 8, 0xf, "0-3");
        sim_pose_arm(0x413fd0c1);
        break;
    }
    sim_unlock();
}

uint32_t sim_add_pmu(const char *name, const char *cpumask, int counters)
{
    const uint32_t type = 20 + sim.pmu_count;
    pmu_add(name, type, (struct sim_pmu){.kind = PMU_UNCORE, .counters = counters});
    pmu_file(name, "", "cpumask", "", cpumask);
    pmu_formats(name, "event=config:0-7");
    if (strcmp(name, "power") != 0)
        pmu_formats(name, "umask=config:8-15");
    return type;
}

uint32_t sim_add_power(const char *cpumask, const char *domains)
{
    static const char *const names[] = {"cores", "pkg", "ram", "gpu", "psys"};
    const uint32_t type = sim_add_pmu("power", cpumask, 0);
    for (size_t i = 0; i < LENGTH(names); i++) {
        if (!strstr(domains, names[i]))
            continue;
        char name[32], terms[32];
        snprintf(name, sizeof name, "energy-%s", names[i]);
        snprintf(terms, sizeof terms, "event=0x%02zx", i + 1);
        sim_add_event("power", name, terms, "2.3283064365386962890625e-10", "Joules");
        pmu_named("power")->configs |= 2ULL << i;
    }
    return type;
}

uint32_t sim_add_imc(int index, const char *cpumask)
{
    char name[32];
    snprintf(name, sizeof name, "uncore_imc_%d", index);
    const uint32_t type = sim_add_pmu(name, cpumask, 4);
    pmu_formats(name, "edge=config:18 inv=config:23 thresh=config:24-31");
    sim_add_event(name, "clockticks", "event=0x00,umask=0x00", NULL, NULL);
    sim_add_event(name, "cas_count_read", "event=0x04,umask=0x03", "6.103515625e-5", "MiB");
    sim_add_event(name, "cas_count_write", "event=0x04,umask=0x0c", "6.103515625e-5", "MiB");
    return type;
}

void sim_add_tracepoint(const char *system, const char *name, uint64_t id)
{
    char path[256];
    snprintf(path, sizeof path, "/sys/kernel/tracing/events/%s/%s/id", system, name);
    sim_file(path, "%llu\n", (unsigned long long)id);
}
