/* What the parts of the simulated kernel share. */
#pragma once

#include "os/kernel.h"
#include "os/tid.h"
#include "sim.h"

enum { PMUS_MAX = 160, EVENTS_MAX = 4096, THREADS_MAX = 256, LEAVES_MAX = 64, GENERIC_MAX = 10 };
enum { FIXED_INSTRUCTIONS, FIXED_CYCLES, FIXED_REFERENCE, FIXED_SLOTS, FIXED_MAX };
enum { CODE_REFERENCE = 0x300, CODE_SLOTS = 0x400 };

#define RELEASE(major, minor) ((major)*100 + (minor))

/* Stands for the raw code of a generic cache event, which differs from model to model. */
#define CODE_CACHE(config) (1ULL << 63 | (config))

enum pmu_kind { PMU_SOFTWARE, PMU_X86, PMU_ARM, PMU_POWER, PMU_UNCORE };

struct sim_pmu {
    char name[64];
    uint32_t type;
    enum pmu_kind kind;
    unsigned cpus; /* a core PMU's, as bits */
    int counters;  /* general ones */
    bool amd;
    unsigned fixed;          /* FIXED_* as bits */
    const uint16_t *generic; /* the raw code of each PERF_COUNT_HW_*, or 0 */
    unsigned caches;         /* the PERF_COUNT_HW_CACHE_* that it has, as bits */
    uint64_t configs;        /* if not 0, the only configs that it takes, as bits */
};

enum event_state { EVENT_ERROR, EVENT_OFF, EVENT_INACTIVE, EVENT_ACTIVE };

struct sim_event {
    struct sim_opened opened;
    const struct sim_pmu *pmu;
    struct sim_event *leader;
    enum event_state state;
    uint64_t id, turn; /* groups get the counters in order of `turn` */
    uint64_t count, enabled, running;
    uint64_t left;    /* events until the register overflows */
    uint32_t counter; /* as rdpmc numbers it */

    struct perf_event_mmap_page *page;
    size_t data_pages;
    uint64_t page_enabled; /* `enabled` when the page was last written */

    pid_t signal_tid;
    int signal;
    long budget; /* overflows until it disables itself; 0 is no limit */
    uint64_t lost;
};

struct sim_state {
    struct sim_pmu pmus[PMUS_MAX];
    int pmu_count;
    struct sim_event *events[EVENTS_MAX]; /* oldest first */
    int event_count;
    struct {
        pid_t tid;
        int cpu;
    } threads[THREADS_MAX];
    int thread_count;
    struct {
        uint32_t leaf, subleaf, registers[4];
    } leaves[LEAVES_MAX];
    int leaf_count;

    enum sim_machine machine;
    int release; /* as RELEASE gives it */
    int monitored, monitor_wants;
    uint64_t monitor_at;
    bool dead_spare_spin;
    int paranoid, seccomp, map_error, stolen, dead, mappings;
    bool privileged, watchdog, throttled, user_reads, user_times;
    uint64_t now, sequence, preemptions;
    int64_t last_tick; /* 0 unless ticking */

    struct sim_calls calls;
    long fail_skip;
    int fail_error;
    bool failed;
};

extern struct sim_state sim;

/* calls.c. The lock is recursive, for signal handlers. */
void sim_lock(void);
void sim_unlock(void);
/* Takes the lock and counts a call. Returns an injected -errno, or 0. */
int sim_enter(long *calls);
/* Releases the lock. */
long sim_leave(long result);
__attribute__((noreturn, format(printf, 1, 2))) void sim_abort(const char *format, ...);
void sim_state_reset(void);

/* files.c */
void sim_files_reset(void);

/* events.c */
struct sim_event *sim_event_find(int fd);
/* The hardware PMU that schedules the group; NULL if it holds only software events. */
const struct sim_pmu *sim_group_pmu(const struct sim_event *leader);
/* The raw code of an event on `pmu`; returns 0 or -errno. */
int sim_pmu_code(const struct sim_pmu *pmu, uint32_t type, uint64_t config, uint64_t *code);

/* schedule.c */
bool sim_needs_pair(const struct sim_pmu *pmu, uint64_t code);
bool sim_group_fits(const struct sim_event *leader);
/* Gives out the counters anew in one context: a thread's, or with `tid` -1, a CPU's. */
void sim_schedule(pid_t tid, int cpu);
void sim_schedule_all(void);
/* Sends the first group that is counting to the back, if another waits. Returns whether one did. */
bool sim_rotate(pid_t tid, int cpu, bool really);
int sim_thread_cpu(pid_t tid);
uint64_t sim_event_period(const struct sim_event *event);
static inline bool sim_event_in(const struct sim_event *event, pid_t tid, int cpu)
{
    return event->opened.tid == tid && (tid != -1 || event->opened.cpu == cpu);
}

/* run.c */
void sim_catch_up(void);

/* pages.c */
void sim_page_update(struct sim_event *event);
void sim_page_advance(struct sim_event *event);
void sim_ring_sample(struct sim_event *event);
