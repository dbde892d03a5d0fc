#include "collect/pace.h"

#include "common/launch.h"
#include "os/clock.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    DECISION_PERIODS = 16, /* of CPU time, between decisions on the fine clock */
    BRIEF_DIVISOR = 3,     /* it is on while brief threads have one part in this many */
    /* Once a steady stretch has this much elapsed time and CPU time, the coarse clock takes over. */
    STEADY_TIME = 1000000000,
    /* It also takes over once more samples than this have been lost. */
    LOSSES_BORNE = 100,
    STORM_SWITCHES_MIN = 10000,
    STORM_RUN_MAX = 100000,      /* of CPU time between switches, on average */
    FAULTS_KEPT_ON = 1000000000, /* after they were last wanted */
};

static void fine_choose(struct cpu_ledger *cpu, struct rings *rings, struct ticks *ticks)
{
    if (cpu->recent < DECISION_PERIODS * plan_clock_period(cpu->tasks->plan, PACE_MAIN))
        return;
    const bool is_brief = cpu->of_brief * BRIEF_DIVISOR > cpu->recent;
    cpu->recent = cpu->of_brief = 0;
    if (is_brief == cpu->is_fine)
        return;
    cpu->is_fine = is_brief;
    cpu->switched = launch_clock();
    rings_switch_clock(rings, PACE_FINE, is_brief);
    /* With kernel samples too, the sampler adds little, and loading it is a large part of a short life. */
    ticks_skip_new_programs(ticks, is_brief && cpu->has_kernel_samples);
}

bool pace_is_storm(int64_t switches, int64_t cpu_time)
{
    return switches > STORM_SWITCHES_MIN && cpu_time / switches < STORM_RUN_MAX;
}

static void storm_check(struct cpu_ledger *cpu, int64_t now)
{
    if (now - cpu->window_end.time < STEADY_TIME)
        return;
    cpu->is_storm =
        pace_is_storm(cpu->switches - cpu->window_end.switches, cpu->sampled - cpu->window_end.sampled);
    cpu->window_end.time = now;
    cpu->window_end.sampled = cpu->sampled;
    cpu->window_end.switches = cpu->switches;
}

/* Whether the recorder gets too little CPU time to take the samples in. */
static bool is_behind(struct cpu_ledger *cpu, int64_t now)
{
    const double lost = cpu->tasks->model->lost_samples;
    if (now - cpu->last_loss > STEADY_TIME)
        cpu->lost_before = lost;
    return lost - cpu->lost_before > LOSSES_BORNE;
}

static void coarse_choose(struct tracker *tracker, struct rings *rings, int64_t now)
{
    storm_check(&tracker->cpu, now);
    const bool is_coarse = is_behind(&tracker->cpu, now) || tracker->cpu.is_storm ||
                           (now - tracker->steady_since > STEADY_TIME &&
                            tracker->cpu.sampled - tracker->sampled_before_steady > STEADY_TIME);
    if (is_coarse == tracker->cpu.is_coarse)
        return;
    tracker->cpu.is_coarse = is_coarse;
    rings_switch_clock(rings, is_coarse ? PACE_MAIN : PACE_COARSE, false);
    rings_switch_clock(rings, is_coarse ? PACE_COARSE : PACE_MAIN, true);
    tracker->tasks.model->metrics[1 + tracker->tasks.plan->clock].period = -1;
}

/* The least CPU time that one sample's page faults take, from some of our own. */
static int64_t faults_cost_measure(void)
{
    const size_t page = getpagesize(), size = FAULTS_PER_SAMPLE * page;
    char *const pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return 0;
    madvise(pages, size, MADV_NOHUGEPAGE);
    /* The first pages may be new to a hypervisor, too. */
    int64_t cost = INT64_MAX;
    for (int trial = 0; trial < 3; trial++) {
        madvise(pages, size, MADV_DONTNEED);
        const int64_t before = clock_thread_ns();
        for (size_t at = 0; at < size; at += page)
            ((volatile char *)pages)[at] = 1;
        const int64_t taken = clock_thread_ns() - before;
        cost = taken < cost ? taken : cost;
    }
    munmap(pages, size);
    return cost;
}

static void faults_choose(struct cpu_ledger *cpu, struct rings *rings, int64_t now)
{
    const bool is_wanted = cpu->faults_wanted && now - cpu->faults_wanted < FAULTS_KEPT_ON;
    if (is_wanted && !cpu->faults_cost)
        cpu->faults_cost = faults_cost_measure();
    if (is_wanted != cpu->samples_faults)
        rings_switch_clock(rings, PACE_FAULTS, is_wanted);
    cpu->samples_faults = is_wanted;
}

void pace_choose(struct tracker *tracker, struct rings *rings, struct ticks *ticks, int64_t now)
{
    const struct ring_abilities abilities = rings_abilities(rings);
    if (abilities.has_fine_clock)
        fine_choose(&tracker->cpu, rings, ticks);
    if (abilities.has_coarse_clock)
        coarse_choose(tracker, rings, now);
    if (abilities.has_fault_samples)
        faults_choose(&tracker->cpu, rings, now);
}
