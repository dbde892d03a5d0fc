/* A simulated kernel behind src/os/kernel.h, for machines and faults that are not at hand.
 *
 *     sim_boot(SIM_INTEL);
 *     ... PAPI_library_init, add events, PAPI_start ...
 *     sim_run(1000000, SIM_HW(INSTRUCTIONS, 3000), SIM_RAW(0x01c7, 40));
 *     ... PAPI_stop, PAPI_shutdown ...
 *
 * Nothing is counted, and no time passes, outside sim_run. The library caches what it learns
 * of the machine, so describe it before PAPI_library_init. Misuse of this interface aborts. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Machines. Each has CPUs 0 to 3, no NMI watchdog, and an ordinary user at paranoid 2. */

enum sim_machine {
    SIM_NO_PMU, /* a virtual Skylake-SP with software events only */
    SIM_INTEL,  /* Skylake-SP: 4 counters, and fixed ones for cycles, instructions and ref-cycles */
    SIM_AMD,    /* Zen 3: 6 counters */
    SIM_HYBRID, /* Alder Lake: cpu_core on CPUs 0-1 (8 counters, topdown), cpu_atom on 2-3 (6) */
    SIM_ARM64,  /* Neoverse N1: armv8_pmuv3_0, with 6 counters and a cycle counter */
    SIM_POWER,  /* POWER9: 4 counters that a code may name, and two for cycles and instructions */
};

enum { SIM_CPUS = 4, SIM_ROTATION_NS = 4000000 };

/* Discards the last machine. The files go when the process exits. */
void sim_boot(enum sim_machine machine);

/* The release of Linux, which is 6.12 at boot; 4.18 is the oldest. Call it before adding PMUs. An older one:
 *   refuses the attribute fields, read formats and software events that came later;
 *   before 6.6, cannot send a generic event to one type of Arm core, nor before 5.13 to any;
 *   before 6.2, waits for an RCU grace period when a hardware event joins a software leader;
 *   before 5.17, has no user-space reads on arm64;
 *   before 5.8, has no CAP_PERFMON;
 *   before 5.6, gives AMD's event 0x003 one counter where it needs two, and so loses half its count;
 *   before 5.3, has no die_id. */
void sim_linux(int major, int minor);

/* These change CPUID or MIDR_EL1 and /proc/cpuinfo; the PMUs stay as they are. */
void sim_pose_x86(const char *vendor, unsigned family, unsigned model, unsigned stepping);
void sim_pose_arm(uint32_t midr);
void sim_pose_power(uint32_t pvr);
void sim_cpuid(uint32_t leaf, uint32_t subleaf, uint32_t eax, uint32_t ebx, uint32_t ecx, uint32_t edx);

/* Files. /sys, /proc and /dev are private, except that what /proc/self lacks is the real one. */

/* Makes the folders too. An existing file is rewritten in place, so open descriptors see it. */
__attribute__((format(printf, 2, 3))) void sim_file(const char *path, const char *format, ...);
/* Removes a file or a whole folder. */
void sim_file_remove(const char *path);
/* Opening `path` or anything under it gives `error`, even for root. 0 lifts that. */
void sim_file_error(const char *path, int error);
/* Where the file really is. Lasts until this thread's next call. */
const char *sim_path(const char *path);

/* PMUs */

/* A system-wide PMU with format/event and format/umask. Like the kernel's, it refuses tasks,
 * sampling and exclude bits. `counters` 0 is no limit. Returns its type. */
uint32_t sim_add_pmu(const char *name, const char *cpumask, int counters);
/* A file in events/, with .scale and .unit unless they are NULL. */
void sim_add_event(const char *pmu, const char *name, const char *terms, const char *scale, const char *unit);
/* `power`, in 2^-32 J. `domains` names any of cores (config 1), pkg (2), ram (3), gpu (4) and
 * psys (5), as in "pkg ram"; the others give EINVAL. Returns its type. */
uint32_t sim_add_power(const char *cpumask, const char *domains);
/* uncore_imc_`index`, with cas_count_read (config 0x0304) and cas_count_write (0x0c04). */
uint32_t sim_add_imc(int index, const char *cpumask);
/* Gives "cpu" the slots and topdown-* events of level 1 or 2, which need slots as their leader. */
void sim_add_topdown(int level);
/* Gives SIM_HYBRID a third core type, cpu_lowpower, which takes CPU 3 from cpu_atom. */
void sim_add_lowpower(void);
/* Gives SIM_ARM64 a second core type, armv8_cortex_a55, which takes CPUs 2 and 3. */
void sim_add_little(void);
void sim_add_tracepoint(const char *system, const char *name, uint64_t id);
uint32_t sim_pmu_type(const char *name);

/* The general counters of each core PMU. */
void sim_counters(int count);
/* The watchdog holds a cycles counter. Groups are still validated against an empty PMU. */
void sim_watchdog(bool on);
/* Someone else pins `count` general counters of each core PMU, from now on. 0 gives them back. */
void sim_steal_counters(int count);
/* The last `count` general counters run and count nothing, as a guest's do when its host has none left. */
void sim_dead_counters(int count);
/* The same, but they do count kernel_spin, as if the host took them only after the library's test. */
void sim_dying_counters(int count);
/* After `delay_ns`, a node monitor counts every CPU on `count` general counters. Its events are not pinned,
 * so they give way to a thread's pinned groups, and outrank its others. */
void sim_monitor(int count, uint64_t delay_ns);

/* Permissions and faults */

/* Level 3 is Debian's: everything is refused. */
void sim_paranoid(int level);
/* Root, with every capability. */
void sim_privileged(bool on);
/* A container's filter, under which perf_event_open gives `error`. 0 removes it. */
void sim_seccomp(int error);
/* kernel_perf_map gives `error`, as EPERM when locked memory runs out. 0 ends that. */
void sim_map_error(int error);
/* The call that is `skip` calls from now, of those that can fail, gives `error`, once. */
void sim_fail_call(long skip, int error);
/* Whether that call has been made. The failure is no longer pending afterwards. */
bool sim_call_failed(void);

/* Running */

/* So many events of one kind. On a core PMU, a generic event and its raw code are the same. */
struct sim_count {
    uint32_t type;
    uint64_t config, count;
    bool in_kernel; /* they happen in kernel mode, as context switches and tracepoints always do */
    int cpu;        /* for a system-wide PMU: the CPU in its cpumask */
};

// clang-format off
#define SIM_HW(name, n)                  {PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name, n, false, 0}
#define SIM_HW_KERNEL(name, n)           {PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name, n, true, 0}
#define SIM_SW(name, n)                  {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name, n, false, 0}
#define SIM_CACHE(config, n)             {PERF_TYPE_HW_CACHE, config, n, false, 0}
#define SIM_RAW(config, n)               {PERF_TYPE_RAW, config, n, false, 0} /* on any core type */
#define SIM_TRACEPOINT(id, n)            {PERF_TYPE_TRACEPOINT, id, n, true, 0}
#define SIM_UNCORE(type, cpu, config, n) {type, config, n, false, cpu}
// clang-format on

/* The calling thread runs for `ns`, with the events spread evenly over that time. The clock
 * events count by themselves. Inheriting events also count every other thread that runs. */
#define sim_run(ns, ...)                                                                                     \
    sim_run_counts(0, ns, (const struct sim_count[]){__VA_ARGS__},                                           \
                   sizeof((const struct sim_count[]){__VA_ARGS__}) / sizeof(struct sim_count))
/* The same for any thread; 0 is the caller. */
void sim_run_counts(pid_t tid, uint64_t ns, const struct sim_count *counts, size_t length);

/* Moves the calling thread, which begins on CPU 0. */
void sim_migrate(int cpu);
/* Switches the calling thread out and in, so that its counters get new registers and offsets. */
void sim_preempt(void);
/* While this is on, sampling events count nothing, although their time runs on. */
void sim_throttle(bool on);
/* Enables the events of `tid` that wait for an exec. */
void sim_exec(pid_t tid);
/* From now on, events count by themselves with the wall clock: each nanosecond brings 2 cycles,
 * 3 instructions, 0.5 branches, 0.01 branch misses and 0.05 of other hardware events; each
 * energy domain draws 20 W; a page fault comes every 100 us. Nothing waits for an exec. */
void sim_tick(void);

/* Calls `interruption` once, just before the library next reads the clock. */
void sim_during_clock_read(void (*interruption)(void));

/* User-space reads */

/* Control pages offer rdpmc from now on, and a SIGSEGV handler stands in for the instruction.
 * With `times`, they offer cap_user_time too. False where rdpmc does not trap, or on arm64. */
bool sim_user_reads(bool times);
/* Calls `interruption` once, just before the rdpmc that is `skip` from now. */
void sim_during_rdpmc(int skip, void (*interruption)(void));

/* Observing */

struct sim_calls {
    long open, ioctl, read, close, map, unmap, signal; /* kernel_perf_* */
    long file;                                         /* kernel_open */
    long total;                                        /* all of those */
    long rdpmc;
    long grace_periods; /* that an open waited for, at some milliseconds each */
};

/* The calls since the last time that this was asked. */
struct sim_calls sim_calls(void);
int sim_descriptors(void);
int sim_mappings(void);

struct sim_opened {
    struct perf_event_attr attr;
    int fd, leader; /* -1 for a leader */
    pid_t tid;
    int cpu;
    uint32_t pmu;  /* the type of the PMU that took it */
    uint64_t code; /* the raw code of a generic event; otherwise attr.config */
};

/* The open events, oldest first; NULL past the last. */
const struct sim_opened *sim_opened(int index);
